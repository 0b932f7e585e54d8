"""Connecting a provider in the console, and looking after its secrets."""

from gettext import NullTranslations

import pytest

from providers import ADAPTERS
from services.common import i18n
from services.common.refusals import Refusal
from services.connections import connection_store
from services.connections.provider_guides import GUIDES
from tests.support import signing
from tests.support.shop import OUR_NUMBER, THEIR_NUMBER, verdict
from tests.support.visitors import staff
from tests.support.waiting import at_once

OLD, NEW = signing.STANDARD_SECRET, signing.OTHER_SECRET
LIST, PAY = "/console/connections", "/console/connections/pay"
STRIPE = {"api_key": signing.STRIPE_API_KEY, "secret": signing.STRIPE_SECRET}


@pytest.fixture
def owner(shop):
    return staff(shop)


def rings(shop, secret, connection="pay"):
    return shop.hook(signing.standard("ping", {"type": "ping"}, secret), connection).status_code


def twice(page, button, **values):
    url, fields = page.filled(button, **values)
    return at_once([lambda: page.visitor.request("POST", url, data=fields)] * 2)


def actions(shop):
    found = shop.sql("SELECT action FROM activity WHERE {mine} ORDER BY seq")
    return [action for (action,) in found if action.startswith("connection.")]


def stored(shop, name):
    with shop.scope():
        return connection_store.adapter(connection_store.get(name))


def test_every_provider_has_a_guide_that_fits_its_adapter():
    assert set(GUIDES) == set(ADAPTERS)
    for provider, guide in GUIDES.items():
        adapter = ADAPTERS[provider]
        needed = {name for name, field in adapter.model_fields.items() if field.is_required()}
        asked = {setting.name for setting in guide.settings if not setting.optional}
        assert asked | set(adapter.make_secrets()) == needed
        assert {setting.name for setting in guide.settings} <= set(adapter.model_fields)
        assert guide.signing_setting in needed or not adapter.takes_hooks
        assert set(guide.signature_headers) <= set(adapter.headers)


def test_the_sandbox_takes_one_click_and_a_second_does_no_harm(shop, owner):
    pages = twice(owner.get(LIST), "Connect: Sandbox")

    assert {(page.status, page.path) for page in pages} == {(200, f"{LIST}/sandbox")}
    assert [connection["name"] for connection in shop.all("/connections")] == ["pay", "sandbox"]
    assert "whsec_" not in pages[0].response.text
    assert actions(shop) == ["connection.created"]


def test_a_live_shop_has_no_sandbox(make_shop):
    owner = staff(make_shop(live=True))

    assert "Sandbox" not in owner.get(LIST)
    assert owner.post(f"{LIST}/new/sandbox").status == 404


def test_stripes_address_is_shown_before_its_secret_is_asked_for(shop, owner):
    page = owner.get(f"{LIST}/new/stripe?name=cards")
    [address] = page.texts(".copyable code")
    assert "checkout.session.completed" in page

    page = page.submit("Connect", **STRIPE)

    assert (page.path, shop.all("/connections")[-1]["url"]) == (f"{LIST}/cards", address)
    ping = signing.by_stripe({"id": "evt_1", "type": "ping"})
    assert verdict(shop.hook(ping, "cards")) == (200, "ignored")
    for path in (f"{LIST}/cards", f"{LIST}/cards/settings"):
        assert not any(value in owner.get(path).response.text for value in STRIPE.values())


@pytest.mark.parametrize(
    ("name", "fault"),
    [("pay", "already"), ("wallet", "reserved"), ("My shop", "small letters"), ("%00", "small")],
)
def test_no_address_is_shown_for_a_name_that_cannot_be_had(owner, name, fault):
    page = owner.get(f"{LIST}/new/standard?name={name}")

    assert (page.status, page.texts(".copyable")) == (422, [])
    assert fault in page.fault("name")


def test_a_name_that_was_taken_meanwhile_is_not_passed_off_as_connected(shop, owner):
    page = owner.get(f"{LIST}/new/stripe")
    shop.connect("stripe", "stripe", api_key="sk_test_other", secret="whsec_other")

    assert "already" in page.submit("Connect", **STRIPE).fault("name")
    assert owner.get(f"{LIST}/new/stripe").typed("name") == "stripe-2"


