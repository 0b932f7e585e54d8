import pyotp
import pytest

from models import db
from services.accounts import totp, users
from tests.support import operators
from tests.support.shop import unique, verdict
from tests.support.visitors import PASSWORD, Visitor, staff, stranger
from tests.support.waiting import at_once, eventually

OWNER, NEW_PASSWORD = "owner@example.com", "another sample password"


@pytest.fixture(scope="module")
def operator(installation):
    return operators.operator(installation)


def page_of(operator, shop):
    return operator.get(f"/operator/tenants/{shop.slug}")


def link_on(page):
    [link] = page.texts(".copyable code")
    return link


def choose_password(installation, link):
    page = Visitor(installation, "localhost").get(link)
    if page.status != 200:
        return page
    return page.submit(page.texts("form button")[0], password=NEW_PASSWORD)


def on_record(installation, slug):
    """Operators' actions to a tenant, which the house and the tenant must have alike."""
    ours, theirs = (
        installation.sql(
            f"""
            SELECT a.action FROM activity a JOIN tenants t ON t.id = a.tenant_id
            WHERE a.role = 'operator' AND {whose} ORDER BY a.seq
            """,
            slug,
        )
        for whose in ("t.slug = '_operators' AND a.subject = %s", "t.slug = %s")
    )
    assert ours == theirs
    return [action for (action,) in ours]


def new_tenant(**changes):
    given = {"name": "Çiçek Kod", "slug": f"new-{unique()}", "currency": "try"}
    return given | {"owner_email": OWNER} | changes


# Getting in


def test_a_new_installation_says_how_to_get_in(own_installation):
    own_installation.up("--no-workers")
    visitor = Visitor(own_installation, "localhost")

    assert "paidonce operator invite" in visitor.get("/")
    assert Visitor(own_installation, "unknown.example.com").get("/operator").status == 404
    link = own_installation.json("operator", "invite", "Me@Example.com")["setup_url"]
    assert "No tenants yet" in choose_password(own_installation, link)
    assert visitor.sign_in("/operator", "me@example.com", NEW_PASSWORD).path == "/operator/"


def test_a_new_invitation_is_an_operators_only_way_back_in(installation):
    me = operators.operator(installation)
    installation.sql("UPDATE users SET sealed_totp = 'lost' WHERE email = %s", me.email)

    link = installation.json("operator", "invite", me.email)["setup_url"]

    assert me.get("/operator").path == "/operator/sign-in"
    assert "password is wrong" in me.sign_in("/operator", me.email)
    home = choose_password(installation, link)
    assert home.path == "/operator/"
    assert f"two-step sign-in of {me.email}" in home.follow("Activity")


def test_a_removed_operator_is_out_and_so_is_one_only_invited(installation):
    me, invited = operators.operator(installation), f"{unique()}@example.com"
    link = installation.json("operator", "invite", invited)["setup_url"]

    for email in (me.email, invited):
        assert installation.run("operator", "remove", email).returncode == 0

    assert me.get("/operator").path == "/operator/sign-in"
    assert choose_password(installation, link).status == 404
    assert "There is no operator" in installation.run("operator", "remove", invited).stderr
    assert "name@example.com" in installation.run("operator", "invite", "nobody").stderr


def test_the_house_is_no_shop(installation, operator, shop):
    assert "There is no tenant" in installation.run("audit", "--tenant", "_operators").stderr
    assert "No tenant matches" in operator.get("/operator?q=_operators")
    assert operator.get("/operator/tenants/_operators").status == 404
    assert operator.post("/operator/tenants/_operators/suspend", reason="Why not").status == 404
    assert Visitor(installation, "_operators.localhost").get("/console/sign-in").status == 404
    assert operator.request("POST", "/hooks/_operators/pay").status == 404


# Looking over


def test_the_look_over_counts_each_tenants_own(operator, shop):
    shop.settled(shop.buy("tx-1"))
    shop.settled(shop.pay("tx-2", email=OWNER, currency="EUR"))
    shop.post("/connections/pay/pause")
    *_pending, failed = (shop.buy(f"tx-{number}") for number in (3, 4, 5))
    shop.sql("UPDATE events SET status = 'failed' WHERE {mine} AND id = %s", failed)
    shop.keeps_books = False

    assert operator.get(f"/operator?q={shop.slug}").texts("tbody td")[1:] == [
        "Test 1 failed event 1 open incident 2 pending events",
        *(OWNER, "PLN", "1", "4"),
    ]
    assert page_of(operator, shop).texts(".figure") == ["1", "4", "2", "1", "1"]


