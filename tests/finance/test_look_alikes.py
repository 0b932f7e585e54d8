"""Money that resembles an earlier entry by staff waits for a person's approval, on every path."""

from datetime import date, timedelta
from functools import partial

import pytest

from services.finance import look_alikes
from tests.support import banking
from tests.support.banking import (
    LIST,
    confirm,
    received,
    reference_of,
    rows,
    statement,
    ticked,
    upload,
)
from tests.support.shop import ANNA, BEN
from tests.support.waiting import at_once

OTHER_IBAN = "PL27 1140 2004 0000 3002 0135 5387"


@pytest.fixture
def annas(shop, finance):
    return reference_of(shop)


def days_ago(shop, count):
    with shop.scope():
        return look_alikes.today() - timedelta(count)


def transactions(shop):
    return [payment["transaction_id"] for payment in shop.all("/payments")]


@pytest.mark.parametrize("day", ["2026-01-05", "2026-01-02", "2026-01-10", None])
def test_a_statements_transfer_typed_under_another_number_needs_a_word(shop, finance, annas, day):
    upload(finance, statement((annas, "B-1", "100,00"))).submit("Credit 1 transfer")
    typed = received(ANNA, reference="receipt 9", day=day or str(days_ago(shop, 0)))

    asked = finance.get(LIST).submit("Credit the wallet", **typed)

    assert (asked.status, shop.wallet()[0]) == (422, 100)
    assert f"B1 already brought PLN 100.00 to {ANNA}. That was booked on 5 Jan 2026." in asked
    assert asked.submit("Credit the wallet").status == 422
    assert asked.submit("Credit the wallet", reference="10", **ticked(asked)).status == 422
    at_once([partial(asked.submit, "Credit the wallet", **ticked(asked))] * 3)
    assert transactions(shop) == ["B1", "RECEIPT9"]


def test_a_transfer_typed_with_todays_date_holds_the_statements_row(shop, finance, annas):
    fields = received(ANNA, reference="receipt 9", day=None)
    del fields["day"]
    finance.get(LIST).submit("Credit the wallet", **fields)
    lines = (annas, "B-1", "100,00"), ("no reference", "B-2", "100,00"), (annas, "B-3", "50,00")

    page = upload(finance, statement(*lines, day=str(days_ago(shop, 12))))

    assert rows(page) == {"matched": [6], "doubtful": [4], "unmatched": [5]}
    page = page.submit("Check again", **{"customer-4": ANNA, "customer-5": ANNA})
    assert rows(page) == {"matched": [6], "doubtful": [4, 5]}, "a customer is no word"
    page = page.submit("Check again", **{"distinct-5": ticked(page)["distinct-5"]})
    assert rows(page.submit("Credit 2 transfers")) == {"doubtful": [4], "credited": [5, 6]}
    assert shop.wallet()[0] == 250


def test_another_customer_amount_or_week_is_not_asked_about(shop, finance, annas):
    reference_of(shop, BEN)
    confirm(finance, ANNA)

    confirm(finance, BEN, reference="2")
    confirm(finance, ANNA, "100,01", "3")
    confirm(finance, ANNA, reference="4", day="2026-01-12")

    assert transactions(shop) == ["FT1", "2", "3", "4"]


def test_a_date_that_was_not_read_holds_the_row_and_is_named(shop, finance, annas):
    confirm(finance, ANNA, "1250", "77", "2025-12-01")
    data = (
        "Tarih;Açıklama;Tutar;Bakiye;Dekont No\n"
        f"01/12/2025;MÜŞTERİ-{annas}-FAST;1.250,00;1.350,00;2025-12-01-10.15.30.000001\n"
        "02/12/2025;KİRA;-40,00;1.310,00;2025-12-02-11.00.00.000002\n"
    )

    page = upload(finance, data.encode())

    assert rows(page) == {"doubtful": [2], "outgoing": [3]}
    assert "The date of 1 transfer was not read." in page
    assert "“01/12/2025” could be 2025-01-12 or 2025-12-01" in page
    read = page.submit("Read the file again", **{"table-day_first": "yes"})
    assert (rows(read)["doubtful"], "was not read" in read) == ([2], False)
    month_first = page.submit("Read the file again", **{"table-day_first": "no"})
    assert rows(month_first)["matched"] == [2]


