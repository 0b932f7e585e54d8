"""PayU's refunds and query. `test_gateways.py` has what all gateways share."""

from dataclasses import replace
from decimal import Decimal

import pytest

from providers.adapter import CallFailed, HookRequest
from tests.providers.sale import Sale
from tests.support.gateways.payu import error


@pytest.fixture
def sale(shop, payu):
    payu.attach(shop)
    return Sale(shop, payu).paid()


def test_asking_again_refunds_nothing_more_and_a_mismatch_is_no_refusal(sale, payu):
    request = sale.request("10")
    assert sale.refund(request) == sale.refund(request)

    with pytest.raises(CallFailed, match="REFUND_IDEMPOTENCY_MISMATCH") as failure:
        sale.refund(replace(request, amount=Decimal(11)))

    assert (type(failure.value), len(payu.refunds(sale.bill))) == (CallFailed, 1)


def test_the_notification_of_a_failure_names_our_refund_and_the_reason(sale, payu):
    request, payu.next_refund = sale.request("10"), "pending"
    under_way = sale.refund(request)

    payu.fail_refund(sale.bill, notify=False)

    [signed] = payu.unsent
    [fact] = sale.gateway.read(HookRequest("POST", "", signed["headers"], signed["data"]))
    assert (fact.type, fact.detail) == ("payment.refund_failed", "BANK_ERROR The account is closed")
    assert (fact.refund_id, fact.refund_reference) == (under_way.refund_id, request.id)


def list_refunds_as(payu, answer):
    usual = payu.answer
    payu.answer = lambda request, body: (
        answer(usual(request, body)[1])
        if request.path.endswith("refunds")
        else usual(request, body)
    )


def test_the_list_of_refunds_may_be_bare(sale, payu):
    request = sale.request("10")
    answer = sale.refund(request)

    list_refunds_as(payu, lambda document: (200, document["refunds"]))

    assert sale.find(request) == answer


def test_not_found_means_no_refunds_only_if_the_order_is_there(sale, payu):
    list_refunds_as(payu, lambda _: error(404, "DATA_NOT_FOUND"))
    assert (sale.find(sale.request("10")), len(sale.query())) == (None, 1)

    payu.bills.clear()
    with pytest.raises(CallFailed, match="DATA_NOT_FOUND"):
        sale.find(sale.request("10"))
