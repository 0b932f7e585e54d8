"""Reads a file of codes as a shop with three products would, without a database."""

import pytest

from services.common.refusals import Invalid
from services.stock import code_files
from services.stock.code_choices import CodeChoices
from services.stock.code_products import Item, ProductLookup
from services.tables.table_choices import Choices

PRODUCTS = [Item(1, "card", "Card"), Item(2, "gift-25", "Gift 25"), Item(3, "gift-100", "Gift 100")]


def read(data, currency="PLN", *, product=1, column=None, whole_lines=False, **chosen):
    own = {name: chosen.pop(name) for name in CodeChoices.model_fields if name in chosen}
    if column:
        chosen["columns"] = {"code": column} | chosen.get("columns", {})
    if whole_lines:
        chosen["separator"] = "lines"
    return code_files.read(
        data.encode() if isinstance(data, str) else data,
        currency,
        ProductLookup(PRODUCTS, product),
        CodeChoices(table=Choices(**chosen), **own),
    )


def codes(data, **options):
    return [new.code for new in read(data, **options).codes]


def refusal(data, **options):
    with pytest.raises(Invalid) as raised:
        read(data, **options)
    return str(raised.value)
