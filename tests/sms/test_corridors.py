"""Corridors, edited one at a time and as a sheet that people have saved their own way."""

import io
from datetime import date
from decimal import Decimal
from pathlib import Path

import openpyxl
import pytest

from services.sms import corridor_sheet, corridors
from services.sms.corridors import Corridor
from services.tables.table_choices import Ambiguous
from tests.support.files.sheets import workbook
from tests.support.shop import Shop
from tests.support.visitors import staff
from tests.support.waiting import at_once

LIST, SHEET = "/console/sms/corridors", "/console/sms/corridors/sheet"
FILES = Path(__file__).with_name("files")
GOLD = "tier_gold"


def add_gold(shop):
    shop.sql("INSERT INTO tiers VALUES (%s, %s, 'Gold', 10)", shop.id, GOLD)
    return shop


@pytest.fixture
def owner(shop):
    return staff(add_gold(shop))


@pytest.fixture(scope="module")
def reader(installation):
    """Reading a sheet changes nothing, so one shop serves them all."""
    shop = add_gold(Shop(installation, stock=0))

    def read(file):
        with shop.scope():
            return corridor_sheet.plan(file.encode() if isinstance(file, str) else file)

    return read


def corridor(prefix, price, cost=None, gold=None, direction="out"):
    own = {GOLD: Decimal(gold)} if gold else {}
    return Corridor(direction, prefix, Decimal(price), cost and Decimal(cost), own)


def stored(shop):
    with shop.scope():
        return list(corridors.every().values())


def add(owner, prefix, price, cost="", gold="", direction="out"):
    fields = {"direction": direction, "prefix": prefix, "price": price, "cost": cost, GOLD: gold}
    return owner.get(f"{LIST}/new").submit("Save", **fields)


def preview(owner, file):
    data, page = file.encode() if isinstance(file, str) else file, owner.get(SHEET)
    return page.submit(page.texts("main form button")[0], files={"file": ("rates.csv", data)})


def test_a_corridor_is_what_a_message_costs_at_each_tier(sms, owner):
    def price():
        return Decimal(sms.message(sms.queue(to="+48600100200"))["price"])

    add(owner, "0048", "0,045", cost="0.0312", gold="0.04")
    assert price() == Decimal("0.045")
    sms.shop.sql("UPDATE customers SET tier_id = %s WHERE {mine}", GOLD)
    assert price() == Decimal("0.04")

    page = owner.get(LIST).follow("To +48")
    assert page.submit("Save").status == 200
    assert corridor("+48", "0.045", "0.0312", "0.04") in stored(sms.shop)
    page.submit("Save", price="0.05", **{GOLD: ""})
    assert price() == Decimal("0.05")

    page.submit("Remove the corridor")
    assert sms.attempt(to="+48600100200").status_code == 422
    assert stored(sms.shop) == [corridor("+1", "1")]


def test_a_corridor_that_cannot_be_added_is_named_and_a_double_click_adds_one(shop, owner):
    assert {page.status for page in at_once([lambda: add(owner, "+48", "1")] * 3)} == {200}

    for prefix, price, name, why in (
        ("48", "2", "prefix", "already a corridor for +48"),
        ("Poland", "1", "prefix", "is not the start of a number"),
        ("+999", "1", "prefix", "does not begin with a country's code"),
        ("+90", "1.250", "price", "could be 1.250 or 1250"),
        ("+90", "-1", "price", "has a minus"),
    ):
        page = add(owner, prefix, price)
        assert why in page.fault(name)
        assert page.typed("prefix") == prefix

    assert stored(shop) == [corridor("+48", "1")]


