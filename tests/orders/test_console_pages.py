from decimal import Decimal
from functools import partial

from tests.support.buying import bought, check_out, order_id
from tests.support.shop import ANNA, BEN
from tests.support.smtp import all_sent
from tests.support.visitors import staff, stranger
from tests.support.waiting import at_once


def in_console(visitor, page):
    return visitor.get(f"/console/orders/{order_id(page)}")


def test_staff_see_a_code_only_by_a_reveal_that_is_on_record(shop):
    order = in_console(staff(shop, "agent"), bought(shop, stranger(shop)))
    assert "CODE-1" not in order.response.text

    assert "CODE-1" in order.submit("Reveal")

    [entry] = staff(shop).get("/console/activity?kind=code").texts("tbody tr")
    assert "Revealed code 1 of order" in entry
    assert "agent@example.com" in entry


def test_a_replacement_goes_to_the_orders_address_and_an_agent_gets_one(shop, smtp):
    smtp.attach(shop)
    page = bought(shop, stranger(shop), 2)
    agent = staff(shop, "agent")
    tabs = [in_console(agent, page) for _ in range(4)]

    answers = at_once([partial(tab.submit, "Replace") for tab in tabs])

    assert all("CODE-" not in answer.response.text for answer in answers)
    assert shop.order(order_id(page))["codes"] == ["CODE-3", "CODE-2"]
    all_sent(shop)
    assert [mail.recipients for mail in smtp.mails] == [[ANNA], [ANNA]]
    assert "CODE-3" in smtp.mails[-1].text
    again = {"url": f"{tabs[0].path}/codes/1/replace", "replacements": 1}
    assert "Only an owner" in agent.post(**again)
    assert "is replaced" in staff(shop).post(**again)
    assert (shop.in_stock(), shop.ledger()) == (1, [("payment", 100), ("purchase", 100)])


def test_a_replacement_needs_stock_and_a_payment_that_stands(make_shop):
    shop = make_shop(stock=1)
    page = bought(shop, stranger(shop))
    order = in_console(staff(shop), page)

    assert "no code in stock" in order.submit("Replace")
    shop.add_codes("FRESH")
    shop.settled(shop.cancel(f"tx-{order_id(page)}"))
    assert "was taken back" in order.submit("Replace")
    assert shop.order(order_id(page))["codes"] == ["CODE-1"]


def test_an_agents_daily_cap_holds_under_simultaneous_requests(make_shop):
    shop = make_shop(stock=11)
    staff(shop).get("/console/settings/running").submit("Save", agent_daily_cap="3")
    order = in_console(staff(shop, "agent"), bought(shop, stranger(shop), 10))
    reveals = [partial(order.submit, f"Reveal: {slot}") for slot in range(1, 11)]

    answers = at_once(reveals)

    assert sum("CODE-" in answer for answer in answers) == 3
    assert ["CODE-" in reveal() for reveal in reveals] == ["CODE-" in answer for answer in answers]
    assert "your limit of 3" in order.submit("Replace")
    shop.sql("UPDATE activity SET done_at = done_at - interval '1 day' WHERE {mine}")
    assert "is replaced" in order.submit("Replace")


def test_a_resend_mails_the_same_code_once_for_a_double_click(shop, smtp):
    smtp.attach(shop)
    order = in_console(staff(shop, "agent"), bought(shop, stranger(shop)))

    at_once([partial(order.submit, "Send the codes again")] * 3)

    all_sent(shop)
    assert ["CODE-1" in mail.text for mail in smtp.mails] == [True, True]
    assert shop.in_stock() == 4


def test_an_order_that_waits_for_stock_is_cancelled_to_the_wallet(make_shop, smtp):
    shop = make_shop(stock=0)
    smtp.attach(shop)
    shop.settled(shop.buy("tx-1"))
    order = (
        staff(shop, "finance")
        .get("/console/orders?q=tx-1")
        .follow(shop.all("/orders")[0]["id"][4:14].upper())
    )

    at_once([partial(order.submit, "Cancel to the wallet")] * 3)

    assert shop.wallet() == (50, 0)
    assert order.visitor.get(order.url).text.count("Cancelled order") == 1
    assert "PLN 50.00 went to your wallet" in stranger(shop).get(smtp.mail().links[0])


def test_an_order_is_found_by_address_number_or_status(shop):
    annas, bens = bought(shop, stranger(shop)), check_out(stranger(shop), email=BEN)
    search = partial(staff(shop, "agent").get, "/console/orders")

    for query, page in (
        ({"q": "ANNA@"}, annas),
        ({"q": f"#{order_id(bens)[4:14].upper()}"}, bens),
        ({"q": order_id(annas)}, annas),
        ({"status": "pending"}, bens),
    ):
        assert search(params=query).texts("td a") == [order_id(page)[4:14].upper()]
    assert "Nothing was found" in search(params={"q": "%"})


def test_an_adjustment_needs_a_reason_and_is_made_once(shop):
    page = staff(shop, "finance").get("/console/customers").submit("Add", email=ANNA)
    assert page.submit("Adjust", amount="12,50", reason="  ").fault("reason") == "Fill this in."

    at_once([partial(page.submit, "Adjust", amount="12,50", reason="Goodwill")] * 5)
    assert "other values" in page.submit("Adjust", amount="13", reason="Goodwill")

    page = page.visitor.get(page.url)
    assert page.text.count("by PLN 12.50: Goodwill") == 1
    assert "only PLN 12.50" in page.submit(
        "Adjust", amount="13", reason="Back", direction="out"
    ).fault("amount")
    page.submit("Adjust", amount="2.50", reason="Back", direction="out")
    rows = [(row["kind"], row["direction"], row["balance_after"]) for row in shop.all("/ledger")]
    assert rows == [("adjustment", "in", "12.50"), ("adjustment", "out", "10.00")]


def test_the_margin_is_sales_less_each_codes_own_cost(shop):
    for position, cost in enumerate(("40", "42", "45")):
        shop.sql(
            "UPDATE codes SET cost = %s "
            "WHERE id = (SELECT id FROM codes WHERE {mine} ORDER BY id LIMIT 1 OFFSET %s)",
            Decimal(cost),
            position,
        )
    owner, page = staff(shop), bought(shop, stranger(shop), 2)
    in_console(owner, page).submit("Replace")
    shop.settled(shop.refund(f"tx-{order_id(page)}", "5.00"))
    check_out(stranger(shop))

    dashboard = owner.get("/console")

    assert dashboard.texts(".tiles .figure") == ["PLN 95.00", "-PLN 32.00", "1", "PLN 0.00"]
    assert "Card Only 1 left" in dashboard


def test_money_that_went_back_is_no_sale_and_its_incident_is_listed(shop):
    shop.sql("UPDATE codes SET cost = 40 WHERE {mine}")
    for transaction_id in ("kept", "voided", "refunded"):
        shop.settled(shop.buy(transaction_id))
    shop.settled(shop.cancel("voided"))
    shop.settled(shop.refund("refunded", "50.00"))

    dashboard = staff(shop, "finance").get("/console")

    assert dashboard.texts(".tiles .figure")[:3] == ["PLN 50.00", "-PLN 70.00", "1"]
    assert dashboard.texts("ol.items li") == ["Card 1"]
    incidents = dashboard.follow("1 incident needs a look")
    assert "cancelled after its codes went out" in incidents
    assert "Nothing here" in incidents.submit("Dealt with")
