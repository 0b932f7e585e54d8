"""Computes a run's figures, under the names that `--json` gives them, and prints them."""

import json
import shutil
import sys
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from statistics import median_low

import click

from chaos.books import Books
from chaos.checks import Difference
from chaos.kills import KINDS
from chaos.outside import CRM_FAILURES
from chaos.scenarios import MOODS
from chaos.storm import Record

DIFFERENCES_SHOWN = 30
LOGGED_EVERY_SECONDS = 10

_COUNTED = (
    "api_calls_answered",
    "pages_answered",
    "pages_reloaded",
    "forms_sent_twice_at_once",
    "forms_sent_again",
    "stripe_sessions",
    "stripe_answers_lost",
    "cancels_taken",
    "cancels_refused",
    "requests_dropped_by_the_sender",
    "requests_cut_off",
    "requests_told_to_retry",
    "connections_refused",
    "kills",
    *(f"kills_of_{kind}" for kind in KINDS),
    "kills_of_several_kinds",
    "processes_killed",
    "redis_wipes",
    "campaign_recipients_checked",
    "campaign_messages_during_the_kills",
    "campaign_calls_cut_off",
    "campaign_left_unsent",
)


class Progress:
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


def figures(record: Record, books: Books) -> dict[str, int]:
    webhooks = [
        (scenario, webhook) for scenario in record.scenarios for webhook in scenario.webhooks
    ]
    unacknowledged = [
        (scenario.tenant, scenario.event_id(webhook))
        for scenario, webhook in webhooks
        if not webhook.first_acknowledged
    ]
    visits = [scenario.visit for scenario in record.scenarios if scenario.visit]
    at_kills = [(busy, backlog.unsettled, backlog.unsent) for busy, backlog in record.at_kills]
    under_way, unsettled, unsent = zip(*at_kills or [(0, 0, 0)], strict=True)
    return {
        "notifications_acknowledged": record.counts["notifications_acknowledged"],
        "distinct_events_acknowledged": len(webhooks) - len(unacknowledged),
        "events_never_acknowledged": len(unacknowledged),
        "events_stored_unacknowledged": sum(event in books.events for event in unacknowledged),
        **{name: record.counts[name] for name in _COUNTED},
        "kills_with_requests_under_way": sum(map(bool, under_way)),
        "kills_with_unsettled_events": sum(map(bool, unsettled)),
        "median_requests_under_way_at_a_kill": median_low(under_way),
        "median_unsettled_events_at_a_kill": median_low(unsettled),
        "median_unsent_writes_at_a_kill": median_low(unsent),
        **{
            name: record.counts[name]
            for name in ("crm_writes_taken", *CRM_FAILURES, "crm_writes_unchecked")
        },
        **{f"supplier_{it}": record.counts[f"supplier_{it}"] for it in (*MOODS, "not_found")},
        "supplier_charges_checked": sum(map(len, record.suppliers.charges.values())),
        "buyers_through_the_pages": len(visits),
        "codes_shown_on_pages": sum(len(visit.codes_seen) for visit in visits),
        "mails_checked": sum(map(len, books.said.values())),
        "attachments_checked": len(books.files),
        "wallets_checked": len(books.wallets),
        "orders_checked": len(books.orders),
        "ledger_rows_checked": sum(map(len, books.ledger.values())),
        "codes_checked": sum(map(len, books.deliveries.values())),
        "inbox_lines_checked": sum(map(len, books.lines.values())),
        "timeline_entries_checked": sum(map(len, books.timeline.values())),
    }


def conclude(
    figures: Mapping[str, float], found: list[Difference], folder: Path, *, as_json: bool
) -> None:
    """Print the outcome. Remove the run's folder, or exit with 1 if there are differences."""
    if as_json:
        result: dict[str, object] = {"ok": not found, **figures}
        result["differences"] = [difference._asdict() for difference in found]
        result["folder"] = str(folder) if found else None
        click.echo(json.dumps(result, indent=2))
    else:
        _print_table(figures, found)
    if found:
        click.echo(f"The data and the log are kept in {folder}.", err=True)
        sys.exit(1)
    shutil.rmtree(folder)


def _print_table(figures: Mapping[str, float], found: list[Difference]) -> None:
    click.echo()
    for name, figure in figures.items():
        click.echo(f"{name.replace('_', ' '):<40}{figure:>12,}")
    for kind, count in Counter(difference.kind for difference in found).items():
        click.echo(f"{f'DIFFERENCES: {kind}':<40}{count:>12,}")
    for kind, detail in found[:DIFFERENCES_SHOWN]:
        click.echo(f"{kind}: {detail}")
    if not found:
        click.echo("Nothing lost, nothing doubled, no CRM write before its ledger; a clean audit.")