def test_a_transfer_without_a_date_holds_any_like_it_and_is_still_recognised(shop, finance, annas):
    undated = statement((annas, "B-1", "100,00"), day="01/02/2026")
    upload(finance, undated).submit("Credit 1 transfer")

    assert "The day of that transfer is not known." in confirm(finance, ANNA)
    again = upload(finance, undated)
    assert rows(again) == {"credited": [4]}
    other_day = statement((annas, "B-1", "100,00"), day="01/03/2026")
    assert rows(upload(finance, other_day)) == {"doubtful": [4]}


@pytest.mark.parametrize(
    ("again", "words"),
    [
        ({"day": "05.03.2026"}, "That was booked on 5 Jan 2026."),
        ({"title": f"Rachunek {OTHER_IBAN}"}, "Its statement named another account."),
    ],
)
def test_a_number_that_comes_again_is_doubtful_and_can_be_credited(
    shop, finance, annas, again, words
):
    line, first = (annas, "7", "100,00"), {"title": f"Rachunek {banking.IBAN}"}
    upload(finance, statement(line, **first)).submit("Credit 1 transfer")

    page = upload(finance, statement(line, **first | again))

    assert (rows(page), words in page) == ({"doubtful": [4]}, True)
    page = page.submit("Check again", **ticked(page))
    at_once([partial(page.submit, "Credit 1 transfer")] * 3)
    assert (transactions(shop), shop.wallet()[0]) == (["7", "7-2"], 200)
    for told in (first, first | again, {}):
        assert rows(upload(finance, statement(line, **told))) == {"credited": [4]}


def test_a_number_that_comes_again_from_another_payer_or_by_hand_is_doubtful(shop, finance, annas):
    upload(finance, statement((f"{annas} {banking.IBAN}", "7", "100"))).submit("Credit 1 transfer")

    assert rows(upload(finance, statement((f"{annas} {OTHER_IBAN}", "7", "100")))) == {
        "doubtful": [4]
    }
    asked = confirm(finance, ANNA, "100", "7", "2026-03-05")
    assert (asked.status, shop.wallet()[0]) == (422, 100)
    assert "was credited to" in asked.submit("Credit the wallet", **ticked(asked))
    assert transactions(shop) == ["7", "7-2"]


def test_one_number_on_two_days_of_one_file_is_two_transfers_on_a_word(shop, finance, annas):
    data = statement((annas, "7", "100,00")) + f"\r\n06.01.2026;{annas};7;100,00;PLN".encode()

    page = upload(finance, data)

    assert rows(page) == {"doubtful": [4, 5]}
    page.submit("Check again", **ticked(page)).submit("Credit 2 transfers")
    assert (rows(upload(finance, data)), shop.wallet()[0]) == ({"credited": [4, 5]}, 200)


def test_of_look_alikes_at_the_same_instant_one_is_credited(shop, finance, annas):
    form, preview = finance.get(LIST), upload(finance, statement((annas, "B-1", "100,00")))
    typed = [received(ANNA, reference=f"FT{number}") for number in range(5)]

    with shop.sabotaged("ledger", "PERFORM pg_sleep(0.3)"):
        at_once(
            [partial(form.submit, "Credit the wallet", **fields) for fields in typed]
            + [partial(preview.submit, "Credit 1 transfer")]
        )

    assert shop.ledger() == [("payment", 100)]


def test_an_adjustment_and_a_transfer_are_look_alikes_of_each_other(shop, finance, annas):
    wallet = finance.get("/console/customers").follow(ANNA).url
    finance.get(wallet).submit("Adjust", amount="100", reason="Her transfer")

    twice = finance.get(wallet).submit("Adjust", amount="100", reason="A transfer")
    assert (twice.status, "was adjusted by PLN 100.00" in twice) == (422, True)
    page = upload(finance, statement((annas, "B-1", "100,00"), day=str(days_ago(shop, 2))))
    assert rows(page) == {"doubtful": [4]}
    twice.submit("Adjust", **ticked(twice))
    assert shop.wallet()[0] == 200


def test_a_booking_day_in_the_future_or_the_distant_past_is_refused(shop, finance, annas):
    far = date(days_ago(shop, 0).year + 36, 1, 5)

    assert "is in the future" in confirm(finance, ANNA, day=str(far)).fault("day")
    assert confirm(finance, ANNA, day="5.1.1026").fault("day") == "Check the year."
    page = upload(finance, statement((annas, "B-1", "100,00"), day=str(far)))
    assert (rows(page), "is in the future" in page) == ({"refused": [4]}, True)
    assert shop.ledger() == []
