"""Only codes are sold, each with all its parts, as its own product and before its expiry."""

import io
from datetime import date
from decimal import Decimal
from pathlib import Path

import openpyxl
import pytest

from services.stock.batches import NewCode
from services.stock.code_choices import Extras
from tests.support.files.code_files import codes, read, refusal
from tests.support.files.sheets import workbook

A, B, C = THREE = ["AB12-CD34-EF56", "GH78-JK90-LM12", "NP34-QR56-ST78"]
ABC = "\n".join(THREE)
PINS = ["4821773190561234", "9921773190565678", "1121773190569012"]
CARD, OTHER_CARD = "6034123456789012", "6034123456789020"


def sample(name):
    return (Path(__file__).parent / "files" / f"codes-{name}").read_bytes()


def rows(header, *rests):
    return "\n".join([header, *(f"{code};{rest}" for code, rest in zip(THREE, rests, strict=True))])


@pytest.mark.parametrize(
    "line",
    [
        *("REF-2026-001", "60 UC", "PUBG 60 UC", "STEAM", "INV20260001", "50", "$50"),
        *("Merhaba,", "Merhaba", "Hello, John", "Dzień dobry", "Hi!", "Pozdrowieniami"),
        *("Best regards, Anna; Sales", "sales@example.com", "https://example.com/redeem"),
        *("+48 601 234 567", "<br>", "</p>", "<p>XX12-CD34-EF56</p>", "```text", "&nbsp;"),
        *("• XX12-CD34-EF56", "- XX12-CD34-EF56", "4) XX12-CD34-EF56", "**XX12-CD34-EF56**"),
        *("XX12-CD34-EF5", "XX12-CD34-EF56 (used)", "Kod: XX12-CD34-EF56"),
        "XXXX-XXXX-XXXX",
    ],
)
@pytest.mark.parametrize("layout", ["{line}\n{codes}", "{codes}\n{line}", "Kod\n{line}\n{codes}"])
def test_a_line_unlike_the_codes_is_not_sold_and_is_named(line, layout):
    data = layout.format(line=line, codes=ABC)

    found = read(data)

    assert [new.code for new in found.codes] == THREE
    assert found.skipped_rows + found.unusual_rows == [data.split("\n").index(line) + 1]


@pytest.mark.parametrize("some", [THREE, THREE[:1], PINS, ["AB12CD34EF", "GH78JK90LM"]])
def test_a_mail_with_more_words_than_codes(some):
    above = ["Dzień dobry,", "", "thank you for order 1234, here it is:", ""]
    below = ["", "Pozdrawiam", "Anna Nowak", "Sample Ltd, Warsaw", "Tel: +48 601 234 567"]

    assert codes("\n".join([*above, *some, *below])) == some


@pytest.mark.parametrize(
    "texts",
    [
        [f"CODE-{number}" for number in range(1, 120)],
        [*THREE, *(f"X{code}" for code in THREE), "ZZ12-CD34-EF56"],
        [f"https://example.com/redeem/{'a' * number}7" for number in range(9)],
        [f"login user{number}@example.com pass x{number**5}" for number in range(9)],
        ["QWERTYUIOP", "ASDFGHJKLZ", "ZXCVBNM123", "POIUYTREWQ"],
        ["1234 5678 9012 3456", "2234 5678 9012 3456"],
        [f"SAMPLE_{number:04}" for number in range(5)],
        ["ABCDEFGH"],
        ["k3J9xQ2mPz7LwA4v", "Zr8TbN5cHy1DsE6u", "aQ7vXe2RkM9pLs4W", "-W8n5y8i_ozt/48Q"],
    ],
    ids=range(9),
)
def test_codes_of_any_style_go_through_without_a_question(texts):
    assert codes("\n".join(texts)) == texts


@pytest.mark.parametrize(
    "texts",
    [
        *(
            [form.format(n) for n in range(1, 101)]
            for form in ("CODE-{}", "{}", "T-{}-X", "{}-KEY")
        ),
        ["A", "B", "C"],
        ["A1", "B2", "C3", "D44"],
        ["alpha", "beta", "gamma", "delta"],
    ],
    ids=range(7),
)
def test_made_up_codes_of_several_lengths_are_all_added(texts):
    assert codes("\n".join(texts)) == texts


def test_a_word_above_short_pins_is_held_back():
    assert codes("STEAM\n4821\n9921\n1177") == ["4821", "9921", "1177"]


