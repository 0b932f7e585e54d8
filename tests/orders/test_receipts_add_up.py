"""Whatever happens to a buyer's money, their documents stay as they are and add up."""

from collections import Counter
from decimal import ROUND_HALF_UP, Decimal
from random import Random

import pytest

from services.orders import receipts
from tests.support.payment_facts import refund_failure, settle_facts
from tests.support.receipts import set_tax
from tests.support.refunding import try_refund
from tests.support.shop import ANNA, unique
from tests.support.visitors import staff

STEPS = 70


class Life:
    """One buyer's dealings, drawn at random. A step that the shop refuses changes nothing."""

    def __init__(self, shop, seed):
        self.shop, self.random, self.finance = shop, Random(seed), staff(shop)

    def amount(self):
        return str(Decimal(self.random.randint(1, 3000)) / 100)

    def any(self, table, column="id", where="true"):
        rows = self.shop.sql(
            f"SELECT {column} FROM {table} WHERE {{mine}} AND {where} ORDER BY seq"
        )
        return self.random.choice(rows[-3:])[0] if rows else "none"

    def payment(self, column="id", where="true"):
        return self.any("payments", column, f"refunded < amount AND {where}")

    def top_up(self):
        self.shop.top_up(str(self.random.randint(20, 90)))

    def buy(self):
        order = self.shop.place()
        for amount in self.random.choice([["49.99"], ["49.99"], ["61.37"], ["20.01", "35"], ["7"]]):
            self.shop.settled(self.shop.pay(unique(), amount, order=order))

    def buy_from_the_wallet(self):
        self.shop.try_order(pay_with="wallet")

    def refund_to_the_wallet(self):
        try_refund(self.shop, order=self.any("orders"), to="wallet", amount=self.amount())

    def refund_by_hand(self):
        how = self.random.choice([{}, {"amount": self.amount()}, {"amount": self.amount()}])
        payment, pays_out = self.payment(), self.random.random() < 0.2
        try_refund(self.shop, payment=payment, reference=unique(), from_wallet=pays_out, **how)

    def refund_in_the_panel(self):
        self.shop.settled(self.shop.refund(self.payment("transaction_id"), self.amount()))

    def fail_a_refund(self):
        event = self.any("events", "fact", "type = 'payment.refunded'")
        if event != "none":
            failed = refund_failure(event["amount"], id=event["refund_id"])
            settle_facts(self.shop, failed, tx=event["transaction_id"])

    def cancel(self):
        self.shop.settled(self.shop.cancel(self.payment("transaction_id")))

    def charge_back(self):
        page = f"/console/payments/{self.payment()}/disputes"
        self.finance.post(page, reference="CASE-1", amount=self.amount())

    def end_a_chargeback(self):
        payment = self.any("payments", where="status = 'disputed'")
        page = self.finance.get(f"/console/payments/{payment}/disputes")
        for _ in range(2):
            buttons = [words[:-8] for words in page.texts("button") if words.endswith(" : CASE1")]
            if buttons:
                page = page.submit(self.random.choice(buttons))

    def correct_a_refund(self):
        refund = self.any("refunds", where="status = 'succeeded'")
        self.finance.post(f"/console/refunds/{refund}/correct")

    def step(self):
        steps = [self.top_up, self.buy, self.buy, self.buy_from_the_wallet, self.cancel]
        steps += [self.refund_to_the_wallet, self.refund_by_hand, self.refund_in_the_panel]
        steps += [
            self.charge_back,
            self.end_a_chargeback,
            self.correct_a_refund,
            self.fail_a_refund,
        ]
        self.random.choice(steps)()

    def documents(self):
        paid_for = self.shop.sql(
            "SELECT id FROM orders WHERE {mine} UNION SELECT id FROM payments WHERE {mine}"
        )
        with self.shop.scope():
            return receipts.list_for(*(its_id for (its_id,) in paid_for))


def included_tax(amount):
    return (amount * 23 / 123).quantize(Decimal("0.01"), ROUND_HALF_UP)


@pytest.mark.parametrize("falls_on", ["sale", "top_up"])
@pytest.mark.parametrize("seed", [1, 2])
def test_documents_never_change_and_add_up_after_every_step(make_shop, falls_on, seed):
    shop = make_shop(stock=STEPS, price="49.99")
    life, issued = Life(shop, f"{falls_on}-{seed}"), set()
    set_tax(life.finance, "23", falls_on)
    life.top_up()

    for _ in range(STEPS):
        life.step()

        documents = life.documents()
        assert issued <= set(documents)
        issued = set(documents)
        assert len({receipt.id for receipt in documents}) == len(documents)
        # By the payments and the orders, which are kept apart from the ledger.
        paid = shop.sql(
            "SELECT coalesce(order_id, id), sum(amount - refunded) FROM payments"
            " WHERE {mine} GROUP BY 1"
        )
        sold = shop.sql(
            "SELECT id, total - returned FROM orders WHERE {mine} AND transaction_id IS NOT NULL"
        )
        taxed = sold if falls_on == "sale" else paid
        taxes = [(paid_for, included_tax(amount)) for paid_for, amount in taxed]
        for name, expected in (("paid", paid), ("sold", sold), ("tax", taxes)):
            sums = Counter()
            for receipt in documents:
                sums[receipt.paid_for] += getattr(receipt, name)
            assert sums == Counter(dict(expected)), name
        assert sum(receipt.paid - receipt.sold for receipt in documents) == shop.wallet(ANNA)[0]

    kinds = {receipt.kind for receipt in issued}
    assert {"sale", "top_up", "refund", "chargeback", "correction"} <= kinds
