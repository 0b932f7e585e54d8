"""Holds the options and the JSON output that several commands share."""

import json
from datetime import datetime

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
tenant_option = click.option("--tenant", "slug", required=True, help="The tenant's slug.")


def print_json(document: object) -> None:
    click.echo(json.dumps(document, indent=2, default=datetime.isoformat))
