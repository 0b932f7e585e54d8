"""What every gateway must do when it is asked about a payment, or to give it back."""

from decimal import Decimal

import pytest

from providers import ADAPTERS
from providers.adapter import CallFailed, CallRefused, Reply
from providers.gateway import Gateway, UnderWay
from services.common import outbound
from tests.providers.sale import Sale
from tests.support.gateways import GATEWAYS

WITH_PENDING_REFUNDS = [name for name, stand_in in GATEWAYS.items() if stand_in.has_pending_refunds]


@pytest.fixture(params=GATEWAYS)
def provider(request):
    return request.param


@pytest.fixture
def outside(provider):
    with GATEWAYS[provider]() as stand_in:
        yield stand_in


@pytest.fixture
def unpaid(make_shop, outside):
    shop = make_shop(currency=outside.currency)
    outside.attach(shop)
    return Sale(shop, outside)


@pytest.fixture
def sale(unpaid):
    return unpaid.paid()


def identities(facts):
    return sorted((fact.key, fact.dedup_fields) for fact in facts)


def test_every_gateway_is_in_the_suite():
    gateways = {name for name, adapter in ADAPTERS.items() if issubclass(adapter, Gateway)}

    assert set(GATEWAYS) == gateways - {"sandbox"}


def test_nothing_has_happened_to_an_unpaid_checkout(unpaid):
    assert unpaid.query() == []


def test_a_checkout_that_was_given_up_is_no_success(unpaid, outside):
    outside.decline(unpaid.bill, notify=False)

    assert {fact.type for fact in unpaid.query()} <= {"payment.failed"}


@pytest.mark.parametrize("is_asked_first", [True, False])
def test_the_query_and_the_notification_tell_of_one_payment(unpaid, outside, is_asked_first):
    shop = unpaid.shop
    outside.pay(unpaid.bill, notify=not is_asked_first)
    shop.drain()

    unpaid.hear(*unpaid.query())
    assert shop.order(unpaid.bill["ours"])["status"] == "delivered"
    assert "conflict" not in outside.send_unsent()

    assert unpaid.books() == ("succeeded", 50, 0)
    assert (shop.ledger(), shop.incidents()) == ([("payment", 50), ("purchase", 50)], [])


def test_the_same_question_gets_the_same_keys_and_news_changes_none(sale, outside):
    sale.refund(sale.request("10"))
    first = identities(sale.query())
    assert identities(sale.query()) == first

    outside.refund_in_dashboard(sale.bill, "10")

    assert set(first) < set(identities(sale.query()))


def test_a_refund_in_part_and_then_of_the_rest(sale):
    sale.hear(sale.refund(sale.request("12.34")))
    assert sale.books() == ("succeeded", 50, Decimal("12.34"))

    sale.hear(sale.refund(sale.request("37.66")))
    assert sale.books() == ("refunded", 50, 50)
    assert [refund.amount for refund in sale.outside.refunds(sale.bill)] == [1234, 3766]


def test_a_refund_in_full(sale):
    sale.hear(sale.refund(sale.request("50")), *sale.query())

    assert (sale.books(), sale.shop.wallet()) == (("refunded", 50, 50), (0, 0))


def test_two_equal_refunds_are_two(sale, outside):
    outside.notifies = False

    sale.hear(*(sale.refund(sale.request("10")) for _ in range(2)))
    assert sale.books() == ("succeeded", 50, 20)

    outside.send_unsent()
    sale.hear(*sale.query())
    assert sale.books() == ("succeeded", 50, 20)


def test_answer_notification_and_query_are_one_refund(sale):
    request = sale.request("10")

    answer = sale.refund(request)
    told = [answer, sale.find(request), *(fact for fact in sale.query() if not fact.is_success)]
    sale.hear(*told)

    assert {(fact.type, fact.amount, fact.refund_id, fact.refund_reference) for fact in told} == {
        ("payment.refunded", 10, answer.refund_id, request.id)
    }
    assert (sale.books(), sale.shop.incidents()) == (("succeeded", 50, 10), [])


