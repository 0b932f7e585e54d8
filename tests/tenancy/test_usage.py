"""Each tenant's monthly usage shows on the command line, on the page and as a sheet."""

import csv
import io
from datetime import UTC, datetime
from decimal import Decimal

import openpyxl
import pytest

from services.tenancy.usage import Month
from tests.support.carriers import StandardCarrier
from tests.support.operators import operator
from tests.support.shop import Shop, unique
from tests.support.texting import Texting

MONTH, NAME = "2021-12", '=HYPERLINK("x") Çiçek'
FIGURES = {
    "orders": 2,
    "sales": "100.00",
    "returned": "12.50",
    "net_sales": "87.50",
    "sms_sales": "2.045",
    "segments_out": 2,
    "segments_in": 1,
    "events": 5,
    "own_events": 2,
}
_TIMES = {"ledger": "posted_at", "events": "received_at", "messages": "billed_at"}


def move(shop, to):
    """All that it has done today. The ledger refuses changes unless its trigger is off."""
    moves = "".join(
        f"UPDATE {table} SET {at} = '{to}' WHERE {{mine}} AND {at} > now() - interval '1 day';"
        for table, at in _TIMES.items()
    )
    shop.sql(f"SET LOCAL session_replication_role = replica; {moves}")
    shop.installation.sql("UPDATE tenants SET created_at = '2021-11-01Z' WHERE id = %s", shop.id)


@pytest.fixture(scope="module")
def shops(installation):
    live = Shop(installation, name=NAME, live=True)
    live.settled(live.buy("tx-before")), move(live, "2021-11-30 23:59:59.999999Z")
    signed = live.success("tx-1", sku="card", email="anna@example.com")
    live.settled(live.send(signed)), live.hook(signed), move(live, "2021-12-01 00:00:00Z")
    live.settled(live.buy("tx-2"))
    live.post("/refunds", unique(), order=live.all("/orders")[-1]["id"], to="wallet", amount="12.5")
    with StandardCarrier() as carrier:
        sms = Texting(live, carrier)
        live.post("/rates", direction="in", prefix="+1", price="0.045")
        sms.report(sms.send(text="x" * 161), "delivered"), sms.receive("hi")
    move(live, "2021-12-31 23:59:59.999999Z")
    live.settled(live.buy("tx-after")), move(live, "2022-01-01 00:00:00Z")

    test, drill = Shop(installation, currency="JPY", price="500"), Shop(installation)
    test.settled(test.buy("tx-1")), move(test, "2021-12-15Z"), move(drill, "2021-12-15Z")
    installation.sql(
        "UPDATE tenants SET is_drill = true, suspended_at = now() WHERE id = %s", drill.id
    )
    return live, test, drill


def test_a_month_has_what_happened_in_it_and_nothing_else(installation, shops):
    report = installation.json("usage", "--month", MONTH)

    live, test, drill = report["tenants"]
    assert (report["month"], report["complete"]) == (MONTH, True)
    about = {"month": MONTH, "slug": shops[0].slug, "name": NAME, "currency": "PLN"}
    assert live == about | {"mode": "live", "state": "active"} | FIGURES
    assert (test["mode"], test["currency"], test["net_sales"]) == ("test", "JPY", "500")
    assert (drill["mode"], drill["state"], drill["events"]) == ("drill", "suspended", 0)


def test_the_command_prints_a_table_or_writes_a_sheet(installation, shops, tmp_path):
    title, header, first, *_ = installation.run("usage", "--month", MONTH).stdout.splitlines()
    assert title == f"Usage in {MONTH} (UTC)"
    assert dict(zip(header.split(), first.split(), strict=True))["net_sales"] == "87.50"

    installation.run("usage", "--month", MONTH, "--output", str(tmp_path / "bill.csv"))
    row = next(csv.DictReader(io.StringIO((tmp_path / "bill.csv").read_text())))
    assert (row["name"], row["sms_sales"]) == (f"'{NAME}", "2.045")

    refused = installation.run("usage", "--month", "2021-13")
    assert refused.returncode == 2
    assert "YYYY-MM" in refused.stderr


def test_the_page_and_its_sheets_agree(installation, shops):
    visitor = operator(installation)
    assert "is not over" in visitor.get("/operator/").follow("Usage")
    assert "YYYY-MM" in visitor.get("/operator/usage?month=May")

    page = visitor.get("/operator/usage?month=2022-01").follow(MONTH)
    live, test, drill = page.texts("tbody tr")
    assert "87.50" in live
    assert "Live" in live
    assert "¥500" in test
    assert "Drill" in drill
    assert "is not over" not in page

    rows = list(csv.DictReader(io.StringIO(page.follow("CSV").response.content.decode()[1:])))
    assert [Decimal(rows[0][column]) for column in FIGURES] == list(map(Decimal, FIGURES.values()))
    assert rows[0]["name"] == f"'{NAME}"
    sheet = openpyxl.load_workbook(io.BytesIO(page.follow("XLSX").response.content)).active
    cells = {title.value: cell for title, cell in zip(sheet[1], sheet[2], strict=True)}
    assert (cells["name"].value, cells["name"].data_type) == (NAME, "s")
    assert (cells["net_sales"].value, cells["segments_out"].value) == (87.5, 2)


def test_months_follow_each_other():
    assert str(Month.named(None)) == f"{datetime.now(UTC):%Y-%m}"
    assert [str(Month.named(month).after) for month in ("2024-01", "2024-02", "2024-12")] == [
        "2024-02",
        "2024-03",
        "2025-01",
    ]
    assert str(Month.named("2024-01").before) == "2023-12"


def test_a_thousand_tenants_are_counted_in_one_statement(installation):
    with installation.connect() as database, database.transaction(force_rollback=True):
        database.execute(
            """
            WITH made AS (
                INSERT INTO tenants (slug, name, currency, live, debt_limit, owner_email,
                                     wrapped_keys, created_at)
                SELECT 'many-' || n, 'Many', 'EUR', true, 0, '', '', '2019-01-01Z'
                FROM generate_series(1, 1000) n RETURNING id
            ) INSERT INTO events (tenant_id, id, provider_code, type, digest, status, received_at)
            SELECT id, 'api:' || n, 'api', 'sample', '', 'settled', '2019-01-02Z'
            FROM made, generate_series(1, 10) n
            """
        )
        sql = "SELECT own_events FROM across_tenants_usage('2019-01-01Z', '2019-02-01Z')"

        assert database.execute(sql).fetchall() == [(10,)] * 1000
