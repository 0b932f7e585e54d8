import io
from pathlib import Path

import openpyxl
import pytest

from services.common.refusals import Invalid
from services.sms import recipient_lists
from services.tables.table_choices import Ambiguous, Choices

FILES = Path(__file__).parent / "files"
ONE, TWO, THREE = "+48500100200", "+48600100201", "+48700100202"


@pytest.fixture(autouse=True)
def in_a_polish_shop(neighbour):
    with neighbour.scope():
        yield


def workbook(*sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def uploaded(text):
    return recipient_lists.uploaded(text.encode())


@pytest.mark.parametrize(
    "text",
    [
        f"{ONE}\r\n\r\n {TWO} \n{THREE}\n",
        f"{ONE}, {TWO}; {THREE},",
        f"{ONE} {TWO} {THREE}",
        f"{ONE}\t{TWO}\t{THREE}",
        f"Anna Nowak {ONE}\nBen, {TWO}\n'{THREE}",
        f"1. {ONE}\n2) Ben {TWO}\n3. {THREE}",
        f"{ONE} Anna Nowak\nBen <{TWO}>\nCem tel:{THREE}",
        f"1\tAnna\t{ONE}\n2\tBen\t{TWO}\n3\tCem\t{THREE}",
        f"Customer,Phone\n500200300,{ONE}\n500200301,{TWO}\n500200302,{THREE}",
    ],
)
def test_a_pasted_list_is_read_however_it_is_separated(text):
    assert recipient_lists.pasted(text).entries == [ONE, TWO, THREE]


def test_spaces_inside_a_number_do_not_split_it_and_a_line_of_words_is_kept():
    entries = recipient_lists.pasted("+48 500 100 200\n500100201 500100202\nask Ben").entries

    assert entries == ["+48 500 100 200", "500100201", "500100202", "ask Ben"]


@pytest.mark.parametrize(
    "text",
    [
        f"{ONE}\n{TWO}\n{THREE}",
        f"Our customers in 2030\n\n{ONE}\n{TWO}\n{THREE}",
        f"{ONE},{TWO},{THREE}",
        f"Anna Nowak {ONE}\n{TWO} Ben\nCem: {THREE}",
        f"Anna Nowakowska {ONE}\n{TWO}\n{THREE}",
        f"1,Anna,{ONE},2030-01-05\n2,Ben,{TWO},2030-01-06\n3,Cem,{THREE},2030-01-07",
        f"Anna;5260250274;{ONE}\nBen;5260250275;{TWO}\nCem;5260250276;{THREE}",
        f"Phone list\nID;Cep Telefonu\n500200300;{ONE}\n500200301;{TWO}\n500200302;{THREE}",
        f"Telefon;Komórka\n221234567;{ONE}\n221234568;{TWO}\n;{THREE}",
        f'phone\n="{ONE}"\n\'{TWO}\n{THREE}.0',
    ],
)
def test_a_files_column_of_numbers_is_found(text):
    assert uploaded(text).entries == [ONE, TWO, THREE]


def test_a_line_of_more_numbers_than_a_sheet_has_columns_is_read_whole():
    numbers = [f"+48500100{index:03}" for index in range(500)]

    assert uploaded(",".join(numbers) + "\n" + TWO).entries == [*numbers, TWO]


def test_a_cell_of_many_numbers_is_not_cut_short():
    numbers = [f"+48500100{index:03}" for index in range(30)]

    assert uploaded(f"Name;Phone\nA;{TWO}\nB;{' '.join(numbers)}").entries == [TWO, *numbers]


def test_a_name_is_left_out_only_where_one_whole_number_remains():
    lines = ["Anna 600 100 201", "600100202 (home)", "600100203 ext. 12", "A600100204"]

    entries = recipient_lists.pasted("\n".join(lines)).entries

    assert entries == ["600 100 201", "600100202", *lines[2:]]


def test_a_lines_numbering_is_not_read_as_a_country_code():
    assert recipient_lists.pasted("34. 600100201").entries == ["600100201"]


@pytest.mark.parametrize(
    "cell", ["48,600,100,201", "48600100201,00", "4.8600100201E+10", "4,8600100201E10"]
)
def test_a_number_that_a_spreadsheet_wrote_its_own_way_keeps_its_digits(cell):
    assert uploaded(f"Name;Phone\nAnna;{cell}").entries == ["48600100201"]
    assert recipient_lists.pasted(cell).entries == ["48600100201"]


def test_a_workbooks_number_cells_keep_their_digits_and_its_notes_are_passed_over():
    data = workbook([["Sample notes"]], [["Name", "GSM"], ["Anna", 48500100200], ["Ben", TWO]])

    listed = recipient_lists.uploaded(data)

    assert listed.entries == ["48500100200", TWO]
    assert listed.remarks == [
        "The numbers were read from the column “GSM”.",
        "These columns can fill placeholders: Name.",
    ]


def test_shortened_and_empty_cells_are_named_by_their_rows():
    listed = uploaded(f"Name;Phone\nAnna;{ONE}\nBen;4,85E+10\nCem;\nDana;4.86001E+10")

    assert listed.entries == [ONE, "4,85E+10", "4.86001E+10"]
    assert "shortened the number in these rows: 3, 5." in listed.remarks[2]
    assert listed.remarks[3] == "These rows have no number: 4."
    assert uploaded(f"{ONE}\n4,85E+10\n{TWO}").entries == [ONE, "4,85E+10", TWO]


@pytest.mark.parametrize(
    ("read", "text", "left_out"),
    [
        (recipient_lists.pasted, f"no phone\n{ONE}\n{TWO}", "“no phone”"),
        (recipient_lists.pasted, f"Anna\tunknown\nBen\t{ONE}\nCem\t{TWO}", "“unknown”"),
        (uploaded, f"ask Anna\nask Ben\n{ONE}\n{TWO}", "“ask Anna”, “ask Ben”"),
    ],
)
def test_what_is_taken_for_a_heading_is_named(read, text, left_out):
    listed = read(text)

    assert listed.entries == [ONE, TWO]
    assert listed.remarks[-1] == f"Taken for a heading, and left out: {left_out}."


def test_what_was_read_from_a_file_reads_the_same_from_the_text_box():
    text = f'Name;Phone\nA;unknown\nB;"{ONE}, {TWO}"\nC;4,85E+10\nD;500 100 203\nE;12'
    entries = uploaded(text).entries

    assert entries == ["unknown", ONE, TWO, "4,85E+10", "500 100 203", "12"]
    assert recipient_lists.pasted("\n".join(entries)).entries == entries


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (f"Phone 1,Phone 2\n{ONE},{TWO}".encode(), "“Phone 1” and “Phone 2”"),
        (f"Anna,500200300,{ONE}\nBen,500200301,{TWO}".encode(), "Several columns"),
        (workbook([[ONE]], [[TWO]]), "Several sheets"),
        (b"Name,City\nAnna,Warsaw", "no column of phone numbers"),
        (b"", "not empty"),
        (b"%PDF-1.7", "RTF or PDF"),
        (b"5" * 10_000_001, "larger than 10 MB"),
        (f"{ONE}\n".encode() * 100_001, "more than 100,000"),
        (f"Anna {ONE}\n--\n".encode() * 51_000, "more than 100,000"),
        (f"{ONE}\n".encode() * 300_000, "more than 100,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_one_way_is_refused_with_its_cause(data, cause):
    with pytest.raises(Invalid, match=cause):
        recipient_lists.uploaded(data)


def test_ten_thousand_fit_under_a_title_and_a_header():
    assert len(uploaded("Customers\nphone\n" + f"{ONE}\n" * 10_000).entries) == 10_000
    with pytest.raises(Invalid, match="more than 100,000"):
        recipient_lists.pasted(f"{ONE}," * 100_001)


def test_a_country_code_in_its_own_column_is_part_of_the_number():
    data = (FILES / "recipients-country-code-column.csv").read_bytes()

    for listed in (recipient_lists.uploaded(data), recipient_lists.pasted(data.decode())):
        assert listed.entries == ["+48601234567", "+380501234567"]


@pytest.mark.parametrize("header", ["Ülke Kodu", "Phone country code", "Nr kierunkowy", "Prefix"])
def test_a_country_code_is_read_however_it_is_written(header):
    codes = ["+380", "00380", "380.0", "UA", "Ukraina", "Ukraine (+380)"]
    numbers = ["050 123 45 67", "380501234567", "+380501234567"]
    rows = [f"{code};501234567" for code in codes] + [f"380;{number}" for number in numbers]

    entries = uploaded("\n".join([f"{header};Phone", *rows, ";600100201", f"380;{ONE}"])).entries

    assert entries == ["+380501234567"] * 9 + ["600100201", ONE]


@pytest.mark.parametrize("read", [uploaded, recipient_lists.pasted])
@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("Kraj;Telefon\nPolska;601234567\nUkraina;501234567", "“Kraj” may hold"),
        ("Jan;48;601234567\nOlena;380;501234567", "“Column 2” may hold"),
        ("+380;501234567", "“Column 1” may hold"),
        ("501234567,380\n671234567,380", "“Column 2” may hold"),
        ("Prefix;Phone\nN/A;501234567", "Row 2: Prefix: “N/A” is no"),
        ("Telefon;Kod\n601234567;48\n501234567;380", "“Kod” may hold"),
        ("Telefon;Region\n601234567;PL\n501234567;UA", "“Region” may hold"),
        ("Jan;48;601234567\nOlena;380;501234567\nEwa;#N/D;601234568", "“Column 2” may hold"),
        ("Kierunkowy;Telefon\n48;601234567\n#N/D;501234567", "Row 3: Kierunkowy: “#N/D” is no"),
    ],
)
def test_what_may_be_another_country_is_asked_about(read, text, named):
    with pytest.raises(Ambiguous, match=named):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "Kraj;Telefon\nPolska;601234567\nPL;501234567",
        "Customers\nMay\nAnna;601234567\nBen;501234567",
        "1;601234567\n2;501234567",
        "Wiek;Telefon\n34;601234567\n41;501234567",
        "Prefix;Name;Phone\nMr;Jan;601234567\nMs.;Ewa;501234567",
        "Telefon;Kod pocztowy\n601234567;00-950\n501234567;31-042",
        "Consent,Phone\nno,601234567\nno,501234567",
        "Zgoda SMS;Telefon\ntak;601234567\ntak;501234567",
        "Anna;mobile;601234567\nBen;home;501234567",
        "601234567\nno phone\n501234567",
    ],
)
def test_what_only_looks_like_a_country_or_a_header_changes_nothing(text):
    assert [entry for entry in uploaded(text).entries if entry != "no phone"] == [
        "601234567",
        "501234567",
    ]


