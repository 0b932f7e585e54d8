"""Defines the tables of tiers, their prices, and coupons."""

from datetime import datetime
from decimal import Decimal

from sqlalchemy import CheckConstraint
from sqlalchemy.orm import Mapped, mapped_column

from models.base import Now, TenantTable, belongs_to_tenant, index, key, refers


class Tier(TenantTable):
    """A group of dealers. They pay a product's tier price, or its list price less `percent_off`."""

    __tablename__ = "tiers"
    __table_args__ = (
        key("id"),
        belongs_to_tenant(),
        index("one_tier_per_name", "name", unique=True),
        CheckConstraint("percent_off >= 0 AND percent_off < 100", name="tier_keeps_a_price"),
    )

    id: Mapped[str]
    name: Mapped[str]
    percent_off: Mapped[Decimal]


class TierPrice(TenantTable):
    __tablename__ = "tier_prices"
    __table_args__ = (
        key("product_id", "tier_id"),
        refers("products", product_id="id"),
        refers("tiers", tier_id="id"),
        CheckConstraint("price >= 0", name="price_not_negative"),
    )

    product_id: Mapped[int]
    tier_id: Mapped[str]
    price: Mapped[Decimal]


class Coupon(TenantTable):
    __tablename__ = "coupons"
    __table_args__ = (
        key("id"),
        belongs_to_tenant(),
        index("one_coupon_per_code", "code", unique=True),
        CheckConstraint("(percent_off IS NULL) <> (amount_off IS NULL)", name="one_discount"),
        CheckConstraint("percent_off <= 100", name="at_most_free"),
    )

    id: Mapped[str]
    code: Mapped[str]
    percent_off: Mapped[Decimal | None]
    amount_off: Mapped[Decimal | None]
    min_total: Mapped[Decimal | None]
    max_uses: Mapped[int | None]
    once_per_email: Mapped[bool]
    for_dealers: Mapped[bool] = mapped_column(server_default="false")
    """Whether a customer in a tier may use it, on top of the tier's prices."""
    ends_at: Mapped[datetime | None]
    active: Mapped[bool] = mapped_column(server_default="true")
    created_at: Mapped[Now]
