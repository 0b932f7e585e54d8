"""The catalogue."""

from decimal import Decimal

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.exc import IntegrityError

from models import Product, db, query
from services.outcome import LineItem, LockedOrder
from services.refusals import Conflict, NotFound


def create(sku: str, name: str, price: Decimal) -> Product:
    new = insert(Product).values(sku=sku, name=name, price=price).on_conflict_do_nothing()
    if product := db.session.scalars(new.returning(Product)).first():
        return product
    raise _taken(sku)


def get(sku: str) -> Product:
    if product := db.session.scalar(select(Product).where(Product.sku == sku)):
        return product
    raise NotFound(f"There is no product {sku!r}.")


def change(product: Product, sku: str | None, name: str | None, price: Decimal | None) -> None:
    """Orders that exist keep the name and price that they were placed with."""
    product.sku = sku = sku or product.sku
    product.name = name or product.name
    product.price = product.price if price is None else price
    try:
        db.session.flush()
    except IntegrityError:
        raise _taken(sku) from None


def _taken(sku: str) -> Conflict:
    return Conflict(f"there is already a product {sku!r}", field="sku")


def line_item(sku: str, quantity: int) -> LineItem | None:
    row = query.first("SELECT id, name, price FROM products WHERE sku = :sku", sku=sku)
    return LineItem(row.id, sku, row.name, row.price, quantity) if row else None


def has_become_dearer(order: LockedOrder) -> bool:
    return bool(
        query.value(
            """
            SELECT sum(p.price * l.quantity) > sum(l.price * l.quantity)
            FROM order_lines l JOIN products p ON p.id = l.product_id WHERE l.order_id = :id
            """,
            id=order.id,
        )
    )
