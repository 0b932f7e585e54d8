"""A customer's SMS history, conversations, settings, webhook and keys."""

import csv
import io
import re
from copy import copy

import pytest
import standardwebhooks

from blueprints.api.operations import OPERATIONS
from services.sms import sms_export, sms_history
from services.tables import exports
from tests.support.buying import wait_for_text
from tests.support.shop import ANNA, BEN, unique
from tests.support.stand_ins import StandIn
from tests.support.texting import ANNAS_NUMBER, BENS_NUMBER, send, texter
from tests.support.visitors import customer
from tests.support.waiting import eventually

ONE, TWO = "+48600100201", "+48600100202"


@pytest.fixture
def anna(shop, carrier):
    carrier.attach(shop)
    return texter(shop)


@pytest.fixture
def receive(shop, carrier):
    def receive(text, sender=ONE, to=ANNAS_NUMBER):
        assert shop.hook(carrier.inbound(sender, to, text), "sms").ok
        shop.drain()

    return receive


def exported(visitor, query="", **options):
    text = visitor.get(f"/account/sms/history.csv?{query}").response.content.decode("utf-8-sig")
    return list(csv.reader(io.StringIO(text, newline=""), **options))


def test_history_and_its_export_follow_the_same_filters(shop, carrier, anna, receive):
    receive("Is 100% of it in stock?")
    send(anna, TWO, "Your parcel is here")
    shop.hook(carrier.receipt(eventually(lambda: carrier.sent)[0], "delivered"), "sms")
    shop.drain()
    shop.sql("UPDATE shops SET time_zone = 'Europe/Warsaw' WHERE {mine}")
    shop.sql("UPDATE messages SET created_at = '2020-01-05 23:30Z' WHERE {mine} AND price = 0")

    for query, texts in {
        "": ["Your parcel is here", "Is 100% of it in stock?"],
        "q=PARCEL": ["Your parcel is here"],
        "q=%25": ["Is 100% of it in stock?"],
        "q=0048 600-100-202": ["Your parcel is here"],
        "status=received": ["Is 100% of it in stock?"],
        "since=2020-01-06&until=2020-01-06": ["Is 100% of it in stock?"],
        "until=2020-01-05": [],
        "until=2099-12-31&status=delivered": ["Your parcel is here"],
    }.items():
        page = anna.get(f"/account/sms/history?{query}")
        assert page.texts("td > a + .hint") == texts, query
        assert [row[3] for row in exported(anna, query)[1:]] == texts, query
    assert "Delivered 1 PLN 0.10" in anna.get("/account/sms/history")
    assert exported(anna)[1][4:9] == ["Delivered", "", "1", "0.10", "0.10"]
    assert exported(anna)[2][0] == "2020-01-06 00:30:00"
    assert anna.get("/account/sms/history?since=soon").fault("since")
    assert anna.get("/account/sms/history.csv?until=9999-12-31").status == 422
    assert page.texts("option")[:2] == ["All", "Waiting"]


def test_an_exported_text_stays_text(anna, receive):
    for text in ("=1+1", "\t=1+1", "a;@SUM(1)", "007", 'Zażółć "it"\nall'):
        receive(text)

    rows = exported(anna)[:0:-1]

    assert [row[3] for row in rows] == [
        "'=1+1",
        '="\t\'=1+1"',
        "a;'@SUM(1)",
        '="007"',
        'Zażółć "it"\nall',
    ]
    assert rows[0][1] == f"'{ONE}"


def test_an_export_goes_on_over_its_batches(shop, anna, receive, monkeypatch):
    for letter in "abcde":
        receive(letter)
    monkeypatch.setattr(exports, "BATCH", 2)
    with shop.scope():
        parts = sms_export.as_csv(sms_history.messages(anna.id, sms_history.Filter()))

    with shop.installation.app.app_context():
        rows = csv.reader(b"".join(parts).decode().splitlines()[1:])

    assert [row[3] for row in rows] == list("edcba")


def test_a_customer_reads_neither_a_providers_words_nor_a_cost(shop, carrier, anna):
    shop.sql("UPDATE rates SET cost = 0.0777 WHERE {mine}")
    carrier.otherwise = "reject"

    page = wait_for_text(send(anna, ONE), "The message was refused.")

    assert "No charge" in page
    for path in (
        page.path,
        *(f"/account/sms/{name}" for name in ("history", "history.csv", "prices")),
    ):
        assert not re.search("cannot be sent|0777|standard", anna.get(path).response.text), path


