import io
from decimal import Decimal

import pyotp
import pytest
from PIL import Image

from models import LegalPage, Seller, Tier, TierPrice, db
from models.base import Base
from providers.smtp import SmtpServer
from services.accounts import totp, users
from services.catalogue import products
from services.common import images, shop_settings
from services.inbox import canned_replies
from services.mail import own_server
from services.sms import corridors, reply_rules
from services.sms.corridors import Corridor
from services.tenancy import going_live
from tenants import directory
from tenants.scope import current_vault, tenant_scope
from tests.support import operators
from tests.support.installation import free_port
from tests.support.shop import ANNA, OUR_NUMBER, unique
from tests.support.visitors import Visitor, add_user, staff, stranger
from tests.support.waiting import at_once, eventually

OWNER, SECRET = "owner@example.com", totp.new_secret()
SERVER = SmtpServer.from_url(f"smtp://user:secret@127.0.0.1:{free_port()}")


@pytest.fixture(scope="module")
def operator(installation):
    return operators.operator(installation)


@pytest.fixture
def slug():
    return f"live-{unique()}"


def picture(colour):
    png = io.BytesIO()
    Image.new("RGB", (8, 8), colour).save(png, "PNG")
    return images.add(png.getvalue(), "picture")


@pytest.fixture
def furnished(shop):
    """With something of everything, and the verified domain `shop.host`."""
    shop.settled(shop.buy("tx-1"))
    # Nothing is left to send through the mail server that is set below.
    eventually(lambda: shop.sql("SELECT FROM mails WHERE {mine} AND status = 'kept'"))
    add_user(shop, "customer", ANNA)
    for role in ("owner", "agent"):
        add_user(shop, role, f"{role}@example.com")
    shop.post("/numbers", number=OUR_NUMBER, connection="pay")
    shop.set_limits(first_purchase="100", daily_per_ip="900")
    shop.host = f"{unique()}.example.com"
    shop.sql("INSERT INTO domains VALUES (%s, %s, 'token', now())", shop.id, shop.host)
    with shop.scope():
        settings, card = shop_settings.current(), products.get("card")
        settings.logo_id, settings.colour, settings.language = picture("red"), "#aa0000", "pl"
        settings.sender_name, card.image_id, card.category = "Sender", picture("blue"), "Games"
        own_server.change(SERVER)
        users.find(OWNER, ["owner"]).sealed_totp = current_vault().seal(SECRET, "totp")
        for number in range(going_live.PRODUCTS_AT_ONCE):
            last = products.create(f"sku-{number}", f"Product {number}", Decimal(number))
        db.session.add(Tier(id="tier_1", name="Gold", percent_off=5))
        for version in ("old", "new"):
            db.session.add(Seller(company=version, tax_rate=23, tax_on="sale"))
            db.session.add(LegalPage(id=version, kind="terms", language="pl", text=version))
            db.session.flush()
        db.session.add(TierPrice(product_id=last.id, tier_id="tier_1", price=7))
        corridors.save([Corridor("out", "+48", Decimal(3), Decimal(1), {"tier_1": Decimal(2)})])
        reply_rules.save("help", "Write to us.")
        canned_replies.save("Hello", "How can we help?")
        settings.sms_daily_cap, settings.office_hours = 7, {"1": ["09:00", "17:00"]}
        db.session.commit()
    return shop


def form_of(operator, shop):
    return operator.get(f"/operator/tenants/{shop.slug}/go-live")


def rows(installation, slug, columns, table):
    """`table` is named `it`."""
    whose = "it.tenant_id = (SELECT id FROM tenants WHERE slug = %s)"
    return installation.sql(f"SELECT {columns} FROM {table} WHERE {whose} ORDER BY 1", slug)


def twins(shop):
    return shop.sql("SELECT slug FROM tenants WHERE test_tenant_id = %s", shop.id)


def test_what_the_owner_set_up_is_copied(installation, operator, furnished, slug):
    page = form_of(operator, furnished).submit("Take it live", slug=slug)

    assert page.path == f"/operator/tenants/{slug}"
    for columns, table in [
        (
            "to_jsonb(it) - 'tenant_id' - 'sealed_smtp' - 'in_maintenance', i.webp",
            "shops it JOIN images i ON (i.tenant_id, i.id) = (it.tenant_id, it.logo_id)",
        ),
        (
            "to_jsonb(it) - 'tenant_id' - 'id' - 'image_id', i.webp",
            "products it LEFT JOIN images i ON (i.tenant_id, i.id) = (it.tenant_id, it.image_id)",
        ),
        ("p.sku, it.tier_id, it.price", "tier_prices it JOIN products p ON p.id = it.product_id"),
        ("name, percent_off", "tiers it"),
        ("direction, prefix, price, cost", "rates it"),
        ("direction, prefix, tier_id, price", "tier_rates it"),
        ("keyword, text", "auto_replies it"),
        ("title, text", "canned_replies it"),
    ]:
        test, live = (
            rows(installation, tenant_slug, columns, table)
            for tenant_slug in (furnished.slug, slug)
        )
        assert test == live != []
    assert rows(installation, slug, "company, tax_rate", "sellers it") == [("new", 23)]
    assert rows(installation, slug, "text", "legal_pages it") == [("new",)]
    with installation.app.app_context(), tenant_scope(live := directory.by_slug(slug)):
        assert (live.live, live.currency, live.name) == (True, "PLN", "Sample shop")
        assert own_server.current() == SERVER


