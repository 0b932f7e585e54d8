"""What is held back or asked about, on the page, on the command line and in the API."""

import io

import openpyxl
import pytest

from models import db
from services.stock import imports
from tenants.scope import current_vault
from tests.support import buying
from tests.support.files.stock_imports import figures, finished, paste
from tests.support.visitors import staff, stranger

A, B, C = THREE = ["AB12-CD34-EF56", "GH78-JK90-LM12", "NP34-QR56-ST78"]
ABC = "\n".join(THREE)
CARD = "6034123456789012"
BY_SKU = f"SKU,Product,Code\ncard,Cheap,{A}\ndear,Dear,{B}\ncard,Cheap,{C}"
AGAIN = "Read the file again"


@pytest.fixture
def shop(make_shop):
    return make_shop(stock=0)


@pytest.fixture
def owner(shop):
    return staff(shop)


@pytest.fixture
def command(shop, tmp_path):
    def arguments(text, *options, name="import"):
        (file := tmp_path / "codes.csv").write_text(text)
        return ["codes", name, "--tenant", shop.slug, str(file), *options]

    return arguments


def test_the_page_adds_a_line_that_was_held_back_only_if_it_is_ticked(shop, owner):
    preview = paste(owner, f"Hello,\nREF-2026-001\n{ABC}")
    assert preview.texts(".items li") == ["Row 2 REF-2026-001", "Row 1 Hello"]
    result = preview.submit("Add 3 codes")
    assert "3 codes were added" in result
    assert "held back and not added: 2." in result

    again = paste(owner, f"Hello,\nREF-2026-001\n{ABC}")
    assert "Tick the codes" in again.submit("Add the ticked codes")
    assert "1 code was added" in again.submit("Add the ticked codes", rows="2")


def test_the_command_and_the_api_hold_a_line_back_until_it_is_confirmed(
    shop, installation, command
):
    importing = command(f"REF-2026-001\n{ABC}", "--sku=card")
    result = installation.json(*importing)
    assert (result["added"], result["unusual_rows"]) == (3, [1])
    assert "held back and NOT added" in installation.run(*importing, "--json").stderr
    assert "held back and NOT added" in installation.run(*importing).stdout
    assert "Row 2 is not among" in installation.run(*importing, "--add-row=2").stderr
    result = installation.json(*importing, "--add-row=1")
    assert (result["added"], result["unusual_rows"]) == (1, [])

    assert shop.add_codes(*THREE, "REF-2026-002") == {"added": 1, "duplicates": 3}


def test_the_page_stocks_several_products_from_one_file(shop, owner):
    shop.post("/products", sku="dear", name="Dear", price="500")

    refused = paste(owner, BY_SKU, sku="card")
    assert "Row 3: “dear” is another of your products" in refused.fault("codes")
    preview = refused.submit("Show the preview", sku="*")
    assert [row.split()[-2:] for row in preview.texts(".share")] == [["card", "2"], ["dear", "1"]]
    assert "Several products" in owner.get("/console/stock")
    result = preview.submit("Add 3 codes")

    assert (figures(result)[0], len(result.texts("tbody tr"))) == ("3", 2)
    assert (shop.in_stock(), shop.in_stock("dear")) == (2, 1)


def test_the_command_stocks_several_products_only_without_a_sku(shop, installation, command):
    shop.post("/products", sku="dear", name="Dear", price="500")

    assert installation.run(*command(BY_SKU, "--sku=card")).returncode == 1
    assert shop.sql("SELECT FROM batches WHERE {mine}") == []
    result = installation.json(*command(BY_SKU))

    assert [(one["sku"], one["added"]) for one in result["batches"]] == [("card", 2), ("dear", 1)]
    assert (result["added"], shop.in_stock(), shop.in_stock("dear")) == (3, 2, 1)


def test_the_buyer_gets_every_part_and_the_card_is_known_by_its_number(
    shop, owner, installation, command, smtp
):
    smtp.attach(shop)
    question = paste(owner, f"Kart No;PIN\n{CARD};4821\n{CARD[:-1]}3;9921")
    assert "could hold the code" in question
    question.submit(AGAIN).submit("Add 2 codes")

    page = buying.bought(shop, stranger(shop))

    whole = f"{CARD} · PIN: 4821"
    assert whole in page
    assert whole in page.follow("Download as text").response.text
    book = page.visitor.get(f"{page.path}/codes.xlsx").response.content
    assert openpyxl.load_workbook(io.BytesIO(book)).active["C2"].value == whole
    assert f"    {whole}" in smtp.mail().text.splitlines()
    assert shop.all("/orders")[0]["codes"] == [whole]
    assert shop.add_codes(CARD, f"{CARD} · Şifre: 4821") == {"added": 0, "duplicates": 2}
    listed = command(f"{CARD[:-1]}3", name="withdraw-file")
    assert installation.json(*listed)["withdrawn"] == 1
    assert shop.add_codes(f"{CARD[:-1]}3 · PIN: 9921")["added"] == 0


