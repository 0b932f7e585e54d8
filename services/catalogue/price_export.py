"""Exports prices as a CSV or XLSX file, in which a spreadsheet keeps text as text."""

from collections.abc import Sequence

from sqlalchemy import select

from models import Product, db
from services.catalogue import groups, price_columns, products, tiers
from services.tables import csv_writer, exports

Value = csv_writer.Value | int


def as_csv() -> bytes:
    return csv_writer.csv_of(_rows())


def as_xlsx() -> bytes:
    return xlsx_of(_rows(), last_texts=6)


def xlsx_of(table: Sequence[Sequence[Value]], last_texts: int = 0) -> bytes:
    """Return a workbook of three columns of text, then amounts, then `last_texts` more of text."""
    header, *rows = table
    texts = [0, 1, 2, *range(len(header) - last_texts, len(header))]
    sheet = exports.Table("prices", list(map(str, header)), [rows], text_columns=texts)
    return b"".join(exports.workbook(sheet, products.price_places()))


def _rows() -> list[Sequence[Value]]:
    """Return the header and a row for each product.

    A tier's cell holds only a price of its own, so importing it pins no percentage down.
    """
    every_tier, own = tiers.list_all(), tiers.all_own_prices()
    group_names = {group.id: group.name for group in groups.by_id().values()}
    found = db.session.scalars(select(Product).order_by(Product.search_text, Product.id))
    return [
        price_columns.header_row(every_tier),
        *(
            [
                product.sku,
                product.name,
                product.category,
                product.price,
                *(own.get((product.id, tier.id)) for tier in every_tier),
                group_names.get(product.group_id or ""),
                product.region,
                product.position,
                price_columns.yes_or_no(product.listed),
                product.description,
                product.tax_rate,
            ]
            for product in found
        ),
    ]
