"""Entries by staff are corrected by a linked reversal, and every page calls it a correction."""

from functools import partial

import pytest

from tests.support.banking import LIST, confirm, reference_of, rows, statement, upload
from tests.support.buying import bought, order_id
from tests.support.receipts import amounts
from tests.support.shop import ANNA, BEN, unique
from tests.support.visitors import customer, stranger
from tests.support.waiting import at_once


def correct(page):
    return page.follow("Correct it").submit("Post the correction", reason="A mistake")


def wallet_page(visitor, email=ANNA):
    return visitor.get("/console/customers").submit("Add", email=email)


def test_a_transfer_to_the_wrong_customer_is_reversed_and_credited_anew(shop, finance):
    data = statement((reference_of(shop), "FT-1", "100,00"))
    reference_of(shop, BEN)
    form = upload(finance, data).submit("Credit 1 transfer").follow("Correct it")
    assert form.submit("Post the correction", reason="").fault("reason") == "Fill this in."

    pages = at_once([partial(form.submit, "Post the correction", reason="Ben's money")] * 3)

    assert rows(upload(finance, data)) == {"doubtful": [4]}, "the mistake is not made again"
    assert "was credited to" in pages[0].submit("Credit the wallet", customer=BEN, amount="100")
    wrong, reversal, right = shop.all("/ledger")
    assert (reversal["kind"], reversal["reverses"]) == ("reversal", wrong["ledger_id"])
    assert [row["corrects"] for row in (wrong, reversal, right)] == [None, wrong["ledger_id"], None]
    assert (shop.wallet()[0], shop.wallet(BEN)[0]) == (0, 100)
    assert shop.payment("FT1") == ("cancelled", 0, 0)
    assert shop.payment("FT1-2") == ("succeeded", 100, 0)
    assert shop.event(reversal["event_id"])["type"] == "transfer.corrected"
    assert "already been corrected" in finance.get(form.url)
    assert "Corrected" in finance.get(LIST)
    assert "Correction" in finance.get("/console/ledger").texts("#rows .strong")
    assert "Ben's money" in wallet_page(finance)
    hers = customer(shop).get("/account/statement")
    assert ("Correction" in hers, "Ben's money" in hers) == (True, False)


def test_of_several_who_correct_at_once_one_does(shop, finance):
    reference_of(shop)
    url = confirm(finance, ANNA).link("Correct it")
    forms = [finance.get(url) for _tab in range(4)]

    pages = at_once([partial(form.submit, "Post the correction", reason="x") for form in forms])

    assert sorted(page.status for page in pages) == [200, 422, 422, 422]
    assert shop.ledger() == [("payment", 100), ("reversal", 100)]


def test_a_wrong_transfer_that_was_spent_becomes_a_debt(shop, finance):
    reference_of(shop)
    listed = confirm(finance, ANNA, "60")
    shop.place(pay_with="wallet")

    assert "the customer will owe PLN 50.00" in listed.follow("Correct it")
    correct(listed)

    assert (shop.wallet()[0], shop.incidents()) == (-50, ["wallet_in_debt"])


def test_a_transfer_that_was_sent_back_and_a_providers_payment_cannot_be_corrected(shop, finance):
    reference_of(shop)
    form = confirm(finance, ANNA).follow("Correct it")
    [payment] = shop.all("/payments")
    shop.post("/refunds", unique(), payment=payment["id"], amount="30", reference="BACK-1")
    [by_card] = shop.top_up("10")["ledger_ids"]

    assert "PLN 30.00 of this transfer is recorded as sent back" in form.submit("Post", reason="x")
    refused = finance.post(f"/console/ledger/{by_card}/correct", reason="x")
    assert (refused.status, "Only a bank transfer or an adjustment" in refused) == (422, True)
    assert shop.wallet()[0] == 80


def test_adjustments_are_corrected_either_way(shop, finance):
    page = wallet_page(finance).submit("Adjust", amount="30", reason="Goodwill")
    page = page.submit("Adjust", amount="10", direction="out", reason="A fee")

    page = correct(page)
    assert "The adjustment was corrected." in page
    assert shop.wallet()[0] == 30
    page = correct(page)

    assert (shop.wallet()[0], page.text.count("Correction"), "Correct it" in page) == (0, 2, False)


def test_an_anonymised_wallet_takes_no_money(shop, finance):
    page = wallet_page(finance).submit("Adjust", amount="30", reason="Goodwill")
    page = page.submit("Adjust", amount="30", direction="out", reason="Taken back")
    alias = shop.post(f"/customers/{shop.all('/customers')[0]['id']}/anonymise", unique())["email"]

    refused = page.submit("Adjust", amount="5", reason="Too late")

    assert (refused.status, "cannot be adjusted" in refused) == (422, True)
    assert "Adjust the wallet" not in refused
    assert "cannot be adjusted" in finance.post(page.link("Correct it"), reason="x")
    assert "was anonymised" in confirm(finance, alias).fault("customer")
    assert len(shop.ledger()) == 2


def test_a_guests_money_that_is_moved_names_its_order_and_is_no_entry_by_staff(shop, finance):
    its_order = order_id(bought(shop, stranger(shop)))
    shop.settled(shop.pay("twice", order=its_order))
    anna, number = customer(shop), its_order[4:14].upper()

    anna.get("/account").submit("Move it to my wallet")

    for page in (
        anna.get("/account/statement"),
        wallet_page(finance),
        finance.get("/console/ledger"),
    ):
        assert f"Money left from a guest order {number}" in page
        assert "Correct it" not in page
    assert "Adjustment" not in anna.get("/account/statement")
    assert anna.get("/account/statement").follow(number).status == 200
    moved = shop.all("/ledger", kind="adjustment")
    assert [row["order"] for row in moved] == [its_order] * 2
    assert number in finance.get(f"/console/events/{moved[1]['event_id']}")
    assert (
        finance.post(f"/console/ledger/{moved[1]['ledger_id']}/correct", reason="x").status == 422
    )


@pytest.mark.parametrize("button", ["The money did not come back", "Recorded in error"])
def test_an_old_chargeback_cannot_bring_a_corrected_transfer_back(shop, finance, button):
    reference_of(shop)
    listed = confirm(finance, ANNA)
    [payment] = shop.all("/payments")
    case = finance.get(f"/console/payments/{payment['id']}/disputes")
    case = case.submit("Record the chargeback", reference="C-1").submit("The money came back")
    correct(listed)

    assert "This transfer was corrected" in case.submit(button)

    assert (shop.payment("FT1"), shop.wallet()) == (("cancelled", 0, 0), (0, 0))
    assert amounts(shop, payment["id"])[-1] == ("correction", 0, -100, "0.00")
