"""A transfer without a bank's number is credited once, and one that was taken back is held."""

from functools import partial

import pytest

from tests.support import banking
from tests.support.banking import (
    LIST,
    confirm,
    mt940,
    reference_of,
    rows,
    sample,
    statement,
    ticked,
    upload,
)
from tests.support.shop import ANNA, BEN
from tests.support.visitors import staff
from tests.support.waiting import at_once


@pytest.fixture
def finance(shop):
    banking.connect(shop)
    return staff(shop, "finance")


@pytest.fixture
def annas(shop, finance):
    return reference_of(shop)


def plain(*titles, day="05.01.2026", balances=None):
    """A statement without numbers, in which each transfer is of 100.00."""
    lines = [
        f"{day};{title};100,00;{balances[at] if balances else ''}"
        for at, title in enumerate(titles)
    ]
    return "\n".join(["Data;Tytuł;Kwota;Saldo", *lines]).encode()


def numbered(*titles):
    return mt940(*(("C", 100, f"B{at}", title) for at, title in enumerate(titles, start=1)))


def credit(finance, data):
    """Upload a statement and credit what it matches. Return the count of its rows by state."""
    page = upload(finance, data)
    if "matched" in rows(page):
        page.submit("Credit ")
    return {state: len(found) for state, found in rows(page).items()}


def test_one_transfer_in_the_layouts_of_all_banks_is_credited_once(shop, finance, annas):
    names = "mbank-list pko ing santander pekao millennium alior"
    assert credit(finance, sample("mbank.csv", annas)) == {"matched": 1, "outgoing": 1}

    assert credit(finance, sample("mbank.csv", annas)) == {"credited": 1, "outgoing": 1}
    for name in (*(f"{bank}.csv" for bank in names.split()), "pko.sta", "ing.sta", "camt053.xml"):
        page = upload(finance, sample(name, annas))
        is_alike = name == "santander.csv"  # All its details are mBank's.
        assert len(rows(page)["credited" if is_alike else "doubtful"]) == 1, name
        assert "another account" not in page, name
    assert shop.ledger() == [("payment", 1250)]


def test_mt940_and_camt_with_the_same_number_need_nobody(shop, finance, annas):
    credit(finance, sample("pko.sta", annas))

    assert credit(finance, sample("camt053.xml", annas)) == {"credited": 1, "outgoing": 1}


@pytest.mark.parametrize("balances", [None, [100, 200, 300]])
def test_equal_transfers_of_one_day_are_counted(shop, finance, annas, balances):
    newest_first = balances and balances[::-1]

    assert credit(finance, plain(annas, balances=balances)) == {"matched": 1}
    assert credit(finance, plain(*[annas] * 3, balances=newest_first)) == {
        "credited": 1,
        "matched": 2,
    }
    assert credit(finance, plain(annas, annas, balances=balances)) == {"credited": 2}
    assert shop.wallet()[0] == 300


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (partial(plain, balances=[100]), partial(plain, balances=[200])),
        (plain, partial(plain, day="07.01.2026")),
        (
            lambda title: mt940(("C", 100, "NONREF", title)),
            lambda title: mt940(("C", 100, "NONREF", title), opening=1100),
        ),
    ],
    ids=["another balance", "another day", "MT940"],
)
def test_an_equal_transfer_alone_in_a_later_file_goes_to_a_person(
    shop, finance, annas, first, second
):
    credit(finance, first(annas))

    page = upload(finance, second(annas))

    assert list(rows(page)) == ["doubtful"]
    page.submit("Check again", **ticked(page)).submit("Credit 1 transfer")
    assert (credit(finance, second(annas)), shop.wallet()[0]) == ({"credited": 1}, 200)


@pytest.mark.parametrize(("first", "second"), [(plain, numbered), (numbered, plain)])
def test_another_format_credits_only_what_it_has_more_of(shop, finance, annas, first, second):
    credit(finance, first(annas))

    assert credit(finance, second(annas)) == {"doubtful": 1}
    assert credit(finance, second(annas, annas)) == {"doubtful": 1, "matched": 1}
    assert credit(finance, second(annas, annas)) == {"doubtful": 1, "credited": 1}
    assert credit(finance, first(annas, annas)) == {"doubtful": 1, "credited": 1}
    assert shop.wallet()[0] == 200


