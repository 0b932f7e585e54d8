"""Two machines behind Caddy and PgBouncer. They share PostgreSQL and Redis, and no file."""

import shlex
from contextlib import ExitStack, contextmanager
from functools import cached_property
from string import Template

import psycopg
import pytest

from app import create_app
from models import db
from settings import Settings
from tests.support.deployment.proxies import DEPLOY, Caddy, PgBouncer
from tests.support.installation import Installation, WebServer, is_ready
from tests.support.shop import unique
from tests.support.waiting import eventually


def unit_arguments(part, environment):
    """What the part's systemd unit passes to `paidonce`."""
    lines = (DEPLOY / f"systemd/paidonce-{part}.service").read_text().splitlines()
    unit = dict(line.split("=", 1) for line in lines if "=" in line)
    defaults = dict(pair.split("=") for pair in unit.get("Environment", "").split())
    return shlex.split(Template(unit["ExecStart"]).substitute(defaults | environment))[1:]


class Machine(Installation):
    def __init__(self):
        super().__init__()
        for variable, name in (("HOME", "home"), ("TMPDIR", "tmp")):
            (self.root / name).mkdir()
            self.environment[variable] = str(self.root / name)
        self.environment |= {"WEB_PORT": str(self.port), "PAIDONCE_GATE_URL": self.url}
        self.parts = {}

    def start_part(self, part):
        process = self.parts[part] = self.start(*unit_arguments(part, self.environment))
        if part == "web":
            eventually(lambda: process.poll() is not None or is_ready(self.url), seconds=120)
            assert process.poll() is None, self.log

    def stop_part(self, part):
        self.parts[part].terminate()
        assert self.parts[part].wait(60) == 0, self.log

    @contextmanager
    def without(self, part):
        try:
            self.stop_part(part)
            yield
        finally:
            self.start_part(part)

    def files(self):
        return [path for path in self.root.rglob("*") if path.is_file() and path != self.log_file]


class Cluster(WebServer):
    """`Shop` and `Visitor` take it for an installation, and so go through Caddy."""

    sql = Installation.sql

    def __init__(self, machines, caddy, pgbouncer, direct_url):
        self.machines, self.caddy, self.pgbouncer = machines, caddy, pgbouncer
        self.direct_url = direct_url
        super().__init__(caddy.port, f"https://localhost:{caddy.port}")

    def connect(self, **options):
        return psycopg.connect(self.direct_url, **options)

    _borrow_connection = connect

    @cached_property
    def app(self):
        given = self.machines[0].environment
        urls = {"DATABASE_URL": self.direct_url, "REDIS_URL": given["REDIS_URL"]}
        return create_app(
            Settings(**urls, base_url=self.url, secret_key=given["PAIDONCE_SECRET_KEY"])
        )

    def close(self):
        with self.app.app_context():
            db.engine.dispose()


@contextmanager
def cluster_on(installation, **environment):
    """On a database of its own in the installation's servers, whose owner is no superuser."""
    name, servers = f"cluster_{unique()}", installation.running
    with installation.connect(autocommit=True) as server:
        server.execute(f"CREATE ROLE {name} LOGIN CREATEROLE")
        server.execute(f"CREATE DATABASE {name} OWNER {name}")
    direct_url = servers.database_url.replace("paidonce@/paidonce", f"{name}@/{name}")

    with ExitStack() as stack:
        front = stack.enter_context(Installation()).root
        pgbouncer = stack.enter_context(PgBouncer(front / "pgbouncer", direct_url, name))
        machines = [stack.enter_context(Machine()) for _ in range(2)]
        caddy = Caddy(front / "caddy", [machine.port for machine in machines])
        cluster = Cluster(machines, caddy, pgbouncer, direct_url)
        for machine in machines:
            machine.environment |= environment | {
                "DATABASE_URL": pgbouncer.url(),
                "PAIDONCE_GATE_DATABASE_URL": pgbouncer.url("paidonce_gate"),
                "REDIS_URL": f"{servers.redis_url}?db=9",
                "PAIDONCE_SECRET_KEY": "a sample key that both machines have",
                "PAIDONCE_BASE_URL": cluster.url,
                "PAIDONCE_PROXIES": "1",
                "PAIDONCE_ALLOW_PRIVATE_URLS": "1",
            }
        migrated = machines[0].run("migrate")
        assert migrated.returncode == 0, migrated.stderr
        for machine in machines:
            machine.start_part("worker")
            machine.start_part("web")
        stack.enter_context(caddy)
        stack.callback(cluster.close)
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("REQUESTS_CA_BUNDLE", str(caddy.authority))
        yield cluster
