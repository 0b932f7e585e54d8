"""Segments, as each carrier counts them."""

import json
from pathlib import Path

import pytest

from providers import ADAPTERS
from providers.carrier import Carrier
from tests.support.adapters import adapter

VECTORS = json.loads(Path(__file__).with_name("segment_vectors.json").read_text())["vectors"]


# Netgsm has rules and vectors of its own.
@pytest.mark.parametrize(
    "provider",
    [name for name in ADAPTERS if issubclass(ADAPTERS[name], Carrier) and name != "netgsm"],
)
def test_segment_vectors(provider):
    texts = {
        vector["name"]: "".join(piece * times for piece, times in vector["text"])
        for vector in VECTORS
    }

    counted = {name: adapter(provider).measure(text).segments for name, text in texts.items()}

    assert counted == {
        vector["name"]: vector.get(provider, vector["segments"]) for vector in VECTORS
    }


def test_the_characters_that_make_a_text_dear_depend_on_the_carrier():
    assert adapter("twilio").measure("Çay ş ş €").dear == "ş"
    assert adapter("telnyx").measure("Çay ş ş €").dear == "Çş"


@pytest.mark.parametrize(
    "text", ["e" + "\N{COMBINING ACUTE ACCENT}" * 199, "👩\N{ZERO WIDTH JOINER}" * 65 + "👩"]
)
def test_a_cluster_that_no_segment_can_hold_is_split(text):
    size = adapter("twilio").measure(text)

    assert (size.segments, size.room >= 0) == (3, True)
