"""PayTR's refunds and query. `test_gateways.py` has what all gateways share."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from providers.adapter import CallFailed, CallRefused, Reply
from providers.gateway import Purchase, RefundRequest
from providers.paytr.adapter import PayTR
from services.payments.payment_state import payment_state
from tests.providers.sale import Sale
from tests.support.gateways import PayTRStandIn

GATEWAY = PayTR(**PayTRStandIn.settings)
PURCHASE = Purchase("ord_1", "ord1n1", Decimal(50), "TRY", False, "ord1n1")
REFUND = RefundRequest("ref_a1", PURCHASE, Decimal(10), datetime.now(UTC), "")
PAID = {"status": "success", "payment_total": "50", "currency": "TL"}


def answering(document):
    return lambda *_: Reply(200, json.dumps(document).encode())


def query(**changes):
    return GATEWAY.query_payment(PURCHASE, answering(PAID | changes))


@pytest.mark.parametrize(
    ("written", "amount"),
    [
        *(("10,8", "10.80"), ("9.76", "9.76"), ("50", "50"), (9.76, "9.76")),
        *(("1.250,5", "1250.50"), ("1,250.50", "1250.50")),
    ],
)
def test_an_amount_is_read_with_a_comma_or_a_dot(written, amount):
    [fact] = query(payment_total=written)

    assert (fact.amount, fact.currency, fact.order) == (Decimal(amount), "TRY", "ord_1")


@pytest.mark.parametrize("written", ["1.250", "1,250", "-5", "", None, "1e3"])
def test_an_amount_that_could_be_another_is_not_guessed(written):
    with pytest.raises(CallFailed, match="could not be read"):
        query(payment_total=written)


@pytest.mark.parametrize("returns", [[], None, ""])
def test_no_refunds_may_be_written_in_any_way(returns):
    assert GATEWAY.find_refund(REFUND, answering(PAID | {"returns": returns})) is None


def test_a_payment_that_is_not_found_has_not_failed_and_says_nothing_of_a_refund():
    call = answering({"status": "error", "err_no": "004", "err_msg": "bulunamadi"})

    assert GATEWAY.query_payment(PURCHASE, call) == []
    with pytest.raises(CallFailed, match="does not find the payment"):
        GATEWAY.find_refund(REFUND, call)


@pytest.mark.parametrize(("number", "raised"), [("000", CallRefused), ("099", CallFailed)])
def test_only_a_documented_error_is_a_refusal(number, raised):
    with pytest.raises(CallFailed, match=f"{number} hata") as failure:
        GATEWAY.refund(REFUND, answering({"status": "error", "err_no": number, "err_msg": "hata"}))

    assert type(failure.value) is raised


def test_a_list_without_references_counts_ours_once_and_allows_no_second_try():
    returns = [{"return_amount": "10.00"}, {"return_amount": "5,5"}]
    ours = GATEWAY.refund(REFUND, answering({"status": "success"}))

    assert payment_state([ours, *query(returns=returns)]).gone_back == Decimal("15.50")
    with pytest.raises(CallFailed, match="whose it is"):
        GATEWAY.find_refund(REFUND, answering(PAID | {"returns": returns}))


def test_one_of_our_refunds_that_was_made_twice_counts_twice():
    ours = GATEWAY.refund(REFUND, answering({"status": "success"}))
    listed = query(returns=[{"return_amount": "10", "reference_no": "refa1"}] * 2)

    assert payment_state([ours, *listed]).gone_back == 20


def test_the_query_and_the_notification_agree_on_a_surcharge(make_shop, paytr):
    shop, paytr.surcharge = make_shop(currency="TRY"), 380
    paytr.attach(shop)
    sale = Sale(shop, paytr)
    paytr.pay(sale.bill, notify=False)

    sale.hear(*sale.query())
    paytr.send_unsent()
    assert (sale.books(), shop.wallet(), shop.incidents()) == (("succeeded", 50, 0), (0, 0), [])

    paytr.refund_in_dashboard(sale.bill, "53.80")
    sale.hear(*sale.query())
    assert (sale.books(), shop.wallet()) == (("refunded", 50, 50), (0, 0))


def test_the_query_delivers_nothing_for_a_test_card_in_a_live_shop(make_shop, paytr):
    shop = make_shop(currency="TRY", live=True)
    paytr.attach(shop)
    sale = Sale(shop, paytr)
    paytr.bills[0]["test_mode"] = "1"
    paytr.pay(sale.bill, notify=False)

    sale.hear(*sale.query())

    assert (shop.ledger(), shop.incidents()) == ([], ["mode_mismatch"])
