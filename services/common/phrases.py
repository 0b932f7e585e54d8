"""Sentences that are stored now and read later, by people of any of our languages."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, Self

from services.common import formats
from services.common.i18n import _
from services.common.money import spelled


class Phrase(str):
    """An English sentence that remembers how it was made. A Decimal among its values is money."""

    message: str
    values: dict[str, object]

    def __new__(cls, message: str, /, **values: object) -> Self:
        english = {
            name: spelled(it) if isinstance(it, Decimal) else it for name, it in values.items()
        }
        phrase = super().__new__(cls, message % english)
        phrase.message, phrase.values = message, values
        return phrase


def stored(sentences: Iterable[str]) -> dict[str, Any]:
    """As JSON, for `told`."""
    parts = []
    for it in sentences:
        message, values = (
            (it.message, it.values) if isinstance(it, Phrase) else ("%(it)s", {"it": it})
        )
        money = [name for name, value in values.items() if isinstance(value, Decimal)]
        texts = {name: str(value) for name, value in values.items()}
        parts.append({"message": message, "values": texts, "money": money})
    return {"sentences": parts}


def told(phrase: Mapping[str, Any]) -> str:
    sentences = []
    for it in phrase["sentences"]:
        amounts = {name: formats.money(Decimal(it["values"][name])) for name in it["money"]}
        sentences.append(_(it["message"], **it["values"] | amounts))
    return " ".join(sentences)
