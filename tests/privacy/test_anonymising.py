"""A customer is exported and erased, and the books stay the same."""

import json
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from models import db, query
from services.gate import recheck
from services.ledger import customer_lookup
from services.privacy import anonymising, erasures, personal_export
from services.sms import opt_outs
from tests.support import banking, signing
from tests.support.buying import bought, order_id
from tests.support.dumps import dump, places_of
from tests.support.refunding import topped_up
from tests.support.shop import BEN, THEIR_NUMBER, unique, verdict
from tests.support.smtp import all_sent
from tests.support.texting import SUPPORT_LINE, Texting
from tests.support.visitors import PASSWORD, customer, staff, stranger
from tests.support.waiting import at_once, eventually

EMAIL, NAME, PHONE, IP = "zofia.wrobel@example.org", "Zofia Wróbel", "+12025550177", "127.0.0.1"
STREET, TAX_ID, HER_NUMBER, FRIEND = "Lipowa 7", "PL5260001246", "+12025550188", "+12025550166"
CHECKOUT_IP = "203.0.113.77"
TRACES = (
    *("zofia", "wrobel", "wróbel", "lipowa", TAX_ID.lower(), CHECKOUT_IP),
    *(PHONE[2:], FRIEND[2:], "her private words"),
)
BOOKS = ("ledger.", "payments.", "deliveries.", "order_lines.", "holds.", "codes.")


def wallet_id(shop, email=EMAIL):
    return shop.post("/customers", email=email)["id"]


def anonymise(shop, customer_id):
    return shop.request("POST", f"/customers/{customer_id}/anonymise")


def empty_wallet(owner, shop, email=EMAIL):
    page = owner.get(f"/console/customers/{wallet_id(shop, email)}")
    amount = str(shop.wallet(email)[0])
    assert "Saved" in page.submit("Adjust", direction="out", amount=amount, reason=f"To {NAME}")


def thread_of(shop, where):
    [(found,)] = shop.sql(f"SELECT id FROM threads WHERE {{mine}} AND {where}")
    return f"/console/inbox/{found}"


def books(shop):
    kept = {place: text for place, text in dump(shop).items() if place.startswith(BOOKS)}
    return kept, *(
        shop.sql(f"SELECT {columns} FROM {table} WHERE {{mine}} ORDER BY id")
        for table, columns in {
            "customers": "id, balance",
            "orders": "id, status, total, paid, returned",
            "events": "id, digest, status",
            "messages": "id, price, segments, billed_at",
        }.items()
    )


def quiet(shop):
    shop.drain(), all_sent(shop)
    eventually(lambda: not shop.sql("SELECT FROM outbox WHERE {mine} AND status = 'pending'"))


@pytest.fixture
def shop(make_shop):
    return make_shop(currency="EUR")


