"""Refunds to the source, through the real workers and each provider's stand-in."""

import pytest

from tests.support.gateways import GATEWAYS
from tests.support.refunding import (
    ask,
    gone_back,
    mails,
    paid_order,
    refunded,
    refusal,
    skip_the_wait,
    topped_up,
    try_refund,
    wait_for_status,
)
from tests.support.shop import ANNA
from tests.support.visitors import customer, staff
from tests.support.waiting import at_once, eventually


@pytest.fixture(params=GATEWAYS)
def sale(request, make_shop):
    with GATEWAYS[request.param]() as gateway:
        shop = make_shop(currency=gateway.currency)
        gateway.attach(shop)
        yield shop, gateway, paid_order(shop, gateway)


@pytest.fixture
def stripe(shop, stripe_api):
    stripe_api.attach(shop)
    return stripe_api


def at_provider(gateway, bill):
    return [refund.amount for refund in gateway.refunds(bill) if refund.status != "failed"]


def waiting_order(shop, stripe):
    bill = stripe.order(shop)
    shop.sql("UPDATE codes SET order_id = NULL, on_sale = false WHERE {mine}")
    stripe.pay(bill)
    shop.drain()
    assert shop.order(bill["ours"])["status"] == "paid"
    return bill


def test_two_equal_parts_are_two_refunds_and_the_rest_ends_the_order(sale):
    shop, gateway, bill = sale

    refunded(shop, payment=bill["payment"], amount="10")
    refunded(shop, order=bill["ours"], amount="10")
    gateway.tell(gateway.refund_notifications(bill, gateway.refunds(bill)[0]))
    shop.drain()
    assert (gone_back(shop), shop.order(bill["ours"])["status"]) == ([10, 10], "delivered")

    refunded(shop, order=bill["ours"])
    assert (gone_back(shop), at_provider(gateway, bill)) == ([10, 10, 30], [1000, 1000, 3000])
    assert (shop.order(bill["ours"])["status"], shop.wallet()) == ("refunded", (0, 0))
    assert (mails(shop), shop.incidents(), shop.in_stock()) == ([ANNA] * 3, [], 4)


def test_notifications_that_come_after_the_answer_post_nothing_more(sale):
    shop, gateway, bill = sale
    gateway.notifies = False

    refunded(shop, order=bill["ours"], amount="10.50")
    assert "conflict" not in gateway.send_unsent()
    shop.drain()

    assert (gone_back(shop), mails(shop), shop.incidents()) == ([10.5], [ANNA], [])


def test_a_refund_whose_answer_was_lost_is_found_and_not_made_again(sale):
    shop, gateway, bill = sale
    gateway.notifies, gateway.next_refund = False, "unanswered"

    wait_for_status(shop, ask(shop, order=bill["ours"], amount="10"), "succeeded", hurried=True)

    assert (gone_back(shop), at_provider(gateway, bill)) == ([10], [1000])


def test_a_call_that_was_lost_is_repeated_only_after_the_provider_has_had_time(sale):
    shop, gateway, bill = sale
    gateway.next_refund = "lost"
    refund_id = ask(shop, order=bill["ours"], amount="10")

    waits = "SELECT 1 FROM refunds WHERE {mine} AND due_at >= called_at + '1 minute'"
    eventually(lambda: shop.sql(waits))
    assert (shop.get(f"/refunds/{refund_id}")["status"], gateway.refunds(bill)) == ("unknown", [])

    wait_for_status(shop, refund_id, "succeeded", hurried=True)
    assert (gone_back(shop), at_provider(gateway, bill)) == ([10], [1000])


def test_a_refusal_is_told_and_the_refund_can_be_made_anew(sale):
    shop, gateway, bill = sale
    gateway.next_refund = "refused"

    failed = wait_for_status(shop, ask(shop, order=bill["ours"]), "failed")

    assert failed["detail"].startswith("Nothing was refunded. ")
    assert (gone_back(shop), mails(shop), shop.incidents()) == ([], [], ["refund_failed"])
    assert refunded(shop, order=bill["ours"])["amount"] == "50.00"
    assert shop.all("/incidents", status="open") == []


