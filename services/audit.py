"""Checking the books against the promise. It trusts no constraint, and counts the rows itself."""

import re
from dataclasses import dataclass
from pathlib import Path

from models import query
from tenants.scope import current_tenant

MAX_FINDINGS_PER_CHECK = 100

_SQL = Path(__file__).with_suffix(".sql").read_text()
CHECKS: dict[str, str] = dict(re.findall(r"^-- check: (\w+)\n(.*?);$", _SQL, re.M | re.S))


@dataclass(frozen=True)
class Finding:
    tenant: str
    check: str
    subject: str
    detail: str


def findings() -> list[Finding]:
    slug = current_tenant().slug
    return [
        Finding(slug, check, subject, detail)
        for check, sql in CHECKS.items()
        for subject, detail in query.rows(f"{sql} LIMIT {MAX_FINDINGS_PER_CHECK}")
    ]
