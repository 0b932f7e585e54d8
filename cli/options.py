import json

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def print_json(document: object) -> None:
    click.echo(json.dumps(document, indent=2))