def test_a_refund_made_in_the_panel_unheard_of_is_not_doubled(sale):
    shop, gateway, bill = sale
    gateway.refund_in_dashboard(bill, "10", notify=False)

    failed = wait_for_status(shop, ask(shop, order=bill["ours"], amount="10"), "failed")

    assert "10.00 of this payment has gone back some other way" in failed["detail"]
    assert (gone_back(shop), at_provider(gateway, bill)) == ([10], [1000])
    refunded(shop, order=bill["ours"], amount="10")
    assert (gone_back(shop), at_provider(gateway, bill)) == ([10, 10], [1000, 1000])


@pytest.mark.parametrize("name", [name for name in GATEWAYS if GATEWAYS[name].has_pending_refunds])
@pytest.mark.parametrize(("end", "status"), [("done", "succeeded"), ("failed", "failed")])
def test_a_refund_that_is_under_way_is_asked_about_until_it_ends(make_shop, name, end, status):
    with GATEWAYS[name]() as gateway:
        shop = make_shop(currency=gateway.currency)
        gateway.attach(shop)
        bill, gateway.next_refund = paid_order(shop, gateway), "pending"
        refund_id = ask(shop, order=bill["ours"], amount="10")
        wait_for_status(shop, refund_id, "pending")
        assert (gone_back(shop), mails(shop)) == ([], [])

        gateway.finish_refund(bill, notify=False, status=end)

        wait_for_status(shop, refund_id, status, hurried=True)
    assert (gone_back(shop), shop.incidents()) == (
        ([10], []) if end == "done" else ([], ["refund_failed"])
    )


def test_of_many_who_refund_at_once_only_as_many_get_through_as_the_payment_covers(shop, stripe):
    bill = paid_order(shop, stripe)

    answers = at_once([lambda: try_refund(shop, order=bill["ours"], amount="20")] * 6)

    assert sorted(answer.status_code for answer in answers) == [201, 201, 422, 422, 422, 422]
    for made in shop.all("/refunds"):
        wait_for_status(shop, made["id"], "succeeded")
    assert (gone_back(shop), at_provider(stripe, bill)) == ([20, 20], [2000, 2000])


def test_one_key_is_one_refund(shop, stripe):
    bill = paid_order(shop, stripe)

    answers = at_once([lambda: try_refund(shop, "key", order=bill["ours"], amount="10")] * 6)

    [refund_id] = {answer.json()["id"] for answer in answers}
    wait_for_status(shop, refund_id, "succeeded")
    assert ask(shop, key="key", order=bill["ours"], amount="10.00") == refund_id
    assert refusal(shop, key="key", order=bill["ours"], amount="11")[0] == 422
    assert at_provider(stripe, bill) == [1000]


def test_a_top_up_cannot_be_spent_while_it_is_going_back(shop, stripe):
    bill, stripe.next_refund = topped_up(shop, stripe), "pending"
    refund_id = ask(shop, payment=bill["payment"], amount="60")

    assert (shop.wallet(), shop.try_order(pay_with="wallet").status_code) == ((100, 60), 402)

    wait_for_status(shop, refund_id, "pending")
    stripe.finish_refund(bill)
    wait_for_status(shop, refund_id, "succeeded")
    assert (shop.wallet(), mails(shop)) == ((40, 0), [ANNA])


def test_of_a_refund_and_a_purchase_at_once_only_one_gets_the_money(shop, stripe):
    bill = topped_up(shop, stripe, "50")

    answers = at_once(
        [lambda: try_refund(shop, payment=bill["payment"])] * 3
        + [lambda: shop.try_order(pay_with="wallet")] * 3
    )

    assert sum(answer.ok for answer in answers) == 1
    eventually(lambda: shop.wallet() == (0, 0))


@pytest.mark.parametrize(("end", "left"), [("done", 0), ("failed", 100)])
def test_a_top_up_in_review_is_held_once_and_not_released_during_its_refund(
    shop, stripe, end, left
):
    shop.set_limits(first_purchase="30")
    bill, stripe.next_refund = topped_up(shop, stripe), "pending"
    refund_id, [review] = ask(shop, payment=bill["payment"]), shop.all("/reviews")

    assert shop.request("POST", f"/reviews/{review['id']}/release", "key").status_code == 409
    assert shop.wallet() == (100, 100)

    wait_for_status(shop, refund_id, "pending")
    stripe.finish_refund(bill, status=end)
    shop.drain()
    assert shop.wallet() == (left, left)


