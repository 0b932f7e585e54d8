import csv
import gc
import io
import json
import os
import subprocess
import sys
import zipfile
from datetime import date
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter
from click.testing import CliRunner

from cli.checks.audit import audit as audit_command
from services.export_audit import export_findings
from services.tables import workbooks
from tests.support.files.sheets import workbook

FILES = Path(__file__).parent / "files"
NAMESPACE = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
PLAIN = "transaction_id,code,amount\nt1,AAAA-1111,25.00\nt2,BBBB-2222,10\nt1,CCCC-3333,25.00\n"


@pytest.fixture
def run(tmp_path):
    def run(content, *options):
        file = tmp_path / "orders"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        arguments = ["--file", str(file), *options]
        return CliRunner().invoke(audit_command, arguments, catch_exceptions=False)

    yield run
    gc.enable()


@pytest.fixture
def audit(run):
    def audit(content, *options):
        done = run(content, *options, "--json")
        report = json.loads(done.stdout)
        assert (done.exit_code, report["ok"]) == ((1, False) if report["findings"] else (0, True))
        return report

    return audit


def lines(text):
    return text.replace(" / ", "\n")


def found(report):
    return [
        (finding["kind"], finding["transaction_id"], finding["deliveries"])
        for finding in report["findings"]
    ]


def lost(report):
    return {loss["currency"]: loss["amount"] for loss in report["lost"]}


def test_it_needs_no_server_and_reads_a_pipe(tmp_path):
    data = tmp_path / "data"
    done = subprocess.run(
        [sys.executable, "-m", "cli", "audit", "--file", "-", "--json"],
        input=PLAIN.encode(),
        capture_output=True,
        env=os.environ | {"PAIDONCE_DATA_DIR": str(data), "DATABASE_URL": "no address"},
    )

    assert (done.returncode, data.exists()) == (1, False)
    assert json.loads(done.stdout)["findings"] == [
        {
            "kind": "several_deliveries",
            "transaction_id": "t1",
            "deliveries": 2,
            "expected": 1,
            "rows": [2, 4],
            "codes": ["****11", "****33"],
            "lost": [{"currency": None, "amount": "25.00"}],
            "unpriced": 0,
        }
    ]


TURKISH = "Sipariş raporu\n\nİşlem No;Kod;Tutar (TL)\n007;A1;1.250\n7;B2;9,90\n007;C3;1.250\n"
POLISH = "ID transakcji\tKod\tIlość\tWartość\n007\tA1\t1\t1 250 zł\n007\tC3\t1\t1 250 zł\n"


@pytest.mark.parametrize(
    ("content", "currency"),
    [
        *(
            (TURKISH.encode(encoding), "TRY")
            for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1254")
        ),
        (POLISH.encode("cp1250"), "PLN"),
        (POLISH.replace("\n", "\r").encode(), "PLN"),
        (
            workbook(
                ["Transaction"],
                [],
                [None, "Transaction ID", "PIN", "Price EUR", "Day", "Margin"],
                [None, "007", "A1", 1250, date(2026, 1, 1), "#DIV/0!"],
                [None, 7, "B2", 9.9],
                [None, "007", 123456, 1250],
                ["Total", None, 3, 2509.9],
            ),
            "EUR",
        ),
    ],
    ids=range(7),
)
def test_files_as_people_save_them(audit, content, currency):
    report = audit(content)

    assert found(report) == [("several_deliveries", "007", 2)]
    assert lost(report) == {currency: "1250.00"}


@pytest.mark.parametrize(
    "text",
    [
        "txid,code,qty / t1,A1,2 / t1,B2,2",
        'txid,code,qty / t1,"A1, B2",2',
        'txid,code / t1,"A1\nB2" / t2,C3',
        'txid,code,qty / t1,"PIN: A1\nSerial no: 55",1',
        "txid,code,product / t1,A1,Steam / t1,B2,Xbox",
        "txid,code,qty,price,total / t1,A1,1,10,20 / t1,B2,1,10,20",
        "txid,code,status / t1,A1,wc-cancelled / t1,B2,completed / t2,A1,completed",
        "txid,durum / t1,BAŞARISIZ / t1,Beklemede / t1,Tamamlandı",
        "txid,code / t1, / t1,- / t1,A1 / t2,N/A / t3,N/A",
        "txid,code / -,A1 / -,B2 / 0,C3 / 0,D4 / N/A,E5 / N/A,F6 / ,G7 / ,H8 / t1,J9",
        "txid,code / 007,007 / 7,7",
        "txid,code / 1234567890123456789,A1 / 1234567890123450000,B2 / 12E45,C3",
        "txid,code / t1,A1 / txid,code / code,txid / B2,t2 / Total,2 / Total,2",
        "txid,Coupon code,Product code,Code / t1,SALE,P1,A1 / t2,SALE,P1,B2",
        "txid,code / t1,****12 / t2,****12",
        "txid,amount / t1,25.00 / t1,-25.00",
        "txid,price / t1,25.00 / t1,-25.00",
    ],
)
def test_what_is_no_double_delivery(audit, text):
    assert found(audit(lines(text))) == []


