from decimal import Decimal
from functools import partial

import pytest

from services.ledger import transfer_references
from tests.support import banking
from tests.support.banking import (
    IBAN,
    LIST,
    confirm,
    received,
    reference_of,
    rows,
    statement,
    upload,
)
from tests.support.shop import ANNA, BEN
from tests.support.visitors import customer, staff
from tests.support.waiting import at_once

TURKISH_IBAN = "TR33 0006 1005 1978 6457 8413 26"


def credits(shop):
    return sorted((row["event_id"], Decimal(row["amount"])) for row in shop.all("/ledger"))


def recorded(shop):
    return len(shop.sql("SELECT 1 FROM activity WHERE {mine} AND action = 'transfer.credited'"))


def test_an_owner_connects_changes_and_pauses_an_account(shop):
    owner, anna = staff(shop), customer(shop)
    form = owner.get("/console/connections/new/bank_transfer")
    assert "hook" not in form.text.lower()

    for typed, why in ((IBAN[:-1] + "5", "mistyped"), (IBAN[:-1], "too few"), ("12", "an IBAN")):
        refused = form.submit("Connect", iban=typed, holder="Żabka")
        assert why in refused.fault("iban")
        assert (refused.typed("iban"), refused.typed("holder")) == (typed, "Żabka")
    page = form.submit("Connect", iban=IBAN[2:], holder="Żabka")
    assert anna.get("/account/top-up").texts("#bank-transfer code")[:2] == ["Żabka", IBAN]

    assert "mistyped" in page.submit("Save", iban=TURKISH_IBAN[:-1] + "7").fault("iban")
    page = page.submit("Save", iban=TURKISH_IBAN)
    assert TURKISH_IBAN in anna.get("/account/top-up")

    page = page.submit("Pause")
    assert TURKISH_IBAN not in anna.get("/account/top-up")
    assert owner.post(LIST, **received(ANNA)).status == 422
    assert "connected or resumed" in upload(owner, statement(("x", "1", "5")))
    page.submit("Resume")
    assert "was credited" in confirm(owner, ANNA)


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ("iban: pl61-1090-1014-0000-0712-1981-2874", IBAN),
        (" 61\xa01090\xa01014 0000 0712 1981 2874\u200b", IBAN),
        ("330006100519786457841326", TURKISH_IBAN),
    ],
)
def test_an_iban_is_read_as_people_type_it(shop, typed, kept):
    banking.connect(shop, iban=typed)

    assert kept in customer(shop).get("/account/top-up")


def test_an_account_takes_no_webhooks_and_pays_no_order(shop):
    assert banking.connect(shop)["url"] is None
    owner = staff(shop)
    anna = customer(shop)
    anna.post("/cart/set", sku="card", quantity=1)

    assert shop.hook(shop.success("tx-1", email=ANNA), "bank").status_code == 404
    assert shop.try_order(pay_with="bank").status_code == 422
    for path in ("/cart", "/account/top-up"):
        ways = {option["value"] for option in anna.get(path).html.select("[name=pay_with]")}
        assert ways - {"wallet"} == {"pay"}
    for path in ("attempts", "live"):
        assert owner.get(f"/console/connections/bank/{path}").status == 404
    for path in ("recheck", "end-overlap"):
        assert owner.post(f"/console/connections/bank/{path}").status == 404


def test_a_reference_is_the_customers_own_for_good(shop, finance, monkeypatch):
    anna = customer(shop)
    pages = at_once([partial(anna.get, "/account/top-up")] * 6)
    [hers] = {page.texts("#bank-transfer code")[-1] for page in pages}
    ben, free = shop.post("/customers", email=BEN)["id"], transfer_references.new()
    monkeypatch.setattr(transfer_references, "new", iter([hers, free]).__next__)

    with shop.scope():
        assert transfer_references.get_or_create(ben) == free
    assert reference_of(shop) == hers


