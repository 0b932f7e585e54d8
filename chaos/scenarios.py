"""Generates scenarios from a seed. A scenario is one purchase, top-up, SMS or mail thread."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal, NamedTuple, get_args

TENANTS = {"north": "EUR", "east": "PLN", "south": "TRY"}
PRICES = {"card": Decimal("25.00"), "key": Decimal("9.90")}
CODE_SKU, DIRECT_SKU, FIELD = "voucher", "gems", "player_id"
RESALE_PRICES = {CODE_SKU: Decimal("20.00"), DIRECT_SKU: Decimal("12.50")}
"""The products that have no stock. Their buyer's `FIELD` is the name of the scenario."""
SUPPLIERS, COST = ("first", "second"), Decimal("8.00")
SMS_PRICE = Decimal("0.0075")
REGULARS = {f"regular-{n}@example.com": f"+1202555010{n}" for n in range(8)}
"""Each tenant's regular customers and their numbers. They are few, so events race for wallets."""
OPENING_BALANCE = Decimal(1_000_000)
ZERO = Decimal(0)

Flow = Literal["direct", "order", "wallet", "top-up", "sms", "mail"]
Kind = Literal[
    "success",
    "failure",
    "cancel",
    "refund",
    "running total",
    "dispute",
    "won",
    "lost",
    "sms",
    "mail",
]
SendMode = Literal["acknowledged", "truncated", "unread"]
"""How a request is sent: retried until a 200, cut off midway, or dropped with its answer unread."""
Mood = Literal[
    "deliver",
    "drop",
    "error",
    "error_before",
    "nonsense",
    "silent",
    "late",
    "pending",
    "fails_later",
    "part",
    "no_stock",
    "no_balance",
    "bad_fields",
]
"""How a supplier treats one order. `docs/development/chaos.md` describes each."""
_CLICKS: list[list[SendMode]] = [
    ["acknowledged"],
    ["acknowledged"],
    ["acknowledged", "acknowledged"],
    ["unread", "acknowledged"],
]
"""The ways in which an API call or a form is sent."""
MOODS: tuple[Mood, ...] = get_args(Mood)
REFUSALS = ("no_stock", "no_balance", "bad_fields")


class Fact(NamedTuple):
    kind: Kind
    amount: Decimal = ZERO
    payment: int = 0
    refund: int = 0


@dataclass
class WebhookEvent:
    """One event id: how it is to be sent, and what the provider knows of its fate."""

    key: str
    fact: Fact
    bursts: list[tuple[float, list[SendMode]]]
    """A pause in seconds, and the copies that then race."""
    first_sent: float | None = None
    """When a whole request may first have left."""
    first_acknowledged: float | None = None
    accepted: int = 0
    file_bytes: int = 0
    """The size of a mail's attachment."""

    @property
    def text(self) -> str:
        """Return the words of a mail."""
        return f"Sample mail {self.key}"

    @property
    def file(self) -> bytes:
        return random.Random(self.key).randbytes(self.file_bytes)


@dataclass
class Visit:
    """How a guest goes through the pages, and the codes that those showed."""

    adding: list[SendMode]
    ordering: list[SendMode]
    """These two are the racing clicks on a form's button."""
    goes_back: bool
    """Whether the buyer sends the checkout's form once more after paying."""
    shares_address: bool
    """Whether the buyer is one of a crowd behind one address, whose orders reserve no stock."""
    codes_seen: set[str] = field(default_factory=set)
    codes_at_the_end: tuple[str, ...] = ()


@dataclass
class Scenario:
    name: str
    tenant: str
    flow: Flow
    email: str
    connection: str = "pay"
    sku: str = "card"
    quantity: int = 0
    webhooks: list[WebhookEvent] = field(default_factory=list)
    calls: list[SendMode] = field(default_factory=list)
    """Racing copies of the API call that places its order."""
    visit: Visit | None = None
    """Set if its order is placed through the pages instead."""
    answers: set[tuple[str, tuple[str, ...]]] = field(default_factory=set)
    """The order's id and codes, as its buyer was told."""
    pay_pages: set[str] = field(default_factory=set)
    """The ids of the Stripe sessions to which its buyer was led."""
    moods: dict[str, list[Mood]] = field(default_factory=dict)
    """How each supplier treats its orders, if its product is bought from them."""
    cancel_after: float | None = None
    """When the API's caller tries to cancel the order, in seconds after placing it."""

    @property
    def total(self) -> Decimal:
        return (PRICES | RESALE_PRICES)[self.sku] * self.quantity

    @property
    def order_id(self) -> str | None:
        return min(self.answers)[0] if self.answers else None

    @property
    def text(self) -> str:
        return f"Sample message {self.name}"

    @property
    def notifications(self) -> int:
        """Return the number of webhook requests that must be acknowledged."""
        return sum(
            copies.count("acknowledged")
            for webhook in self.webhooks
            for _, copies in webhook.bursts
        )

    def event_id(self, webhook: WebhookEvent) -> str:
        return f"{self.connection}:{webhook.key}"

    def transaction(self, fact: Fact) -> str:
        return f"pi_{self.name}_{fact.payment}"


def opening_top_ups() -> list[Scenario]:
    """Return the top-ups from which the regulars pay for wallet orders and SMS."""
    fact = Fact("success", OPENING_BALANCE)
    return [
        Scenario(
            f"o{n}",
            tenant,
            "top-up",
            email,
            webhooks=[WebhookEvent(f"o{n}", fact, [(0, ["acknowledged"])])],
        )
        for tenant in TENANTS
        for n, email in enumerate(REGULARS)
    ]


def generate(seed: int, notifications: int) -> list[Scenario]:
    rng, scenarios = random.Random(seed), list[Scenario]()
    while notifications > 0:
        scenarios.append(_scenario(rng, f"s{len(scenarios)}"))
        notifications -= scenarios[-1].notifications
    return scenarios


