"""Who can open an order, and until when."""

from models import db
from services.orders import order_links
from tenants.scope import current_vault
from tests.support.buying import bought, order_id
from tests.support.shop import ANNA, BEN
from tests.support.smtp import all_sent
from tests.support.visitors import PASSWORD, add_user, customer, staff, stranger


def opens(visitor, url):
    return "CODE-" in visitor.get(url).response.text


def make_older(shop, days):
    shop.sql("UPDATE orders SET created_at = created_at - %s * interval '1 day' WHERE {mine}", days)


def found_links(shop, smtp):
    all_sent(shop)
    number = len(smtp.mails) + 1
    stranger(shop).get("/find-order").submit("Mail me", email=ANNA)
    return smtp.mail(number).links


def test_a_guests_link_and_cookie_end_after_90_days_and_a_new_link_has_its_own(shop, smtp):
    smtp.attach(shop)
    page, link, reader = bought(shop, stranger(shop)), smtp.mail().links[0], stranger(shop)
    make_older(shop, 89)
    assert (opens(reader, link), opens(page.visitor, page.url)) == (True, True)

    make_older(shop, 1)

    for visitor in (page.visitor, reader):
        for path in ("", "/codes.txt", "/receipt"):
            assert visitor.get(page.path + path).status == 404
    assert "This link no longer works" in reader.get(link)
    [new_link] = found_links(shop, smtp)
    assert opens(page.visitor, new_link)
    make_older(shop, 89)
    assert opens(reader, new_link)
    make_older(shop, 1)
    assert (opens(stranger(shop), new_link), opens(reader, page.url)) == (False, False)


def test_a_link_cannot_be_given_a_later_day(shop, smtp):
    smtp.attach(shop)
    bought(shop, stranger(shop))
    start, _, key = smtp.mail().links[0].rpartition("/")
    make_older(shop, 100)

    for forged in (f"100-{key}", f"0-{key}", f"{'9' * 5000}-{key}", "-", "100-ş"):
        assert stranger(shop).get(f"{start}/{forged}").status == 404


def test_a_link_that_the_first_release_mailed_still_opens(shop):
    page = bought(shop, stranger(shop))
    make_older(shop, 30)

    for corrections, ending in ((0, ""), (2, "\n2")):
        shop.sql("UPDATE orders SET corrections = %s WHERE {mine}", corrections)
        with shop.scope():
            key = current_vault().fingerprint(f"link\n{order_id(page)}{ending}").hex()[:40]
        assert opens(stranger(shop), f"{page.path}/open/{key}")


def test_an_accounts_order_needs_its_sign_in(shop, smtp):
    smtp.attach(shop)
    shop.settled(shop.buy("tx-1"))
    early_link, early_reader = smtp.mail().links[0], stranger(shop)
    path = early_reader.get(early_link).path
    assert opens(early_reader, path)

    add_user(shop, "customer", ANNA)

    assert not opens(early_reader, path)
    for link in (early_link, *found_links(shop, smtp)):
        assert not opens(customer(shop, BEN), link)
        door = stranger(shop).get(link)
        assert door.path == "/account/sign-in"
        assert "CODE-1" in door.submit("Sign in", email=ANNA, password=PASSWORD)


def test_find_my_order_is_no_way_round_an_account_for_its_guest_orders(shop, smtp):
    smtp.attach(shop)
    add_user(shop, "customer", ANNA)
    bought(shop, stranger(shop))
    assert opens(stranger(shop), smtp.mail().links[0])

    [link] = found_links(shop, smtp)

    assert (opens(stranger(shop), link), opens(customer(shop), link)) == (False, True)


def test_ending_an_addresses_links_leaves_its_account_and_other_buyers_alone(shop, smtp):
    smtp.attach(shop)
    annas, annas_link = bought(shop, stranger(shop)), smtp.mail().links[0]
    bens = bought(shop, stranger(shop), email=BEN)

    with shop.scope():
        order_links.end_all(ANNA)
        db.session.commit()

    assert (opens(annas.visitor, annas.url), opens(stranger(shop), annas_link)) == (False, False)
    assert (opens(bens.visitor, bens.url), opens(customer(shop), annas_link)) == (True, True)


def link_in(page):
    [link] = page.texts("[role=status] .copyable code")
    return link


def test_staff_end_an_orders_links_and_find_my_order_gives_a_new_one(shop, smtp):
    smtp.attach(shop)
    page, link, reader = bought(shop, stranger(shop)), smtp.mail().links[0], stranger(shop)
    assert opens(reader, link)

    console = staff(shop, "agent").get(f"/console{page.path}").submit("End all links")

    assert "Ended the links" in console
    assert [opens(visitor, page.url) for visitor in (page.visitor, reader)] == [False, False]
    assert not opens(stranger(shop), link)
    assert opens(page.visitor, *found_links(shop, smtp))


def test_a_link_counts_as_a_reveal_of_each_of_its_codes(shop):
    shop.sql("UPDATE shops SET agent_daily_cap = 3 WHERE {mine}")
    first, second = (bought(shop, stranger(shop), 2).path for _ in range(2))
    agent = staff(shop, "agent")

    for _reload in range(2):
        page = agent.get(f"/console{first}").submit("Get a link")
        assert opens(stranger(shop), link_in(page))

    assert "Took a link to order" in page
    refused = agent.get(f"/console{second}").submit("Get a link")
    assert ("past your limit" in refused, "/open/" in refused.response.text) == (True, False)
    assert "CODE-3" in refused.submit("Reveal")
    assert "reached your limit" in refused.submit("Replace")
