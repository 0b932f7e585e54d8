"""Makes sales to refund, refunds them through the API, and waits for the workers."""

from tests.support.shop import unique
from tests.support.visitors import customer
from tests.support.waiting import eventually


def paid_order(shop, gateway, status="delivered", **changes):
    """The provider's bill, with our ids of the order and the payment."""
    bill = gateway.order(shop, **changes)
    gateway.pay(bill)
    eventually(lambda: shop.order(bill["ours"])["status"] == status)
    shop.drain()
    return bill | {"payment": shop.all("/payments", order=bill["ours"])[0]["id"]}


def topped_up(shop, gateway, amount="100"):
    """Through Stripe, which asks the buyer for nothing more."""
    customer(shop).post("/account/top-up", amount=amount, pay_with=gateway.provider)
    bill = gateway.bills[-1]
    gateway.pay(bill)
    shop.drain()
    return bill | {"payment": payment_id(shop, gateway.transaction_id(bill))}


def payment_id(shop, transaction_id):
    [payment] = shop.all("/payments", transaction_id=transaction_id)
    return payment["id"]


def try_refund(shop, key=None, **body):
    return shop.request("POST", "/refunds", key or unique(), json=body)


def ask(shop, **body):
    response = try_refund(shop, **body)
    assert response.status_code == 201, response.text
    return response.json()["id"]


def refusal(shop, **body):
    response = try_refund(shop, **body)
    assert not response.ok, response.text
    return response.status_code, response.json()["detail"]


def skip_the_wait(shop):
    """As if minutes had passed, for refunds that wait longer than a worker's claim lasts.

    Not by `now()`: once this statement has waited a second for a row's lock, a new claim would look
    like a long wait, and a call that is in flight would be taken for one ten minutes old.
    """
    shop.sql(
        "UPDATE refunds SET due_at = now(), called_at = called_at - interval '10 minutes'"
        " WHERE {mine} AND due_at > clock_timestamp() + interval '16 seconds'"
    )


def wait_for_status(shop, refund_id, status, hurried=False):
    def look():
        if hurried:
            skip_the_wait(shop)
        return (refund := shop.get(f"/refunds/{refund_id}"))["status"] == status and refund

    found = eventually(look)
    shop.drain()
    return found


def refunded(shop, **body):
    return wait_for_status(shop, ask(shop, **body), "succeeded")


def gone_back(shop):
    return [amount for _, amount in shop.ledger(kind="refund")]


def mails(shop, kind="refund"):
    return [
        recipient
        for (recipient,) in shop.sql("SELECT recipient FROM mails WHERE {mine} AND kind = %s", kind)
    ]


def sold(shop, *amounts):
    """An order, paid by `tx-1`, `tx-2` and so on."""
    order_id = shop.place()
    for number, amount in enumerate(amounts or ["50"], 1):
        shop.settled(shop.pay(f"tx-{number}", amount, order=order_id))
    return order_id


def spend_from_wallet(shop, amount):
    shop.post("/products", sku="other", name="Other", price=amount)
    shop.add_codes("OTHER-1", sku="other")
    shop.place(sku="other", pay_with="wallet")
