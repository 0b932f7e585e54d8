"""Providers' statements as they are really saved: states, currencies, workbooks and totals."""

import io
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pytest

from services.reconciliation import statement_files
from services.tables.table_choices import Ambiguous, Choices
from tests.support.files.sheets import workbook
from tests.support.files.statements import HEADER, downloaded, lines, meanings, picked, upload
from tests.support.shop import Shop
from tests.support.visitors import staff

FILES = Path(__file__).parent / "files"
DAY = "2026-01-05"


@pytest.fixture(scope="module")
def read(installation):
    """Returns each row's kind and amount in a PLN shop, and its currency or its fault."""
    shop = Shop(installation)

    def entries(content, **choices):
        with shop.scope():
            data = content.encode() if isinstance(content, str) else content
            reader = statement_files.Reader(statement_files.table_in(data, Choices(**choices)), UTC)
            found = sorted(reader.entries())
            reader.ask_about_unread_columns()
        return [
            e.detail if e.kind == "unreadable" else (e.kind, e.amount, *filter(None, [e.currency]))
            for e in found
        ]

    return entries


def edited(rows, edit):
    book, file = openpyxl.load_workbook(io.BytesIO(workbook(*rows))), io.BytesIO()
    edit(book.active)
    book.save(file)
    return file.getvalue()


def test_a_payment_whose_result_is_a_failure_is_left_out(make_shop):
    shop = make_shop(currency="TRY")

    page = upload(staff(shop, "finance"), (FILES / "provider-failed-payment.csv").read_bytes())

    found = [(row["Result"], row["Row"], row["Provider's statement"]) for row in downloaded(page)]
    assert found == [("Missing here", "2", "100.00"), ("Left out", "3", "100.00")]


@pytest.mark.parametrize(
    ("title", "paid", "failed"),
    [
        ("Result", "Payment successful", "Payment cancelled|Not paid|Unsuccessful|Card declined"),
        ("İşlem Sonucu", "İşlem Başarılı", "3D başarısız|Onaylanmadı|ÖDEME İPTAL EDİLDİ|Ret"),
        ("Wynik", "Zakończona sukcesem", "Zakończona niepowodzeniem|Niezrealizowana|Odmowa"),
        ("Status", "Udana", "Płatność anulowana|Nieudana|Nie opłacono"),
        ("Captured", "true", "false"),
        ("Başarılı mı?", "Evet", "Hayır|YANLIŞ"),
        ("Type", "Payment", "Failed payment"),
    ],
)
def test_a_state_is_read_in_three_languages(read, title, paid, failed):
    words = [paid, *failed.split("|")]

    found = read(f"id;Amount;{title}\n" + "".join(f"tx;5;{word}\n" for word in words))

    assert found == [("payment", 5), *[("failed", 5)] * (len(words) - 1)]


def test_a_row_has_failed_if_its_status_or_its_result_says_so(read):
    rows = "a;5;Tamamlandı;Başarılı\nb;5;Tamamlandı;Başarısız\nc;5;Bekliyor;Başarılı"

    assert read(f"id;Tutar;Durum;Sonuç\n{rows}") == [("payment", 5), ("failed", 5), ("failed", 5)]


@pytest.mark.parametrize(
    ("usual", "other", "label"),
    [("Başarılı", "Başarısız", "Status"), ("Satış", "İade", "Type"), ("zł", "EUR", "Currency")],
)
def test_an_unknown_column_is_asked_about_only_if_it_would_change_a_row(read, usual, other, label):
    clean = "id;Amount;Bilgi\n" + f"tx;5;{usual}\n" * 300

    assert read(clean) == [("payment", 5)] * 300
    with pytest.raises(Ambiguous, match=f"“Bilgi” .* “{other}” in row 302. Choose “{label}”"):
        read(f"{clean}tx;5;{other}")


def test_a_card_check_that_failed_is_no_question_but_a_second_status_is(read):
    assert read("id;Amount;Status;Card CVC Status\ntx;5;Paid;fail") == [("payment", 5)]
    with pytest.raises(Ambiguous, match="Choose “Result”"):
        read("id;Amount;Status;Payment status\ntx;5;Completed;Failed")


