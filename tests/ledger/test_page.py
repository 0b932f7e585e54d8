import csv
import io
from datetime import datetime

import openpyxl
import pytest

from models import db
from services.gate import event_log
from services.ledger import ledger_rows, ledger_totals
from services.tables import exports
from tests.support import signing
from tests.support.ledger_rows import add_wallets, post_history
from tests.support.shop import ANNA, BEN, OUR_NUMBER, THEIR_NUMBER
from tests.support.visitors import staff


def entries(visitor, **query):
    return visitor.get("/console/ledger", params=query).texts("#rows td:first-child .strong")


def sheet_of(content):
    header, *rows = openpyxl.load_workbook(io.BytesIO(content)).active.iter_rows()
    return [{name.value: cell for name, cell in zip(header, row, strict=True)} for row in rows]


def csv_of(page, delimiter=","):
    text = page.response.content.decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text), delimiter=delimiter))


def test_rows_are_found_by_event_customer_and_kind_with_the_delivery_beside_the_debit(shop):
    shop.top_up("10", email=BEN)
    sale = shop.settled(shop.buy("tx-1", key="evt-1"))
    finance, both = staff(shop, "finance"), ["Purchase", "Payment"]

    page = finance.get("/console/ledger")

    assert page.texts("#rows td:nth-child(3)") == ["Delivered", "", ""]
    assert page.texts("#rows td:nth-child(2)")[0] == f"{sale['ledger_ids'][1]} pay:evt-1"
    assert page.texts("#totals td")[1:] == ["+PLN 60.00", "−PLN 50.00", "+PLN 10.00"]
    assert entries(finance, event_id="pay:evt-1") == entries(finance, event_id="evt-1") == both
    assert entries(finance, event_id=sale["ledger_ids"][1]) == ["Purchase"]
    assert entries(finance, customer=ANNA.upper()) == both
    assert entries(finance, customer=shop.all("/customers", email=BEN)[0]["id"]) == ["Payment"]
    assert entries(finance, kind="payment") == ["Payment", "Payment"]


def test_debts_and_holds_are_apart_from_what_is_owed(shop):
    shop.top_up("10", email=BEN)
    shop.settled(shop.pay("tx-1", "20.00", order=shop.place()))
    debtor = shop.post("/customers", email="debtor@example.com")["id"]
    shop.post("/numbers", number=OUR_NUMBER, connection="pay", customer=debtor)
    shop.post("/rates", direction="in", prefix=THEIR_NUMBER[:2], price="0.045")
    sms = {"message_id": "m-1", "from": THEIR_NUMBER, "to": OUR_NUMBER, "text": "Hello"}
    shop.settled(shop.send(shop.notification("sms.received", **sms)))

    figures = staff(shop).get("/console/ledger").texts("#owed .figure")

    assert figures == ["PLN 30.00", "PLN 20.00", "PLN 0.045"]


def test_totals_and_files_cover_the_window_in_utc_however_it_is_typed(shop):
    post_history(shop, 3000)
    finance = staff(shop, "finance")

    def totals(since="", until=""):
        page = finance.get("/console/ledger", params={"since": since, "until": until})
        return page.texts("#totals td:last-child")

    whole = ["+PLN 120.00", "+PLN 1,440.00", "+PLN 1,440.00", "+PLN 3,000.00"]
    assert totals() == totals("January 2026", "2026-01") == whole
    for day in ("2026-01-06", "6.1.2026", "6 Jan 2026", "6 Ocak 2026"):
        assert totals(day, day) == ["+PLN 1,440.00"]
    assert totals("2026-01-06T03:00+03:00", "06.01.2026 0:10") == ["+PLN 10.00"]
    page = finance.get("/console/ledger?since=2026-01-05 00:30")
    wanted = [str(number) for number in range(30, 3000)]
    rows = sheet_of(page.follow("XLSX").response.content)
    assert [row["ledger_id"].value for row in rows] == wanted
    assert rows[0]["posted_at"].value == datetime(2026, 1, 5, 0, 30)  # noqa: DTZ001
    assert [row["ledger_id"] for row in csv_of(page.follow("CSV"))] == [f'="{n}"' for n in wanted]


def test_totals_cover_a_week_or_a_window_of_up_to_a_year_and_say_what_they_leave_out(shop):
    post_history(shop, 400, every="1 day")
    finance = staff(shop, "finance")

    def totals(**window):
        page = finance.get("/console/ledger", params=window)
        return page.texts("#totals td:last-child")[-1], "are not in these totals" in page

    assert totals() == ("+PLN 7.00", True)
    assert totals(since="2026-01", until="2026-12") == ("+PLN 361.00", False)
    assert totals(since="2026-01") == ("+PLN 366.00", True)


def test_the_page_opens_without_the_sums_of_many_rows_and_gives_them_when_asked(shop):
    post_history(shop, ledger_totals.FEW + 1)
    add_wallets(shop, ledger_totals.FEW)
    finance = staff(shop, "finance")

    page = finance.get("/console/ledger")

    assert (len(page.texts("#rows tbody tr")), page.texts("#totals td, .figure")) == (50, [])
    page = page.follow("Add them up").follow("Add them up")
    assert page.texts("#owed .figure")[0] == "PLN 10,000.00"
    assert page.texts("#totals td")[-1] == "+PLN 5,001.00"
    one_less = finance.get("/console/ledger?since=2026-01-05 00:01")
    assert one_less.texts("#totals td")[-1] == "+PLN 5,000.00"


