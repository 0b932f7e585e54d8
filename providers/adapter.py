"""Defines the interface between a provider and the rest of the product."""

import hmac
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from math import ceil
from typing import ClassVar, Protocol, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, SecretStr
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from providers.facts import Fact
from providers.fields import read_json, storable
from providers.guide import Guide
from providers.statement import StatementFormat

Shape = TypeVar("Shape", bound=BaseModel)


@dataclass(frozen=True)
class HookRequest:
    """A webhook request, as an adapter sees it."""

    method: str
    url: str
    """The public address that the provider called, with its query as it was sent."""
    headers: Mapping[str, str]
    """Only the headers that the adapter names, with their names in lower case."""
    body: bytes


@dataclass(frozen=True)
class Signed:
    """The result of a signature check that passed."""

    at: int | None = None
    """The time of signing in Unix seconds, if the signature covers one."""


@dataclass(frozen=True)
class Reply:
    """The HTTP response to a call that we made."""

    status: int
    body: bytes
    headers: Mapping[str, str] = field(default_factory=dict)
    """The response's headers, with their names in lower case."""
    is_cut: bool = False
    """Whether the body reached the most that we read, and so may be truncated."""

    @property
    def retry_after(self) -> int | None:
        """Return `Retry-After` in seconds, whether it was given so or as a date."""
        try:
            return ceil(Retry().parse_retry_after(self.headers["retry-after"]))
        except (KeyError, InvalidHeader, ValueError, OverflowError):
            return None


def unexplained(reply: Reply) -> str:
    """Describe a reply that is not what was asked for. Its body may hold codes, so is left out."""
    if 200 <= reply.status < 300:
        return "its answer cannot be read"
    return f"it answered with status {reply.status}"


def parsed(reply: Reply, shape: type[Shape]) -> Shape | None:
    """Return the reply's JSON body as the model `shape`, or None if it does not fit."""
    try:
        return shape.model_validate(read_json(reply.body))
    except ValueError:
        return None


class Call(Protocol):
    """A function that makes one outgoing request, and raises CallFailed if no answer came."""

    def __call__(self, method: str, url: str, headers: Mapping[str, str], body: bytes) -> Reply: ...


class DealerApiUrl(str):
    """The address of a call to another shop's dealer API, as opposed to one that a tenant typed.

    Only such a call may go to the installation itself where that has a private address.
    """


class CallFailed(Exception):
    """The other side could not be reached, or refused. The message holds no secret."""


class NotReached(CallFailed):
    """Raised when no connection was made, so the other side has seen nothing of the request."""


class CallRefused(CallFailed):
    """The other side answered, and did not do what was asked.

    `pause_seconds` applies to all calls to it, not only to this one.
    """

    def __init__(
        self, why: str, *, status: int = 0, pause: int | None = None, needs_a_person: bool = False
    ) -> None:
        super().__init__(why)
        self.status, self.pause_seconds, self.needs_a_person = status, pause, needs_a_person

    @property
    def is_temporary(self) -> bool:
        """Return whether the other side only asked us to retry later."""
        return self.status == 429 or bool(self.pause_seconds)


class AmountTooSmall(CallRefused):
    """The provider opens no payment page for so small an amount."""


class PhoneNeeded(CallRefused):
    """The provider opens no page without the buyer's phone number, or with the one given."""


class CannotSign(Exception):
    """Raised when a request cannot be signed, because only the provider has the signing key."""


@dataclass(frozen=True)
class CheckoutRequest:
    """What a provider needs to open a payment page for an order or a top-up."""

    order_id: str
    idempotency_key: str
    description: str
    total: Decimal
    currency: str
    email: str
    return_url: str
    opened_at: datetime
    buyer: Mapping[str, str] = field(default_factory=dict)
    """The adapter's `buyer_details`, of which only `ip` can be missing, and its optional ones."""
    shop_url: str = ""
    hook_url: str = ""
    live: bool = False
    language: str = "en"

    @property
    def framing_url(self) -> str:
        """Return the address of the shop's page that shows a `frame_url`."""
        return f"{self.shop_url}/pay/{self.order_id}"

    @property
    def posting_back_url(self) -> str:
        """Return an address that accepts the buyer's return by POST, and leads to `return_url`."""
        return f"{self.shop_url}/checkout/return/{self.order_id}"

    def return_url_within(self, characters: int) -> str:
        """Return `return_url`, or if that is too long an address of ours that leads to it."""
        return self.return_url if len(self.return_url) <= characters else self.posting_back_url


@dataclass(frozen=True)
class StartedCheckout:
    """A payment page that a provider has opened, and the provider's id of it."""

    reference: str
    url: str
    frame_url: str | None = None
    """The address of a form that its provider wants shown inside a page of the shop."""