def test_the_answer_about_a_column_is_remembered_and_can_be_taken_back(shop):
    finance = staff(shop, "finance")
    file = f"id;Amount;Date;Bilgi\na;5;{DAY};Paid\nb;7;{DAY};Failed\n"

    asking = upload(finance, file)
    assert "“Failed” in row 3. Choose “Status”" in finance.get(asking.url)
    page = picked(asking, transaction=0, amount=1, moment=2, status=3)
    assert lines(page)[0] == ("Left out", "b", "7.00", "")

    wider = upload(finance, f"Bilgi;id;Amount;Date;Note\nFailed;c;9;{DAY};x")
    assert meanings(wider) == ["status", "transaction", "amount", "moment", ""]
    assert "as you chose for an earlier file" in wider
    assert lines(wider.submit("Check again")) == [("Left out", "c", "9.00", "")]

    picked(wider, transaction=1, amount=2, moment=3)
    again = upload(finance, f"Bilgi;id;Amount;Date;Note\nFailed;d;9;{DAY};x")
    assert lines(again) == [("Missing here", "d", "9.00", "")]
    assert "is not read, but has “Failed” in row 2" in again


def test_a_choice_that_leaves_a_question_keeps_the_result(shop):
    page = upload(staff(shop, "finance"), f"{HEADER}a,5,{DAY}")

    refused = page.submit("Compare", **{"table-column-2": "amount"})

    assert (refused.status, "mean the same" in refused) == (422, True)
    assert lines(page.visitor.get(page.url)) == [("Missing here", "a", "5.00", "")]


def test_the_order_of_day_and_month_is_asked_for_and_units_and_zone_are_remembered(shop):
    finance = staff(shop, "finance")
    asking = upload(finance, f"{HEADER}a,500,04/03/2026")
    assert "the day or the month first" in asking

    asking.submit("Compare", units="minor", time_zone="Asia/Tokyo", **{"table-day_first": "yes"})

    later = upload(finance, f"{HEADER}b,700,05/03/2026")
    assert "5 Mar 2026 – 5 Mar 2026 (Asia/Tokyo)" in later
    assert lines(later) == [("Missing here", "b", "7.00", "")]


def test_a_currency_counts_wherever_it_is_written(read):
    def in_euros(sheet):
        sheet["B3"].number_format = "#,##0.00 [$€-407]"

    both = [("payment", 5), ("payment", 7, "EUR")]
    assert read(edited([["id", "Amount"], ["a", 5], ["b", 7]], in_euros)) == both
    assert read("id;Kwota\na;5,00 zł\nb;7,00 €") == both
    assert read("id;Kwota;Waluta\na;5;PLN\nb;7;eur") == both
    assert read("id;Kwota\na;5\nWaluta: EUR\nb;7") == [both[0], ("other", None), both[1]]
    assert read("id;Kwota\na;7\nid;Kwota (EUR)\nb;7") == [("payment", 7), both[1]]
    named = edited([["id", "Amount"], ["b", 7]], lambda sheet: setattr(sheet, "title", "EUR"))
    assert read(named) == both[1:]
    assert read("Payments in EUR\nid;Amount\nb;7") == both[1:]
    assert read("id;Amount;Refunded\na;5;1 €") == [
        "Its refund is in another currency than its payment."
    ]


def test_stripes_converted_amounts_are_matched_by_what_the_buyer_paid(make_shop):
    shop = make_shop(currency="EUR")
    data = {"transaction_id": "ch_1", "currency": "EUR", "email": "anna@example.com"}
    shop.settled(shop.send(shop.notification("payment.succeeded", amount="50.00", **data)))
    export = (FILES / "provider-stripe-converted.csv").read_text().replace("CHARGE_ID", "ch_1")

    page = upload(staff(shop, "finance"), export.replace("NOW", f"{DAY} 10:00"))

    found = [(row["Result"], row["Provider's statement"]) for row in downloaded(page)]
    assert found == [("Matched", "50.00"), ("Left out", "-208.50")]


def test_an_amount_before_conversion_counts_only_if_it_is_in_the_shops_currency(read):
    header = "id,type,gross,currency,customer_facing_amount,customer_facing_currency\n"
    rows = [
        "a,charge,11.70,eur,50.00,pln",
        "a,adjustment,-2.40,eur,10.00,pln",
        "b,charge,11.70,eur,13.00,usd",
        "c,charge,50.00,pln,13.00,usd",
        "d,charge,11.70,eur,,",
    ]
    foreign = ("payment", Decimal("11.70"), "EUR")

    assert read(header + "\n".join(rows)) == [
        *(("payment", 50), ("refund", -10), foreign, ("payment", 50), foreign)
    ]