@pytest.fixture
def zofia(shop, carrier, crm, paytr):
    """She has used all of the shop."""
    crm.attach(shop), paytr.attach(shop), banking.connect(shop)
    shop.add_codes("CODE-6", "CODE-7")
    sms, owner, her = Texting(shop, carrier), staff(shop), customer(shop, EMAIL)
    person = SimpleNamespace(id=wallet_id(shop), owner=owner, her=her, sms=sms, repeats=[])

    def tell(signed, connection="pay"):
        assert verdict(shop.hook(signed, connection)) == (200, "accepted")
        person.repeats.append((signed, connection))
        shop.drain()

    # Buying: by webhook, in the shop, as a guest, at a mistyped address, and through the API.
    her.get("/account/details").submit("Save", company=NAME, address=STREET, tax_id=TAX_ID)
    tell(shop.success("tx-1", sku="card", email=EMAIL.upper(), name=NAME, ip=CHECKOUT_IP))
    tell(shop.success("tx-2", "9.00", email=EMAIL, currency="USD"))
    tell(shop.success("tx-3", "5.00", email=EMAIL, sku="unknown"))
    person.order = bought(shop, her)
    person.guest_order = bought(shop, stranger(shop), email=EMAIL)
    mistyped = order_id(bought(shop, stranger(shop), email="zofia.wrobel@exampel.org"))
    owner.post(thread_of(shop, f"order_id = '{mistyped}'") + "/address", email=EMAIL)
    buyer = {"name": NAME, "phone": PHONE, "address": STREET, "ip": CHECKOUT_IP}
    person.wish = {"key": "her-order", "email": EMAIL, "pay_with": "paytr", "buyer": buyer}
    person.placed = shop.place(**person.wish)
    paytr.pay(paytr.bills[-1]), shop.drain()
    shop.sql("UPDATE checkouts SET buyer = %s WHERE {mine}", json.dumps(buyer))  # As if it failed.
    shop.post("/refunds", "r", order=order_id(person.order), to="wallet", amount="1", reason=NAME)
    owner.post("/console/transfers", **banking.received(EMAIL))
    her.post("/account/top-up", amount="20", pay_with="pay")
    shop.sql("UPDATE top_ups SET created_at = now() - interval '1 day' WHERE {mine}")
    rows = f"Transaction ID,Amount,Date,Name\ntx-1,50.00,2026-01-05,{NAME}\n"
    owner.get("/console/statements").submit(
        "Compare", connection="pay", files={"file": ("january.csv", rows.encode())}
    )
    for body in ({"email": EMAIL}, {"from": PHONE}):
        shop.hook(signing.standard(unique(), body, signing.OTHER_SECRET))
    shop.hook(shop.notification("customer.created", email=EMAIL, name=NAME))

    # Writing: about an order, by the contact form and by SMS. Ben names her too.
    person.order.submit("Send", text=f"Her private words. {NAME}, {PHONE}")
    stranger(shop).post("/contact", email=EMAIL, text="Her private words again")
    stranger(shop).post("/contact", email=BEN, text=f"A gift for {EMAIL}. Thanks!")
    stranger(shop).get("/account/forgot").submit("Mail me", email=EMAIL)
    tell(carrier.inbound(PHONE, SUPPORT_LINE, f"This is {NAME}"), "sms")
    by_sms = thread_of(shop, f"contact = '{PHONE}'")
    owner.post(f"{by_sms}/link", email=EMAIL)
    for thread in (by_sms, thread_of(shop, f"order_id = '{order_id(person.order)}'")):
        (
            owner.post(f"{thread}/notes", note=f"{NAME} rang"),
            owner.post(f"{thread}/tags", tag="Zofia"),
        )
        owner.get(thread).submit("Send", text=f"Dear {NAME}")
    owner.post(f"{thread}/refund", order=order_id(person.order), amount="1", reason=f"{NAME} asks")
    sms.report(eventually(lambda: carrier.sent)[0], "delivered")
    tell(carrier.inbound(PHONE, SUPPORT_LINE, "STOP"), "sms")

    # Her own SMS, key and webhook.
    shop.post("/numbers", number=HER_NUMBER, connection="sms", customer=person.id)
    crm.attach_for(shop, person.id)
    her.get("/account/api").submit("Make a key", label=NAME)
    her.post("/account/sms/settings/names", name="Zofia", purpose="Her private words")
    sms.queue_list([FRIEND], "Her private words", person.id, HER_NUMBER)
    sms.report(eventually(lambda: carrier.sent[1:])[0], "delivered")
    for text in (f"Hello {NAME}", "STOP"):
        tell(carrier.inbound(FRIEND, HER_NUMBER, text), "sms")
    owner.post(f"/console/sms/numbers/{HER_NUMBER}/remove")
    assert shop.request("PUT", "/connections/sms/test-numbers", json={"numbers": [PHONE]}).ok
    empty_wallet(owner, shop)
    quiet(shop)
    return person


