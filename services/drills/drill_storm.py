"""A seeded storm: payments and SMS, told in repeats, races and any order, against a plain model."""

import random
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal

from providers.adapter import HookRequest
from services.drills.drill_shop import CONNECTION, CURRENCY, PRICE, DrillShop, address, expect

ROUNDS = 4
"""Of each kind of story."""
MOST_COPIES = 4
MOST_AT_ONCE = 12
# Both are from the range that is set aside for fiction.
OUR_NUMBER, THEIR_NUMBER = "+12025550100", "+12025550143"
TEXTER, SMS_PRICE = "storm-texter", Decimal("0.25")


@dataclass
class _Storm:
    """What is told, and what must come of it in whatever order it arrives."""

    shop: DrillShop
    dice: random.Random
    told: list[HookRequest] = field(default_factory=list)
    balances: dict[str, Decimal] = field(default_factory=dict)
    buyers: list[str] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)

    def sale(self, name: str) -> None:
        """Told under several event ids, and perhaps with a failure from an earlier try."""
        for telling in range(self.dice.randint(1, 3)):
            self.told.append(self.shop.sale(f"{name}-{telling}", name, name))
        if self.dice.random() < 0.5:
            self._tell(f"{name}-failed", "payment.failed", transaction_id=name)
        self.buyers.append(address(name))
        self.balances[address(name)] = Decimal(0)

    def refunded_top_up(self, name: str) -> None:
        self._top_up(name)
        for refund in (f"{name}-refund-{it}" for it in range(self.dice.randint(1, 2))):
            amount = Decimal(self.dice.randint(1, 1000)) / 100
            money = {"amount": str(amount), "currency": CURRENCY}
            self._tell(refund, "payment.refunded", transaction_id=name, refund_id=refund, **money)
            self.balances[address(name)] -= amount

    def cancelled_top_up(self, name: str) -> None:
        self._top_up(name)
        self._tell(f"{name}-cancelled", "payment.cancelled", transaction_id=name)
        self.balances[address(name)] = Decimal(0)

    def sms(self, name: str) -> None:
        parties = {"from": THEIR_NUMBER, "to": OUR_NUMBER}
        self._tell(name, "sms.received", message_id=name, text="A sample text", **parties)
        self.messages.append(f"{CONNECTION}:{name}")
        self.balances[address(TEXTER)] -= SMS_PRICE

    def _top_up(self, name: str) -> None:
        self.told.append(self.shop.success(name, name, email=address(name)))
        self.balances[address(name)] = Decimal(PRICE)

    def _tell(self, key: str, type: str, **data: str) -> None:
        self.told.append(self.shop.notification(key, type, 1, **data))


def storm(shop: DrillShop) -> str:
    _give_a_number(shop)
    it = _Storm(shop, random.Random(shop.seed), balances={address(TEXTER): Decimal(PRICE)})
    stories = (it.sale, it.sale, it.refunded_top_up, it.cancelled_top_up, it.sms) * ROUNDS
    for number, story in enumerate(stories):
        story(f"storm-{number}")
    stock, waves, accepted = shop.in_stock(), _waves(it.told, it.dice), Counter[str]()

    for wave in waves:
        for request, verdict in zip(wave, shop.ring_together(wave), strict=True):
            key = request.headers["webhook-id"]
            accepted[key] += verdict == "accepted"
            if verdict != "accepted":
                expect(f"verdict on {key}", verdict, "duplicate")
    shop.settle()

    expect("events not accepted exactly once", [key for key, n in accepted.items() if n != 1], [])
    _compare(it, stock)
    return (
        f"{sum(map(len, waves))} requests for {len(it.told)} events: {len(it.buyers)} orders, "
        f"{len(it.messages)} SMS, {len(it.balances)} wallets as expected"
    )


def _give_a_number(shop: DrillShop) -> None:
    shop.tell(shop.success(TEXTER, TEXTER, email=address(TEXTER)))
    customer = shop.post("/customers", email=address(TEXTER))["id"]
    shop.post("/numbers", number=OUR_NUMBER, connection=CONNECTION, customer=customer)
    shop.post("/rates", direction="in", prefix="+1", price=str(SMS_PRICE))


def _waves(told: list[HookRequest], dice: random.Random) -> list[list[HookRequest]]:
    """Half of the events race their own copies; the copies of the rest are strewn about."""
    runs: list[list[HookRequest]] = []
    for request in told:
        copies = dice.randint(1, MOST_COPIES)
        runs += [[request] * copies] if dice.random() < 0.5 else [[request]] * copies
    dice.shuffle(runs)
    waves: list[list[HookRequest]] = [[]]
    for run in runs:
        if len(waves[-1]) + len(run) > MOST_AT_ONCE:
            waves.append([])
        waves[-1] += run
    return waves


def _compare(it: _Storm, stock_before: int) -> None:
    shop = it.shop
    wallets = {row["email"]: Decimal(row["balance"]) for row in shop.all("/customers")}
    for email, balance in it.balances.items():
        expect(f"balance of {email}", wallets.get(email), balance)

    orders = [row for row in shop.all("/orders") if row["email"] in it.balances]
    delivered = sorted((row["email"], len(row["codes"])) for row in orders)
    expect("codes by buyer", delivered, sorted((email, 1) for email in it.buyers))
    expect("different codes", len({row["codes"][0] for row in orders}), len(it.buyers))
    expect("stock drop", stock_before - shop.in_stock(), len(it.buyers))

    debits = shop.all("/ledger", kind="sms_in")
    expect("SMS debits", sorted(row["event_id"] for row in debits), sorted(it.messages))
    threads = [shop.get(f"/threads/{id}") for id in {row["thread_id"] for row in debits} if id]
    lines = sorted(line["event_id"] for thread in threads for line in thread["lines"])
    expect("SMS inbox lines", lines, sorted(it.messages))