def test_hidden_rows_are_compared_and_named_unless_they_are_left_out(shop):
    def hide(sheet):
        sheet.row_dimensions[3].hidden = True

    when = datetime.fromisoformat(DAY)
    file = edited([["id", "Amount", "Date"], ["a", 5, when], ["b", 7, when]], hide)

    page = upload(staff(shop, "finance"), file, "sample.xlsx")

    assert [line[1] for line in lines(page)] == ["a", "b"]
    assert "These rows are hidden in the sheet, and were read: 3." in page
    page = page.submit("Compare", **{"table-hidden_rows": "no"})
    assert [line[1] for line in lines(page.submit("Check again"))] == ["a"]


def test_a_merged_state_or_id_counts_in_each_row_and_a_merged_amount_once(read):
    def merge(sheet):
        for area in ("C2:C3", "A4:A5", "A6:A7", "B6:B7", "B8:B9"):
            sheet.merge_cells(area)

    rows = [["id", "Amount", "Status", "Item"], ["a", 5, "Failed"], ["b", 6], ["c", 7], [None, -1]]
    rows += [
        ["d", 8, "Paid", "x"],
        [None, None, "Paid", "y"],
        ["e", 9, "Paid"],
        ["f", None, "Paid"],
    ]

    assert read(edited(rows, merge)) == [
        *(("failed", 5), ("failed", 6), ("payment", 7), ("refund", -1)),
        *(("payment", 8), ("other", None), ("payment", 9), "It has no amount."),
    ]


@pytest.mark.parametrize("error", ["#N/A", "#YOK", "#ARG!"])
def test_an_error_cell_makes_its_row_unreadable_if_its_column_is_read(read, error):
    titles, row = ["id", "Amount", "Currency", "Type", "Status"], ["a", "5", "PLN", "Sale", "Paid"]
    spoiled = [[*row[:at], error, *row[at + 1 :]] for at in range(len(row))]

    found = read(workbook([*titles, "Note"], *spoiled, [*row, error]))

    faults = [f"{title}: “{error}” is a spreadsheet's error, not a value." for title in titles]
    assert found == [*faults, ("payment", 5)]


@pytest.mark.parametrize(
    "total",
    [
        *("Total;;5;", "Total PLN;;5;", ";Günlük toplam;5;", "Razem (1 transakcja);;5;"),
        *(f"{DAY};Ara Toplam:;5;", ";;5;", ";1;5;Ogółem", f"Suma {DAY};;5;"),
    ],
)
def test_a_total_is_left_out_and_a_buyer_of_that_name_is_not(read, total):
    found = read(f"Date;id;Amount;Name\n{DAY};1;5;Suma\n{total}")

    assert found == [("payment", 5), ("other", 5)]


def test_a_reversed_payment_has_gone_back(make_shop):
    with make_shop().scope():
        table = statement_files.table_in(b"Transaction ID,Amount,Status\nT1,100.00,Reversed")

        assert [entry.refunded for entry in statement_files.Reader(table, UTC).entries()] == [100]


@pytest.mark.parametrize("heading", ["Zwroty", "İADELER", "Refunds, 01.01.2026", "İade işlemleri"])
def test_unsigned_rows_under_a_heading_of_refunds_are_refunds(read, heading):
    found = read(f"Id;Amount\na1;10\n{heading}\nId;Amount\na2;4\nPage 2\na3;5\nWpłaty\na4;6")
    assert [amount for kind, amount in found if kind != "other"] == [10, -4, -5, 6]
    assert read(f"{heading}\nId;Amount\na1;10") == [("refund", -10)]


@pytest.mark.parametrize("title", ["Payments and refunds", "Wpłaty/zwroty", "Refunds: 12.00"])
def test_a_title_that_only_mentions_refunds_makes_none(read, title):
    assert read(f"{title}\nId;Amount\na1;10") == [("payment", 10)]


@pytest.mark.parametrize("column", ["Debit;0,00;4,00", "Debit;;x", "Side;Credit;Debit", "B/A;A;B"])
def test_a_column_that_marks_debits_is_asked_about(read, column):
    title, came, went = column.split(";")
    data = f"Id;Amount;{title}\na1;10;{came}\na2;4;{went}"
    with pytest.raises(Ambiguous, match=f"has “{went}” in row 3"):
        read(data)
    assert read(data, columns={"direction": title}) == [("payment", 10), ("refund", -4)]


def test_a_debit_card_is_no_refund(read):
    assert read("Id;Amount;Card Funding\na1;10;debit") == [("payment", 10)]
