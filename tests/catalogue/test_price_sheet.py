"""Prices exported as a sheet, and imported as people save it."""

import csv
import io
import unicodedata
from datetime import date
from decimal import Decimal
from pathlib import Path

import openpyxl
import pytest

from services.catalogue import price_import
from services.tables.table_choices import Ambiguous, Choices
from tests.support.files.sheets import workbook
from tests.support.visitors import staff
from tests.support.waiting import at_once

FILES = Path(__file__).with_name("files")
SHEET = "/console/products/prices"
AWKWARD = [
    ("007", '=HYPERLINK("x")', "1.255"),
    ("7", "Çiçek; Łódź | 1,5", "1250"),
    ("1E5", "-50% _x000D_", "0.004"),
    ("MAR-1", "100 zł", "0"),
    ("CARD", "'quoted  twice\u200b", "999999999999.123456"),
    ("total", '="7"', "12.5"),
    ("MARKUP", "<r><b&</r>", "3"),
]


@pytest.fixture
def owner(shop):
    """Its tier Gold has a price of its own for the card: 40."""
    shop.sql("INSERT INTO tiers VALUES (%s, 'tier_gold', 'Gold', 10)", shop.id)
    shop.sql(
        "INSERT INTO tier_prices SELECT tenant_id, id, 'tier_gold', 40 FROM products WHERE {mine}"
    )
    return staff(shop)


def preview(owner, file):
    data = file.encode() if isinstance(file, str) else file
    # The button is found by its place, since the page may be in any language.
    page = owner.get(SHEET)
    return page.submit(page.texts("main form button")[0], files={"file": ("prices.csv", data)})


def catalogue(shop):
    found = shop.sql(
        """
        SELECT sku, name, category, price, (SELECT price FROM tier_prices WHERE product_id = p.id)
        FROM products p WHERE {mine}
        """
    )
    return {sku: tuple(rest) for sku, *rest in found}


@pytest.fixture
def awkward(shop, owner):
    for sku, name, price in AWKWARD:
        shop.post("/products", sku=sku, name=name, price=price)
    for name in ("Price", "Bayi EUR"):
        owner.get("/console/tiers").submit("Add the tier", name=name, percent_off="20")


@pytest.mark.usefixtures("awkward")
@pytest.mark.parametrize("language", ["en", "tr", "pl"])
@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_an_export_imported_unchanged_changes_nothing(owner, language, kind):
    exported = owner.get(f"{SHEET}.{kind}?lang={language}").response.content

    page = preview(owner, exported)

    assert page.texts(".figure") == ["0", "0", str(len(AWKWARD) + 1)]
    assert not page.html.select("main .notice")


@pytest.mark.usefixtures("awkward")
def test_a_workbook_holds_text_as_text_and_prices_as_numbers(owner):
    book = openpyxl.load_workbook(io.BytesIO(owner.get(f"{SHEET}.xlsx").response.content))
    rows = {row[0].value: row for row in book.active.iter_rows(min_row=2)}

    assert rows.keys() == {"card", *(sku for sku, _name, _price in AWKWARD)}
    assert {cell.data_type for row in rows.values() for cell in row[:2]} == {"s"}
    assert [cell.value for cell in rows["card"]] == [
        *("card", "Card", None, 50, 40, None, None),
        *(None, None, None, "yes", None, None),
    ]


@pytest.mark.usefixtures("awkward")
@pytest.mark.parametrize(
    ("language", "separator", "price"), [("en", ",", "50.00"), ("pl", ";", "50,00")]
)
def test_a_csv_file_suits_the_readers_excel_and_runs_nothing(owner, language, separator, price):
    data = owner.get(f"{SHEET}.csv?lang={language}").response.content
    lines = csv.reader(io.StringIO(data.decode("utf-8-sig")), delimiter=separator)
    rows = {sku: rest for sku, *rest in lines}

    assert data.startswith(b"\xef\xbb\xbf")
    assert rows["card"][2] == price
    assert rows['="007"'][0] == '\'=HYPERLINK("x")'
    assert rows['="MAR-1"'][0] == '="100 zł"'
    assert '="1E5"' in rows


