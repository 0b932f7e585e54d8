"""Each audit check finds a fault that is planted with the constraints out of the way."""

import pytest

from models import query
from services.audit import audit_checks
from services.audit.audit_checks import CHECKS
from tests.support.fault_injection import (
    FAULTS,
    shop_with_history,
    without_constraints,
)

DAILY = {
    *("hold_differs_from_refund", "refund_without_ledger_row"),
    *("hold_differs_from_review", "order_differs_from_reviews"),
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
    assert set(narrowly) == {finding for finding in found if finding.check not in DAILY}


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
    assert (faulty.slug, "pay:one") in {
        (finding["tenant"], finding["subject"]) for finding in report["findings"]
    }
    drill = unguarded.json("drill", "--tenant", faulty.slug, "--event", "pay:one", expect=1)
    assert (report["ok"], drill["ok"], drill["debits"]) == (False, False, 2)
