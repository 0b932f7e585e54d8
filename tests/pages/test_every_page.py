"""These tests walk the URL map, so that a new page cannot be forgotten."""

import re
from fnmatch import fnmatch
from pathlib import Path

import pytest
import requests
from sqlalchemy import event

from blueprints.pages.areas import PAGES
from models import Base, db
from tests.support.shop import BEN
from tests.support.tour import Tour, page_rules
from tests.support.visitors import Visitor, customer, staff, stranger

STAFF = {"owner", "finance", "agent"}
CATALOGUE = {"owner", "catalogue"}
ANYONE = None
# The first pattern that fits a path says who may open it. This is not read from the views.
WHO_MAY = {
    "/*/sign-in": ANYONE,
    "/*/second-step": ANYONE,
    "/*/forgot": ANYONE,
    "/*/setup/*": ANYONE,
    "/account/register": ANYONE,
    "/account*": {"customer"},
    "/operator*": {"operator"},
    "/console/": STAFF | CATALOGUE,
    "/console/sign-out": STAFF | CATALOGUE,
    "/console/security*": STAFF | CATALOGUE,
    "/console/orders/*/codes/*": {"owner", "agent"},
    "/console/orders/*/refund": {"owner", "finance"},
    "/console/receipts/*": {"owner", "finance"},
    "/console/refunds*": {"owner", "finance"},
    "/console/orders/*/restored": {"owner", "finance"},
    "/console/orders/*/cancel": {"owner", "finance"},
    "/console/orders.*": {"owner", "finance"},
    "/console/orders*": STAFF,
    "/console/purchases": {"owner", "finance"},
    "/console/purchases/*": STAFF,
    "/console/events/*/repush": {"owner", "finance"},
    "/console/events/*": STAFF,
    "/console/events": {"owner", "finance"},
    "/console/repeats*": {"owner", "finance"},
    "/console/sales": {"owner", "finance"},
    "/console/sales.*": {"owner", "finance"},
    "/console/ledger*": {"owner", "finance"},
    "/console/contacts*": STAFF,
    "/console/inbox*": {"owner", "agent"},
    "/console/customers/*/tier": {"owner"},
    "/console/customers/*/totp": {"owner"},
    "/console/customers/*/export.json": {"owner"},
    "/console/customers/*/anonymise": {"owner"},
    "/console/customers*": {"owner", "finance"},
    "/console/destinations/*/retry": {"owner", "finance"},
    "/console/destinations/*/*": {"owner"},
    "/console/destinations*": {"owner", "finance"},
    "/console/audit*": {"owner", "finance"},
    "/console/drills*": {"owner", "finance"},
    "/console/incidents*": {"owner", "finance"},
    "/console/payments*": {"owner", "finance"},
    "/console/reviews*": {"owner", "finance"},
    "/console/statements*": {"owner", "finance"},
    "/console/transfers*": {"owner", "finance"},
    "/console/sms": STAFF,
    "/console/sms/handset": STAFF,
    "/console/sms/handset/whatsapp": STAFF,
    "/console/sms/opt-outs": STAFF,
    "/console/sms/messages": {"owner", "finance"},
    "/console/sms/campaigns*": {"owner", "finance"},
    "/console/sms/reports": {"owner", "finance"},
    "/console/sms/corridors": {"owner", "finance"},
    "/console/sms/corridors.*": {"owner", "finance"},
    "/console/sms/routes/*/try": {"owner", "finance"},
    "/console/coupons/new": {"owner"},
    "/console/coupons/*/switch": {"owner"},
    "/console/coupons*": {"owner", "finance"},
    "/console/sale-prices*": CATALOGUE,
    "/console/products/sku/*/sources": {"owner"},
    "/console/products*": CATALOGUE,
    "/console/groups*": CATALOGUE,
    "/console/stock*": CATALOGUE,
    "/console*": {"owner"},
    "/*": ANYONE,
}


@pytest.fixture(scope="module")
def tour(installation):
    return Tour(installation)


def who_may(path):
    return next(roles for pattern, roles in WHO_MAY.items() if fnmatch(path, pattern))


def every_request(tour):
    return [(method, *entry) for method in ("GET", "POST") for entry in tour.paths(method).items()]