def test_a_choice_of_columns_is_remembered_for_the_page_and_the_command(
    shop, owner, installation, command
):
    text = f"Code;Ablauf\n{A};31.12.2099\n{B};31.01.2020"
    refused = installation.run(*command(text, "--sku=card"))
    assert (refused.returncode, "--column expiry=HEADER" in refused.stderr) == (1, True)

    paste(owner, text).submit(AGAIN, **{"table-column-1": "expiry"}).submit("Add 1 code")

    later = paste(owner, text.replace(A, C))
    assert "as you chose for an earlier file" in later
    assert figures(later.submit("Add 1 code")) == ["1", "0", "1"]
    assert installation.json(*command(text, "--sku=card"))["expired"] == 1


def test_a_choice_that_was_not_previewed_is_not_confirmed(shop, owner):
    preview = paste(owner, f"Code;Token\n{A};T77")

    page = preview.submit("Add 1 code", cost="5", **{"table-column-1": "pin"})

    assert (shop.in_stock(), page.typed("cost")) == (0, "5.00")
    assert page.texts(".first-codes code") == [f"{A} · Token: T77"]


def test_the_questions_about_codes_have_answers_on_the_page_and_the_command(
    shop, owner, installation, command
):
    pairs = "100200301:4821773190561234\n100200302:9921773190565678"
    titled = f"60 UC\n{A}\n325 UC\n{B}"
    zeros = "4821773190561230\n9921773190565670"

    for text, answer, option in (
        (pairs, {"split": "serial-code"}, ["--split", "serial-code"]),
        (titled, {"one_product": "y"}, ["--one-product"]),
        (zeros, {"exact_numbers": "y"}, ["--exact-numbers"]),
    ):
        assert option[0] in installation.run(*command(text, "--sku=card")).stderr
        preview = paste(owner, text).submit(AGAIN, **answer)
        assert "2 codes were added" in preview.submit("Add 2 codes")
        assert installation.json(*command(text, "--sku=card", *option))["duplicates"] == 2


def test_a_withdrawn_batch_comes_back_only_on_request(shop, owner, installation, command):
    def withdraw():
        owner.get("/console/stock").follow("Withdraw").submit("Withdraw the batch")
        assert shop.in_stock() == 0

    shop.add_codes(*THREE)
    withdraw()
    preview = paste(owner, ABC)
    assert figures(preview) == ["0", "0", "0", "3"]
    assert "3 codes were added" in preview.submit("Add the ticked codes", withdrawn="y")

    withdraw()
    result = installation.json(*command(ABC, "--sku=card"))
    assert (result["added"], result["duplicates"], result["withdrawn"]) == (0, 0, 3)
    assert installation.json(*command(ABC, "--sku=card", "--add-withdrawn"))["added"] == 3

    withdraw()
    assert shop.add_codes(*THREE) == {"added": 3, "duplicates": 0}

    withdraw()
    shop.post("/products", sku="right", name="Right", price="1")
    assert installation.json(*command(ABC, "--sku=right"))["added"] == 3


def test_a_preview_that_an_earlier_version_stored_can_be_confirmed(shop, owner):
    page = paste(owner, "A1")
    rows = '{"count": 0, "first": []}'
    preview = f"""{{"sheets": [], "columns": [["B1"]], "is_text": true, "found": {{
        "columns": {{"code": 0}}, "first_codes": [["B1", null, null, null]], "total": 1, "added": 1,
        "duplicates": 0, "expired": 0, "without_cost": 1, "highest_cost": null,
        "skipped": {rows}, "unusual": {rows}}}}}"""
    with shop.scope():
        stored, seal = imports.get(page.path.rpartition("/")[2]), current_vault().seal
        stored.sealed_preview = seal(preview, "import preview")
        stored.sealed_codes = seal('[["B1", null, null, null]]', "import codes")
        db.session.commit()

    assert "1 code was added" in finished(owner.get(page.url).submit("Add 1 code"))
    assert shop.add_codes("B1")["duplicates"] == 1
