"""Implements the command behind `make chaos`."""

import asyncio
import secrets
import signal
import tempfile
from pathlib import Path

import click

from chaos import books, checks, installation, report, storm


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
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped.
    folder, progress = Path(tempfile.mkdtemp(prefix="paidonce-chaos-")), report.Progress()
    click.echo(f"Seed {seed}, in {folder}", err=True)
    with installation.running(installation.Installation(folder)) as running:
        record = asyncio.run(storm.run(running, seed, notifications, kills, progress.show))
        with running.connect() as database:
            kept = books.read(running, database)
        found = checks.differences(record, kept) + checks.of_the_audit(running)
    figures = {"seed": seed} | report.figures(record, kept) | {"seconds": progress.seconds}
    report.conclude(figures, found, folder, as_json=as_json)