def test_nothing_of_her_is_left_and_the_books_are_as_they_were(shop, zofia, make_shop):
    twin = make_shop()
    twin.settled(twin.buy("tx-1", email=EMAIL)), quiet(twin)
    tables = {place.partition(".")[0] for place in places_of(shop, *TRACES)}
    assert tables >= {
        *("customers", "users", "tickets", "api_keys", "checkouts", "refunds"),
        *("events", "attempts", "threads", "lines", "notes", "thread_tags", "thread_words"),
        *("messages", "bulks", "sender_names", "opt_outs", "mails", "outbox", "crm_entries"),
        *("activity", "incidents"),
    }
    assert shop.sql("SELECT count(sealed_file) FROM statements WHERE {mine}") == [(1,)]
    ips = {"orders.ip", "showings.ip", "top_ups.ip"}
    assert places_of(shop, IP) >= ips
    before, in_the_twin = books(shop), places_of(twin, EMAIL)

    page = zofia.owner.get(f"/console/customers/{zofia.id}").follow("Anonymise")
    assert PHONE in page
    assert "chargeback" in page
    assert "thread of theirs is open" in page
    assert page.submit("Anonymise for good", email=BEN).fault("email")
    assert shop.get(f"/customers/{zofia.id}")["email"] == EMAIL
    page = page.submit("Anonymise for good", email=EMAIL)

    assert "was anonymised on" in page
    assert "Anonymised the customer" in page
    assert places_of(shop, *TRACES, IP, HER_NUMBER[2:]) == set()
    assert books(shop) == before
    assert shop.audit() == []
    assert places_of(twin, EMAIL) == in_the_twin
    alias = shop.get(f"/customers/{zofia.id}")["email"]
    assert f"A gift for {alias}. Thanks!" in zofia.owner.get(thread_of(shop, f"contact = '{BEN}'"))

    # Repeats bring nothing back.
    for signed, connection in zofia.repeats:
        assert verdict(shop.hook(signed, connection)) == (200, "duplicate")
    assert shop.try_order(**zofia.wish).json()["id"] == zofia.placed
    assert places_of(shop, *TRACES) == set()
    assert books(shop) == before

    # Her ways in have ended, and staff's pages still open.
    assert zofia.her.get("/account").path == "/account/sign-in"
    assert stranger(shop).sign_in("/account", EMAIL, PASSWORD).path == "/account/sign-in"
    assert "CODE-" not in zofia.guest_order.visitor.get(zofia.guest_order.url)
    lists = "inbox?status=resolved contacts activity incidents ledger sms/messages sms/opt-outs"
    paths = [*lists.split(), "sms/reports", "transfers", f"contacts/{alias}"]
    for path, ids in {
        "orders": "orders",
        "payments": "payments",
        "events": "events",
        "inbox": "threads",
        "mail": "mails",
        "statements": "statements",
        "connections/pay/attempts": "attempts",
    }.items():
        where = {"attempts": "connection = 'pay'", "payments": "status > ''"}.get(ids, "true")
        found = shop.sql(f"SELECT id FROM {ids} WHERE {{mine}} AND {where}")
        paths += [f"{path}/{row_id}" for (row_id,) in found]
    assert [path for path in paths if zofia.owner.get(f"/console/{path}").status != 200] == []
    assert "erased when a customer" in zofia.owner.post("/console/drills/run", connection="pay")
    statement = zofia.owner.get("/console/statements").follow("january.csv")
    assert "Its file was removed" in statement.submit("Check again")
    assert shop.all("/messages")
    assert shop.threads()
    assert shop.all("/timeline")

    # STOP still holds, until she herself says START.
    with shop.scope():
        assert opt_outs.among([PHONE, THEIR_NUMBER], None) == {PHONE}
        assert opt_outs.among([PHONE, FRIEND], zofia.id) == {FRIEND}
    zofia.sms.receive("Hello", PHONE, SUPPORT_LINE)
    assert "have opted out" in zofia.owner.get(f"/console/contacts/{PHONE}")
    zofia.sms.receive("START", PHONE, SUPPORT_LINE)
    with shop.scope():
        assert opt_outs.among([PHONE], None) == set()


def test_the_export_has_all_of_hers_and_nothing_of_others(shop, zofia, monkeypatch):
    own = zofia.her.get("/account").follow("My data").follow("Download").response
    full = zofia.owner.get(f"/console/customers/{zofia.id}").submit("Export").response
    by_key = shop.get(f"/customers/{zofia.id}/export.json")

    hers = own.json()
    assert "attachment" in own.headers["Content-Disposition"]
    assert [(wallet["guest"], wallet["company"]) for wallet in hers["wallets"]] == [
        (False, NAME),
        (True, None),
        (True, None),
    ]
    assert [order["total"] for order in hers["orders"]] == ["50.00"] * 5
    assert hers["orders"][-1]["ip"] == CHECKOUT_IP
    assert [message["text"] for message in hers["sms"]] == [
        "Her private words",
        f"Hello {NAME}",
        "STOP",
    ]
    assert [line["author"] for line in hers["conversations"]] == ["customer", "customer", "shop"]
    for staffs_own in (f"{NAME} rang", f"This is {NAME}", f"To {NAME}"):
        assert staffs_own in full.text
        assert staffs_own not in own.text
    for never in (BEN, "anna@example.com", "CODE-", "argon2", "whsec_", "owner@example.com"):
        assert never not in full.text
        assert never not in own.text
    assert by_key["ledger"] == full.json()["ledger"] == hers["ledger"] != []
    exports = (
        "SELECT actor FROM activity WHERE {mine} AND action = 'customer.exported' ORDER BY seq"
    )
    assert shop.sql(exports) == [("owner@example.com",), ("API",)]

    monkeypatch.setattr(personal_export, "BATCH", 2)
    key = {"Authorization": f"Bearer {shop.api_key}"}
    path = f"/api/v1/customers/{zofia.id}/export.json"
    in_small_batches = shop.installation.app.test_client().get(path, headers=key).json
    for changing in ("exported_at", "staff_actions"):
        del in_small_batches[changing], by_key[changing]
    assert in_small_batches == by_key