def test_a_confirmed_transfer_is_a_top_up_like_any_other(shop, finance, installation):
    title = f"Zasilenie {reference_of(shop).lower()} styczeń"

    page = confirm(finance, title, "1 250,50", "ft 26/005")

    assert f"PLN 1,250.50 was credited to {ANNA}." in page
    assert shop.payment("FT26005") == ("succeeded", Decimal("1250.50"), 0)
    assert shop.event("bank_transfer:FT26005")["status"] == "settled"
    assert page.follow("FT26005").status == 200
    assert "Credited the bank transfer FT26005 of PLN 1,250.50" in page.follow(ANNA)
    assert [len(finance.get(f"{LIST}?q={text}").texts("tbody tr")) for text in ("26/0", "x9")] == [
        1,
        0,
    ]
    mine = customer(shop).get("/account/statement")
    assert "Top-up" in mine
    assert "Wallet top-up PLN 1,250.50" in mine.follow("Receipt")
    assert installation.json("audit", "--tenant", shop.slug) == {"ok": True, "findings": []}


def test_a_reference_credits_once_and_a_contradiction_is_named(shop, finance):
    reference_of(shop), reference_of(shop, BEN)
    confirm(finance, ANNA)
    named = f"FT1 was already credited as PLN 100.00 to {ANNA}."

    again = confirm(finance, ANNA.upper(), "100", " ft 1")
    assert (again.status, named in again) == (200, True)
    for other in (confirm(finance, BEN), confirm(finance, ANNA, "100,01")):
        assert (other.status, named in other) == (422, True)
    assert (credits(shop), recorded(shop)) == ([("bank_transfer:FT1", 100)], 1)


def test_what_is_wrong_with_a_confirmation_is_said_at_its_field(shop, finance, make_shop):
    hers, other_shop = reference_of(shop), make_shop()
    banking.connect(other_shop)
    own = hers[:-1] + ("2" if hers[-1] != "2" else "3")

    for field, typed, why in (
        ("customer", own, "mistyped"),
        ("customer", reference_of(other_shop), "No customer has this reference"),
        ("customer", "nobody@example.com", "No customer has this e-mail"),
        ("customer", f"{hers} {reference_of(shop, BEN)}", "several customers"),
        ("amount", "0", "above zero"),
        ("reference", "---", "not a bank's number"),
        ("reference", f"1 {hers}", "customer's own reference"),
    ):
        page = finance.get(LIST).submit("Credit the wallet", **received(ANNA) | {field: typed})
        assert (why in page.fault(field), page.typed(field)) == (True, typed)
    assert credits(shop) == []


def test_a_statement_is_previewed_and_credits_what_was_shown(shop, finance):
    annas, bens = reference_of(shop), reference_of(shop, BEN)
    confirm(finance, ANNA, "10", "A-1"), confirm(finance, ANNA, "20", "A-2")
    data = statement(
        (f"Doładowanie {annas.lower()}", "B-1", "1 000,00"),  # Row 4.
        ("<b>bez tytułu</b>", "B-2", "70,00"),
        ("bez tytułu", "a1", "10,00"),
        (bens, "a2", "20,00"),
        (annas, "a1", "11,00"),
        (f"zwrot {annas}", "B-1", "-5,00"),
        (bens, "B-3", "9,00", "EUR"),  # Row 10.
        (f"{annas} {bens}", "B-4", "8,00"),
        (annas, "B-5", "1,00"),
        (bens, "B-5", "1,00"),
        (annas, "B-1", "1000"),
        ("x", f"1 {annas}", "3,00"),
    )

    page = upload(finance, data)
    rest = {"doubtful": [7, 8, 12, 13], "refused": [14, 15], "foreign": [10], "outgoing": [9]}
    assert rows(page) == {"matched": [4], "unmatched": [5, 11], "credited": [6]} | rest
    assert f"A2 was already credited as PLN 20.00 to {ANNA}" in page
    assert "<b>bez tytułu</b>" in page
    assert len(credits(shop)) == 2

    page = page.submit("Check again", **{"customer-5": "ben@example.org"})
    assert ("No customer has" in page, page.typed("customer-5")) == (True, "ben@example.org")
    page = page.submit("Credit 1 transfer", **{"customer-5": BEN})
    assert (rows(page)["matched"], shop.wallet(BEN)[0]) == ([5], 0), "it was not shown before"
    page = page.submit("Credit 1 transfer of PLN")
    assert "1 transfer of PLN 70.00 was credited." in page
    assert (shop.wallet()[0], shop.wallet(BEN)[0], recorded(shop)) == (1030, 70, 4)
    assert rows(upload(finance, data))["credited"] == [4, 5, 6, 14]