def test_the_list_is_searched_and_marks_a_loss_and_an_unknown_cost(shop, owner):
    add(owner, "+48", "0.05"), add(owner, "+1242", "0.2", cost="0.1")
    page = add(owner, "+90", "0.02", cost="0.015", gold="0.0149")

    assert page.texts("tbody tr") == [
        "To +1242 Bahamas PLN 0.10 PLN 0.20",
        "To +48 Poland Unknown PLN 0.05",
        "To +90 Below cost Türkiye Gold: PLN 0.0149 PLN 0.015 PLN 0.02",
    ]
    assert page.follow("1 corridor has a price below").texts("tbody a") == ["To +90"]
    for text, found in (("turk", "To +90"), ("+48 600 100 200", "To +48"), ("1", "To +1242")):
        assert owner.get(LIST, params={"q": text}).texts("tbody a") == [found]


def test_the_api_takes_a_cost_and_keeps_it_and_the_tiers_prices(shop, owner):
    add(owner, "+48", "0.05", gold="0.04")
    rate = {"direction": "out", "prefix": "+48"}

    assert shop.post("/rates", **rate, price="0.06")["cost"] is None
    assert Decimal(shop.post("/rates", **rate, price="0.06", cost="0.0075")["cost"]) == Decimal(
        "0.0075"
    )
    shop.post("/rates", **rate, price="0.07")

    assert shop.request("POST", "/rates", json=rate | {"price": 1, "cost": -1}).status_code == 422
    assert stored(shop) == [corridor("+48", "0.07", "0.0075", "0.04")]


def test_a_tier_is_removed_with_its_prices(shop, owner):
    add(owner, "+48", "0.05", gold="0.04")

    owner.get(f"/console/tiers/{GOLD}").submit("Remove")

    assert shop.sql("SELECT FROM tiers WHERE {mine}") == []
    assert stored(shop) == [corridor("+48", "0.05")]


def test_an_export_imported_unchanged_changes_nothing(shop, owner):
    add(owner, "+", "1.2550", cost="0.000001", gold="1250")
    add(owner, "+1242", "0.0075"), add(owner, "+48", "0", cost="0", direction="in")
    shop.post("/rates", direction="out", prefix="+999123456789012", price="1")

    for language in ("en", "tr", "pl"):
        for kind in ("csv", "xlsx"):
            exported = owner.get(f"{LIST}.{kind}?lang={language}").response.content
            page = preview(owner, exported)
            assert page.texts(".figure") == ["0", "0", "4"], (language, kind)
            assert not page.html.select("main .notice")

    row = openpyxl.load_workbook(io.BytesIO(exported)).active[3]
    assert [cell.value for cell in row] == ["out", "+1242", "Bahamy", None, 0.0075, None]


def test_a_sheet_is_previewed_and_applied_once_confirmed(shop, owner):
    add(owner, "+48", "0.05", cost="0.03", gold="0.04"), add(owner, "+1", "0.01")
    before = stored(shop)

    page = preview(owner, "Prefix;Cost;Price;Gold\n48;;0,5;\n90;0,02;0,0175;0,017")

    assert page.texts(".changes li") == [
        "List price: PLN 0.05 → PLN 0.50 Large change",
        "Gold: PLN 0.04 → the list price",
        *("Cost: PLN 0.02", "List price: PLN 0.0175", "Gold: PLN 0.017"),
    ]
    assert "1 corridor has a price below its cost" in page
    assert stored(shop) == before
    assert {answer.status for answer in at_once([lambda: page.submit("Apply")] * 3)} == {200}
    assert stored(shop) == [
        corridor("+1", "0.01"),
        corridor("+48", "0.5", "0.03"),
        corridor("+90", "0.0175", "0.02", "0.017"),
    ]


def test_nothing_is_applied_from_an_outdated_preview_or_a_sheet_with_a_fault(shop, owner):
    add(owner, "+48", "0.05")
    page = preview(owner, "Prefix,Price\n48,0.06")
    shop.post("/rates", direction="out", prefix="+48", price="0.07")

    assert page.submit("Apply").status == 409
    assert "Row 3" in preview(owner, "Prefix,Price\n48,0.06\n90,cheap")
    assert "such as “Prefix” and “Price”" in preview(owner, "48,0.06\n90,0.02")
    assert stored(shop) == [corridor("+48", "0.07")]


