"""Sends a seeded storm of repeated, racing and shuffled webhooks, and checks it against a model."""

import random
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal

from providers.adapter import HookRequest
from services.drills.drill_shop import CONNECTION, CURRENCY, PRICE, DrillShop, address, expect

ROUNDS = 4
"""How many times the list of scenarios is repeated."""
MAX_COPIES = 4
MAX_AT_ONCE = 12
# Both are from the range that is set aside for fiction.
OUR_NUMBER, THEIR_NUMBER = "+12025550100", "+12025550143"
TEXTER, SMS_PRICE = "storm-texter", Decimal("0.25")


@dataclass
class _Storm:
    """The webhooks to send, and what must come of them in whatever order they arrive."""

    shop: DrillShop
    dice: random.Random
    requests: list[HookRequest] = field(default_factory=list)
    balances: dict[str, Decimal] = field(default_factory=dict)
    buyers: list[str] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)

    def sale(self, name: str) -> None:
        """Add a sale under one or more event ids, perhaps with a failure from an earlier try."""
        for copy in range(self.dice.randint(1, 3)):
            self.requests.append(self.shop.sale(f"{name}-{copy}", name, name))
        if self.dice.random() < 0.5:
            self._add(f"{name}-failed", "payment.failed", transaction_id=name)
        self.buyers.append(address(name))
        self.balances[address(name)] = Decimal(0)

    def refunded_top_up(self, name: str) -> None:
        self._top_up(name)
        for refund in (f"{name}-refund-{number}" for number in range(self.dice.randint(1, 2))):
            amount = Decimal(self.dice.randint(1, 1000)) / 100
            money = {"amount": str(amount), "currency": CURRENCY}
            self._add(refund, "payment.refunded", transaction_id=name, refund_id=refund, **money)
            self.balances[address(name)] -= amount

    def cancelled_top_up(self, name: str) -> None:
        self._top_up(name)
        self._add(f"{name}-cancelled", "payment.cancelled", transaction_id=name)
        self.balances[address(name)] = Decimal(0)

    def sms(self, name: str) -> None:
        parties = {"from": THEIR_NUMBER, "to": OUR_NUMBER}
        self._add(name, "sms.received", message_id=name, text="A sample text", **parties)
        self.messages.append(f"{CONNECTION}:{name}")
        self.balances[address(TEXTER)] -= SMS_PRICE

    def _top_up(self, name: str) -> None:
        self.requests.append(self.shop.success(name, name, email=address(name)))
        self.balances[address(name)] = Decimal(PRICE)

    def _add(self, key: str, type: str, **data: str) -> None:
        self.requests.append(self.shop.notification(key, type, 1, **data))


def storm(shop: DrillShop) -> str:
    """Run the storm of payments and SMS, and return a summary of what it checked."""
    _give_a_number(shop)
    model = _Storm(shop, random.Random(shop.seed), balances={address(TEXTER): Decimal(PRICE)})
    scenarios = (
        model.sale,
        model.sale,
        model.refunded_top_up,
        model.cancelled_top_up,
        model.sms,
    ) * ROUNDS
    for number, scenario in enumerate(scenarios):
        scenario(f"storm-{number}")
    stock, waves, accepted = shop.in_stock(), _waves(model.requests, model.dice), Counter[str]()

    for wave in waves:
        for request, verdict in zip(wave, shop.send_together(wave), strict=True):
            key = request.headers["webhook-id"]
            accepted[key] += verdict == "accepted"
            if verdict != "accepted":
                expect(f"verdict on {key}", verdict, "duplicate")
    shop.settle()

    expect("events not accepted exactly once", [key for key, n in accepted.items() if n != 1], [])
    _compare(model, stock)
    return (
        f"{sum(map(len, waves))} requests for {len(model.requests)} events: "
        f"{len(model.buyers)} orders, {len(model.messages)} SMS, "
        f"{len(model.balances)} wallets as expected"
    )


def _give_a_number(shop: DrillShop) -> None:
    shop.send_and_settle(shop.success(TEXTER, TEXTER, email=address(TEXTER)))
    customer = shop.post("/customers", email=address(TEXTER))["id"]
    shop.post("/numbers", number=OUR_NUMBER, connection=CONNECTION, customer=customer)
    shop.post("/rates", direction="in", prefix="+1", price=str(SMS_PRICE))


def _waves(requests: list[HookRequest], dice: random.Random) -> list[list[HookRequest]]:
    """Group copies of the requests into waves that are sent at once.

    Half of the events race their own copies, and the copies of the rest are scattered.
    """
    runs: list[list[HookRequest]] = []
    for request in requests:
        copies = dice.randint(1, MAX_COPIES)
        runs += [[request] * copies] if dice.random() < 0.5 else [[request]] * copies
    dice.shuffle(runs)
    waves: list[list[HookRequest]] = [[]]
    for run in runs:
        if len(waves[-1]) + len(run) > MAX_AT_ONCE:
            waves.append([])
        waves[-1] += run
    return waves


def _compare(model: _Storm, stock_before: int) -> None:
    shop = model.shop
    wallets = {row["email"]: Decimal(row["balance"]) for row in shop.all("/customers")}
    for email, balance in model.balances.items():
        expect(f"balance of {email}", wallets.get(email), balance)

    orders = [row for row in shop.all("/orders") if row["email"] in model.balances]
    delivered = sorted((row["email"], len(row["codes"])) for row in orders)
    expect("codes by buyer", delivered, sorted((email, 1) for email in model.buyers))
    expect("different codes", len({row["codes"][0] for row in orders}), len(model.buyers))
    expect("stock drop", stock_before - shop.in_stock(), len(model.buyers))

    debits = shop.all("/ledger", kind="sms_in")
    expect("SMS debits", sorted(row["event_id"] for row in debits), sorted(model.messages))
    threads = [shop.get(f"/threads/{id}") for id in {row["thread_id"] for row in debits} if id]
    lines = sorted(line["event_id"] for thread in threads for line in thread["lines"])
    expect("SMS inbox lines", lines, sorted(model.messages))
