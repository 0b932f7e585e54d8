"""Stores sentences so that they can be read later, in any of our languages."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, Self

from services.common import formats
from services.common.i18n import _
from services.common.money import with_currency


class Phrase(str):
    """An English sentence that remembers how it was made. A Decimal among its values is money."""

    message: str
    values: dict[str, object]

    def __new__(cls, message: str, /, **values: object) -> Self:
        english = {
            name: with_currency(value) if isinstance(value, Decimal) else value
            for name, value in values.items()
        }
        phrase = super().__new__(cls, message % english)
        phrase.message, phrase.values = message, values
        return phrase


def to_json(sentences: Iterable[str]) -> dict[str, Any]:
    """Return the sentences as JSON that `translated` can read."""
    parts = []
    for sentence in sentences:
        message, values = (
            (sentence.message, sentence.values)
            if isinstance(sentence, Phrase)
            else ("%(it)s", {"it": sentence})
        )
        money = [name for name, value in values.items() if isinstance(value, Decimal)]
        texts = {name: str(value) for name, value in values.items()}
        parts.append({"message": message, "values": texts, "money": money})
    return {"sentences": parts}


def translated(phrase: Mapping[str, Any]) -> str:
    """Return stored sentences as text in the current language."""
    sentences = []
    for sentence in phrase["sentences"]:
        amounts = {
            name: formats.money(Decimal(sentence["values"][name])) for name in sentence["money"]
        }
        sentences.append(_(sentence["message"], **sentence["values"] | amounts))
    return " ".join(sentences)
