"""With no mail server, a page that gives or asks for a link says so."""

from tests.support import operators
from tests.support.shop import ANNA, BEN
from tests.support.visitors import PASSWORD, Visitor, add_user, staff, stranger


def test_an_inviter_is_told_to_pass_the_link_on(make_shop, smtp):
    shop = make_shop(live=True)
    owner = staff(shop)

    page = owner.get("/console/staff").submit("Invite", email=BEN)

    assert ("Nothing was mailed" in page, "being mailed" in page) == (True, False)
    [link] = page.texts(".copyable code")
    assert stranger(shop).get(link).submit("Save", password=PASSWORD).path == "/console/inbox"
    smtp.attach(shop)
    assert "being mailed" in owner.get("/console/staff").submit("Invite", email=ANNA)


def test_a_test_shop_says_where_its_mail_is_kept(shop):
    add_user(shop, "agent", ANNA)

    for path in ("/account/register", "/account/forgot", "/console/forgot"):
        form = stranger(shop).get(path)
        answer = form.submit("Mail me", email=ANNA)

        assert ("no mail server" in form, "We will mail" in form) == (True, False)
        assert ("Nothing was mailed" in answer, "on its way" in answer) == (True, False)
        assert "/setup/" not in answer.response.text


def test_staff_and_operators_are_told_the_other_way_in(installation, make_shop):
    known = operators.operator(installation).email
    operator = Visitor(installation, "localhost")

    assert "new invitation" in stranger(make_shop(live=True)).get("/console/forgot")
    assert "paidonce operator invite" in operator.get("/operator/forgot")
    assert operator.post("/operator/forgot", email=known).status == 422