def test_rows_that_a_filter_hides_are_left_out_unless_they_are_asked_for():
    data = (FILES.parents[1] / "tables/files/recipients-filtered.xlsx").read_bytes()

    listed = recipient_lists.uploaded(data)

    assert listed.entries == ["601234567"]
    assert "hidden in the sheet, and were left out: 3." in listed.reading.remarks[0]
    assert len(recipient_lists.uploaded(data, Choices(hidden_rows=True)).entries) == 2


def test_two_numbers_in_a_cell_are_two_recipients():
    listed = recipient_lists.uploaded((FILES / "recipients-two-in-a-cell.csv").read_bytes())

    assert listed.entries == [
        "0532 123 45 67",
        "0533 123 45 68",
        "0534 123 45 69",
        "0535 123 45 60",
    ]


@pytest.mark.parametrize(
    "between", ["/", " – ", "-", "\\", " lub ", " (dom) praca: ", "\n", " ", ", "]
)
@pytest.mark.parametrize("start", ["", "+48 "])
def test_two_numbers_are_parted_by_any_usual_mark(between, start):
    numbers = [f"{start}600 100 201", f"{start}600 100 202"]

    listed = uploaded(f'Name;Phone\nA;"{between.join(numbers)}"\nB;22 / 123 45 67')

    assert listed.entries == [*numbers, "22 / 123 45 67"]


