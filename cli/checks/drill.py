"""`paidonce drill` replays a tenant's own event, or runs every check on a new test tenant."""

import signal
from dataclasses import asdict

import click

from cli import installation
from cli.options import json_option, print_json
from models import db
from services.common.refusals import Refusal
from services.drills import full_drill, replay_drill
from services.drills.drill_report import Counts, Report
from settings import origin


@click.command()
@click.option("--tenant", "slug", help="The tenant's slug.")
@click.option("--connection", help="Replay the newest debit that came by this connection.")
@click.option("--event", "event_id", help="By default, the newest with a debit and an inbox line.")
@click.option("--full", is_flag=True, help="Run every check on a new test tenant instead.")
@click.option(
    "--seed",
    type=click.IntRange(0, full_drill.MAX_SEED),
    help="Of the full drill's storm. By default, a new one.",
)
@click.option(
    "--gate",
    type=origin,
    metavar="URL",
    help="The web server's address, if this machine cannot reach the public one.",
)
@json_option
def drill(
    slug: str | None,
    connection: str | None,
    event_id: str | None,
    full: bool,
    seed: int | None,
    gate: str | None,
    as_json: bool,
) -> None:
    """Replay a settled event, signed, through the gate. Exit 1 unless nothing happens twice."""
    if full and (slug or connection or event_id):
        raise click.UsageError("--full makes its own tenant: drop --tenant, --connection, --event.")
    if full:
        ok = _run_in_full(full_drill.new_seed() if seed is None else seed, gate, as_json)
    elif seed is not None:
        raise click.UsageError("--seed goes with --full.")
    elif slug is None:
        raise click.UsageError("Give --tenant, or --full.")
    else:
        ok = _replay(slug, connection, event_id, gate, as_json)
    raise SystemExit(0 if ok else 1)


def _replay(
    slug: str, connection: str | None, event_id: str | None, gate: str | None, as_json: bool
) -> bool:
    try:
        with installation.opened_as(slug) as settings:
            report = replay_drill.run(event_id, gate or settings.own_url, connection)
            replay_drill.keep(report, "CLI")
            db.session.commit()
    except Refusal as refusal:
        if as_json:
            no_counts = asdict(Counts([], 0, 0))
            print_json({"ok": False, "event_id": event_id, **no_counts, "error": str(refusal)})
        raise
    if as_json:
        field_names = ("connection", "verdict", "signed_anew", "faults", "tested", "not_tested")
        details = {name: getattr(report, name) for name in field_names}
        print_json(
            {"ok": report.ok, "event_id": report.event_id, **asdict(report.after), **details}
        )
    else:
        _print_report(report)
    return report.ok


def _print_report(report: Report) -> None:
    before, after = report.before, report.after
    click.echo(f"Replayed {report.event_id}. The gate's verdict: {report.verdict}.")
    for row in report.rows:
        reversal = f", reversed by {row.reversed_by}" if row.reversed_by else ""
        click.echo(f"  {row.event_id}  {row.id}  {row.kind}{reversal}")
    click.echo(f"Debits: {before.debits} before, {after.debits} after.")
    click.echo(f"Codes: {before.codes} before, {after.codes} after.")
    click.echo(f"Inbox lines: {before.inbox_lines} before, {after.inbox_lines} after.")
    for heading, sentences in (("Tested:", report.tested), ("Not tested:", report.not_tested)):
        click.echo("\n  ".join([heading, *sentences]))
    click.echo("Passed." if report.ok else " ".join(["FAILED.", *report.faults]))


def _run_in_full(seed: int, gate: str | None, as_json: bool) -> bool:
    # Treat each like Ctrl-C, so that the tenant is suspended. A background job ignores SIGINT.
    for stop_signal in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop_signal, signal.default_int_handler)
    with installation.opened() as settings:
        result = full_drill.run(gate or settings.own_url, seed, full_drill.new_slug())
    if as_json:
        print_json({"ok": result.ok, **asdict(result)})
        return result.ok
    width = max(len(check.title) for check in result.checks)
    for number, check in enumerate(result.checks, 1):
        click.echo(
            f"{number}  {check.title:{width}}  {'pass' if check.ok else 'FAIL'}  {check.detail}"
        )
    click.echo(f"Seed {seed}. The test tenant {result.tenant} is now suspended.")
    click.echo("Passed." if result.ok else "FAILED.")
    return result.ok
