import pytest

from models import db
from services.drills import sandbox
from services.sms import keywords, opt_outs
from tenants.root_key import root_key
from tenants.scope import current_vault
from tests.support import signing
from tests.support.shop import BEN, OUR_NUMBER, THEIR_NUMBER, unique
from tests.support.texting import SUPPORT_LINE
from tests.support.waiting import eventually


@pytest.mark.parametrize(
    "text",
    [
        *("STOP", " stop! ", "Stop all", "opt-out", "İPTAL", "ıptal", "Dur.", "rezygnuje\n", "Red"),
        *("Stop. Thank you", "please STOP", "STOP STOP STOP!!", "Stop texting me", "STOP SMS"),
        *("Please stop sending me these messages", "Unsubscribe me, thanks", "I want to opt out"),
        *("Artık mesaj istemiyorum", "RET lütfen", "İptal, teşekkürler", "Rezygnuję, dziękuję"),
        *("Proszę, wypisz mnie z listy", "Stop. Thank you very much", "Just stop it"),
        *("STOP. Don't text me again", "Stop spamming me!", "Stop, wrong number"),
        *("Stop. Unsubscribe", "RET, çok teşekkürler", "Stop, bardzo dziękuję"),
    ],
)
def test_a_stop_is_read_as_people_type_it(text):
    assert keywords.is_stop(text)


@pytest.mark.parametrize(
    "text",
    [
        *("Please don't stop", "nie", "hayır", "", "👍", "stopped", "Thank you", "Red please"),
        *("Cancel my order please", "I am at the bus stop", "Stop by at five", "The end, thanks"),
        *("Did you stop sending messages?", "Siparişi iptal", "Rezygnuję z zamówienia"),
        *("I want to cancel", "İptal istemiyorum", "Send me the code"),
        *("Don't stop texting me", "Wrong number", "Stop. Where is my code?", "Revoke it please"),
    ],
)
def test_a_sentence_that_merely_has_the_word_is_none(text):
    assert not keywords.is_stop(text)
    assert keywords.normalise(text) not in keywords.START


@pytest.mark.parametrize(
    ("sender", "text"),
    [(THEIR_NUMBER, "Stop. Thank you"), ("0012025550143", "STOP"), ("+1 202-555-0143", "STOP")],
)
def test_a_polite_stop_counts_however_its_sender_is_written(sms, sender, text):
    sms.receive(text, sender)

    assert sms.attempt().status_code == 422


@pytest.mark.parametrize(
    ("waiting", "status"),
    [
        ([("0012025550143", OUR_NUMBER, "Stop. Thank you")], "failed"),
        ([("…2025550143", OUR_NUMBER, "STOP"), (THEIR_NUMBER, OUR_NUMBER, "Hello")], "failed"),
        ([(THEIR_NUMBER, OUR_NUMBER, "STOP"), (THEIR_NUMBER, OUR_NUMBER, "START")], "sent"),
        ([(THEIR_NUMBER, SUPPORT_LINE, "STOP"), ("+13035550143", OUR_NUMBER, "STOP")], "sent"),
    ],
    ids=["a stop", "a shortened sender", "taken back", "to or from another"],
)
def test_a_stop_that_waits_on_a_paused_connection_is_heeded(sms, waiting, status):
    with sms.shop.paused("sms"):
        for message in waiting:
            sms.shop.hook(sms.carrier.inbound(*message), "sms")

        message_id = sms.queue()

        eventually(lambda: sms.message(message_id)["status"] != "queued")
        assert sms.message(message_id)["status"] == status
        if status == "failed":
            assert (sms.message(message_id)["failure"], sms.carrier.sent) == ("opted_out", [])
            assert sms.shop.wallet() == (10, 0)


def test_the_test_phone_speaks_for_nobody_on_a_real_network(sms):
    shop, pretend = sms.shop, {"from": "+12025550101"}
    shop.connect("sandbox", "sandbox")
    shop.post("/numbers", number=pretend["from"], connection="sandbox", customer=sms.customer)

    def write(text):
        with shop.scope():
            sandbox.send_sms(unique(), THEIR_NUMBER, pretend["from"], text)
        shop.drain()
        return sms.attempt(**pretend).status_code, sms.attempt().status_code

    assert write("STOP") == (422, 201)
    sms.receive("STOP")
    assert write("START") == (201, 422)


@pytest.mark.parametrize(
    ("stop", "start"), [("STOP", "Start"), ("iptal", "başla"), ("Rezygnuję", "wznów")]
)
def test_stop_is_named_and_costs_nothing_until_start(sms, stop, start):
    sms.receive(stop)

    refused = sms.attempt(to="1-202-555-0143")

    assert (refused.status_code, "opted out" in refused.json()["detail"]) == (422, True)
    assert (sms.shop.wallet(), sms.shop.all("/messages", direction="out")) == ((10, 0), [])
    sms.receive(start)
    assert sms.attempt().status_code == 201


def test_it_holds_for_all_of_one_customers_numbers_and_for_nobody_else(sms):
    ben = sms.shop.post("/customers", email=BEN)["id"]
    sms.shop.top_up("5", BEN)
    sms.shop.post("/numbers", number="+12025550101", connection="sms", customer=sms.customer)
    sms.shop.post("/numbers", number="+12025550102", connection="sms", customer=ben)

    sms.receive("STOP")
    sms.receive("START", to="+12025550102")
    sms.receive("STOP", to=SUPPORT_LINE)

    assert sms.attempt(**{"from": "+12025550101"}).status_code == 422
    assert sms.attempt(customer=ben, **{"from": "+12025550102"}).status_code == 201


@pytest.mark.parametrize(
    ("early", "late", "status"), [("STOP", "START", 201), ("START", "STOP", 422)]
)
def test_the_later_word_stands_whichever_arrives_first(sms, early, late, status):
    for text, at in ((late, "2026-01-05T10:01:00Z"), (early, "2026-01-05T10:00:00Z")):
        data = {"message_id": unique(), "from": THEIR_NUMBER, "to": OUR_NUMBER, "text": text}
        sms.tell(
            signing.standard(unique(), {"type": "sms.received", "timestamp": at, "data": data})
        )

    assert sms.attempt().status_code == status


def test_another_provider_cannot_opt_anyone_in_again(sms):
    sms.receive("STOP", to=SUPPORT_LINE)

    sms.shop.settled(sms.shop.send(sms.carrier.inbound(THEIR_NUMBER, SUPPORT_LINE, "START")))

    assert sms.shop.sql("SELECT stopped FROM opt_outs WHERE {mine}") == [(True,)]


def test_an_anonymised_stop_outlasts_a_change_of_keys(sms):
    sms.receive("STOP")
    with sms.shop.scope():
        opt_outs.hide([], [sms.customer])
        db.session.commit()
        wrapped = current_vault().with_new_keys().wrap(root_key(), sms.shop.slug)
    sms.shop.sql("UPDATE tenants SET wrapped_keys = %s WHERE id = %s", wrapped, sms.shop.id)

    with sms.shop.scope():
        assert opt_outs.among([THEIR_NUMBER], sms.customer) == {THEIR_NUMBER}
        opt_outs.add(None, THEIR_NUMBER, sms.customer, "customer")
        assert [row.contact for row in db.session.scalars(opt_outs.standing())] == [THEIR_NUMBER]
