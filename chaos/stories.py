"""Invents what is sent. A story is one purchase, top-up or SMS, and the seed fixes them all."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal, NamedTuple

TENANTS = {"north": "EUR", "east": "PLN", "south": "TRY"}
PRICES = {"card": Decimal("25.00"), "key": Decimal("9.90")}
SMS_PRICE = Decimal("0.0075")
REGULARS = {f"regular-{n}@example.com": f"+1202555010{n}" for n in range(8)}
"""Each tenant's regular customers and their numbers. They are few, so events race for wallets."""
OPENING_BALANCE = Decimal(1_000_000)
ZERO = Decimal(0)

Way = Literal["direct", "order", "wallet", "top-up", "sms"]
Kind = Literal[
    "success", "failure", "cancel", "refund", "running total", "dispute", "won", "lost", "sms"
]
Copy = Literal["heard", "torn", "unread"]
"""How a request is sent: retried until a 200, cut off midway, or dropped with its answer unread."""


class Fact(NamedTuple):
    kind: Kind
    amount: Decimal = ZERO
    payment: int = 0
    refund: int = 0


@dataclass
class Notice:
    """One event id: how it is to be sent, and what the provider knows of its fate."""

    key: str
    fact: Fact
    volleys: list[tuple[float, list[Copy]]]
    """A pause in seconds, and the copies that then race."""
    first_sent: float | None = None
    """When a whole request may first have left."""
    first_heard: float | None = None
    accepted: int = 0


@dataclass
class Story:
    name: str
    tenant: str
    way: Way
    email: str
    connection: str = "pay"
    sku: str = "card"
    quantity: int = 0
    notices: list[Notice] = field(default_factory=list)
    calls: list[Copy] = field(default_factory=list)
    """Racing copies of the API call that places its order."""
    answers: set[tuple[str, tuple[str, ...]]] = field(default_factory=set)
    """The order's id and codes, as those calls were told."""

    @property
    def total(self) -> Decimal:
        return PRICES[self.sku] * self.quantity

    @property
    def order_id(self) -> str | None:
        return min(self.answers)[0] if self.answers else None

    @property
    def text(self) -> str:
        return f"Sample message {self.name}"

    @property
    def notifications(self) -> int:
        """Return the number of webhook requests that must be acknowledged."""
        return sum(copies.count("heard") for notice in self.notices for _, copies in notice.volleys)

    def event_id(self, notice: Notice) -> str:
        return f"{self.connection}:{notice.key}"

    def transaction(self, fact: Fact) -> str:
        return f"pi_{self.name}_{fact.payment}"


def opening() -> list[Story]:
    """Return the top-ups from which the regulars pay for wallet orders and SMS."""
    fact = Fact("success", OPENING_BALANCE)
    return [
        Story(f"o{n}", tenant, "top-up", email, notices=[Notice(f"o{n}", fact, [(0, ["heard"])])])
        for tenant in TENANTS
        for n, email in enumerate(REGULARS)
    ]


def invent(seed: int, notifications: int) -> list[Story]:
    dice, stories = random.Random(seed), list[Story]()
    while notifications > 0:
        stories.append(_story(dice, f"s{len(stories)}"))
        notifications -= stories[-1].notifications
    return stories


def codes_for(stories: list[Story], tenant: str, sku: str) -> list[str]:
    """Return enough codes for every order, and some more that must be left."""
    wanted = sum(story.quantity for story in stories if (story.tenant, story.sku) == (tenant, sku))
    return [f"SAMPLE-{tenant}-{sku}-{serial}" for serial in range(wanted + 20)]


def _story(dice: random.Random, name: str) -> Story:
    ways: list[Way] = ["direct", "order", "wallet", "top-up", "sms"]
    [way] = dice.choices(ways, [30, 25, 8, 15, 22])
    is_regular = way in ("wallet", "sms") or dice.random() < 0.5
    # Nearby stories share a newcomer, and so race to open the wallet.
    email = dice.choice([*REGULARS]) if is_regular else f"buyer-{name[:-1]}@example.com"
    story = Story(name, dice.choice([*TENANTS]), way, email)
    if way in ("direct", "order", "wallet"):
        story.sku, story.quantity = dice.choice([*PRICES]), dice.choice([1, 1, 2, 3])
    if way in ("order", "wallet"):
        calls: list[list[Copy]] = [["heard"], ["heard"], ["heard", "heard"], ["unread", "heard"]]
        story.calls = dice.choice(calls)
    if way == "order" and dice.random() < 0.4:
        story.connection = "stripe"
    facts = list(_facts(dice, story))
    story.notices = [
        Notice(f"evt_{name}_{n}", fact, _volleys(dice)) for n, fact in enumerate(facts)
    ]
    return story


def _facts(dice: random.Random, story: Story) -> Iterator[Fact]:
    event_ids = dice.choice([1, 1, 2, 3])
    if story.way == "sms":
        yield from [Fact("sms")] * event_ids
    elif story.way == "order" and dice.random() < 0.3:
        share = dice.choice([story.total / 2, story.total])  # In instalments, or paid twice.
        yield from [Fact("success", share)] * min(event_ids, 2)
        yield Fact("success", share, payment=1)
    elif story.way != "wallet":
        amount = (story.total or Decimal(40)) + dice.choice([0, 0, 0, 5])
        yield from [Fact("success", amount)] * event_ids
        yield from dice.choice(_sequels(amount, story.connection)) if dice.random() < 0.5 else ()


def _sequels(amount: Decimal, connection: str) -> list[list[Fact]]:
    part = Decimal(5)
    first, rest = Fact("refund", part), Fact("refund", amount - part, refund=1)
    if connection == "stripe":
        totals = [Fact("running total", part), Fact("running total", amount)]
        dispute, won, lost = Fact("dispute", amount), Fact("won", amount), Fact("lost", amount)
        refunds = [[first, totals[0]], totals, [first, rest, totals[1]]]
        return [*refunds, [dispute], [dispute, won], [dispute, lost]]
    whole, cancel = Fact("refund", amount), Fact("cancel")
    return [[Fact("failure")], [cancel], [cancel, cancel], [whole], [first, first], [first, rest]]


def _volleys(dice: random.Random) -> list[tuple[float, list[Copy]]]:
    def pause() -> float:
        """Draw a pause. Each event has its own, which shuffles a payment's events."""
        return dice.random() * dice.choice([0, 0.05, 0.05, 0.5, 4])

    dropped: Copy = dice.choice(("torn", "unread"))
    if dice.random() < 0.03:
        return [(pause(), [dropped])]  # For good.
    volleys: list[tuple[float, list[Copy]]] = [(pause(), [dropped])] if dice.random() < 0.1 else []
    for _ in range(dice.choice([1, 1, 2, 3])):
        racing: list[Copy] = ["heard"] * dice.choice([1, 1, 1, 1, 2, 5])
        volleys.append((pause(), racing))
    return volleys
