"""The one reader: formats, encodings, headers, currencies and limits."""

import csv
import io
import zipfile
from datetime import date
from decimal import Decimal
from html import escape
from pathlib import Path

import click
import openpyxl
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from cli.table_options import table_options
from services.common import shop_settings
from services.common.refusals import Invalid
from services.tables import currencies, workbooks
from services.tables.columns import Column
from services.tables.table_choices import Ambiguous, Choices
from services.tables.table_reader import read_table
from services.tables.table_rows import RowError
from tests.support.files.sheets import workbook
from tests.support.mutations import damaged

FILES = Path(__file__).with_name("files")
COLUMNS = {
    "amount": Column("amount kwota", required=True, is_money=True, once=True),
    "id": Column("id reference nrtransakcji"),
    "name": Column("name nadawca tytul"),
    "day": Column("date data dataoperacji"),
    "currency": Column(currencies.LABELS),
}


def read(file, currency="PLN", **choices):
    if isinstance(file, str):
        file = file.encode() if "\n" in file else (FILES / file).read_bytes()
    return read_table(file, COLUMNS, Choices(**choices), currency=currency)


def amounts(file, **choices):
    rows = (row for row in read(file, **choices) if row["amount"])
    return [f"{row.amount('amount'):.2f} {row.currency('amount')}" for row in rows]


def styled(rows, change):
    book, file = openpyxl.load_workbook(io.BytesIO(workbook(*rows))), io.BytesIO()
    change(book.active)
    book.save(file)
    return file.getvalue()


def formatted(value, code):
    rows = [["Amount", "Id"], [value, value]]
    return styled(rows, lambda sheet: [setattr(cell, "number_format", code) for cell in sheet[2]])


def edited(book, before, added):
    file, source = io.BytesIO(), zipfile.ZipFile(io.BytesIO(book))
    with zipfile.ZipFile(file, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).decode().replace(before, added + before))
    return file.getvalue()


def ods(rows):
    return edited((FILES / "bank-libreoffice.ods").read_bytes(), "</table:table>", rows)