class Adapter(BaseModel):
    """A provider. The fields of a subclass are the settings of a connection to it."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    name: ClassVar[str]
    guide: ClassVar[Guide | None] = None
    """How an owner sets it up. Without one, the console makes its form from the class."""
    statement_format: ClassVar[StatementFormat] = StatementFormat()
    headers: ClassVar[tuple[str, ...]]
    """The headers needed to check a signature. They are kept as evidence."""
    acknowledgement: ClassVar[tuple[str, bytes]] = ("text/plain", b"OK")
    """The content type and body of a 200."""
    test_shop_defaults: ClassVar[Mapping[str, str]] = {}
    """Settings that a new connection of a test shop has unless it is given others."""
    replay_window_seconds: ClassVar[int] = 300
    url_settings: ClassVar[tuple[str, ...]] = ("base_url",)
    """The settings that decide where our calls, and so the secrets, go."""
    sandbox_url_setting: ClassVar[str | None] = None
    """The address of which its `sandbox` setting is the owner's word. A new one needs that anew."""
    takes_hooks: ClassVar[bool] = True
    """Whether it sends webhooks. If not, it has no hook address, attempts or signing secret."""
    currencies: ClassVar[tuple[str, ...]] = ()
    """The currencies that it takes. Empty means any."""
    buyer_details: ClassVar[tuple[str, ...]] = ()
    """What a checkout must know of the buyer, by the names in the API's `buyer`."""
    optional_buyer_details: ClassVar[tuple[str, ...]] = ()
    """The details that it passes on to the provider if the buyer gives them."""
    longest_email: ClassVar[int | None] = None
    checks_credentials: ClassVar[bool] = False
    """Whether it has a `check_credentials` of its own."""
    has_handshake: ClassVar[bool] = False
    """Whether a GET is no webhook, but the provider's test of the hook address."""

    @classmethod
    def provider_code(cls, connection_name: str) -> str:
        """Return the first half of this connection's event ids."""
        return cls.name

    @classmethod
    def make_secrets(cls) -> dict[str, str]:
        """Generate the secrets that are ours to choose, for a tenant who gives none."""
        return {}

    @classmethod
    def defaults_for(cls, currency: str) -> dict[str, str]:
        """Return the values that empty settings take in a shop that sells in this currency."""
        return {}

    @classmethod
    def is_secret(cls, setting: str) -> bool:
        return _holds_a_secret(cls.model_fields[setting].annotation)

    @property
    def takes_payments(self) -> bool:
        return False

    @property
    def takes_sms(self) -> bool:
        return False

    @property
    def sends_sms(self) -> bool:
        return False

    @property
    def supplies(self) -> bool:
        return False

    def hook_address(self, url: str) -> str:
        """Return what the provider must call to reach the hook at `url`. It may hold a secret."""
        return url

    def handshake(self, target: str) -> bytes | None:
        """Answer a test of the address that has this path and query, or return None to refuse."""
        return None

    def kept_body(self, body: bytes) -> bytes:
        """Return what is stored of a webhook's body. It must verify and read as the whole does."""
        return body

    def quotes_a_secret(self, body: bytes) -> bool:
        """Return whether a webhook repeats a one-time password. Its bytes are then never stored."""
        return False

    def without_secrets(self, words: str) -> str:
        """Remove our secrets from a provider's message, since a refusal may quote what we sent."""
        for _, value in self:
            if isinstance(value, SecretStr):
                words = words.replace(value.get_secret_value(), "…")
        return storable(words)

    def check_credentials(self, live: bool, call: Call) -> None:
        """Test the settings by a call that changes nothing. Raises CallFailed if they fail."""
        raise CallFailed("it has no credentials that a call could test")

    @abstractmethod
    def verify(self, request: HookRequest) -> Signed | None:
        """Check the signature, and return None unless it is this connection's. Never raises."""

    @abstractmethod
    def read(self, request: HookRequest) -> list[Fact]:
        """Return at least one fact, using only what the signature covers.

        Raises ValueError if the request is unreadable.
        """

    @abstractmethod
    def sign(self, request: HookRequest, now: int) -> dict[str, str]:
        """Return the headers with which the provider would send this request at `now`.

        Raises CannotSign.
        """

    def signed_anew(self, request: HookRequest, now: int) -> HookRequest:
        """Return the request as the provider would sign it at `now`. Raises CannotSign.

        A provider whose signature is in the body extends this.
        """
        return replace(request, headers=self.sign(request, now))


class HostedCheckout(Adapter):
    """A provider that takes the buyer's money on a page of its own."""

    @property
    def takes_payments(self) -> bool:
        return True

    @abstractmethod
    def start_checkout(self, checkout: CheckoutRequest, call: Call) -> StartedCheckout:
        """Open a payment page at the provider. Raises CallFailed."""


def _holds_a_secret(annotation: object) -> bool:
    return annotation is SecretStr or any(map(_holds_a_secret, get_args(annotation)))


def any_matches(expected: str, offered: Iterable[str]) -> bool:
    """Return whether an offered signature is the expected one, comparing in constant time."""
    return any(hmac.compare_digest(expected.encode(), candidate.encode()) for candidate in offered)


def unix_seconds(text: str) -> int | None:
    """Parse a Unix timestamp, or return None if the text is not one."""
    return int(text) if text.isascii() and text.isdigit() and len(text) <= 18 else None