def test_a_transfer_typed_by_hand_holds_its_row_and_is_held_by_it(shop, finance, annas):
    confirm(finance, ANNA)

    page = upload(finance, plain(annas, annas))

    assert rows(page) == {"doubtful": [2], "matched": [3]}
    assert "other equal transfers are already counted" in page
    page.submit("Check again", **ticked(page)).submit("Credit 2 transfers")
    assert shop.wallet()[0] == 300, "a person said that the typed one was a third"
    credit(finance, plain(annas, day="05.02.2026"))
    assert confirm(finance, ANNA, reference="9", day="2026-02-05").status == 422


def test_a_row_that_a_person_gave_to_a_customer_is_not_given_to_another(shop, finance, annas):
    reference_of(shop, BEN)
    page = upload(finance, plain("no reference")).submit("Check again", **{"customer-2": ANNA})
    page.submit("Credit 1 transfer")

    assert credit(finance, plain("no reference")) == {"credited": 1}
    other = upload(finance, numbered("no reference")).submit("Check again", **{"customer-4": BEN})
    assert (rows(other), f"PLN 100.00 to {ANNA}" in other) == ({"doubtful": [4]}, True)
    other.submit("Check again", **ticked(other)).submit("Credit 1 transfer")
    assert shop.wallet(BEN)[0] == 100


def test_two_layouts_joined_into_one_file_do_not_credit_a_transfer_twice(finance, annas):
    joined = plain(annas) + f"\nData;Ref;Kwota;Opis\n05.01.2026;B1;100,00;EFT {annas}".encode()

    assert rows(upload(finance, joined)) == {"matched": [2], "doubtful": [4]}


def test_a_corrected_transfer_does_not_return_in_another_format(shop, finance, annas):
    credit(finance, plain(annas))
    finance.get(LIST).follow("Correct it").submit("Post", reason="Not hers")

    assert [credit(finance, kind(annas)) for kind in (plain, numbered)] == [{"doubtful": 1}] * 2


@pytest.mark.parametrize("kinds", [(plain, plain, plain), (plain, numbered, plain)])
def test_people_who_confirm_at_once_credit_two_equal_transfers_as_two(shop, finance, annas, kinds):
    people = [finance, *(staff(shop, "finance", f"f{number}@example.com") for number in range(2))]
    pages = [upload(who, kind(annas, annas)) for who, kind in zip(people, kinds, strict=True)]

    with shop.sabotaged("ledger", "PERFORM pg_sleep(0.2)"):
        at_once([partial(page.submit, "Credit 2 transfers") for page in pages])

    assert shop.ledger() == [("payment", 100)] * 2


def test_a_transfer_that_its_statement_takes_back_is_held(shop, finance, annas):
    came = ("C", 100, "B1", annas)
    rent = upload(finance, mt940(came, ("D", 100, "B3", "Rent")))
    assert rows(rent) == {"matched": [4], "outgoing": [6]}

    for went in (("RC", 100, "NONREF", "x"), ("D", 100, "B1", "x"), ("D", 100, "B2", annas)):
        page = upload(finance, mt940(came, went))
        assert (rows(page)["doubtful"], "Row 6 may take this money back" in page) == ([4], True)


def test_a_later_statement_that_takes_a_credited_transfer_back_says_so(shop, finance, annas):
    credit(finance, statement((annas, "B1", "100,00")))
    rejected = b"Data;Ref;Kwota;Status\n05.01.2026;B1;100,00;Odrzucony"

    for data in (mt940(("RC", 100, "B1", "x")), mt940(("D", 100, "B2", annas)), rejected):
        page = upload(finance, data)
        assert list(rows(page)) == ["reversed"]
        assert f"B1 already brought PLN 100.00 to {ANNA}" in page
    assert credit(finance, mt940(("RC", 7, "B9", "x"))) == {"reversed": 1}