@pytest.mark.parametrize("name", ["libreoffice.ods", "excel-97.xls", "html-table.xls"])
def test_every_format_gives_the_same_rows(name):
    assert amounts(f"bank-{name}") == ["150.50 PLN", "1234.50 PLN", "-800.25 PLN"]
    assert next(iter(read(f"bank-{name}"))).day("day") == date(2026, 3, 4)


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("bank-two-accounts.csv", ["100.00 PLN", "50.00 EUR"]),
        ("bank-quoted-company-name.csv", ["100.00 PLN", "50.00 PLN"]),
        ("Id;Amount\nA;49,-\nB;5,00-\nC;(1 200,50 zł)", ["49.00 PLN", "-5.00 PLN", "-1200.50 PLN"]),
        ("Id;Amount\nA;1.250\nB;2,50", ["1250.00 PLN", "2.50 PLN"]),
        ("Id;Amount\nA;5.00E+00\nB;-1,250e+01", ["5.00 PLN", "-12.50 PLN"]),
        ("\tId;Amount\n\tA;5\n\tB;6", ["5.00 PLN", "6.00 PLN"]),
        ("Id,Amount\n\t007,\t5\n008\t,6\t", ["5.00 PLN", "6.00 PLN"]),
        ("Id\tAmount\n\t5,10\n\t6,20\n\t7,30", ["5.10 PLN", "6.20 PLN", "7.30 PLN"]),
        ("Id;Amount\nA;€5\nB;5", ["5.00 EUR", "5.00 PLN"]),
        ("Id;Amount;Waluta\nA;5;usd\nB;5;", ["5.00 USD", "5.00 PLN"]),
        ("Id;Amount (CHF)\nA;5", ["5.00 CHF"]),
        ("Prices in EUR\nId;Amount\nA;5", ["5.00 EUR"]),
        ("Steam 10 USD, ALL TOP games\nId;Amount\nA;5", ["5.00 PLN"]),
        ("#Waluta;\nEUR;\nId;Amount\nA;5", ["5.00 EUR"]),
        ("Id;Amount\nA;5\nRachunek w EUR;\nB;6", ["5.00 PLN", "6.00 EUR"]),
        ("Id;Amount\nA;5\nKwota EUR;Reference\n6;B", ["5.00 PLN", "6.00 EUR"]),
        (formatted(100, "#,##0.00\\ [$€-407]"), ["100.00 EUR"]),
        (formatted(100, '#,##0.00\\ "zł";[Red]-#,##0.00'), ["100.00 PLN"]),
        (formatted(5, "#,##0.00\\ [$kr.-406]"), ["5.00 DKK"]),
        (formatted(5, "[$R$-416] #,##0.00"), ["5.00 BRL"]),
        (formatted(5, "#,##0.00 [$€-415]"), ["5.00 EUR"]),
        (formatted(5, '#,##0 "Ft"'), ["5.00 HUF"]),
        (formatted(5, '0.00" €/szt. netto"'), ["5.00 EUR"]),
        (formatted(5, '[$-407]0.00" netto"'), ["5.00 PLN"]),
        ("Ceny w dolarach\nId;Amount\nA;5", ["5.00 USD"]),
        ("prices in eur\nId;Amount\nA;5", ["5.00 EUR"]),
        ("Prices in RON\nId;Amount\nA;5", ["5.00 RON"]),
        ("Prices in EUR (1 EUR = 4,30 PLN)\nId;Amount\nA;5", ["5.00 EUR"]),
        ("Kurs: 1 EUR = 4,30 PLN\nId;Amount\nA;5", ["5.00 PLN"]),
        ("Id;Amount\nA;5\nEUR;\nB;6", ["5.00 PLN", "6.00 EUR"]),
        ("Id;Amount\nA;5\nSTEAM-EUR;\nB;6", ["5.00 PLN", "6.00 PLN"]),
        ("<h1>Cennik</h1>\n<table><tr><td>Amount<tr><td><span hidden>1</span>5", ["5.00 PLN"]),
        ("<table>\n<thead><th>Id<th>Amount</thead><tr><td>A<td>5</table>", ["5.00 PLN"]),
        (formatted(100.5, "0"), ["100.50 PLN"]),
        (formatted(9.99 * 1.1, "0.00"), ["10.99 PLN"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_amount_has_its_currency_wherever_that_is_written(file, expected):
    assert amounts(file) == expected


@pytest.mark.parametrize("text", ["1.23E+03", "1.25E+01", "5E+00", "-1,23457E+18", "1E999"])
def test_an_amount_whose_last_digits_may_be_lost_is_refused(text):
    with pytest.raises(RowError, match="changed by a spreadsheet"):
        amounts(f"Id;Amount\nA;{text}")


@pytest.mark.parametrize("cell", ["12<sup>50</sup>", "<s>15</s>12", "<del>15</del> 120"])
def test_raised_or_struck_out_digits_do_not_run_into_an_amount(cell):
    with pytest.raises(RowError, match="is not an amount"):
        amounts(f"<table>\n<tr><td>Amount<tr><td>{cell}</table>")


def test_a_banks_own_files_keep_their_currency():
    assert amounts("bank-euro-cell-format.xlsx")[0] == "100.00 EUR"
    assert next(iter(read("bank-mbank.csv")))["name"] == "Doładowanie KD7-M4X-92W"


def test_an_ods_file_keeps_its_formats_errors_and_hidden_rows():
    def row(cell, attributes=""):
        margin = '<table:table-cell table:number-columns-repeated="3"/>'
        return f"<table:table-row {attributes}>{margin}<table:table-cell {cell}</text:p></table:table-cell></table:table-row>"  # noqa: E501

    euros = 'office:value-type="currency" office:currency="EUR" office:value="10.989"><text:p>10,99'
    error = 'office:value-type="string" office:string-value=""><text:p>#N/D'
    table = read(ods(row(euros, 'table:visibility="filter"') + row(error)))
    *_others, priced, failed = table

    assert (priced.amount("amount"), priced.currency("amount")) == (Decimal("10.99"), "EUR")
    assert (failed["amount"], table.grid.hidden_rows) == ("#N/D", {5})


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("000000", "001234"),
        ("00-00-00", "00-12-34"),
        ("#,##0.00", "1234"),
        ("#\\ ##0", "1234"),
        ('"+380"\\ ##\\ ##', "+380 12 34"),
        ("+#", "+1234"),
    ],
)
def test_a_number_has_the_zeros_that_its_format_shows(code, text):
    assert [str(row["id"]) for row in read(formatted(1234, code))] == [text]


@pytest.mark.parametrize("error", ["#N/A", "#YOK", "#DEĞER!", "#N/D!", "#DZIEL/0!", "=A1"])
def test_an_error_counts_only_in_a_column_that_is_read(error):
    good, bad = read(workbook(["Amount", "Notes"], [5, error], [error, "x"]))

    assert good.amount("amount") == 5
    with pytest.raises(RowError, match="spreadsheet's error"):
        bad.amount("amount")


