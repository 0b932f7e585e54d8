from datetime import date
from decimal import Decimal

import pytest

from tests.support.waiting import eventually


@pytest.fixture
def shop(make_shop):
    return make_shop(stock=0)


def importing(shop, tmp_path, text, sku="card"):
    file = tmp_path / "codes.csv"
    file.write_text(text)
    return ["codes", "import", "--tenant", shop.slug, *(["--sku", sku] if sku else []), str(file)]


def test_a_file_is_previewed_added_and_sold(shop, installation, tmp_path):
    shop.add_codes("SOLD-1")
    shop.settled(shop.buy("tx-1"))
    shop.settled(shop.buy("tx-waiting"))
    rows = [
        "Sample stock",
        "Kod;Koszt;Ważny do",
        "000123;45,50;31.12.2099",
        "000123;;",
        "SOLD-1;;",
        "OLD;;1.1.2020",
    ]
    command = importing(shop, tmp_path, "\n".join(rows))

    preview = installation.run(*command, "--preview").stdout
    assert "000123  45.50 PLN  2099-12-31\n" in preview
    assert "Would add 1. Duplicates: 2. Already expired: 1." in preview
    assert shop.sql("SELECT count(*) FROM codes WHERE {mine}") == [(1,)]

    result = installation.json(*command)

    assert result == result | {"added": 1, "duplicates": 2, "expired": 1, "skipped_rows": [1]}
    assert eventually(lambda: shop.all("/orders")[1]["codes"]) == ["000123"]
    stored = shop.sql("SELECT cost, expires_on FROM codes WHERE batch_id = %s", result["batch"])
    assert stored == [(Decimal("45.5"), date(2099, 12, 31))]


def test_a_spoiled_code_refuses_the_whole_file(shop, installation, tmp_path):
    done = installation.run(*importing(shop, tmp_path, "GOOD-1\n1.23457E+18\n"), "--json")

    assert (done.returncode, shop.in_stock()) == (1, 0)
    assert "Row 2: a spreadsheet has spoiled the code" in done.stderr


def test_a_refusal_names_the_flags_that_would_settle_it(shop, installation, tmp_path):
    done = installation.run(*importing(shop, tmp_path, "AAA-1,BBB-1\nAAA-2,BBB-2"))

    assert "Answer with --column code=HEADER" in done.stderr
    assert "--lines" in done.stderr


def test_a_withdrawn_batch_leaves_orders_alone_and_can_be_added_elsewhere(
    shop, installation, tmp_path
):
    shop.post("/products", sku="right", name="Right", price="1")
    batch = installation.json(*importing(shop, tmp_path, "A1\nA2\nA3\nA4"))["batch"]
    paid, abandoned = shop.place(), shop.place()

    result = installation.json("codes", "withdraw", "--tenant", shop.slug, batch)

    assert (result, shop.try_order().status_code) == ({"withdrawn": 2, "sold_or_reserved": 2}, 409)
    shop.settled(shop.pay("tx-1", order=paid))
    shop.expire(abandoned)
    assert (shop.order(paid)["codes"], shop.in_stock()) == (["A1"], 0)
    assert shop.add_codes("A1", "A2", "A3", "A4", sku="right") == {"added": 3, "duplicates": 1}
    listed = installation.json("codes", "batches", "--tenant", shop.slug)
    assert [(batch["sku"], batch["in_stock"], bool(batch["withdrawn_at"])) for batch in listed] == [
        ("card", 0, True),
        ("right", 3, False),
    ]


def test_a_code_leaves_the_shelf_when_its_last_day_is_over(shop):
    shop.add_codes("OLD", "LAST-DAY")

    shop.sql(
        """
        UPDATE codes SET expires_on = current_date
            - (id = (SELECT min(id) FROM codes WHERE {mine}))::int
        WHERE {mine}
        """
    )

    eventually(lambda: shop.in_stock() == 1)
    shop.settled(shop.buy("tx-1"))
    assert shop.all("/orders")[0]["codes"] == ["LAST-DAY"]
