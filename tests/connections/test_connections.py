import pytest

from providers.standard_webhooks import new_secret
from services.drills import replay_drill
from tests.support import signing
from tests.support.buying import fill_cart
from tests.support.shop import ANNA, verdict
from tests.support.visitors import stranger
from tests.support.waiting import at_once, eventually

OLD, NEW = signing.STANDARD_SECRET, signing.OTHER_SECRET
SALE = {"transaction_id": "tx-1", "amount": "50", "currency": "PLN", "sku": "card", "email": ANNA}


def signed_with(*secrets):
    copies = [
        signing.standard("evt-1", {"type": "payment.succeeded", "data": SALE}, secret)
        for secret in secrets
    ]
    if len({copy["headers"]["webhook-timestamp"] for copy in copies}) > 1:
        return signed_with(*secrets)
    signatures = " ".join(copy["headers"]["webhook-signature"] for copy in copies)
    copies[0]["headers"]["webhook-signature"] = signatures
    return copies[0]


def everywhere(shop, *secrets):
    """The statuses from enough connections at once to reach every web process."""
    return set(at_once([lambda: shop.hook(signed_with(*secrets)).status_code] * 16))


def rotate(shop, secret, grace_seconds):
    return shop.post(
        "/connections/pay/rotate", settings={"secret": secret}, grace_seconds=grace_seconds
    )


def test_every_process_sees_a_rotation_at_once(shop):
    assert (everywhere(shop, OLD), everywhere(shop, NEW)) == ({200}, {401})

    rotate(shop, NEW, 3600)
    for secrets in ([NEW], [OLD], [OLD, NEW], [NEW, OLD]):
        assert everywhere(shop, *secrets) == {200}

    rotate(shop, NEW, 0)
    assert (everywhere(shop, OLD), everywhere(shop, NEW)) == ({401}, {200})
    shop.drain()
    assert shop.in_stock() == 4


def test_the_old_secret_ends_with_its_grace(shop):
    rotate(shop, NEW, 1)

    eventually(lambda: everywhere(shop, OLD) == {401})


def test_a_repeated_rotation_does_not_cut_the_overlap_short(shop):
    rotate(shop, NEW, 3600)
    rotate(shop, NEW, 3600)

    assert everywhere(shop, OLD) == {200}


def test_a_mistyped_secret_ends_at_once_and_the_one_in_use_keeps_its_day(shop):
    mistyped = new_secret()
    assert shop.hook(signed_with(OLD)).status_code == 200
    shop.post("/connections/pay/rotate", settings={"secret": mistyped})
    shop.post("/connections/pay/rotate", settings={"accepts": ["payments"]}, grace_seconds=3600)
    shop.drain()
    with shop.scope():  # It signs with whatever is saved, and so proves nothing.
        assert replay_drill.run(None, shop.installation.url, "pay").signed_anew

    shop.post("/connections/pay/rotate", settings={"secret": NEW})

    assert [everywhere(shop, secret) for secret in (OLD, mistyped, NEW)] == [{200}, {401}, {200}]


def test_a_new_standard_connection_is_offered_only_once_the_owner_says_so(shop):
    def ways_to_pay():
        cart = fill_cart(stranger(shop))
        return [way["value"] for way in cart.html.select("[name=pay_with]")]

    def change(name="own", **body):
        return shop.request("PATCH", f"/connections/{name}", json=body)

    assert shop.post("/connections", name="own", provider="standard")["offered"] is False
    assert ways_to_pay() == ["pay"]
    assert shop.try_order(pay_with="own").status_code == 201

    assert change(offered=True).json()["offered"] is change().json()["offered"] is True
    assert ways_to_pay() == ["pay", "own"]
    assert (change(offered="maybe").status_code, change("none").status_code) == (422, 404)
    assert change(offered=False).json()["offered"] is False
    assert ways_to_pay() == ["pay"]


def test_a_provider_with_a_payment_page_is_offered_unless_told_otherwise(shop):
    stripe = {"provider": "stripe", "settings": {"api_key": "sk_test_1", "secret": "whsec_1"}}
    shop.post("/connections", name="cards", **stripe)
    shop.post("/connections", name="hidden", offered=False, **stripe)

    offered = {connection["name"]: connection["offered"] for connection in shop.all("/connections")}
    assert offered == {"pay": True, "cards": True, "hidden": False}


def test_a_secret_is_made_if_none_is_given_and_is_shown_once(shop):
    made = shop.connect("other", "standard")["secret"]
    assert verdict(shop.hook(signed_with(made), "other")) == (200, "accepted")

    remade = shop.post("/connections/other/rotate", grace_seconds=0)["secret"]

    assert shop.hook(signed_with(made), "other").status_code == 401
    assert shop.hook(signed_with(remade), "other").status_code == 200
    assert [connection["secret"] for connection in shop.all("/connections")] == [None, None]


def test_a_new_host_needs_the_secrets_typed_again(shop):
    shop.connect("stripe", "stripe", api_key="sk_test_1", secret="whsec_1")
    moved = {"base_url": "https://elsewhere.example.com", "secret": "whsec_1"}

    refused = shop.request("POST", "/connections/stripe/rotate", json={"settings": moved})

    assert [fault["field"] for fault in refused.json()["errors"]] == ["settings.api_key"]
    shop.post("/connections/stripe/rotate", settings=moved | {"api_key": "sk_test_2"})


@pytest.mark.parametrize(
    ("name", "provider", "settings", "status", "field"),
    [
        ("pay", "standard", {}, 409, "name"),
        ("wallet", "standard", {}, 422, "name"),
        ("system", "twilio", {"account_sid": "AC1", "secret": "s"}, 422, "name"),
        ("stripe", "standard", {}, 422, "name"),
        ("paytr", "standard", {}, 422, "name"),
        ("a:b", "standard", {}, 422, "name"),
        ("new", "paypal", {}, 422, "provider"),
        ("new", "standard", {"secret": ""}, 422, "settings.secret"),
        ("new", "standard", {"secret": "whsec_not base64"}, 422, "settings.secret"),
        ("new", "standard", {"secret": "whsec_c2hvcnQ="}, 422, "settings.secret"),
        ("new", "standard", {"accepts": ["fax"]}, 422, "settings.accepts.0"),
        ("new", "standard", {"secrte": "x"}, 422, "settings.secrte"),
        ("new", "stripe", {"secret": "whsec_1"}, 422, "settings.api_key"),
        ("new", "stripe", {"api_key": "a\r\nb", "secret": "s"}, 422, "settings.api_key"),
        (
            "new",
            "stripe",
            {"api_key": "k", "secret": "s", "base_url": "ftp://x"},
            422,
            "settings.base_url",
        ),
    ],
)
def test_a_bad_connection_is_refused_by_field(neighbour, name, provider, settings, status, field):
    body = {"name": name, "provider": provider, "settings": settings}

    response = neighbour.request("POST", "/connections", json=body)

    assert (response.status_code, response.json()["errors"][0]["field"]) == (status, field)


def test_a_paused_connection_stores_and_holds_up_no_other(shop):
    shop.connect("other", "standard", secret=OLD)

    with shop.paused():
        event_id = shop.buy("tx-1")
        shop.hook(signed_with(OLD), "other")
        assert shop.settled("other:evt-1")["status"] == "settled"
        assert shop.post(f"/events/{event_id}/repush")["status"] == "pending"

    assert shop.event(event_id)["status"] == "settled"
