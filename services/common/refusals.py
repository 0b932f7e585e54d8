"""Defines the errors that refuse a request. Each message is for the person who made it."""

from typing import ClassVar


class Refusal(Exception):
    code: ClassVar[str]

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(f"{field}: {message}" if field else message)
        self.faults = [(field, message)] if field else []


class Invalid(Refusal):
    code = "invalid"


class InvalidFields(Invalid):
    def __init__(self, faults: list[tuple[str, str]]) -> None:
        super().__init__("; ".join(f"{field}: {message}" for field, message in faults))
        self.faults = faults


class KeyReused(Invalid):
    code = "idempotency_key_reused"


class NotFound(Refusal):
    code = "not_found"


class Conflict(Refusal):
    code = "conflict"


class Forbidden(Refusal):
    code = "forbidden"


class TooMany(Refusal):
    code = "too_many_requests"


class OutOfStock(Conflict):
    code = "out_of_stock"


class BalanceTooLow(Refusal):
    code = "balance_too_low"


class OnHold(Refusal):
    code = "on_hold"


class ProviderFailed(Refusal):
    code = "provider_failed"


class Unpayable(ProviderFailed):
    """The provider opens no page for this order as it stands, so a repeat cannot succeed."""