def test_a_column_decides_its_dates_or_else_the_user_does():
    def days(*texts, **choices):
        file = "Amount;Date\n" + "\n".join(f"1;{text}" for text in texts)
        return [row.day("day") for row in read(file, **choices)]

    assert days("04/03/2026", "03/25/2026")[0] == date(2026, 4, 3)
    assert days("04/03/2026", "46085", day_first=True) == [date(2026, 3, 4)] * 2
    with pytest.raises(RowError, match="could be 2026-03-04 or 2026-04-03"):
        days("04/03/2026")


def test_a_merged_cell_reaches_down_unless_it_counts_once():
    rows = [["Name", "Amount", "Id"], ["Anna", 5, "A"], [None, None, "B"]]
    book = styled(rows, lambda sheet: [sheet.merge_cells(area) for area in ("A2:A3", "B2:B3")])
    page = (
        "<table><tr><th>Name<th>Amount<th>Id\n"
        "<tr><td rowspan=2>Anna<td rowspan=2>5<td>A<tr><td>B</table>"
    )

    for file in (book, page):
        found = [(row["name"], str(row["amount"]), row["id"]) for row in read(file)]
        assert found == [("Anna", "5", "A"), ("Anna", "", "B")]


def test_hidden_rows_are_named_whether_or_not_they_are_read():
    data = (FILES / "recipients-filtered.xlsx").read_bytes()
    wanted = {"phone": Column("telefon", required=True)}
    without, whole = (read_table(data, wanted, hidden_rows=flag) for flag in (False, True))

    assert (len(list(without)), len(list(whole))) == (1, 2)
    assert "left out: 3" in without.remarks[0]
    assert "were read: 3" in whole.remarks[0]


@pytest.mark.parametrize(
    ("name", "encoding", "currency"),
    [
        ("Doładowanie Łódź", "cp1250", "EUR"),
        ("Książka śląska", "iso8859_2", "PLN"),
        ("Książka śląska", "cp1250", "PLN"),
        ("Żabka", "cp1250", "PLN"),
        ("Şifre", "cp1254", "TRY"),
        ("Ayşe Doğan", "cp1254", "TRY"),
        ("Işık Çiçek", "cp1254", "EUR"),
        ("Částka Doładowanie żółć", "cp1250", "PLN"),
        ("Müller, Straße, Peña", "cp1252", "EUR"),
        ("Łódź", "utf_16", "PLN"),
        ("Łódź", "utf_16_le", "PLN"),
    ],
)
def test_a_code_page_is_known_by_its_letters_even_far_down(name, encoding, currency):
    file = ("Amount;Name\n" + f"1;{'x' * 1000}\n" * 1100 + f"1;{name}").encode(encoding)

    assert list(read(file, currency))[-1]["name"] == name