@pytest.mark.parametrize(
    "file",
    [
        'sku,price,gold\ncard,"1,250.50",39.9',
        "Fiyat listesi\n\nGOLD;NOT;LİSTE FİYATI;STOK KODU\n\n39,90;x;1.250,50;CARD\n;;9;Toplam",
        "Cennik;;\nSKU;Cena (zł);Poziom: Gold\nGry;;\ncard;1 250,50 zł;39,9\n".encode("cp1250"),
        "Kod produktu\tPrice EUR\tPrice PLN\tGold price\ncard\t9\t1250.5\t39.9".encode("utf-16"),
        workbook(["Prices"], [], [None, "SKU", "Price", "Gold"], [None, "card", 1250.5, "39,90"]),
    ],
    ids=["english", "turkish", "polish", "utf-16", "workbook"],
)
def test_a_sheet_is_read_as_people_save_it_and_applied_once_confirmed(shop, owner, file):
    page = preview(owner, file)
    assert page.texts(".changes li") == [
        "List price: PLN 50.00 → PLN 1,250.50 Large change",
        "Gold: PLN 40.00 → PLN 39.90",
    ]
    assert catalogue(shop) == {"card": ("Card", None, 50, 40)}

    assert "is applied" in page.submit("Apply")
    assert catalogue(shop) == {"card": ("Card", None, Decimal("1250.5"), Decimal("39.9"))}


def test_an_empty_tier_cell_removes_its_price_and_other_empty_cells_change_nothing(shop, owner):
    page = preview(owner, "SKU;Name;Category;Price;Gold\ncard;;;;")

    assert page.texts(".changes li") == ["Gold: PLN 40.00 → the tier's percentage"]
    page.submit("Apply")
    assert catalogue(shop) == {"card": ("Card", None, 50, None)}


def test_decomposed_letters_are_the_same_name_and_the_same_sku(shop, owner):
    shop.post("/products", sku="żółć", name="Çiçek", price="5")

    page = preview(owner, unicodedata.normalize("NFD", "SKU;Name;Price\nżółć;Çiçek;5"))

    assert "Nothing to change" in page


def test_a_first_tier_price_far_from_the_list_price_is_marked(shop, owner):
    shop.post("/products", sku="gift", name="Gift", price="50")

    page = preview(owner, workbook(["SKU", "Gold"], ["gift", 0.1]))

    assert page.texts(".changes .badge") == ["Large change"]


def test_an_unknown_sku_with_a_name_and_a_price_is_a_new_product(shop, owner):
    page = preview(owner, "SKU;Name;Category;Price;Gold\n008;Gift;Gry;5;4\nb;'-50%;GRY;6;")

    assert page.texts("td .badge") == ["New product"] * 2
    page.submit("Apply")
    assert catalogue(shop) == {
        "card": ("Card", None, 50, 40),
        "008": ("Gift", "Gry", 5, 4),
        "b": ("-50%", "Gry", 6, None),
    }
    assert len(owner.get("/console/products?q=gry").texts("tbody tr")) == 2


def test_each_fault_is_named_by_its_row_and_nothing_can_be_applied(shop, owner):
    shop.post("/products", sku="007", name="Bond", price="7")
    rows = {
        "card;;60": None,
        "card;;61": "in row 2 too",
        "typo;;5": "needs a name and a list price",
        "7;Bond;8": "there is 007",
        "1,23457E+18;Long;8": "has turned the SKU",
        "a b;Spaced;8": "cannot be a SKU",
        ";Nameless;8": "SKU is missing",
        "c;Tiny;0.0040": "would be free",
        "d;Dollars;$5": "not an amount",
        "f;Split;12;50": "more cells",
        f"g;{'x' * 201};5": "more than 200",
    }

    page = preview(owner, "SKU;Name;Price\n" + "\n".join(rows))

    expected = [(number, why) for number, why in enumerate(rows.values(), start=2) if why]
    assert page.status == 422
    for fault, (number, why) in zip(page.texts("[role=alert] li"), expected, strict=True):
        assert fault.startswith(f"Row {number}:")
        assert why in fault
    assert "Apply" not in page


