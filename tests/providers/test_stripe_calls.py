"""Stripe's refunds, disputes and query. `test_gateways.py` has what all gateways share."""

import itertools
import json
from datetime import timedelta
from decimal import Decimal

import pytest

from providers.adapter import CallFailed, CallRefused, HookRequest, Reply
from providers.stripe.adapter import Stripe
from services.common import outbound
from services.payments.payment_state import payment_state
from tests.providers.sale import Sale


@pytest.fixture
def unpaid(shop, stripe_api):
    stripe_api.attach(shop)
    return Sale(shop, stripe_api)


@pytest.fixture
def sale(unpaid):
    return unpaid.paid()


def unsent_facts(sale):
    requests = [
        HookRequest("POST", "", signed["headers"], signed["data"]) for signed in sale.outside.unsent
    ]
    return [fact for request in requests for fact in sale.gateway.read(request)]


@pytest.mark.parametrize(
    ("state", "told"),
    [("delayed", "pending"), ("bounced", "failed"), ("declined", "failed"), ("paid", "succeeded")],
)
def test_the_query_tells_each_state_of_a_session(unpaid, stripe_api, state, told):
    stripe_api.payment(unpaid.bill).status = state

    [fact] = unpaid.query()

    assert (fact.type, fact.order, fact.live) == (f"payment.{told}", unpaid.bill["ours"], False)


@pytest.mark.parametrize(
    ("price", "currency", "part", "sent"),
    [
        ("500", "JPY", "100", 100),
        ("5000", "UGX", "1000", 100_000),
        ("900", "ISK", "300", 30_000),
        ("3000.00", "HUF", "1000", 100_000),
        ("1.250", "KWD", "0.250", 250),
    ],
)
def test_stripes_scale_holds_on_the_way_back(make_shop, stripe_api, price, currency, part, sent):
    shop, part = make_shop(price=price, currency=currency), Decimal(part)
    stripe_api.attach(shop)
    sale = Sale(shop, stripe_api).paid()

    answer = sale.refund(sale.request(part))
    disputed = stripe_api.dispute(sale.bill, amount=part)

    assert [stripe_api.refunds(sale.bill)[0].amount, disputed["amount"]] == [sent, sent]
    assert [fact.amount for fact in (answer, *sale.query())] == [part, Decimal(price), part, part]
    assert sale.books() == ("disputed", Decimal(price), 2 * part)


@pytest.mark.parametrize("keys_are_forgotten", [False, True])
def test_asking_again_refunds_nothing_more(sale, stripe_api, keys_are_forgotten):
    request = sale.request("10", age=timedelta(hours=25 if keys_are_forgotten else 1))
    first = sale.refund(request)
    if keys_are_forgotten:
        stripe_api.replies.clear()

    assert (sale.refund(request), len(stripe_api.refunds(sale.bill))) == (first, 1)


@pytest.mark.parametrize(("fate", "is_made"), [("error", False), ("error_after", True)])
def test_a_500_is_replayed_and_only_the_list_says_what_it_did(sale, stripe_api, fate, is_made):
    request, stripe_api.next_refund = sale.request("10"), fate

    for _ in range(2):
        with pytest.raises(CallFailed, match="status 500") as failure:
            sale.refund(request)
        assert type(failure.value) is CallFailed

    assert bool(sale.find(request)) == len(stripe_api.refunds(sale.bill)) == is_made


@pytest.mark.parametrize(
    ("status", "kind", "raised"),
    [
        (400, "invalid_request_error", CallRefused),
        (429, "invalid_request_error", CallRefused),
        (400, "idempotency_error", CallFailed),
        (409, "invalid_request_error", CallFailed),
        (424, "api_error", CallFailed),
    ],
)
def test_a_conflict_is_no_refusal(unpaid, status, kind, raised):
    reply = Reply(status, json.dumps({"error": {"type": kind, "message": "No."}}).encode())

    with pytest.raises(CallFailed, match="No") as failure:
        unpaid.gateway.refund(unpaid.request("10"), lambda *_: reply)

    assert type(failure.value) is raised


def test_a_refund_is_found_on_any_page_of_the_list(sale, stripe_api):
    request, stripe_api.page_size = sale.request("1"), 2
    answer = sale.refund(request)
    for _ in range(4):
        stripe_api.refund_in_dashboard(sale.bill, "1", notify=False)

    assert (sale.find(request), len(sale.query())) == (answer, 6)


def test_a_pending_refund_counts_as_the_running_total_does_until_it_fails(sale, stripe_api):
    stripe_api.pending_status, stripe_api.next_refund = "pending", "pending"

    answer = sale.refund(sale.request("10"))
    assert (answer.type, sale.books()) == ("payment.refunded", ("succeeded", 50, 10))

    stripe_api.fail_refund(sale.bill)
    assert (sale.books(), sale.shop.incidents()) == (("succeeded", 50, 0), ["refund_failed"])


