import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.support import signing
from tests.support.accounts import NEW_PASSWORD, is_signed_in, turn_on_totp
from tests.support.buying import bought, check_out, fill_cart, wait_for_text
from tests.support.shop import ANNA, BEN
from tests.support.visitors import PASSWORD, customer, staff, stranger
from tests.support.waiting import at_once, eventually


def copy_of(visitor, shop):
    thief = stranger(shop)
    thief.cookies = dict(visitor.cookies)
    return thief


def test_a_wallet_and_old_orders_open_only_behind_the_mailed_link(shop, smtp):
    shop.top_up("80")
    order = bought(shop, stranger(shop))
    smtp.attach(shop)
    anna = stranger(shop)

    anna.get("/account/register").submit("Mail me", email=" Anna@Example.com ")
    assert not is_signed_in(anna)

    [link] = next(mail for n in (1, 2) if "Confirm" in (mail := smtp.mail(n))["Subject"]).links
    assert "10 characters" in anna.get(link).submit("Save", password="short").fault("password")
    account = anna.get(link).submit("Save", password=PASSWORD)
    assert "PLN 80.00" in account
    assert account.follow("1 × Card").path == order.path
    assert stranger(shop).get(link).status == 404


def test_of_an_addresss_links_one_works_once_even_at_the_same_instant(shop, smtp):
    smtp.attach(shop)
    for _ in range(2):
        stranger(shop).get("/account/register").submit("Mail me", email=ANNA)
    pages = [stranger(shop).get(smtp.mail(number).links[0]) for number in (1, 2, 1, 2)]

    answers = at_once([partial(page.submit, "Save", password=PASSWORD) for page in pages])

    assert sorted(page.path for page in answers) == ["/account"] + ["/account/sign-in"] * 3


def test_a_sign_in_that_is_under_way_does_not_outlive_a_new_password(shop):
    anna, thief = customer(shop), stranger(shop)
    change = anna.get("/account/security")
    is_asleep = "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"

    with shop.sabotaged("logins", "PERFORM pg_sleep(3)"), ThreadPoolExecutor() as threads:
        threads.submit(thief.sign_in, "/account", ANNA)
        eventually(lambda: shop.sql(is_asleep))
        change.submit("Change the password", current=PASSWORD, password=NEW_PASSWORD)

    assert (is_signed_in(anna), is_signed_in(thief)) == (True, False)


def test_a_live_shop_without_a_mail_server_promises_no_mail(make_shop):
    guest = stranger(make_shop(live=True))

    page = guest.get("/account/register")
    assert ("No mail can be sent" in page, "We will mail" in page) == (True, False)
    assert not page.html.select("main form")
    assert guest.post("/account/register", email=ANNA).status == 422
    assert "are sent" not in fill_cart(guest)


def test_a_reset_ends_every_sign_in_and_the_old_password(shop, smtp):
    smtp.attach(shop)
    before, anna = customer(shop), stranger(shop)

    anna.get("/account/forgot").submit("Mail me", email=ANNA)
    anna.get(smtp.mail().links[0]).submit("Save", password=NEW_PASSWORD)

    assert (is_signed_in(anna), is_signed_in(before)) == (True, False)
    assert "is wrong" in before.sign_in("/account", ANNA)


def test_a_link_expires_and_is_for_its_own_side_and_shop(shop, make_shop, smtp):
    smtp.attach(shop)
    stranger(shop).get("/account/register").submit("Mail me", email=ANNA)
    token = smtp.mail().links[0].rpartition("/")[2]

    assert stranger(shop).get(f"/console/setup/{token}").status == 404
    assert stranger(make_shop()).get(f"/account/setup/{token}").status == 404
    assert stranger(shop).get(f"/account/setup/{token}").status == 200
    shop.sql("UPDATE tickets SET expires_at = now() WHERE {mine}")
    assert stranger(shop).get(f"/account/setup/{token}").status == 404


def test_signing_out_revokes_a_copied_cookie(shop):
    anna = customer(shop)
    thief = copy_of(anna, shop)
    assert is_signed_in(thief)

    anna.get("/account").submit("Sign out")

    assert not is_signed_in(thief)


def test_one_browser_is_a_customer_and_staff_apart(shop):
    both = customer(shop, "owner@example.com", visitor=staff(shop))

    both.get("/account").submit("Sign out")

    assert (is_signed_in(both), is_signed_in(both, "/console")) == (False, True)


def test_changing_the_password_needs_the_old_one_and_signs_others_out(shop):
    anna, other = customer(shop), customer(shop)
    change = partial(
        anna.get("/account/security").submit, "Change the password", password=NEW_PASSWORD
    )

    assert change(current="not the password").fault("current")
    assert is_signed_in(other)
    assert "is changed" in change(current=PASSWORD)
    assert (is_signed_in(anna), is_signed_in(other)) == (True, False)


