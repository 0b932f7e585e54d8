"""Implements the command behind `make chaos-upgrade`."""

import asyncio
import tempfile
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import click

from chaos import books, checks, installation, report, storm
from chaos.installation import THIS_RELEASE, Installation
from chaos.scenarios import Scenario, generate
from chaos.upgrade import first_release, large_shop
from chaos.upgrade.large_shop import LargeShop

SEED = 1
SALES_PER_SECOND, SCENARIOS_PER_SECOND = 5, 3
SECONDS_AROUND = 5
"""How long the load runs before the first step, and after the last."""
NOTIFICATIONS_PREPARED = 20_000

_FIGURES = (
    "notifications_acknowledged",
    "requests_cut_off",
    "requests_told_to_retry",
    "connections_refused",
    "buyers_through_the_pages",
    "orders_checked",
    "ledger_rows_checked",
)
_UNSETTLED = "SELECT count(*) FROM events WHERE status = 'pending'"


class _Upgrade:
    def __init__(self, folder: Path) -> None:
        self._folder, self._installation = folder, Installation(folder)
        self.figures: dict[str, float] = {}
        self.found: list[checks.Difference] = []

    def run(self, sales: int, uv: str) -> None:
        with self._timed("install_the_old_release"):
            old = first_release.install(self._folder / "old", uv)
        with self._timed("fill_it"):
            filled = first_release.fill(old, self._installation, large_shop.SLUG, sales)
        with installation.running(self._installation, old) as running:
            large = LargeShop(running, filled["api_key"], filled["links"])
            record = asyncio.run(self._under_load(large))
            with self._timed("check"), ThreadPoolExecutor() as threads:
                audit = threads.submit(checks.of_the_audit, running)
                with running.connect() as database:
                    kept = books.read(running, database)
                self.found += [*checks.differences(record, kept), *large.differences()]
                self.found += audit.result()
            self.figures["longest_seconds_without_settling"] = large.longest_without_settling()
        counted = report.figures(record, kept)
        self.figures |= {"old_sales": sales, "new_sales_in_the_same_shop": len(large.sales)}
        self.figures |= {name: counted[name] for name in _FIGURES}

    async def _under_load(self, large: LargeShop) -> storm.Record:
        scenarios = [
            scenario
            for scenario in generate(SEED, NOTIFICATIONS_PREPARED)
            if not (scenario.moods or scenario.flow == "mail")  # The old release has neither.
        ]
        async with storm.prepared(self._installation, SEED, scenarios, large.shop) as load:
            await asyncio.gather(*map(load.provider.run_scenario, load.record.scenarios))
            while await load.database.first_row(_UNSETTLED) != (0,):
                await asyncio.sleep(0.1)
            del load.provider.acknowledged_at[:]
            async with asyncio.TaskGroup() as group:
                steps = group.create_task(asyncio.to_thread(self._documented_steps))

                async def send(coming: Iterable[Scenario], per_second: int) -> None:
                    for scenario in coming:
                        if scenario.tenant != large_shop.SLUG:
                            load.record.scenarios.append(scenario)
                        group.create_task(load.provider.run_scenario(scenario))
                        await asyncio.sleep(1 / per_second)
                        if steps.done():
                            return

                group.create_task(send(large.new_sales(), SALES_PER_SECOND))
                group.create_task(send(scenarios, SCENARIOS_PER_SECOND))
                await steps
                times = [*load.provider.acknowledged_at, time.monotonic()]
                pause = max(later - earlier for earlier, later in pairwise(times))
                self.figures["longest_seconds_without_a_200"] = pause
            await load.unless_stalled(load.finish(), report.Progress().show)
        return load.record

    def _documented_steps(self) -> None:
        """Follow "The upgrade itself" in the changelog, as one does with `paidonce up`."""
        time.sleep(SECONDS_AROUND)
        with self._timed("back_up"):
            self._must("backup", str(self._folder / "backup.zip"))
        with self._timed("stop"):
            self._installation.stop()
        with self._timed("migrate_and_start"):
            self._installation.start(THIS_RELEASE)
        self._must("key", "export", str(self._folder / "paidonce.key"))
        time.sleep(SECONDS_AROUND)

    def _must(self, *arguments: str) -> None:
        if not self._installation.succeeds(*arguments):
            self.found.append(checks.Difference("step", f"`paidonce {arguments[0]}` failed"))

    @contextmanager
    def _timed(self, step: str) -> Iterator[None]:
        began = time.monotonic()
        yield
        self.figures[f"seconds_to_{step}"] = seconds = time.monotonic() - began
        click.echo(f"It took {seconds:.1f} s to {step.replace('_', ' ')}.", err=True)


@click.command()
@click.option("--sales", type=click.IntRange(100), default=100_000, show_default=True)
@click.option("--uv", default="uv", envvar="UV", help="The uv that installs the old release.")
@click.option("--json", "as_json", is_flag=True)
def main(sales: int, uv: str, as_json: bool) -> None:
    """Upgrade a private installation of the first release under load, and measure the pause."""
    folder, began = Path(tempfile.mkdtemp(prefix="paidonce-upgrade-")), time.monotonic()
    click.echo(f"From {first_release.COMMIT[:7]}, in {folder}", err=True)
    upgrade = _Upgrade(folder)
    upgrade.run(sales, uv)
    figures = upgrade.figures | {"seconds": time.monotonic() - began}
    rounded = {name: round(figure, 1) for name, figure in figures.items()}
    report.conclude(rounded, upgrade.found, folder, as_json=as_json)