def test_a_refund_that_fails_later_is_undone_in_any_order_of_events(sale, stripe_api):
    success, stripe_api.notifies = sale.query(), False
    request = sale.request("10")
    sale.refund(request)
    stripe_api.fail_refund(sale.bill)
    stripe_api.refund_in_dashboard(sale.bill, "4")
    facts = unsent_facts(sale)

    failures = [fact for fact in facts if fact.type == "payment.refund_failed"]
    assert [(fact.refund_reference, fact.detail, fact.amount) for fact in failures] == [
        (request.id, "expired_or_canceled_card", 10)
    ] * 3
    totals = [fact for fact in facts if fact.refund_id is None]
    assert payment_state([*success, *totals, failures[0]]).gone_back == 4

    stripe_api.unsent.reverse()
    stripe_api.send_unsent()
    sale.hear(*sale.query())
    assert sale.books() == ("succeeded", 50, 4)


def test_the_query_alone_undoes_a_refund_whose_failure_was_not_told(sale, stripe_api):
    stripe_api.refund_in_dashboard(sale.bill, "10")
    assert sale.books() == ("succeeded", 50, 10)
    stripe_api.fail_refund(sale.bill, notify=False)

    sale.hear(*sale.query())

    assert sale.books() == ("succeeded", 50, 0)


def test_a_dispute_takes_its_money_once_and_a_win_brings_it_back(sale, stripe_api):
    opened = stripe_api.dispute(sale.bill, amount="30")
    told = sale.query()[-1]
    sale.hear(told)
    assert (told.dispute_id, told.detail) == (opened["id"], "fraudulent")
    assert told.respond_by.timestamp() == opened["evidence_details"]["due_by"]
    assert (sale.books(), sale.shop.incidents()) == (("disputed", 50, 30), ["dispute"])

    stripe_api.dispute(sale.bill, "won")

    assert sale.books() == ("succeeded", 50, 0)
    assert sale.shop.ledger()[2:] == [("refund", 30), ("reversal", 30)]


@pytest.mark.parametrize(
    ("statuses", "gone"),
    [
        ("warning_needs_response warning_under_review", 0),
        ("warning_needs_response warning_closed", 0),
        ("warning_needs_response needs_response", 50),
        ("warning_needs_response warning_closed needs_response", 50),
        ("needs_response under_review lost", 50),
        ("needs_response under_review won", 0),
        ("needs_response lost appeal_needs_response appeal_under_review", 50),
        ("needs_response lost appeal_under_review won", 0),
        ("needs_response won appeal_needs_response", 50),
        ("prevented", 0),
    ],
)
def test_a_dispute_ends_the_same_by_its_events_by_the_query_or_by_both(
    sale, stripe_api, statuses, gone
):
    for status in statuses.split():
        stripe_api.dispute(sale.bill, status, notify=False)
    events, (success, queried) = unsent_facts(sale), sale.query()

    assert payment_state([success, *events]).gone_back == gone
    for heard in itertools.chain(*(itertools.combinations(events, count) for count in (0, 1, 2))):
        assert payment_state([success, queried, *heard]).gone_back == gone


def test_the_end_of_an_inquiry_cancels_no_real_dispute_however_late_it_is_learnt(sale, stripe_api):
    stripe_api.dispute(sale.bill, "warning_closed", notify=False)
    slow_answer = sale.query()

    stripe_api.dispute(sale.bill, "needs_response")
    sale.hear(*slow_answer)

    assert sale.books() == ("disputed", 50, 50)


def test_a_dispute_that_was_prevented_by_paying_the_buyer_is_lost(sale, stripe_api):
    stripe_api.dispute(sale.bill, "prevented", took=True)

    assert (sale.query()[-1].type, sale.books()[2]) == ("payment.dispute_lost", 50)


def test_a_dispute_that_takes_no_response_has_no_deadline(sale, stripe_api):
    stripe_api.dispute(sale.bill, notify=False)["evidence_details"]["due_by"] = 0

    assert sale.query()[-1].respond_by is None


@pytest.mark.parametrize("path", ["refunds", "disputes"])
def test_a_restricted_key_is_named_by_the_check_and_holds_up_no_payment(sale, stripe_api, path):
    stripe_api.forbidden = [path]

    with sale.shop.scope(), pytest.raises(CallRefused) as refusal:
        sale.gateway.check_credentials(False, outbound.call)

    assert str(refusal.value) == f"The connection's api_key has no permission for {path}"
    assert [fact.type for fact in sale.query()] == ["payment.succeeded"]


def test_a_key_that_may_not_list_refunds_does_not_say_that_there_are_none(sale, stripe_api):
    stripe_api.forbidden = ["refunds"]

    with pytest.raises(CallFailed):
        sale.find(sale.request("10"))


@pytest.mark.parametrize(("key", "live"), [("sk_test_1", True), ("rk_live_1", False)])
def test_a_key_of_the_other_mode_fails_the_check(key, live):
    with pytest.raises(CallRefused, match="mode, in a"):
        Stripe(api_key=key, secret="s").check_credentials(live, call=None)
