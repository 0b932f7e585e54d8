"""Defines the commands that run the installation, whole or in parts."""

import shlex
from typing import get_args

import click

from cli import installation
from cli.migrate import migrate
from cli.options import json_option, print_json
from cli.running import parts, web
from cli.running.supervisor import PATIENT_STOP_SECONDS, Supervisor
from cli.running.up import up
from services.common.job_queue import QueueName
from settings import DEFAULT_PORT
from workers.runner import work

_host = click.option("--host", default="127.0.0.1", show_default=True, help="Address to listen on.")
_port = click.option(
    "--port", type=click.IntRange(1, 65535), default=DEFAULT_PORT, show_default=True
)


@click.command("up")
@_host
@_port
@click.option("--demo", is_flag=True, help="Add two sample tenants and show the promise on them.")
@click.option("--no-workers", is_flag=True, help="Leave the workers to `paidonce worker`.")
def up_command(host: str, port: int, demo: bool, no_workers: bool) -> None:
    """Run everything, until Ctrl-C or SIGTERM."""
    if demo and no_workers:
        raise click.UsageError("The demo needs the workers.")
    up(host, port, with_demo=demo, with_workers=not no_workers)


@click.command("migrate")
def migrate_command() -> None:
    """Create or update the database's tables, functions and restricted role."""
    before = installation.find()
    migrate(before)
    if before.secret_key is None:
        click.echo(f"Made the secret key in {before.data_dir}/secret.key. Back it up.")
    click.echo("The database is up to date.")


@click.command("web")
@_host
@_port
@click.option(
    "--processes", type=click.IntRange(1), default=web.DEFAULT_PROCESSES, show_default=True
)
def web_command(host: str, port: int, processes: int) -> None:
    """Run the web server: the hooks, the API and the pages."""
    address = web.listening_address(host, port)
    base_url = web.default_base_url(address, port)
    settings = installation.with_defaults(installation.find(needs_redis=True), base_url=base_url)
    app = installation.checked_app(settings)
    installation.check_gate_database(settings)
    with Supervisor(PATIENT_STOP_SECONDS) as supervisor:
        supervisor.start([parts.web_server(settings, address, port, processes, app)])
        supervisor.watch()


@click.command()
@click.option(
    "--queue",
    "queues",
    type=click.Choice(get_args(QueueName)),
    multiple=True,
    help="Be a single worker for this queue. Without it, a set of workers serves them all.",
)
def worker(queues: tuple[QueueName, ...]) -> None:
    """Run the workers."""
    settings = installation.find(needs_redis=True)
    app = installation.checked_app(settings)
    if queues:
        work(app, queues)
        return
    with Supervisor(PATIENT_STOP_SECONDS) as supervisor:
        supervisor.start(parts.workers(settings, app))
        supervisor.watch()


@click.command()
@json_option
def env(as_json: bool) -> None:
    """Print the addresses of the running installation's PostgreSQL and Redis."""
    settings = installation.find(needs_redis=True)
    urls = {"DATABASE_URL": settings.database_url, "REDIS_URL": settings.redis_url}
    if as_json:
        print_json(urls)
    else:
        click.echo("\n".join(f"export {name}={shlex.quote(url)}" for name, url in urls.items()))


COMMANDS = (up_command, migrate_command, web_command, worker, env)
