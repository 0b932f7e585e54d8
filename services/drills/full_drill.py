"""Runs the full drill: every check, on a test tenant made for it. It commits as it goes."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import func, update

from models import Tenant, db
from services.common import restore_hold
from services.common.refusals import Refusal
from services.drills.drill_checks import CHECKS
from services.drills.drill_shop import CURRENCY, CheckFailed, DrillShop, address
from services.tenancy import onboarding
from tenants.scope import tenant_scope

MAX_SEED = 2**31 - 1


@dataclass(frozen=True)
class CheckResult:
    name: str
    ok: bool
    detail: str

    @property
    def title(self) -> str:
        return str(CHECKS[self.name].title) if self.name in CHECKS else self.name


@dataclass(frozen=True)
class Result:
    tenant: str
    seed: int
    checks: list[CheckResult]

    @property
    def ok(self) -> bool:
        return all(outcome.ok for outcome in self.checks)


def new_seed() -> int:
    return secrets.randbelow(1_000_000)


def new_slug() -> str:
    return f"drill-{secrets.token_hex(5)}"


def run(gate_url: str, seed: int, slug: str) -> Result:
    restore_hold.refuse_early()
    with temporary_shop(gate_url, seed, slug) as shop:
        try:
            shop.set_up()
        except Refusal as refusal:
            return Result(slug, seed, [CheckResult(name, False, str(refusal)) for name in CHECKS])
        return Result(slug, seed, [check(name, shop) for name in CHECKS])


def check(name: str, shop: DrillShop) -> CheckResult:
    try:
        return CheckResult(name, True, CHECKS[name].run(shop))
    except (CheckFailed, Refusal) as failure:
        return CheckResult(name, False, str(failure))


@contextmanager
def temporary_shop(gate_url: str, seed: int, slug: str) -> Iterator[DrillShop]:
    """Create a test tenant without staff, and yield its shop inside the tenant's scope.

    The tenant is suspended however the block ends.
    """
    new = onboarding.NewTenant(
        slug=slug, name="Full drill", currency=CURRENCY, owner_email=address("nobody")
    )
    try:
        tenant = onboarding.add_tenant(new, is_drill=True)
        shop = DrillShop(gate_url, onboarding.issue_api_key(tenant), seed)
        with tenant_scope(tenant):
            yield shop
    finally:
        db.session.rollback()
        suspend(slug)
        db.session.commit()


def suspend(slug: str) -> None:
    drill_tenant = update(Tenant).filter_by(slug=slug, is_drill=True, suspended_at=None)
    db.session.execute(drill_tenant.values(suspended_at=func.now()))
