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
    "provider", [it for it in ADAPTERS if issubclass(ADAPTERS[it], Carrier) and it != "netgsm"]
)
def test_segment_vectors(provider):
    texts = {it["name"]: "".join(piece * times for piece, times in it["text"]) for it in VECTORS}

    counted = {name: adapter(provider).measure(text).segments for name, text in texts.items()}

    assert counted == {it["name"]: it.get(provider, it["segments"]) for it in VECTORS}


def test_the_characters_that_make_a_text_dear_depend_on_the_carrier():
    assert adapter("twilio").measure("Çay ş ş €").dear == "ş"
    assert adapter("telnyx").measure("Çay ş ş €").dear == "Çş"


@pytest.mark.parametrize(
    "text", ["e" + "\N{COMBINING ACUTE ACCENT}" * 199, "👩\N{ZERO WIDTH JOINER}" * 65 + "👩"]
)
def test_a_cluster_that_no_segment_can_hold_is_split(text):
    size = adapter("twilio").measure(text)

    assert (size.segments, size.room >= 0) == (3, True)