def test_numbers_and_pins_on_alternate_lines_are_not_sold_apart():
    lines = [CARD, "4821", OTHER_CARD, "9921"]

    assert "Row 1: two kinds of lines take turns" in refusal("\n".join(lines))
    assert "take turns" in refusal("\n".join(lines), split="code-pin")
    assert codes("\n".join(lines), split="whole") == lines


@pytest.mark.parametrize(
    ("data", "told"),
    [
        (rows("Code;Notes", "", "already used", ""), "“Notes” seems to call a code used"),
        (rows("Code;Sold", 0, 1, 0), "“Sold” seems to call a code used"),
        (rows("Code;Active", "yes", "no", "yes"), "“Active” seems to call a code used"),
        (rows("Code;Opis", "Steam 10", "Steam 50", "Steam 10"), "seems to name several products"),
        (rows("Code;Exp Year", 2020, 2020, 2020), "may be the expiry"),
        (rows("Code;Order expires", *["2020-01-31"] * 3), "may be the expiry"),
        (rows("Card Number;Control Code", 1234, 9345, 4567), "may be a part of the code"),
        (rows("Code;Cur;Cost", *["USD;10"] * 3), "the currency of the cost"),
        (f"Code;Backup\n{A};{B}", "may be a part of the code"),
    ],
    ids=range(9),
)
def test_an_unknown_column_that_could_change_what_is_sold_is_asked_about(data, told):
    assert told in refusal(data)
    assert codes(data, ignored=["2"])[0] == A


def test_ordinary_further_columns_are_not_asked_about():
    header = "Code;Country Code;Transaction Code;Active;Notes"

    assert codes(rows(header, *(f"PL;ZK77{n}1;yes;unused" for n in range(3)))) == THREE
    assert codes(f"1.\t{A}\n2.\t{B}") == [A, B]


def test_a_line_that_was_held_back_is_added_once_confirmed():
    stock = read(f"Dear customer\nREF-2026-001\n{ABC}").stock

    def added(**extras):
        return [new.code for new in stock.with_confirmed(Extras(**extras))[1]]

    assert added(unusual=True) == added(rows={2}) == [*THREE, "REF-2026-001"]
    assert added(rows={1}) == [*THREE, "Dear customer"]


def test_an_orders_number_above_a_single_code_is_held_back():
    assert codes(f"REF-2026-001\n{A}") == [A]


def test_codes_above_a_header_are_held_back_and_not_taken_for_titles():
    assert read(f"{A}\nKod\n{B}\n{C}").unusual_rows == [1]


@pytest.mark.parametrize(
    "form",
    [
        *("{n}- {code}", "{n}){code}", "{n}.{code}", "{n} {code}", "{n} - {code}", "- {code}"),
        *("-{code}", "• {code}", "* {code}", "<li>{code}</li>", "`{code}`", "Code {n}: {code}"),
        *("a) {code}", "Steam {n}0 TL - {code}", "{code} (valid until 2020-01-01)"),
        *("🎁 {code}", "„{code}”", "[{code}]", "[{n}] {code}", ">{code}", "{code}.", "****-{n}AB7"),
        *("1{n}.{code}", "0{n}-{code}"),
    ],
)
def test_a_mark_on_every_code_is_refused(form):
    data = "\n".join(form.format(n=n, code=code) for n, code in enumerate(THREE, 1))

    assert "Row 1: a number or a label stands before the code" in refusal(data)
    assert "Row 2: a number or a label" in refusal(f"Your codes:\n{data}\n\nThank you")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("apostrophe.csv", ["0012345678901234", "0012345678905678"]),
        ("error-in-notes.xlsx", THREE),
        ("on-one-line.txt", THREE),
    ],
)
def test_samples_that_are_read(name, expected):
    assert codes(sample(name)) == expected


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("card-number-and-pin.csv", "both 'Kart No' and 'PIN' could hold the code"),
        ("serial-pin.txt", "a serial and a code"),
        ("numbered.txt", "Row 1: a number or a label"),
        ("rounded.csv", "Row 2: this column's long numbers all end in 0"),
        ("second-title.txt", "Row 6: the list seems to hold two products"),
        ("cost-in-usd.csv", "Row 2: the cost is in USD, and this shop's currency is TRY"),
    ],
)
def test_samples_that_are_refused(name, told):
    assert told in refusal(sample(name), currency="TRY")


def test_numbers_that_really_end_in_zeros_can_be_confirmed():
    assert len(codes(sample("rounded.csv"), exact_numbers=True)) == 5


