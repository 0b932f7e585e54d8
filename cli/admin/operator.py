"""`paidonce operator` invites and removes the people who may sign in to /operator."""

import click
from pydantic import TypeAdapter, ValidationError

from cli import installation
from cli.options import json_option, print_json
from models import db
from providers.fields import Email
from services.tenancy import operators


def _address(text: str) -> str:
    try:
        return TypeAdapter[str](Email).validate_python(text)
    except ValidationError:
        raise ValueError("it should look like name@example.com") from None


@click.group()
def operator() -> None:
    """Manage the people who run the installation."""


@operator.command()
@click.argument("email", type=_address)
@json_option
def invite(email: str, as_json: bool) -> None:
    """Print a link with which an operator chooses a password.

    For an existing operator it is the way back in: their password, two-step sign-in and sign-ins
    end at once.
    """
    with installation.opened():
        link = operators.invite(email)
        db.session.commit()
    if as_json:
        print_json({"email": email, "setup_url": link})
    else:
        click.echo(f"Nothing is mailed: give {email} this link. It works once, for a week:\n{link}")


@operator.command()
@click.argument("email", type=_address)
def remove(email: str) -> None:
    """Remove an operator and end their sign-ins, or withdraw an invitation."""
    with installation.opened():
        operators.remove(email)
        db.session.commit()
    click.echo(f"Removed {email}.")
