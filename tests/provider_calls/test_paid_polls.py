"""A checkout that is paid costs the workers next to nothing."""

import pytest

from models import db
from services.provider_calls import payment_polling
from tests.support.gateways import GATEWAYS


@pytest.mark.parametrize(("provider", "put_off"), [("stripe", 0), ("paytr", 3)])
def test_one_step_deals_with_the_polls_of_all_paid_checkouts(make_shop, provider, put_off):
    with GATEWAYS[provider]() as outside:
        shop = make_shop(currency=outside.currency)
        outside.attach(shop)
        unpaid, *paid = (outside.order(shop) for _ in range(4))
        for bill in paid:
            outside.pay(bill)
        shop.drain()
        due = "UPDATE payment_polls SET due_at = now() WHERE {mine} AND id = %s"
        shop.sql(due, paid[0]["ours"])
        with shop.scope():
            assert payment_polling.ask_next(provider)

    polls = shop.sql(
        "SELECT id, due_at > now() + interval '59 min' FROM payment_polls WHERE {mine}"
    )
    assert [poll for poll, is_put_off in polls if not is_put_off] == [unpaid["ours"]]
    assert len(polls) == 1 + put_off


def test_a_buyer_whose_success_waits_to_be_settled_brings_no_poll_forward(make_shop, stripe_api):
    shop = make_shop(currency=stripe_api.currency)
    stripe_api.attach(shop)
    unpaid, paid = stripe_api.order(shop), stripe_api.order(shop)
    shop.post("/connections/stripe/pause")
    stripe_api.pay(paid)
    shop.sql("UPDATE payment_polls SET due_at = now() + interval '1 day' WHERE {mine}")

    with shop.scope():
        for bill in (unpaid, paid):
            payment_polling.ask_soon(bill["ours"])
        db.session.commit()

    due = shop.sql("SELECT id FROM payment_polls WHERE {mine} AND due_at <= now()")
    assert due == [(unpaid["ours"],)]
