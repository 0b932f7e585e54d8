"""Chargebacks that finance records, and the evidence file. The order costs 50.00 PLN."""

import hashlib
from decimal import Decimal

import pytest

from tests.support import signing
from tests.support.banking import ticked
from tests.support.buying import check_out, order_id, publish_terms
from tests.support.receipts import amounts
from tests.support.shop import BEN, unique
from tests.support.visitors import customer, staff, stranger
from tests.support.waiting import at_once


def disputes_page(shop, transaction_id="tx", email=None):
    [(payment_id,)] = shop.sql(
        "SELECT id FROM payments WHERE {mine} AND transaction_id = %s", transaction_id
    )
    return staff(shop, "finance", email).get(f"/console/payments/{payment_id}/disputes")


def record(page, reference="CB-2026/17", **more):
    return page.submit("Record the chargeback", reference=reference, **more)


@pytest.fixture
def page(shop):
    shop.settled(shop.buy("tx"))
    return disputes_page(shop)


def test_a_chargeback_puts_the_wallet_in_debt_and_its_incident_offers_the_evidence(shop, page):
    assert "The chargeback is recorded" in record(page, amount="50,00", reason="Not recognised")

    assert (shop.payment("tx"), shop.wallet()) == (("disputed", 50, 50), (-50, 0))
    incidents = page.visitor.get("/console/incidents")
    assert "Reason: Not recognised" in incidents
    evidence = incidents.follow("Download the evidence")
    assert evidence.headers["Content-Disposition"].startswith("attachment")
    assert "CB202617 Disputed" in evidence


def test_two_people_record_one_case_once_however_they_type_it(shop, page):
    pages = [disputes_page(shop, email=f"finance-{n}@example.com") for n in range(4)]
    typed = ["CB-2026/17", "cb 2026 17", "CB202617", "cb-2026-17"]

    at_once(
        [lambda pair=pair: record(*pair, amount="10") for pair in zip(pages, typed, strict=True)]
    )

    assert shop.ledger(kind="refund") == [("refund", 10)]
    assert "recorded with" in record(page, amount="20").fault("reference")


def test_no_more_is_charged_back_than_is_left(shop, page):
    shop.settled(shop.refund("tx", "20"))

    assert "30.00 of this payment" in record(page, amount="30.01").fault("amount")
    assert "a letter or a digit" in record(page, "--", amount="1").fault("reference")
    assert shop.payment("tx") == ("succeeded", 50, 20)


def test_a_chargeback_is_reversed_once(shop, page):
    recorded = record(page)

    at_once([lambda: recorded.submit("The money came back")] * 3)

    assert shop.ledger()[2:] == [("refund", 50), ("reversal", 50)]
    assert (shop.payment("tx"), shop.wallet()) == (("succeeded", 50, 0), (0, 0))
    assert [incident["status"] for incident in shop.all("/incidents")] == ["resolved"]


def test_the_evidence_has_the_notification_the_accepted_terms_and_the_first_showing(shop):
    owner, buyer = staff(shop), stranger(shop)
    publish_terms(owner, "Codes <b>cannot</b> be returned.")
    unpaid = check_out(buyer, terms="y")
    publish_terms(owner, "Later terms.")
    signed = shop.success("tx", order=order_id(unpaid), note=signing.STANDARD_SECRET)
    shop.settled(shop.send(signed))
    page = disputes_page(shop)
    assert "have not been opened in the shop" in page.follow("Download the evidence")

    for browser in ("<i>First</i> browser", "Second browser"):
        buyer.get(unpaid.url, headers={"User-Agent": browser})
    evidence = page.follow("Download the evidence")

    assert "1 code was delivered" in evidence
    assert "first shown on the order's page. 127.0.0.1, <i>First</i> browser" in evidence
    assert evidence.texts("blockquote") == ["Codes <b>cannot</b> be returned."]
    assert signed["headers"]["webhook-signature"] in evidence
    assert '"transaction_id": "tx"' in evidence
    assert hashlib.sha256(signed["data"]).hexdigest() in evidence
    for absent in ("Second browser", "CODE-", signing.STANDARD_SECRET[6:20], "PaidOnce"):
        assert absent not in evidence.response.text


def test_a_replacement_has_a_first_showing_of_its_own(shop):
    its_id = shop.place()
    shop.settled(shop.pay("tx", order=its_id))
    shop.order(its_id), shop.order(its_id)
    staff(shop).get(f"/console/orders/{its_id}").submit("Replace")
    shop.order(its_id)

    steps = disputes_page(shop).follow("Download the evidence").text

    assert steps.count("code was delivered") == steps.count("first read through the API") == 2