def test_a_refusal_frees_what_was_held(shop, stripe):
    bill, stripe.next_refund = topped_up(shop, stripe), "refused"

    failed = wait_for_status(shop, ask(shop, payment=bill["payment"]), "failed")

    assert "This charge cannot be refunded" in failed["detail"]
    assert shop.wallet() == (100, 0)


def test_the_running_total_may_come_before_the_refund_itself(shop, stripe):
    bill, stripe.next_refund = topped_up(shop, stripe), "pending"
    refund_id = ask(shop, payment=bill["payment"], amount="10")
    wait_for_status(shop, refund_id, "pending")
    shop.sql("UPDATE refunds SET due_at = now() + interval '1 hour', tries = 7 WHERE {mine}")

    stripe.finish_refund(bill, notify=False)
    stripe.send(
        next(webhook for webhook in stripe.unsent if b'"charge.refunded"' in webhook["data"])
    )

    wait_for_status(shop, refund_id, "succeeded")
    assert shop.wallet() == (90, 0)
    stripe.send_unsent()
    shop.drain()
    assert (gone_back(shop), shop.wallet(), mails(shop)) == ([10], (90, 0), [ANNA])


@pytest.mark.parametrize("turns", [(0, 1, 0), (1, 0, 0)])
def test_running_totals_are_not_added_up(shop, stripe, turns):
    bill, totals = paid_order(shop, stripe), []
    for amount in ("10", "15"):
        stripe.unsent = []
        stripe.refund_in_dashboard(bill, amount, notify=False)
        totals += [webhook for webhook in stripe.unsent if b'"charge.refunded"' in webhook["data"]]

    for turn in turns:
        stripe.send(totals[turn])
        shop.drain()

    assert (sum(gone_back(shop)), shop.order(bill["ours"])["status"]) == (25, "delivered")
    assert refusal(shop, order=bill["ours"], amount="25.01")[0] == 422


def test_a_refund_that_fails_after_it_was_posted_shows_as_failed(shop, stripe):
    bill = paid_order(shop, stripe)
    refund_id = refunded(shop, order=bill["ours"])["id"]

    stripe.fail_refund(bill)

    assert "in the buyer's wallet" in wait_for_status(shop, refund_id, "failed")["detail"]
    assert (shop.wallet(), shop.incidents()) == ((50, 0), ["refund_failed"])
    assert mails(shop, "refund_failed") == [ANNA]
    letter = staff(shop).get("/console/mail").follow("Failed refund")
    assert "The refund of PLN 50.00 could not be paid out, so the money is kept" in letter
    assert "could not be paid out" in customer(shop).get(f"/orders/{bill['ours']}")
    refunded(shop, order=bill["ours"])
    assert (shop.wallet(), at_provider(stripe, bill)) == ((0, 0), [5000])
    assert shop.all("/incidents", status="open") == []


def test_a_failed_refund_stays_open_until_its_amount_has_been_given_in_any_way(shop, stripe):
    bill = paid_order(shop, stripe)
    refunded(shop, order=bill["ours"], amount="20")
    stripe.next_refund = "refused"
    wait_for_status(shop, ask(shop, order=bill["ours"], amount="15"), "failed")

    refunded(shop, order=bill["ours"], amount="10")
    assert [incident["kind"] for incident in shop.all("/incidents", status="open")] == [
        "refund_failed"
    ]
    ask(shop, order=bill["ours"], to="wallet", amount="5")

    assert shop.all("/incidents", status="open") == []