@pytest.mark.parametrize(
    "file",
    [
        "Prefix,Cost,Price\n+48,0.0312,0.045\n+1 242,0.008,0.0125",
        "Cennik SMS\n\nKraj;Prefiks;Koszt;Cena (zł)\nPolska;0048;0,0312;0,045 zł\n"
        "Bahamy;1242;0,008;0,0125\nRazem;;;0,0575".encode("cp1250"),
        "FİYAT\tMALİYET\tÖN EK\tYÖN\n0,045\t0,0312\t'+48\tGiden\n"
        "0,0125\t8E-03\t+1-242\tgiden.".encode("utf-16"),
        'Dial code,Buy price,Rate\n48.0,.0312,0.0450\n="+1242",0.008,1.25E-02\n48,0.0312,0.045',
        workbook(["Prefix", "Cost", "Price"], [48, 0.0312, 0.015 * 3], [1242.0, 0.008, "0,0125"]),
    ],
    ids=["clean", "polish", "turkish", "through a spreadsheet", "workbook"],
)
def test_a_sheet_is_read_as_people_save_it(reader, file):
    plan = reader(file)

    assert plan.faults == []
    assert [change.corridor for change in plan.changed] == [
        corridor("+48", "0.045", "0.0312"),
        corridor("+1242", "0.0125", "0.008"),
    ]


@pytest.mark.parametrize(
    ("file", "fault"),
    [
        ("Prefix;Price\n48601 48602;1", "looks like several prefixes"),
        ("Prefix;Price\n+48 / 49;1", "looks like several prefixes"),
        ("Prefix;Price\n4,86E+10;1", "looks like the result of a calculation"),
        (workbook(["Prefix", "Price"], [1 - 242, 1]), "looks like the result of a calculation"),
        (workbook(["Prefix", "Price"], [date(2026, 1, 24), 1]), "is a date"),
        ("Prefix;Price\nPL;1", "is not the start of a number"),
        ("Prefix;Price\n999;1", "does not begin with a country's code"),
        ("Prefix;Price\n;1", "the prefix is missing"),
        ("Prefix;Price\n48601-48609;1", "looks like a range"),
        ("Country code;Prefix;Price\n48;601;1\n;501;1", "may or may not include"),
        ("Prefix;Cost\n48;1", "needs a list price"),
        ("Prefix;Price\n48;1\n+48;2", "has other prices in row 2"),
        ("Prefix;Price;Direction\n48;1;both", "is no direction"),
        ("Prefix;Price\n48;1,250", "could be 1.250 or 1250"),
        ("Prefix;Price;Currency\n48;1;EUR\n90;1;zł\n49;1;", "the prices are in EUR"),
        ("Prefiks;Cena;Waluta\n48;1;$\n90;1;pln", "the prices are in USD"),
        ("Prefix,Cost,Price\n48,0,03,0,05", "more cells than the header"),
    ],
    ids=lambda value: value if isinstance(value, str) else "workbook",
)
def test_a_row_that_could_be_misread_is_named(reader, file, fault):
    [found] = reader(file).faults

    assert fault in found


@pytest.mark.parametrize("name", ["in-euro", "price-per-sms"])
def test_a_currency_in_a_title_or_a_header_is_refused(reader, name):
    [fault] = reader((FILES / f"corridors-{name}.csv").read_bytes()).faults

    assert "the prices are in EUR" in fault


@pytest.mark.parametrize(
    "file",
    [
        (FILES / "corridors-code-and-prefix.csv").read_bytes(),
        "Kierunkowy;Prefiks;Cena\n+48;601;1\n+48;0501;1",
        "Country code;Prefix;Price\nPL;601;1\nPL;+48501;1",
        "Country code;Prefix;Price\n48;48601;1\n48;48501;1",
        "CC;NDC;Price\n48;601;1\n48;501;1",
        "Kraj;Prefiks;Cena\nPolska;601;1\nPL;501;1",
        "Country;Prefix;Price\nPolonya;601;1\n48;501;1",
        "Country;Prefix;Price\nPoland;48601;1\nGermany;48501;1",
        "Country code;Price\n48601;1\n48501;1",
    ],
)
def test_a_country_code_in_its_own_column_begins_the_prefix(reader, file):
    assert [row.corridor.prefix for row in reader(file).changed] == ["+48601", "+48501"]


