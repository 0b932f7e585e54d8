from urllib.parse import urlsplit

import pytest

from models import db
from services.events.mail_queue import ALERT_KINDS
from services.gate import drill_mark
from services.mail import alerts
from tenants.scope import across_tenants
from tests.support import signing
from tests.support.shop import ANNA, unique
from tests.support.smtp import all_sent
from tests.support.visitors import add_user, staff
from tests.support.waiting import at_once, eventually

OWNER = "owner@example.com"


def listen_for(shop, *kinds):
    muted = [kind for kind in ALERT_KINDS if kind not in kinds]
    shop.sql("UPDATE shops SET muted_alerts = %s WHERE {mine}", muted)


def told(shop):
    """Each alert's count, after a look such as the sweep takes."""
    with shop.scope():
        alerts.queue_due()
        db.session.commit()
    return [
        count for (count,) in shop.sql("SELECT count FROM alerts WHERE {mine} ORDER BY raised_at")
    ]


def let_pass(shop, span):
    shop.sql("UPDATE alerts SET raised_at = raised_at - %s::interval WHERE {mine}", span)


def open_incidents(shop, how_many=1, kind="unknown_order"):
    shop.sql(
        """
        WITH causes AS (
            INSERT INTO events (tenant_id, id, provider_code, type, digest, status)
            SELECT %s, 'system:' || gen_random_uuid(), 'system', 'sample', '', 'ignored'
            FROM generate_series(1, %s) RETURNING tenant_id, id
        )
        INSERT INTO incidents (tenant_id, id, kind, event_id, detail)
        SELECT tenant_id, id, %s, id, '' FROM causes
        """,
        *(shop.id, how_many, kind),
    )


def forge(shop, times, headers=None):
    for _ in range(times):
        signed = signing.standard(unique(), b"{}", secret=signing.OTHER_SECRET)
        signed["headers"] |= headers or {}
        assert shop.hook(signed).status_code == 401


def mailed(shop, smtp):
    """The owner's one mail, and the pages that its links open."""
    all_sent(shop)
    [mail] = [mail for mail in smtp.mails if mail.recipients == [OWNER]]
    owner = staff(shop)
    pages = [owner.get(link) for link in mail.links]
    assert [(page.status, page.path) for page in pages] == [
        (200, urlsplit(link).path) for link in mail.links
    ]
    assert owner.get("/console/mail").status == 200
    return mail, pages


def test_the_sweep_mails_an_incident_by_itself(shop, smtp):
    smtp.attach(shop)
    listen_for(shop, "incidents")

    shop.pay("tx-1", order="no such order", email=ANNA)

    eventually(lambda: [mail for mail in smtp.mails if mail.recipients == [OWNER]], seconds=60)
    mail, [page] = mailed(shop, smtp)
    assert "1 incident is open: A payment named an unknown order." in mail.text
    assert "A payment named an unknown order" in page


def test_a_thousand_incidents_make_one_mail_for_each_owner_in_their_language(shop):
    for email, role in ((OWNER, "owner"), ("ola@example.com", "owner"), (ANNA, "finance")):
        add_user(shop, role, email)
    shop.sql(
        """
        INSERT INTO mails (tenant_id, id, cause, kind, recipient, language, status)
        VALUES (%s, 'earlier', 'earlier', 'test', 'ola@example.com', 'pl', 'sent')
        """,
        shop.id,
    )
    open_incidents(shop, 1000)
    listen_for(shop, "incidents")

    assert at_once([lambda: told(shop)] * 3) == [[1000]] * 3

    sent = shop.sql("SELECT recipient, language FROM mails WHERE {mine} AND kind = 'incidents'")
    assert dict(sent) == {OWNER: None, "ola@example.com": "pl"}
    assert len(sent) == 2


def test_more_of_the_same_waits_an_hour_and_nothing_is_told_twice(shop):
    listen_for(shop, "incidents")
    open_incidents(shop)
    assert told(shop) == [1]

    open_incidents(shop, 2)
    let_pass(shop, "50 minutes")
    assert told(shop) == [1]
    let_pass(shop, "10 minutes")
    assert told(shop) == [1, 3]
    let_pass(shop, "1 day")
    assert told(shop) == [1, 3]
    with shop.installation.app.app_context():
        assert {"tenant_id": shop.id} not in across_tenants(
            [("across_tenants_alerts_due()", False)]
        )[0]


