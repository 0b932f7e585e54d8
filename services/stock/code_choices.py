"""Defines what the user can choose about a file of codes, beyond what any table offers."""

from typing import Literal

from pydantic import BaseModel

from providers.fields import storable
from services.common.refusals import Invalid
from services.tables.table_choices import Ambiguous, Choices, Reading

Split = Literal["serial-code", "code-serial", "code-pin", "codes", "whole"]
Answer = Literal["split", "one_product", "exact_numbers"]


class CodeChoices(BaseModel):
    table: Choices = Choices()
    split: Split | None = None
    """What a line of several values holds. With `codes`, each value is a code."""
    one_product: bool = False
    """The codes are of one product, though titles or a column suggest several."""
    exact_numbers: bool = False
    """Long numbers that all end in zeros were not rounded."""


class Extras(BaseModel):
    """What is added only on request."""

    rows: set[int] = set()
    """The rows that were held back, and that the user confirms as codes."""
    unusual: bool = False
    """Whether all unusual rows are confirmed. Titles and remarks are not among them."""
    withdrawn: bool = False
    left_out: int = 0
    """How many rows were not confirmed, which the result tells after the file is erased."""


class CodeQuestion(Ambiguous):
    """A question that a field of CodeChoices answers."""

    def __init__(self, message: str, answer: Answer, reading: Reading) -> None:
        super().__init__(storable(message), "column", reading)
        self.answer = answer


class BadRows(Invalid):
    """A refusal of a file's rows, with the reading that led to it."""

    def __init__(self, message: str, reading: Reading) -> None:
        super().__init__(storable(message))
        self.reading = reading
