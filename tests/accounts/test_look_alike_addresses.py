"""An address with İ equals the one with i, and those that were stored otherwise are fixed."""

from importlib import import_module

import pytest
from pydantic import TypeAdapter
from sqlalchemy import create_engine

from providers.fields import Email
from tests.support.accounts import api_key_works, make_api_key, reset_link
from tests.support.buying import bought, order_id
from tests.support.shop import OUR_NUMBER, THEIR_NUMBER, unique, verdict
from tests.support.smtp import all_sent
from tests.support.visitors import PASSWORD, customer, staff, stranger

TYPED, YASIN = "YASİN@EXAMPLE.COM", "yasin@example.com"
LOOK_ALIKE = TYPED.lower()
STAND_IN = "stand-in@example.com"
LEDGER = "SELECT * FROM ledger WHERE {mine} ORDER BY seq"


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        (TYPED, YASIN),
        (LOOK_ALIKE, YASIN),
        ("YASI\u0307N@example.com", YASIN),
        ("ali@BİLİŞİM.example.com", "ali@bilişim.example.com"),
        ("ALİ@GMAİL.COM", "ali@gmail.com"),
        (f"ali@xn--{'gmaİl'.lower().encode('punycode').decode()}.com", "ali@gmail.com"),
        ("ışık@example.com", "ışık@example.com"),
        ("ŻANETA@example.com", "żaneta@example.com"),
    ],
)
def test_a_dotted_capital_is_an_i(typed, stored):
    assert TypeAdapter(Email).validate_python(typed) == stored


def test_a_form_the_api_a_hook_and_the_command_line_agree(installation, shop):
    shop.top_up("30", TYPED)
    shop.top_up("20", YASIN)
    shop.post("/customers", email=TYPED)
    bought(shop, stranger(shop), email=TYPED)
    owner = ["--name=Shop", "--currency=TRY", f"--owner-email={TYPED}"]
    slug = installation.json("tenant", "create", f"shop-{unique()}", *owner)["slug"]

    assert shop.wallet(TYPED) == (50, 0)
    assert shop.sql("SELECT DISTINCT email FROM customers WHERE {mine}") == [(YASIN,)]
    assert shop.sql("SELECT owner_email FROM tenants WHERE slug = %s", slug) == [(YASIN,)]


def upgrade(shop, look_alike=LOOK_ALIKE):
    """Store STAND_IN's rows as the released version stored a look-alike's, and migrate them."""
    all_sent(shop)
    for table, column in [
        *(("customers", "email"), ("users", "email"), ("tickets", "email")),
        *(("mails", "recipient"), ("threads", "contact"), ("crm_entries", "contact")),
    ]:
        statement = f"UPDATE {table} SET {column} = %s WHERE {{mine}} AND {column} = %s"
        shop.sql(statement, look_alike, STAND_IN)
    facts = "UPDATE events SET fact = replace(fact::text, %s, %s)::jsonb WHERE {mine}"
    shop.sql(facts, STAND_IN, look_alike)
    engine = create_engine("postgresql+psycopg://", creator=shop.installation.connect)
    with engine.begin() as connection:
        import_module("migrations.versions.0008_access").carry_over(connection)
    engine.dispose()
    assert shop.audit() == []


def test_a_lone_look_alike_keeps_its_account_money_and_orders(shop):
    shop.top_up("80", STAND_IN)
    order = bought(shop, customer(shop, STAND_IN))
    ledger = shop.sql(LEDGER)

    upgrade(shop)

    account = stranger(shop).sign_in("/account", TYPED)
    assert "PLN 80.00" in account
    assert "CODE-1" in account.visitor.get(order.url)
    assert shop.sql(LEDGER) == ledger
    for table, column in (("threads", "contact"), ("mails", "recipient")):
        assert shop.sql(f"SELECT DISTINCT {column} FROM {table} WHERE {{mine}}") == [(YASIN,)]


def test_two_wallets_become_one_and_what_is_under_way_goes_on(shop):
    shop.top_up("20", YASIN)
    shop.settled(shop.pay("tx-top-up", "70", email=STAND_IN))
    half_paid = shop.place(email=STAND_IN)
    shop.settled(shop.pay("tx-half", "25", order=half_paid))
    ledger = shop.sql(LEDGER)

    with shop.paused():
        waiting = shop.success("tx-waiting", "5", email=STAND_IN)
        shop.send(waiting)
        upgrade(shop)
        assert shop.wallet(YASIN) == (90, 0)
        assert shop.sql(LEDGER)[:-2] == ledger

    assert shop.wallet(YASIN) == (95, 0)
    assert verdict(shop.hook(waiting)) == (200, "duplicate")
    shop.settled(shop.pay("tx-top-up", "70", email=TYPED))
    shop.settled(shop.pay("tx-rest", "25", order=half_paid))
    assert (shop.order(half_paid)["status"], shop.incidents()) == ("delivered", [])
    assert "CODE-1" in customer(shop, YASIN).get(f"/orders/{half_paid}")
    shop.settled(shop.refund("tx-top-up", "70"))
    balance, held = shop.wallet(YASIN)
    assert balance - held == 25