@pytest.mark.parametrize("mark", [":", " - ", " ", " : "])
@pytest.mark.parametrize("header", ["", "serial{mark}pin\n", "Code\n"])
def test_a_serial_and_a_code_on_one_line(mark, header):
    lines = [f"10020030{n}{mark}{pin}" for n, pin in enumerate(PINS)]
    data = header.format(mark=mark) + "\n".join(lines)

    assert "a serial and a code" in refusal(data)
    expected = [NewCode(pin, f"10020030{n}") for n, pin in enumerate(PINS)]
    assert read(data, split="serial-code").codes == expected
    assert read(data, split="code-serial").codes[0] == NewCode("100200300", PINS[0])
    assert codes(data, split="code-pin")[0] == f"100200300 · PIN: {PINS[0]}"
    assert codes(data, split="whole") == lines


def test_several_codes_on_a_line():
    for data in (f"{A};{B};{C}", f"Here they are:\n{A}, {B}, {C},\nThanks", f"Kod\n{A},{B},{C}"):
        assert codes(data) == THREE
    for data in (f"{A} {B} {C}", f"{A},{B}\n{C},"):
        assert refusal(data)
        assert codes(data, split="codes") == THREE
    assert "several values" in refusal(f"Order;Key\n55;{A} {B}\n56;{C}")


@pytest.mark.parametrize(
    "data",
    [
        f"60 UC\n{A}\n{B}\n325 UC\n{C}",
        f"Netflix\n{A}\n{B}\n\nSpotify\n{C}",
        f"{A}\n{B}\nSteam 100 TL\n{C}",
        f"Steam 50\nKod;Seri\n{A};1\n{B};2\n\nSteam 100\nKod;Seri\n{C};3",
        rows("Code;Denomination", 10, 10, 50),
        f"Steam 10;{A}\nSteam 50;{B}\nSteam 50;{C}",
        rows("Code;SKU", "S-10", "S-10", "S-50"),
        rows("Kod;Tutar", "10 TL", "50 TL", "10 TL"),
        f"STEAM50\n{A}\n{B}\nSTEAM100\n{C}",
        f"[Steam 50]\n{A}\n{B}\n[Steam 100]\n{C}",
        f"{A}\n{B}\n\nUsed:\n{C}",
    ],
    ids=range(11),
)
def test_two_products_in_one_list_are_asked_about(data):
    assert "seems to hold two products" in refusal(data)
    assert codes(data, one_product=True) == THREE


@pytest.mark.parametrize("title", ["Gift 100", "gift-100", "GIFT 100:"])
def test_a_title_that_names_another_product_is_asked_about(title):
    data = f"{title}\n{ABC}"

    assert "Row 1: the title names another of your products, gift-100" in refusal(data, product=2)
    assert codes(data, product=3) == codes(data, product=2, one_product=True) == THREE


def test_a_page_mark_or_the_same_title_again_is_no_second_product():
    assert codes(f"Steam 50\n{A}\nPage 2 of 2\nSteam 50\n{B}\nTotal: 2\n{C}") == THREE


@pytest.mark.parametrize(
    "data",
    [
        f"SKU,Product,Code\ngift-25,x,{A}\nGIFT-100,y,{B}\ngift-25,x,{C}",
        f"Kod;PIN\ngift-25;{A}\ngift-100;{B}\ngift-25;{C}",
        rows("Kod;Ürün", "Gift 25", "Gift 100", "Gift 25"),
        f"gift-25;{A}\ngift-100;{B}\ngift-25;{C}",
    ],
    ids=range(4),
)
def test_each_row_goes_to_the_product_that_it_names(data):
    by_product = read(data, product=None).stock.by_product

    assert by_product == {2: [NewCode(A), NewCode(C)], 3: [NewCode(B)]}
    assert "is another of your products than gift-25" in refusal(data, product=2)


def test_rows_whose_product_is_not_certain():
    told = refusal(rows("Code;SKU", "gift-25", "gift-26", ""), product=None)

    assert "Row 3: you have no product “gift-26”.\nRow 4: the SKU is missing." in told
    assert "No column of SKUs" in refusal(ABC, product=None)
    assert "Row 3: row 2 has the same" in refusal(f"Code;SKU\n{A};card\n{A};gift-25", product=None)
    assert "names your products" in refusal(rows("Code;Ref", "card", "card", "gift-25"))
    assert codes(rows("Code;SKU", *["THEIRS-1"] * 3)) == THREE