def test_a_pending_transfer_is_credited_once_it_is_booked(shop, finance, annas):
    def having(status):
        return f"Data;Tytuł;Kwota;Status\n05.01.2026;{annas};100,00;{status}".encode()

    assert credit(finance, having("Oczekujący")) == {"unbooked": 1}
    unknown = upload(finance, having("Xyz"))
    assert "Credit row 2 all the same" in unknown
    unknown.submit("Check again", **ticked(unknown)).submit("Credit 1 transfer")
    assert (credit(finance, having("Zaksięgowany")), shop.wallet()[0]) == ({"credited": 1}, 100)


def table(*lines, header="Data;Tytuł;Kwota"):
    """Each line starts with its day in January."""
    return "\n".join([header, *(f"0{line[0]}.01.2026{line[1:]}" for line in lines)]).encode()


@pytest.mark.parametrize(
    ("before", "after"), [(["5;Rent;-7,00"], ["6;Tax;-9,00"]), (["4;Rent;-7,00"], [])]
)
def test_a_file_that_goes_on_within_a_day_may_have_the_next_equal_transfer(
    shop, finance, annas, before, after
):
    hers = f"5;{annas};100,00"
    credit(finance, table(*before, hers))

    page = upload(finance, table(hers, *after))

    assert rows(page)["doubtful"] == [2]
    page.submit("Check again", **ticked(page)).submit("Credit 1 transfer")
    for again in ([*before, hers], [hers, *after]):
        assert credit(finance, table(*again)).keys() <= {"credited", "outgoing"}
    assert "matched" not in credit(finance, table(*before, hers, hers, *after))
    assert shop.wallet()[0] == 200


@pytest.mark.parametrize(
    ("first", "second"), [("ac", "cd"), ("bc", "bcd"), ("c", "cd"), ("bcd", "c"), ("bc", "ac")]
)
def test_an_ordinary_overlap_needs_nobody(finance, annas, first, second):
    lines = {"a": "4;Rent;-7,00", "b": "5;Fee;-1,00", "c": f"5;{annas};100,00", "d": "6;Tax;-9,00"}
    credit(finance, table(*map(lines.get, first)))

    assert credit(finance, table(*map(lines.get, second)))["credited"] == 1


def test_exports_pasted_under_one_header_do_not_credit_a_transfer_twice(finance, annas):
    lines = [f"5;{annas};100,00", "6;Tax;-9,00"] * 2

    assert rows(upload(finance, table(*lines)))["doubtful"] == [4]
    assert rows(upload(finance, table(*[f"5 10:15:07;{annas};100,00"] * 2)))["doubtful"] == [3]
    assert credit(finance, table(*[f"5 00:00:00;{annas};100,00"] * 2)) == {"matched": 2}


@pytest.mark.parametrize(
    "line", ["6;Zwrot {};-100,00;", "6;Storno;-100,00;", "5;{};100,00;Zwrócony"]
)
@pytest.mark.parametrize("is_first", [True, False])
def test_a_reversal_is_noticed_in_either_order(shop, finance, annas, line, is_first):
    reversal = table(line.format(annas), header="Data;Tytuł;Kwota;Status")

    if is_first:
        upload(finance, reversal)
        page = upload(finance, numbered(annas))
        assert (list(rows(page)), "Another statement" in page) == (["doubtful"], True)
    else:
        credit(finance, plain(annas))
        assert credit(finance, reversal) == {"reversed": 1}
    assert credit(finance, plain(annas, day="20.01.2026")) == {"matched": 1}


def test_a_second_try_beside_a_rejected_transfer_needs_nobody(finance, annas):
    lines = (f"5;{annas};100,00;{status}" for status in ("Odrzucony", "Zaksięgowany"))
    data = table(*lines, header="Data;Tytuł;Kwota;Status")

    assert credit(finance, data) == {"matched": 1, "unbooked": 1}
    assert credit(finance, data) == {"credited": 1, "unbooked": 1}
