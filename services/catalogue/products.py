"""Creates, finds and prices products."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any, Literal

from sqlalchemy import Row, Select, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.exc import IntegrityError

from models import Group, Product, db, query
from services.catalogue import local_texts, redirects
from services.common import formats
from services.common.formats import folded
from services.common.i18n import _
from services.common.money import decimal_places
from services.common.paging import Listing
from services.common.refusals import Conflict, Invalid, NotFound
from services.events.outcome import LineItem, LockedOrder
from tenants.scope import current_tenant

SKU_PATTERN = r"^\w[\w.:+-]*$"
LONGEST_SKU = 100
"""It is not part of the pattern, which pydantic would then compile to 10 MB."""
LONGEST_REGION = 60
LONGEST_TEXT = 5000
MAX_POSITION = 1_000_000


def lock_catalogue() -> None:
    """Make staff's changes take turns, so that each sees the last one's names. No sale waits."""
    query.run("SELECT pg_advisory_xact_lock(hashtext('catalogue'), current_tenant_id()::int)")


def create(sku: str, name: str, price: Decimal) -> Product:
    new = insert(Product).values(sku=sku, name=name, price=price).on_conflict_do_nothing()
    if product := db.session.scalars(new.returning(Product)).first():
        _index(product)
        return product
    raise _taken(sku)


def find(sku: str, *, listed_only: bool = False) -> Product | None:
    """Return the product that has this SKU. Only one that is listed is in the shop."""
    return db.session.scalar(_products(listed_only).filter_by(sku=sku))


def texts(product_id: int) -> Row[*tuple[Any, ...]]:
    """Return what a product's own page tells about it, without the ORM's cost."""
    sql = """
        SELECT id, name, category, description, translations, image_id, group_id, region, price
        FROM products WHERE id = :id
    """
    return query.run(sql, id=product_id).one()


def get(sku: str) -> Product:
    if product := find(sku):
        return product
    raise NotFound(_("There is no product %(sku)r.", sku=sku))


def ids_of(skus: Sequence[str], field: str) -> dict[str, int]:
    """Return these products' ids by SKU, or raise Invalid for the field that names another.

    A SKU in the wrong letter case counts, unless the shop has it in several.
    """
    exact = {row.sku: row.id for row in query.rows("SELECT sku, id FROM products")}
    spellings = Counter(sku.lower() for sku in exact)
    lenient = {sku.lower(): exact[sku] for sku in exact if spellings[sku.lower()] == 1}
    ids = {sku: found for sku in skus if (found := exact.get(sku) or lenient.get(sku.lower()))}
    if unknown := next((sku for sku in skus if sku not in ids), None):
        raise Invalid(_("there is no product %(sku)r", sku=unknown), field=field)
    return ids


def change(product: Product, sku: str | None, name: str | None, price: Decimal | None) -> None:
    """Change the values that are given. Existing orders keep their name and price."""
    if sku and sku != product.sku:
        redirects.follow_rename(redirects.product_path(product.sku), redirects.product_path(sku))
    product.sku = sku = sku or product.sku
    product.name = name or product.name
    product.price = product.price if price is None else price
    _index(product)
    try:
        db.session.flush()
    except IntegrityError:
        raise _taken(sku) from None


def describe(product: Product, category: str | None, description: str | None) -> None:
    """Set these texts, and renew the search text, which also holds the region and translations."""
    product.category, product.description = category, description
    _index(product)


def _index(product: Product) -> None:
    names = [product.name, *local_texts.names(product.translations)]
    texts = [*names, product.sku, product.category, product.region, product.description]
    product.search_text = search_text(texts, names)


def search_text(texts: Iterable[str | None], names: Iterable[str]) -> str:
    """Fold texts for a search, and add each name as one word, so `freefire` finds Free Fire."""
    run_together = (re.sub(r"[\W_]", "", folded(name)) for name in names)
    return " ".join([folded(" ".join(filter(None, texts))), *run_together])


Label = Literal["category", "region"]


def labels(kind: Label, but_for: Product | Group | None = None) -> dict[str, str]:
    """Return the categories or the regions in use, by `name_key`."""
    used: set[str | None] = set()
    for table in (Product, Group) if kind == "category" else (Product,):
        names = select(getattr(table, kind)).distinct()
        if but_for and isinstance(but_for, table):
            names = names.where(table.id != but_for.id)
        used.update(db.session.scalars(names))
    return dict(sorted((name_key(name), name) for name in used if name))


def known_spelling(kind: Label, name: str, but_for: Product | Group | None = None) -> str:
    """Return a category or a region as it is already spelt, so that `games` makes no second one."""
    return labels(kind, but_for).get(name_key(name), name)


def name_key(name: str) -> str:
    """Return a key that category or tier names share if only case, accents or spacing differ."""
    return visible(folded(name))


def visible(text: str) -> str:
    """Normalise a text so that texts which look the same are equal, even pasted or from a Mac."""
    letters = (
        character
        for character in unicodedata.normalize("NFC", text)
        if unicodedata.category(character) != "Cf"
    )
    return " ".join("".join(letters).split())


def _taken(sku: str) -> Conflict:
    return Conflict(_("there is already a product %(sku)r", sku=sku), field="sku")


def price_places() -> int:
    """Return the decimals to which a tier's price is rounded, unless the list price is finer."""
    return decimal_places(current_tenant().currency) or 0


