"""Holds what the suppliers' adapters share: the types of their answers, and their sandboxes."""

from collections.abc import Mapping
from decimal import ROUND_UP, Decimal
from typing import Annotated, ClassVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from providers.adapter import Call, CallFailed, CannotSign, HookRequest, NotReached, Signed
from providers.facts import Fact
from providers.fields import (
    MAX_AMOUNT,
    SMALLEST_AMOUNT,
    Origin,
    Text,
    WholeNumber,
    digits_as_text,
    without_controls,
)
from providers.supplier import NotSent, Refused, Supplier, SupplyOrder, Unknown

MAX_CODE_LENGTH = 500
MAX_DETAIL_LENGTH = 300


def rounded_up(cost: Decimal) -> Decimal:
    """Round a cost up to the places that we store, and keep it within what we can."""
    return min(max(cost, Decimal(0)), MAX_AMOUNT - 1).quantize(SMALLEST_AMOUNT, ROUND_UP)


Count = Annotated[int, WholeNumber]
Number = Annotated[
    Decimal, Field(gt=-MAX_AMOUNT, lt=MAX_AMOUNT), AfterValidator(lambda number: round(number, 12))
]
"""A balance, a rate or a percentage, which may have more places than our amounts."""
Cost = Annotated[Number, Field(ge=0), AfterValidator(rounded_up)]
Code = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_CODE_LENGTH),
    BeforeValidator(digits_as_text),
    AfterValidator(without_controls),
]
Serial = Annotated[Code | None, BeforeValidator(lambda value: None if value == "" else value)]
Label = Annotated[Text, AfterValidator(lambda text: " ".join(text.split())[:200])]
"""The name of a product or a player, on one line."""


def unanswered(error: CallFailed) -> NotSent | Unknown:
    """Return the result of an order whose own request got no answer."""
    return NotSent(str(error)) if isinstance(error, NotReached) else Unknown(str(error))


def field_value(fields: Mapping[str, str], name: str) -> str:
    """Return the buyer's field of this name, or the only one whatever the shop has called it."""
    return next(iter(fields.values())) if len(fields) == 1 else fields.get(name, "")


def refusal_before_buying(
    order: SupplyOrder, is_available: bool, is_direct: bool, cost: Decimal | None
) -> Refused | None:
    """Compare an order with its product as the supplier lists it now. `cost` is that of one."""
    if not is_available:
        return Refused("no_stock", "it lists the product as unavailable")
    if is_direct != order.is_direct:
        theirs = "is delivered directly" if is_direct else "comes as a code"
        return Refused("other", f"its product {theirs}, and ours does not")
    if cost is None:
        return Refused("cost", "it names no price")
    if cost * order.quantity > order.max_cost:
        return Refused("cost", f"one costs {cost.normalize():f} now")
    return None


class Wholesaler(Supplier):
    """A supplier that has a sandbox beside its live system, and tells our balance."""

    headers: ClassVar[tuple[str, ...]] = ()
    takes_hooks = False
    checks_credentials = True
    test_shop_defaults: ClassVar = {"sandbox": "true"}
    live_hosts: ClassVar[tuple[str, ...]] = ()
    sandbox_hosts: ClassVar[tuple[str, ...]] = ()

    sandbox: bool = False
    """Whether orders go to its sandbox. It follows the shop's mode, so no form asks for it."""
    base_url: Origin | None = None

    @property
    def origin(self) -> str:
        """Return where calls go: to a stand-in, or to the first of its hosts for this mode."""
        hosts = self.sandbox_hosts if self.sandbox else self.live_hosts
        return self.base_url or f"https://{hosts[0]}"

    @property
    def supplies_real_goods(self) -> bool:
        return not self.sandbox

    def fits_shop(self, live: bool) -> bool:
        others = self.sandbox_hosts if live else self.live_hosts
        host = (urlsplit(self.base_url or "").hostname or "").rstrip(".")
        return self.sandbox != live and host not in others

    def check_credentials(self, live: bool, call: Call) -> None:
        self.balance(call)

    def told(self, code: object, words: str) -> str:
        """Format the supplier's error code and message for storing, without our secrets."""
        return self.without_secrets(f"{code}: {words}" if words else str(code))[:MAX_DETAIL_LENGTH]

    def verify(self, request: HookRequest) -> Signed | None:
        return None

    def read(self, request: HookRequest) -> list[Fact]:
        raise ValueError("this supplier sends no notifications")

    def sign(self, request: HookRequest, now: int) -> dict[str, str]:
        raise CannotSign
