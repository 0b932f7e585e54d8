import pytest
import standardwebhooks

from tests.support import signing
from tests.support.hubspot import TOKEN
from tests.support.shop import ANNA
from tests.support.visitors import staff
from tests.support.waiting import eventually

LIST = "/console/destinations"
THEIRS = "{mine} AND destination_id IS NOT NULL"


def statuses(shop):
    return [
        status for (status,) in shop.sql(f"SELECT status FROM outbox WHERE {THEIRS} ORDER BY seq")
    ]


def test_a_made_secret_is_shown_once_and_signs_the_calls(shop, crm):
    owner, calls = staff(shop), []
    crm.answer = lambda request, body: calls.append((body, dict(request.headers))) or (200, {})
    form = owner.get(LIST).follow("Set up: Webhook")
    url, fields = form.filled("Add the webhook", url=f" {crm.url}/crm ")

    made, again = (owner.request("POST", url, data=fields) for _ in range(2))

    [secret] = made.texts(".copyable code")
    assert ("already added" in again, len(shop.all("/destinations"))) == (True, 1)
    shop.top_up("10")
    eventually(lambda: statuses(shop) == ["sent"])
    assert standardwebhooks.Webhook(secret).verify(*calls[0])["data"]["contact"] == ANNA
    page, activity = made.follow("I have copied it"), owner.get("/console/activity")
    assert page.texts("#writes .row .row") == [f"Written payment.succeeded {ANNA}"]
    assert activity.text.count("Added the destination") == 1
    assert secret not in "".join(shown.response.text for shown in (again, page, activity))
    assert secret not in shop.installation.log


def test_hubspot_is_added_checked_mended_and_removed_and_its_key_never_shows(shop, hubspot):
    owner = staff(shop)
    form = owner.get(LIST).follow("Set up: HubSpot")
    assert set(form.texts(".steps code")) == hubspot.scopes

    added = form.submit("Connect", token="revoked-key", base_url=hubspot.url, deal_pipeline="Old")
    assert ("Not tried yet" in added, hubspot.paths) == (True, [])
    refused = added.submit("Check the connection")
    assert refused.texts("#last-error")[0].startswith("HubSpot does not accept the token")

    change = refused.follow("Key and pipelines")
    lacking = change.submit("Save", token=TOKEN).submit("Check the connection")
    assert lacking.texts("#last-error") == ["HubSpot has no pipeline Old for deals"]
    again = lacking.follow("Key and pipelines")
    ready = again.submit("Save", deal_pipeline="").submit("Check the connection")
    assert ("pipelines are ready" in ready, "Working" in ready) == (True, True)
    assert hubspot.properties["tickets"]["shop_thread_id"]["hasUniqueValue"]

    assert "No outside CRM is connected" in ready.submit("Remove")
    pages = (added, refused, change, lacking, again, ready, owner.get("/console/activity"))
    seen = "".join(page.response.text for page in pages) + shop.installation.log
    assert (TOKEN in seen, "revoked-key" in seen) == (False, False)


def test_finance_sees_why_writes_failed_and_retries_one_or_all(shop, crm):
    destination = crm.attach(shop)
    crm.behaviour = lambda document: 500
    first, *_ = (shop.top_up("10") for _ in range(3))
    shop.sql(f"UPDATE outbox SET created_at = now() - '3 days'::interval WHERE {THEIRS}")
    eventually(
        lambda: (
            shop.sql(f"UPDATE outbox SET due_at = now() WHERE {THEIRS} AND tries > 1 RETURNING id")
            and statuses(shop) == ["failed"] * 3
        )
    )
    finance = staff(shop, "finance")

    listed = finance.get(LIST)
    page = listed.follow("Webhook")
    assert "Failing it answered with status 500 0 3" in listed
    assert page.texts("#writes [lang=en]") == ["it answered with status 500"] * 3
    assert not any(fragment in page.response.text for fragment in (f"{crm.url}/crm", "/remove"))

    crm.behaviour = lambda document: 200
    assert "1 write is queued again." in page.submit(f"Try again: {first['id']}")
    eventually(lambda: statuses(shop) == ["sent", "failed", "failed"])
    for query, count in (("status=failed", 2), ("status=sent", 1), (f"q={first['id']}", 1)):
        assert len(finance.get(f"{LIST}/{destination}?{query}").texts("#writes li")) == count
    assert "2 writes are queued again." in page.submit("Retry all that failed")
    eventually(lambda: statuses(shop) == ["sent"] * 3)
    assert "nothing to try again" in page.submit("Retry all that failed")
    assert (len(crm.heard), shop.all("/incidents", status="open")) == (3, [])


@pytest.mark.parametrize(
    ("kind", "typed", "field", "fault"),
    [
        ("webhook", {"url": "crm"}, "url", "Must be an http:// or https:// address."),
        ("webhook", {"secret": "not-a-secret"}, "secret", "Must be whsec_ followed by"),
        ("hubspot", {"token": "two words"}, "token", "Must be 1 to 500 ASCII characters"),
        ("hubspot", {"version": "v3"}, "version", "Write a year and a month"),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_comes_back(shop, crm, kind, typed, field, fault):
    address, secret = ("url", "secret") if kind == "webhook" else ("base_url", "token")
    fields = {address: crm.url, secret: signing.OTHER_SECRET} | typed
    form = staff(shop).get(f"{LIST}/new/{kind}")

    page = form.submit("Add the webhook" if kind == "webhook" else "Connect", **fields)

    assert (page.status, shop.all("/destinations")) == (422, [])
    assert page.fault(field).startswith(fault)
    assert (page.typed(address), fields[secret] in page.response.text) == (fields[address], False)


def test_a_customers_own_webhook_is_not_the_consoles(shop, crm):
    theirs, owner = crm.attach_for(shop, shop.post("/customers", email=ANNA)["id"]), staff(shop)

    assert "No outside CRM is connected" in owner.get(LIST)
    assert owner.get(f"{LIST}/{theirs}").status == 404
    assert owner.post(f"{LIST}/{theirs}/remove").status == 404
