"""`paidonce codes` imports, lists and withdraws a tenant's stock."""

import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, get_args

import click

from cli import installation, table_options
from cli.options import json_option, print_json, tenant_option
from models import Batch, db
from providers.fields import storable
from services.catalogue import products
from services.common import money, shop_settings
from services.common.refusals import Invalid
from services.stock import batches, code_files, withdrawals
from services.stock.batches import Counts
from services.stock.code_choices import CodeChoices, CodeQuestion, Extras, Split
from services.stock.code_products import ProductLookup
from services.tables import table_reader
from services.tables.table_choices import Ambiguous, Choices
from tenants.scope import current_tenant

PREVIEW_ROWS = 5


@click.group()
def codes() -> None:
    """Manage a tenant's stock."""


def _code_file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the file and the options for reading it, which are passed on as `choices`."""

    @click.argument("file", type=click.File("rb"))
    @table_options.table_options("code")
    @click.option("--lines", is_flag=True, help="Every line is one code, whatever it looks like.")
    @click.option(
        "--split", type=click.Choice(get_args(Split)), help="What a line of several values holds."
    )
    @click.option("--exact-numbers", is_flag=True, help="Long numbers really end in zeros.")
    @functools.wraps(command)
    def with_choices(
        choices: Choices, lines: bool, split: Split | None, exact_numbers: bool, **others: Any
    ) -> None:
        choices.separator = "lines" if lines else choices.separator
        chosen = CodeChoices(table=choices, split=split, exact_numbers=exact_numbers)
        command(choices=chosen, **others)

    return with_choices


def _read(
    file: BinaryIO, choices: CodeChoices, lookup: ProductLookup | None = None
) -> code_files.CodeFile:
    def recall(titles: Sequence[str]) -> Choices | None:
        earlier = code_files.SAVED_CHOICES.recall(titles)
        db.session.commit()
        return earlier

    data, currency = file.read(table_reader.MAX_BYTES + 1), current_tenant().currency
    # No transaction stays open while the file is read, so what the reader needs is loaded now.
    _settings = shop_settings.current()
    db.session.commit()
    try:
        return code_files.read(data, currency, lookup, choices, recall)
    except CodeQuestion as question:
        values = f" {'|'.join(get_args(Split))}" if question.answer == "split" else ""
        option = f"--{question.answer.replace('_', '-')}{values}"
        raise Invalid(f"{question} Answer with {option}.") from None
    except Ambiguous as question:
        others = ""
        if question.meaning == "code" and not question.reading.header_row:
            others = " See also --lines and --split."
        elif question.meaning == "sku" and lookup and not lookup.chosen:
            others = " See also --sku."
        raise Invalid(f"{question} {table_options.hint(question)}{others}") from None


def _listed(file: BinaryIO, choices: CodeChoices) -> tuple[list[str], list[int]]:
    """Return the codes that a file lists, however unusual, and its rows without a code."""
    found = _read(file, choices)
    listed = found.stock.with_confirmed(Extras(unusual=True)).values()
    return [new.code for codes in listed for new in codes], found.skipped_rows


@codes.command("import")
@tenant_option
@click.option("--sku", help="The product. Without it, the file's SKU column names each row's.")
@_code_file_options
@click.option("--one-product", is_flag=True, help="The codes are one product, despite the titles.")
@click.option("--add-row", "rows", type=int, multiple=True, help="Add this row that was held back.")
@click.option("--add-unusual", is_flag=True, help="Add all the unusual rows that were held back.")
@click.option("--add-withdrawn", is_flag=True, help="Add this product's withdrawn codes again.")
@click.option("--preview", is_flag=True, help="Show what would be added, and add nothing.")
@json_option
def import_file(
    slug: str,
    sku: str | None,
    file: BinaryIO,
    choices: CodeChoices,
    one_product: bool,
    rows: tuple[int, ...],
    add_unusual: bool,
    add_withdrawn: bool,
    preview: bool,
    as_json: bool,
) -> None:
    """Add the codes of a file (- for standard input). A file with an error adds nothing."""
    from rich.console import Console
    from rich.progress import Progress

    choices.one_product = one_product
    extras = Extras(rows=set(rows), unusual=add_unusual)
    console = Console(stderr=True)
    progress = Progress(console=console, transient=True, disable=not console.is_terminal)
    with installation.opened_as(slug), progress:
        lookup = ProductLookup.of_the_shop(None if sku is None else products.get(sku).id)
        task = progress.add_task("Reading", total=None)
        found = _read(file, choices, lookup)
        if unknown := extras.rows - {held.row for held in found.stock.held}:
            raise Invalid(f"Row {min(unknown)} is not among the rows that are held back.")
        by_product = found.stock.with_confirmed(extras)
        progress.update(task, description="Adding", total=sum(map(len, by_product.values())))
        added = {
            lookup.items[product_id].sku: batches.add(
                products.by_id(product_id),
                new_codes,
                storable(Path(file.name).name),
                lambda done: progress.advance(task, done),
                withdrawn="add" if add_withdrawn else "move",
            )
            for product_id, new_codes in by_product.items()
        }
        if not preview:
            db.session.commit()
        found.skipped_rows = [row for row in found.skipped_rows if row not in rows]
        found.unusual_rows = [row for row in found.unusual_rows if not (add_unusual or row in rows)]
        progress.stop()
        if as_json:
            print_json(_as_json(found, added, preview))
            for warning in _left_out(found, added):
                click.echo(warning, err=True)
        else:
            click.echo("\n".join(_report(found, added, preview)))


def _as_json(found: code_files.CodeFile, added: dict[str, Batch], preview: bool) -> dict[str, Any]:
    each = [
        {"sku": sku, "batch": None if preview else batch.id, **Counts.total([batch])._asdict()}
        for sku, batch in added.items()
    ]
    return {
        **Counts.total(list(added.values()))._asdict(),
        "batch": each[0]["batch"] if len(each) == 1 else None,
        "batches": each,
        "skipped_rows": found.skipped_rows,
        "unusual_rows": found.unusual_rows,
        "remarks": found.reading.remarks,
    }


def _report(found: code_files.CodeFile, added: dict[str, Batch], preview: bool) -> Iterator[str]:
    yield from table_options.described(found.reading)
    for new in found.codes[:PREVIEW_ROWS] if preview else []:
        cells = (new.code, new.serial, new.cost and money.with_currency(new.cost), new.expires_on)
        yield "  " + "  ".join(str(cell) for cell in cells if cell is not None)
    for sku, batch in added.items():
        what = f"Would add {batch.added}" if preview else f"Added {batch.added} as batch {batch.id}"
        yield f"{sku}: {what}. Duplicates: {batch.duplicates}. Already expired: {batch.expired}."
    if not added:
        yield "Nothing was added."
    yield from _left_out(found, added)


def _left_out(found: code_files.CodeFile, added: dict[str, Batch]) -> Iterator[str]:
    """Say what was not added, and how to add it."""
    if found.skipped_rows:
        rows = table_reader.first_few(found.skipped_rows)
        yield f"Rows without a code: {rows}. If one is a code, repeat with --add-row NUMBER."
    if found.unusual_rows:
        rows = table_reader.first_few(found.unusual_rows)
        yield f"Rows held back and NOT added, as unlike the other codes or marked as used: {rows}."
        yield "If they are codes to sell, repeat with --add-row NUMBER or --add-unusual."
    if withdrawn := sum(batch.withdrawn for batch in added.values()):
        yield f"Withdrawn earlier and NOT added: {withdrawn}. --add-withdrawn adds them again."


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
def withdraw_file(slug: str, file: BinaryIO, choices: CodeChoices, as_json: bool) -> None:
    """Take the codes that a file lists off sale as sold, whichever product they belong to."""
    with installation.opened_as(slug):
        listed, skipped = _listed(file, choices)
        done, unknown = withdrawals.withdraw_listed(listed)
        db.session.commit()
    if as_json:
        print_json({**done._asdict(), "unknown": unknown, "skipped_rows": skipped})
    else:
        summary = _withdrawal_summary(done)
        click.echo(f"{summary} Never in stock: {unknown}. Rows without a code: {len(skipped)}.")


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
def put_back(slug: str, file: BinaryIO, choices: CodeChoices, as_json: bool) -> None:
    """Put codes that were withdrawn as sold back on sale. List only those known to be unused."""
    with installation.opened_as(slug):
        listed, skipped = _listed(file, choices)
        on_sale = withdrawals.put_back(listed)
        db.session.commit()
    if as_json:
        print_json({"on_sale": on_sale, "skipped_rows": skipped})
    else:
        click.echo(f"On sale again: {on_sale}. Rows without a code: {len(skipped)}.")


def _withdrawal_summary(done: withdrawals.Withdrawal) -> str:
    return f"Withdrew {done.withdrawn}. Reserved, and left with their orders: {done.reserved}."