@pytest.mark.parametrize(
    ("text", "deliveries", "amount"),
    [
        ("txid,amount / t1,5 / t2,5 / t1,5 / t1,5", 3, "10.00"),
        ("product,txid,code,price / Total,t1,A1,5 / Total,t1,B2,5 / Total,,,10", 2, "5.00"),
        ("txid,code,qty,amount / t1,A1,2,50 / t1,B2,2,50 / t1,C3,2,50", 3, "25.00"),
        ("txid,code,qty,amount / t1,A1|B2,2,50 / t1,C3|D4,2,50", 4, "50.00"),
        ("txid,code,qty,price / t1,A1|B2,1,50", 2, "50.00"),
        ("txid,qty,amount / t1,3,30 / t1,3,30", 6, "30.00"),
        ("txid,code,product,total / t1,A1,x,30 / t1,B2,y,30 / t1,C3,y,30", 3, "15.00"),
        ("txid,code,product,price / t1,A1,Gift card,30 / t1,B2,gift\xa0card,30", 2, "30.00"),
        ("txid,code,product,price / t1,A1,x,30 / t1,B2,,30", 2, "30.00"),
        ("order id,txid,code,product,price / 1,t1,A1,x,5 / 2,t1,B2,y,7", 2, "7.00"),
        ("txid,code,qty,price,total / t1,A1,1,10,10 / t1,B2,1,10,10", 2, "10.00"),
        ("txid,code,status,price / t1,A1,refunded,5 / t1,B2,pending,5", 2, "5.00"),
        ("txid,code,price / t1,A1,5 / code,price,txid / B2,5,t1", 2, "5.00"),
        ("txid,code,price / t1,****12,5 / 't1,****12,5", 2, "5.00"),
    ],
)
def test_what_is_one(audit, text, deliveries, amount):
    report = audit(lines(text))

    assert found(report) == [("several_deliveries", "t1", deliveries)]
    assert lost(report) == {None: amount}


def test_shopify_names_the_payment_only_on_an_orders_first_row(audit):
    header = "Name,Financial Status,Currency,Total,Discount Code,Lineitem quantity,Lineitem name,"
    header += "Lineitem price,Payment Reference,Payment ID"
    order = "\n{0},paid,EUR,40,SALE,1,Steam,10,c1.1,{0}.1\n{0},,,,,2,Xbox,15,,"

    assert found(audit(header + order.format("#1"))) == []
    assert lost(audit(header + order.format("#1") + order.format("#2"))) == {"EUR": "40.00"}


@pytest.mark.parametrize("first", ["note", "order id"])
def test_two_equal_rows_are_a_finding_that_cost_nothing(audit, first):
    report = audit(lines(f"{first},transaction_id,code,amount / 1,t1,A1,5 / 1,t1,A1,5"))

    assert (found(report), lost(report)) == ([("same_code_again", "t1", 2)], {})


def test_a_shared_id_that_is_no_finding_is_still_told_of(audit):
    report = audit(lines("txid,code,product / t1,A1,Steam / t1,B2,Xbox / t2,C3,Xbox"))

    assert (report["ok"], report["remarks"]) == (True, {"paid_for": 1})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1254"])
@pytest.mark.parametrize("title", ["Rapor", "Raporu"])
def test_a_long_file_is_not_misread_for_where_its_start_ends(audit, encoding, title):
    rows = "".join(f"{number};C{number};{'ğ' * 500}\n" for number in range(1, 2200))
    report = audit(f"{title}\nİşlem No;Kod;Not\n{rows}7;D7;ş".encode(encoding))

    assert found(report) == [("several_deliveries", "7", 2)]


def test_a_workbook_that_keeps_every_digit_of_a_long_number(audit):
    row = "<row><c><v>123456789012345678{}</v></c></row>"
    header = '<row><c t="inlineStr"><is><t>txid</t></is></c></row>'
    rows = "".join(map(row.format, (1, 2, 1)))
    report = audit(with_rows(header + rows))

    assert found(report) == [("several_deliveries", "1234567890123456781", 2)]


