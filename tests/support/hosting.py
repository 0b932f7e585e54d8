"""An empty database whose owner is no superuser, as a hosting company would give it."""

import itertools

from tests.support.installation import Installation
from tests.support.shop import unique

_redis_databases = itertools.cycle(range(2, 16))


def hosted(servers, **environment):
    """On the servers of a running installation. Its `name` is the database's and the owner's."""
    name = f"hosted_{unique()}"
    with servers.connect(autocommit=True) as server:
        server.execute(f"CREATE ROLE {name} LOGIN CREATEROLE")
        server.execute(f"CREATE DATABASE {name} OWNER {name}")
    running = servers.running
    installation = Installation(
        DATABASE_URL=running.database_url.replace("paidonce@/paidonce", f"{name}@/{name}"),
        REDIS_URL=f"{running.redis_url}?db={next(_redis_databases)}",
        **environment,
    )
    installation.name = name
    return installation


def complaint(done):
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    return done.stderr