def codes_for(scenarios: list[Scenario], tenant: str, sku: str) -> list[str]:
    """Return enough codes for every order, and some more that must be left."""
    wanted = sum(
        scenario.quantity
        for scenario in scenarios
        if (scenario.tenant, scenario.sku) == (tenant, sku)
    )
    return [f"SAMPLE-{tenant}-{sku}-{serial}" for serial in range(wanted + 20)]


def _scenario(rng: random.Random, name: str) -> Scenario:
    flows: list[Flow] = ["direct", "order", "wallet", "top-up", "sms", "mail"]
    [flow] = rng.choices(flows, [27, 26, 8, 13, 19, 7])
    is_regular = flow in ("wallet", "sms") or rng.random() < 0.5
    # Nearby scenarios share a newcomer, and so race to open the wallet.
    email = rng.choice([*REGULARS]) if is_regular else f"buyer-{name[:-1]}@example.com"
    scenario = Scenario(name, rng.choice([*TENANTS]), flow, email)
    if flow == "mail":
        return _make_a_mail_thread(rng, scenario)
    if flow in ("direct", "order", "wallet"):
        scenario.sku, scenario.quantity = rng.choice([*PRICES]), rng.choice([1, 1, 2, 3])
    if flow in ("order", "wallet"):
        scenario.calls = rng.choice(_CLICKS)
    if flow in ("order", "wallet") and rng.random() < 0.3:
        _make_a_resale(rng, scenario)
    elif flow == "order" and rng.random() < 0.55:
        scenario.connection = "stripe"
        if rng.random() < 0.75:
            _make_a_visit(rng, scenario)
    facts = list(_facts(rng, scenario))
    scenario.webhooks = [
        WebhookEvent(f"evt_{name}_{n}", fact, _bursts(rng)) for n, fact in enumerate(facts)
    ]
    return scenario


def _make_a_visit(rng: random.Random, scenario: Scenario) -> None:
    clicks, scenario.calls = scenario.calls, []
    scenario.email = f"guest-{scenario.name}@example.com"  # A guest's order has its own wallet.
    scenario.visit = Visit(rng.choice(_CLICKS), clicks, rng.random() < 0.25, rng.random() < 0.3)


def _make_a_mail_thread(rng: random.Random, scenario: Scenario) -> Scenario:
    """Add a mail and the sender's replies to it. Only the last may be dropped for good."""
    scenario.connection = "mail"
    for n in range(rng.choice([1, 1, 2, 3])):
        mail = WebhookEvent(f"{scenario.name}-{n}", Fact("mail"), _bursts(rng))
        mail.file_bytes = rng.choice([0, 0, 0, 0, 0, 0, 900, 300_000])
        scenario.webhooks.append(mail)
        if not any("acknowledged" in copies for _, copies in mail.bursts):
            break
    return scenario


def _make_a_resale(rng: random.Random, scenario: Scenario) -> None:
    scenario.sku = rng.choice([CODE_SKU, CODE_SKU, DIRECT_SKU])
    scenario.moods = {supplier: rng.sample(MOODS, 2) for supplier in SUPPLIERS}
    if rng.random() < 0.2:
        scenario.cancel_after = rng.random() * rng.choice([0.1, 1, 4])


def _facts(rng: random.Random, scenario: Scenario) -> Iterator[Fact]:
    event_ids = rng.choice([1, 1, 2, 3])
    if scenario.flow == "sms":
        yield from [Fact("sms")] * event_ids
    elif scenario.flow == "order" and not scenario.moods and rng.random() < 0.3:
        share = rng.choice([scenario.total / 2, scenario.total])  # In instalments, or paid twice.
        yield from [Fact("success", share)] * min(event_ids, 2)
        yield Fact("success", share, payment=1)
    elif scenario.flow != "wallet":
        extra = 0 if scenario.moods else rng.choice([0, 0, 0, 5])
        amount = (scenario.total or Decimal(40)) + extra
        yield from [Fact("success", amount)] * event_ids
        yield from (
            rng.choice(_follow_ups(amount, scenario.connection)) if rng.random() < 0.5 else ()
        )


def _follow_ups(amount: Decimal, connection: str) -> list[list[Fact]]:
    part = Decimal(5)
    first, rest = Fact("refund", part), Fact("refund", amount - part, refund=1)
    if connection == "stripe":
        totals = [Fact("running total", part), Fact("running total", amount)]
        dispute, won, lost = Fact("dispute", amount), Fact("won", amount), Fact("lost", amount)
        refunds = [[first, totals[0]], totals, [first, rest, totals[1]]]
        return [*refunds, [dispute], [dispute, won], [dispute, lost]]
    whole, cancel = Fact("refund", amount), Fact("cancel")
    return [[Fact("failure")], [cancel], [cancel, cancel], [whole], [first, first], [first, rest]]


def _bursts(rng: random.Random) -> list[tuple[float, list[SendMode]]]:
    def pause() -> float:
        """Draw a pause. Each event has its own, which shuffles a payment's events."""
        return rng.random() * rng.choice([0, 0.05, 0.05, 0.5, 4])

    dropped: SendMode = rng.choice(("truncated", "unread"))
    if rng.random() < 0.03:
        return [(pause(), [dropped])]  # For good.
    bursts: list[tuple[float, list[SendMode]]] = (
        [(pause(), [dropped])] if rng.random() < 0.1 else []
    )
    for _ in range(rng.choice([1, 1, 2, 3])):
        racing: list[SendMode] = ["acknowledged"] * rng.choice([1, 1, 1, 1, 2, 5])
        bursts.append((pause(), racing))
    return bursts
