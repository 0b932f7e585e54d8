import dns.rcode
import dns.rrset
import pytest

from services.common.refusals import Invalid
from services.tenancy import domains
from tests.support.deployment.name_server import (
    DOMAINS_PAGE,
    NameServer,
    add_domain,
    prove_domain,
    web_that_asks,
)
from tests.support.shop import unique
from tests.support.visitors import Visitor, add_user
from tests.support.waiting import at_once

BASE = "shops.example.test"


@pytest.fixture(scope="module")
def name_server():
    with NameServer() as running:
        yield running


@pytest.fixture(scope="module")
def web(installation, name_server):
    with web_that_asks(name_server, installation, BASE) as running:
        yield running


@pytest.fixture
def host():
    return f"{unique()}.example.com"


@pytest.fixture
def owner(web, shop):
    return owner_of(web, shop)


def owner_of(web, shop, host=None):
    add_user(shop, "owner", "owner@example.com")
    visitor = Visitor(web, host or f"{shop.slug}.{BASE}")
    assert visitor.sign_in("/console", "owner@example.com").status == 200
    return visitor


def served_at(web, host):
    page = Visitor(web, host).get("/console/sign-in")
    return page.html.title.get_text().split(" · ")[-1] if page.status == 200 else None


def actions(shop):
    found = shop.sql("SELECT action FROM activity WHERE {mine} AND action ~ '^domain' ORDER BY seq")
    return [action for (action,) in found]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Shop.Example.COM", "shop.example.com"),
        (" HTTPS://shop.example.com:8443/cart?x=1#top ", "shop.example.com"),
        ("shop.example.com.", "shop.example.com"),
        ("çiçek.com.tr", "xn--iek-1lab.com.tr"),
        ("ÇİÇEK.com.tr", "xn--iek-1lab.com.tr"),
        ("xn--iek-1lab.com.tr", "xn--iek-1lab.com.tr"),
        ("Łódź.pl", "xn--d-uga0v4h.pl"),
        ("straße.de", "xn--strae-oqa.de"),  # IDNA 2003 would make strasse.de of it.
    ],
)
def test_a_domain_is_read_as_people_type_it(installation, typed, meant):
    with installation.app.app_context():
        assert domains.parse_host(typed) == meant


@pytest.mark.parametrize(
    "typed",
    [
        *("shop", ".", "@", "/", "a..com", "-a.com", "a b.com", "*.a.com", "_a.com", "me@a.com"),
        *("ftp://a.com", "a.com:x", "xn--.com", "xn--a.com", "☃.com", "\ufffd.com", "127.1"),
        *("a" * 64 + ".com", "a." * 120 + "com", "0x7f.0x1"),
    ],
)
def test_what_is_no_domain_is_refused(installation, typed):
    with installation.app.app_context(), pytest.raises(Invalid, match="not a domain name"):
        domains.parse_host(typed)


def test_addresses_and_the_installations_own_names_are_refused_at_the_field(owner, shop):
    page = owner.get(DOMAINS_PAGE)
    for typed in ("192.0.2.1", "http://192.0.2.1:80/", "[2001:db8::1]:443", "2001:db8::1"):
        assert "IP address" in page.submit("Add the domain", host=typed).fault("host")
    for typed in ("localhost", "a.localhost", BASE.upper(), f"other.{BASE}", f"a.b.{BASE}."):
        refused = page.submit("Add the domain", host=typed)
        assert "belongs to the installation" in refused.fault("host")
        assert (refused.status, refused.typed("host")) == (422, typed)

    assert shop.sql("SELECT host FROM domains WHERE {mine}") == []


def test_a_domain_is_served_from_its_proof_until_its_removal(web, owner, shop, host, name_server):
    name, value = add_domain(owner, host)
    assert "paidonce" not in (name + value).lower()
    assert owner.get(DOMAINS_PAGE).texts(".record code")[:3] == ["CNAME", host, BASE]
    assert served_at(web, host) is None

    name_server.records[name] = ['"v=spf1 -all"', f'"{value[:20]}" "{value[20:]}"']
    assert f"{host} is verified" in owner.get(DOMAINS_PAGE).submit("Verify")
    assert served_at(web, host) == "Sample shop"

    assert "No domain of your own yet" in owner.get(DOMAINS_PAGE).submit("Remove")
    assert served_at(web, host) is None
    assert actions(shop) == ["domain.added", "domain.verified", "domain.removed"]


def test_a_name_with_turkish_letters_is_shown_with_them(web, owner, host, name_server):
    assert f"çiçek.{host} is verified" in prove_domain(owner, f"çiçek.{host}", name_server)
    assert served_at(web, f"xn--iek-1lab.{host}") == "Sample shop"