def test_another_kind_of_incident_waits_only_ten_minutes(shop):
    listen_for(shop, "incidents")
    open_incidents(shop)
    assert told(shop) == [1]

    open_incidents(shop, kind="dispute")

    assert told(shop) == [1]
    let_pass(shop, "10 minutes")
    assert told(shop) == [1, 2]


def test_low_stock_is_told_at_the_threshold_and_again_after_it_recovered(shop, smtp):
    smtp.attach(shop)
    shop.post("/products", sku="new", name="Never stocked", price="1")
    shop.sql("UPDATE shops SET low_stock = 4 WHERE {mine}")
    listen_for(shop, "low_stock")
    assert told(shop) == []

    shop.settled(shop.buy("tx-1"))
    assert told(shop) == [1]
    mail, [page] = mailed(shop, smtp)
    assert "1 product is running out of codes: Card." in mail.text
    assert page.path == "/console/stock/import"

    shop.add_codes("CODE-6")
    let_pass(shop, "10 minutes")
    assert told(shop) == [1]
    shop.settled(shop.buy("tx-2"))
    assert told(shop) == [1, 1]


def test_paid_orders_that_wait_are_told_but_not_one_in_review(make_shop, smtp):
    shop = make_shop(stock=0)
    smtp.attach(shop)
    for transaction_id in ("tx-1", "tx-2"):
        shop.settled(shop.buy(transaction_id))
    shop.set_limits(first_purchase="10")
    shop.settled(shop.buy("tx-3", email="new@example.com"))
    assert mailed(shop, smtp)[0]["Subject"] == "A payment at Sample shop waits for review"
    smtp.mails.clear()

    listen_for(shop, "waiting_orders")

    assert told(shop) == [2]
    mail, pages = mailed(shop, smtp)
    assert "2 paid orders wait for codes, such as of Card." in mail.text
    assert ANNA in pages[1]


def test_five_bad_signatures_are_a_run_unless_a_drill_sent_them(shop, smtp):
    smtp.attach(shop)
    listen_for(shop, "bad_signatures")
    with shop.scope():
        mark = drill_mark.headers(b"{}")

    forge(shop, 5, mark)
    forge(shop, 4)
    assert told(shop) == []
    forge(shop, 1)

    assert told(shop) == [1]
    _mail, [page] = mailed(shop, smtp)
    assert page.path == "/console/connections/pay/attempts"


def test_a_destination_is_told_of_once_it_has_failed_for_minutes(shop, smtp, crm):
    smtp.attach(shop)
    destination_id = crm.attach(shop)
    crm.behaviour = lambda document: 500
    listen_for(shop, "failing_destinations")
    shop.top_up("10")
    eventually(lambda: shop.sql("SELECT FROM outbox WHERE {mine} AND last_error IS NOT NULL"))
    assert told(shop) == []

    shop.sql("UPDATE outbox SET created_at = now() - interval '4 minutes' WHERE {mine}")

    assert told(shop) == [1]
    _mail, [page] = mailed(shop, smtp)
    assert page.path == f"/console/destinations/{destination_id}"
    assert "status 500" in page


@pytest.mark.parametrize("state", ["suspended_at = now()", "is_drill = true"])
def test_a_suspended_tenant_or_a_drills_raises_none(shop, state):
    shop.installation.sql(f"UPDATE tenants SET {state} WHERE id = %s", shop.id)
    open_incidents(shop)
    listen_for(shop, *ALERT_KINDS)

    assert told(shop) == []


@pytest.mark.parametrize("kind", ["incidents", "low_stock"])
def test_the_owner_chooses_the_kinds(shop, kind):
    open_incidents(shop)
    page = staff(shop).get("/console/settings/alerts")
    assert "no alert reaches you" in page

    page = page.submit("Save", **{kind: "y"})

    assert [checkbox["name"] for checkbox in page.html.select("main [checked]")] == [kind]
    told(shop)
    assert shop.sql("SELECT kind FROM mails WHERE {mine}") == [(kind,)]