@pytest.mark.parametrize(("end", "status"), [("done", "refunded"), ("failed", "delivered")])
def test_a_waiting_order_is_neither_served_nor_cancelled_during_its_refund(
    shop, stripe, end, status
):
    bill, stripe.next_refund = waiting_order(shop, stripe), "pending"
    order_id = bill["ours"]
    wait_for_status(shop, ask(shop, order=order_id), "pending")
    shop.add_codes("NEW-1", "NEW-2")
    shop.settled(shop.buy("tx-later", email="ben@example.com"))
    eventually(lambda: shop.all("/orders", email="ben@example.com")[0]["codes"])

    assert shop.order(order_id)["status"] == "paid"
    assert shop.request("POST", f"/orders/{order_id}/cancel", "key").status_code == 409
    assert refusal(shop, order=order_id, to="wallet")[0] == 409

    stripe.finish_refund(bill, status=end)
    eventually(lambda: shop.order(order_id)["status"] == status)
    assert shop.wallet() == (0, 0)


def test_what_went_to_the_wallet_and_was_spent_cannot_go_back_as_well(shop, stripe):
    bill = paid_order(shop, stripe)
    ask(shop, order=bill["ours"], to="wallet", amount="20")
    shop.top_up("30")
    shop.place(pay_with="wallet")

    status, why = refusal(shop, order=bill["ours"])
    assert (status, "20.00" in why, "30.00" in why) == (402, True, True)

    refunded(shop, order=bill["ours"], amount="30")
    assert (shop.wallet(), shop.order(bill["ours"])["status"]) == ((0, 0), "refunded")
    assert shop.incidents() == []


def test_what_went_to_the_wallet_is_held_for_a_refund_to_the_source(shop, stripe):
    bill, stripe.next_refund = paid_order(shop, stripe), "pending"
    ask(shop, order=bill["ours"], to="wallet", amount="20")

    refund_id = ask(shop, order=bill["ours"])

    assert shop.wallet() == (20, 20)
    wait_for_status(shop, refund_id, "pending")
    stripe.finish_refund(bill)
    wait_for_status(shop, refund_id, "succeeded")
    assert shop.wallet() == (0, 0)


@pytest.mark.parametrize(("from_wallet", "held", "left"), [(False, 0, 20), (True, 15, 5)])
def test_the_wallets_money_is_held_only_for_a_refund_that_pays_it_out(
    shop, stripe, from_wallet, held, left
):
    bill, stripe.next_refund = paid_order(shop, stripe), "pending"
    ask(shop, order=bill["ours"], to="wallet", amount="20")

    refund_id = ask(shop, order=bill["ours"], amount="15", from_wallet=from_wallet)

    assert shop.wallet() == (20, held)
    wait_for_status(shop, refund_id, "pending")
    stripe.finish_refund(bill)
    wait_for_status(shop, refund_id, "succeeded")
    assert shop.wallet() == (left, 0)


@pytest.mark.parametrize(
    ("price", "currency", "sent"),
    [("500", "JPY", 500), ("5000", "UGX", 500000), ("900", "ISK", 90000), ("3000", "HUF", 300000)],
)
def test_a_currency_without_cents_is_paid_and_refunded_in_stripes_own_scale(
    make_shop, stripe_api, price, currency, sent
):
    shop = make_shop(price=price, currency=currency)
    stripe_api.attach(shop)
    bill = paid_order(shop, stripe_api)
    assert refusal(shop, order=bill["ours"], amount="1.005")[0] == 422

    refunded(shop, order=bill["ours"])

    assert (stripe_api.total(bill), at_provider(stripe_api, bill)) == (sent, [sent])
    assert shop.payment(stripe_api.transaction_id(bill)) == ("refunded", int(price), int(price))


@pytest.mark.usefixtures("quick_retries")
def test_a_provider_that_stays_down_is_given_up_on_before_anything_is_sent(shop, stripe):
    bill, stripe.is_down = topped_up(shop, stripe), True

    failed = wait_for_status(shop, ask(shop, payment=bill["payment"]), "failed", hurried=True)

    assert failed["detail"].startswith("The provider could not be asked")
    assert (shop.wallet(), shop.incidents()) == ((100, 0), ["refund_failed"])


@pytest.mark.usefixtures("quick_retries")
def test_a_call_that_never_takes_effect_is_not_repeated_for_ever(shop, stripe):
    bill, stripe.next_refund = topped_up(shop, stripe), "error"

    wait_for_status(shop, ask(shop, payment=bill["payment"]), "failed", hurried=True)

    assert (stripe.paths.count("/v1/refunds"), shop.wallet()) == (3, (100, 0))


