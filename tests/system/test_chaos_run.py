"""A short `make chaos`, and faults planted in what it leaves, to see that the model finds them."""

import asyncio
import contextlib
import copy
import json
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

import aiohttp
import pytest
from click.testing import CliRunner

from chaos import (
    books,
    checks,
    command,
    installation,
    kills,
    outside,
    report,
    storm,
    wire,
)

SEED, NOTIFICATIONS, KILLS = 27, 1200, 6


@dataclass
class Run:
    installation: installation.Installation
    record: storm.Record
    books: books.Books

    def differing(self, kept=None, **changes):
        found = checks.differences(replace(self.record, **changes), kept or self.books)
        return {difference.kind for difference in found}

    @property
    def sale(self):
        """The tenant and event id of a delivered purchase that nothing else happened to."""
        plain = (
            candidate
            for candidate in self.record.scenarios
            if candidate.flow == "direct" and len(candidate.webhooks) == 1
        )
        scenario = next(
            candidate for candidate in plain if candidate.webhooks[0].first_acknowledged
        )
        return scenario.tenant, scenario.event_id(scenario.webhooks[0])

    def plant(self, database, *statements):
        database.execute("SET LOCAL session_replication_role = replica")  # No triggers.
        mine = f"event_id = '{self.sale[1]}'"
        for statement in statements:
            assert database.execute(statement.format(mine=mine, id=self.sale[1])).rowcount


@pytest.fixture(scope="module")
def run():
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        installation.running(installation.Installation(Path(folder))) as running,
    ):
        record = asyncio.run(storm.run(running, SEED, NOTIFICATIONS, KILLS, print))
        with running.connect() as database:
            kept = books.read(running, database)
        yield Run(running, record, kept)


def test_nothing_is_lost_and_nothing_doubled(run):
    assert checks.differences(run.record, run.books) == []
    assert checks.of_the_audit(run.installation) == []


def test_the_run_was_rough(run):
    figures = report.figures(run.record, run.books)

    assert (figures["kills"], figures["notifications_acknowledged"] >= NOTIFICATIONS) == (
        KILLS,
        True,
    )
    for name in (
        *(f"kills_of_{kind}" for kind in kills.KINDS),
        *outside.CRM_FAILURES,
        "kills_of_several_kinds",
        "kills_with_requests_under_way",
        "kills_with_unsettled_events",
        "redis_wipes",
        "requests_cut_off",
        "events_never_acknowledged",
        "supplier_charges_checked",
        "supplier_not_found",
        "campaign_messages_during_the_kills",
        "forms_sent_twice_at_once",
        "codes_shown_on_pages",
        "attachments_checked",
    ):
        assert figures[name], name


def second(table, columns, values):
    return f"INSERT INTO {table} ({columns}) SELECT {values} FROM {table} WHERE {{mine}} LIMIT 1"


