"""Defines the tables of groups and products, and of their batches and codes."""

from datetime import date, datetime
from decimal import Decimal
from typing import Any

from sqlalchemy import ARRAY, CheckConstraint, Index, Text
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Mapped, mapped_column

from models.base import (
    Count,
    Now,
    Serial,
    TenantTable,
    belongs_to_tenant,
    index,
    key,
    one_of,
    refers,
)


class Group(TenantTable):
    """A game or a brand. Its products inherit its category, picture and texts."""

    __tablename__ = "groups"
    __table_args__ = (
        key("id"),
        belongs_to_tenant(),
        index("one_group_per_slug", "slug", unique=True),
        refers("images", image_id="id"),
    )

    id: Mapped[str]
    seq: Mapped[Serial]
    slug: Mapped[str]
    name: Mapped[str]
    category: Mapped[str | None]
    description: Mapped[str | None]
    instructions: Mapped[str | None]
    """How to redeem a code."""
    other_names: Mapped[list[str]] = mapped_column(ARRAY(Text), server_default="{}")
    """What else buyers call it, for the search."""
    image_id: Mapped[str | None]
    featured: Mapped[bool] = mapped_column(server_default="false")
    position: Mapped[int | None]
    translations: Mapped[dict[str, Any]] = mapped_column(server_default="{}")
    """Its `name`, `description` and `instructions` in further languages, by language."""
    search_text: Mapped[str] = mapped_column(server_default="")
    created_at: Mapped[Now]


class Product(TenantTable):
    __tablename__ = "products"
    __table_args__ = (
        key("id"),
        belongs_to_tenant(),
        index("one_product_per_sku", "sku", unique=True),
        CheckConstraint("price >= 0", name="price_not_negative"),
        one_of("delivery", "code", "direct"),
        CheckConstraint("tax_rate BETWEEN 0 AND 100", name="rate_is_a_percentage"),
        refers("images", image_id="id"),
        refers("groups", group_id="id"),
        index("products_of_group", "group_id", "listed"),
        index("products_on_sale", "category", "group_id", where="listed"),
    )

    id: Mapped[Serial]
    sku: Mapped[str]
    name: Mapped[str]
    price: Mapped[Decimal]
    tax_rate: Mapped[Decimal | None]
    """Its own rate in per cent. With None, the shop's applies."""
    category: Mapped[str | None]
    description: Mapped[str | None]
    image_id: Mapped[str | None]
    group_id: Mapped[str | None]
    region: Mapped[str | None]
    """Where it can be redeemed, in the shop's own words."""
    position: Mapped[int | None]
    """Its place on the shelf. Those that have one come first, the lowest leading."""
    translations: Mapped[dict[str, Any]] = mapped_column(server_default="{}")
    """Its `name` and `description` in further languages, by language."""
    delivery: Mapped[str] = mapped_column(server_default="code")
    """`direct` if it has no code, and goes to a player id or a phone number."""
    fields: Mapped[list[dict[str, Any]]] = mapped_column(JSONB, server_default="[]")
    """What its buyer fills in. See `services/catalogue/product_fields.py`."""
    listed: Mapped[bool] = mapped_column(server_default="true")
    """Customers and dealers see it. The tenant's own key can sell it either way."""
    search_text: Mapped[str] = mapped_column(server_default="")
    created_at: Mapped[Now]


class Batch(TenantTable):
    """The codes that came in one file or one API call."""

    __tablename__ = "batches"
    __table_args__ = (key("id", "product_id"), refers("products", product_id="id"))

    id: Mapped[str]
    product_id: Mapped[int]
    source: Mapped[str]
    added: Mapped[int]
    duplicates: Mapped[int]
    expired: Mapped[int]
    withdrawn: Mapped[Count]
    """The codes that were skipped, since an earlier batch of them was withdrawn."""
    added_at: Mapped[Now]
    withdrawn_at: Mapped[datetime | None]


class Code(TenantTable):
    __tablename__ = "codes"
    __table_args__ = (
        key("id"),
        index("a_code_is_stocked_once", "fingerprint", unique=True),
        refers("orders", order_id="id"),
        refers("batches", batch_id="id", product_id="product_id"),
        index("codes_free", "product_id", "id", where="on_sale AND order_id IS NULL"),
        index(
            "codes_expiring",
            "expires_on",
            where="on_sale AND order_id IS NULL AND expires_on IS NOT NULL",
        ),
        Index(
            "codes_by_expiry",
            "expires_on",
            postgresql_where="on_sale AND order_id IS NULL AND expires_on IS NOT NULL",
        ),
        index("codes_off_sale", "fingerprint", where="NOT on_sale AND order_id IS NULL"),
        index("codes_of_batch", "batch_id"),
        index("codes_of_order", "order_id", where="order_id IS NOT NULL"),
    )

    id: Mapped[Serial]
    product_id: Mapped[int]
    sealed: Mapped[bytes]
    fingerprint: Mapped[bytes]
    batch_id: Mapped[str]
    serial: Mapped[str | None]
    cost: Mapped[Decimal | None]
    expires_on: Mapped[date | None]
    on_sale: Mapped[bool] = mapped_column(server_default="true")
    """False once it is withdrawn or has expired."""
    order_id: Mapped[str | None]
    """The order that reserved it. Once the code is delivered, this stays for good."""


class SoldCode(TenantTable):
    """A code that was withdrawn as sold, though these books have no delivery of it."""

    __tablename__ = "sold_codes"
    __table_args__ = (key("fingerprint"), belongs_to_tenant())

    fingerprint: Mapped[bytes]