def token_of(visitor):
    door = "/operator" if visitor.origin.startswith("http://localhost") else "/console"
    return visitor.csrf_token(door)


def send(visitor, method, path, token):
    return visitor.request(
        method, path, follow=False, data={"csrf_token": token} if method == "POST" else None
    )


def is_refused(page):
    return page.status in (403, 404) or "/sign-in" in page.headers.get("Location", "")


def everything_of(shop):
    tables = [name for name, mapped in Base.metadata.tables.items() if "tenant_id" in mapped.c]
    # The audit, the numbering of documents and the totals run by themselves meanwhile.
    tables = set(tables) - {"audits", "unaudited", "document_numbers", "unnumbered"}
    tables -= {"sales_totals", "product_totals", "stale_totals"}
    rows = (f"SELECT '{name}' || t::text FROM {name} t WHERE {{mine}}" for name in tables)
    return set(shop.sql(" UNION ALL ".join(rows)))


def test_every_route_is_a_page_an_api_call_or_known_to_be_public(installation):
    others = {
        rule.endpoint
        for rule in installation.app.url_map.iter_rules()
        if rule.endpoint not in PAGES and not rule.endpoint.startswith("api.")
    }

    assert others == {
        *("hooks.receive", "health.lives", "health.takes_events", "static"),
        *("checkout.back_from_the_provider", "checkout.posted_back", "operator.known_host"),
        "metrics.scrape",
        *("twilio.send", "twilio.fetch", "twilio.list_page", "twilio.unsupported"),
    }


def test_every_page_refuses_the_wrong_role(tour):
    visitors = {role: staff(tour.shop, role) for role in STAFF | CATALOGUE}
    visitors |= {"customer": customer(tour.shop, BEN), "stranger": stranger(tour.shop)}
    wanted, before = every_request(tour), everything_of(tour.shop)

    for role, visitor in visitors.items():
        token = token_of(visitor)
        for method, _, path in wanted:
            if (roles := who_may(path)) and role not in roles:
                assert is_refused(send(visitor, method, path, token)), (role, method, path)
            elif roles and method == "GET" and role in STAFF | CATALOGUE:
                assert visitor.get(path).status == 200, (role, path)
                is_recorded = re.search("/mail/|/(orders|customers|consents).csv", path)
                before = everything_of(tour.shop) if is_recorded else before

    assert everything_of(tour.shop) == before


def test_a_sign_in_is_worth_nothing_on_another_host(tour, shop):
    staff(shop), customer(shop)  # The same addresses exist there.
    base_host, wanted = Visitor(tour.installation, "localhost"), every_request(tour)

    for holder, thief, area in (
        (tour.visitor, stranger(shop), ("console", "storefront")),
        (tour.operator, stranger(shop), ("console", "storefront", "operator")),
        (tour.visitor, base_host, ("console", "storefront", "operator")),
    ):
        thief.cookies = dict(holder.cookies)
        token = token_of(thief)
        for method, endpoint, path in wanted:
            if who_may(path) and endpoint.startswith(area):
                assert is_refused(send(thief, method, path, token)), (method, path)


def test_another_tenants_objects_are_not_found(tour, shop):
    other = customer(shop, visitor=staff(shop))
    shop.sql("INSERT INTO tiers VALUES (%s, 'tier_own', 'Own', 5)", shop.id)
    shop.sql("UPDATE customers SET tier_id = 'tier_own' WHERE {mine}")
    wanted, theirs, token = every_request(tour), tour.own_ids().values(), token_of(other)
    before = everything_of(tour.shop)

    for method, _, path in wanted:
        if "/setup/" in path:
            assert is_refused(send(other, method, path, token)), (method, path)
        elif any(their_id in path for their_id in theirs):
            assert send(other, method, path, token).status == 404, (method, path)

    assert everything_of(tour.shop) == before


def test_every_form_needs_its_own_browsers_token(tour):
    foreign, paths = token_of(stranger(tour.shop)), tour.paths("POST")
    before = everything_of(tour.shop)

    for endpoint, path in paths.items():
        for token in ("", foreign):
            page = send(tour.visitor_for(endpoint), "POST", path, token)
            assert (page.status, "The form has expired" in page) == (400, True), path

    assert everything_of(tour.shop) == before


