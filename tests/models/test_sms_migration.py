"""SMS rows that the first schema holds are carried over."""

import json

import psycopg
import pytest
from alembic import command

from cli.migrate import alembic_config
from providers.netgsm.facts import webhook_facts
from services.events.event_store import as_row
from tests.support.databases import empty_database

PHONE = "5320000001"
OLD_ID = f"netgsm:77:{PHONE}:delivered"
RECEIPT = {"jobid": "77", "number": PHONE, "status": 1}
OLD_ROWS = f"""
    INSERT INTO tenants (slug, name, currency, owner_email, wrapped_keys, live, debt_limit)
    VALUES ('old', 'Old', 'TRY', 'owner@example.com', '', false, 0);
    SELECT set_config('paidonce.tenant', (SELECT max(id) FROM tenants)::text, false);
    INSERT INTO customers (id, email) VALUES ('cus', 'anna@example.com');
    INSERT INTO events (id, provider_code, type, subject, digest, fact, status)
    SELECT 'netgsm:' || key, 'netgsm', 'sms.status', 'receipt:77', 'same',
           jsonb_build_object('key', key), 'settled'
    FROM unnest(ARRAY['77:{PHONE}:delivered', '77:5320000002:delivered']) key;
    INSERT INTO messages (id, direction, provider_code, status, failure, billed_at, sender) VALUES
        ('charged', 'out', 'netgsm', 'failed', 'refused', now(), NULL),
        ('free', 'out', 'netgsm', 'failed', 'refused', NULL, NULL),
        ('pretend', 'in', 'sandbox', 'received', NULL, now(), '+12025550142');
    INSERT INTO ledger (id, event_id, kind, from_account, to_account, amount, customer_id,
                        balance_after, message_id)
    VALUES ('led', '{OLD_ID}', 'sms_out', 'wallet', 'sms_revenue', 1, 'cus', -1, 'charged');
    INSERT INTO outbox (id, event_id, payload)
    VALUES ('msg', '{OLD_ID}', '{json.dumps({"data": {"event_id": OLD_ID}})}');
    INSERT INTO repeat_counts (event_id, verdict, count) VALUES ('{OLD_ID}', 'duplicate', 2);
    INSERT INTO opt_outs (contact, stopped, said_at) VALUES
        ('+48600100201', false, now() - interval '1 day'), ('0048600100201', true, now()),
        ('+12025550142', true, now());
"""


@pytest.fixture(scope="module")
def migrated(installation):
    with empty_database(installation) as connection:
        command.upgrade(alembic_config(connection), "0001")
        connection.exec_driver_sql(OLD_ROWS)
        command.upgrade(alembic_config(connection), "0006")
        yield connection.connection.driver_connection


def test_a_receipt_has_the_id_that_its_repeat_gets_and_no_number_stays(migrated):
    [repeat] = webhook_facts({"numbers": [RECEIPT]}, "8500000000")

    for table in ("events", "ledger", "outbox", "repeat_counts"):
        rows = str(migrated.execute(f"SELECT * FROM {table}").fetchall())
        assert (PHONE in rows, f"'{as_row('netgsm', repeat)['id']}'" in rows) == (False, True)
    assert migrated.execute("SELECT id, digest FROM events ORDER BY seq").fetchall() == [
        ("netgsm:77:delivered", "same"),
        ("netgsm:77:delivered#2", "same"),
    ]


def test_the_ledger_is_closed_to_changes_again(migrated):
    with pytest.raises(psycopg.Error, match="append"), migrated.transaction():
        migrated.execute("UPDATE ledger SET amount = 2")


def test_a_failure_that_was_charged_is_called_undelivered(migrated):
    sql = "SELECT id, status, failure FROM messages WHERE direction = 'out' ORDER BY id"

    assert migrated.execute(sql).fetchall() == [
        ("charged", "undelivered", None),
        ("free", "failed", "refused"),
    ]


def test_a_stop_from_00_holds_and_the_test_phones_is_set_apart(migrated):
    sql = "SELECT contact, stopped, on_sandbox FROM opt_outs ORDER BY contact"

    assert migrated.execute(sql).fetchall() == [
        ("+12025550142", True, True),
        ("+48600100201", True, False),
    ]
