"""With no mail server, which is the default, no page says that mail is on its way."""

from tests.support.buying import bought, order_id
from tests.support.shop import ANNA
from tests.support.visitors import customer, staff, stranger

NOT_MAILED = "No mail server is set, so nothing was mailed."


def link_in(page):
    [link] = [word for word in page.text.split() if "/open/" in word]
    return link


def test_a_guest_is_shown_a_link_to_keep_that_does_not_renew_itself(make_shop, smtp):
    shop = make_shop(live=True)
    page = bought(shop, stranger(shop))
    link = link_in(page)
    shop.sql("UPDATE orders SET created_at = created_at - interval '80 days' WHERE {mine}")

    elsewhere = stranger(shop).get(link)

    assert (elsewhere.texts(".code code"), link_in(elsewhere)) == (["CODE-1"], link)
    assert "keep this link" not in customer(shop).get(page.path)
    assert "We will answer on this page" in page.submit("Send", text="Hello")
    assert "We will answer at" not in page.visitor.get("/contact").submit(
        "Send", email=ANNA, text="?"
    )
    smtp.attach(shop)
    assert "keep this link" not in page.visitor.get(page.url)


def test_find_my_order_offers_only_what_this_browser_may_open(make_shop):
    shop = make_shop(live=True)
    page = bought(shop, stranger(shop))

    own, others = (visitor.get("/find-order") for visitor in (page.visitor, stranger(shop)))

    assert "CODE-1" in own.follow("1 × Card")
    assert ("cannot send mail" in others, "Mail me" in others) == (True, False)
    for answer in (others, others.visitor.post("/find-order", email=ANNA)):
        assert order_id(page) not in answer.response.text


def test_staff_who_resend_or_replace_get_the_truth_and_the_link(shop):
    path, agent = "/console" + bought(shop, stranger(shop)).path, staff(shop, "agent")

    for button, code in (("Send the codes again", "CODE-1"), ("Replace", "CODE-2")):
        page = agent.get(path).submit(button)
        assert (NOT_MAILED in page, "way to the order" in page) == (True, False)
        assert stranger(shop).get(link_in(page)).texts(".code code") == [code]

    thread = agent.get(path).follow("Write to the buyer").submit("Send the codes again")
    assert NOT_MAILED in thread
    assert "CODE-2" in stranger(shop).get(link_in(thread))


def test_finance_gets_no_link_since_it_may_see_no_code(shop):
    path = "/console" + bought(shop, stranger(shop)).path

    page = staff(shop, "finance").get(path).submit("Send the codes again")

    assert (NOT_MAILED in page, "/open/" in page.response.text) == (True, False)


def test_a_live_shops_checklist_asks_for_a_mail_server(make_shop, smtp):
    shop = make_shop(live=True)
    owner = staff(shop)
    assert "Set up mail" in " ".join(owner.get("/console").texts(".checklist li:not(.ticked)"))
    assert NOT_MAILED in owner.get("/console/settings/mail").submit("Send me a test mail")

    smtp.attach(shop)

    assert "Set up mail" in " ".join(owner.get("/console").texts(".checklist .ticked"))