def _money(shop):
    shop.top_up("12.50", EMAIL)


def _debt(shop):
    shop.settled(shop.buy("tx-1", email=EMAIL)), shop.settled(shop.cancel("tx-1"))


def _hold(shop):
    shop.settled(shop.pay("tx-1", "10.00", order=shop.place(email=EMAIL)))


def _guests_money(shop):
    paid = order_id(bought(shop, stranger(shop), email=EMAIL))
    shop.settled(shop.pay("tx-more", "3.00", order=paid))


def _unsettled(shop):
    shop.post("/connections/pay/pause"), shop.pay("tx-1", email=EMAIL, key="evt-1")


def _number(shop):
    shop.post("/numbers", number=HER_NUMBER, connection="pay", customer=wallet_id(shop))


@pytest.mark.parametrize(
    ("prepare", "why"),
    [
        (_money, "They still have €12.50"),
        (_guests_money, "They still have €3.00"),
        (_debt, "They owe €50.00"),
        (_hold, "€10.00 is held"),
        (lambda shop: shop.place(email=EMAIL), "Open orders: 1"),
        (_unsettled, "pay:evt-1 has yet to be applied"),
        (_number, f"the number {HER_NUMBER}"),
        (lambda shop: staff(shop, "agent", EMAIL), "also on the staff"),
    ],
)
def test_unfinished_business_is_a_refusal_that_names_it(shop, prepare, why):
    prepare(shop)

    refused = anonymise(shop, wallet_id(shop))

    assert refused.status_code == 409
    assert why in refused.json()["detail"]
    assert shop.all("/customers", email=EMAIL)[0]["anonymised_at"] is None


def test_an_open_dispute_keeps_its_evidence(shop, stripe_api):
    stripe_api.attach(shop)
    bill, owner = topped_up(shop, stripe_api), staff(shop)
    stripe_api.dispute(bill), shop.drain()
    customer_id = wallet_id(shop, "anna@example.com")

    page = owner.get(f"/console/customers/{customer_id}/anonymise")
    assert "open dispute" in page
    assert "Anonymise for good" not in page
    assert anonymise(shop, customer_id).status_code == 409

    stripe_api.dispute(bill, "lost"), shop.drain()
    assert anonymise(shop, customer_id).status_code == 200


def test_money_that_comes_meanwhile_undoes_it(shop):
    shop.settled(shop.buy("tx-1", email=EMAIL))
    shop.post("/connections/pay/pause")
    customer_id = wallet_id(shop)
    with shop.installation.connect() as blocker, blocker.transaction():
        blocker.execute(f"SELECT FROM events WHERE tenant_id = {shop.id} FOR NO KEY UPDATE")

        def pay_once_it_waits():
            waits = "SELECT FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid))"
            eventually(lambda: shop.sql(waits, blocker.info.backend_pid))
            shop.pay("tx-2", email=EMAIL)
            blocker.execute("ROLLBACK")

        refused, _ = at_once([lambda: anonymise(shop, customer_id), pay_once_it_waits])

    assert refused.status_code == 409
    shop.post("/connections/pay/resume"), shop.drain()
    assert shop.wallet(EMAIL) == (50, 0)


