"""Prices as a CSV or XLSX file, in which a spreadsheet keeps text as text."""

import csv
import io
import re
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

import xlsxwriter
from babel.dates import get_month_names
from sqlalchemy import select

from models import Product, db
from services import formats, money, price_columns, products, tiers
from services.words import LANGUAGES, current_language

FORMULA_STARTS = ("=", "+", "-", "@")

# With digits around them, a spreadsheet takes these for a number, a date, a time or an amount.
_NOT_WORDS = {"e", "t", "a", "p", "am", "pm", "sept", "tl", "zl", "eur", "pln"} | {
    formats.folded(month)
    for language in LANGUAGES
    for width in ("abbreviated", "wide")
    for month in get_month_names(width, locale=language).values()
}
_TRUTHS = {"true", "false", "dogru", "yanlis", "prawda", "falsz"}

Value = str | Decimal | None
CsvValue = Value | int | datetime


def as_csv() -> bytes:
    return csv_of(_rows())


def as_xlsx() -> bytes:
    return xlsx_of(_rows())


def csv_of(table: Sequence[Sequence[CsvValue]]) -> bytes:
    """Where the comma is the decimal mark, Excel wants semicolons. It knows UTF-8 by its BOM."""
    separator, mark = (",", ".") if current_language() == "en" else (";", ",")
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL).writerows(
        [_cell(it, mark) for it in row] for row in table
    )
    return text.getvalue().encode("utf-8-sig")


def defused(text: str | None) -> str:
    """Strangers write these. A spreadsheet may skip a cell's first spaces, or split it at `;`."""
    return re.sub(r'(^\s|;)(?=[\s"]*[=+@-])', r"\1'", text or "")


def xlsx_of(table: Sequence[Sequence[Value]]) -> bytes:
    """Three columns of text, and then amounts."""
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
        sheet.set_column(3, len(header) - 1, 22, amount)
        sheet.freeze_panes(1, 1)
        sheet.write_row(0, 0, header, book.add_format({"bold": True, "bottom": 1}))
        for number, row in enumerate(rows, start=1):
            for position, value in enumerate(row):
                if isinstance(value, Decimal) and Decimal(f"{float(value):.15g}") == value:
                    sheet.write_number(number, position, float(value), amount)
                elif value is not None:
                    exact = _amount(value, ".") if isinstance(value, Decimal) else value
                    sheet.write_string(number, position, exact, text)
    return file.getvalue()


def _rows() -> list[Sequence[Value]]:
    """A tier's cell holds only a price of its own, so importing it pins no percentage down."""
    every_tier, own = tiers.every(), tiers.all_own_prices()
    found = db.session.scalars(select(Product).order_by(Product.search_text, Product.id))
    return [
        price_columns.written(every_tier),
        *(
            [it.sku, it.name, it.category, it.price, *(own.get((it.id, t.id)) for t in every_tier)]
            for it in found
        ),
    ]


def _cell(value: CsvValue, mark: str) -> str:
    if isinstance(value, Decimal):
        return _amount(value, mark)
    return str(value) if isinstance(value, (int, datetime)) else _text(value or "")


def _amount(amount: Decimal, mark: str) -> str:
    """A fourth place keeps 1.255 from being read back as 1255."""
    return re.sub(r"(\.[0-9]{3})$", r"\g<1>0", money.plain(amount)).replace(".", mark)


def _text(text: str) -> str:
    if text.startswith(FORMULA_STARTS):
        return f"'{text}"
    # CSV has no other way to say that 007 is text. Without a quote in it, it is only a constant.
    return f'="{text}"' if '"' not in text and _would_be_converted(text) else text


def _would_be_converted(text: str) -> bool:
    plain = formats.folded(text)
    words = re.findall(r"[^\W\d]+", plain)
    return plain in _TRUTHS or (any(map(str.isdigit, plain)) and _NOT_WORDS.issuperset(words))