def test_a_second_step_code_is_needed_and_works_once(shop, smtp):
    smtp.attach(shop)
    app = turn_on_totp(customer(shop))
    steps = [stranger(shop).sign_in("/account", ANNA) for _ in range(3)]
    assert not is_signed_in(steps[0].visitor)
    assert steps[0].submit("Sign in", code="12345").fault("code")

    code = app.at(int(time.time()) + 30)
    at_once([partial(step.submit, "Sign in", code=f"{code[:3]} {code[3:]}") for step in steps])

    assert sum(is_signed_in(step.visitor) for step in steps) == 1
    with_the_mailbox = stranger(shop)
    with_the_mailbox.get("/account/forgot").submit("Mail me", email=ANNA)
    reset = with_the_mailbox.get(smtp.mail().links[0]).submit("Save", password=NEW_PASSWORD)
    assert (reset.path, is_signed_in(with_the_mailbox)) == ("/account/second-step", False)


def test_guessing_a_password_is_limited_and_tells_nothing(shop):
    customer(shop)
    guesser = stranger(shop)

    known = [guesser.sign_in("/account", ANNA, "a wrong guess") for _ in range(11)]
    unknown = guesser.sign_in("/account", BEN, "a wrong guess")

    assert [page.status for page in known] == [422] * 10 + [429]
    assert (unknown.text, unknown.typed("email")) == (known[0].text, BEN)
    assert guesser.sign_in("/account", ANNA).status == 429


def test_a_mailbox_cannot_be_flooded_with_resets(shop):
    ask = partial(stranger(shop).get("/account/forgot").submit, "Mail me", email=ANNA)

    assert [ask().status for _ in range(6)] == [200] * 5 + [429]
    assert shop.sql("SELECT count(*) FROM mails WHERE {mine}") == [(5,)]


def test_asking_for_order_links_does_not_use_up_its_resets(shop):
    visitor = stranger(shop)
    asks = [visitor.post("/find-order", email=ANNA).status for _ in range(6)]

    assert asks == [200] * 5 + [429]
    assert visitor.post("/account/forgot", email=ANNA).status == 200


@pytest.mark.parametrize(
    "target", ["//example.com", "/\\example.com", "https://example.com", "/\t/example.com"]
)
def test_signing_in_leads_only_to_this_shop(shop, target):
    customer(shop)
    page = stranger(shop).get("/account/sign-in")
    _, fields = page.filled("Sign in", email=ANNA, password=PASSWORD)

    answer = page.visitor.request(
        "POST", page.path, params={"next": target}, data=fields, follow=False
    )

    assert answer.headers["Location"] == "/account"


def test_a_top_up_is_credited_once_and_writes_no_inbox_line(shop):
    shop.connect("sandbox", "sandbox")
    anna = customer(shop, visitor=staff(shop))
    url, fields = anna.get("/account/top-up").filled("Go to", amount="12,50", pay_with="sandbox")

    at_once([partial(anna.request, "POST", url, data=fields)] * 3)
    page = anna.request("POST", url, data=fields).submit("Pay PLN 12.50", switch="at_once")

    wait_for_text(page, "is topped up")
    assert (shop.wallet(), shop.threads()) == ((12.5, 0), [])
    assert shop.sql("SELECT count(*) FROM top_ups WHERE {mine}") == [(1,)]
    assert customer(shop, BEN).get(page.url).status == 404


def test_a_top_up_counts_only_from_its_own_provider(shop, stripe_api):
    stripe_api.attach(shop)
    customer(shop).get("/account/top-up").submit("Go to", amount="20", pay_with="stripe")
    [session] = stripe_api.sessions

    assert (
        shop.settled(shop.pay("tx-1", "20", order=session["metadata"]["order_id"]))["status"]
        == "ignored"
    )
    paid = session | {"payment_status": "paid", "payment_intent": "pi_1"}
    event = {"id": "evt_1", "type": "checkout.session.completed", "data": {"object": paid}}
    shop.hook(signing.by_stripe(event), "stripe")

    assert shop.settled("stripe:evt_1")["status"] == "settled"
    assert shop.wallet() == (20, 0)


@pytest.mark.parametrize("typed", ["", "0", "-5", "1.234", "0,001", "ten", "NaN", "1e3", "9" * 13])
def test_an_amount_that_cannot_be_paid_is_kept_and_named(shop, typed):
    page = customer(shop).get("/account/top-up").submit("Go to", amount=typed)

    assert (page.status, page.typed("amount")) == (422, typed)
    assert page.fault("amount")


def test_a_blocked_address_can_neither_sign_in_nor_order(shop):
    anna = customer(shop)
    page = staff(shop, "finance").get("/console/customers").follow(ANNA).submit("Block")

    assert not is_signed_in(anna)
    assert "is blocked" in anna.sign_in("/account", ANNA)
    assert "cannot order here" in check_out(stranger(shop))
    assert shop.try_order().status_code == 403
    page.submit("Unblock")
    assert shop.try_order().status_code == 201


def test_both_clicks_of_a_top_up_lead_to_the_one_payment_page(shop, stripe_api):
    stripe_api.attach(shop)
    stripe_api.delay_seconds = 0.5
    form = customer(shop).get("/account/top-up")

    answers = at_once([partial(form.submit, "Go to", amount="20", pay_with="stripe")] * 2)

    [session] = stripe_api.sessions
    assert [answer.headers.get("Location") for answer in answers] == [session["url"]] * 2
