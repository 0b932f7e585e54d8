import csv
import io
from datetime import datetime

import pytest

from tests.support.ledger_rows import post_history
from tests.support.shop import ANNA, BEN
from tests.support.visitors import staff


def export(shop, query=""):
    response = shop.request("GET", f"/ledger.csv?{query}")
    assert response.headers["Content-Type"] == "text/csv; charset=utf-8"
    return list(csv.DictReader(io.StringIO(response.text)))


def test_the_export_has_what_the_api_has(shop):
    shop.top_up("10", email=BEN)
    sale = shop.settled(shop.buy("tx-1"))

    payment, purchase = export(shop, f"event_id={sale['id']}")

    assert export(shop) == [
        {name: value or "" for name, value in row.items()} for row in shop.all("/ledger")
    ]
    assert [payment["ledger_id"], purchase["ledger_id"]] == sale["ledger_ids"]
    assert purchase == purchase | {
        "event_id": sale["id"],
        "kind": "purchase",
        "amount": "50.00",
        "currency": "PLN",
        "customer": shop.all("/customers", email=ANNA)[0]["id"],
        "balance_after": "0.00",
        "delivery_status": "delivered",
        "thread_id": sale["thread_id"],
    }
    assert export(shop, f"customer={purchase['customer']}") == [payment, purchase]


def test_a_window_includes_its_start_and_not_its_end_however_it_is_written(shop):
    post_history(shop, 5)

    for window in (
        "from=2026-01-05T00:01:00Z&to=2026-01-05T00:03:00Z",
        "from=2026-01-05T03:01:00%2B03:00&to=2026-01-05T01:03:00+01:00",
        "from=2026-01-05 00:01&to=2026-01-05t00:02:30.5z",
    ):
        assert [row["ledger_id"] for row in export(shop, window)] == ["1", "2"]
    assert (len(export(shop, "from=2026-01-05")), export(shop, "to=2026-01-05")) == (5, [])


@pytest.mark.parametrize(
    ("query", "field"), [("from=05/01/2026", "from"), ("from=2026-02-01&to=2026-01-01", "to")]
)
def test_an_unclear_window_is_refused(neighbour, query, field):
    assert neighbour.request("GET", f"/ledger.csv?{query}").json()["errors"][0]["field"] == field


def test_a_long_export_is_whole(shop):
    post_history(shop, 2500)

    assert [row["ledger_id"] for row in export(shop)] == [str(number) for number in range(2500)]


def test_a_providers_key_cannot_become_a_formula(shop):
    shop.settled(shop.pay("tx-1", email=ANNA, key='=1,"x";=2+2'))

    assert export(shop)[0]["event_id"] == 'pay:=1,"x";\'=2+2'


def test_an_open_window_ends_before_a_row_that_is_being_posted_and_the_next_has_it(shop):
    post_history(shop, 2)
    finance = staff(shop, "finance")

    with shop.installation.connect() as writer:
        writer.execute(
            f"""
            INSERT INTO ledger (tenant_id, id, event_id, kind, from_account, to_account, amount,
                                customer_id, balance_after)
            SELECT tenant_id, 'slow', event_id, 'adjustment', 'adjustments', 'wallet', 1,
                   customer_id, 3
            FROM ledger WHERE tenant_id = {shop.id} AND id = '0'
            """
        )
        later = shop.top_up("10", email=BEN)["ledger_ids"]
        first = shop.request("GET", "/ledger.csv?to=2199-01-01")
        workbook = finance.get("/console/ledger.xlsx")
    until = first.headers["Complete-Until"]

    assert [row["ledger_id"] for row in csv.DictReader(io.StringIO(first.text))] == ["0", "1"]
    assert [row["ledger_id"] for row in export(shop, f"from={until}")] == ["slow", *later]
    name = f"ledger-until-{datetime.fromisoformat(until):%Y%m%dT%H%M%SZ}.xlsx"
    assert name in workbook.headers["Content-Disposition"]
    assert "Complete-Until" in finance.get("/console/ledger/refusals.csv").headers


def test_a_window_that_has_ended_keeps_its_end(neighbour):
    response = neighbour.request("GET", "/ledger.csv?to=2026-01-05")

    assert "Complete-Until" not in response.headers
    assert response.headers["Content-Disposition"].endswith("filename=ledger.csv")
