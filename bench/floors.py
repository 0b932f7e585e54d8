"""Measures what the database alone, and the web server alone, can do."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from bench import stripe
from bench.sellers import CONNECTION, Seller
from bench.serving import serving
from bench.waiting import Failure
from cli.running import programs
from cli.running.web import DEFAULT_PROCESSES
from providers.stripe.facts import event_fact
from services.events.event_store import as_row
from services.gate.gate_pool import SIZE

CLIENTS = DEFAULT_PROCESSES * SIZE
"""The number of pgbench clients: as many as the gate has connections."""

_MARK = "f" * 24
_INTAKE = f"""
\\set n random(1, 9000000000000000000)
SELECT store_attempts(CAST(replace(:requests, '{_MARK}', :n) AS json), ARRAY[CAST(:body AS bytea)]);
"""


def pgbench(seller: Seller, events: int) -> float:
    """Return how often a second PostgreSQL alone runs the gate's statement.

    The workers must be stopped. The stored rows are deleted afterwards.
    """
    installation, database = seller.installation, seller.installation.database
    purchase = stripe.Purchase(f"ord_{_MARK}", f"cs_test_{_MARK}", "a@example.com", f"pi_{_MARK}")
    body = stripe.session_completed(purchase)
    fact = event_fact(json.loads(body) | {"id": f"evt_{_MARK}"})
    request = {
        "tenant": seller.id,
        "hook": CONNECTION,
        "version": 1,
        "signed_with": 1,
        "events": [as_row("stripe", fact)],
        "id": f"att_{_MARK}",
        "method": "POST",
        "url": installation.settings.base_url + seller.hook,
        "headers": stripe.headers(body),
        "spent_ms": 0.1,
        "drill": False,
    }
    variables = {"requests": json.dumps([request]), "body": "\\x" + body.hex()}
    per_client = max(events // CLIENTS, 1)
    major = database.info.server_version // 10_000
    command = [
        str(programs.postgresql(installation.settings.servers_dir, major) / "pgbench"),
        *("--no-vacuum", "--protocol=prepared", "--file=-", "--random-seed=rand"),
        *(f"--client={CLIENTS}", f"--transactions={per_client}"),
        *(f"--define={name}={value}" for name, value in variables.items()),
        installation.database_url,
    ]
    done = subprocess.run(command, input=_INTAKE, capture_output=True, text=True)
    if done.returncode or not (rate := re.search(r"tps = ([\d.]+)", done.stdout)):
        raise Failure(f"pgbench failed.\n{done.stderr}")
    with database.transaction():
        database.execute("SET LOCAL session_replication_role = replica")  # No check of each key.
        for table in ("attempt_events", "attempts", "events"):
            stored = database.execute(f"DELETE FROM {table} WHERE tenant_id = %s", [seller.id])
            if stored.rowcount != per_client * CLIENTS:
                raise Failure(
                    f"pgbench stored {stored.rowcount} {table}, not {per_client * CLIENTS}."
                )
    return float(rate[1])


@contextmanager
def empty_route() -> Iterator[int]:
    """Serve a Flask route that does nothing, and yield its port."""
    with serving(sys.executable, "empty_site", os.environ) as port:
        yield port