def test_a_long_statement_is_offered_500_at_a_time(shop, finance):
    annas = reference_of(shop)

    page = upload(finance, statement(*((annas, f"FT-{number}", "1,00") for number in range(501))))

    assert (len(rows(page)["matched"]), len(page.typed("seen").split())) == (501, 500)
    assert "Credit 500 transfers, PLN 500.00 in all" in page


def test_columns_with_unknown_names_are_picked(shop, finance):
    page = upload(finance, f"Wer;Wieviel;Beleg\n{reference_of(shop)};12,50;77\n".encode())
    assert (page.status, "No column was found" in page) == (422, True)

    chosen = {"table-column-1": "amount", "table-column-2": "reference"}
    page = page.submit("Read the file again", **chosen)
    assert "every row is read as money that came in" in page

    assert page.submit("Credit 1 transfer").path == LIST
    assert credits(shop) == [("bank_transfer:77", Decimal("12.50"))]
    later = upload(finance, f"Wer;Wieviel;Beleg\n{reference_of(shop)};5,00;78\n".encode())
    assert (rows(later), "as you chose for an earlier file" in later) == ({"matched": [2]}, True)


@pytest.mark.parametrize(
    ("data", "why"),
    [(b"", "not empty"), (b" \n", "not empty"), (b"%PDF-1.7", "PDF"), (statement(), "no rows")],
)
def test_a_file_that_is_no_statement_is_refused(finance, data, why):
    assert why in upload(finance, data).fault("file")


def test_uploads_and_confirmations_at_the_same_instant_credit_each_transfer_once(shop, finance):
    titles = [reference_of(shop), reference_of(shop, BEN)]
    lines = [(titles[number % 2], f"FT-{number}", f"{number},00") for number in range(1, 21)]
    people = [finance, *(staff(shop, "finance", f"f{number}@example.com") for number in range(2))]
    calls = []
    for person, order in zip(people, (lines, lines[::-1], lines), strict=True):
        calls.append(partial(upload(person, statement(*order)).submit, "Credit 20 transfers"))
        for title, reference, amount in (lines[0], lines[-1]):
            fields = received(title, amount, reference.lower())
            calls.append(partial(person.get(LIST).submit, "Credit the wallet", **fields))

    assert {page.status for page in at_once(calls)} == {200}

    assert credits(shop) == sorted((f"bank_transfer:FT{number}", number) for number in range(1, 21))
    assert (shop.wallet()[0], shop.wallet(BEN)[0], recorded(shop)) == (110, 100, 20)


def test_of_those_who_disagree_at_the_same_instant_one_credits(shop, finance):
    reference_of(shop), reference_of(shop, BEN)
    page = finance.get(LIST)
    tellings = [received(who, amount) for who in (ANNA, BEN) for amount in ("1", "2", "3")]

    pages = at_once([partial(page.submit, "Credit the wallet", **fields) for fields in tellings])

    assert sorted(page.status for page in pages) == [200] + [422] * 5
    assert (len(credits(shop)), recorded(shop)) == (1, 1)


def test_a_statement_that_broke_off_is_finished_by_sending_it_again(shop, finance):
    annas = reference_of(shop)
    page = upload(finance, statement((annas, "1", "1,00"), (annas, "2", "2,00")))

    with shop.sabotaged("ledger", when="NEW.amount = 2"):
        assert page.submit("Credit 2 transfers").status == 500
    assert credits(shop) == [("bank_transfer:1", 1)]

    assert "1 transfer of PLN 2.00 was credited." in page.submit("Credit 2 transfers")
    assert (shop.wallet()[0], recorded(shop)) == (3, 2)