LEDGER = "tenant_id, event_id, kind, from_account, to_account, amount, customer_id, balance_after"
DELIVERY = "tenant_id, order_id, code_id, provider_code, transaction_id, event_id"
LINE = "tenant_id, event_id, thread_id, text"
ENTRY = "tenant_id, event_id, contact, type, summary"
BUYER = "id IN (SELECT customer_id FROM ledger WHERE {mine})"
FAULTS = {
    "a lost event": ("event", "DELETE FROM events WHERE id = '{id}'"),
    "an event given up": ("event", "UPDATE events SET status = 'failed' WHERE id = '{id}'"),
    "a lost debit": ("ledger", "DELETE FROM ledger WHERE {mine} AND kind = 'purchase'"),
    "a doubled debit": (
        "ledger",
        "DROP INDEX one_row_per_event_and_kind, one_debit_per_event",
        second("ledger", f"id, {LEDGER}", f"'led_2', {LEDGER}").replace(
            "LIMIT", "AND kind = 'purchase' LIMIT"
        ),
    ),
    "a cent too many": ("wallet", f"UPDATE customers SET balance = balance + 0.01 WHERE {BUYER}"),
    "a lost code": ("codes", "DELETE FROM deliveries WHERE {mine}"),
    "a doubled code": (
        "codes",
        "DROP INDEX a_code_is_delivered_once",
        second("deliveries", f"slot, {DELIVERY}", f"9, {DELIVERY}"),
    ),
    "a lost line": ("lines", "DELETE FROM lines WHERE {mine}"),
    "a doubled line": (
        "lines",
        "ALTER TABLE lines DROP CONSTRAINT one_line_per_event",
        second("lines", LINE, LINE),
    ),
    "a lost timeline entry": ("timeline", "DELETE FROM crm_entries WHERE {mine}"),
    "a doubled timeline entry": (
        "timeline",
        "ALTER TABLE crm_entries DROP CONSTRAINT one_entry_per_event",
        second("crm_entries", ENTRY, ENTRY),
    ),
    "a lost mail": ("mail", "DELETE FROM lines WHERE starts_with(event_id, 'mail:')"),
    "a lost attachment": ("mail", "DELETE FROM attachments"),
    "mails of two threads in one": (
        "thread",
        """
        UPDATE lines l SET thread_id = (
            SELECT min(id) FROM threads t WHERE t.tenant_id = l.tenant_id
               AND contact = (SELECT contact FROM threads WHERE id = l.thread_id)
        ) WHERE starts_with(event_id, 'mail:')
        """,
    ),
    "an early timeline entry": (
        "crm before ledger",
        "UPDATE crm_entries SET written_at = '2000-01-01' WHERE {mine}",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_the_database_is_found(run, fault, monkeypatch):
    kind, *statements = FAULTS[fault]
    # The API would wait for our locks, and cannot see what is not committed.
    monkeypatch.setattr(installation.Shop, "every", lambda *_: [])
    monkeypatch.setattr(installation.Shop, "request", lambda *_: b"")
    with run.installation.connect() as database, database.transaction(force_rollback=True):
        run.plant(database, *statements)
        kept = books.read(run.installation, database)

    from_the_api = {name: getattr(run.books, name) for name in ("orders", "in_stock", "files")}
    assert kind in run.differing(replace(kept, **from_the_api))


def test_a_second_order_a_second_pay_page_and_a_strangers_code_are_found(run):
    buyer = next(scenario for scenario in run.record.scenarios if scenario.visit)
    others = [scenario for scenario in run.record.scenarios if scenario is not buyer]
    planted = {
        "order": replace(buyer, answers=buyer.answers | {("ord_z", ())}),
        "pay page": replace(buyer, pay_pages=buyer.pay_pages | {"cs_test_z"}),
        "page": replace(buyer, visit=replace(buyer.visit, codes_seen={"SAMPLE-z"})),
    }

    for kind, scenario in planted.items():
        assert run.differing(scenarios=[*others, scenario]) == {kind}


def test_one_code_in_two_orders_is_found(run):
    key, order = next(entry for entry in run.books.orders.items() if len(entry[1]["codes"]) == 1)
    taken = next(
        other["codes"][0]
        for (tenant, _), other in run.books.orders.items()
        if tenant == key[0] and other["codes"] and other is not order
        if other["lines"][0]["sku"] == order["lines"][0]["sku"]
    )
    orders = run.books.orders | {key: order | {"codes": [taken]}}

    assert "codes" in run.differing(replace(run.books, orders=orders))


def test_a_code_missing_from_the_shelf_is_found(run):
    fewer = {product: left - 1 for product, left in run.books.in_stock.items()}

    assert run.differing(replace(run.books, in_stock=fewer)) == {"stock"}


def test_a_crm_write_that_is_missing_or_has_two_ids_is_found(run):
    writes = run.record.writes
    others = [write for write in writes if (write.tenant, write.event_id) != run.sale]

    assert run.differing(writes=others) == {"crm"}
    assert run.differing(writes=[*writes, replace(writes[0], webhook_id="msg_2")]) == {"crm"}


def test_a_charge_that_is_doubled_or_that_nobody_paid_for_is_found(run):
    suppliers = copy.copy(run.record.suppliers)
    name, [charge, *_] = next(iter(suppliers.charges.items()))
    early = replace(charge, taken_at=charge.taken_at.replace(year=2000))

    for kind, planted in {"doubled charge": [charge, charge], "unpaid charge": [early]}.items():
        suppliers.charges = run.record.suppliers.charges | {name: planted}
        assert kind in run.differing(suppliers=suppliers)


def heard_by_a_new_crm(run, ledger_ids, secret):
    tenant, event_id = run.sale
    known = next(write for write in run.record.writes if (write.tenant, write.event_id) == run.sale)
    body = json.dumps({"data": {"event_id": event_id, "ledger_ids": ledger_ids}})
    headers = wire.standard_headers(secret, known.webhook_id, body)

    async def post():
        async with outside.serving(run.installation, SEED) as world:
            async with aiohttp.ClientSession() as session:
                with contextlib.suppress(aiohttp.ClientError):  # It may fail on purpose.
                    await session.post(f"{world.url}/crm/{tenant}", data=body, headers=headers)
            return world.crm

    return asyncio.run(post())


def test_a_crm_write_before_its_ledger_rows_commit_is_found(run):
    secret = run.installation.shops[run.sale[0]].secrets["crm"]
    with run.installation.connect() as database, database.transaction(force_rollback=True):
        run.plant(database, "UPDATE ledger SET id = 'led_new' WHERE {mine} AND kind = 'purchase'")
        crm = heard_by_a_new_crm(run, ["led_new"], secret)

    assert "crm before ledger" in run.differing(writes=run.record.writes + crm.writes)


def test_a_badly_signed_crm_write_is_found(run):
    crm = heard_by_a_new_crm(run, [], run.installation.shops[run.sale[0]].secrets["pay"])

    assert (crm.writes, run.differing(counts=crm.counts)) == ([], {"crm"})


def test_on_a_difference_the_command_exits_1_and_keeps_its_folder(run, monkeypatch):
    monkeypatch.setattr(installation, "running", lambda _: contextlib.nullcontext(run.installation))
    monkeypatch.setattr(storm, "run", mock.AsyncMock(return_value=run.record))
    monkeypatch.setattr(books, "read", lambda *_: replace(run.books, in_stock={}))
    monkeypatch.setattr(checks, "of_the_audit", lambda _: [])

    done = CliRunner().invoke(command.main, "--json")

    result = json.loads(done.stdout)
    was_kept = Path(result["folder"]).is_dir()
    shutil.rmtree(result["folder"])
    assert (done.exit_code, result["ok"], was_kept) == (1, False, True)
    assert {difference["kind"] for difference in result["differences"]} == {"stock"}
