"""Reads a supplier's file of codes. Either every code is read exactly, or the file is refused."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from providers.fields import storable
from services.common.i18n import _
from services.stock import code_cells, code_columns, code_heuristics
from services.stock.batches import NewCode
from services.stock.code_choices import BadRows, CodeChoices, CodeQuestion, Extras, Split
from services.stock.code_heuristics import Verdict, is_marked, shape
from services.stock.code_products import ProductLookup
from services.stock.code_rows import CodeRows
from services.tables import grids, table_reader
from services.tables.saved_choices import SavedChoices
from services.tables.table_choices import Reading, in_row
from services.tables.table_reader import Recall
from services.tables.table_rows import Table

SAVED_CHOICES = SavedChoices("codes")
MAX_ERRORS_NAMED = 10
MAX_EXCERPTS = 50

_NO_PRODUCTS = ProductLookup([], None)


class Held(NamedTuple):
    """A line that is added only if someone confirms that it is a code."""

    row: int
    is_unusual: bool
    """False for a title or a remark."""
    product_id: int
    code: NewCode


@dataclass
class Stock:
    """What a file would add."""

    by_product: dict[int, list[NewCode]]
    held: list[Held]

    def with_confirmed(self, extras: Extras) -> dict[int, list[NewCode]]:
        """Return the codes by their product's id, with the lines that were confirmed."""
        confirmed = defaultdict(list)
        for held in self.held:
            if held.row in extras.rows or (extras.unusual and held.is_unusual):
                confirmed[held.product_id].append(held.code)
        return self.by_product | {
            product_id: self.by_product.get(product_id, []) + codes
            for product_id, codes in confirmed.items()
        }


@dataclass
class CodeFile:
    reading: Reading
    stock: Stock
    skipped_rows: list[int]
    """Titles, totals and other rows without a code; not the header, and not empty rows."""
    unusual_rows: list[int]
    """Rows that are held back, though they could be codes."""
    excerpts: dict[int, str]
    """What the first few rows of both kinds say."""

    @property
    def codes(self) -> list[NewCode]:
        return [new for codes in self.stock.by_product.values() for new in codes]


def read(
    source: bytes,
    currency: str,
    lookup: ProductLookup | None = None,
    choices: CodeChoices | None = None,
    recall: Recall | None = None,
) -> CodeFile:
    """Read a file's codes. Without a `lookup`, they are only listed, and nothing else is read."""
    choices = choices or CodeChoices()
    table = _open(source, currency, lookup, choices, recall)
    is_whole = table.grid.separator == "lines"
    split = None if is_whole else choices.split or _obvious_split(table)
    if split == "codes":
        table.remarks.append(_("Every value in every column is read as a code."))
    else:
        code_columns.choose_code_column(table, lookup or _NO_PRODUCTS)
        if lookup:
            code_columns.ask_about_the_rest(table, lookup)
            if not (lookup.chosen or table.positions.keys() & {"sku", "product"}):
                message = _("No column of SKUs was found. Choose one, or choose the product.")
                raise table.question(message, "column", "sku")
    if not (split or is_whole):
        _ask_if_lines_have_several_values(table)

    rows = CodeRows(table, lookup, split)
    if lookup:
        table.refuse_other_units()
    texts = [new.code for new in rows.codes]
    verdict = Verdict() if is_whole else code_heuristics.judge(texts, rows.is_record)
    verdict.unusual |= rows.doubts.keys() - verdict.remarks
    _refuse_errors(rows, verdict)
    if not (is_whole or split in ("codes", "whole")):
        _ask_if_lines_are_pairs(rows, verdict)
    if not (is_whole or choices.exact_numbers):
        _ask_if_rounded(rows)
    if lookup and lookup.chosen and not (is_whole or choices.one_product):
        _ask_if_several_products(rows, verdict)
        _ask_if_titled_otherwise(rows, verdict, lookup)
    if rows.other_variant and not choices.one_product:
        raise _several_products(rows, *rows.other_variant)
    return _file(rows, verdict)


