"""Whenever money is kept without goods, its payer gets one mail that leads to it."""

from functools import partial

import pytest

from models import db
from services.orders import order_store
from services.stock import reservations
from tests.support.buying import check_out, order_id
from tests.support.payment_facts import refund_failure, settle_facts
from tests.support.refunding import ask
from tests.support.shop import ANNA, BEN, unique
from tests.support.smtp import all_sent
from tests.support.visitors import staff, stranger
from tests.support.waiting import at_once


@pytest.fixture
def shop(shop, smtp):
    smtp.attach(shop)
    return shop


def told(shop, smtp):
    """The mails to Anna that hold no codes."""
    shop.drain()
    all_sent(shop)
    return [mail for mail in smtp.mails if mail.recipients == [ANNA] and "CODE-" not in mail.text]


def pay_first(shop, order):
    shop.settled(shop.pay("tx-first", order=order))


def expire_and_raise_the_price(shop, order):
    shop.expire(order)
    shop.request("PATCH", "/products/card", json={"price": "60.00"})


def sell_out(shop, order):
    with shop.scope():
        reservations.release(order_store.lock(order))
        db.session.commit()
    shop.settled(shop.buy("tx-other", "250", email=BEN, quantity=5))


@pytest.mark.parametrize(
    ("before", "amount", "why", "kept"),
    [
        (pay_first, "50", "paid twice", "50.00"),
        (None, "60", "than it cost", "10.00"),
        (None, "20", "did not cover", "20.00"),
        (expire_and_raise_the_price, "50", "had expired", "50.00"),
        (sell_out, "50", "could not deliver", "50.00"),
        (
            lambda shop, order: shop.post(f"/orders/{order}/cancel", unique()),
            "50",
            "cancelled",
            "50.00",
        ),
        (lambda shop, order: shop.set_limits(first_purchase="0"), "50", "checked", "50.00"),
    ],
    ids=["twice", "too much", "too little", "too late", "out of stock", "cancelled", "in review"],
)
def test_one_mail_with_the_orders_link_however_often_the_provider_tells(
    shop, smtp, before, amount, why, kept
):
    page = check_out(stranger(shop))
    if before:
        before(shop, order_id(page))

    copies = [shop.success("tx-1", amount, order=order_id(page))] * 3
    at_once([partial(shop.hook, copy) for copy in copies])
    shop.drain()
    shop.pay("tx-1", amount, order=order_id(page))

    [mail] = told(shop, smtp)
    assert why in mail.text
    assert f"PLN {kept} is kept for you" in " ".join(mail.text.split())
    assert stranger(shop).get(mail.links[0]).path == page.path


def test_no_such_mail_where_nothing_is_kept_or_the_caller_wants_none(shop, smtp):
    sold, voided, quiet = shop.place(), shop.place(), shop.place(mail_codes=False)
    shop.expire(shop.place())

    shop.settled(shop.pay("tx-1", order=sold))
    shop.refund("tx-1", "20")
    shop.cancel("tx-2")
    shop.pay("tx-2", order=voided)
    shop.pay("tx-3", "1", order=quiet)
    shop.top_up("10")

    assert told(shop, smtp) == []


def test_a_part_payment_is_told_again_when_its_order_expires(shop, smtp):
    order = shop.place()
    shop.settled(shop.pay("tx-1", "20", order=order))
    all_sent(shop)

    shop.expire(order)

    assert ["had expired" in mail.text for mail in told(shop, smtp)] == [False, True]


def test_what_is_kept_is_not_told_again_by_other_news_of_the_order(shop, smtp):
    order = shop.place()
    shop.settled(shop.pay("tx-1", "70", order=order))
    all_sent(shop)

    shop.settled(shop.refund("tx-1", "5"))
    staff(shop).get(f"/console/orders/{order}").submit("Replace")
    shop.post("/refunds", unique(), order=order, to="wallet", amount="10")

    assert [mail["Subject"] for mail in told(shop, smtp)] == [
        "About your payment at Sample shop",
        "A refund from Sample shop",
    ]


@pytest.mark.parametrize("is_ours", [True, False], ids=["recorded here", "made in the panel"])
def test_a_refund_that_failed_is_told_once_and_not_as_paying_twice(shop, smtp, is_ours):
    order = shop.place()
    shop.settled(shop.pay("tx-1", order=order))
    if is_ours:
        ask(shop, order=order, amount="20", reference="R-1")
    else:
        shop.settled(shop.refund("tx-1", "20", refund_id="R-1"))
    before = len(told(shop, smtp))

    settle_facts(shop, refund_failure("20", id="R-1"), tx="tx-1")

    [mail] = told(shop, smtp)[before:]
    assert ("has returned to us" in mail.text, "paid twice" in mail.text) == (not is_ours, False)


def test_orders_that_are_settled_together_each_get_their_own(shop, smtp):
    placed = [shop.place(email=email) for email in (ANNA, BEN, ANNA)]

    with shop.paused():
        for order, amount in zip(placed, ("10", "20", "50"), strict=True):
            shop.pay(unique(), amount, order=order)

    [mail] = told(shop, smtp)
    assert (placed[0] in mail.links[0], len(smtp.mails)) == (True, 3)


def test_a_payment_in_another_currency_is_told_by_mail_and_on_the_page(shop, smtp):
    order = shop.place()

    for _repeat in range(2):
        shop.pay("tx-1", order=order, currency="EUR")

    [mail] = told(shop, smtp)
    assert "came in another currency" in stranger(shop).get(mail.links[0])


@pytest.mark.parametrize(
    ("names", "limits", "why"),
    [
        ({"sku": "unknown"}, {}, "named no order or product"),
        ({"order": "ord_unknown"}, {}, "named no order or product"),
        ({}, {"first_purchase": "0"}, "has to be checked"),
        ({"sku": "unknown"}, {"first_purchase": "0"}, "has to be checked"),
    ],
)
def test_money_that_is_kept_without_an_order_leads_to_the_account(shop, smtp, names, limits, why):
    shop.set_limits(**limits)

    shop.pay("tx-1", "30", email=ANNA, **names)

    [mail] = told(shop, smtp)
    assert why in mail.text
    assert "PLN 30.00 is kept for you" in " ".join(mail.text.split())
    assert mail.links[0].endswith("/account")