def prices(product_ids: Sequence[int], tier_id: str | None) -> dict[int, Decimal]:
    """Return what a dealer in this tier pays for each product, by product id."""
    found = query.rows(
        """
        SELECT id, price_for(p, :tier, :places) AS price FROM products p
        WHERE id = ANY (CAST(:ids AS bigint[]))
        """,
        ids=list(product_ids),
        tier=tier_id,
        places=price_places(),
    )
    return {row.id: row.price for row in found}


def full_name(name: str, group: str | None, region: str | None = None) -> str:
    """Name a product where it stands apart from its group: `PUBG Mobile 60 UC (Europe)`."""
    if group and folded(group) not in folded(name):
        name = f"{group} {name}"
    is_named = not region or re.search(rf"(?<!\w){re.escape(folded(region))}(?!\w)", folded(name))
    return name if is_named else f"{name} ({region})"


def line_item(
    sku: str, quantity: int, customer_id: str | None = None, *, only_listed: bool = False
) -> LineItem | None:
    """Return an order line at the customer's own price, or None if there is no such product."""
    row = query.first(
        """
        SELECT id, name, (SELECT name FROM groups WHERE id = p.group_id) AS brand, region, delivery,
               fields, price_for(
                   p, (SELECT tier_id FROM customers WHERE id = :customer), :places
               ) AS price
        FROM products p WHERE sku = :sku AND (listed OR NOT :only_listed)
        """,
        sku=sku,
        customer=customer_id,
        places=price_places(),
        only_listed=only_listed,
    )
    if row is None:
        return None
    return LineItem(
        row.id,
        sku,
        full_name(row.name, row.brand, row.region),
        row.price,
        quantity,
        is_direct=row.delivery == "direct",
        asks_for=row.fields,
    )


def has_become_dearer(order: LockedOrder) -> bool:
    """Return whether the order's lines would cost its customer more today."""
    return bool(
        query.value(
            """
            SELECT sum(price_for(p, c.tier_id, :places) * l.quantity) > sum(l.price * l.quantity)
            FROM order_lines l JOIN products p ON p.id = l.product_id, customers c
            WHERE l.order_id = :id AND c.id = :customer
            """,
            id=order.id,
            customer=order.wallet.id,
            places=price_places(),
        )
    )


def by_id(product_id: int) -> Product:
    """Return a product that another row refers to, and which must therefore exist."""
    return db.session.scalars(select(Product).filter_by(id=product_id)).one()


def search(text: str) -> Select[Product]:
    """Select the products that have every word of the text, in alphabetical order."""
    words = formats.folded(text).split()
    has_words = (Product.search_text.contains(word, autoescape=True) for word in words)
    return select(Product).where(*has_words).order_by(Product.search_text, Product.id)


def names_by_sku() -> dict[str, str]:
    """Return every product's name by its SKU, in alphabetical order."""
    names = select(Product.sku, Product.name).order_by(Product.search_text)
    return dict(db.session.execute(names).all())


def listed_by_sku() -> dict[str, bool]:
    """Return whether each product is in the shop, by its SKU."""
    return dict(db.session.execute(select(Product.sku, Product.listed)).all())


def listing(*, listed_only: bool) -> Listing[Product]:
    """List all products, or only those that are in the shop."""
    return Listing(_products(listed_only), Product.id, Product.sku)


def _products(listed_only: bool) -> Select[Product]:
    return select(Product).filter_by(listed=True) if listed_only else select(Product)