def test_nothing_of_the_play_money_is_copied(installation, operator, furnished, slug):
    form_of(operator, furnished).submit("Take it live", slug=slug)

    tables = [name for name, table in Base.metadata.tables.items() if "tenant_id" in table.c]
    tables.remove("domains")  # They are moved.
    assert {table for table in tables if rows(installation, slug, "1", f"{table} it")} == {
        *("shops", "images", "sellers", "legal_pages", "products", "tiers", "tier_prices"),
        *("rates", "tier_rates", "auto_replies", "canned_replies", "users", "activity", "mails"),
    }
    assert rows(installation, slug, "role", "users it") == [("agent",), ("owner",)]
    assert furnished.in_stock() == 4
    for tenant_slug in (slug, furnished.slug):
        assert ("tenant.went_live",) in rows(installation, tenant_slug, "action", "activity it")


def test_the_owner_signs_in_to_the_live_shop_at_the_domain_as_before(
    installation, operator, furnished, slug
):
    form_of(operator, furnished).submit("Take it live", slug=slug)

    second_step = Visitor(installation, furnished.host).sign_in("/console", OWNER)
    console = second_step.submit(second_step.texts("form button")[0], code=pyotp.TOTP(SECRET).now())

    assert (console.status, console.path) == (200, "/console/")
    assert "Test shop" not in console
    assert furnished.sql("SELECT FROM domains WHERE {mine}") == []


def test_the_live_shop_is_closed_until_its_owner_opens_it(installation, operator, shop, slug):
    in_the_test_shop, buyer = staff(shop), Visitor(installation, f"{slug}.localhost")
    address = f"{buyer.origin}/console"

    page = form_of(operator, shop).submit("Take it live", slug=slug)

    assert f"give its owners this address yourself: {address}" in page
    assert in_the_test_shop.get("/console").link(address) == address
    assert (buyer.get("/").status, stranger(shop).get("/").status) == (503, 200)
    dashboard = Visitor(installation, f"{slug}.localhost").sign_in("/console", OWNER)
    settings = dashboard.follow("Open the shop when it is ready").submit("Open the shop")
    assert buyer.get("/").status == 200
    settings.submit("Close the shop")
    assert "buyers cannot use it yet" not in dashboard.visitor.get("/console")


def test_the_owners_are_mailed_the_live_shops_address(installation, operator, shop, slug, smtp):
    for role, email in (("owner", OWNER), ("agent", ANNA)):
        add_user(shop, role, email)
    smtp.attach(shop)

    assert "being mailed" in form_of(operator, shop).submit("Take it live", slug=slug)

    assert smtp.mail().links[-1] == f"http://{slug}.localhost:{installation.port}/console"
    assert rows(installation, slug, "kind, recipient", "mails it") == [("went_live", OWNER)]


def test_a_demos_staff_mail_server_and_domain_stay_behind(installation, operator, furnished, slug):
    furnished.sql("UPDATE tenants SET is_demo = true WHERE id = %s", furnished.id)
    form = form_of(operator, furnished)
    assert form.submit("Take it live", slug=slug).fault("owner_email")

    page = form.submit("Take it live", slug=slug, owner_email="real@example.com")

    assert page.texts(".copyable code")[0].startswith(f"http://{slug}.localhost:")
    assert rows(installation, slug, "email, role", "tickets it") == [("real@example.com", "owner")]
    assert rows(installation, slug, "email", "users it") == []
    assert rows(installation, slug, "host", "domains it") == []
    assert rows(installation, slug, "sealed_smtp", "shops it") == [(None,)]
    assert installation.sql("SELECT is_demo FROM tenants WHERE slug = %s", slug) == [(False,)]


def test_an_owner_who_never_accepted_is_invited_to_the_live_shop(
    installation, operator, shop, slug
):
    assert "The link for" in form_of(operator, shop).submit("Take it live", slug=slug)
    assert rows(installation, slug, "kind, recipient", "mails it") == [("invitation", OWNER)]


def test_a_double_click_makes_one_live_tenant(operator, shop, slug):
    staff(shop)
    form = form_of(operator, shop)

    pages = at_once([lambda: form.submit("Take it live", slug=slug)] * 3)

    assert {page.path for page in pages} == {f"/operator/tenants/{slug}"}
    assert twins(shop) == [(slug,)]


def test_a_tenant_goes_live_once_whatever_the_slug(operator, shop):
    staff(shop)
    forms = [form_of(operator, shop) for _ in range(3)]

    pages = at_once(
        [lambda form=form: form.submit("Take it live", slug=unique()) for form in forms]
    )

    assert sorted("has gone live already" in page for page in pages) == [False, True, True]
    assert len(twins(shop)) == 1


def test_a_live_or_suspended_tenant_or_a_bad_slug_is_refused(operator, shop, make_shop, slug):
    staff(shop)
    form, live = form_of(operator, shop), make_shop(live=True)

    for bad in (live.slug, "_operators", "No Slug"):
        assert form.submit("Take it live", slug=bad).fault("slug")
    operator.post(f"/operator/tenants/{shop.slug}/suspend", reason="Fraud")
    assert "Lift the suspension first" in form.submit("Take it live", slug=slug)
    assert "live already" in form_of(operator, live)
    url = f"/operator/tenants/{live.slug}/go-live"
    assert "live already" in operator.post(url, slug=slug, owner_email=OWNER)
    assert twins(shop) == twins(live) == []


def test_a_fault_at_the_very_end_leaves_nothing_half_done(operator, furnished, slug):
    with furnished.sabotaged("activity"):
        assert form_of(operator, furnished).submit("Take it live", slug=slug).status == 500

    assert twins(furnished) == []
    assert furnished.sql("SELECT host FROM domains WHERE {mine}") == [(furnished.host,)]
