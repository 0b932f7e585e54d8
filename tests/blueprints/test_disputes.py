"""Chargebacks that finance records, and the evidence file. The order costs 50.00 PLN."""

import hashlib
from decimal import Decimal

import pytest

from tests.support import signing
from tests.support.buying import check_out, order_id, publish_terms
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

    at_once([lambda it=it: record(*it, amount="10") for it in zip(pages, typed, strict=True)])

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
    assert [it["status"] for it in shop.all("/incidents")] == ["resolved"]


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

    assert [it[4:12] in orders for it in (before, by_card, bens, after)] == [False] * 3 + [True]
    assert shop.wallet() == (Decimal(10), 0)


def test_no_chargeback_is_recorded_while_news_of_the_payment_waits(shop, page):
    with shop.paused():
        shop.refund("tx", "50")
        assert "has yet to be applied" in record(page)

    assert (shop.payment("tx"), shop.wallet()) == (("refunded", 50, 50), (0, 0))
