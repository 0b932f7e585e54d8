import contextlib
import io
import zipfile
from datetime import date
from decimal import Decimal

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from services.common.refusals import Invalid
from services.stock.batches import NewCode
from services.tables import table_reader, workbooks
from tests.support.files.code_files import codes, read, refusal

CODES = ["000123", "12E45", "AB CD", "1234567890123456789"]
LINES = "\n".join(CODES)


def workbook(*sheets_rows):
    """A cell may be (value, number format)."""
    book = openpyxl.Workbook()
    for index, rows in enumerate(sheets_rows):
        sheet = book.create_sheet(f"S{index + 1}")
        for row_number, row in enumerate(rows, start=1):
            for column, content in enumerate(row, start=1):
                value, shown_as = content if isinstance(content, tuple) else (content, None)
                cell = sheet.cell(row_number, column, value)
                cell.number_format = shown_as or cell.number_format
    book.save(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        LINES,
        "\ufeff" + LINES.replace("\n", " \r\n\r\n\t"),
        LINES.replace("\n", "\r"),
        f"Kod\n{LINES}".encode("utf-16"),
        f"ŞİFRE\n{LINES}".encode("cp1254"),
        f"Codes for March, 2026\n2026-03-01\n\n{LINES}\n\nMade by the sample supplier",
        f"Codes\nNo;Code;Value\n{''.join(f'1;{c};50,00{chr(10)}' for c in CODES)}Razem;4;200,00",
        "\ufeffcode;value\r\n" + "".join(f"{code};50,00\r\n" for code in CODES),
        "sep=;\nCode;PIN\n" + "".join(f'SKU-1;="{code}"\n' for code in CODES),
        "Notes\tE-Pin Kodu\n" + "".join(f'"a\nb"\t{code}\n\t\n' for code in CODES),
        "".join(f"{n},{code},12.50,2099-01-31\n" for n, code in enumerate(CODES)),
        f"code\n{CODES[0]}\n-----\nNULL\ncode\n" + "\n".join(CODES[1:]),
        workbook([["Sample stock"], [], [None, "Kod"], *([None, code] for code in CODES)]),
        workbook([["Read this first"]], [[code] for code in CODES]),
    ],
    ids=range(14),
)
def test_however_it_was_saved_the_codes_are_exactly_as_written(data):
    assert codes(data) == CODES


A, B, C = SAME = ["AAAA-1111", "BBBB-2222", "CCCC-3333"]
ABC = "\n".join(SAME)


@pytest.mark.parametrize(
    "data",
    [
        *(
            "".join(f"{code}{rest}\n" for code in SAME)
            for rest in (";12,50 zł", "\t50 TL", ";STEAM")
        ),
        *(
            f"{title}\n{ABC}"
            for title in ("STEAM 50 PLN\nFAKTURA 12/2026\n", "FV/123/2026", "GIFT CARD")
        ),
        *(
            f"Code\n{ABC}\n{footer}"
            for footer in ("Dziękujemy za zakupy", "Ilość: 3", "3 adet", "3")
        ),
        *(
            f"{ABC}\n\n{footer}"
            for footer in ("TEŞEKKÜRLER", "END OF FILE", "help@example.com", "3 szt.")
        ),
        f"STEAM\n{ABC}",
        f"Code;Serial\n{A};S1\nSerial;Code\nS2;{B}\nS3;{C}",
        workbook([["Code"], [A], [B], [C], [], [3]]),
        f"Code\n{A}\n\nKod\n{B}\n{C}",
        f"Kod:;12345\n\nLp;Kod\n1;{A}\n2;{B}\n3;{C}\n;Do zapłaty",
        "Ürün;Kod;E-Pin Şifresi\n" + "".join(f"Oyun;P60;{code}\n" for code in SAME),
    ],
    ids=range(20),
)
def test_the_words_around_the_codes_are_not_sold(data):
    assert codes(data) == SAME


