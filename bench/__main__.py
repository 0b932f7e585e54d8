"""Runs the chosen parts of the benchmark, and prints their figures."""

import json
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import click

from bench import chart, comparison, delays, large_tasks, memory, scale, storage
from bench.channels import mail
from bench.figures import Figure, table
from bench.inbox import THREADS
from bench.market import market
from bench.plan import Plan
from bench.resting import dashboard, idle_cpu, tabs
from bench.selling import buyers, crowd, sales, storefront
from bench.shop import running_shop
from bench.suppliers import purchases
from bench.texting import campaign
from bench.waiting import Failure
from cli import logs

Stage = Callable[[Plan], AbstractContextManager[Any]]
Part = Callable[[Any, Plan], Iterator[Figure]]

# The parts of a stage share its installations, and run in this order.
STAGES: list[tuple[Stage, dict[str, Part]]] = [
    (
        comparison.set_up,
        {
            "buyers": buyers.buyers,
            "crowd": crowd.crowd,
            "intake": comparison.intake,
            "burst": comparison.burst,
            "sales": sales.sales,
            "copies": comparison.copies,
            "idle": delays.idle,
            "backlog": delays.backlog,
        },
    ),
    (scale.pair, {"scale": scale.scale}),
    (lambda _: market(), {"memory": memory.memory}),
    (lambda _: market(), {"storage": storage.storage}),
    (mail.set_up, {"mail": mail.mail}),
    (lambda _: running_shop(), {"storefront": storefront.storefront}),
    (lambda _: running_shop(), {"rest": idle_cpu.rest}),
    (lambda _: running_shop(), {"tabs": tabs.tabs}),
    (lambda _: running_shop(), {"dashboard": dashboard.dashboard}),
    (lambda _: running_shop(), {"suppliers": purchases.suppliers}),
    (lambda _: running_shop("--live"), {"campaign": campaign.campaign}),
    (
        lambda _: running_shop(),
        {
            "start": large_tasks.start,
            "import": large_tasks.imports,
            "sms": large_tasks.sms,
            "inbox": large_tasks.inbox,
            "statement": large_tasks.statement,
        },
    ),
]
NAMES = [name for _, parts in STAGES for name in parts]


def _measure(names: tuple[str, ...], plan: Plan) -> Iterator[Figure]:
    began = time.monotonic()
    for stage, parts in STAGES:
        if chosen := [name for name in parts if name in names]:
            with stage(plan) as prepared:
                for name in chosen:
                    click.echo(f"[{time.monotonic() - began:4.0f} s] {name}", err=True)
                    yield from parts[name](prepared, plan)


@click.command()
@click.option("--only", type=click.Choice(NAMES), multiple=True, help="A part. May be repeated.")
@click.option(
    "--size",
    default=1.0,
    type=click.FloatRange(0, min_open=True),
    help="Multiplies the counts of events, tenants and rows. The targets are for 1.",
)
@click.option("--runs", default=3, type=click.IntRange(1), help="Of each rate.")
@click.option(
    "--rounds",
    default=10,
    type=click.IntRange(1),
    help="Bursts; five times as many sets of copies; ten times as many single sales.",
)
@click.option("--threads", type=click.IntRange(2000), help="In the inbox, whatever the size.")
@click.option("--json", "as_json", is_flag=True)
@click.option(
    "--chart",
    "chart_file",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Write the comparison to this SVG file.",
)
def main(
    only: tuple[str, ...],
    size: float,
    runs: int,
    rounds: int,
    threads: int | None,
    as_json: bool,
    chart_file: Path | None,
) -> None:
    """Exits 1 if a target is missed, and 2 if a run went wrong."""
    if chart_file and not chart_file.parent.is_dir():
        raise click.UsageError(f"There is no folder {chart_file.parent} for the chart.")
    if chart_file and only and not {"buyers", "intake", "burst", "sales"} & set(only):
        raise click.UsageError("The chart needs one of the parts buyers, intake, burst and sales.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped.
    logs.configure("warning")
    plan = Plan(rounds, runs, size, threads or max(round(THREADS * size), 2000))
    figures: list[Figure] = []
    try:
        figures.extend(_measure(only or tuple(NAMES), plan))
    except Failure as failure:
        click.echo(f"Error: {failure}", err=True)
        sys.exit(2)
    finally:  # The parts that have ended have checked their books, so their figures stand.
        if as_json:
            click.echo(json.dumps([figure.as_json() for figure in figures], indent=2))
        elif figures:
            click.echo(f"{os.cpu_count()} cores, size {size:g}\n{table(figures)}")
        if chart_file and any(figure.side_by_side for figure in figures):
            chart_file.write_text(chart.svg(figures))
    sys.exit(1 if any(figure.met is False for figure in figures) else 0)


main()
