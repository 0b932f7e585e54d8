"""`paidonce doctor`: what is wrong with the installation, and how to put it right."""

from dataclasses import asdict

import click

from cli.checks import checkup
from cli.options import json_option, print_json

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red", "skipped": None}


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check the installation, changing nothing. Exit 1 on a failure."""
    findings = list(checkup.everything())
    statuses = [it.status for _, it in findings]
    ok = "failed" not in statuses
    if as_json:
        print_json({"ok": ok, "checks": [{"name": name, **asdict(it)} for name, it in findings]})
    else:
        for name, it in findings:
            status = click.style(f"{it.status:8}", fg=_COLOURS[it.status])
            click.echo(f"{status}{name:11}{it.detail}")
            if it.fix:
                click.echo(f"{'':19}Fix: {it.fix}")
        click.echo(f"Failures: {statuses.count('failed')}. Warnings: {statuses.count('warning')}.")
    raise SystemExit(0 if ok else 1)