def test_simultaneous_calls_do_it_once_and_spare_similar_addresses(shop, neighbour):
    similar = ["o'brien@example.com", "a.brien@example.com", "brien@example.com.pl"]
    for email in ["brien@example.com", *similar]:
        shop.settled(shop.buy(unique(), email=email))
    customer_id = wallet_id(shop, "brien@example.com")
    assert anonymise(neighbour, customer_id).status_code == 404

    answers = at_once([lambda: anonymise(shop, customer_id)] * 4)

    assert {answer.status_code for answer in answers} == {200}
    assert len({answer.json()["email"] for answer in answers}) == 1
    assert shop.sql("SELECT actor FROM activity WHERE {mine}") == [("API",)]
    assert [attempt["emptied"] for attempt in shop.all("/attempts")] == [
        "anonymised",
        None,
        None,
        None,
    ]
    told = shop.sql("SELECT fact ->> 'email' FROM events WHERE {mine} ORDER BY seq")
    assert [email for (email,) in told[1:]] == similar


@pytest.mark.parametrize("spelled", [json.dumps("żaneta@example.com"), "to=żaneta@example.com"])
def test_an_address_is_found_in_any_spelling(shop, spelled):
    for data in (spelled.encode(), b"a=1&to=%C5%BCaneta%40example.com&b=2", b"aneta@example.com"):
        assert verdict(shop.hook({"data": data})) == (401, "bad_signature")

    assert anonymise(shop, wallet_id(shop, "żaneta@example.com")).ok

    assert [attempt["emptied"] for attempt in shop.all("/attempts")] == [
        "anonymised",
        "anonymised",
        None,
    ]


def test_older_requests_are_searched_by_a_worker_after_the_call(shop, monkeypatch):
    monkeypatch.setattr(erasures, "REQUESTS_AT_ONCE", 2)
    for name in ("zofia", "other", "zofia", "other", "zofia"):
        shop.hook(signing.standard(unique(), {"to": f"{name}@example.com"}))
    customer_id = wallet_id(shop, "zofia@example.com")
    emptied = "SELECT emptied IS NOT NULL FROM attempts WHERE {mine} ORDER BY seq"

    with shop.scope():
        anonymising.anonymise(None, customer_lookup.find(customer_id))
        assert query.value("SELECT count(*) FROM attempts WHERE emptied IS NOT NULL") == 1
        assert b"zofia" not in query.value("SELECT sealed_mention FROM erasures")
        db.session.commit()

    eventually(lambda: not shop.sql("SELECT FROM erasures WHERE {mine}"))
    assert shop.sql(emptied) == [(True,), (False,), (True,), (False,), (True,)]


@pytest.mark.parametrize("is_verified_first", [False, True])
def test_a_refused_request_cannot_bring_the_address_back(shop, monkeypatch, is_verified_first):
    data = {"transaction_id": "tx-9", "amount": "5", "currency": "PLN", "email": EMAIL}
    body = {"type": "payment.succeeded", "data": data}
    refused = shop.hook(signing.standard(unique(), body, signing.OTHER_SECRET))
    shop.post("/connections/pay/rotate", settings={"secret": signing.OTHER_SECRET})
    customer_id, accept = wallet_id(shop), recheck._accept

    def erase():
        with shop.scope(), monkeypatch.context() as without_a_worker:
            without_a_worker.setattr(erasures, "start", lambda _mention: None)
            anonymising.anonymise(None, customer_lookup.find(customer_id))
            db.session.commit()

    if is_verified_first:
        monkeypatch.setattr(recheck, "_accept", lambda *its: at_once([erase]) and accept(*its))
    else:
        erase()
    with shop.scope():
        let_in = recheck.run("pay").verdicts
        db.session.commit()

    assert (verdict(refused), let_in) == ((401, "bad_signature"), {})
    assert shop.sql("SELECT FROM attempts WHERE {mine} AND position('zofia' IN body) > 0") == []


def test_a_repeat_that_comes_before_the_worker_has_searched_is_emptied_too(shop, monkeypatch):
    monkeypatch.setattr(erasures, "REQUESTS_AT_ONCE", 1)
    bens = shop.success("tx-1", email=BEN, note=f"A gift for {EMAIL}")
    shop.settled(shop.send(bens))
    shop.top_up("1", BEN)
    customer_id = wallet_id(shop)
    kept = "SELECT FROM attempts WHERE {mine} AND position('zofia' IN body) > 0"

    with shop.scope():
        anonymising.anonymise(None, customer_lookup.find(customer_id))
        # The worker cannot begin before the commit.
        at_once([lambda: shop.hook(bens)])
        assert len(shop.sql(kept)) == 2
        db.session.commit()

    eventually(lambda: not shop.sql("SELECT FROM erasures WHERE {mine}"))
    assert verdict(shop.hook(bens)) == (200, "duplicate")
    assert shop.sql(kept) == []


