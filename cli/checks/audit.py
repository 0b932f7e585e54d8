"""`paidonce audit` checks the books of this installation, or another shop's export."""

from dataclasses import asdict
from typing import BinaryIO

import click

from cli import installation, unique_indexes
from cli.checks import audit_file
from cli.migrate import changing_the_schema
from cli.options import json_option, print_json
from services.audit import audit_checks
from services.tables.table_choices import Choices
from tenants import directory
from tenants.scope import tenant_scope


@click.command()
@click.option("--tenant", "slug", help="By default, every tenant.")
@click.option(
    "--mend-constraints", "mend", is_flag=True, help="First put back missing unique indexes."
)
@audit_file.options
@json_option
def audit(
    slug: str | None, mend: bool, as_json: bool, file: BinaryIO | None, choices: Choices
) -> None:
    """Check the books, or another shop's order export. Exit 1 on a finding."""
    if file and slug:
        raise click.UsageError("Give --tenant or --file, not both.")
    if file and mend:
        raise click.UsageError("Give --mend-constraints or --file, not both.")
    if file:
        raise SystemExit(audit_file.run(file, choices, as_json))
    if choices != Choices():
        raise click.UsageError("The options that say how to read a file go with --file.")
    if mend:
        _restore_constraints()
    findings = []
    with installation.opened():
        tenants = [installation.named_tenant(slug)] if slug else directory.all_tenants()
        for tenant in tenants:
            with tenant_scope(tenant):
                findings += audit_checks.findings()
    if as_json:
        print_json({"ok": not findings, "findings": [asdict(finding) for finding in findings]})
    else:
        for finding in findings:
            click.echo(f"{finding.tenant}  {finding.check}  {finding.subject}: {finding.detail}")
        checks = len(audit_checks.CHECKS)
        click.echo(f"Tenants: {len(tenants)}. Checks on each: {checks}. Findings: {len(findings)}.")
        if any(finding.rows for finding in findings):
            click.echo("Finance can repair what happened twice: Console, Audit, Run now.")
    raise SystemExit(1 if findings else 0)


def _restore_constraints() -> None:
    with changing_the_schema(installation.find(), "No constraint was put back.") as connection:
        names = unique_indexes.build_missing(connection)
    click.echo(f"Constraints put back: {', '.join(names) or 'none was missing'}.", err=True)
