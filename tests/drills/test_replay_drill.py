"""The replay drill's special cases. `test_conformance.py` runs it for every adapter."""

import json

import pytest

from services.common.refusals import Conflict, NotFound
from services.drills import replay_drill
from tests.support import banking, signing
from tests.support.carriers import NetgsmCarrier, SmsapiCarrier
from tests.support.installation import Installation
from tests.support.shop import ANNA, OUR_NUMBER, THEIR_NUMBER, Shop, verdict
from tests.support.texting import Texting


def run(shop, event_id=None, connection=None):
    with shop.scope():
        return replay_drill.run(event_id, shop.installation.url, connection)


def test_a_connection_is_drilled_with_its_own_newest_debit(shop, installation):
    shop.connect("other", "standard", secret=signing.STANDARD_SECRET)
    shop.connect("idle", "standard")
    shop.hook(shop.success("tx-1", key="evt-1", sku="card", email=ANNA), "other")
    shop.settled("other:evt-1"), shop.settled(newer := shop.buy("tx-2"))

    report = installation.json("drill", "--tenant", shop.slug, "--connection", "other")

    assert (report["ok"], report["event_id"], report["codes"]) == (True, "other:evt-1", 1)
    assert shop.sql("SELECT actor, ok FROM drills WHERE {mine}") == [("CLI", True)]
    with pytest.raises(NotFound, match="nothing to replay"):
        run(shop, connection="idle")
    with pytest.raises(Conflict, match="came by pay, not by other"):
        run(shop, newer, "other")


def test_an_old_telnyx_request_is_stale_over_http_and_that_alarms_nobody(shop, telnyx_api):
    telnyx_api.is_since = lambda *_: False
    telnyx_api.attach(shop)
    shop.hook(now := telnyx_api.inbound(THEIR_NUMBER, OUR_NUMBER, "hi"), "sms")
    event_id = shop.settled(f"telnyx:{telnyx_api.received[0].message_id}")["id"]
    old = signing.by_telnyx(now["data"], age=86400)
    shop.sql(
        "UPDATE attempts SET headers = %s, received_at = now() - interval '1 day' WHERE {mine}",
        json.dumps(old["headers"]),
    )

    report = run(shop, event_id)

    assert (report.ok, report.signed_anew, report.was_stale) == (True, False, True)
    assert "The event id over HTTP" in " ".join(report.not_tested)
    assert [attempt["verdict"] for attempt in shop.all("/attempts")] == ["accepted", "duplicate"]
    assert shop.sql("SELECT verdict FROM refusal_counts WHERE {mine}") == []
    assert verdict(shop.hook(old, "sms")) == (400, "stale")
    assert shop.sql("SELECT verdict FROM refusal_counts WHERE {mine}") == [("stale",)]


@pytest.mark.parametrize("stand_in", [NetgsmCarrier, SmsapiCarrier])
def test_a_batch_of_statuses_is_drilled_though_its_debits_have_no_line(shop, stand_in):
    with stand_in() as carrier:
        sms = Texting(shop, carrier)
        sent = [sms.send() for _ in range(3)]
        shop.hook(carrier.receipts([(message, "delivered") for message in sent]), "sms")
        shop.drain()

        report = run(shop, connection="sms")

    assert (report.ok, report.by_token, report.others) == (True, True, 2)
    assert (report.after.debits, report.after.inbox_lines, sms.debits()) == (1, 0, [1, 1, 1])
    assert "wrote no line" in " ".join(report.not_tested)


def test_a_bank_transfer_has_no_request(shop):
    banking.connect(shop)

    with pytest.raises(Conflict, match="bank gets no requests"):
        run(shop, connection="bank")


def test_a_request_that_would_tell_the_gate_something_new_is_not_sent(shop):
    shop.settled(shop.buy("tx-1"))
    other = shop.success("tx-2", sku="card", email=ANNA)["data"]
    shop.sql("UPDATE attempts SET body = %s WHERE {mine}", other)

    with pytest.raises(Conflict, match="was not sent"):
        run(shop)

    assert (len(shop.all("/attempts")), shop.incidents()) == (1, [])


def test_the_request_goes_to_our_gate_whatever_address_it_was_kept_with(shop, crm):
    shop.settled(shop.buy("tx-1"))
    shop.sql("UPDATE attempts SET url = %s WHERE {mine}", f"{crm.url}/hooks/{shop.slug}/pay")

    assert (run(shop).ok, crm.calls) == (True, [])


def test_a_paused_connection_is_said_to_leave_the_workers_untested(shop):
    shop.settled(shop.buy("tx-1"))

    with shop.paused():
        assert "was paused" in " ".join(run(shop).not_tested)


@pytest.fixture(scope="module")
def unguarded():
    with Installation() as running:
        running.up()
        running.sql(
            "DROP INDEX one_row_per_event_and_kind, one_debit_per_event, one_purchase_per_order"
        )
        yield running


@pytest.mark.parametrize("under", ["pay:one", "pay:retold"])
def test_a_second_debit_is_red_until_it_is_reversed(unguarded, under):
    shop = Shop(unguarded)
    for key in ("one", "retold"):
        shop.settled(shop.buy("tx-1", key=key))
    copy = """
        INSERT INTO ledger SELECT (jsonb_populate_record(it, %s)).* FROM ledger it
        WHERE {mine} AND kind = 'purchase' ORDER BY seq LIMIT 1
    """
    mirror = {"kind": "reversal", "from_account": "sales", "to_account": "wallet"}

    shop.sql(copy, json.dumps({"id": "extra", "event_id": under}))
    red = run(shop, "pay:one")
    shop.sql(copy, json.dumps({"id": "back", "event_id": under, "reverses": "extra"} | mirror))
    green = run(shop, "pay:one")

    assert (red.ok, red.after.debits, green.ok, green.after.debits) == (False, 2, True, 1)
    assert "more than one debit" in red.faults[0]
    assert {row.id: row.reversed_by for row in green.rows}["extra"] == "back"
