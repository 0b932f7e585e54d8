from decimal import Decimal

from sqlalchemy import CheckConstraint
from sqlalchemy.orm import Mapped

from models.base import Now, Serial, TenantTable, belongs_to_tenant, index, key, refers


class Product(TenantTable):
    __tablename__ = "products"
    __table_args__ = (
        key("id"),
        belongs_to_tenant(),
        index("one_product_per_sku", "sku", unique=True),
        CheckConstraint("price >= 0", name="price_not_negative"),
    )

    id: Mapped[Serial]
    sku: Mapped[str]
    name: Mapped[str]
    price: Mapped[Decimal]
    created_at: Mapped[Now]


class Code(TenantTable):
    __tablename__ = "codes"
    __table_args__ = (
        key("id"),
        index("a_code_is_stocked_once", "fingerprint", unique=True),
        refers("products", product_id="id"),
        refers("orders", order_id="id"),
        index("codes_free", "product_id", "id", where="order_id IS NULL"),
        index("codes_of_order", "order_id", where="order_id IS NOT NULL"),
    )

    id: Mapped[Serial]
    product_id: Mapped[int]
    sealed: Mapped[bytes]
    fingerprint: Mapped[bytes]
    order_id: Mapped[str | None]
    """The order that reserved it. Once the code is delivered, this stays for good."""
    added_at: Mapped[Now]