@pytest.mark.parametrize("header", ["Security Code", "CVV", "Güvenlik Kodu"])
def test_the_buyer_gets_a_card_and_its_security_code(header):
    found = read(f"Card Number,{header}\n{CARD},048\n{OTHER_CARD},")

    assert (found.codes, found.unusual_rows) == ([NewCode(f"{CARD} · {header}: 048")], [3])


@pytest.mark.parametrize("card", ["Kart No", "Numer karty", "Card Number", "Bon"])
def test_a_card_number_beside_a_pin_is_asked_about(card):
    data = f"{card};PIN\n{CARD};4821\n{OTHER_CARD};9921"

    assert card in refusal(data)
    assert codes(data, column=card) == [f"{CARD} · PIN: 4821", f"{OTHER_CARD} · PIN: 9921"]


def test_no_part_of_a_code_is_dropped_or_mixed_up():
    assert "No header says" in refusal(f"{CARD};4821\n{OTHER_CARD};9921")
    assert "may be a part" in refusal("Email;Password\nanna@example.com;x1\nben@example.com;x2")
    assert "may be a part of the code" in refusal(rows("Code;Secret word", "a", "b", "c"))
    assert "Row 3: row 2 has the same" in refusal(f"Card No;CVV\n{CARD};111\n{CARD};222")
    assert read(f"Kart No;PIN\n{CARD};4821", column="PIN").codes == [NewCode("4821", CARD)]


@pytest.mark.parametrize("header", ["Expire Date", "Valid Till", "Use By", "Exp", "Exp."])
def test_more_names_of_the_expiry(header):
    assert read(f"Code,{header}\n{A},2020-01-31").codes[0].expires_on == date(2020, 1, 31)


@pytest.mark.parametrize(
    "data",
    [
        f"Code;Ablauf\n{A};31.01.2020",
        f"Code;Ablauf\n{A};01/20",
        f"Code;Ablauf\n{A};43861",
        f"{A};2020-01-31",
        workbook(["Code", "Ablauf"], [A, date(2020, 1, 31)]),
    ],
    ids=range(5),
)
def test_a_column_of_dates_with_an_unknown_header_is_asked_about(data):
    assert "holds dates, which may be the expiry" in refusal(data)
    assert read(data, columns={"expiry": "2"}).codes[0].expires_on == date(2020, 1, 31)
    assert read(data, ignored=["2"]).codes == [NewCode(A)]


def test_an_expiry_in_a_title_is_pointed_out():
    [remark] = read(f"Kody ważne do 31.01.2020\n{ABC}").reading.remarks

    assert "Row 1 seems to state an expiry" in remark


def test_the_day_of_purchase_is_not_asked_about():
    assert codes(f"Code;Order date;Price\n{A};2020-01-31;12.50") == [A]


def test_a_cost_in_another_currency_is_refused_wherever_that_is_written():
    book = openpyxl.load_workbook(io.BytesIO(workbook(["Code", "Cost"], [A, 10])))
    book.active["B2"].number_format = '0.00 "€"'
    book.save(formatted := io.BytesIO())

    for data in (
        formatted.getvalue(),
        f"Currency: EUR\nCode;Cost\n{A};10",
        f"Code;Cost\n{A};10\nWaluta: EUR\n{B};10",
        f"Code;Cost;Currency\n{A};10;PLN\n{B};10;EUR",
    ):
        assert "the cost is in EUR" in refusal(data)
    assert read(f"Steam 10 USD\nCode;Cost\n{A};10").codes[0].cost == Decimal(10)


def test_a_code_that_its_row_calls_used_is_held_back():
    for data in (rows("Code;Status", "Unused", "Redeemed", ""), rows("Kod;Used", "no", "yes", "")):
        assert (codes(data), read(data).unusual_rows) == ([A, C], [3])


def test_padded_row_numbers_beside_numeric_serials_and_a_hidden_row():
    lines = [[n, 100200300 + n, code] for n, code in enumerate(THREE, 1)]
    book = openpyxl.load_workbook(io.BytesIO(workbook(["No", "Serial", "Code"], *lines)))
    for cell in book.active["A"]:
        cell.number_format = "000"
    book.active.row_dimensions[3].hidden = True
    book.save(saved := io.BytesIO())

    found = read(saved.getvalue())

    assert found.codes == [NewCode(A, "100200301"), NewCode(C, "100200303")]
    assert found.reading.remarks == ["These rows are hidden in the sheet, and were left out: 3."]