def test_a_tenant_is_found_by_name_owner_domain_and_state(operator, make_shop):
    word = unique()
    shop = make_shop(name=f"ÇİÇEK {word}", owner_email=f"{word}@mail.example.com", live=True)
    staff(shop).post("/console/settings/domains", host=f"łódź-{word}.example.com")

    def found(**query):
        return operator.get("/operator", params=query).texts("tbody a")

    for words in (f"cicek {word}", f"{word}@mail", f"lodz-{word}", shop.slug.upper()):
        assert found(q=words) == [f"ÇİÇEK {word}"]
    assert found(q=word, state="live") == found(q=word, state="?") == [f"ÇİÇEK {word}"]
    assert found(q=word, state="test") == found(q=word, state="suspended") == found(q="%\0") == []


# Creating


def test_a_new_tenants_owner_gets_in_by_the_link(installation, operator):
    new = new_tenant(language="tr", time_zone="Europe/Berlin", mode="live")

    link = link_on(operator.get("/operator").follow("New tenant").submit("Create", **new))

    assert installation.sql(
        """
        SELECT t.currency, t.live, s.language, s.time_zone, m.kind, m.recipient, m.language
        FROM tenants t JOIN shops s ON s.tenant_id = t.id JOIN mails m ON m.tenant_id = t.id
        WHERE t.slug = %s
        """,
        new["slug"],
    ) == [("TRY", True, "tr", "Europe/Berlin", "invitation", OWNER, "tr")]
    token = link.rpartition("/")[2]
    assert token not in operator.get(f"/operator/tenants/{new['slug']}").response.text
    assert token not in str(installation.sql("SELECT fact FROM events")) + installation.log
    assert choose_password(installation, link).path == "/console/"
    assert on_record(installation, new["slug"]) == ["tenant.created"]


def test_a_double_click_creates_one_tenant_and_shows_its_link_both_times(installation, operator):
    form, new = operator.get("/operator/new-tenant"), new_tenant()

    first, second = at_once([lambda: form.submit("Create", **new)] * 2)

    assert link_on(first) == link_on(second)
    assert on_record(installation, new["slug"]) == ["tenant.created"]


def test_a_refused_tenant_keeps_what_was_typed_and_names_the_field(operator, neighbour):
    form = operator.get("/operator/new-tenant")
    for name, bad in [
        *(("slug", slug) for slug in (neighbour.slug, "_operators", "My Shop", "a" * 64)),
        *(("currency", currency) for currency in ("euro", "XXX", "ABC")),
        *((field, "?") for field in ("owner_email", "language", "time_zone")),
    ]:
        page = form.submit("Create", **new_tenant(**{name: bad}))
        assert (page.status, page.typed("name")) == (422, "Çiçek Kod")
        assert page.fault(name), (name, bad)
    for name in ("mode", "language", "time_zone"):
        assert form.submit("Create", **new_tenant(**{name: None})).status in (200, 422)


# Suspending


def test_a_suspended_tenant_is_closed_but_its_payments_are_settled(installation, operator, shop):
    owner, form = staff(shop), page_of(operator, shop).follow("Suspend")
    assert form.submit("Suspend", reason=" ").fault("reason")

    page, _again = at_once([lambda: form.submit("Suspend", reason="100% unpaid")] * 2)

    assert "Reason: 100% unpaid" in page.texts(".notice.bad")[0]
    assert owner.get("/console").status == shop.request("GET", "/products").status_code == 403
    paid = shop.success("tx-1", sku="card", email=OWNER)
    assert verdict(shop.hook(paid)) == (200, "accepted")
    eventually(lambda: shop.sql("SELECT FROM mails WHERE {mine} AND sent_at IS NOT NULL"))
    assert shop.sql("SELECT status FROM orders WHERE {mine}") == [("delivered",)]

    at_once([lambda: page.submit("Lift the suspension")] * 2)

    assert owner.get("/console").status == 200
    assert on_record(installation, shop.slug) == ["tenant.suspended", "tenant.resumed"]
    assert "100% unpaid" in page_of(operator, shop).follow("The whole record")