def test_totals_are_by_currency_and_count_a_delivery_once(audit):
    rows = "t1,A1,5,EUR / t2,B2,7,EUR / t2,A1,7,EUR / t3,C3,900,JPY / -,C3,900,JPY / t3,D4,?,JPY"
    report = audit(lines(f"txid,code,price,currency / {rows}"))

    assert found(report) == [
        ("several_deliveries", "t2", 2),
        ("several_deliveries", "t3", 2),
        ("code_given_twice", "t2", 2),
        ("code_given_twice", "t3", 2),
    ]
    assert report["findings"][3]["transaction_ids"] == ["t3", None]
    assert (lost(report), report["unpriced"]) == ({"EUR": "7.00", "JPY": "900"}, 1)


def test_sheets_are_one_export(audit):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, *rows in (
        ("May", ["txid", "code"], ["t1", "A1"], ["t2", "B2"]),
        ("June", ["Kod", "İşlem No"], ["C3", "t1"]),
        ("Payments", ["txid", "amount"], ["t2", 5]),
    ):
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)

    report = audit(file.getvalue())

    assert [(finding["sheets"], finding["rows"]) for finding in report["findings"]] == [
        (["May", "June"], [2, 2])
    ]
    assert 'Sheet "Payments" was not checked' in report["assumed"][-1]
    assert found(audit(file.getvalue(), "--sheet", "may")) == []


def test_a_long_workbook_with_shared_and_styled_texts(audit):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["txid", "code"])
        for number in range(1, 5001):
            sheet.write_row(number, 0, [f"t&{number}", f"C{number}"])
        sheet.write_rich_string(5001, 0, "t&", book.add_format({"bold": True}), "77")
        sheet.write(5001, 1, "LAST")
        sheet.merge_range("D1:E1", "Notes")

    report = audit(file.getvalue())

    assert (report["rows"], report["findings"][0]["rows"]) == (5001, [78, 5002])


def test_columns_are_named_by_header_or_number(audit):
    text = lines("Ref,Secret,Status,Code / t1,A1,failed,x / t1,B2,done,x")
    options = ["--id-column", "ref", "--code-column", "2"]

    assert found(audit(text, *options)) == []
    report = audit(text, *options, "--status-column", "none")
    assert found(report) == [("several_deliveries", "t1", 2)]
    assert report["sheets"][0]["columns"] == {"id": "Ref", "code": "Secret"}


def with_sheet(xml):
    file = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(workbook(["txid"]))) as sound,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as changed,
    ):
        for name in sound.namelist():
            changed.writestr(name, xml if name.endswith("sheet1.xml") else sound.read(name))
    return file.getvalue()