def _open(
    source: bytes,
    currency: str,
    lookup: ProductLookup | None,
    choices: CodeChoices,
    recall: Recall | None,
) -> Table:
    chosen, fitting = choices.table, []
    is_whole = chosen.separator == "lines" and not grids.is_workbook(source)
    if is_whole or choices.split == "codes":
        header_row = (chosen.header_row or 0) if is_whole else chosen.header_row
        chosen = chosen.model_copy(update={"header": None, "header_row": header_row})

    def guess(table: Table) -> dict[str, int]:
        texts = (str(cell) for _number, found in table.head for cell in found if cell)
        if not all(code_heuristics.has_words(text) and not text.isupper() for text in texts):
            fitting.append(table)
        elif table.grid.name and not chosen.sheet:
            return {}  # A sheet of notes.
        if not chosen.columns and (is_whole or choices.split == "codes" or _is_one_row(table)):
            return {"code": 0}
        return code_columns.guess(table, lookup or _NO_PRODUCTS)

    table = table_reader.read_table(
        source,
        code_columns.COLUMNS,
        chosen,
        currency=currency,
        recall=recall,
        without_header=guess,
        no_header=_(
            "No header says which column holds the codes. "
            "Choose the column, or read each whole line as a code."
        ),
        hidden_rows=lookup is None,
    )
    if others := [other for other in fitting if other is not table]:
        raise table.which_sheet(others)
    return table


def _side_by_side(table: Table) -> Iterator[list[str]]:
    """Yield, for each of the first rows that is not words, its values if they all look alike."""
    for number, found in table.head:
        values = [value for cell in found for value in str(cell).split()]
        if number > table.header_row and any(map(code_heuristics.PLAIN.fullmatch, values)):
            is_alike = len(set(map(shape, values))) == 1
            if is_alike or not code_heuristics.has_words(" ".join(values)):
                yield values if is_alike else []


def _is_one_row(table: Table) -> bool:
    """Return whether the codes are the cells of one row, as in `A, B, C`."""
    lines = list(_side_by_side(table))
    has_cells = any(len(found) >= 3 for _number, found in table.head)
    return len(lines) == 1 and len(lines[0]) >= 3 and has_cells


def _obvious_split(table: Table) -> Split | None:
    is_plain_list = table.positions == {"code": 0} and not any(table.section.titles[1:])
    return "codes" if is_plain_list and not table.choices.columns and _is_one_row(table) else None


def _ask_if_lines_have_several_values(table: Table) -> None:
    at = table.positions["code"]
    body = (line for line in table.head if line[0] > table.header_row and at < len(line[1]))
    texts = ((number, str(found[at])) for number, found in body)
    lines = [(number, text) for number, text in texts if re.search("[0-9]", text)]
    several = [
        number
        for number, text in lines
        if not is_marked(text) and (code_cells.pair(text) or _are_codes(text.split()))
    ]
    if several and len(several) * 2 >= len(lines):
        message = _(
            "the line has several values. Say whether they are a serial and a code, "
            "a code and its PIN, several codes, or one code as a whole."
        )
        raise CodeQuestion(in_row(several[0], message), "split", table.reading())


def _are_codes(values: list[str]) -> bool:
    return len(values) > 1 and all(map(code_heuristics.PLAIN.fullmatch, values))


def _refuse_errors(rows: CodeRows, verdict: Verdict) -> None:
    """Refuse the file if a row that may be a code has an error."""
    held = verdict.held
    places = range(len(rows.codes))
    first = next((at for at in places if at not in held), 0)
    last = next((at for at in reversed(places) if at not in held), 0)

    def is_title(at: int) -> bool:
        """Return whether a line is a title. A date among the codes is a spoiled code instead."""
        is_above = at < first and not rows.table.header_row
        is_apart = at > last and rows.numbers[at] - rows.numbers[last] > at - last
        return at in verdict.remarks and (at not in rows.spoiled or is_above or is_apart)

    errors = {at: why for at, why in rows.errors.items() if rows.is_cut_short or not is_title(at)}
    mark = _("a number or a label stands before the code, or it has a bullet or markup. Remove it.")
    errors = dict.fromkeys(sorted(verdict.marked)[: MAX_ERRORS_NAMED + 1], mark) | errors
    if not errors:
        return
    named = [in_row(rows.numbers[at], errors[at]) for at in sorted(errors)[:MAX_ERRORS_NAMED]]
    more = [_("There may be more.")] * (len(errors) > MAX_ERRORS_NAMED)
    message, reading = "\n".join([_("Nothing was added."), *named, *more]), rows.table.reading()
    if "day_first" in reading.offers and reading.choices.day_first is None:
        raise rows.table.question(message, "day_first")
    if "decimal_mark" in reading.offers and reading.choices.decimal_mark is None:
        raise rows.table.question(message, "decimal_mark")
    raise BadRows(message, reading)


def _ask_if_lines_are_pairs(rows: CodeRows, verdict: Verdict) -> None:
    first = [at for at in range(min(len(rows.codes), 200)) if at not in verdict.remarks]
    if code_heuristics.are_pairs([rows.codes[at].code for at in first]):
        message = _(
            "two kinds of lines take turns, like a serial and its code. "
            "Put each pair on one line, or say that each line is one code as a whole."
        )
        raise CodeQuestion(in_row(rows.numbers[first[0]], message), "split", rows.table.reading())