def test_a_request_that_names_only_her_order_is_emptied_for_good(shop):
    hers, bens = shop.place(email=EMAIL), shop.place(email=BEN)
    shop.request("POST", f"/orders/{hers}/cancel", headers={"Idempotency-Key": "no"})
    told = [
        signed
        for order, name in ((hers, NAME), (bens, "Ben"))
        for signed in (
            shop.success(unique(), currency="USD", order=order, name=name),
            shop.notification("payment.declined", order=order, name=name),
            signing.standard(unique(), {"order": order, "name": name}, signing.OTHER_SECRET),
        )
    ]
    assert [verdict(shop.hook(request))[1] for request in told[:3]] == [
        "accepted",
        "ignored",
        "bad_signature",
    ]
    [shop.hook(request) for request in told[3:]], shop.drain()

    assert anonymise(shop, wallet_id(shop)).ok

    shop.hook(told[0]), shop.hook(told[1])
    assert [attempt["emptied"] for attempt in shop.all("/attempts")] == ["anonymised"] * 3 + [
        None
    ] * 3


def test_staff_cannot_put_a_person_behind_the_wallet_again_or_send_codes_to_nobody(shop):
    shop.connect("sandbox", "sandbox")
    order, owner = order_id(bought(shop, stranger(shop), email=EMAIL)), staff(shop)
    [guest] = shop.all("/customers", email=EMAIL, guest="true")
    assert anonymise(shop, guest["id"]).ok
    before, page = books(shop), owner.get(f"/console/orders/{order}")

    assert ("Reveal" in page, "Replace" in page, "Send the codes" in page) == (True, False, False)
    assert "Send the codes" not in owner.get(thread_of(shop, "true"))
    for path, fields in {
        thread_of(shop, "true") + "/address": {"email": BEN},
        f"/console/orders/{order}/resend": {},
        f"/console/orders/{order}/codes/1/replace": {"replacements": "0"},
    }.items():
        refused = owner.post(path, **fields)
        assert "was anonymised on" in refused, refused
    number = {"number": HER_NUMBER, "connection": "sandbox", "customer": guest["id"]}
    assert shop.request("POST", "/numbers", json=number).status_code == 409
    assert books(shop) == before


def test_later_news_is_booked_and_reaches_no_mailbox_or_crm(shop, hubspot):
    shop.settled(shop.buy("tx-1", email=EMAIL))
    old, owner = wallet_id(shop), staff(shop)
    alias = anonymise(shop, old).json()["email"]
    hubspot.attach(shop)

    owner.get(thread_of(shop, "true")).submit("Send", text="Are you there?")
    shop.settled(shop.buy("tx-1", email=EMAIL))  # Told again, under another id.
    assert shop.incidents() == []
    shop.settled(shop.refund("tx-1", "50.00")), quiet(shop)

    assert shop.ledger(customer=old)[-2:] == [("return", 50), ("refund", 50)]
    tried = shop.sql("SELECT tries FROM mails WHERE {mine} AND recipient = %s ORDER BY seq", alias)
    assert tried[1:] == [(0,)]
    assert hubspot.paths == []
    shop.settled(shop.buy("tx-2", email=EMAIL))
    assert wallet_id(shop) != old


def test_a_late_sms_to_her_former_number_does_not_reach_its_next_owner(sms):
    shop, owner, ben = sms.shop, staff(sms.shop), wallet_id(sms.shop, BEN)
    shop.post("/numbers", number=HER_NUMBER, connection="sms", customer=(hers := wallet_id(shop)))
    written_at = datetime.now(UTC) - timedelta(seconds=2)
    owner.post(f"/console/sms/numbers/{HER_NUMBER}", customer=BEN)
    assert shop.sql("SELECT customer_id FROM numbers WHERE {mine} AND number = %s", HER_NUMBER) == [
        (ben,)
    ]
    assert anonymise(shop, hers).ok

    data = {"message_id": unique(), "from": FRIEND, "to": HER_NUMBER, "text": "Hi Zofia"}
    told = {"type": "sms.received", "timestamp": written_at.isoformat(), "data": data}
    sms.tell(signing.standard(unique(), told))

    assert [message["customer"] for message in shop.all("/messages")] == [None]
