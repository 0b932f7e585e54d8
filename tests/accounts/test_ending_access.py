"""Links, keys and allowances end when people expect them to."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from services.orders import order_links
from tests.support import operators
from tests.support.accounts import (
    NEW_PASSWORD,
    api_key_works,
    is_signed_in,
    make_api_key,
    reset_link,
    turn_on_totp,
)
from tests.support.buying import bought, order_id
from tests.support.shop import BEN
from tests.support.visitors import PASSWORD, customer, staff, stranger
from tests.support.waiting import eventually

OWNER = "owner@example.com"


def dealer(shop):
    anna = customer(shop)
    shop.sql("INSERT INTO tiers VALUES (%s, 'tier_1', 'Gold', 5)", shop.id)
    shop.sql("UPDATE customers SET tier_id = 'tier_1' WHERE {mine}")
    return anna


# Links


@pytest.mark.parametrize("change", ["reset", "password", "second step"])
def test_new_credentials_end_older_links(shop, change):
    its_id, anna = order_id(bought(shop, stranger(shop))), customer(shop)
    with shop.scope():
        order_link = order_links.url(its_id)
    older = reset_link(shop)
    assert "CODE-1" in stranger(shop).get(order_link)

    if change == "reset":
        anna.get(reset_link(shop)).submit("Save", password=NEW_PASSWORD)
    elif change == "password":
        page = anna.get("/account/security")
        page.submit("Change the password", current=PASSWORD, password=NEW_PASSWORD)
    else:
        turn_on_totp(anna)

    assert stranger(shop).get(older).status == 404
    assert "CODE-1" not in stranger(shop).get(order_link)
    assert "CODE-1" in anna.get(f"/orders/{its_id}")


# Keys


def test_a_dealers_reset_leads_to_their_keys_but_only_past_the_second_step(shop):
    anna = dealer(shop)
    key, app = make_api_key(anna, "/account/api"), turn_on_totp(anna)

    step = stranger(shop).get(reset_link(shop)).submit("Save", password=NEW_PASSWORD)
    assert f"…{key[-4:]}" not in step
    page = step.submit("Sign in", code=app.at(int(time.time()) + 30))

    assert (page.path, api_key_works(shop, key)) == ("/account/security", True)
    assert page.submit(f"Revoke: {key[-4:]}").path == "/account/security"
    assert not api_key_works(shop, key)


def test_an_owners_reset_lists_the_keys_that_they_may_know(shop):
    key, partners = make_api_key(staff(shop)), make_api_key(staff(shop, email=BEN))

    page = stranger(shop).get(reset_link(shop, OWNER, "owner")).submit("Save", password=PASSWORD)

    assert "API keys keep working" in page
    assert page.texts(".items code") == [f"…{shop.api_key[-4:]}", f"…{key[-4:]}"]
    page.submit(f"Revoke: {key[-4:]}")
    working = [api_key_works(shop, api_key) for api_key in (key, partners, shop.api_key)]
    assert working == [False, True, True]
    assert not staff(shop, "agent").get("/console/security").texts(".items code")


@pytest.mark.parametrize("button", ["Remove", "Change the role"])
@pytest.mark.parametrize("is_kept", [False, True])
def test_an_owners_keys_end_with_them_unless_taken_over(shop, button, is_kept):
    owner = staff(shop)
    own, key = make_api_key(owner), make_api_key(staff(shop, email=BEN))
    assert f"Belongs to {BEN}" in owner.get("/console/api-keys")
    page = owner.get("/console/staff")
    assert f"…{key[-4:]} Till" in page
    if is_kept:
        page = page.submit("Take over the keys")

    page = page.submit(button, **{"role": "finance"} if "role" in button else {})

    working = [api_key_works(shop, api_key) for api_key in (key, own, shop.api_key)]
    assert working == [is_kept, True, True]
    assert ("1 API key that they made no longer works" in page) != is_kept
    assert f"…{key[-4:]}" in owner.get("/console/activity").texts("tbody tr")[1]


@pytest.mark.parametrize(("role", "is_told"), [("owner", True), ("agent", False)])
def test_removing_an_owner_tells_of_the_keys_that_belong_to_nobody(shop, role, is_told):
    owner = staff(shop)
    staff(shop, role, email=BEN)

    page = owner.get("/console/staff").submit("Remove")

    assert ("belong to no owner keep working" in page, api_key_works(shop, shop.api_key)) == (
        is_told,
        True,
    )


@pytest.mark.parametrize("is_kept", [False, True])
def test_the_operators_reset_ends_an_owners_keys_unless_kept(installation, shop, is_kept):
    key, partners = make_api_key(staff(shop)), make_api_key(staff(shop, email=BEN))
    form = operators.operator(installation).get(f"/operator/tenants/{shop.slug}/reset-owner")
    assert f"{OWNER}, who made 1 API key" in form

    form.submit("Reset", email=OWNER, reason="Asked", keeps_keys="y" if is_kept else None)

    assert [api_key_works(shop, api_key) for api_key in (key, partners)] == [is_kept, True]


def test_a_key_that_is_being_made_does_not_outlive_its_makers_demotion(shop):
    page, ben = staff(shop), staff(shop, email=BEN)
    page, form = page.get("/console/staff"), ben.get("/console/api-keys")
    is_asleep = "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"

    with shop.sabotaged("events", "PERFORM pg_sleep(3)"), ThreadPoolExecutor() as threads:
        threads.submit(form.submit, "Make a key")
        eventually(lambda: shop.sql(is_asleep))
        page.submit("Change the role", role="agent")

    assert shop.sql("SELECT made_by FROM api_keys WHERE {mine}") == [(None,)]


# Wrong passwords


def guess(visitor, times, area="/console", email=OWNER):
    form = visitor.get(f"{area}/sign-in")
    return [form.submit("Sign in", email=email, password="a guess").status for _ in range(times)]


def signed_out(visitor):
    visitor.get("/console/security").submit("Sign out")
    return visitor


def test_a_strangers_guesses_do_not_lock_out_a_browser_that_has_signed_in(shop):
    owner = signed_out(staff(shop))

    # Enough to use up the allowance of the network that they share, too.
    assert guess(stranger(shop), 31) == [422] * 10 + [429] * 21

    assert owner.sign_in("/console", OWNER).path == "/console/"
    assert stranger(shop).sign_in("/console", OWNER).status == 429


def test_a_known_browser_has_ten_tries_and_only_at_its_own_account(shop):
    owner, agent = signed_out(staff(shop)), signed_out(staff(shop, "agent"))
    guess(stranger(shop), 10)

    assert guess(agent, 1) == [429]
    assert guess(owner, 11) == [422] * 10 + [429]


def test_a_browser_that_knew_the_old_password_is_a_stranger(shop):
    thief, owner = signed_out(staff(shop)), staff(shop)
    page = owner.get("/console/security")
    page.submit("Change the password", current=PASSWORD, password=NEW_PASSWORD)
    guess(stranger(shop), 10)

    assert guess(thief, 1) == [429]
    assert signed_out(owner).sign_in("/console", OWNER, NEW_PASSWORD).path == "/console/"


def test_guesses_at_the_second_step_do_not_lock_out_a_known_browser(shop):
    owner = staff(shop)
    app = turn_on_totp(owner, "/console")
    step = stranger(shop).sign_in("/console", OWNER)
    assert [step.submit("Sign in", code="0").status for _ in range(11)][-1] == 429

    step = signed_out(owner).sign_in("/console", OWNER)
    step.submit("Sign in", code=app.at(int(time.time()) + 30))

    assert is_signed_in(owner, "/console")
