from functools import partial

import pytest

from tests.support.buying import order_id
from tests.support.inbox import listed, ordered, texted
from tests.support.shop import ANNA, BEN
from tests.support.smtp import all_sent
from tests.support.visitors import add_user, customer, staff, stranger
from tests.support.waiting import at_once, eventually

MISTYPED = "anna@exmaple.com"


@pytest.fixture
def agent(shop):
    return staff(shop, "agent")


def test_a_linked_number_shows_the_wallet_orders_and_payments(shop, sms, agent):
    order, _ = ordered(shop)
    ordered(shop, BEN)
    page = agent.get(texted(sms))
    assert page.submit("Link", email="x@example.com").fault("email") == (
        "No account and no order has this address."
    )

    page = page.submit("Link", email="Anna@example.com")

    assert "10.00" in page.texts("#customer dd")[0]
    assert [item["id"] for item in page.html.select("#orders li")] == [f"order-{order_id(order)}"]
    assert ["50.00" in text for text in page.texts("#payments li")] == [True, False]
    assert "CODE-" not in page.response.text
    assert page.submit("Unlink").texts("#orders") == []


def test_codes_are_sent_again_and_replaced_once_for_a_double_click(shop, smtp, agent):
    smtp.attach(shop)
    order, path = ordered(shop)
    page = agent.get(path)

    for button in ("Send the codes again", "Replace code 1"):
        all_sent(shop)
        pages = at_once([partial(page.submit, button)] * 3)

    all_sent(shop)
    assert [("CODE-1" in mail.text, "CODE-2" in mail.text) for mail in smtp.mails] == [
        (True, False),
        (True, False),
        (False, True),
    ]
    assert (shop.order(order_id(order))["codes"], shop.in_stock()) == (["CODE-2"], 3)
    assert [(page.path, "CODE-" in page) for page in pages] == [(path, False)] * 3
    assert "Code 1 was replaced." in pages[0]


def test_a_mistyped_address_is_corrected_on_record(shop, smtp, agent):
    smtp.attach(shop)
    _, path = ordered(shop, MISTYPED)
    old_link = smtp.mail().links[0]

    page = agent.get(path).submit("Correct it", email=ANNA)

    mail = smtp.mail(2)
    assert (mail.recipients, "CODE-1" in mail.text) == ([ANNA], True)
    assert ["CODE-1" in stranger(shop).get(link) for link in (old_link, mail.links[0])] == [
        False,
        True,
    ]
    for record in (page, staff(shop).get("/console/activity")):
        assert f"from {MISTYPED} to {ANNA}." in record
    assert listed(agent, q=ANNA) == [ANNA]
    assert "corrected once already" in page.submit("Correct it", email="anna@example.org")


def test_whoever_opened_the_mistyped_mail_does_not_see_the_replacement(shop, smtp, agent):
    smtp.attach(shop)
    order, path = ordered(shop, MISTYPED)
    payer, other, link = order.visitor, stranger(shop), smtp.mail().links[0]
    assert ["CODE-1" in visitor.get(link) for visitor in (payer, other)] == [True, True]

    agent.get(path).submit("Correct it", email=ANNA).submit("Replace code 1")

    for url in (order.path, f"{order.path}/codes.txt"):
        assert ["CODE-2" in visitor.get(url).response.text for visitor in (payer, other)] == [
            True,
            False,
        ]


def test_the_crm_hears_of_a_corrected_address(shop, hubspot, agent):
    hubspot.attach(shop)
    _, path = ordered(shop, MISTYPED)
    eventually(lambda: hubspot.links)

    agent.get(path).submit("Correct it", email=ANNA)

    [entry] = eventually(lambda: agent.get(f"/console/contacts/{ANNA}").texts("#timeline li"))
    assert f"from {MISTYPED} to {ANNA}." in entry
    eventually(lambda: len(hubspot.all("contacts")) == 2)
    assert [contact["email"] for contact in hubspot.all("contacts")] == [MISTYPED, ANNA]
    assert len(hubspot.all("deals")) == 1


