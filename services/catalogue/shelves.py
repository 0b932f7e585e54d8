"""Finds what the storefront's pages list: groups, products, regions and denominations.

A statement that reads every product selects only SKUs. Prices and stock are then read for one page.
"""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row

from models import Customer, Group, query
from services.catalogue import offers, products
from services.common import formats
from services.common.i18n import current_language

MAX_SEARCH_WORDS = 8
ORDERS_COUNTED = 300
"""The best sellers are those of this many newest orders, which bounds the cost of finding them."""

Tile = Row[*tuple[Any, ...]]

_MEMBER = "SELECT true FROM products WHERE group_id = g.id AND listed"
_TILES = f"""
    WITH sales AS MATERIALIZED (
        SELECT sold.group_id, count(*) AS orders
        FROM (SELECT id, status FROM orders ORDER BY seq DESC LIMIT {ORDERS_COUNTED}) o,
        LATERAL (
            SELECT DISTINCT (SELECT group_id FROM products WHERE id = l.product_id) AS group_id
            FROM order_lines l WHERE l.order_id = o.id
        ) sold
        WHERE o.status IN ('paid', 'delivered') AND :ranks GROUP BY 1
    )
    SELECT g.id, slug, coalesce(translations -> :language ->> 'name', name) AS name, category,
           image_id, search_text, featured OR sales.orders IS NOT NULL AS is_popular
    FROM groups g LEFT JOIN sales ON sales.group_id = g.id
    WHERE CASE WHEN :category = '' THEN ({_MEMBER} LIMIT 1) ELSE
        g.id IN (SELECT group_id FROM products WHERE listed AND category = :category)
        OR g.category = :category AND ({_MEMBER} AND category IS NULL LIMIT 1)
    END
    ORDER BY featured DESC, position, sales.orders DESC NULLS LAST, search_text
"""

UNGROUPED = """
    SELECT sku FROM products WHERE listed AND group_id IS NULL
    AND (:category = '' OR category = :category) ORDER BY position, id
"""
"""The products that stand on the front page by themselves."""


def tiles(category: str = "", *, ranks: bool = True) -> Sequence[Tile]:
    """Return the groups that have something on sale: featured, then placed, then best-selling."""
    return query.rows(_TILES, category=category, language=current_language(), ranks=ranks)


def categories() -> list[str]:
    """Return the categories that have something on sale, in alphabetical order."""
    # It steps through the index from one category to the next, where DISTINCT would read it all.
    found = query.run(
        f"""
        WITH RECURSIVE own(name) AS (
            SELECT min(category) FROM products WHERE listed
            UNION ALL
            SELECT (SELECT min(category) FROM products WHERE listed AND category > own.name)
            FROM own WHERE name IS NOT NULL
        )
        SELECT name FROM own
        UNION SELECT category FROM groups g WHERE ({_MEMBER} AND category IS NULL LIMIT 1)
        """
    )
    return sorted(filter(None, found.scalars()), key=formats.folded)


def priced(rows: Sequence[Row[*tuple[Any, ...]]], customer: Customer | None) -> list[offers.Offer]:
    """Return the offers for a page of SKUs, in its order."""
    found = offers.offers([row.sku for row in rows], customer) if rows else {}
    return [found[row.sku] for row in rows if row.sku in found]


def words_of(typed: str) -> list[str]:
    """Split what was typed at spaces and punctuation, and where digits meet letters: `660uc`."""
    text = formats.folded(typed)
    return (re.findall(r"\d+|[^\W\d_]+", text) or text.split())[:MAX_SEARCH_WORDS]


def respelt(words: Sequence[str], known: Sequence[str]) -> list[str]:
    """Replace each word by one of the known texts that is very like it, if there is one."""
    vocabulary = {word for text in known for word in re.findall(r"\w+", formats.folded(text))}
    return [
        next(iter(difflib.get_close_matches(word, vocabulary, 1, 0.75)), word)
        if word.isalpha() and len(word) > 3
        else word
        for word in words
    ]


def having(words: Sequence[str], groups: Sequence[Tile]) -> list[Tile]:
    """Return the groups that have every word in their names or their category."""
    return [group for group in groups if all(word in group.search_text for word in words)]


