"""Defines the options of `paidonce audit --file`, and prints its report."""

import functools
import gc
import io
import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from decimal import ROUND_HALF_UP, Decimal
from typing import Any, BinaryIO

import click
from pydantic_core import to_json

from cli import table_options
from cli.options import print_json
from services.common import money
from services.common.refusals import Invalid
from services.export_audit.export_columns import COLUMNS
from services.export_audit.export_findings import Audit, Finding, Loss
from services.export_audit.order_export import Delivery, Export
from services.tables.table_choices import ENCODINGS, NO_COLUMN, Ambiguous, Choices
from services.tables.table_rows import Table

FINDINGS_SHOWN = 50
ROWS_SHOWN = 8

_REMARKS = {
    "header": "Repeated headers, left out",
    "title": "Titles that name a currency, left out",
    "total": "Rows of totals, left out",
    "called_off": "Failed, cancelled or unpaid rows, left out",
    "called_off_with_code": (
        "Failed or cancelled rows that show a code, left out (--status-column none counts them)"
    ),
    "no_code": "Rows without a code, left out",
    "refund": "Rows with a negative amount, left out as refunds",
    "paid_for": "Transactions on several rows that their quantity, products or total account for",
    "no_id": "Rows without a transaction id, checked only for their codes",
    "hidden_code": "Codes that the shop has masked, counted but not compared",
    "spaced_code": "Codes with spaces or slashes in them, each compared as one code",
    "error_cell": "Rows with a spreadsheet's error, such as #N/A, whose cell was read as empty",
}
_LOSS_VALUATIONS = {
    "price": "A lost code is worth its row's price.",
    "amount": "A lost code is worth its row's amount, divided among what the row bought.",
    "total": "A lost code is worth its order's total, divided among what the order bought.",
}


