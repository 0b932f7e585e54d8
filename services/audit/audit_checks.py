"""Checks the books against the promise. It trusts no constraint, and counts the rows itself."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from models import query
from tenants.scope import current_tenant

MAX_FINDINGS_PER_CHECK = 100
SHORT_HISTORY = 1000
"""The most rows of a wallet that are added up at once. A longer one waits for the daily run."""

_SQL = Path(__file__).with_suffix(".sql").read_text()
_AMONG = re.compile(r"among\((\w+), (\w+\.)?(\w+)\)")
_RULES: dict[str, str] = dict(re.findall(r"^-- check: (\w+)\n(.*?);$", _SQL, re.M | re.S))
CHECKS = {check: _AMONG.sub("true", sql) for check, sql in _RULES.items()}
# Told which tenant it is, the planner looks the ids up, and does not read a large one's history.
_NARROW = r"(\2\3 = ANY (:\1) AND \2tenant_id = :tenant)"
_NARROW_CHECKS = {
    check: _AMONG.sub(_NARROW, sql) for check, sql in _RULES.items() if _AMONG.search(sql)
}
_TOUCHED = Path(__file__).with_name("audit_scope.sql").read_text()


@dataclass(frozen=True)
class Finding:
    tenant: str
    check: str
    subject: str
    detail: str
    rows: tuple[str, ...] = ()
    """Where something happened twice: the id of the row that stands, and then the extra ones."""


@query.linear_joins()
def findings() -> list[Finding]:
    """Run every check on all of the tenant's books, and return what is wrong."""
    return [
        finding
        for check, sql in CHECKS.items()
        for finding in _run(check, f"{sql} ORDER BY 1 LIMIT {MAX_FINDINGS_PER_CHECK}")
    ]


def findings_around(
    touched: Iterable[tuple[str, str | None]], *, every_wallet: bool = True
) -> list[Finding]:
    """Run the checks only on what these events have touched, and return what is wrong.

    `touched` pairs each event id with the order of its deliveries, if it has any.
    """
    if not (pairs := set(touched)):
        return []
    query.force_custom_plans()
    [scope] = query.rows(
        _TOUCHED,
        events=[event_id for event_id, _ in pairs],
        orders=[order_id for _, order_id in pairs if order_id],
        every_wallet=every_wallet,
        short_history=SHORT_HISTORY,
    )
    ids = scope._asdict() | {"tenant": current_tenant().id}
    with query.linear_joins():
        return [
            finding for check, sql in _NARROW_CHECKS.items() for finding in _run(check, sql, **ids)
        ]


def _run(check: str, sql: str, **ids: object) -> list[Finding]:
    slug = current_tenant().slug
    return [
        Finding(slug, check, subject, detail, tuple(map(str, rows[0])) if rows else ())
        for subject, detail, *rows in query.rows(sql, **ids)
    ]