def test_a_prefix_that_may_include_its_country_code_is_named(reader):
    [fault] = reader("Country code;Prefix;Price\n48;601;1\n48;48501;1").faults

    assert fault.startswith("Row 3: Prefix: “48501” may or may not include")


@pytest.mark.parametrize(("word", "label"), [("inbound", "Direction"), ("EUR/SMS", "Currency")])
def test_an_unknown_column_of_directions_or_currencies_is_asked_about(reader, word, label):
    assert reader("Prefix;Price;Kind;Unit\n48;1;outbound;PLN/SMS").faults == []
    with pytest.raises(Ambiguous, match=f"“Kind” is not read. Choose “{label}”"):
        reader(f"Prefix;Price;Kind\n48;1;{word}")


def test_a_new_rate_beside_the_rate_is_asked_about(reader):
    with pytest.raises(Ambiguous, match="“New rate” is not read"):
        reader("Prefix;Rate;New rate\n48;0,1;0,2")


@pytest.mark.parametrize("title", ["Cena w PLN", "Price in PLN", "Rate in PLN"])
def test_a_price_in_the_shops_currency_needs_no_question(reader, title):
    [row] = reader(f"Prefix;{title}\n48;0,1").changed

    assert row.corridor == corridor("+48", "0.1")


@pytest.mark.parametrize(
    "words",
    [
        "Ceny w groszach",
        "Fiyatlar kuruş cinsindendir",
        "Prices in cents",
        "Price per 1,000 SMS",
        "Cena za 1000 szt.",
        "1000 SMS başına fiyat",
        "Rates (PLN/1000)",
        "Ceny w tys. zł",
    ],
)
def test_a_title_or_a_note_with_another_unit_is_refused(reader, words):
    rows = ["Prefix;Price", "48;5", "90;6"]
    for at in (0, 2, 3):
        with pytest.raises(Ambiguous, match="states another unit") as refused:
            reader("\n".join([*rows[:at], words, *rows[at:]]))
        assert str(refused.value).startswith(f"Row {at + 1}: “{words}”")


@pytest.mark.parametrize(
    "title",
    ["Valid from 01/10", "Up 5 per cent", "Rounded to cents", "Pakiet za 100 zł", "Price per SMS"],
)
def test_a_title_that_names_no_unit_is_passed(reader, title):
    [change] = reader(f"{title}\nPrefix;Price\n48;5").changed
    assert change.corridor.price == 5


@pytest.mark.parametrize(
    "column",
    [
        "Status;Open;Blocked",
        "Durum;aktif;pasif",
        "Uwagi;;nieaktywny",
        "Active;yes;no",
        "Status;1;0",
    ],
)
def test_a_corridor_that_its_row_calls_closed_is_asked_about(reader, column):
    title, usual, closed = column.split(";")
    sheet = f"Prefix;Price;{title}\n48;5;{usual}\n"
    assert [change.corridor.price for change in reader(sheet).changed] == [5]
    with pytest.raises(Ambiguous, match=f"“{closed}” or the like in these rows: 3"):
        reader(sheet + f"90;6;{closed}")


@pytest.mark.parametrize("header", ["Price per 1000 SMS", "Cena w groszach", "Fiyat (kuruş)"])
def test_a_header_with_another_unit_is_named_as_the_cause(reader, header):
    with pytest.raises(Ambiguous) as refused:
        reader(f"Prefix;{header}\n48;5")
    assert str(refused.value).startswith(f"Row 1: “{header}” states another unit")
