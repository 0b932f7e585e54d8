"""`paidonce codes` imports, lists and withdraws a tenant's stock."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import click
from rich.console import Console
from rich.progress import Progress

from cli import installation
from cli.options import json_option, print_json, tenant_option
from models import Batch, db
from providers.fields import storable
from services.catalogue import products
from services.common import money, shop_settings
from services.common.refusals import Invalid
from services.stock import batches, code_files, withdrawals
from services.tables import sheets
from tenants.scope import current_tenant

PREVIEW_ROWS = 5
ROWS_NAMED = 20


@click.group()
def codes() -> None:
    """Manage a tenant's stock."""


def _code_file_options(command: Callable[..., None]) -> Callable[..., None]:
    for parameter in (
        click.option(
            "--lines", is_flag=True, help="Every line is one code, whatever it looks like."
        ),
        click.option("--sheet", help="The sheet of a workbook that has several."),
        click.option("--column", help="The codes' column: its header, or its number from 1."),
        click.argument("file", type=click.File("rb")),
    ):
        command = parameter(command)
    return command


def _read(
    file: BinaryIO, column: str | None, sheet: str | None, lines: bool
) -> code_files.CodeFile:
    if column and not column.strip("0"):
        raise click.BadParameter("columns are numbered from 1", param_hint="--column")
    language = shop_settings.current().language
    db.session.commit()  # No transaction stays open while the file is read.
    data, currency = file.read(sheets.MAX_BYTES + 1), current_tenant().currency
    try:
        return code_files.read(
            data, currency, column=column, sheet=sheet, whole_lines=lines, language=language
        )
    except sheets.AmbiguousFile as unclear:
        flags = " or ".join(f"--{choice}" for choice in unclear.choices)
        raise Invalid(f"{unclear} See {flags}." if flags else str(unclear)) from None


@codes.command("import")
@tenant_option
@click.option("--sku", required=True)
@_code_file_options
@click.option("--preview", is_flag=True, help="Show what would be added, and add nothing.")
@json_option
def import_file(
    slug: str,
    sku: str,
    file: BinaryIO,
    column: str | None,
    sheet: str | None,
    lines: bool,
    preview: bool,
    as_json: bool,
) -> None:
    """Add the codes of a TXT, CSV or XLSX file (- for standard input): all of them, or none."""
    console = Console(stderr=True)
    progress = Progress(console=console, transient=True, disable=not console.is_terminal)
    with installation.opened_as(slug), progress:
        product = products.get(sku)
        task = progress.add_task("Reading", total=None)
        found = _read(file, column, sheet, lines)
        progress.update(task, description="Adding", total=len(found.codes))
        source = storable(Path(file.name).name)
        batch = batches.add(product, found.codes, source, lambda done: progress.advance(task, done))
        if not preview:
            db.session.commit()
        counts = {"added": batch.added, "duplicates": batch.duplicates, "expired": batch.expired}
        report = _report(found, batch, preview)

    if as_json:
        rows = {"skipped_rows": found.skipped_rows, "unusual_rows": found.unusual_rows}
        print_json({**counts, "batch": None if preview else batch.id, **rows})
    else:
        click.echo("\n".join(report))


def _report(found: code_files.CodeFile, batch: Batch, preview: bool) -> list[str]:
    lines = [
        "Columns: " + ", ".join(f"{name} in {at + 1}" for name, at in found.columns.items()) + "."
    ]
    for what, rows in (
        ("Rows without a code", found.skipped_rows),
        ("Rows whose code is shaped unlike the others", found.unusual_rows),
    ):
        if rows:
            more = f" and {len(rows) - ROWS_NAMED} more" if len(rows) > ROWS_NAMED else ""
            lines.append(f"{what}: {', '.join(map(str, rows[:ROWS_NAMED]))}{more}.")
    for new in found.codes[:PREVIEW_ROWS] if preview else []:
        cells = (new.code, new.serial, new.cost and money.with_currency(new.cost), new.expires_on)
        lines.append("  " + "  ".join(str(cell) for cell in cells if cell is not None))
    added = f"Would add {batch.added}" if preview else f"Added {batch.added} as batch {batch.id}"
    return [*lines, f"{added}. Duplicates: {batch.duplicates}. Already expired: {batch.expired}."]


@codes.command("batches")
@tenant_option
@json_option
def list_batches(slug: str, as_json: bool) -> None:
    """List the batches that stock came in."""
    with installation.opened_as(slug):
        rows = batches.overview()
    if as_json:
        print_json([row._asdict() for row in rows])
        return
    for row in rows:
        state = "withdrawn" if row.withdrawn_at else f"{row.in_stock} of {row.added} in stock"
        click.echo(f"{row.id}  {row.added_at:%Y-%m-%d}  {row.sku}  {state}  {row.source}")


@codes.command()
@tenant_option
@click.argument("batch")
@json_option
def withdraw(slug: str, batch: str, as_json: bool) -> None:
    """Take a batch's unsold codes off sale."""
    with installation.opened_as(slug):
        withdrawn, kept = batches.withdraw(batch)
        db.session.commit()
    if as_json:
        print_json({"withdrawn": withdrawn, "sold_or_reserved": kept})
    else:
        click.echo(f"Withdrew {withdrawn}. Sold or reserved, and left with their orders: {kept}.")


@codes.command("withdraw-file")
@tenant_option
@_code_file_options
@json_option
def withdraw_file(
    slug: str, file: BinaryIO, column: str | None, sheet: str | None, lines: bool, as_json: bool
) -> None:
    """Take the codes that a file lists off sale as sold, whichever product they belong to."""
    with installation.opened_as(slug):
        found = _read(file, column, sheet, lines)
        done, unknown = withdrawals.withdraw_listed([new.code for new in found.codes])
        db.session.commit()
    if as_json:
        print_json({**done._asdict(), "unknown": unknown, "skipped_rows": found.skipped_rows})
    else:
        summary, skipped = _withdrawal_summary(done), len(found.skipped_rows)
        click.echo(f"{summary} Never in stock: {unknown}. Rows without a code: {skipped}.")


@codes.command("withdraw-next")
@tenant_option
@click.option("--sku", required=True)
@click.argument("count", type=click.IntRange(1, 10**9))
@json_option
def withdraw_next(slug: str, sku: str, count: int, as_json: bool) -> None:
    """Take the COUNT codes that would be sold next off sale, as sold."""
    with installation.opened_as(slug):
        done = withdrawals.withdraw_next(products.get(sku), count)
        db.session.commit()
    if as_json:
        print_json(done._asdict())
    else:
        click.echo(_withdrawal_summary(done))


@codes.command("put-back")
@tenant_option
@_code_file_options
@json_option
def put_back(
    slug: str, file: BinaryIO, column: str | None, sheet: str | None, lines: bool, as_json: bool
) -> None:
    """Put codes that were withdrawn as sold back on sale. List only those known to be unused."""
    with installation.opened_as(slug):
        found = _read(file, column, sheet, lines)
        on_sale = withdrawals.put_back([new.code for new in found.codes])
        db.session.commit()
    if as_json:
        print_json({"on_sale": on_sale, "skipped_rows": found.skipped_rows})
    else:
        click.echo(f"On sale again: {on_sale}. Rows without a code: {len(found.skipped_rows)}.")


def _withdrawal_summary(done: withdrawals.Withdrawal) -> str:
    return f"Withdrew {done.withdrawn}. Reserved, and left with their orders: {done.reserved}."
