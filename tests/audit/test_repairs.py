"""The automatic audit finds each kind of duplicate, and stays clean after its repair."""

from decimal import Decimal

import pytest

from models import query
from services.audit import audit_runs
from services.finance import dashboard_stats
from tests.support.fault_injection import (
    CREDIT,
    DELIVERY,
    FREE_CODE,
    PURCHASE,
    SMS,
    copy,
    shop_with_history,
    without_constraints,
)
from tests.support.shop import ANNA, BEN, Shop, unique
from tests.support.visitors import staff
from tests.support.waiting import at_once, eventually

RIGHTFUL = Decimal("-0.1")
"""Two orders paid and bought, and one SMS received."""
SECOND_DEBIT = copy("ledger", PURCHASE, id="'x'")
EXTRA_ROWS = {
    "purchase": (SECOND_DEBIT, "-50"),
    "purchase, retold": (copy("ledger", PURCHASE, id="'x'", event_id="'pay:retold'"), "-50"),
    "purchase, under a later sale": (
        copy("ledger", PURCHASE, id="'x'", event_id="'pay:two'"),
        "-50",
    ),
    "sms_in": (copy("ledger", SMS, id="'x'"), "-0.1"),
    "sms_out": (copy("ledger", SMS, id="'x'", kind="'sms_out'", event_id="'pay:retold'"), "-0.1"),
    "payment": (copy("ledger", CREDIT, id="'x'", event_id="'pay:retold'"), "50"),
}
ITS_ORDER = "(SELECT order_id FROM ledger WHERE {mine} AND " + PURCHASE + " LIMIT 1)"
FIRST_CODE = "(SELECT min(id) FROM codes WHERE {mine})"
LATER = "WHERE {mine} AND event_id = 'pay:two'"
NEW_ID = "nextval('deliveries_id_seq')"
# Each with the later buyer's code, and the stock, after the repair.
EXTRA_DELIVERIES = {
    "copy": (copy("deliveries", DELIVERY, id="-1"), "CODE-2", 3),
    "another code": (copy("deliveries", DELIVERY, id=NEW_ID, code_id=FREE_CODE), "CODE-2", 2),
    "another slot": (
        copy("deliveries", DELIVERY, id=NEW_ID, code_id=FREE_CODE, slot="2"),
        "CODE-2",
        2,
    ),
    "one transaction": (f"UPDATE deliveries SET transaction_id = 'tx-1' {LATER}", "CODE-3", 2),
    "one code": (f"UPDATE deliveries SET code_id = {FIRST_CODE} {LATER}", "CODE-3", 2),
}


@pytest.fixture(scope="module")
def unguarded():
    with without_constraints() as running:
        yield running


@pytest.fixture
def shop(unguarded):
    return shop_with_history(unguarded)


def a_minute_later(shop):
    """The worker makes the run."""
    [(since,)] = shop.sql(
        """
        INSERT INTO audits (tenant_id, ran_at) VALUES (%s, now() - interval '1 minute')
        ON CONFLICT (tenant_id) DO UPDATE SET ran_at = excluded.ran_at RETURNING now()
        """,
        shop.id,
    )
    eventually(lambda: shop.sql("SELECT 1 FROM audits WHERE {mine} AND ran_at > %s", since))
    return ended(shop)


def ended(shop):
    return eventually(lambda: not (state := shop.get("/audit"))["running"] and state)


def run_now(shop):
    shop.post("/audit/run")
    return ended(shop)


def open_incidents(shop):
    return [incident["kind"] for incident in shop.all("/incidents", status="open")]


def move_balance(shop, change):
    shop.sql("UPDATE customers SET balance = balance + %s WHERE {mine}", Decimal(change))


def reverse(shop, row_id, key=None):
    return shop.request("POST", f"/ledger/{row_id}/reverse", key or unique())


def todays_figures(shop):
    with shop.scope():
        return dashboard_stats.daily_figures(2)


def assert_green_for_good(shop, still_open=()):
    report = shop.get("/audit")
    assert (report["ok"], shop.audit(), open_incidents(shop)) == (True, [], [*still_open])
    assert (ended(shop)["ok"], open_incidents(shop)) == (True, [*still_open])


