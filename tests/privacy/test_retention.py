"""Raw bodies expire, and the keys and the books do not."""

import pytest
from pydantic import ValidationError

from models import db
from services.events import mail_queue
from services.privacy import retention
from tests.support.shop import verdict
from tests.support.visitors import staff
from tests.support.waiting import eventually

EXPIRED = "The body has expired"


def age(shop, interval, *event_ids):
    shop.sql(
        "UPDATE attempts SET received_at = now() - %s::interval WHERE {mine} AND id IN"
        " (SELECT attempt_id FROM attempt_events WHERE {mine} AND event_id = ANY (%s))",
        interval,
        list(event_ids),
    )


def expire(shop):
    with shop.scope():
        return retention.expire_bodies()


def emptied(shop):
    return [attempt["emptied"] for attempt in shop.all("/attempts")]


def test_the_daily_run_expires_what_is_older_than_18_months(shop, make_shop):
    other = make_shop()
    old, young = shop.buy("tx-old"), shop.buy("tx-young")
    age(other, "5 years", other.buy("tx-old"))
    shop.drain()
    age(shop, "18 months 1 day", old), age(shop, "18 months -1 day", young)
    shop.sql("UPDATE attempts SET url = url || '?from=48600100200' WHERE {mine}")
    before = shop.all("/ledger"), shop.all("/events"), shop.all("/attempts")[1]

    shop.sql("UPDATE tenants SET created_at = now() - interval '25 hours' WHERE id = %s", shop.id)
    eventually(lambda: emptied(shop) == ["expired", None])

    gone, kept = shop.all("/attempts")
    assert (gone["body_base64"], gone["headers"], gone["verdict"]) == ("", {}, "accepted")
    assert gone["url"].endswith("/pay")
    assert (shop.all("/ledger"), shop.all("/events"), kept) == before
    assert emptied(other) == [None]


def test_a_repeat_is_still_known_and_every_page_says_why_there_is_no_body(shop):
    signed = shop.success("tx-1", key="evt-1", sku="card", email="anna@example.com")
    event_id = shop.settled(shop.send(signed))["id"]
    age(shop, "2 years", event_id)
    assert expire(shop) == 1

    owner, [attempt] = staff(shop), shop.all("/attempts")
    [(payment_id,)] = shop.sql("SELECT id FROM payments WHERE {mine}")
    for path in (
        f"events/{event_id}",
        f"payments/{payment_id}",
        f"payments/{payment_id}/evidence.html",
        f"connections/pay/attempts/{attempt['id']}",
    ):
        page = owner.get(f"/console/{path}")
        assert EXPIRED in page, page
        assert not any(text in page for text in ("0 bytes", "SHA-256")), page
    assert EXPIRED in owner.post("/console/drills/run", connection="pay")
    drill = shop.installation.run("drill", "--tenant", shop.slug, "--event", event_id)
    assert drill.returncode != 0
    assert EXPIRED in drill.stderr

    changed = shop.success("tx-1", "99.00", key="evt-1", sku="card", email="anna@example.com")
    assert verdict(shop.hook(signed)) == (200, "duplicate")
    assert verdict(shop.hook(changed)) == (200, "conflict")
    assert shop.ledger() == [("payment", 50), ("purchase", 50)]


def test_the_drill_prefers_an_event_that_has_its_body(shop):
    kept, gone = shop.settled(shop.buy("tx-1"))["id"], shop.settled(shop.buy("tx-2"))["id"]
    age(shop, "2 years", gone)
    expire(shop)
    contradiction = shop.success("tx-2", "1.00", key=gone.partition(":")[2], email="a@example.com")
    assert verdict(shop.hook(contradiction)) == (200, "conflict")

    report = shop.installation.json("drill", "--tenant", shop.slug)

    assert (report["ok"], report["event_id"]) == (True, kept)