def with_rows(xml):
    return with_sheet(f"<worksheet {NAMESPACE}><sheetData>{xml}</sheetData></worksheet>")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not empty"),
        ("txid,code\n", "no rows below it"),
        ("order id,code\n1,A1", "for “the payment's transaction id”. Choose one. See --id-column."),
        ("txid,code\n-,A1", "No delivery has a transaction id in the column 'txid'"),
        ("txid,code\nt1,", "No row is a delivery"),
        ("txid,İşlem No\n1,2", "Row 1: the columns “txid” and “İşlem No” mean the same"),
        ("txid,code,PIN\n1,2,3", "mean the same. Choose which to read. See --code-column."),
        (
            "txid,code\n" + "".join(f"t{number},STEAM\n" for number in range(50)),
            "'code' repeats itself",
        ),
        ("txid;code\nt1;A1\n1,23457E+18;B2", "Row 3: a spreadsheet has rounded"),
        ("txid;code\nt1;1,23457E+18", "Row 2: a spreadsheet has rounded"),
        ("txid,code\n1234567890123450000,A1", "Row 2: a spreadsheet has rounded"),
        (workbook(["txid"], [1234567890123456789]), "Row 2: a spreadsheet has rounded"),
        ("txid,amount,code\nt1,25,50,A1", "Row 2: it has more cells"),
        ('txid,code\nt1,"A1\nt1,B2', "Row 2: a quote is left open"),
        ("txid\n" + "x" * 2**21, "a cell is too long"),
        ("txid\n" + "\n" * 2_100_000, "more than 2,000,000 rows"),
        (b"\x89PNG\0\0", "not text or XLSX"),
        (b"\xd0\xcf\x11\xe0", "damaged"),
        (workbook(["txid"], ["t1"])[:-40], "damaged"),
        (with_sheet("<worksheet><sheetData><row>"), "damaged"),
        (with_sheet('<!DOCTYPE a [<!ENTITY b "c">]><worksheet/>'), "not empty"),
        (with_sheet(f"<worksheet><sheetData><row>{' ' * 9_000_000}</row></sheetData>"), "damaged"),
        (with_rows("<row><c><v>1</v><c><v>2</v></c></row>"), "damaged"),
        (with_rows("<!-- <row><c><v>1</v></c></row> -->"), "not empty"),
        (with_rows(f"<row>{'<c><v>' * 500_000}</row>"), "damaged"),
        ("İşlem No;Kod\nt1;A1".encode("cp857"), "; see --encoding."),
        (workbook(["txid"], [date(2026, 1, 2)]), "Row 2: a spreadsheet has rounded"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_file_that_cannot_be_judged_is_never_ok(run, content, cause):
    done = run(content, "--json")

    assert (done.exit_code, json.loads(done.stdout)["ok"]) == (2, False)
    assert cause in done.stderr


def test_a_word_that_fills_the_column_is_no_transaction_id(run, monkeypatch):
    monkeypatch.setattr(export_findings, "MAX_ROWS_ALIKE", 2)

    ids = run(lines("txid / t1 / card / card / card"))
    codes = run(lines("txid,PIN / t1,SENT / t2,SENT / t3,SENT"))

    assert "Row 3: over 2 rows share 'card' in the column 'txid'" in ids.stderr
    assert "in the column 'PIN', so that is no delivered code. See --code-column." in codes.stderr


def test_a_workbook_past_the_limit_is_refused_where_its_csv_is_read(run, monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_ROWS", 10)
    ids = ["txid", *(f"t{number}" for number in range(100))]

    done = run(workbook(*([text] for text in ids)))

    assert (done.exit_code, "Save it as CSV" in done.stderr) == (2, True)
    assert run("\n".join(ids)).exit_code == 0


def test_a_named_column_that_is_missing_is_told_of(run):
    assert (
        "no column 'Key'. It has 'transaction_id', 'code', 'amount'."
        in run(PLAIN, "--code-column", "Key").stderr
    )
    assert "has no column 'Ref'." in run(PLAIN, "--id-column", "Ref").stderr


def test_the_report_masks_codes_and_keeps_cells_as_text(run):
    text = io.StringIO()
    rows = [("t\x1b[2J\n[b]1", code) for code in ("SECRET-AAAA-1234", "SECRET-BBBB-5678")]
    csv.writer(text).writerows([("txid", "code"), *rows, ("t2", "")])

    assert run(text.getvalue()).stdout.splitlines() == [
        r"Transaction t\x1b[2J\n[b]1: 2 deliveries, 1 paid for (****1234, ****5678). "
        "Rows 2, 3. Lost: 1 of unknown value.",
        "",
        "Header: row 1",
        "Encoding: UTF-8",
        "Column 1 'txid': id",
        "Column 2 'code': code",
        "A transaction pays for one row.",
        "No column of prices or amounts: the money lost is unknown.",
        "Rows without a code, left out: 1.",
        "",
        "Rows: 3. Findings: 1. Lost: 1 of unknown value.",
    ]


def test_every_column_is_printed_with_its_meaning_or_as_not_read(run, audit):
    text = lines("txid,Gateway fee,code, / t1,2,A1,x")

    assert "Column 2 'Gateway fee': not read\nColumn 3 'code': code\nColumn 4: not read" in (
        run(text).stdout
    )
    assert audit(text)["sheets"][0]["not_read"] == ["Gateway fee", "Column 4"]


def test_the_common_options_stand_beside_the_audits_own(audit):
    text = lines("t1;A1;1.250 / t1;B2;1.250")
    options = ["--header-row", "0", "--column", "1", "--code-column", "2", "--column", "price=3"]

    undecided = audit(text, *options)
    decided = audit(text, *options, "--decimal-mark", ",", "--currency", "try")

    assert (undecided["unpriced"], "--decimal-mark" in undecided["assumed"][-1]) == (1, True)
    assert lost(decided) == {"TRY": "1250.00"}
    assert not audit(lines("txid,code,qty / t1,A1|B2,1"), "--ignore-column", "qty")["findings"]
    assert CliRunner().invoke(audit_command, ["--no-hidden-rows"]).exit_code == 2


def test_a_code_between_spaces_that_was_given_twice(audit):
    [finding] = audit((FILES / "audit-codes-between-spaces.csv").read_bytes())["findings"]

    assert (finding["kind"], finding["codes"]) == ("code_given_twice", ["****M12"])
    assert finding["transaction_ids"] == ["T1", "T2"]


@pytest.mark.parametrize(
    ("cell", "quantity", "are_two"),
    [
        ("AB12CD34EF56\xa0GH78JK90LM12", 1, True),
        ("4821773190561234 - 4821773190565678", 1, True),
        ("AB12CD34EF56 GH78JK90LM12NP34", 2, True),
        ("AB12CD34EF56/GH78JK90LM12", 1, True),
        ("1) AB12CD34EF56 2) GH78JK90LM12", 1, True),
        ("Kod: AB12CD34EF56 + Kod: GH78JK90LM12", 1, True),
        ("AB12CD/GH78JK", 1, False),
        ("100200301234 4821773190561234", 1, False),
        ("4821 7731 9056 1234", 4, False),
        ("48217731 90561234", 2, False),
    ],
)
def test_spaces_part_whole_codes_but_not_the_groups_of_one(audit, cell, quantity, are_two):
    report = audit(
        f"txid;code;qty\nt1;{cell};{quantity}\nt2;{cell.replace('/', ' ').split()[-1]};1"
    )

    assert (("code_given_twice", "t2", 2) in found(report)) == are_two
    assert report["remarks"].get("spaced_code") == (None if are_two else 1)
    assert report["first_rows"] == ({} if are_two else {"spaced_code": 2})


@pytest.mark.parametrize("error", ["#YOK", "#N/A", "#N/D", "#DEĞER!", "#ARG!", "Hata:502"])
def test_an_error_is_no_id_code_product_or_status(audit, error):
    text = (FILES / "audit-turkish-error-id.csv").read_text().replace("#YOK", error)
    others = f"t1,A1,x,{error} / t1,B2,{error},done / t2,{error},x,done / t3,{error},x,done"

    report = audit(text)

    assert (report["ok"], report["remarks"]) == (True, {"no_id": 2, "error_cell": 2})
    assert found(audit(lines(f"txid,code,product,status / {others}"))) == [
        ("several_deliveries", "t1", 2)
    ]


def test_iso_8859_2_keeps_its_column_of_quantities(audit):
    report = audit("ID transakcji;Kod;Ilość\nt1;A1;2\nt1;B2;2".encode("iso8859_2"))

    assert (report["ok"], report["sheets"][0]["encoding"]) == (True, "ISO-8859-2")


def test_a_quoted_word_in_a_name_does_not_refuse_the_file(audit):
    report = audit('Klient;txid;Kwota\n"ABC" SP. Z O.O.;t1;100,00\nJan;t1;100,00')

    assert lost(report) == {None: "100.00"}


@pytest.mark.parametrize(
    ("text", "currency"),
    [
        ("Currency: EUR / txid;price / t1;5 / t1;5", "EUR"),
        ("Waluta: PLN / txid;price / t1;5 / Waluta: EUR / txid;price / t1;5", "EUR"),
        ("txid;price (USD);total (PLN) / t1;;5 / t1;;5", "PLN"),
        ("txid;price;currency / t1;$5;CAD / t1;$5;CAD", "CAD"),
        ("txid;price;Döviz Kodu / t1;5;TL / t1;5;TL", "TRY"),
        ("txid;price / t1;5,- / t1;(5) / t1;5- / t1;5,- zł", "PLN"),
    ],
)
def test_a_currency_counts_wherever_it_is_written(audit, text, currency):
    assert lost(audit(lines(text))) == {currency: "5.00"}


def test_a_workbooks_formats_merges_hidden_rows_and_empty_month(audit):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["txid", "code"])
    sheet = book.create_sheet("June")
    for row in (["txid", "code", "price"], ["t1", "A1", 5], [None, "B2", 5]):
        sheet.append(row)
    sheet.merge_cells("A2:A3")
    sheet["C3"].number_format = '0.00 "€"'
    sheet.row_dimensions[3].hidden = True
    book.save(file)

    report = audit(file.getvalue())

    assert lost(report) == {"EUR": "5.00"}
    assert "hidden in the sheet, and were read: 3." in report["sheets"][0]["remarks"][0]
    assert audit(file.getvalue(), "--no-hidden-rows")["ok"]


def test_a_failed_attempt_in_a_column_of_results_is_no_delivery(audit):
    assert audit("txid,amount,Sonuç\nt1,5,Başarısız\nt1,5,Başarılı")["findings"] == []