def _ask_if_rounded(rows: CodeRows) -> None:
    for numbers in (rows.long_codes, rows.long_serials):
        if numbers.look_rounded():
            message = code_cells.with_advice(
                _("this column's long numbers all end in 0, as if a spreadsheet had rounded them.")
            )
            reading = rows.table.reading()
            raise CodeQuestion(in_row(numbers.first_row, message), "exact_numbers", reading)


def _ask_if_several_products(rows: CodeRows, verdict: Verdict) -> None:
    """Ask if a column names several products, or a title stands between the codes."""
    kinds = [(number, kind) for kind, number in rows.kinds.items()]
    if not kinds:
        held = verdict.held
        numbers = [number for at, number in enumerate(rows.numbers) if at not in held] or [0]
        titles = _titles(rows, verdict)
        above = [text for number, text in sorted(titles.items()) if number < numbers[0]][-20:]
        kinds = [(0, above[-1] if above else "")] + [
            (number, text)
            for number, text in sorted(titles.items())
            if numbers[0] < number < numbers[-1]
            and number not in rows.without_code
            and code_heuristics.starts_another_product(text, above)
        ]
    if len(kinds) > 1:
        raise _several_products(rows, *kinds[1])


def _several_products(rows: CodeRows, number: int, name: str) -> CodeQuestion:
    message = _(
        "the list seems to hold two products or more, since “%(name)s” begins here. "
        "Import each by itself, or say that all are one product.",
        name=name[:60],
    )
    return CodeQuestion(in_row(number, message), "one_product", rows.table.reading())


def _ask_if_titled_otherwise(rows: CodeRows, verdict: Verdict, lookup: ProductLookup) -> None:
    """Ask if a title is the name or the SKU of another product than the chosen one."""
    for number, text in sorted(_titles(rows, verdict).items()):
        other = None if code_heuristics.is_figure(text) else lookup.named(text.rstrip(":"))
        if other and other != lookup.chosen:
            message = _(
                "the title names another of your products, %(sku)s. "
                "Import the file for that one, or say that all are the one that you chose.",
                sku=other.sku,
            )
            raise CodeQuestion(in_row(number, message), "one_product", rows.table.reading())


def _titles(rows: CodeRows, verdict: Verdict) -> dict[int, str]:
    """Return, by their number, the rows that may be titles."""
    held = verdict.held
    return rows.skipped | {
        rows.numbers[at]: rows.codes[at].code
        for at in held
        if at in verdict.remarks or _is_title_like(rows, at, held)
    }


def _is_title_like(rows: CodeRows, at: int, held: set[int]) -> bool:
    """Return whether an unusual line has a name, and follows an empty one or is like the first."""
    text = rows.codes[at].code
    is_like_first = 0 in held and text[:4] == rows.codes[0].code[:4]
    stands_apart = is_like_first or rows.numbers[at] > rows.numbers[at - 1] + 1
    has_name = re.search(r"(^|[\W_])[^\W\d]{4,}([-_ ]|[0-9]{1,4}$)", text)
    return stands_apart and bool(has_name) and not is_marked(text) and at not in rows.doubts


def _file(rows: CodeRows, verdict: Verdict) -> CodeFile:
    by_product: dict[int, list[NewCode]] = defaultdict(list)
    held, skipped, unusual = [], dict(rows.skipped), dict[int, str]()
    doubted = verdict.held
    for at, (new, product_id) in enumerate(zip(rows.codes, rows.product_ids, strict=True)):
        if at not in doubted:
            by_product[product_id].append(new)
            continue
        number, is_unusual = rows.numbers[at], at in verdict.unusual
        (unusual if is_unusual else skipped)[number] = rows.doubts.get(at) or new.code
        if at not in rows.errors:
            held.append(Held(number, is_unusual, product_id, new))
    if not by_product and not unusual:
        raise BadRows(_("The file holds no codes."), rows.table.reading())
    if "expiry" not in rows.table.positions:
        rows.table.remarks += [
            _(
                "Row %(number)s seems to state an expiry, but only a column's is read.",
                number=number,
            )
            for number, text in (skipped | unusual).items()
            if code_columns.speaks_of_expiry(text) and re.search("[0-9]", text)
        ]
    excerpts = {
        number: storable(texts[number][:80])
        for texts in (skipped, unusual)
        for number in sorted(texts)[:MAX_EXCERPTS]
    }
    stock = Stock(dict(by_product), held)
    return CodeFile(rows.table.reading(), stock, sorted(skipped), sorted(unusual), excerpts)