def test_it_works_in_batches_and_goes_on_where_it_stopped(shop, monkeypatch):
    events = [shop.pay(f"tx-{number}", email="anna@example.com") for number in range(7)]
    age(shop, "3 years", *events[:5]), age(shop, "7 months", events[5])
    monkeypatch.setattr(retention, "BATCH", 2)

    assert (expire(shop), expire(shop)) == (5, 0)
    batches = "SELECT count(*) FROM attempts WHERE {mine} AND emptied > '' GROUP BY xmin::text"
    assert sorted(shop.sql(batches)) == [(1,), (2,), (2,)]

    shorter = shop.installation.settings(keep_bodies_months=6)
    monkeypatch.setitem(shop.installation.app.config, "SETTINGS", shorter)
    assert expire(shop) == 1
    assert emptied(shop) == ["expired"] * 6 + [None]


@pytest.mark.parametrize("months", ["0", "1", "1201", "a year"])
def test_a_time_that_cannot_be_kept_is_refused(installation, months):
    with pytest.raises(ValidationError, match="keep_bodies_months"):
        type(installation.settings())(keep_bodies_months=months)


def age_what_was_sent(shop, interval):
    eventually(lambda: not shop.sql("SELECT FROM mails WHERE {mine} AND status = 'pending'"))
    for table, column in (("outbox", "sent_at"), ("mails", "sent_at"), ("events", "settled_at")):
        shop.sql(f"UPDATE {table} SET {column} = {column} - %s::interval WHERE {{mine}}", interval)


def expire_sent(shop):
    with shop.scope():
        retention.expire()


def column(shop, name, table):
    return [row[0] for row in shop.sql(f"SELECT {name} FROM {table} WHERE {{mine}} ORDER BY seq")]


def test_sent_crm_writes_expire_and_the_event_still_tells_the_truth(
    shop, make_shop, crm, monkeypatch
):
    other = make_shop()
    crm.attach(shop)
    signed = shop.success("tx-1", sku="card", email="anna@example.com")
    old, _ = shop.send(signed), other.settled(other.buy("tx-1"))
    eventually(lambda: column(shop, "status", "outbox") == ["sent"] * 2)
    eventually(lambda: column(other, "status", "outbox") == ["sent"])
    age_what_was_sent(shop, "31 days"), age_what_was_sent(other, "31 days")
    young = shop.buy("tx-2")
    eventually(lambda: column(shop, "status", "outbox") == ["sent"] * 4)
    shop.sql(
        "UPDATE outbox SET status = 'failed', sent_at = now() - interval '1 year'"
        " WHERE {mine} AND event_id = %s AND destination_id IS NOT NULL",
        young,
    )
    monkeypatch.setattr(retention, "BATCH", 1)

    expire_sent(shop)

    assert column(shop, "event_id", "outbox") == [young, young]
    assert column(other, "status", "outbox") == ["sent"]
    page = staff(shop).get(f"/console/events/{old}")
    assert "It is on the timeline of anna@example.com" in page
    assert ("listed here for 30 days" in page, "No CRM is told" in page) == (True, False)
    assert verdict(shop.hook(signed)) == (200, "duplicate")
    assert shop.installation.json("drill", "--tenant", shop.slug, "--event", old)["ok"]
    assert (crm.heard.count(old), shop.audit()) == (1, [])


def test_mail_expires_but_evidence_stays_longer_and_a_cause_that_may_recur_for_good(shop):
    shop.settled(shop.buy("tx-1"))
    staff(shop)
    with shop.scope():
        mail_queue.queue("test", "ben@example.com")
        mail_queue.queue("test", "owner@example.com")
        mail_queue.queue("test", "owner@example.com")
        mail_queue.queue_unasked("low_balance", "ben@example.com", cause="what may come again")
        db.session.commit()

    age_what_was_sent(shop, "31 days")
    expire_sent(shop)
    assert column(shop, "kind", "mails") == ["codes", "test", "low_balance"]
    assert column(shop, "recipient", "mails")[1] == "owner@example.com"

    age_what_was_sent(shop, "18 months")
    expire_sent(shop)
    assert column(shop, "kind", "mails") == ["test", "low_balance"]
