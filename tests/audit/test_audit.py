"""Each check is shown to go red, on a fault planted with the constraints out of the way."""

import pytest

from models import query
from services.audit import audit_checks
from services.audit.audit_checks import CHECKS
from tests.support.planting import (
    CREDIT,
    DELIVERY,
    FREE_CODE,
    PURCHASE,
    SMS,
    copy,
    shop_with_history,
    without_constraints,
)

HOLD = "(tenant_id, {}_id, customer_id, amount) SELECT tenant_id, id, customer_id, 1"
REFUND = """
    INSERT INTO refunds (tenant_id, id, event_id, way, customer_id, amount, reason, status)
    SELECT tenant_id, 'ref_1', 'pay:one', 'wallet', id, 1, '', 'succeeded'
    FROM customers WHERE {mine}
"""
DAILY = {
    *("hold_differs_from_refund", "refund_without_ledger_row"),
    *("hold_differs_from_review", "order_differs_from_reviews"),
}
FAULTS = {
    "balance": "UPDATE customers SET balance = balance + 0.000001 WHERE {mine}",
    "second_debit_for_event": copy("ledger", PURCHASE, id="'x'"),
    "second_debit_for_subject": copy("ledger", PURCHASE, id="'x'", event_id="'pay:retold'"),
    "second_purchase_for_order": copy("ledger", PURCHASE, id="'x'", event_id="'pay:two'"),
    "second_charge_for_message": copy("ledger", SMS, id="'x'", event_id="'pay:retold'"),
    "second_credit_for_payment": copy("ledger", CREDIT, id="'x'", event_id="'pay:retold'"),
    "reversal_is_no_mirror": copy("ledger", CREDIT, id="'x'", kind="'reversal'", reverses="id"),
    "second_reversal_for_row": ";".join(
        copy("ledger", CREDIT, id=f"'{it}'", kind="'reversal'", reverses="id") for it in "xy"
    ),
    "payment_differs_from_ledger": "UPDATE payments SET refunded = amount WHERE {mine}",
    "order_differs_from_ledger": "DELETE FROM ledger WHERE {mine} AND " + PURCHASE,
    "hold_differs_from_order": (
        f"INSERT INTO holds {HOLD.format('order')} FROM orders WHERE {{mine}}"
    ),
    "message_differs_from_ledger": "UPDATE messages SET billed_at = NULL WHERE {mine}",
    "hold_differs_from_message": (
        f"INSERT INTO holds {HOLD.format('message')} FROM messages WHERE {{mine}}"
    ),
    "hold_differs_from_review": """
        INSERT INTO reviews (tenant_id, id, payment_id, status, reason, allowed, counted)
        SELECT tenant_id, id, id, 'open', 'first_purchase', 0, amount FROM payments WHERE {mine};
        UPDATE payments SET order_id = NULL WHERE {mine}
    """,
    "refund_without_ledger_row": REFUND,
    "hold_differs_from_refund": (
        f"{REFUND}; INSERT INTO holds {HOLD.format('refund')} FROM refunds WHERE {{mine}}"
    ),
    "order_differs_from_reviews": "UPDATE orders SET in_review = true WHERE {mine}",
    "second_delivery_for_slot": copy("deliveries", DELIVERY, id="-1", code_id=FREE_CODE),
    "second_delivery_for_transaction": "UPDATE deliveries SET transaction_id = 'tx-1' WHERE {mine}",
    "code_delivered_twice": f"UPDATE deliveries SET code_id = {FREE_CODE} WHERE {{mine}}",
    "delivered_code_on_sale": "UPDATE codes SET order_id = NULL WHERE {mine}",
    "order_differs_from_deliveries": "DELETE FROM deliveries WHERE {mine} AND " + DELIVERY,
    "debit_without_one_line": "DELETE FROM lines WHERE {mine} AND " + DELIVERY,
    "effect_without_settled_event": copy("crm_entries", DELIVERY, event_id="'pay:waiting'"),
}


@pytest.fixture(scope="module")
def unguarded():
    with without_constraints() as running:
        yield running


@pytest.mark.parametrize("check", CHECKS)
def test_a_planted_fault_is_found(unguarded, check):
    shop = shop_with_history(unguarded)

    shop.sql(FAULTS[check])

    found = shop.audit()
    assert check in {finding.check for finding in found}
    everything = shop.sql(
        "SELECT e.id, o.id FROM events e JOIN orders o USING (tenant_id) WHERE {mine}"
    )
    with shop.scope():
        narrowly = audit_checks.findings_around(everything)
    assert set(narrowly) == {it for it in found if it.check not in DAILY}


def test_no_check_is_planned_as_a_loop_in_a_loop(unguarded, monkeypatch):
    """Statistics that expect a few rows would choose one, and a large tenant would wait hours."""
    shop, plans = shop_with_history(unguarded), []
    everything = shop.sql(
        "SELECT e.id, o.id FROM events e JOIN orders o USING (tenant_id) WHERE {mine}"
    )

    def explain(check, sql, **ids):
        plans.append((check, str(query.rows(f"EXPLAIN {sql}", **ids))))
        return []

    monkeypatch.setattr(audit_checks, "_run", explain)
    with shop.scope():
        audit_checks.findings()
        audit_checks.findings_around(everything)

    assert len(plans) == 2 * len(CHECKS) - len(DAILY)
    assert [check for check, plan in plans if "Nested Loop" in plan] == []


def test_a_second_debit_turns_the_audit_and_the_drill_red(unguarded):
    clean, faulty = shop_with_history(unguarded), shop_with_history(unguarded)

    faulty.sql(FAULTS["second_debit_for_event"])

    assert unguarded.json("audit", "--tenant", clean.slug) == {"ok": True, "findings": []}
    report = unguarded.json("audit", expect=1)
    assert (faulty.slug, "pay:one") in {(it["tenant"], it["subject"]) for it in report["findings"]}
    drill = unguarded.json("drill", "--tenant", faulty.slug, "--event", "pay:one", expect=1)
    assert (report["ok"], drill["ok"], drill["debits"]) == (False, False, 2)