def test_numbers_in_groups_are_parted_by_their_length_or_else_not_at_all():
    numbers = ["600 100 201", "600100202", "600-100-203"]
    uneven = "48 600 100 201 600 100 202"

    assert uploaded(f"Name;Phone\nA;{' '.join(numbers)}").entries == numbers
    assert uploaded(f"Name;Phone\nA;{uneven}").entries == [uneven]


def test_a_second_numbers_ending_is_not_joined_to_the_first():
    assert uploaded("Name;Phone\nA;601234567 / 68").entries == ["601234567", "68"]


def test_a_number_above_the_header_is_named():
    listed = uploaded(f"Imię;Telefon\nJan;{ONE}\nImię;Kierunkowy;Telefon\nEwa;48;600100201")

    assert (listed.entries, ONE in listed.remarks[-1]) == ([TWO], True)


def test_a_column_of_countries_that_is_left_unread_is_named():
    data = b"Kraj;Telefon\nUkraina;501234567"

    listed = recipient_lists.uploaded(data, Choices.placed(["Kraj", "Telefon"], {"phone": 1}))

    assert listed.entries == ["501234567"]
    assert listed.remarks[-1].startswith("“Kraj” is not read")


@pytest.mark.parametrize("error", ["#N/A", "#YOK", "#DZIEL/0!", "Błąd:502"])
def test_an_error_is_an_entry_that_the_quote_will_skip(error):
    assert uploaded(f"Name;Phone\nA;{error}\nB;{ONE}").entries == [error, ONE]


def test_iso_8859_2_keeps_its_headers_and_countries():
    text = 'Firma;Kod kraju;Komórka\n"ŚLĄSK" SP. Z O.O.;Białoruś;291234567'

    assert recipient_lists.uploaded(text.encode("iso8859_2")).entries == ["+375291234567"]
