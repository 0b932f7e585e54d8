"""No file crashes a reader: each is read, or refused as Invalid with words for its sender."""

import csv
import io
import re
import zipfile
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

import services
from services.catalogue import price_import, redirect_sheet
from services.common.refusals import Invalid
from services.export_audit.export_findings import Audit
from services.export_audit.order_export import Export
from services.moving import customer_sheet
from services.reconciliation import bank_statements
from services.reconciliation.statement_files import Reader, table_in
from services.sms import corridor_sheet, recipient_lists
from services.stock import code_files
from services.stock.code_products import Item, ProductLookup
from services.tables.table_choices import Choices
from tests.support.files.sheets import workbook
from tests.support.mutations import AWKWARD_TEXTS, damaged
from tests.support.shop import Shop


def bank_entries(data):
    return bank_statements.read(data).entries


def statement_entries(data):
    return list(Reader(table_in(data), UTC).entries())


# By the module that opens the file: how it is read, and a sound sample.
READERS = {
    "code_files": (
        lambda data: (
            code_files.read(data, "PLN", ProductLookup([Item(1, "card", "Card")], 1)).codes
        ),
        "code;serial;cost;expiry|AAAA-1111;S1;1,50;2099-01-31|BBBB-2222;S2;2;31.01.2099",
    ),
    "price_import": (price_import.plan, "SKU;Name;Price|card;Card;45,00|other;Other;5"),
    "corridor_sheet": (
        corridor_sheet.plan,
        "Direction;Prefix;Price;Cost|out;+48;0,10;0,05|in;+90;0.2;0.1",
    ),
    "recipient_lists": (
        lambda data: recipient_lists.uploaded(data).entries,
        "Name;Phone|Anna;+48500900100|Ben;48500900200",
    ),
    "customer_sheet": (
        customer_sheet.read,
        "E-mail;Name;Phone;Balance|anna@example.com;Anna;+48500900100;12,50"
        "|ben@example.com;Ben;+48500900200;0",
    ),
    "redirect_sheet": (
        lambda data: redirect_sheet.plan(data, Choices(), is_page=lambda path: path == "/"),
        "From;To|/old/card.html;card|https://old.example.com/about;/",
    ),
    "bank_statements": (
        bank_entries,
        "Date;Title;Reference;Amount;Currency|05.01.2026;Top-up;FT-1;100,00;PLN"
        "|06.01.2026;Fee;FT-2;-2,50;PLN",
    ),
    "statement_files": (
        statement_entries,
        "Transaction ID;Type;Amount;Fee;Currency;Date|tx-1;payment;50.00;1.00;PLN;2026-01-05 10:00"
        "|tx-1;refund;-5.00;0;PLN;2026-01-06T10:00:00Z",
    ),
    "order_export": (
        lambda data: list(Audit(Export(io.BytesIO(data), Choices())).findings()),
        "transaction_id;order;code;quantity;amount;currency|tx-1;1;AAAA-1111;1;50,00;PLN"
        "|tx-1;2;BBBB-2222;1;50,00;PLN|tx-2;3;AAAA-1111;1;5;PLN",
    ),
}
SHARED_BY_READERS = {
    "statements",
    "price_sheet",
    "table_reader",
}
READ_BEFORE = {"statement_store"}
"""They open only files that one of the readers has taken."""

texts = st.sampled_from(AWKWARD_TEXTS) | st.text(max_size=6)
cells = (
    texts.map(lambda text: ILLEGAL_CHARACTERS_RE.sub("", text))
    | st.integers(-(10**20), 10**20)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.sampled_from([None, True, "#N/A", date.max, datetime.max, time(1), timedelta(days=2)])  # noqa: DTZ901
)


def rows_of(sample):
    return [line.split(";") for line in sample.split("|")]


@st.composite
def changed(draw, sample, values):
    """Cells are replaced, left out or put in."""
    rows = rows_of(sample)
    for _ in range(draw(st.integers(1, 3))):
        row = rows[draw(st.integers(0, len(rows) - 1)) - 1]
        at, width = draw(st.integers(0, len(row))), draw(st.sampled_from([1, 1, 1, 0]))
        row[at : at + width] = draw(st.lists(values, min_size=1 - width, max_size=1))
    return rows


def as_text(rows, separator=";", encoding="utf-8"):
    csv.writer(file := io.StringIO(), delimiter=separator).writerows(rows)
    return file.getvalue().encode(encoding, "replace")


@st.composite
def damaged_inside(draw, book):
    """Still a sound zip, in which a part is damaged, or has another value somewhere."""
    with zipfile.ZipFile(io.BytesIO(book)) as source:
        parts = {name: source.read(name) for name in source.namelist()}
    name = draw(
        st.sampled_from([path for path in parts if re.search("sheet|book|styles|Str", path)])
    )
    values = re.finditer(rb'(?<==")[^"]*|(?<=>)[^<]+', parts[name])
    start, end = draw(st.sampled_from([value.span() for value in values]))
    another = parts[name][:start] + draw(texts).encode() + parts[name][end:]
    parts[name] = draw(st.just(another) | damaged(parts[name]))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as target:
        for part in parts.items():
            target.writestr(*part)
    return file.getvalue()


def files_like(sample):
    book = workbook(*rows_of(sample))
    encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1250", "cp1254"])
    return st.one_of(
        st.builds(as_text, changed(sample, texts), st.sampled_from(";,\t"), encodings),
        changed(sample, cells).map(lambda rows: workbook(*rows)),
        damaged(as_text(rows_of(sample))) | damaged(book) | st.binary(),
        damaged_inside(book),
    )


@pytest.fixture(scope="module")
def shop(installation):
    return Shop(installation)


def test_every_module_that_opens_a_file_is_tried():
    opens = re.compile(r"\b(open_sheets|table_in|PriceSheet)\(|\bread_table[(,]")
    modules = Path(services.__file__).parent.rglob("*.py")

    openers = {module.stem for module in modules if opens.search(module.read_text())}

    assert openers - SHARED_BY_READERS - READ_BEFORE == set(READERS)


@pytest.mark.parametrize("name", READERS)
def test_any_file_is_read_or_refused_in_words(shop, name):
    read, sample = READERS[name]

    @given(files_like(sample))
    def holds(data):
        try:
            told = repr(read(data))
        except Invalid as refusal:
            told = str(refusal)
        assert told.encode()

    with shop.scope():
        assert read(as_text(rows_of(sample)))
        assert read(workbook(*rows_of(sample)))
        holds()


def test_any_pasted_list_of_recipients_is_read_or_refused_in_words(shop):
    pieces = texts | st.sampled_from(["+48500900100", "Phone", "\t", "\r\n"])

    @given(st.lists(pieces).map("".join))
    def holds(text):
        try:
            assert all(entry.strip() for entry in recipient_lists.pasted(text).entries)
        except Invalid as refusal:
            assert str(refusal)  # noqa: PT017

    with shop.scope():
        holds()