def test_only_an_owner_reads_the_reason_of_a_suspension(operator, shop):
    agent, owner = staff(shop, "agent"), staff(shop)
    for reason in ("An old matter", "<b>100% unpaid"):
        operator.post(f"/operator/tenants/{shop.slug}/lift")
        operator.post(f"/operator/tenants/{shop.slug}/suspend", reason=reason)

    door = stranger(shop).get("/console")
    signed_in = door.follow("Sign in").submit("Sign in", email=OWNER, password=PASSWORD)

    for page in (signed_in, owner.get("/console/orders")):
        assert (page.status, "Reason: <b>100% unpaid" in page) == (403, True)
    for page in (door, agent.get("/console"), owner.get("/"), owner.get("/account/sign-in")):
        assert (page.status, "unpaid" in page.response.text) == (403, False)
    assert owner.post("/console/api-keys").status == 403
    assert signed_in.submit("Sign out").path == "/console/sign-in"


def test_an_owner_is_mailed_the_reason_of_a_suspension(operator, shop, smtp):
    staff(shop)
    smtp.attach(shop)

    operator.post(f"/operator/tenants/{shop.slug}/suspend", reason="100% unpaid")

    assert (smtp.mail().recipients, "Reason: 100% unpaid" in smtp.mail().text) == ([OWNER], True)


# Resetting an owner


def test_a_reset_leaves_the_new_link_as_the_owners_only_way_in(installation, operator, shop):
    owner, partner = staff(shop), staff(shop, email="partner@example.com")
    with shop.scope():
        secret = totp.new_secret()
        assert totp.turn_on(users.find(OWNER, ["owner"]), secret, pyotp.TOTP(secret).now())
        db.session.commit()
    form = page_of(operator, shop).follow("Reset a locked-out owner")
    assert form.submit("Reset", email=OWNER, reason="").fault("reason")

    link = link_on(form.submit("Reset", email=OWNER, reason="Lost phone"))

    assert owner.get("/console").path == "/console/sign-in"
    assert partner.get("/console").path != "/console/sign-in"
    assert "password is wrong" in stranger(shop).sign_in("/console", OWNER, PASSWORD)
    assert shop.sql("SELECT FROM mails WHERE {mine}") == []
    back_in = choose_password(installation, link)
    assert back_in.path == "/console/"

    form.submit("Reset", email=OWNER, reason="Lost phone")  # A reload, later.
    assert back_in.visitor.get("/console").path != "/console/sign-in"
    assert on_record(installation, shop.slug) == ["owner.reset"]
    assert "Reason: Lost phone" in page_of(operator, shop)


def test_only_an_owner_is_reset_and_nobody_is_let_in_beside_one(installation, operator, shop):
    _owner, agent = staff(shop), staff(shop, "agent")
    form = operator.get(f"/operator/tenants/{shop.slug}/reset-owner")

    for email in ("agent@example.com", "stranger@example.com", ""):
        assert form.submit("Reset", email=email, reason="Asked").status == 422

    assert agent.get("/console/security").path == "/console/security"
    assert on_record(installation, shop.slug) == []


def test_an_owner_who_never_accepted_is_invited_again_at_the_right_address(installation, operator):
    new = new_tenant(owner_email="mistyped@example.com")
    created = operator.get("/operator/new-tenant").submit("Create", **new)
    form = created.follow("Done").follow("Invite again")
    assert form.typed("email") == "mistyped@example.com"

    link = link_on(form.submit("Invite", email=OWNER, reason="A typing error"))

    assert choose_password(installation, link_on(created)).status == 404
    assert choose_password(installation, link).path == "/console/"
    assert OWNER in operator.get(f"/operator?q={new['slug']}")
    assert on_record(installation, new["slug"]) == ["tenant.created", "owner.invited"]


# Domains


def test_a_domain_is_verified_by_hand_for_one_tenant_at_a_time(installation, operator, make_shop):
    host = f"{unique()}.example.com"
    shops = [make_shop(name=name) for name in ("First", "Second")]
    for shop in shops:
        staff(shop).post("/console/settings/domains", host=host)
    first, second = (page_of(operator, shop) for shop in shops)

    first.submit("Mark as verified")
    assert "Another shop is served" in second.submit("Mark as verified")
    assert "First" in Visitor(installation, host).get("/console/sign-in")
    first.submit("Remove")
    second.submit("Mark as verified")

    assert "Second" in Visitor(installation, host).get("/console/sign-in")
    assert first.submit("Mark as verified").status == 404
    assert on_record(installation, shops[0].slug) == ["domain.verified", "domain.removed"]