@pytest.mark.parametrize(
    "data",
    [
        f"Steam 50 PLN\n{A}\n{B}\n\nSteam 100 PLN\n{C}",
        f"Product;Code\nTotal War;{A}\nSum of all;{B}\nOther;{C}",
    ],
)
def test_what_seems_to_be_several_products_can_be_one(data):
    assert "seems to hold two products" in refusal(data)
    assert codes(data, one_product=True) == SAME


@pytest.mark.parametrize(
    "data",
    ["Abcdefgh\nAb3defgh\nXy7kkkkk", "SUM 1234\nABC 1234", "abc def 1\nab1 d2f 1\nab3 d4f 1"],
)
def test_a_code_that_reads_like_a_word_is_kept_among_its_like(data):
    assert codes(data) == data.split("\n")


@pytest.mark.parametrize("header", ["", "Code\n"])
@pytest.mark.parametrize("stem", ["CODE-", "PIN_", "KOD "])
def test_a_code_that_spells_a_header_without_its_punctuation_is_a_code(header, stem):
    lettered = [stem + letter for letter in "RSŞUY"]

    assert codes(header + "\n".join(lettered)) == lettered


def test_words_with_a_serial_of_their_own_are_a_code():
    assert codes(f"Code;Serial\n{A};1\nOpen sesame;2\n{B};3") == [A, "Open sesame", B]


def test_a_code_of_another_shape_is_held_back_and_pointed_out():
    found = read("\n".join([*(f"AAAA-{n:04}" for n in range(20)), "AB CD"]))

    assert (len(found.codes), found.unusual_rows) == (20, [21])


@pytest.mark.parametrize(
    "text",
    [
        "31 ARALIK 2027",
        "Dec 2027",
        "2027-12",
        "12.2027",
        "31.12.27",
        "20271231",
        "2027-12-31T23:59Z",
    ],
)
def test_spellings_of_one_day(text):
    assert read(f"code;expiry\nA1;{text}\nA2;Never").codes == [
        NewCode("A1", expires_on=date(2027, 12, 31)),
        NewCode("A2"),
    ]


def test_rows_that_hold_no_code_are_told_of():
    assert read("Sample title\n\ncode;note\nA1;\n;a remark\nTotal;1").skipped_rows == [1, 5, 6]


@pytest.mark.parametrize(
    ("currency", "data"),
    [
        ("EUR", 'PIN,Serial No.,Unit cost (EUR),Expiry\nA1,007,"€1,250.50",31 Dec 2027'),
        (
            "TRY",
            "Şifre;Seri;Alış Fiyatı;SON KULLANMA TARİHİ\nA1;007;1.250,50 TL;31 Aralık 2027".encode(
                "cp1254"
            ),
        ),
        (
            "PLN",
            "Kod;Numer seryjny;Koszt PLN;Data ważności\nA1;007;1 250,50 zł;31.12.2027 r.".encode(
                "cp1250"
            ),
        ),
        ("EUR", "Kod\tNr seryjny\tKoszt\tWażny do\nA1\t007\t1250,5\t12/27".encode("cp1250")),
        (
            "PLN",
            workbook(
                [
                    ["code", "serial", "cost", "expires"],
                    ["A1", "007", 1250.5, date(2027, 12, 31)],
                ]
            ),
        ),
    ],
    ids=range(5),
)
def test_serial_cost_and_expiry_in_three_languages(currency, data):
    assert read(data, currency).codes == [
        NewCode("A1", "007", Decimal("1250.5"), date(2027, 12, 31))
    ]


@pytest.mark.parametrize(
    ("column", "unclear", "witness", "meant"),
    [
        ("cost", "1,234", "9,99", Decimal("1.234")),
        ("cost", "1,234", "9.99", Decimal(1234)),
        ("expiry", "01/02/2028", "31/12/2027", date(2028, 2, 1)),
        ("expiry", "01/02/2028", "12/31/2027", date(2028, 1, 2)),
    ],
)
def test_what_could_mean_two_things_is_decided_by_its_column_or_refused(
    column, unclear, witness, meant
):
    data = f"code;{column}\nA1;{unclear}\n"

    assert f"Row 2: {column}: “{unclear}” could be" in refusal(data)
    assert meant in read(f"{data}A2;{witness}").codes[0]


