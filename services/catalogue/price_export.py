"""Exports prices as a CSV or XLSX file, in which a spreadsheet keeps text as text."""

import io
from collections.abc import Sequence
from decimal import Decimal

from sqlalchemy import select

from models import Product, db
from services.catalogue import groups, price_columns, products, tiers
from services.tables import csv_writer

Value = csv_writer.Value | int


def as_csv() -> bytes:
    return csv_writer.csv_of(_rows())


def as_xlsx() -> bytes:
    return xlsx_of(_rows(), last_texts=6)


def xlsx_of(table: Sequence[Sequence[Value]], last_texts: int = 0) -> bytes:
    """Return a workbook of three columns of text, then amounts, then `last_texts` more of text."""
    import xlsxwriter

    header, *rows = table
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        places = products.price_places()
        text = book.add_format({"num_format": "@"})
        amount = book.add_format({"num_format": f"0.{'0' * places:#<6}" if places else "General"})
        sheet = book.add_worksheet()
        # Whole columns, so that a SKU such as 007 in a row that is added stays text too.
        for first, last, width in ((0, 0, 24), (1, 1, 44), (2, 2, 20)):
            sheet.set_column(first, last, width, text)
        sheet.set_column(3, len(header) - last_texts - 1, 22, amount)
        for position in range(len(header) - last_texts, len(header)):
            sheet.set_column(position, position, 20, text)
        sheet.freeze_panes(1, 1)
        sheet.write_row(0, 0, header, book.add_format({"bold": True, "bottom": 1}))
        for number, row in enumerate(rows, start=1):
            for position, value in enumerate(row):
                if isinstance(value, Decimal) and Decimal(f"{float(value):.15g}") == value:
                    sheet.write_number(number, position, float(value), amount)
                elif value is not None:
                    exact = (
                        csv_writer.amount_text(value, ".") if isinstance(value, Decimal) else value
                    )
                    sheet.write_string(number, position, str(exact), text)
    return file.getvalue()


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