@pytest.mark.parametrize(
    ("field", "typed", "fault"),
    [
        ("api_key", "pk_test_sample", "This should start with sk_test_."),
        ("secret", "", "Fill this in."),
        ("secret", "whsec_a b", "Must be 1 to 500 ASCII characters with no space among them."),
        ("base_url", "ftp://example.com", "Must be an http:// or https:// address."),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_comes_back(owner, field, typed, fault):
    page = owner.get(f"{LIST}/new/stripe").submit("Connect", **STRIPE | {field: typed})

    assert (page.status, page.fault(field)) == (422, fault)
    assert not any(value in page.response.text for value in STRIPE.values())


def test_a_secret_that_we_make_is_shown_once_and_survives_a_double_click(shop, owner):
    pages = twice(owner.get(f"{LIST}/new/standard?name=new"), "Connect", accepts="payments")

    [made] = {page.texts(".copyable code")[0] for page in pages}
    assert pages[0].follow("I have copied it").path == f"{LIST}/new"
    assert rings(shop, made, "new") == 200
    assert not stored(shop, "new").takes_sms
    for path in ("new", "new/settings", "new/attempts"):
        later = owner.get(f"{LIST}/{path}")
        assert (later.status, made in later.response.text) == (200, False)


def test_a_rotation_overlaps_shows_the_secret_last_used_and_can_be_ended(shop, owner):
    assert rings(shop, OLD) == 200
    owner.get(f"{PAY}/settings").submit("Save", secret=NEW)
    assert (rings(shop, NEW), rings(shop, OLD)) == (200, 200)

    page = owner.get(PAY)
    current, previous = page.texts("#secrets li")
    assert current.startswith("Current secret Last used on")
    assert previous.startswith("Previous secret Used last Accepted until")

    twice(page, "End the overlap")
    assert (rings(shop, NEW), rings(shop, OLD)) == (200, 401)
    current, previous = owner.get(PAY).texts("#secrets li")
    assert current.startswith("Current secret Used last")
    assert previous.startswith("Previous secret Ended on")
    assert actions(shop) == ["connection.rotated", "connection.overlap_ended"]


def test_a_secret_that_verified_nothing_ends_when_it_is_corrected(shop, owner):
    owner.get(f"{PAY}/settings").submit("Save", secret=NEW)

    assert (rings(shop, NEW), rings(shop, OLD)) == (200, 401)


def test_an_old_page_sent_again_does_not_bring_its_secret_back(shop, owner):
    old_page = owner.get(f"{PAY}/settings")
    [made] = {page.texts(".copyable code")[0] for page in twice(old_page, "Save", make="y")}
    assert rings(shop, made) == 200
    owner.get(f"{PAY}/settings").submit("Save", secret=NEW, overlap="0")

    assert "Nothing was saved" in old_page.submit("Save", make="y")
    assert [rings(shop, secret) for secret in (OLD, made, NEW)] == [401, 401, 200]


def test_a_blank_secret_is_kept_and_another_setting_leaves_an_overlap_alone(shop, owner):
    assert rings(shop, OLD) == 200
    owner.get(f"{PAY}/settings").submit("Save", secret=NEW)

    owner.get(f"{PAY}/settings").submit("Save", overlap="0")
    page = owner.get(f"{PAY}/settings").submit("Save", overlap="0", accepts="sms")

    assert (rings(shop, NEW), rings(shop, OLD)) == (200, 200)
    assert len(page.texts("#secrets li")) == 2
    assert actions(shop) == ["connection.rotated", "connection.changed"]


def test_a_carrier_of_sms_may_report_no_payments_unless_the_owner_says_so(shop, owner, carrier):
    page = owner.get(f"{LIST}/new/standard?name=carrier")

    refused = page.submit("Connect", **carrier.settings, accepts="payments")
    page.submit("Connect", **carrier.settings)

    assert (
        refused.fault("accepts") == "A connection that sends SMS must be allowed to report on SMS."
    )
    assert refused.typed("send_url") == carrier.settings["send_url"]
    connected = stored(shop, "carrier")
    assert (connected.sends_sms, connected.takes_payments) == (True, False)


def test_an_address_for_sms_comes_and_goes_without_changing_what_is_accepted(shop, owner, carrier):
    page = owner.get(f"{PAY}/settings").submit("Save", send_url=carrier.url)
    assert page.fault("secret") == "Must be given again with a new host."

    page.submit("Save", secret=OLD)
    assert (stored(shop, "pay").sends_sms, stored(shop, "pay").takes_payments) == (True, True)

    carrier.attach(shop)
    owner.get(f"{LIST}/sms/settings").submit("Save", secret=OLD, send_url="")
    assert (stored(shop, "sms").sends_sms, stored(shop, "sms").takes_payments) == (False, False)


def test_telnyx_is_connected_with_its_public_key(shop, owner, telnyx_api):
    page = owner.get(f"{LIST}/new/telnyx")

    refused = page.submit("Connect", **telnyx_api.settings | {"public_key": "KEY0123"})
    page.submit("Connect", **telnyx_api.settings)

    assert refused.fault("public_key") == "Must be 44 characters of base64, the last of them =."
    signed = telnyx_api.inbound(THEIR_NUMBER, OUR_NUMBER, "hi")
    assert verdict(shop.hook(signed, "telnyx")) == (200, "accepted")
    owner.get(f"{LIST}/telnyx/settings").submit("Save", messaging_profile_id=telnyx_api.PROFILE)
    assert stored(shop, "telnyx").messaging_profile_id == telnyx_api.PROFILE
    assert actions(shop) == ["connection.created", "connection.changed"]


def test_saving_gives_an_sms_carrier_no_right_to_report_payments(shop, owner, carrier):
    carrier.attach(shop, "carrier")

    owner.get(f"{LIST}/carrier/settings").submit("Save", secret=NEW)

    assert rings(shop, NEW, "carrier") == 200
    assert not stored(shop, "carrier").takes_payments


def test_a_stand_in_needs_the_secrets_again_and_can_be_left(shop, owner, stripe_api):
    shop.connect("stripe", "stripe", **STRIPE)
    path = f"{LIST}/stripe/settings"

    page = owner.get(path).submit("Save", base_url=stripe_api.url)
    assert page.fault("api_key") == "Must be given again with a new host."

    page.submit("Save", **STRIPE)
    assert stored(shop, "stripe").base_url == stripe_api.url
    owner.get(path).submit("Save", base_url="", **STRIPE)
    assert stored(shop, "stripe").base_url == "https://api.stripe.com"


def test_a_paused_connection_applies_what_came_once_it_is_resumed(shop, owner):
    twice(owner.get(PAY), "Pause")
    event_id = shop.buy("tx-1")
    page = owner.get(PAY)
    assert "Not applied yet" in page

    twice(page, "Resume")

    assert shop.settled(event_id)["status"] == "settled"
    assert actions(shop) == ["connection.paused", "connection.resumed"]


def test_a_receipt_for_an_unknown_message_says_what_it_waits_for(shop, owner):
    shop.settled(shop.send(shop.notification("sms.status", message_id="m", status="sent")))

    assert "Waiting for its SMS" in owner.get(PAY)


def test_the_owner_chooses_how_a_connection_appears_at_checkout(shop, owner):
    page = owner.get(PAY).submit("Save", label="Bank transfer", instructions="Quote the order.")
    with shop.scope():
        [offered] = connection_store.on_offer()
        assert (offered.label, offered.instructions) == ("Bank transfer", "Quote the order.")

    page.submit("Save", offered=None)

    with shop.scope():
        assert connection_store.on_offer() == []


def test_only_what_a_provider_can_use_is_asked_about_checkout(shop, owner, twilio_api):
    shop.connect("stripe", "stripe", **STRIPE)
    twilio_api.attach(shop)

    assert "How to pay" not in owner.get(f"{LIST}/stripe")
    assert "At checkout" not in owner.get(f"{LIST}/sms")


class Marking(NullTranslations):
    def gettext(self, message):
        return f"«{message}»"


@pytest.mark.parametrize(
    ("name", "provider", "settings", "fault"),
    [
        ("pay", "standard", {}, "already"),
        ("api", "standard", {}, "reserved"),
        ("new", "standard", {"secret": "whsec_c2hvcnQ="}, "16 bytes"),
        ("new", "standard", {"secret": "ş"}, "ASCII"),
        ("new", "standard", {"accepts": ["fax"]}, "not a value"),
        ("new", "twilio", {"account_sid": "A\nC", "secret": "s"}, "control"),
        ("new", "telnyx", {"api_key": "k", "public_key": "ş"}, "base64"),
        ("new", "stripe", STRIPE | {"base_url": "example"}, "http://"),
        ("new", "stripe", STRIPE | {"base_url": "https://a:b@example.com"}, "user name"),
        ("new", "stripe", STRIPE | {"base_url": "https://example.com/v1"}, "nothing after"),
    ],
)
def test_each_refusal_is_translated(neighbour, monkeypatch, name, provider, settings, fault):
    monkeypatch.setattr(i18n, "translations", Marking)

    with neighbour.scope(), i18n.use_locale("pl"), pytest.raises(Refusal) as refusal:
        connection_store.create(name, provider, settings)

    [(_field, why)] = refusal.value.faults
    assert why.startswith("«")
    assert fault in why