@pytest.mark.parametrize("moved_the_balance", [True, False])
@pytest.mark.parametrize("fault", EXTRA_ROWS)
def test_an_extra_row_is_reversed_to_the_rightful_balance(shop, fault, moved_the_balance):
    before, (plant, change) = todays_figures(shop), EXTRA_ROWS[fault]
    shop.sql(plant)
    move_balance(shop, change if moved_the_balance else "0")

    report = a_minute_later(shop)
    is_a_debit = fault != "payment"
    assert [fault["extra"] for fault in report["faults"]] == ["x"]
    assert report["paused"] == (["pay"] if is_a_debit else [])
    assert shop.incidents() == ["second_debit" if is_a_debit else "second_credit"]
    assert reverse(shop, report["faults"][0]["kept"]).status_code == 409

    reversal = reverse(shop, "x").json()

    assert (reversal["reverses"], Decimal(reversal["balance_after"])) == ("x", RIGHTFUL)
    assert (shop.wallet(), todays_figures(shop)) == ((RIGHTFUL, 0), before)
    assert bool(reversal["thread_id"]) == (fault != "sms_out")
    eventually(lambda: shop.all("/timeline", event_id=reversal["event_id"]))
    leaves_a_debt = moved_the_balance and not is_a_debit
    assert_green_for_good(shop, ["wallet_in_debt"] if leaves_a_debt else [])


def test_a_copied_sale_never_puts_money_in_the_wallet(shop):
    shop.sql(SECOND_DEBIT + ";" + copy("ledger", CREDIT, id="'y'"))

    balances = [Decimal(reverse(shop, row_id).json()["balance_after"]) for row_id in "xy"]

    assert balances == [RIGHTFUL, RIGHTFUL]
    assert_green_for_good(shop)


@pytest.mark.parametrize("fault", EXTRA_DELIVERIES)
def test_an_extra_delivery_is_voided_and_each_buyer_has_one_code(shop, fault):
    plant, later_code, stock = EXTRA_DELIVERIES[fault]
    shop.sql("UPDATE codes SET cost = 40 WHERE {mine}")
    before = todays_figures(shop)
    assert a_minute_later(shop)["ok"]
    shop.sql(plant)

    report = a_minute_later(shop)
    [found] = report["faults"]
    assert (report["paused"], open_incidents(shop)) == (["pay"], ["second_delivery"])
    assert shop.request("POST", f"/deliveries/{found['kept']}/void", "no").status_code == 409
    outsider = Shop(shop.installation, stock=0)
    assert outsider.request("POST", f"/deliveries/{found['extra']}/void", "no").status_code == 404

    shop.post(f"/deliveries/{found['extra']}/void", unique())

    assert sorted(order["codes"] for order in shop.all("/orders")) == [["CODE-1"], [later_code]]
    assert (shop.in_stock(), todays_figures(shop)) == (stock, before)
    assert_green_for_good(shop)


@pytest.mark.parametrize("first", ["reverse", "void"])
def test_a_doubled_order_is_cancelled(shop, first):
    twin = {"order_id": "'twin'"}
    for statement in (
        copy("orders", f"id = {ITS_ORDER}", id="'twin'"),
        copy("order_lines", f"order_id = {ITS_ORDER}", **twin),
        copy("ledger", PURCHASE, id="'x'", event_id="'pay:retold'", **twin),
        copy("deliveries", DELIVERY, id=NEW_ID, code_id=FREE_CODE, **twin),
    ):
        shop.sql(statement)
    move_balance(shop, "-50")
    extra = {fault["kind"]: fault["extra"] for fault in a_minute_later(shop)["faults"]}

    if first == "void":
        shop.post(f"/deliveries/{extra['second_delivery']}/void", unique())
    assert reverse(shop, "x").status_code == 201

    order = shop.order("twin")
    assert (order["status"], order["codes"], shop.in_stock()) == ("cancelled", [], 2)
    assert shop.wallet() == (RIGHTFUL, 0)
    assert_green_for_good(shop)