@pytest.mark.parametrize(
    ("file", "why"),
    [
        ("SKU;Price\ncard;1.250", "could be"),
        ("SKU,Price,Gold\ncard,12,50,", "more cells"),
        (workbook(["SKU", "Price"], ["card", date(2027, 5, 12)]), "is a date"),
        (workbook(["SKU", "Name", "Price"], [date(2027, 3, 1), "Gift", 5]), "has turned the SKU"),
        ("SKU;Price (EUR)\ncard;12", "are in EUR"),
        ("SKU;Price;List price\ncard;12;13", "mean the same"),
        ("card;12", "No header"),
        ("SKU;Price", "no rows"),
        ("", "not empty"),
        (b"PK\x03\x04 cut short", "damaged"),
        ("SKU;Price\n" + "card;1\n" * (price_import.MAX_ROWS + 1), "more than 10,000 rows"),
        ("x" * (price_import.MAX_MIB * 2**20 + 1), "larger than 8 MB"),
    ],
    ids=lambda value: value if len(value) < 25 else "file",
)
def test_a_file_that_could_be_misread_is_refused_with_the_cause(owner, file, why):
    page = preview(owner, file)

    assert page.status == 422
    assert why in page


def test_only_what_was_previewed_is_applied(shop, owner):
    page = preview(owner, "SKU;Price\ncard;60")
    shop.request("PATCH", "/products/card", json={"price": "55"})

    page = page.submit("Apply")

    assert (page.status, page.texts(".changes li")) == (409, ["List price: PLN 55.00 → PLN 60.00"])
    assert catalogue(shop)["card"][2] == 55


def test_a_double_click_applies_a_sheet_once(shop, owner):
    page = preview(owner, "SKU;Name;Price\ncard;;60\ngift;Gift;5")

    answers = at_once([lambda: page.submit("Apply")] * 4)

    assert {answer.path for answer in answers} == {"/console/products"}
    assert shop.sql("SELECT action FROM activity WHERE {mine} AND action ^@ 'pr' ORDER BY seq") == [
        ("product.changed",),
        ("prices.imported",),
    ]


def test_a_sheet_that_fails_halfway_changes_nothing(shop, owner):
    page = preview(owner, "SKU;Name;Price;Gold\ncard;;60;40\ngift;Gift;5;4")

    with shop.sabotaged("tier_prices"):
        page.submit("Apply")

    assert catalogue(shop) == {"card": ("Card", None, 50, 40)}


def test_a_long_preview_is_paged_and_applied_whole(shop, owner):
    page = preview(owner, "SKU;Name;Price\n" + "".join(f"p{n};P;5\n" for n in range(201)))

    page = page.submit("Next")

    assert len(page.texts("tbody tr")) == 1
    page.submit("Apply")
    assert len(catalogue(shop)) == 202


@pytest.mark.parametrize(
    ("name", "added"),
    [
        ("iso-8859-2", {"A1": ("Książka śląska", None, 49, None)}),
        ("whole-zloty", {"A1": ("Żółw", None, 49, None), "A2": ("Gra", None, 1299, None)}),
        ("kdv-dahil", {"A1": ("Bir", None, Decimal("10.5"), None)}),
    ],
)
def test_a_suppliers_own_sheet_is_read(shop, owner, name, added):
    preview(owner, (FILES / f"prices-{name}.csv").read_bytes()).submit("Apply")

    assert catalogue(shop) == {"card": ("Card", None, 50, 40)} | added