def options(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--file` and the options that say how to read it, which are passed on as `choices`."""

    @functools.wraps(command)
    def with_columns(choices: Choices, **given: Any) -> None:
        named = {meaning: name for meaning in COLUMNS if (name := given.pop(f"{meaning}_column"))}
        command(choices=choices.model_copy(update={"columns": choices.columns | named}), **given)

    decorated = table_options.table_options("id")(with_columns)
    for meaning, column in reversed(COLUMNS.items()):
        words = f"Which holds {column.label}."
        decorated = click.option(f"--{meaning}-column", metavar="NAME", help=words)(decorated)
    words = (
        "An export of orders to check for double deliveries; needs no server. Exit 2 if it cannot "
        f"be judged. A column's NAME is its header, its number from 1, or {NO_COLUMN}."
    )
    return click.option("--file", type=click.File("rb"), help=words)(decorated)


def run(file: BinaryIO, choices: Choices, as_json: bool) -> int:
    """Audit an export and print the report.

    Returns the exit status: 0 without findings, 1 with some, and 2 if the file cannot be judged.
    """
    gc.disable()  # Reading makes no cycles, and the search for them would take a fifth of the time.
    try:
        with ExitStack() as stack:
            if not file.seekable():
                pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, file)
            audit = Audit(Export(file, choices))
    except (Invalid, OSError) as error:
        hint = _hint(error) if isinstance(error, Ambiguous) else ""
        # A first row that names no column may be an order, with its code.
        if isinstance(error, Ambiguous) and any(shown.meaning for shown in error.reading.columns):
            for line in table_options.described(error.reading):
                click.echo(_printable(line), err=True)
        if as_json:
            print_json({"ok": False, "findings": [], "error": f"{error}{hint}"})
        click.echo(_printable(f"Error: {error}{hint}"), err=True)
        return 2
    return 1 if (_print_json if as_json else _print_text)(audit) else 0


def _hint(question: Ambiguous) -> str:
    """Name the options that may answer a question."""
    if not question.meaning:
        return f" {table_options.hint(question)}"
    hint, encoding = f" See --{question.meaning}-column.", question.reading.encoding
    if encoding and not encoding.startswith("utf"):
        hint += f" The text was read as {ENCODINGS[encoding]}; see --encoding."
    return hint


def _print_json(audit: Audit) -> int:
    """Print the report as JSON, and return the number of findings.

    Each finding is written on its own line as it comes, since there may be a million.
    """
    export, count = audit.export, 0
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(write_through=False)  # Also under PYTHONUNBUFFERED.
    sys.stdout.write('{\n  "findings": [')
    for count, finding in enumerate(audit.findings(), start=1):
        entry: dict[str, object] = {
            "kind": finding.kind,
            "transaction_id": finding.transaction_id or None,
            "deliveries": finding.deliveries,
            "expected": finding.expected,
            "rows": [row.row for row in finding.rows],
            "codes": finding.codes,
            "lost": _amounts(finding.lost),
            "unpriced": finding.lost.unpriced,
        }
        if finding.kind == "code_given_twice":
            entry["transaction_ids"] = [row.transaction or None for row in finding.rows]
        if len(export.sheets) > 1:
            entry["sheets"] = [export.sheets[row.sheet].grid.name for row in finding.rows]
        sys.stdout.write(f"{',' * (count > 1)}\n    {to_json(entry, ensure_ascii=True).decode()}")
    summary = {
        "ok": not count,
        "rows": export.rows,
        "lost": _amounts(audit.lost),
        "unpriced": audit.lost.unpriced,
        "sheets": list(map(_sheet_json, export.sheets)),
        "remarks": +export.remarks,
        "first_rows": export.first_rows,
        "assumed": list(_assumptions(export)),
    }
    sys.stdout.write(f"\n  ],{json.dumps(summary, indent=2).removeprefix('{')}\n")
    return count


def _sheet_json(table: Table) -> dict[str, object]:
    reading = table.reading()
    unread = (c for c in reading.columns if not c.meaning and (c.title or c.samples))
    return {
        "name": reading.sheet,
        "encoding": ENCODINGS.get(reading.encoding or ""),
        "header_row": reading.header_row,
        "columns": {meaning: table.section.title(meaning) for meaning in table.positions},
        "not_read": [column.title or f"Column {column.position + 1}" for column in unread],
        "remarks": reading.remarks,
    }


def _amounts(loss: Loss) -> list[dict[str, str | None]]:
    return [
        {"currency": currency or None, "amount": _rounded(amount, currency)}
        for currency, amount in loss.by_currency.items()
    ]


def _print_text(audit: Audit) -> int:
    export, lines, count = audit.export, [], 0
    for count, finding in enumerate(audit.findings(), start=1):
        if count <= FINDINGS_SHOWN:
            lines.append(_describe_finding(finding, export))
    if count > FINDINGS_SHOWN:
        lines.append(f"And {count - FINDINGS_SHOWN:,} more. --json lists them all.")
    lines += [""] * bool(count)
    for table in export.sheets:
        where = f' of sheet "{table.grid.name}"' if table.grid.name else ""
        lines.append(f"Header{where}: {f'row {table.header_row}' if table.header_row else 'none'}")
        lines += table_options.described(table.reading())
    lines += _assumptions(export)
    for why, words in _REMARKS.items():
        first = f", the first in row {export.first_rows[why]}" if why in export.first_rows else ""
        lines += [f"{words}: {export.remarks[why]:,}{first}."] if export.remarks[why] else []
    verdict = f"Lost: {_format_loss(audit.lost)}." if count else "No double delivery found."
    lines += ["", f"Rows: {export.rows:,}. Findings: {count:,}. {verdict}"]
    click.echo("\n".join(map(_printable, lines)))
    return count


def _describe_finding(finding: Finding, export: Export) -> str:
    def place(row: Delivery) -> str:
        return (
            f"{export.sheets[row.sheet].grid.name}!{row.row}" if export.sheets[1:] else str(row.row)
        )

    if finding.kind == "code_given_twice":
        to = _listed([row.transaction or "(no id)" for row in finding.rows])
        what = f"Code {finding.codes[0]}: given {finding.deliveries} times, to {to}"
    else:
        counts = f"{finding.deliveries} deliveries, {finding.expected} paid for"
        what = f"Transaction {finding.transaction_id}: {counts}"
        if finding.codes:
            what += f" ({_listed(list(finding.codes))})"
        if finding.kind == "same_code_again":
            what += ". The same code again, or a row exported twice"
    rows = _listed([place(row) for row in finding.rows])
    return f"{what}. Rows {rows}. Lost: {_format_loss(finding.lost)}."


def _assumptions(export: Export) -> Iterator[str]:
    meanings = {meaning for table in export.sheets for meaning in table.positions}
    if "code" not in meanings:
        yield "No column of codes: each row is a delivery, and no code was compared."
    what = "its quantity" if "quantity" in meanings else "one row"
    per_product = " of each product" if meanings & {"sku", "product"} else ""
    in_order = ", in one order" if "order" in meanings else ""
    yield f"A transaction pays for {what}{per_product}{in_order}."
    no_money = "No column of prices or amounts: the money lost is unknown."
    yield next(
        (words for meaning, words in _LOSS_VALUATIONS.items() if meaning in meanings), no_money
    )
    if export.needs_decimal_mark:
        yield "An amount such as 1.250 has two readings, and no value without --decimal-mark."
    first, read = export.sheets[0], {table.grid.name for table in export.sheets}
    for name in () if first.choices.sheet else first.sheets:
        if name not in read:
            why = "it is hidden, or lists no transaction ids with codes"
            yield f'Sheet "{name}" was not checked: {why}.'


def _listed(texts: list[str]) -> str:
    more = f" and {len(texts) - ROWS_SHOWN:,} more" if len(texts) > ROWS_SHOWN else ""
    return ", ".join(texts[:ROWS_SHOWN]) + more


def _format_loss(loss: Loss) -> str:
    parts = [
        f"{_rounded(amount, name)} {name}".strip() for name, amount in loss.by_currency.items()
    ]
    if loss.unpriced:
        parts.append(f"{loss.unpriced:,} of unknown value")
    return ", ".join(parts) or "nothing"


@functools.lru_cache(maxsize=10_000)
def _rounded(amount: Decimal, currency: str) -> str:
    places = money.decimal_places(currency)
    return f"{amount.quantize(Decimal(10) ** -(2 if places is None else places), ROUND_HALF_UP):f}"


def _printable(line: str) -> str:
    """Escape control characters, so that a cell cannot move the cursor or start a line."""
    return "".join(
        character if character.isprintable() else ascii(character)[1:-1] for character in line
    )