def test_refunds_in_the_dashboard_count_once_beside_ours(sale, outside):
    outside.notifies = False
    for _ in range(2):
        outside.refund_in_dashboard(sale.bill, "10")
    sale.hear(*sale.query())

    sale.hear(sale.refund(sale.request("10")))
    assert sale.books() == ("succeeded", 50, 30)

    outside.send_unsent()
    sale.hear(*sale.query())
    assert (sale.books(), sale.shop.incidents()) == (("succeeded", 50, 30), [])


@pytest.mark.parametrize(("fate", "is_found"), [("unanswered", True), ("lost", False)])
def test_a_refund_without_an_answer_is_found_only_if_it_was_made(sale, outside, fate, is_found):
    earlier = sale.refund(sale.request("10"))
    request, outside.next_refund = sale.request("10", known=[earlier.refund_id]), fate

    with pytest.raises(CallFailed) as failure:
        sale.refund(request)
    found = sale.find(request)

    assert (type(failure.value), found is not None) == (CallFailed, is_found)
    sale.hear(earlier, found or sale.refund(request))
    assert (sale.books(), len(outside.refunds(sale.bill))) == (("succeeded", 50, 20), 2)


def test_more_than_is_left_is_refused(sale, outside):
    outside.refund_in_dashboard(sale.bill, "45", notify=False)
    request = sale.request("5.01")

    with pytest.raises(CallRefused):
        sale.refund(request)

    assert sale.find(request) is None


def test_a_refusal_says_so(sale, outside):
    outside.next_refund = "refused"

    with pytest.raises(CallRefused, match=r"refused: \w"):
        sale.refund(sale.request("10"))


@pytest.mark.parametrize("provider", WITH_PENDING_REFUNDS)
@pytest.mark.parametrize(
    ("ending", "type", "gone_back"),
    [("finish_refund", "payment.refunded", 10), ("fail_refund", "payment.refund_failed", 0)],
)
def test_a_refund_under_way_counts_when_it_has_ended(sale, outside, ending, type, gone_back):
    request, outside.next_refund = sale.request("10"), "pending"
    answer = sale.refund(request)
    sale.hear(*sale.query())
    assert (isinstance(answer, UnderWay), sale.find(request)) == (True, answer)
    assert sale.books() == ("succeeded", 50, 0)

    getattr(outside, ending)(sale.bill)
    assert sale.books() == ("succeeded", 50, gone_back)

    found = sale.find(request)
    assert (found.type, found.refund_reference) == (type, request.id)
    assert answer.refund_id in (None, found.refund_id)
    sale.hear(found, *sale.query())
    assert sale.books() == ("succeeded", 50, gone_back)


def test_a_provider_that_is_down_or_unreadable_has_proved_nothing(sale, outside):
    gateway, request = sale.gateway, sale.request("10")
    questions = [
        (gateway.check_credentials, False),
        (gateway.query_payment, request.purchase),
        (gateway.refund, request),
        (gateway.find_refund, request),
    ]
    replies = [Reply(status, b"<html>") for status in (200, 302, 409, 502)] + [Reply(200, b"{}")]
    outside.is_down = True

    for call in [outbound.call, *(lambda *_, reply=reply: reply for reply in replies)]:
        for ask, about in questions:
            with sale.shop.scope(), pytest.raises(CallFailed) as failure:
                ask(about, call)
            assert type(failure.value) is CallFailed


def test_credentials_are_checked_and_never_quoted(shop, outside, provider):
    right = outside.settings | {"base_url": outside.url}
    wrong = ADAPTERS[provider](**right | outside.wrong_settings)

    with shop.scope():
        ADAPTERS[provider](**right).check_credentials(False, outbound.call)
        with pytest.raises(CallRefused) as refusal:
            wrong.check_credentials(False, outbound.call)

    secrets = [value.get_secret_value() for _, value in wrong if hasattr(value, "get_secret_value")]
    assert [secret for secret in secrets if secret in str(refusal.value)] == []
    assert any(name in str(refusal.value) for name in outside.wrong_settings)
    assert outside.bills == []
