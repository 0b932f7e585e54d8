from urllib.parse import urlencode

import pytest
import requests

from services.connections import connection_store
from tenants.scope import current_vault
from tests.support import signing
from tests.support.installation import free_port
from tests.support.shop import OUR_NUMBER, THEIR_NUMBER, unique, verdict
from tests.support.texting import Texting
from tests.support.waiting import eventually


def sms(**changes):
    fields = {"MessageSid": f"SM{unique()}", "From": THEIR_NUMBER, "To": OUR_NUMBER, "Body": "hi"}
    return {name: value for name, value in (fields | changes).items() if value is not None}


@pytest.fixture
def url(shop, twilio_api):
    return twilio_api.attach(shop)["url"]


@pytest.mark.parametrize("public", ["https://shop.example.com", "https://shop.example.com:8443"])
def test_behind_a_proxy_the_signature_is_for_the_public_address(shop, url, installation, public):
    port = free_port()
    server = installation.serve("web", "--processes=1", port=port, PAIDONCE_BASE_URL=public)
    path = f"/hooks/{shop.slug}/sms"

    def deliver(signed_for, suffix="", headers=None):
        signed = signing.by_twilio(signed_for + path + suffix, sms(ToState=""))
        signed["headers"] |= headers or {}
        return verdict(shop.hook(signed, "sms", url=f"http://127.0.0.1:{port}", suffix=suffix))[1]

    assert {deliver(public, ending) for ending in ("", "/", "?ref=a%20b&x=1+2")} == {"accepted"}
    forged = {"Host": "other.example.com", "X-Forwarded-Proto": "https"}
    assert deliver("https://other.example.com", headers=forged) == "bad_signature"
    assert deliver(f"http://127.0.0.1:{port}") == "bad_signature"
    assert eventually(lambda: f'"checked_url": "{public}{path}"' in installation.log)
    server.terminate()


def test_a_message_may_come_by_get(shop, url):
    address = f"{url}?{urlencode(sms(Body='ğ & +'))}"

    response = requests.get(address, headers=signing.by_twilio(address, {})["headers"])

    assert verdict(response) == (200, "accepted")
    assert eventually(shop.threads)[0]["lines"][0]["text"] == "ğ & +"


def test_a_nul_is_visibly_replaced_and_a_picture_needs_no_text(shop, url):
    with_nul = signing.by_twilio(url, sms(Body="anna\x00example.com 🎁"))

    answers = [shop.hook(signed, "sms").status_code for signed in (with_nul, with_nul)]
    shop.drain()
    answers.append(shop.hook(signing.by_twilio(url, sms(Body=None)), "sms").status_code)
    shop.drain()

    assert answers == [200] * 3
    assert [line["text"] for line in shop.threads()[0]["lines"]] == ["anna\ufffdexample.com 🎁", ""]


@pytest.mark.parametrize(
    ("status", "answer", "type"),
    [("sending", "ignored", "other"), ("delivered", "accepted", "sms.status")],
)
def test_a_status_callback_is_no_inbound_message(shop, url, status, answer, type):
    signed = signing.by_twilio(url, sms(MessageSid="SM1", MessageStatus=status, Body=None))

    assert verdict(shop.hook(signed, "sms")) == (200, answer)
    assert (shop.event(f"twilio:SM1:{status}")["type"], shop.threads()) == (type, [])


def test_settings_that_were_stored_for_inbound_alone_also_send(shop, twilio_api):
    texting = Texting(shop, twilio_api)
    stored = f'{{"account_sid": "AC1", "secret": "{signing.TWILIO_TOKEN}"'
    with shop.scope():
        vault = current_vault()
        plain = connection_store.open_adapter(
            vault, "sms", "twilio", vault.seal(stored + "}", "settings of sms")
        )
        sealed = vault.seal(f'{stored}, "base_url": "{twilio_api.url}"}}', "settings of sms")
    shop.sql(
        "UPDATE connection_settings SET sealed = %s WHERE {mine} AND connection = 'sms'", sealed
    )

    receipt = twilio_api.receipt(texting.send(), "delivered")

    assert verdict(shop.hook(receipt, "sms")) == (200, "accepted")
    assert (plain.sends_sms, eventually(texting.debits)) == (True, [1])


def test_twilios_own_count_of_segments_is_the_one_billed(shop, url):
    customer = shop.post("/customers", email="anna@example.com")["id"]
    shop.post("/numbers", number=OUR_NUMBER, connection="sms", customer=customer)
    shop.post("/rates", direction="in", prefix="+1", price="1")

    shop.hook(signing.by_twilio(url, sms(NumSegments="3")), "sms")

    assert eventually(shop.ledger) == [("sms_in", 3)]