@pytest.mark.parametrize(
    ("file", "asks", "answer"),
    [
        ("Amount;Kwota\n4;5", "column", {"columns": {"amount": "kwota"}}),
        ("Amount;Kwota\n4;5", "column", {"ignored": ["Amount"]}),
        ("Who;How much\nAnna;5", "column", {"columns": {"amount": "How much"}}),
        ("Who;How much\nAnna;5", "column", {"columns": {"amount": "2"}}),
        ("Anna;5\n", "column", {"columns": {"amount": "2"}}),
        (
            styled([["Amount"], [5]], lambda sheet: sheet.parent.copy_worksheet(sheet)),
            "sheet",
            {"sheet": "sheet copy"},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_ambiguous_is_asked_and_can_be_answered(file, asks, answer):
    with pytest.raises(Ambiguous) as question:
        read(file, "EUR")

    assert question.value.asks == asks
    assert question.value.reading.columns[0].samples
    assert [row.amount("amount") for row in read(file, "EUR", **answer)] == [5]


@pytest.mark.parametrize(
    ("language", "name", "encoding"), [("tr", "AŞ1", "cp1254"), ("pl", "AŁ1", "cp1250")]
)
def test_the_shops_language_names_the_code_page_for_a_reader_of_english(
    shop, language, name, encoding
):
    with shop.scope():
        shop_settings.current().language = language
        table = read(f"Amount;Name\n5;{name}".encode(encoding), "EUR")

    assert [row["name"] for row in table] == [name]


def test_the_encoding_is_named_and_another_can_be_chosen():
    file = "Amount;Name\n5;Łódź".encode("cp852")

    assert read(file).reading().encoding in ("cp1250", "iso8859_2")
    assert [row["name"] for row in read(file, encoding="cp852")] == ["Łódź"]


def test_a_file_without_a_header_is_left_to_the_importers_guess():
    table = read_table(b"a;5\nb;6", COLUMNS, without_header=lambda _table: {"amount": 1})

    assert [row.amount("amount") for row in table] == [5, 6]


def test_an_open_quote_is_refused_by_its_row():
    for rest in ("", '\n6;"x"\n7;y'):
        with pytest.raises(Invalid, match="Row 2: a quote is left open"):
            list(read(f'Amount;Name\n5;"ABC{rest}'))


def test_a_workbook_past_its_limits_is_refused(monkeypatch):
    wide = styled([["Amount"]], lambda sheet: [sheet.cell(n, 16384, 1) for n in range(2, 200)])
    repeated = ods(
        '<table:table-row table:number-rows-repeated="999999"><table:table-cell '
        'table:number-columns-repeated="999" office:value-type="float" office:value="1"/>'
        "</table:table-row>"
    )
    long_texts = ods(
        '<table:table-row table:number-rows-repeated="9999"><table:table-cell '
        f'office:value-type="string"><text:p>{"x" * 30_000}</text:p></table:table-cell>'
        "</table:table-row>"
    )
    empty_rows = edited(workbook(["Amount"], [5]), "</sheetData>", "<row></row>" * 3_000_001)
    for file in (wide, repeated, long_texts, empty_rows):
        with pytest.raises(Invalid, match="3,000,000 cells"):
            read(file)
    far_down = styled([["Amount"]], lambda sheet: sheet.cell(1_048_576, 1, 5))
    assert amounts(far_down) == ["5.00 PLN"]

    monkeypatch.setattr(workbooks, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(Invalid, match="unpacks to over"):
        read(far_down)


@pytest.mark.parametrize(
    ("markup", "times"), [("<font>", 300), ("<table><tr><td>", 100), ("<br>", 1_000_000)]
)
def test_a_page_that_cannot_be_read_to_its_end_is_refused(markup, times):
    with pytest.raises(Invalid, match="too much markup"):
        read(f"<table>\n<tr><td>Amount<tr><td>5<tr><td>{markup * times}6<tr><td>7</table>")


def test_a_workbook_that_would_take_long_to_unpack_is_refused():
    book = workbook(["Amount"], [5])
    relations = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    again = f'<sheet xmlns:r="{relations}" name="Again" sheetId="2" r:id="rId1"/>'

    with pytest.raises(Invalid, match="damaged"):
        read(edited(book, "</sheetData>", " " * 2**21))
    with pytest.raises(Invalid, match="damaged"):
        read(edited(book, "</sheets>", again))


def test_very_wide_rows_are_refused_unless_their_cells_are_empty():
    assert len(amounts("Amount;Id\n" + f"5{';' * 16_383}\n" * 70)) == 70
    with pytest.raises(Invalid, match="too many cells"):
        read("Amount;Id\n" + f"5{';x' * 16_383}\n" * 70)


def test_a_commands_options_become_choices():
    @click.command()
    @table_options("code")
    def command(choices):
        click.echo(choices.model_dump_json(exclude_defaults=True))

    words = "--column PIN --column cost=3 --encoding windows-1250 --month-first"
    chosen = Choices.model_validate_json(CliRunner().invoke(command, words).output)

    assert chosen == Choices(
        columns={"code": "PIN", "cost": "3"}, encoding="cp1250", day_first=False
    )


names = st.text("abżŁ ,;\"'|<&", min_size=1).map(lambda text: " ".join(f"x{text}x".split()))


@given(
    st.lists(st.tuples(names, st.integers(-(10**9), 10**9)), min_size=1, max_size=5),
    st.sampled_from([",", ";", "\t", "xlsx", "html"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1250"]),
    st.sampled_from([[], [["Statement"], []]]),
)
def test_a_table_is_read_the_same_however_it_was_saved(rows, form, encoding, titles):
    expected = [(name, Decimal(cents).scaleb(-2)) for name, cents in rows]
    lines = [*titles, ["Name", "Amount"], *expected]
    if form == "xlsx":
        file = workbook(*lines)
    elif form == "html":
        cells = ("".join(f"<td>{escape(str(cell))}" for cell in line) for line in lines)
        file = f"<table><tr>{'<tr>'.join(cells)}</table>".encode(encoding)
    else:
        csv.writer(text := io.StringIO(), delimiter=form).writerows(lines)
        file = text.getvalue().encode(encoding)

    assert [(row["name"], row.amount("amount")) for row in read(file)] == expected


@given(st.sampled_from(sorted(FILES.iterdir())).flatmap(lambda path: damaged(path.read_bytes())))
def test_a_damaged_file_is_read_or_refused_in_words(data):
    try:
        table = read(data)
        told = repr([(row.amount("amount"), row.day("day")) for row in table])
        told += table.reading().model_dump_json()
    except (Invalid, RowError) as refusal:
        told = str(refusal)

    assert told.encode()
