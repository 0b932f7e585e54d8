"""Implements the command behind `make chaos`."""

import asyncio
import json
import secrets
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import click

from chaos import books, checks, installation, report, storm

DIFFERENCES_SHOWN = 30
LOGGED_EVERY_SECONDS = 10


class _Progress:
    """One line that rewrites itself on a terminal. Elsewhere, a line now and then."""

    def __init__(self) -> None:
        self._began, self._logged_at = time.monotonic(), 0

    @property
    def seconds(self) -> int:
        return round(time.monotonic() - self._began)

    def show(self, line: str) -> None:
        if sys.stderr.isatty():
            click.echo(f"\x1b[K{self.seconds} s: {line}\r", nl=False, err=True)
        elif self.seconds >= self._logged_at + LOGGED_EVERY_SECONDS:
            self._logged_at = self.seconds
            click.echo(f"{self.seconds} s: {line}", err=True)


def _print_table(figures: dict[str, int], found: list[checks.Difference]) -> None:
    click.echo()
    for name, figure in figures.items():
        click.echo(f"{name.replace('_', ' '):<40}{figure:>12,}")
    for kind, count in Counter(difference.kind for difference in found).items():
        click.echo(f"{f'DIFFERENCES: {kind}':<40}{count:>12,}")
    for kind, detail in found[:DIFFERENCES_SHOWN]:
        click.echo(f"{kind}: {detail}")
    if not found:
        click.echo("Nothing lost, nothing doubled, no CRM write before its ledger; a clean audit.")


@click.command()
@click.option(
    "--seed",
    type=int,
    default=lambda: secrets.randbelow(1000),
    help="Fixes what is sent and whom each kill hits, not the timing.  [default: random]",
)
@click.option(
    "--notifications",
    type=click.IntRange(1),
    default=100_000,
    show_default=True,
    help="At least so many requests get a 200. Repeats count.",
)
@click.option("--kills", type=click.IntRange(0), default=200, show_default=True)
@click.option("--json", "as_json", is_flag=True)
def main(seed: int, notifications: int, kills: int, as_json: bool) -> None:
    """Kill a private installation's processes under load, then check its books against a model."""
    folder, progress = Path(tempfile.mkdtemp(prefix="paidonce-chaos-")), _Progress()
    click.echo(f"Seed {seed}, in {folder}", err=True)
    with installation.running(folder) as running:
        record = asyncio.run(storm.run(running, seed, notifications, kills, progress.show))
        with running.connect() as database:
            kept = books.read(running, database)
        found = checks.differences(record, kept)
        found += [
            checks.Difference("audit", str(row)) for row in running.command("audit")["findings"]
        ]

    figures = report.figures(record, kept) | {"seconds": progress.seconds}
    if as_json:
        result: dict[str, object] = {"ok": not found, "seed": seed, **figures}
        result["differences"] = [difference._asdict() for difference in found]
        result["folder"] = str(folder) if found else None
        click.echo(json.dumps(result, indent=2))
    else:
        _print_table(figures, found)
    if found:
        click.echo(f"The data and the log are kept in {folder}.", err=True)
        sys.exit(1)
    shutil.rmtree(folder)
