"""Which payments go past a limit."""

from decimal import Decimal

import pytest
from sqlalchemy import event

from models import db
from providers.facts import PaymentFact
from services.events import event_store
from services.settlement.settle import settle_subject
from tests.support import banking
from tests.support.buying import bought, order_id
from tests.support.shop import ANNA, BEN, unique
from tests.support.visitors import customer, staff, stranger
from tests.support.waiting import at_once


def reviews(shop):
    return [(review["reason"], Decimal(review["counted"])) for review in shop.all("/reviews")]


def paid(shop, amount=None, **changes):
    """The status of an order that is placed and paid."""
    its_id = shop.place(**changes)
    shop.settled(shop.pay(unique(), amount, order=its_id))
    order = shop.order(its_id)
    return "in review" if order["in_review"] else order["status"]


def test_all_limits_start_off_and_change_one_by_one(shop):
    off = dict.fromkeys(("first_purchase", "daily_per_customer", "daily_per_email", "daily_per_ip"))
    assert shop.get("/limits") == off
    assert paid(shop, "250", quantity=5) == "delivered"

    shop.set_limits(first_purchase="10.5", daily_per_ip=0)
    assert shop.set_limits(daily_per_ip=None) == off | {"first_purchase": "10.50"}
    for bad in ({"first_purchase": "-1"}, {"daily_per_ip": "much"}, {"weekly": "1"}):
        assert shop.request("PATCH", "/limits", json=bad).status_code == 422


@pytest.mark.parametrize(("limit", "status"), [("50", "delivered"), ("49.99", "in review")])
def test_a_first_purchase_is_held_only_above_the_limit(shop, limit, status):
    shop.set_limits(first_purchase=limit)

    assert paid(shop) == status


def test_only_what_passed_or_was_released_ends_being_first(shop):
    shop.set_limits(first_purchase="20")

    assert [paid(shop), paid(shop)] == ["in review"] * 2
    shop.release(shop.all("/reviews")[0])
    assert paid(shop, email="Anna+again@Example.com") == "delivered"
    shop.top_up("20", BEN)
    assert paid(shop, email=BEN) == "delivered"


def test_a_customer_from_before_the_limit_is_not_new(shop):
    paid(shop)
    shop.set_limits(first_purchase="0")

    assert paid(shop) == "delivered"


def test_a_free_order_an_instalment_or_money_that_went_back_makes_nobody_known(shop):
    shop.post("/products", sku="free", name="Free", price="0")
    shop.add_codes("FREE-1", sku="free")
    shop.place(sku="free")
    shop.settled(shop.buy("tx-bought"))
    shop.settled(shop.pay("tx-top-up", email=ANNA))
    shop.settled(shop.cancel("tx-bought")), shop.settled(shop.cancel("tx-top-up"))
    shop.set_limits(first_purchase="20")

    assert paid(shop, "1") == "pending"
    assert paid(shop) == "in review"


def test_the_instalments_of_an_order_are_one_purchase(shop):
    shop.set_limits(first_purchase="30")
    its_id = shop.place()

    for _ in range(2):
        shop.settled(shop.pay(unique(), "25", order=its_id))

    assert reviews(shop) == [("first_purchase", 50)]
    assert (shop.order(its_id)["status"], shop.order(its_id)["codes"]) == ("paid", [])


def test_a_customers_day_counts_orders_and_top_ups_for_24_hours(shop):
    shop.set_limits(daily_per_customer="100")
    shop.top_up("50")

    assert [paid(shop), paid(shop, email=BEN), paid(shop)] == ["delivered"] * 2 + ["in review"]
    assert reviews(shop) == [("daily_per_customer", 150)]

    earlier = "UPDATE ledger SET posted_at = posted_at - %s::interval WHERE {mine}"
    for step, status in (("23 hours", "in review"), ("1 hour", "delivered")):
        with shop.installation.connect() as owner:
            owner.execute("SET session_replication_role = replica")  # Past the append-only rule.
            owner.execute(earlier.format(mine=f"tenant_id = {shop.id}"), [step])
        assert paid(shop) == status


def test_an_email_address_counts_across_guests_tags_and_case(shop):
    shop.set_limits(daily_per_customer="100", daily_per_email="100")
    shop.top_up("50")

    pages = [
        bought(shop, stranger(shop), email=email) for email in ("ANNA+1@example.com", ANNA, BEN)
    ]

    assert [shop.order(order_id(page))["in_review"] for page in pages] == [False, True, False]
    assert reviews(shop) == [("daily_per_email", 150)]