def in_doubt(shop, gateway, bill, amount="10"):
    """The provider makes the refund, tells nobody, and goes down."""
    take_refund = gateway.take_refund

    def then_go_down(*arguments, **options):
        gateway.is_down, gateway.take_refund = True, take_refund
        return take_refund(*arguments, **options)

    gateway.take_refund, gateway.next_refund, gateway.notifies = then_go_down, "unanswered", False
    refund_id = ask(shop, payment=bill["payment"], amount=amount)
    eventually(lambda: skip_the_wait(shop) or shop.incidents() == ["refund_unknown"])
    return refund_id


def decide(shop, button):
    staff(shop, "finance").get("/console/incidents").follow("Open the refund").submit(button)


@pytest.mark.parametrize("button", ["It was refunded", "It is not there"])
@pytest.mark.usefixtures("quick_retries")
def test_finance_decides_one_that_stays_unknown_and_the_providers_word_still_counts_once(
    shop, stripe, button
):
    bill = topped_up(shop, stripe)
    refunded(shop, payment=bill["payment"], amount="5")
    refund_id = in_doubt(shop, stripe, bill)
    assert shop.wallet() == (95, 10)

    decide(shop, button)

    assert shop.wallet() == ((85, 0) if button == "It was refunded" else (95, 0))
    assert shop.all("/incidents", status="open") == []
    stripe.send_unsent()
    wait_for_status(shop, refund_id, "succeeded")
    assert (gone_back(shop), shop.wallet(), len(mails(shop))) == ([5, 10], (85, 0), 2)


@pytest.mark.parametrize(
    ("slip", "correction", "status", "balance"),
    [
        ("It was refunded", "Recorded in error", "corrected", 100),
        ("It is not there", "Correction: it was refunded", "succeeded", 90),
    ],
)
@pytest.mark.usefixtures("quick_retries")
def test_finance_corrects_what_it_said_of_the_panel_and_the_providers_word_still_stands(
    shop, stripe, slip, correction, status, balance
):
    bill = topped_up(shop, stripe)
    refund_id = in_doubt(shop, stripe, bill)
    decide(shop, slip)

    staff(shop, "finance").get(f"/console/payments/{bill['payment']}").submit(correction)

    assert (shop.get(f"/refunds/{refund_id}")["status"], shop.wallet()) == (status, (balance, 0))
    stripe.send_unsent()
    wait_for_status(shop, refund_id, "succeeded")
    assert shop.wallet() == (90, 0)


@pytest.mark.usefixtures("quick_retries")
def test_a_refund_after_one_that_only_finance_vouches_for_is_posted_too(shop, stripe):
    bill = topped_up(shop, stripe)
    in_doubt(shop, stripe, bill)
    decide(shop, "It was refunded")
    stripe.is_down = False
    stripe.refunds(bill).clear()  # It never lists that one.

    refunded(shop, payment=bill["payment"], amount="10")

    assert (gone_back(shop), shop.wallet()) == ([10, 10], (80, 0))


@pytest.mark.usefixtures("quick_retries")
def test_finance_hears_of_a_refund_that_was_given_up_made_anew_and_paid_out_after_all(shop, stripe):
    bill = topped_up(shop, stripe)
    refund_id = in_doubt(shop, stripe, bill)
    decide(shop, "It is not there")
    stripe.is_down = False
    stripe.refunds(bill).clear()
    refunded(shop, payment=bill["payment"], amount="10")

    stripe.send_unsent()

    wait_for_status(shop, refund_id, "succeeded")
    assert [incident["kind"] for incident in shop.all("/incidents", status="open")] == [
        "refund_revived"
    ]
    assert gone_back(shop) == [10, 10]


def test_a_refund_says_that_it_waits_for_its_paused_connection(shop, stripe):
    bill, finance = paid_order(shop, stripe), staff(shop, "finance")

    with shop.paused("stripe"):
        refund_id = ask(shop, order=bill["ours"])
        page = finance.get(f"/console/payments/{bill['payment']}")
        assert "It waits until the connection stripe is resumed" in page

    wait_for_status(shop, refund_id, "succeeded")
    assert "It waits" not in finance.get(page.url)
