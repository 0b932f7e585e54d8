"""`paidonce tenant` creates tenants."""

from dataclasses import asdict

import click
from pydantic import ValidationError

from cli import installation
from cli.options import json_option, print_json
from models import db
from providers.fields import field_errors
from services.common.refusals import InvalidFields
from services.tenancy import onboarding


@click.group()
def tenant() -> None:
    """Manage tenants."""


@tenant.command()
@click.argument("slug")
@click.option("--name", required=True, help="The shop's name.")
@click.option("--currency", required=True, help="Such as EUR. It cannot be changed later.")
@click.option("--owner-email", required=True)
@click.option("--live", is_flag=True, help="Take real money. It cannot be changed later.")
@click.option(
    "--debt-limit",
    default=str(onboarding.DEFAULT_DEBT_LIMIT),
    show_default=True,
    help="How far below zero inbound SMS may take a wallet.",
)
@json_option
def create(as_json: bool, **given: object) -> None:
    """Create a tenant and print its API key, which is shown only this once."""
    try:
        new = onboarding.NewTenant.model_validate(given)
    except ValidationError as error:
        raise InvalidFields(
            [(name.replace("_", "-"), why) for name, why in field_errors(error)]
        ) from None
    with installation.opened():
        welcome = onboarding.create_tenant(new)
        db.session.commit()
    if as_json:
        print_json(asdict(welcome))
    else:
        click.echo(f"Created {welcome.slug} at {welcome.url}")
        click.echo(f"API key, shown only now: {welcome.api_key}")
        click.echo(f"Give the owner this link to choose a password: {welcome.owner_setup_url}")