def test_the_price_list_has_the_customers_own_prices(shop, anna):
    shop.post("/rates", direction="out", prefix="+90", price="0.25")
    shop.post("/rates", direction="in", prefix="+", price="0.01")
    shop.sql("INSERT INTO tiers VALUES (%s, 'tier_own', 'Own', 50)", shop.id)
    shop.sql(
        "INSERT INTO tier_rates (tenant_id, direction, prefix, tier_id, price) "
        "VALUES (%s, 'out', '+48', 'tier_own', 0.075)",
        shop.id,
    )

    def rows(query=""):
        return anna.get(f"/account/sms/prices?q={query}").texts("tbody tr")

    assert rows("poland")[0] == "Poland +48 PLN 0.10"
    shop.sql("UPDATE customers SET tier_id = 'tier_own' WHERE {mine}")
    assert rows() == ["Poland +48 PLN 0.075", "Türkiye +90 PLN 0.25", "Everywhere else PLN 0.01"]
    assert rows("905321234567") == rows()[1:]


def test_opt_outs_are_listed_for_the_customer_they_were_said_to(shop, anna, receive):
    ben = texter(shop, BEN, BENS_NUMBER)
    receive("STOP"), receive("STOP", TWO), receive("START", TWO)

    assert anna.get("/account/sms/opt-outs").texts("td:first-child") == [f"{ONE} Sent STOP"]
    assert anna.get("/account/sms/opt-outs?q=600 100 201").texts("td:first-child") == [
        f"{ONE} Sent STOP"
    ]
    rows = (page := anna.get("/account/sms/conversations")).texts("tbody tr")
    assert [row.split()[:2] for row in rows] == [[TWO, "Unanswered"], [ONE, "Opted"]]
    assert ("has opted out" in (page := page.follow(ONE)), page.html.textarea) == (True, None)
    assert "Nobody has opted out" in ben.get("/account/sms/opt-outs")


def test_a_conversation_has_both_directions_and_a_list_joins_it_when_answered(anna, receive):
    send(anna, f"{ONE}\n{TWO}", "We are open")
    assert "No conversations yet" in anna.get("/account/sms/conversations")
    receive("<i>Until when?")

    page = anna.get("/account/sms/conversations").follow(ONE)
    poll = page.html.select_one("#live")["hx-get"]
    assert anna.get(poll, headers={"HX-Request": "true"}).status == 204
    page = page.submit("Continue", text="Until six").submit("Send for PLN 0.10")

    assert page.texts(".tabs [aria-current]") == ["Conversations"]
    assert page.texts(".bubble") == ["We are open", "<i>Until when?", "Until six"]
    assert "Until six" in anna.get(poll, headers={"HX-Request": "true"})
    [row] = anna.get("/account/sms/conversations").texts("tbody tr")
    assert row.startswith(f"{ONE} You: Until six")


def test_a_named_sender_cannot_be_answered(anna, receive):
    receive("Your code", "ExampleBank")

    page = anna.get("/account/sms/conversations").follow("ExampleBank")

    assert ("cannot be answered" in page, page.html.select("textarea")) == (True, [])


def test_a_numbers_next_owner_sees_nothing_of_the_earlier_one(shop, anna, receive):
    ben = texter(shop, BEN, BENS_NUMBER)
    receive("For Anna")
    hers = anna.get("/account/sms/conversations").follow(ONE)
    shop.sql("UPDATE numbers SET customer_id = %s, since = now() WHERE {mine}", ben.id)
    receive("For Ben")

    assert ben.get(hers.url).status == 404
    assert ben.get("/account/sms/conversations").follow(ONE).texts(".bubble") == ["For Ben"]
    assert [row[3] for row in exported(ben)[1:]] == ["For Ben"]
    assert anna.get(hers.url).texts(".bubble") == ["For Anna"]
    assert "no longer send" in anna.get(hers.url)


def test_a_sender_name_is_asked_for_and_then_offered_with_keys(shop, anna):
    ben = customer(shop, BEN)
    page = ben.get("/account/sms/settings")

    refused = page.submit("Ask for this name", name="Żabka", purpose="Reminders")
    assert ("“Ż”" in refused.fault("name"), refused.typed("purpose")) == (True, "Reminders")
    page = refused.submit("Ask for this name", name="Sample")
    assert "Sample Waiting for approval" in page
    assert ben.get("/account/api").status == 404

    shop.sql("UPDATE sender_names SET status = 'approved', connection = 'sms' WHERE {mine}")
    assert ben.get("/account/sms").texts("option") == ["Sample"]
    assert '"from": "Sample"' in ben.get("/account").follow("API keys")
    assert anna.post(page.filled("Remove")[0]).status == 404
    assert "Sample Approved" not in page.submit("Remove")


def test_the_low_balance_line_is_the_customers_to_set(shop, anna):
    page = anna.get("/account/sms/settings")

    assert page.submit("Save", warn_below="-1").fault("warn_below")
    assert page.submit("Save", warn_below="7,50").typed("warn_below") == "7.50"
    page.submit("Save", warn_below="0")
    assert shop.sql("SELECT warn_below FROM customers WHERE {mine}") == [(0,)]