def test_a_plain_number_cell_is_read_as_it_is_shown():
    data = workbook([["code", "cost"], ["007731"], [123456, (5, "#,##0 [$zł-415]")], [10**15 - 1]])

    assert codes(data) == ["007731", "123456", "999999999999999"]
    assert codes(workbook([["A1"], [(42, "000000")], [(42, '"TR-"0')]])) == [
        "A1",
        "000042",
        "TR-42",
    ]


@pytest.mark.parametrize(
    ("data", "told"),
    [
        ("000123456789\n1234567890123456789\n1.23457E+18", "Row 3: a spreadsheet has spoiled"),
        ("1,23457E+18\n1,23458E+18", "Row 1: a spreadsheet has spoiled"),
        ("code;x\nA1;1\n######;2\n#N/A;3", "Row 4: a spreadsheet has spoiled"),
        (workbook([["A1"], [1234567890123456]]), "Row 2: the code is a number that"),
        (workbook([["A1"], [12.5]]), "Row 2: the code is a number that"),
        (workbook([["code"], [date(2027, 1, 2)]]), "Row 2: the spreadsheet has made a date"),
        ("code,cost\nA1,5\nA2,12,50", "Row 3: it has more cells"),
        ('code,cost\nA1,5\n"A2,6\nA3,7', "Row 3: a quote is left open"),
        ("code;cost\nA1;$5", "Row 2: the cost is in USD"),
        ("code;expiry\nA1;March", "Row 2: expiry: “March” is not a date"),
        ("code\n" + "x" * 501, "Row 2: the code is longer"),
        ("AAA-1,BBB-1\nAAA-2,BBB-2", "No header says which"),
        ("serial,cost\nS-1,5", "No column was found for “Code”"),
        ("code,kod\nA1,B1", "both 'code' and 'kod'"),
        (workbook([["A1"]], [["B1"]]), "Several sheets could be the one to read: 'S1', 'S2'"),
        (workbook([["Code"], [A]], [["Sample card", B]]), "Several sheets"),
        (
            workbook([["Code"], [A], ["#N/A"]]),
            "Row 3: a spreadsheet has spoiled the code into #N/A",
        ),
        (workbook([["Code"], [A], [True]]), "Row 3: a spreadsheet has spoiled"),
        (workbook([[A], [(10**18, "[h]:mm")]]), "Row 2: "),
        (f"Code\n01-Feb\n{ABC}", "Row 2: a spreadsheet has spoiled"),
        ("Code\n1,23457E+18\n1,23458E+18", "Row 2: a spreadsheet has spoiled"),
        (f"Kod;Nazwa;Token\nP60;x;{A}\nP60;x;{B}", "repeats itself"),
        ("Card Number,PIN\n60064912,1234\n60064913,5678", "both 'Card Number' and 'PIN'"),
        (f"Serial PIN\n100001 {A}\n100002 {B}", "Row 2: the line has several values"),
        (f"1. {A}\n2. {B}", "a number or a label stands before"),
        (f"PIN: {A}\nPIN: {B}", "a number or a label stands before"),
        (f"Code;Cost (EUR)\n{A};12,50", "the cost is in EUR"),
        *(
            (f"Code;Expiry\n{A};{expiry}", "is not a date")
            for expiry in ("27-12-31", "271231", "01.12")
        ),
        (f"<html>\n<p>{A}</p>", "web page, RTF or PDF"),
        (workbook([[A], [(42, '#"-"0000')]]), "Row 2: the code is a number, and may"),
        (workbook([["Code"], [A, B]]), "seems to hold codes too"),
        ("code;serial\nA1;1.2E+18", "Row 2: the serial '1.2E+18' was not saved"),
        ("", "not empty"),
        ("code;cost\n", "no rows below it"),
        ("code;cost\n;5", "holds no codes"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\x00", "not text or XLSX"),
        (b"\xd0\xcf\x11\xe0", "damaged"),
        (workbook([["A1"]])[:500], "damaged"),
    ],
    ids=range(40),
)
def test_a_file_that_cannot_be_read_exactly_is_refused_with_its_cause(data, told):
    assert told in refusal(data)


def test_one_comma_among_many_codes_does_not_cut_a_code_short():
    data = "AAAA\nBBBB\nCC,12\nDDDD"

    with contextlib.suppress(Invalid):
        assert codes(data) == data.split()
    assert codes(data, whole_lines=True) == data.split()


def test_the_user_can_say_where_the_codes_are():
    assert codes("AAA-1,BBB-1\nAAA-2,BBB-2", column="2") == ["BBB-1", "BBB-2"]
    assert codes(f"Nr;Karta\n1;{A}\n2;{B}", column="2") == [A, B]
    assert read("Token,Cost\nA1,5", column="token").codes == [NewCode("A1", cost=5)]
    assert read("Token,Cost\nA1,5", column="1").codes == [NewCode("A1", cost=5)]
    assert codes(workbook([["A1"]], [["B1"]]), sheet="s2") == ["B1"]
    assert "The file has no column 'x'" in refusal("A1", column="x")


def test_past_the_limits_a_file_is_refused_before_it_is_read():
    bomb = io.BytesIO()
    with zipfile.ZipFile(bomb, "w") as archive:
        archive.writestr("xl/workbook.xml", "")
        archive.filelist[0].file_size = workbooks.MAX_UNPACKED_BYTES + 1

    assert "larger than 50 MB" in refusal(b"x" * (table_reader.MAX_BYTES + 1))
    assert "more than 1,000,000 rows" in refusal(b"A1\n" * 1_000_100)
    book = openpyxl.Workbook()
    for row in range(1, 200):
        book.active[f"XFD{row}"] = "A1"
    book.save(sparse := io.BytesIO())
    assert "3,000,000 cells" in refusal(sparse.getvalue())
    assert "unpacks to over" in refusal(bomb.getvalue())


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from(["code", "cost", "expiry", "A1", "1,5", "1/2/28", '"', ";", ",", "\n"])
        | st.text(max_size=3)
    ).map("".join)
    | st.binary()
)
def test_any_file_gives_storable_codes_or_a_refusal(data):
    with contextlib.suppress(Invalid):
        assert all(code and code == code.strip() and "\0" not in code for code in codes(data))


@pytest.mark.parametrize("header", ["Cost (cents)", "Koszt [gr]", "Maliyet (kuruş)"])
def test_a_cost_in_another_unit_is_refused_unless_it_is_left_out(header):
    data = f"Code;{header}\nAB12-CD34-EF56;1250"
    assert f"Row 1: “{header}” states another unit" in refusal(data)
    assert [new.cost for new in read(data, columns={"cost": "none"}).codes] == [None]


@pytest.mark.parametrize("title", ["Region", "Bölge", "Platform"])
def test_codes_of_one_product_with_two_regions_are_asked_about(title):
    data = f"Code;SKU;{title}\nAB12-CD34;card;EU\nEF56-GH78;card;eu\n"
    assert len(codes(data + "JK12-LM34;gift-25;TR", product=None)) == 3
    data += "JK12-LM34;card;TR"
    for product in (1, None):
        assert "Row 4: the list seems to hold two products" in refusal(data, product=product)
    assert len(codes(data, one_product=True)) == 3


def test_a_row_of_units_below_the_header_counts():
    data = "Code;Cost;Expiry\n;gr;date\nAB12-CD34-EF56;1250;2028-03-25"
    assert "Row 2: “gr” states another unit" in refusal(data)
