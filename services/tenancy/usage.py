"""Counts each tenant's usage in a UTC month, for the operator to bill from."""

import re
from dataclasses import astuple, dataclass, fields
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, Self

from models import Tenant, query
from services.common import money
from services.common.i18n import _
from services.common.refusals import Invalid
from services.tables import exports
from tenants import directory

MODES = ("live", "test", "demo", "drill")


@dataclass(frozen=True)
class Month:
    start: datetime

    @classmethod
    def named(cls, text: str | None) -> Self:
        """Parse `YYYY-MM`. With no text, return the current month."""
        name = text or f"{datetime.now(UTC):%Y-%m}"
        if not re.fullmatch("2[0-9]{3}-(0[1-9]|1[0-2])", name):
            raise Invalid(_("Write the month as YYYY-MM, such as 2026-01."))
        return cls(datetime(int(name[:4]), int(name[5:]), 1, tzinfo=UTC))

    def __str__(self) -> str:
        return f"{self.start:%Y-%m}"

    @property
    def before(self) -> "Month":
        return Month((self.start - timedelta(days=1)).replace(day=1))

    @property
    def after(self) -> "Month":
        return Month((self.start + timedelta(days=31)).replace(day=1))

    @property
    def is_over(self) -> bool:
        return self.after.start <= datetime.now(UTC)


@dataclass(frozen=True)
class Usage:
    month: str
    slug: str
    name: str
    mode: str
    state: str
    currency: str
    orders: int
    sales: Decimal
    returned: Decimal
    net_sales: Decimal
    sms_sales: Decimal
    segments_out: int
    segments_in: int
    events: int
    own_events: int


def for_month(month: Month) -> list[Usage]:
    """Return the usage of every tenant that existed in the month, the live ones first."""
    counted = query.rows(
        "SELECT * FROM across_tenants_usage(:since, :until)",
        since=month.start,
        until=month.after.start,
    )
    figures = {row.tenant_id: row for row in counted}
    found = [
        _usage(month, tenant, figures[tenant.id])
        for tenant in directory.all_tenants()
        if tenant.id in figures
    ]
    return sorted(found, key=lambda usage: (MODES.index(usage.mode), usage.slug))


def table(month: Month) -> exports.Table:
    rows = [astuple(usage) for usage in for_month(month)]
    return exports.Table(f"usage-{month}", [field.name for field in fields(Usage)], [rows])


def _usage(month: Month, tenant: Tenant, totals: Any) -> Usage:
    amounts = (totals.sales, totals.returned, totals.sales - totals.returned, totals.sms_sales)
    sales, returned, net_sales, sms_sales = (_exact(amount, tenant.currency) for amount in amounts)
    return Usage(
        month=str(month),
        slug=tenant.slug,
        name=tenant.name,
        mode=_mode(tenant),
        state="suspended" if tenant.suspended_at else "active",
        currency=tenant.currency,
        orders=totals.orders,
        sales=sales,
        returned=returned,
        net_sales=net_sales,
        sms_sales=sms_sales,
        segments_out=totals.segments_out,
        segments_in=totals.segments_in,
        events=totals.events,
        own_events=totals.own_events,
    )


def _mode(tenant: Tenant) -> str:
    if tenant.live:
        return "live"
    return "drill" if tenant.is_drill else "demo" if tenant.is_demo else "test"


def _exact(amount: Decimal, currency: str) -> Decimal:
    return Decimal(money.plain(amount, currency))