def test_no_page_is_served_on_an_unknown_host(tour):
    hosts = ("nobody.localhost", "_operators.localhost", f"{tour.shop.slug}.example.com")

    for path in tour.paths("GET").values():
        for host in hosts:
            page = Visitor(tour.installation, host).get(path, follow=False)
            assert (page.status, page.response.text) == (
                404,
                "There is nothing at this address.\n",
            ), path


@pytest.mark.parametrize("language", ["en", "tr", "pl"])
def test_every_page_is_locked_down_and_a_shop_never_names_the_product(tour, language):
    for endpoint, path in [*tour.paths("GET").items(), ("storefront.nothing", "/nothing")]:
        page = tour.visitor_for(endpoint).get(f"{path}?lang={language}")
        policy = page.headers["Content-Security-Policy"]
        assert page.status == (404 if path == "/nothing" else 200), path
        assert "default-src 'none'; script-src 'self'; style-src 'self';" in policy
        is_a_file = "attachment" in page.headers.get("Content-Disposition", "")
        assert not page.tree.xpath("//@style | //@onclick"), path
        for script in page.tree.iter("script"):
            assert "src" in script.attrib or script.get("type", "").endswith("json"), path
        assert is_a_file or not page.tree.xpath("//style"), path
        assert not page.is_document or page.tree.get("lang") == language, path
        if not endpoint.startswith("operator."):
            assert "paidonce" not in (page.response.text + str(page.headers)).lower(), path
    for visitor in (tour.visitor, tour.operator):
        visitor.get("/?lang=en")


def test_no_static_file_names_the_product_or_another_host(tour):
    files = list(Path(tour.installation.app.static_folder).glob("*.*"))

    for file in files:
        served = requests.get(f"{tour.installation.url}/static/{file.name}").text
        assert not re.search(r"(?i)paidonce|https?://(?!www\.w3\.org)", served), file
    assert len(files) > 4


def test_nothing_that_can_be_typed_breaks_a_page(installation):
    tour = Tour(installation)
    awkward = ("\0", "9" * 30, "-1", "%_\\'\"<b>", "İ\U0001f600" * 300, "")

    for method, endpoint, path in every_request(tour):
        visitor = tour.visitor_for(endpoint)
        if endpoint.endswith(("sign_out", "suspend")):
            continue
        token = token_of(visitor)
        seen = (
            visitor.get(path)
            if "GET" in installation.app.url_map.bind("").allowed_methods(path)
            else None
        )
        names = set(seen.tree.xpath("//main//*/@name")) if seen else set()
        names |= {
            "q",
            "page",
            "next",
            "status",
            "kind",
            "days",
            "sku",
            "quantity",
            "role",
            "email",
            "host",
            "amount",
        }
        for value in awkward:
            fields = dict.fromkeys(names - {"lang"}, value) | {"csrf_token": token}
            place = "data" if method == "POST" else "params"
            page = visitor.request(method, path, **{place: fields})
            assert page.status < 500, (method, path, value[:10], installation.log[-2000:])


def test_no_pages_query_count_grows_with_its_rows(installation):
    tour = Tour(installation)

    def counts():
        found, statements = {}, []
        with installation.app.app_context():
            engine = db.engine
        event.listen(engine, "before_cursor_execute", note := lambda *_: statements.append(1))
        for endpoint, path in tour.paths("GET").items():
            visitor = tour.visitor_for(endpoint)
            headers = {"Cookie": f"session={visitor.cookies['session']}"}
            client = installation.app.test_client(use_cookies=False)
            if endpoint.startswith("storefront."):  # The first view fills the shop's cache.
                client.get(visitor.origin + path, headers=headers, buffered=True)
            statements.clear()
            answer = client.get(visitor.origin + path, headers=headers, buffered=True)
            assert answer.status_code < 400, path
            found[endpoint] = len(statements)
        event.remove(engine, "before_cursor_execute", note)
        return found

    tour.grow()  # Only now has an order a product of a group, which costs one statement for all.
    few = counts()
    tour.grow()

    assert {page: (few[page], count) for page, count in counts().items() if count > few[page]} == {}
    assert len(few) == sum("GET" in rule.methods for rule in page_rules(installation))