def test_a_send_that_crosses_the_customers_own_line_warns_them(shop, carrier, anna):
    anna.get("/account/sms/settings").submit("Save", warn_below="9.85")
    warned = "SELECT recipient FROM mails WHERE {mine} AND kind = 'low_balance'"

    for at, mails in enumerate(([], [(ANNA,)])):
        send(anna, ONE)
        shop.hook(carrier.receipt(eventually(lambda at=at: carrier.sent[at:])[0], "sent"), "sms")
        shop.drain()
        assert shop.sql(warned) == mails


class OwnProgram(StandIn):
    secret, status = None, 200

    def __init__(self):
        super().__init__()
        self.heard = []

    def answer(self, request, body):
        webhook = standardwebhooks.Webhook(self.secret)
        self.heard.append(webhook.verify(body, dict(request.headers)))
        return self.status, {}


def test_a_webhook_is_signed_with_a_secret_shown_once_and_its_errors_are_told(shop, anna, receive):
    ben = texter(shop, BEN, BENS_NUMBER)
    with OwnProgram() as program:
        page = anna.get("/account/sms/webhook")
        assert "http://" in page.submit("Add the webhook", url="my program").fault("url")
        [program.secret] = page.submit("Add the webhook", url=program.url).texts(".copyable code")
        assert program.secret not in page.submit("Add the webhook", url=program.url)
        program.status = 500

        receive("For Ben", to=BENS_NUMBER), receive("For Anna")
        wait_for_text(page, "status 500")
        program.status = 200
        page = wait_for_text(page, "sms.received Delivered")

    assert {body["data"]["text"] for body in program.heard} == {"For Anna"}
    assert set(re.findall(r'"(\w+)":', page.html.pre.text)) == {
        *program.heard[0],
        *program.heard[0]["data"],
    }
    assert program.url not in ben.post("/account/sms/webhook/remove")
    assert program.url in anna.get(page.url)
    assert "Add the webhook" in page.submit("Remove")


def with_own_key(shop, visitor):
    own = copy(shop)
    [own.api_key] = visitor.get("/account/api").submit("Make a key").texts(".copyable code")
    return own


def test_a_customers_key_reads_and_answers_its_own_conversations_only(shop, anna, receive):
    ben = texter(shop, BEN, BENS_NUMBER)
    hers, his = with_own_key(shop, anna), with_own_key(shop, ben)
    receive("For Anna"), receive("For Ben", to=BENS_NUMBER)

    [asked] = hers.all("/messages", direction="in")
    answer = {"from": asked["to"], "to": asked["from"], "text": "Yes"}
    hers.post("/messages", unique(), **answer)

    assert [message["text"] for message in his.all("/messages")] == ["For Ben"]
    assert his.all("/messages", customer=anna.id) == []
    assert his.request("GET", f"/messages/{asked['id']}").status_code == 404
    for body, status in (answer, 422), (answer | {"customer": anna.id}, 404):
        assert his.request("POST", "/messages", unique(), json=body).status_code == status
    assert "cost" not in asked
    assert anna.get("/account/sms/conversations").follow(ONE).texts(".bubble") == [
        "For Anna",
        "Yes",
    ]


def test_a_senders_key_sends_sms_and_has_no_dealers_rights(shop, anna):
    page, own = anna.get("/account/api"), with_own_key(shop, anna)

    allowed = {
        f"{operation.method} {operation.rule}"
        for operation in OPERATIONS
        if own.request(operation.method, re.sub("<.*?>", "card", operation.rule)).status_code != 403
    }
    sent = own.post("/messages", unique(), to=ONE, text="Hello", **{"from": ANNAS_NUMBER})

    assert allowed == {
        *("GET /me", "GET /ledger", "GET /ledger.csv", "GET /ledger.xlsx"),
        *("POST /messages", "GET /messages", "GET /messages/<id>"),
        *("POST /opt-outs", "GET /opt-outs", "DELETE /opt-outs/<id>", "POST /opt-outs/import"),
        *("POST /campaigns", "POST /campaigns/preview", "POST /campaigns/test"),
        *("GET /campaigns", "GET /campaigns/<id>", "GET /campaigns/<id>/messages"),
        *(f"POST /campaigns/<id>/{action}" for action in ("pause", "resume", "cancel")),
        *("POST /saved-lists", "GET /saved-lists", "DELETE /saved-lists/<id>"),
        *("POST /sms-templates", "GET /sms-templates", "DELETE /sms-templates/<id>"),
    }
    assert (sent["price"], "/api/v1/orders" in page) == ("0.10", False)
    shop.sql("DELETE FROM numbers WHERE {mine}")
    assert own.request("GET", "/me").status_code == 403