def test_an_address_finds_the_rows_of_all_its_wallets_and_an_unknown_one_none(shop):
    shop.top_up("10"), shop.top_up("20", BEN), shop.top_up("30", "guest@example.com")
    shop.sql("UPDATE customers SET guest = true, email = %s WHERE {mine} AND balance = 30", ANNA)

    assert shop.ledger(customer=ANNA) == [("payment", 10), ("payment", 30)]
    assert shop.ledger(customer="nobody@example.com") == []


@pytest.mark.parametrize(
    ("query", "field", "fault"),
    [
        ({"since": "05/01/2026"}, "since", "could be 2026-01-05 or 2026-05-01"),
        ({"until": "soon"}, "until", "is not a date"),
        ({"until": "31.12.9999"}, "until", "is not a date"),
        ({"since": "2026-02-01", "until": "2026-01-31"}, "until", "later than the start"),
    ],
)
def test_an_unclear_window_is_asked_about_and_exports_nothing(neighbour, query, field, fault):
    finance = staff(neighbour, "finance")

    page, file = (finance.get(f"/console/ledger{suffix}", params=query) for suffix in ("", ".csv"))

    assert (page.status, page.typed(field), page.texts("#rows")) == (422, query[field], [])
    assert fault in page.fault(field)
    assert (file.status, fault in file) == (422, True)


def test_a_reversal_and_its_row_lead_to_each_other(shop):
    post_history(shop, 2)
    shop.sql(
        "INSERT INTO ledger (tenant_id, id, event_id, kind, from_account, to_account, amount,"
        " customer_id, balance_after, reverses)"
        " SELECT tenant_id, 'undo', 'pay:1', 'reversal', to_account, from_account, amount,"
        " customer_id, 1, id FROM ledger WHERE {mine} AND id = '0'"
    )

    row = staff(shop).get("/console/ledger?event_id=0")

    assert "Reversed by undo" in row
    assert "Reverses 0" in row.follow("undo")
    assert [row["reversed_by"] for row in shop.all("/ledger")] == ["undo", None, None]


def test_files_keep_text_as_text_and_amounts_as_numbers(shop):
    event = shop.settled(shop.pay("tx-1", "12.30", email="=1+1@example.com", key="007;=2+2"))
    finance = staff(shop, "finance")

    [cells] = sheet_of(shop.request("GET", "/ledger.xlsx").content)
    [for_programs] = csv.DictReader(io.StringIO(shop.request("GET", "/ledger.csv").text))
    [polish] = csv_of(finance.get("/console/ledger.csv?lang=pl"), ";")

    assert list(cells) == list(for_programs) == list(polish) == list(shop.all("/ledger")[0])
    assert [
        (cells[column].value, cells[column].data_type) for column in ("event_id", "email", "amount")
    ] == [
        (event["id"], "s"),
        ("=1+1@example.com", "s"),
        (12.3, "n"),
    ]
    for row, amount in ((for_programs, "12.30"), (polish, "12,30")):
        assert (row["event_id"], row["email"]) == ("pay:007;'=2+2", "'=1+1@example.com")
        assert row["amount"] == amount


def test_an_export_holds_no_connection_between_its_parts(shop):
    post_history(shop, exports.BATCH + 1)

    with shop.scope():
        batches = ledger_rows.table(ledger_rows.Filter()).batches
        held = [(len(rows), db.engine.pool.checkedout()) for rows in batches]

    assert held == [(exports.BATCH, 0), (1, 0)]


def test_refusals_carry_the_verdicts_that_the_gate_gave(shop, monkeypatch):
    def top_up(amount="5", **signed_as):
        data = {"transaction_id": "tx-1", "amount": amount, "currency": "PLN", "email": ANNA}
        return signing.standard("evt-1", {"type": "payment.succeeded", "data": data}, **signed_as)

    shop.hook(top_up())
    sent = [
        top_up(),
        top_up("6"),
        top_up("x"),
        top_up(age=400),
        top_up(secret=signing.OTHER_SECRET),
    ]
    given = [shop.hook(webhook).headers["Webhook-Verdict"] for webhook in sent]
    finance = staff(shop, "finance")

    page = finance.get("/console/ledger?since=2020-01-01").follow("Refusals")

    assert given == list(event_log.REFUSALS)
    assert page.typed("since") == "2020-01-01"
    shown = ["Bad signature", "Stale", "Malformed", "Conflict", "Duplicate"]
    assert page.texts("td:nth-child(3)") == shown
    assert [row["verdict"] for row in csv_of(page.follow("CSV"))] == given
    rows = sheet_of(page.follow("XLSX").response.content)
    assert [row["event_id"].value for row in rows] == [*["pay:evt-1"] * 2, *[None] * 3]
    assert csv_of(finance.get("/console/ledger/refusals.csv?until=2020-01-01")) == []
    monkeypatch.setattr(exports, "BATCH", 2)
    with shop.scope():
        batches = event_log.table("refusals", event_log.Filter(event_log.REFUSALS)).batches
        assert [row[2] for rows in batches for row in rows] == given
