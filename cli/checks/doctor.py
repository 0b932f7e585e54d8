"""`paidonce doctor` prints what is wrong with the installation, and how to fix it."""

from dataclasses import asdict

import click

from cli.checks import checkup
from cli.options import json_option, print_json

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red", "skipped": None}


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check the installation, changing nothing. Exit 1 on a failure."""
    findings = list(checkup.run_checks())
    statuses = [finding.status for _, finding in findings]
    ok = "failed" not in statuses
    if as_json:
        print_json(
            {"ok": ok, "checks": [{"name": name, **asdict(finding)} for name, finding in findings]}
        )
    else:
        for name, finding in findings:
            status = click.style(f"{finding.status:8}", fg=_COLOURS[finding.status])
            click.echo(f"{status}{name:11}{finding.detail}")
            if finding.fix:
                click.echo(f"{'':19}Fix: {finding.fix}")
        click.echo(f"Failures: {statuses.count('failed')}. Warnings: {statuses.count('warning')}.")
    raise SystemExit(0 if ok else 1)