@pytest.mark.parametrize(
    ("first", "same", "other"),
    [
        ("203.0.113.7", "::ffff:203.0.113.7", "203.0.113.8"),
        ("2001:db8:0:1::1", "2001:DB8:0:1:ffff::2", "2001:db8:0:2::1"),
    ],
)
def test_an_ip_address_counts_across_people(shop, first, same, other):
    shop.set_limits(daily_per_ip="50")
    buyers = [{"ip": first}, {"ip": other}, {}, {}, {"ip": same}]

    statuses = [paid(shop, email=f"{unique()}@example.com", buyer=buyer) for buyer in buyers]

    assert statuses == ["delivered"] * 4 + ["in review"]
    assert reviews(shop) == [("daily_per_ip", 100)]


def test_a_buyers_ip_that_is_none_is_refused(shop):
    refused = shop.try_order(buyer={"ip": "home"})

    assert (refused.status_code, refused.json()["detail"]) == (
        422,
        "buyer.ip: must be an IP address",
    )


def test_the_shops_orders_and_top_ups_count_by_the_browsers_address(shop):
    shop.set_limits(daily_per_ip="60")
    bought(shop, stranger(shop), email=BEN)
    anna = customer(shop)
    url, fields = anna.get("/account/top-up").filled("Go to the payment", amount="20")

    # No proxy is configured, so the header is anybody's claim.
    page = anna.request("POST", url, data=fields, headers={"X-Forwarded-For": "203.0.113.7"})
    shop.settled(shop.pay(unique(), "20", order=page.path.rpartition("/")[2]))

    assert reviews(shop) == [("daily_per_ip", 70)]


def test_transfers_adjustments_and_spending_are_not_card_money(shop):
    banking.connect(shop)
    shop.set_limits(first_purchase="0", daily_per_customer="10")
    owner, wallet = staff(shop), shop.post("/customers", email=ANNA)["id"]

    owner.post("/console/transfers", **banking.received(ANNA, amount="120"))
    owner.get(f"/console/customers/{wallet}").submit("Adjust", amount="80", reason="A gift")
    shop.top_up("10")

    assert shop.order(shop.place(quantity=4, pay_with="wallet"))["status"] == "delivered"
    assert (reviews(shop), shop.wallet()) == ([], (10, 0))


def settled_here(shop, **fact):
    """As a worker does it, but in the calling thread."""
    key = unique()
    money = {"amount": Decimal(50), "currency": shop.currency}
    fact = PaymentFact(key=key, type="payment.succeeded", transaction_id=key, **money | fact)
    with shop.scope():
        event_store.store(None, "pay", fact)
        settle_subject(event_store.Subject("pay", fact.subject))
        db.session.commit()


@pytest.mark.parametrize("limit", ["daily_per_customer", "daily_per_email", "daily_per_ip"])
def test_simultaneous_payments_do_not_each_slip_under_the_limit(make_shop, limit):
    shop = make_shop(stock=6)
    shop.set_limits(**{limit: "100"})
    email = {"daily_per_email": "anna+{}@example.com", "daily_per_ip": "{}@example.com"}
    ids = [
        shop.place(email=email.get(limit, ANNA).format(number), buyer={"ip": f"2001:db8::{number}"})
        for number in range(6)
    ]

    # Each stays uncommitted long enough for all others to have made their check.
    with shop.sabotaged("lines", "PERFORM pg_sleep(0.2)"):
        at_once([lambda placed=placed: settled_here(shop, order=placed) for placed in ids])

    assert (
        sorted(shop.order(placed)["status"] for placed in ids) == ["delivered"] * 2 + ["paid"] * 4
    )
    assert sorted(reviews(shop)) == [(limit, counted) for counted in (150, 200, 250, 300)]


def test_people_who_share_addresses_crosswise_lock_nobody_out(make_shop):
    shop = make_shop(stock=18)
    shop.set_limits(daily_per_email="1000", daily_per_ip="100")
    ids = [
        shop.place(email=f"buyer{person}+{tag}@example.com", buyer={"ip": f"203.0.113.{ip}"})
        for person in range(3)
        for ip in range(3)
        for tag in range(2)
    ]

    at_once([lambda placed=placed: shop.pay(unique(), order=placed) for placed in ids])
    shop.drain()

    assert sum(shop.order(placed)["status"] == "delivered" for placed in ids) == 6
    assert shop.sql("SELECT max(tries) FROM events WHERE {mine}") == [(1,)]


def test_with_no_limit_settle_runs_no_statement_for_them(shop):
    statements = []

    def note(_connection, _cursor, statement, *_):
        statements.append(statement)

    with shop.scope():
        engine = db.engine
    event.listen(engine, "before_cursor_execute", note)
    try:
        settled_here(shop, sku="card", email=ANNA)
    finally:
        event.remove(engine, "before_cursor_execute", note)

    [only] = [
        statement
        for statement in statements
        if "limit_" in statement or "reviews" in statement or "advisory" in statement
    ]
    assert "INSERT INTO payments" in only