def test_a_currency_in_a_column_of_its_own_is_refused(owner):
    page = preview(owner, (FILES / "prices-in-usd.csv").read_bytes())

    assert (page.status, "Row 2: the prices are in USD" in page) == (422, True)


@pytest.mark.parametrize(
    ("file", "why"),
    [
        ("SKU;Price;Kur\ncard;10;USD", "“Kur” is not read. Choose “Currency”"),
        ("SKU;Price;\n" + "card;10;zł\n" * 300 + "x;10;€", "“3” is not read. Choose “Currency”"),
        ("SKU;Price;Waluta ceny\ncard;10;EUR", "the prices are in EUR"),
        ("SKU;Price\ncard;10\n\nAll prices in EUR;\nThank you", "the prices are in EUR"),
        ("SKU;Price\ncard;10\nWaluta:;EUR", "the prices are in EUR"),
        ("SKU;Name;Cena netto\ncard;Card;10", "“Cena netto” is not read. Choose “List price”"),
        ("SKU;Price;New price\ncard;50;60", "“New price” is not read"),
    ],
    ids=lambda value: value[:25],
)
def test_a_currency_or_a_price_is_not_passed_over(owner, file, why):
    page = preview(owner, file)

    assert (page.status, why in page) == (422, True)


def test_a_sheets_name_states_its_currency_until_the_user_says_otherwise(shop, owner):
    book = openpyxl.load_workbook(io.BytesIO(workbook(["SKU", "Price"], ["card", 10])))
    book.active.title = "Steam USD"
    book.save(file := io.BytesIO())

    page = preview(owner, file.getvalue())

    assert "the prices are in USD" in page
    page.submit("Read the file again", **{"table-currency": "PLN"}).submit("Apply")
    assert catalogue(shop)["card"][2] == 10


def test_columns_that_could_not_change_a_price_are_no_question(owner):
    file = "SKU;Cena netto;Cena brutto;Cena zakupu;Kur;Value\ncard;10;12,30;8;zł;10 USD\nSTEAM-USD"

    assert "→ PLN 12.30 " in preview(owner, file)


def test_a_price_is_what_its_cell_shows(owner):
    def shown_as(code):
        book = openpyxl.load_workbook(io.BytesIO(workbook(["SKU", "Price"], ["card", 9.99 * 1.1])))
        book.active["B2"].number_format = code
        book.save(file := io.BytesIO())
        return preview(owner, file.getvalue())

    assert "→ PLN 10.99 " in shown_as("0.00")
    assert "the prices are in EUR" in shown_as('0.00 "€"')


def test_columns_are_shown_and_chosen_and_the_shop_remembers_them(shop, neighbour, owner):
    file = "Artikel;Preis;Notiz\ncard;{};x".format
    page = preview(owner, file(60))
    assert page.status == 422
    assert page.texts("#reading .hint") == ["card", "60", "x"]

    page = page.submit("Read the file again", **{"table-column-0": "sku", "table-column-1": "sku"})
    assert "mean the same" in page
    page = page.submit("Read the file", **{"table-column-0": "sku", "table-column-1": "price"})
    assert page.texts("[name^=table-column] [selected]") == ["SKU", "List price", "Not read"]
    assert page.submit("Apply", **{"table-column-1": "tier_gold"}).status == 409
    page.submit("Apply")

    page = preview(owner, file(70))
    assert page.texts(".changes li") == ["List price: PLN 60.00 → PLN 70.00"]
    assert "as you chose for an earlier file" in page
    assert preview(staff(neighbour), file(70)).status == 422


def test_an_inactive_row_is_imported_only_once_its_column_is_left_out(shop):
    data = b"SKU;Name;Price;Status\nnew;New;5;inactive"
    with shop.scope():
        with pytest.raises(Ambiguous, match="“inactive” or the like in these rows: 2"):
            price_import.plan(data)
        plan = price_import.plan(data, Choices(ignored=["Status"]))
    assert [change.sku for change in plan.changed] == ["new"]
    assert "An import closes nothing" in plan.reading.remarks[0]
