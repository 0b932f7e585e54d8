"""The commands that prove the promise on a tenant's own data."""

from dataclasses import asdict
from typing import BinaryIO

import click

from cli import audit_file, installation
from cli.options import json_option, print_json, tenant_option
from services import audit as audit_service
from services import drill as drill_service
from services.refusals import Refusal
from tenants import directory
from tenants.scope import tenant_scope


@click.command()
@tenant_option
@click.option("--event", "event_id", help="By default, the newest with a debit and an inbox line.")
@click.option(
    "--gate", help="The web server's address, if this machine cannot reach the public one."
)
@json_option
def drill(slug: str, event_id: str | None, gate: str | None, as_json: bool) -> None:
    """Replay a settled event, signed, through the gate. Exit 1 unless nothing happens twice."""
    try:
        with installation.opened_as(slug) as settings:
            up = installation.running_up(settings)
            gate = gate or (up.local_url if up else settings.base_url)
            report = drill_service.run(event_id, gate.rstrip("/"))
    except Refusal as refusal:
        if as_json:
            nothing = asdict(drill_service.Counts([], 0, 0))
            print_json({"ok": False, "event_id": event_id, **nothing, "error": str(refusal)})
        raise

    before, after = report.before, report.after
    if as_json:
        how = {"verdict": report.verdict, "signed_anew": report.signed_anew}
        print_json({"ok": report.ok, "event_id": report.event_id, **asdict(after), **how})
    else:
        click.echo(f"Replayed {report.event_id}. The gate's verdict: {report.verdict}.")
        if not report.signed_anew:
            click.echo(
                "Only the provider can sign it, so its own request went through the gate's code "
                "by the clock of its arrival, and not over HTTP."
            )
        for ledger_id in after.ledger_ids:
            click.echo(f"  {report.event_id}  {ledger_id}")
        click.echo(f"Debits: {before.debits} before, {after.debits} after.")
        click.echo(f"Inbox lines: {before.inbox_lines} before, {after.inbox_lines} after.")
        click.echo("Passed." if report.ok else "FAILED.")
    raise SystemExit(0 if report.ok else 1)


@click.command()
@click.option("--tenant", "slug", help="By default, every tenant.")
@audit_file.options
@json_option
def audit(slug: str | None, as_json: bool, file: BinaryIO | None, **reading: str | None) -> None:
    """Check the books, or another shop's order export. Exit 1 on a finding."""
    if file and slug:
        raise click.UsageError("Give --tenant or --file, not both.")
    if file:
        raise SystemExit(audit_file.run(file, reading, as_json))
    if any(reading.values()):
        raise click.UsageError("--sheet and the columns go with --file.")
    findings = []
    with installation.opened():
        tenants = [installation.named_tenant(slug)] if slug else directory.everyone()
        for tenant in tenants:
            with tenant_scope(tenant):
                findings += audit_service.findings()
    if as_json:
        print_json({"ok": not findings, "findings": [asdict(finding) for finding in findings]})
    else:
        for it in findings:
            click.echo(f"{it.tenant}  {it.check}  {it.subject}: {it.detail}")
        checks = len(audit_service.CHECKS)
        click.echo(f"Tenants: {len(tenants)}. Checks on each: {checks}. Findings: {len(findings)}.")
    raise SystemExit(1 if findings else 0)