def test_a_failed_proof_says_what_was_found(web, owner, host, name_server):
    name, value = add_domain(owner, host)

    def fails(answer):
        answer.set_rcode(dns.rcode.SERVFAIL)
        return answer

    for record, said in [
        (None, f"No TXT record was found at {name}"),
        ([], f"No TXT record was found at {name}"),
        (["stale"], f"says “stale”, but it must say “{value}”"),
        ([f"{value}0"], f"says “{value}0”"),
        (['"<b>\\000\\255"'], "says “<b>"),
        (fails, "The DNS gave no answer"),
        (lambda _answer: None, "The DNS gave no answer"),
    ]:
        name_server.records[name] = record
        assert said in owner.get(DOMAINS_PAGE).submit("Verify")
    assert served_at(web, host) is None


def test_no_transaction_is_open_during_the_look_up(owner, shop, host, name_server):
    name, value = add_domain(owner, host)
    waiting = []

    def looks_at_the_database(answer):
        waiting.extend(
            shop.sql(
                "SELECT query FROM pg_stat_activity "
                "WHERE state = 'idle in transaction' AND query ~ 'FROM domains'"
            )
        )
        answer.answer.append(dns.rrset.from_text(f"{name}.", 60, "IN", "TXT", value))
        return answer

    name_server.records[name] = looks_at_the_database

    assert "is verified" in owner.get(DOMAINS_PAGE).submit("Verify")
    assert waiting == []


def test_a_domain_removed_during_the_look_up_is_not_called_verified(owner, shop, host, name_server):
    name, value = add_domain(owner, host)

    def removes_it(answer):
        shop.sql("DELETE FROM domains WHERE {mine}")
        answer.answer.append(dns.rrset.from_text(f"{name}.", 60, "IN", "TXT", value))
        return answer

    name_server.records[name] = removes_it

    assert "There is no such domain" in owner.get(DOMAINS_PAGE).submit("Verify")


def test_a_claim_keeps_nobody_out_and_one_shop_is_served(web, make_shop, host, name_server):
    squatter, real = (owner_of(web, make_shop(name=name)) for name in ("Squatter", "Real"))
    name, theirs = add_domain(squatter, host)

    assert "is verified" in prove_domain(real, host, name_server)
    assert "but it must say" in squatter.get(DOMAINS_PAGE).submit("Verify")
    name_server.records[name].append(theirs)
    assert "Another shop is served" in squatter.get(DOMAINS_PAGE).submit("Verify")
    squatter.get(DOMAINS_PAGE).submit("Remove")
    assert served_at(web, host) == "Real"


def test_another_shops_domain_is_not_seen_verified_or_removed(
    web, owner, make_shop, host, name_server
):
    prove_domain(owner, host, name_server)
    other = owner_of(web, make_shop())

    assert host not in other.get(DOMAINS_PAGE)
    assert other.post(f"{DOMAINS_PAGE}/verify", host=host).status == 404
    assert other.post(f"{DOMAINS_PAGE}/verify", host="\0").status == 404
    assert other.post(f"{DOMAINS_PAGE}/remove", host="\0").status == 200
    other.post(f"{DOMAINS_PAGE}/remove", host=host)
    assert served_at(web, host) == "Sample shop"


def test_a_double_click_adds_verifies_and_removes_once(owner, shop, host, name_server):
    def twice(button, **values):
        page = owner.get(DOMAINS_PAGE)
        return {answer.status for answer in at_once([lambda: page.submit(button, **values)] * 2)}

    assert twice("Add the domain", host=host) == {200}
    name, value = add_domain(owner, host)
    name_server.records[name] = [value]
    assert twice("Verify") == twice("Remove") == {200}
    assert actions(shop) == ["domain.added", "domain.verified", "domain.removed"]


def test_removing_the_domain_in_use_leads_to_the_shops_other_address(
    web, owner, shop, host, name_server
):
    prove_domain(owner, host, name_server)

    page = owner_of(web, shop, host).get(DOMAINS_PAGE)

    assert "form-action 'self' https:" in page.headers["Content-Security-Policy"]
    assert page.submit("Remove").url.startswith(f"http://{shop.slug}.{BASE}:")


def test_a_shop_has_at_most_ten_domains(owner, host):
    page = owner.get(DOMAINS_PAGE)

    faults = [page.submit("Add the domain", host=f"n{n}.{host}").fault("host") for n in range(11)]

    assert faults == [None] * 10 + ["A shop can have 10 domains. Remove one first."]


def test_a_tls_proxy_is_told_which_hosts_are_served(web, owner, shop, host, name_server):
    def answer(domain, asked_at=BASE):
        return Visitor(web, asked_at).get(f"/operator/known-host?domain={domain}").status

    add_domain(owner, host)
    for unknown in (host, f"nobody.{BASE}", f"_operators.{BASE}", "localhost", "", "%00"):
        assert answer(unknown) == 404
    prove_domain(owner, host, name_server)
    for known in (host, host.upper(), BASE, f"{shop.slug}.{BASE}"):
        assert answer(known) == answer(known, "127.0.0.1") == 200
    assert answer(BASE, asked_at=host) == 404
