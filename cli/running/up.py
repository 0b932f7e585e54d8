"""`paidonce up` runs the servers, the migration, the web server and workers in the foreground."""

from functools import partial

import click
import urllib3

from cli import installation
from cli.data_folder import DataFolder, Running
from cli.migrate import migrate
from cli.running import parts, servers, web
from cli.running.supervisor import Part, Supervisor
from settings import Settings


def up(host: str, port: int, *, with_demo: bool, with_workers: bool) -> None:
    settings = installation.read_environment()
    folder = DataFolder(settings.data_dir)
    with folder.locked(), Supervisor() as supervisor:
        address = web.listening_address(host, port)
        local_url = web.local_url(address, port)
        settings = installation.with_defaults(
            settings,
            database_url=settings.database_url or servers.start_postgresql(supervisor, settings),
            redis_url=settings.redis_url or servers.start_redis(supervisor, settings),
            base_url=web.default_base_url(address, port),
            gate_url=local_url,
        )
        settings = migrate(settings)
        folder.announce(
            Running(settings.database_url, settings.redis_url, settings.base_url, local_url)
        )

        app = installation.checked_app(settings)
        installation.check_gate_database(settings)
        ours = [parts.web_server(settings, address, port, web.DEFAULT_PROCESSES, app)]
        ours += parts.workers(settings, app) if with_workers else []
        supervisor.start(ours, lambda: _is_ready(local_url))
        click.echo(
            f"PaidOnce is ready at {settings.base_url}, with its data in {settings.data_dir}. "
            "Ctrl-C stops it."
        )
        if with_demo:
            demo = partial(_run_demo, settings, local_url)
            supervisor.start([Part("demo", demo, restarts=False)])
        supervisor.watch()


def _run_demo(settings: Settings, local_url: str) -> None:
    from cli.running import demo

    demo.run(settings, local_url)


def _is_ready(url: str) -> bool:
    try:
        # A pool of its own: a connection that stayed open would be inherited by the next fork.
        with urllib3.PoolManager(retries=False, timeout=1) as pool:
            return pool.request("GET", f"{url}/readyz").status == 200
    except urllib3.exceptions.HTTPError:
        return False
