import json
import os
import statistics
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import click
import psycopg

from bench.code_files import write_code_files
from bench.inbox import THREADS, inbox_seconds
from bench.load import burst, send
from bench.shop import Shop, running_shop
from bench.sms import RECIPIENTS, list_seconds
from bench.statements import TARGET_MS, statement_seconds

BURST = 200
IMPORTED = 100_000
IDLE_GAP_SECONDS = 0.2


@dataclass(frozen=True)
class Figure:
    measure: str
    samples: int
    median_ms: float
    worst_ms: float
    target_ms: int

    @property
    def met(self) -> bool:
        return self.worst_ms <= self.target_ms


def _figure(measure: str, seconds: list[float], target_ms: int) -> Figure:
    median, worst = statistics.median(seconds) * 1000, max(seconds) * 1000
    return Figure(measure, len(seconds), round(median, 1), round(worst, 1), target_ms)


def _slowest_of_a_burst(shop: Shop) -> float:
    slowest = max(burst(shop.port, [shop.sale()[1] for _ in range(BURST)]))
    shop.wait_until_idle()
    return slowest


def _notification_to_code(shop: Shop, database: psycopg.Connection) -> float:
    """From before the request is sent until another connection can see the delivery."""
    time.sleep(IDLE_GAP_SECONDS)
    event_id, request = shop.sale()
    began = time.perf_counter()
    send(shop.port, request)
    while not database.execute("SELECT FROM deliveries WHERE event_id = %s", [event_id]).rowcount:
        if time.perf_counter() > began + 30:
            raise click.ClickException(f"{event_id} was not delivered.")
        time.sleep(0.002)
    return time.perf_counter() - began


@click.command()
@click.option("--rounds", default=10, help="Bursts; ten times as many single sales.")
@click.option("--threads", default=THREADS, type=click.IntRange(2000), help="In the inbox.")
@click.option("--json", "as_json", is_flag=True)
def main(rounds: int, threads: int, as_json: bool) -> None:
    sales = rounds * (BURST + 10)
    with (
        tempfile.TemporaryDirectory() as folder,
        running_shop(Path(folder), codes=sales) as shop,
        psycopg.connect(shop.database_url, autocommit=True) as database,
    ):
        idle = [_notification_to_code(shop, database) for _ in range(rounds * 10)]
        bursts = [_slowest_of_a_burst(shop) for _ in range(rounds)]
        shop.check_books(sales)
        imports = {
            file.suffix[1:].upper(): shop.import_seconds(file, IMPORTED)
            for file in write_code_files(Path(folder), IMPORTED)
        }
        lists = list_seconds(shop, database)
        inbox = inbox_seconds(shop, database, threads)
        statements = statement_seconds(shop, database)
        postgresql = database.info.parameter_status("server_version")

    figures = [
        _figure("From `paidonce up` to ready, new data folder", [shop.ready_seconds], 10_000),
        _figure(f"Slowest answer to {BURST} simultaneous notifications", bursts, 1000),
        _figure("Notification to delivered code, idle", idle, 250),
        *(
            _figure(f"Import of {IMPORTED:,} codes, {kind}", [it], 15_000)
            for kind, it in imports.items()
        ),
        _figure(f"SMS to {RECIPIENTS:,}: upload, review and accept", lists, 5000),
        *(_figure(f"Inbox of {threads:,}: {what}", it, 100) for what, it in inbox.items()),
        *(_figure(what, [it], TARGET_MS) for what, it in statements.items()),
    ]
    if as_json:
        click.echo(json.dumps([asdict(figure) for figure in figures], indent=2))
    else:
        click.echo(f"{os.cpu_count()} cores, PostgreSQL {postgresql}, {sales} sales, clean audit")
        click.echo(f"{'':<50}{'samples':>8}{'median':>10}{'worst':>10}{'target':>10}")
        for it in figures:
            times = "".join(f"{ms:>7.0f} ms" for ms in (it.median_ms, it.worst_ms, it.target_ms))
            click.echo(f"{it.measure:<50}{it.samples:>8}{times}  {'met' if it.met else 'MISSED'}")
    sys.exit(0 if all(figure.met for figure in figures) else 1)


main()
