"""`paidonce usage` reports each tenant's usage in a month, for billing."""

from dataclasses import asdict
from decimal import Decimal
from pathlib import Path

import click

from cli import installation
from cli.options import json_option, print_json
from services.common.refusals import Invalid
from services.tables import exports
from services.tenancy import operators, usage
from tenants.scope import tenant_scope

_WRITERS = {".csv": exports.plain_csv, ".xlsx": exports.xlsx}
_TEXT_COLUMNS = ("slug", "mode", "currency")
_NUMBER_COLUMNS = ("orders", "net_sales", "sms_sales", "segments_out", "segments_in", "events")


@click.command("usage")
@click.option("--month", "name", metavar="YYYY-MM", help="In UTC. By default, the running one.")
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the sheet to this .csv or .xlsx file.",
)
@json_option
def usage_command(name: str | None, output: Path | None, as_json: bool) -> None:
    """Show each tenant's sales, SMS segments and events in a month."""
    if output and as_json:
        raise click.UsageError("Give --output or --json, not both.")
    if output and output.suffix.lower() not in _WRITERS:
        raise click.UsageError("The name of the --output file must end in .csv or .xlsx.")
    try:
        month = usage.Month.named(name)
    except Invalid as error:
        raise click.UsageError(str(error)) from None
    with installation.opened(), tenant_scope(operators.operator_tenant()):
        title = f"{month} (UTC){'' if month.is_over else ', not over yet'}"
        if output:
            output.write_bytes(b"".join(_WRITERS[output.suffix.lower()](usage.table(month))))
            click.echo(f"Wrote {output}: usage in {title}.")
            return
        rows = list(map(_as_row, usage.for_month(month)))
    if as_json:
        print_json({"month": str(month), "complete": month.is_over, "tenants": rows})
    else:
        click.echo(f"Usage in {title}")
        _print_columns(rows)


def _as_row(tenant_usage: usage.Usage) -> dict[str, object]:
    return {
        name: f"{value:f}" if isinstance(value, Decimal) else value
        for name, value in asdict(tenant_usage).items()
    }


def _print_columns(rows: list[dict[str, object]]) -> None:
    columns = []
    for name in (*_TEXT_COLUMNS, *_NUMBER_COLUMNS):
        cells = [name, *(str(row[name]) for row in rows)]
        width, pad = max(map(len, cells)), str.ljust if name in _TEXT_COLUMNS else str.rjust
        columns.append([pad(cell, width) for cell in cells])
    for line in zip(*columns, strict=True):
        click.echo("  ".join(line))
