"""Takes from each row of a table what may be a code, before the rows are judged together."""

import re
from array import array
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from services.common.i18n import _
from services.stock import code_cells, code_columns, code_parts
from services.stock.batches import MAX_CODE_LENGTH, NewCode
from services.stock.code_choices import Split
from services.stock.code_heuristics import PLAIN, has_substance, is_sentence, shape
from services.stock.code_products import ProductLookup
from services.tables import cells, statuses
from services.tables.cells import Cell, RoundedIds
from services.tables.table_rows import Row, RowError, Table

MAX_ERRORS = 1000
_ITS_OWN = ("serial", "expiry", "pin")

T = TypeVar("T")


class CodeRows:
    """One pass over a table. The lists run in step, and a place in them is a key of `errors`."""

    def __init__(self, table: Table, lookup: ProductLookup | None, split: Split | None) -> None:
        self.table, self._lookup, self._split = table, lookup, split
        self.codes: list[NewCode] = []
        self.numbers, self.product_ids = array("I"), array("q")
        self.is_record = bytearray()
        """Whether the row has a serial, an expiry or a PIN of its own."""
        self.errors: dict[int, str] = {}
        self.spoiled: set[int] = set()
        self.doubts: dict[int, str] = {}
        """The codes that are held back for what their row says, each with the row's text."""
        self.skipped: dict[int, str] = {}
        """By their number, the rows that are certainly no codes."""
        self.without_code: set[int] = set()
        """Those of them that are totals, or records whose code is missing."""
        self.kinds: dict[str, int] = {}
        """The first row of each product that the file's own columns tell apart."""
        self.other_variant: tuple[int, str] | None = None
        """The first row and word that give a product a second region or platform."""
        self.long_codes, self.long_serials = RoundedIds(), RoundedIds()
        self.is_cut_short = False
        self._is_whole = table.grid.separator == "lines"
        self._known: dict[Hashable, Any] = {}
        self._first_variants: dict[tuple[int, str], str] = {}
        self._first: dict[str, int] = {}
        self._meanings = set(table.positions)
        self._parts = [part for part in code_columns.PARTS if part in self._meanings]
        self._filled_parts = {
            table.section.title(part)
            for part in self._parts
            if table.samples(table.positions[part])
        }
        self._variants = [name for name in ("region", "platform") if name in self._meanings]
        self._names_products = bool(self._meanings & {"sku", "product", "value"})

        self._take_titles()
        for row in table:
            if split == "codes":
                for cell in row.cells:
                    is_list = isinstance(cell, str) and all(map(PLAIN.fullmatch, cell.split()))
                    for value in str(cell).split() if is_list else [cell]:
                        self._take(row, value)
            else:
                self._take(row, row["code"])
            if len(self.errors) > MAX_ERRORS:
                self.is_cut_short = True
                break

    def _take_titles(self) -> None:
        """Skip the rows above the header, but for those that look like the codes below it."""
        table = self.table
        shapes = {shape(str(cell)) for cell in table.samples(table.positions["code"])}
        for number, found in table.section.above:
            row = Row(number, found, table.section, table)
            if PLAIN.fullmatch(text := str(row["code"])) and shape(text) in shapes:
                self.doubts[len(self.codes)] = _text(row)
                self._take(row, text)
            else:
                self.skipped[number] = _text(row)

    def _take(self, row: Row, cell: Cell) -> None:
        at, text = len(self.codes), str(cell)
        is_plain = cell is text and PLAIN.fullmatch(text) is not None
        if not (is_plain or self._is_whole or self._may_be_code(row, cell)):
            return
        new, product_id = None, 0
        try:
            if self._split != "codes" and row.has_shifted:
                text = _text(row)
                self._refuse_shifted(row)
            new = self._code(row, cell, is_plain)
            if self._lookup:
                product_id = self._product(row, self._lookup)
                for meaning in self._variants:
                    self._see_variant(row, meaning, product_id)
                status = row["status"]
                if status and statuses.is_spent(row.section.title("status"), status):
                    self.doubts[at] = _text(row)
                if self._parts or not self._lookup.chosen:
                    self._refuse_if_at_odds(new, product_id)
        except RowError as error:
            self.errors[at] = str(error)
            if code_cells.is_spoiled(cell):
                self.spoiled.add(at)
        self.codes.append(new or NewCode(text[: MAX_CODE_LENGTH + 1]))
        self.numbers.append(row.number)
        self.product_ids.append(product_id)
        self.is_record.append(is_plain or any(row[meaning] for meaning in _ITS_OWN))

    def _may_be_code(self, row: Row, cell: Cell) -> bool:
        """Return whether a cell may be a code, or else note its row as one without."""
        text = str(cell)
        if code_cells.is_spoiled(cell):
            return True
        words = re.split(r"[\s:/]+", text) if self._split else [text]
        if not re.search("[0-9]", text) and any(map(code_columns.names_codes, words[:9])):
            return False  # A header, such as `serial:pin`, or one where files were joined.
        is_total = cells.is_total(cell) or row.is_total
        if has_substance(text) and not is_total:
            return True
        if self._split != "codes":
            self.skipped[row.number] = _text(row)
            if is_total or not has_substance(_text(row)) or sum(map(bool, row.cells)) > 1:
                self.without_code.add(row.number)
        return False

    def _refuse_shifted(self, row: Row) -> None:
        """Refuse a row in which a separator has cut a code short, or moved the cells after it."""
        if code_cells.is_spoiled(joined := ",".join(map(str, row.cells))):
            code_cells.code(joined)
        raise RowError(_("it has more cells than the others. Quote a cell with a separator."))

    def _code(self, row: Row, cell: Cell, is_plain: bool) -> NewCode:
        serial, parts = row["serial"], [(row.section.title(m), row[m]) for m in self._parts]
        if self._split not in (None, "codes", "whole") and (pair := code_cells.pair(cell)):
            cell, other = pair[::-1] if self._split == "serial-code" else pair
            if self._split == "code-pin":
                parts.insert(0, ("PIN", other))
            else:
                serial = other
        code = str(cell) if is_plain else code_cells.code(cell, is_whole_line=self._is_whole)
        self.long_codes.see(row.number, str(cell))
        for title, part in parts:
            if has_substance(str(part)) or code_cells.is_spoiled(part):
                label = title if self.table.header_row else "PIN"
                code = code_cells.code(code_parts.with_part(code, label, code_cells.code(part)))
            elif title in self._filled_parts:
                self.doubts[len(self.codes)] = _text(row)
        if not self._lookup:
            return NewCode(code)
        if serial:
            self.long_serials.see(row.number, str(serial))
        cost, expiry = row["cost"], row["expiry"]
        return NewCode(
            code,
            code_cells.serial(serial) if serial else None,
            self._once(code_cells.cost, row, cost, row["currency"]) if cost else None,
            self._once(code_cells.expiry, row, expiry) if expiry else None,
        )

    def _once(self, parse: Callable[[Row], T], row: Row, *key: Cell) -> T:
        """Parse cells only the first time. A file has few costs and few days, many times each."""
        section = row.section
        known = (parse, section.currency, section.header_currencies.get("cost"), key)
        if known not in self._known:
            if len(self._known) > 10_000:
                self._known.clear()
            self._known[known] = parse(row)
        found: T = self._known[known]
        return found

    def _product(self, row: Row, lookup: ProductLookup) -> int:
        if lookup.chosen and not self._names_products:
            return lookup.chosen.id
        sku, name, value = key = str(row["sku"]), str(row["product"]), str(row["value"])
        if key not in self._known:
            product = lookup.product_of(sku, name)
            is_named = lookup.named(sku) or (lookup.named(name) and not value)
            kind = product.sku if is_named else " ".join(filter(None, key))
            self._known[key] = product.id, kind
        product_id, kind = self._known[key]
        is_new_kind = kind and kind not in self.kinds and len(self.kinds) < 2
        if is_new_kind and not (row["code"] and is_sentence(str(row["code"]))):
            self.kinds[kind] = row.number
        return int(product_id)

    def _see_variant(self, row: Row, meaning: str, product_id: int) -> None:
        word = str(row[meaning]).casefold()
        if word and self._first_variants.setdefault((product_id, meaning), word) != word:
            self.other_variant = self.other_variant or (row.number, str(row[meaning]))

    def _refuse_if_at_odds(self, new: NewCode, product_id: int) -> None:
        """Refuse a code that an earlier row has with another PIN, or for another product."""
        at = self._first.setdefault(code_parts.main_part(new.code), len(self.codes))
        if at < len(self.codes) and (
            self.codes[at].code != new.code or self.product_ids[at] != product_id
        ):
            raise RowError(
                _(
                    "row %(number)s has the same code, with another PIN or product.",
                    number=self.numbers[at],
                )
            )


def _text(row: Row) -> str:
    return " ".join(str(cell) for cell in row.cells if cell)[:200]