def search(
    words: Sequence[str], category: str, groups: Sequence[Tile]
) -> tuple[str, dict[str, object]]:
    """Return the statement, with its parameters, for the products that have every word.

    A word may also be in the product's group. Whole words rank first, so `60` leads with 60 UC.
    """
    parameters: dict[str, object] = {"category": category}
    conditions, scores = [], []
    for at, word in enumerate(words):
        parameters[f"word{at}"], parameters[f"whole{at}"] = word, f" {word} "
        parameters[f"groups{at}"] = [group.id for group in having([word], groups)]
        conditions.append(
            f"(group_id IN (SELECT unnest(CAST(:groups{at} AS text[])))"
            f" OR strpos(search_text, :word{at}) > 0)"
        )
        scores.append(f"sign(strpos(' ' || search_text, :whole{at}))")
    sql = f"""
        SELECT sku FROM products p WHERE listed AND {" AND ".join(conditions)} AND (
            :category = '' OR category = :category
            OR category IS NULL AND group_id IN (SELECT id FROM groups WHERE category = :category)
        )
        ORDER BY {" + ".join(scores)} DESC, position, id
    """
    return sql, parameters


@dataclass(frozen=True)
class Variant:
    """The part of a group that one form sells: one region, and one set of the buyer's fields."""

    regions: list[str]
    region: str | None
    forms: list[list[dict[str, Any]]]
    """The different sets of fields that this region's products ask for."""
    form: int
    ids: list[int]


def variant(group: Group, region: str, form: int = 0) -> Variant:
    """Return the chosen part of a group, or else its first. No region means every region."""
    kinds = query.rows(
        """
        SELECT region, fields, array_agg(id) AS ids FROM products WHERE group_id = :id AND listed
        GROUP BY region, fields ORDER BY min(position), min(id)
        """,
        id=group.id,
    )
    regions = list(dict.fromkeys(kind.region for kind in kinds if kind.region))
    alike = (name for name in regions if products.name_key(name) == products.name_key(region))
    chosen = region if region in regions else next(alike, regions[0] if regions else None)
    here = [kind for kind in kinds if kind.region in (chosen, None)]
    every = [kind.fields for kind in here]
    forms = [fields for at, fields in enumerate(every) if fields not in every[:at]]
    form = form if 0 <= form < len(forms) else 0
    ids = [product_id for kind in here if kind.fields == forms[form] for product_id in kind.ids]
    return Variant(regions, chosen, forms, form, ids)


def denominations(ids: Sequence[int], customer: Customer | None) -> tuple[str, dict[str, object]]:
    """Return the statement, with its parameters, for these offers by price, the sold-out last."""
    sql = f"""
        WITH offer AS MATERIALIZED ({offers.OFFERS} AND p.id = ANY (CAST(:ids AS bigint[])))
        SELECT * FROM offer ORDER BY stock = 0, position, price, sku
    """
    return sql, offers.parameters(customer) | {"ids": list(ids)}


def addresses(most: int) -> tuple[list[str], list[str]]:
    """Return the slugs of the groups and the SKUs of the products that are on sale."""
    slugs = [group.slug for group in tiles(ranks=False)][:most]
    sql = "SELECT ARRAY(SELECT sku FROM products WHERE listed ORDER BY id LIMIT :most)"
    return slugs, query.value(sql, most=most - len(slugs))


def siblings(product: Row[*tuple[Any, ...]], most: int) -> Sequence[Row[*tuple[Any, ...]]]:
    """Return the SKUs of the denominations nearest to a product's, itself included, by price."""
    if product.group_id is None:
        return []
    return query.rows(
        """
        SELECT sku FROM (
            SELECT sku, position, price FROM products WHERE group_id = :group AND listed
            AND (region IS NULL OR region = :region) ORDER BY id <> :id, abs(price - :price), id
            LIMIT :most
        ) nearest ORDER BY position, price, sku
        """,
        id=product.id,
        group=product.group_id,
        region=product.region,
        price=product.price,
        most=most,
    )