def test_a_debt_and_a_block_follow_the_person(shop):
    shop.top_up("80", YASIN)
    shop.settled(shop.pay("tx-1", "50", email=STAND_IN))
    shop.place(email=STAND_IN, pay_with="wallet")
    shop.settled(shop.refund("tx-1", "50"))
    shop.sql("UPDATE customers SET blocked = true WHERE {mine} AND email = %s", STAND_IN)
    assert shop.wallet(STAND_IN) == (-50, 0)

    upgrade(shop)

    wallets = "SELECT email, guest, balance, blocked FROM customers WHERE {mine} ORDER BY guest"
    assert shop.sql(wallets) == [(YASIN, False, 30, True), (YASIN, True, 0, True)]


def test_of_two_accounts_the_true_one_stays_and_gets_what_the_other_had(shop):
    true, other = customer(shop, YASIN), customer(shop, STAND_IN)
    shop.top_up("60", STAND_IN)
    order = bought(shop, other)
    wallet = {row["email"]: row["id"] for row in shop.all("/customers")}
    shop.post("/numbers", number=OUR_NUMBER, connection="pay", customer=wallet[STAND_IN])
    shop.sql("INSERT INTO tiers VALUES (%s, 'tier_1', 'Gold', 5)", shop.id)
    shop.sql("UPDATE customers SET tier_id = 'tier_1' WHERE {mine} AND email = %s", STAND_IN)
    key, link = make_api_key(other, "/account/api"), reset_link(shop, STAND_IN)
    for email, stopped in ((YASIN, False), (STAND_IN, True)):
        shop.sql(
            "INSERT INTO opt_outs (tenant_id, contact, customer_id, stopped, said_at) "
            "VALUES (%s, %s, %s, %s, now())",
            *(shop.id, THEIR_NUMBER, wallet[email], stopped),
        )

    upgrade(shop)

    assert other.get("/account").path == "/account/sign-in"
    assert (api_key_works(shop, key), stranger(shop).get(link).status) == (False, 404)
    assert "CODE-1" in true.get(f"/orders/{order_id(order)}")
    assert shop.wallet(YASIN) == (60, 0)
    assert shop.sql("SELECT id FROM customers WHERE {mine} AND tier_id > ''") == [(wallet[YASIN],)]
    assert shop.sql("SELECT customer_id FROM numbers WHERE {mine}") == [(wallet[YASIN],)]
    assert shop.sql("SELECT customer_id, stopped FROM opt_outs WHERE {mine}") == [
        (wallet[YASIN], True)
    ]


def test_the_wallet_with_the_only_account_is_the_one_that_stays(shop):
    shop.top_up("20", YASIN)
    shop.top_up("30", STAND_IN)
    signed_in = customer(shop, STAND_IN)

    upgrade(shop)

    assert "PLN 50.00" in signed_in.get("/account")


def test_an_account_at_a_look_alike_domain_does_not_become_the_true_one(shop):
    shop.top_up("20", "ali@mail.example.com")
    shop.top_up("30", STAND_IN)
    squatter = customer(shop, STAND_IN)

    upgrade(shop, "ali@maİl.example.com".lower())

    assert squatter.get("/account").path == "/account/sign-in"
    assert "is wrong" in squatter.sign_in("/account", "ali@mail.example.com")
    assert shop.wallet("ali@mail.example.com") == (50, 0)


def test_codes_that_could_not_be_mailed_go_to_the_true_address(shop, smtp):
    bought(shop, stranger(shop), email=STAND_IN)
    all_sent(shop)
    shop.sql("UPDATE mails SET status = 'failed' WHERE {mine}")
    smtp.attach(shop)

    upgrade(shop)

    assert (smtp.mail().recipients, "CODE-1" in smtp.mail().text) == ([YASIN], True)


def test_of_two_staff_accounts_the_owners_stays(shop):
    staff(shop, "owner", STAND_IN)
    agent = staff(shop, "agent", YASIN)

    upgrade(shop)

    assert agent.get("/console/orders").path == "/console/sign-in"
    assert stranger(shop).sign_in("/console", TYPED, PASSWORD).path == "/console/"


def test_an_old_keys_maker_is_found_in_the_record(shop):
    key = make_api_key(staff(shop))
    [(owner_id,)] = shop.sql("SELECT id FROM users WHERE {mine}")
    shop.sql("UPDATE api_keys SET made_by = NULL WHERE {mine}")

    upgrade(shop)

    makers = dict(shop.sql("SELECT ending, made_by FROM api_keys WHERE {mine}"))
    assert makers == {key[-4:]: owner_id, shop.api_key[-4:]: None}