def test_finance_repairs_and_resumes_while_the_gate_keeps_storing(shop):
    shop.sql(SECOND_DEBIT)
    move_balance(shop, "-50")
    a_minute_later(shop)
    meanwhile = shop.buy("tx-3", email=BEN)
    drill = ("drill", "--tenant", shop.slug, "--event", "pay:one")
    assert shop.installation.json(*drill, expect=1)["debits"] == 2
    finance = staff(shop, "finance")
    page = finance.get("/console/incidents").follow("Open the audit")
    assert "1 fault needs repair." in page
    assert page.texts(".columns .badge") == ["Stands", "Extra"]
    assert "Repair this connection's faults" in finance.post(
        "/console/audit/connections/pay/resume"
    )

    url, fields = page.filled("Reverse the extra row")
    tokens = [fields["form_token"]] * 3 + [unique() for _ in range(3)]
    at_once(
        [
            lambda token=token: finance.request("POST", url, data=fields | {"form_token": token})
            for token in tokens
        ]
    )

    assert [kind for kind, _ in shop.ledger()].count("reversal") == 1
    assert (shop.wallet(), shop.event(meanwhile)["status"]) == ((RIGHTFUL, 0), "pending")
    assert "The books agree." in finance.get("/console/audit").submit("Resume")
    assert shop.settled(meanwhile)["status"] == "settled"
    assert shop.installation.json(*drill)["debits"] == 1
    assert_green_for_good(shop)
    actions = shop.sql("SELECT action FROM activity WHERE {mine} AND role = 'finance'")
    assert {("ledger.reversed",), ("connection.resumed",)} <= set(actions)


def test_the_commands_lead_to_the_repair_and_count_no_voided_delivery(shop):
    shop.sql(EXTRA_DELIVERIES["another code"][0])
    assert "Finance can repair" in shop.installation.run("audit", "--tenant", shop.slug).stdout

    shop.post(f"/deliveries/{run_now(shop)['faults'][0]['extra']}/void", unique())

    assert shop.installation.json("drill", "--tenant", shop.slug, "--event=pay:one")["codes"] == 1


def test_a_repeated_call_gets_the_same_reversal(shop):
    shop.sql(SECOND_DEBIT)

    answers = at_once([lambda: reverse(shop, "x", "key")] * 4)

    assert len({answer.json()["ledger_id"] for answer in answers}) == 1
    assert "already been reversed" in reverse(shop, "x").json()["detail"]
    assert reverse(shop, answers[0].json()["ledger_id"]).status_code == 409
    assert reverse(Shop(shop.installation), "x").status_code == 404


def test_the_same_fault_opens_no_second_incident_and_pauses_once(shop):
    shop.sql(SECOND_DEBIT)
    a_minute_later(shop)
    shop.post("/connections/pay/resume")
    shop.post(f"/incidents/{shop.all('/incidents')[0]['id']}/resolve")
    shop.top_up("1")

    for report in (a_minute_later(shop), run_now(shop)):
        assert (report["ok"], report["paused"], shop.incidents()) == (False, [], ["second_debit"])


def test_a_wallet_order_debited_twice_pauses_nothing(shop):
    shop.top_up("60")
    order_id = shop.place(pay_with="wallet", email=ANNA)
    shop.sql(copy("ledger", f"order_id = '{order_id}'", id="'x'"))

    assert (a_minute_later(shop)["paused"], shop.incidents()) == ([], ["second_debit"])


def test_finance_cannot_undo_an_owners_pause(shop):
    shop.post("/connections/pay/pause")

    page = staff(shop, "finance").post("/console/audit/connections/pay/resume")

    assert "The audit did not pause this connection." in page


def test_old_rows_wait_for_the_daily_run_which_pauses_nothing_for_another_finding(shop):
    assert a_minute_later(shop)["ok"]
    move_balance(shop, "1")
    assert a_minute_later(shop)["ok"]

    shop.sql("UPDATE audits SET full_at = now() - interval '1 day' WHERE {mine}")

    report = eventually(lambda: not (state := shop.get("/audit"))["ok"] and state)
    assert (report["paused"], open_incidents(shop)) == ([], ["audit_finding"])
    move_balance(shop, "-1")
    assert (run_now(shop)["ok"], open_incidents(shop)) == (True, [])


def test_a_row_that_commits_late_does_not_slip_past(shop):
    with shop.installation.connect() as slow, slow.transaction():
        slow.execute(SECOND_DEBIT.replace("{mine}", f"tenant_id = {shop.id}"))
        shop.top_up("1", BEN)
        assert a_minute_later(shop)["ok"]

    assert [fault["extra"] for fault in a_minute_later(shop)["faults"]] == ["x"]


def test_one_audit_at_a_time_and_it_holds_up_no_other_tenant(shop):
    other = Shop(shop.installation)
    with shop.scope():
        query.lock_name("audit")
        shop.post("/audit/run")
        assert run_now(other)["full_at"]
        assert audit_runs.current_state().full_at is None

    assert ended(shop)["full_at"]