def test_the_evidence_of_a_top_up_is_what_its_wallet_bought_afterwards(shop):
    shop.top_up("50"), shop.top_up("50", BEN)
    before = shop.place(pay_with="wallet")
    shop.settled(shop.pay("tx", "60", email="anna@example.com"))
    by_card, bens = shop.place(), shop.place(pay_with="wallet", email=BEN)
    shop.settled(shop.pay(unique(), order=by_card))
    after = order_id(check_out(customer(shop), pay_with="wallet"))

    orders = " ".join(disputes_page(shop).follow("Download the evidence").texts("h3")).lower()

    assert [order[4:12] in orders for order in (before, by_card, bens, after)] == [False] * 3 + [
        True
    ]
    assert shop.wallet() == (Decimal(10), 0)


def test_no_chargeback_is_recorded_while_news_of_the_payment_waits(shop, page):
    with shop.paused():
        shop.refund("tx", "50")
        assert "has yet to be applied" in record(page)

    assert (shop.payment("tx"), shop.wallet()) == (("refunded", 50, 50), (0, 0))


def test_a_mistyped_chargeback_is_corrected_and_recorded_again_and_was_never_won(shop, page):
    mistyped = record(page, amount="10")

    corrected, *_ = at_once([lambda: mistyped.submit("Recorded in error")] * 3)
    assert (shop.payment("tx"), shop.wallet()) == (("succeeded", 50, 0), (0, 0))
    assert [incident["status"] for incident in shop.all("/incidents")] == ["resolved"]
    again = record(corrected, amount="50")

    assert again.texts(".card .badge") == ["Corrected", "Disputed"]
    assert shop.ledger()[2:] == [("refund", 10), ("reversal", 10), ("refund", 50)]
    assert "already recorded" in record(page, amount="50")
    evidence = again.follow("Download the evidence")
    assert "CB202617 Disputed, PLN 50.00" in evidence
    for absent in ("Won", "favour", "10.00"):
        assert absent not in evidence
    [order] = shop.all("/orders")
    kinds = [kind for kind, *_ in amounts(shop, order["id"])]
    assert kinds == ["sale", "chargeback", "correction", "chargeback"]
    assert "Correction: the chargeback CB202617" in staff(shop).get("/console/activity")


def test_a_win_that_was_recorded_in_error_is_corrected_and_can_still_come(shop, page):
    won = record(page).submit("The money came back")
    assert "recorded as won" in record(page).fault("reference")

    standing = won.submit("The money did not come back")

    assert (shop.payment("tx"), shop.wallet()) == (("disputed", 50, 50), (-50, 0))
    assert len(shop.all("/incidents", status="open")) == 1
    assert "favour" not in standing.follow("Download the evidence")
    assert standing.submit("The money came back").texts(".card .badge") == ["Won"]
    assert shop.wallet() == (0, 0)


def test_a_chargeback_that_was_undone_as_won_can_be_corrected_as_a_whole(shop, page):
    undone = record(page, amount="10").submit("The money came back")

    again = record(undone.submit("Recorded in error"), amount="50")

    assert again.texts(".card .badge") == ["Corrected", "Disputed"]
    assert "Won" not in again.follow("Download the evidence")
    assert shop.payment("tx") == ("disputed", 50, 50)


def test_all_of_a_payment_with_a_fraction_of_a_cent_can_be_charged_back(shop):
    shop.settled(shop.pay("tx", "10.0045", email=BEN))
    page = disputes_page(shop)

    assert "decimal places" in record(page, amount="5.0045").fault("amount")
    assert "above zero" in record(page, amount="0").fault("amount")
    assert "The chargeback is recorded" in record(page)


def test_a_chargeback_of_the_same_amount_under_another_number_needs_a_word(shop, page):
    record(page, amount="10")

    asked = record(page, "ARN 77", amount="10")

    assert "The case CB202617 already took PLN 10.00 of this payment." in asked
    assert record(asked, "ARN 78", **ticked(asked)).status == 422
    assert shop.ledger(kind="refund") == [("refund", 10)]
    assert "The chargeback is recorded" in record(asked, "ARN 77", **ticked(asked))
    assert "The chargeback is recorded" in record(page, "ARN 79", amount="11")


def test_a_case_is_recorded_for_a_second_payment_only_on_a_word(shop, page):
    shop.settled(shop.buy("other"))
    pages = [page, disputes_page(shop, "other", "second@example.com")]

    with shop.sabotaged("ledger", "PERFORM pg_sleep(0.3)"):
        answers = at_once([lambda form=form: record(form) for form in pages])

    [asked] = [answer for answer in answers if answer.status == 422]
    assert "This case is already recorded for payment" in asked
    assert shop.ledger(kind="refund") == [("refund", 50)]
    assert "The chargeback is recorded" in record(asked, **ticked(asked))
