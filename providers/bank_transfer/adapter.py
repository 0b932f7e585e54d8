"""Implements `bank_transfer`: an account that customers pay into, with credits made by staff."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from providers.adapter import Adapter, CannotSign, HookRequest
from providers.bank_transfer.guide import GUIDE
from providers.facts import Fact
from providers.fields import Name

_COUNTRY_BY_DIGITS = {26: "PL", 24: "TR"}
"""The country of an IBAN by its length, since people leave out their own country's letters."""


def _iban(text: str) -> str:
    from schwifty import IBAN, exceptions

    compact = re.sub(r"[\W_]", "", text).upper().removeprefix("IBAN")
    if compact.isdigit():
        compact = _COUNTRY_BY_DIGITS.get(len(compact), "") + compact
    try:
        return IBAN(compact).formatted
    except exceptions.InvalidChecksumDigits:
        raise ValueError("has a mistyped character: its check digits do not fit") from None
    except exceptions.InvalidLength:
        raise ValueError("has too few or too many characters for an IBAN of its country") from None
    except exceptions.SchwiftyException:
        raise ValueError("must be an IBAN, which starts with a country's two letters") from None


class BankTransfer(Adapter):
    name = "bank_transfer"
    guide = GUIDE
    headers = ()
    url_settings = ()
    takes_hooks = False

    iban: Annotated[str, Field(max_length=100), AfterValidator(_iban)]
    holder: Name

    def verify(self, request: HookRequest) -> None:
        return None

    def read(self, request: HookRequest) -> list[Fact]:
        raise ValueError("a bank account takes no notifications")

    def sign(self, request: HookRequest, now: int) -> dict[str, str]:
        raise CannotSign