def test_only_an_owner_moves_an_order_to_quite_another_address(shop, agent):
    _, path = ordered(shop)

    refused = agent.get(path).submit("Correct it", email="someone.else@example.com")

    assert ("more than a slip" in refused, refused.typed("email")) == (
        True,
        "someone.else@example.com",
    )
    assert shop.threads()[0]["contact"] == ANNA
    staff(shop).get(path).submit("Correct it", email="someone.else@example.com")
    assert shop.threads()[0]["contact"] == "someone.else@example.com"


@pytest.mark.parametrize(
    ("prepare", "why"),
    [
        (lambda shop, order: shop.pay("tx-more", "5.00", order=order), "wallet holds money"),
        (lambda shop, _: add_user(shop, "customer", MISTYPED), "old address has an account"),
        (lambda shop, _: add_user(shop, "finance", ANNA), "new address is a staff member's"),
        (
            lambda shop, _: shop.sql("UPDATE customers SET blocked = true WHERE {mine}"),
            "addresses is blocked",
        ),
    ],
)
def test_a_correction_that_could_enrich_someone_is_not_an_agents(shop, agent, prepare, why):
    order, path = ordered(shop, MISTYPED)
    prepare(shop, order_id(order))
    shop.drain()

    refused = agent.get(path).submit("Correct it", email=ANNA)

    assert (why in refused, shop.threads()[0]["contact"]) == (True, MISTYPED)


def test_an_accounts_address_is_not_corrected(shop):
    shop.top_up("50")
    customer(shop)
    shop.place(pay_with="wallet")
    path = f"/console/inbox/{shop.threads()[0]['id']}"

    refused = staff(shop).post(f"{path}/address", email="anna@example.org")

    assert ("confirmed by an account" in refused, shop.threads()[0]["contact"]) == (True, ANNA)


def test_a_refund_goes_to_finance_once_and_moves_no_money(shop, agent):
    (_, path), (bens, _) = ordered(shop), ordered(shop, BEN)
    page, books = agent.get(path), shop.ledger()
    hand_over = partial(page.submit, "Hand it over", reason="The code was used")

    assert "50.00" in hand_over(amount="50.01").fault("amount")
    assert "not one of this customer's" in hand_over(amount="1", order=order_id(bens))
    page, *_ = at_once([partial(hand_over, amount="12,50")] * 3)

    assert (shop.incidents(), shop.ledger()) == (["refund_requested"], books)
    assert "Refund is with finance" in page
    assert "Finance has this refund already." in page.submit("Hand it over", amount="1", reason="x")
    told = staff(shop, "finance").get("/console/incidents")
    assert "agent@example.com asks to refund 12.50 PLN" in told
    assert "The code was used" in told


@pytest.mark.parametrize("of_the_order", [True, False])
def test_a_refund_can_be_asked_for_again_once_finance_has_dealt_with_it(
    shop, sms, agent, of_the_order
):
    order, _ = ordered(shop)
    page = agent.get(texted(sms)).submit("Link", email=ANNA)
    finance, source = staff(shop, "finance"), order_id(order) if of_the_order else ""

    for _ in range(2):
        page = page.submit("Hand it over", order=source, amount="5", reason="Asked for")
        [incident] = shop.all("/incidents", status="open")
        form = finance.post(f"/console/incidents/{incident['id']}/resolve")
        assert "has your decision" in form.submit("Tell the agent", reason="Not this time")

    assert shop.incidents() == ["refund_requested"] * 2


def test_a_wallet_refund_is_not_asked_for_twice_from_two_threads(shop, sms, agent):
    for sender in ("+12025550150", "+12025550151"):
        page = agent.get(texted(sms, sender=sender)).submit("Link", email=ANNA)
        page = page.submit("Hand it over", order="", amount="10", reason="Leaving")

    assert ("Finance has this refund already." in page, len(shop.incidents())) == (True, 1)
