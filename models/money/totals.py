"""Defines the tables of the dashboard's totals. All of them can be computed anew from the books."""

from datetime import datetime

from sqlalchemy.orm import Mapped

from models.base import Count, Serial, TenantTable, Total, belongs_to_tenant, key, one_of


class SalesTotal(TenantTable):
    """The sums of one quarter of an hour. A day in any time zone is made of whole ones.

    Every quarter up to the tenant's newest row has been added up. One without a row had nothing.
    """

    __tablename__ = "sales_totals"
    __table_args__ = (key("starts_at"), belongs_to_tenant())

    starts_at: Mapped[datetime]
    orders: Mapped[Count]
    sales: Mapped[Total]
    margin: Mapped[Total]
    """The margin of orders and SMS, before fees."""
    codes_without_cost: Mapped[Count]
    sales_without_cost: Mapped[Total]
    sms_sales: Mapped[Total]
    sms_without_cost: Mapped[Count]
    fees: Mapped[Total]
    into_wallets: Mapped[Total]
    """What the ledger moved into wallets, less what it moved out of them."""


class ProductTotal(TenantTable):
    """The units of a product that were sold in a quarter of an hour, or in a day in UTC."""

    __tablename__ = "product_totals"
    __table_args__ = (
        key("span", "starts_at", "product_id"),
        one_of("span", "quarter", "day"),
        belongs_to_tenant(),
    )

    span: Mapped[str]
    starts_at: Mapped[datetime]
    product_id: Mapped[int]
    sold: Mapped[int]


class StaleTotal(TenantTable):
    """A note that a row of a past quarter of an hour has changed.

    A trigger adds it in the change's transaction, so none is missed, and none waits for another.
    """

    __tablename__ = "stale_totals"
    __table_args__ = (key("starts_at", "seq"), belongs_to_tenant())

    starts_at: Mapped[datetime]
    seq: Mapped[Serial]
