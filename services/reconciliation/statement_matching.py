"""Compares a statement's rows with the ledger, in PostgreSQL. It writes only the result."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import psycopg

from models import Connection, db, query
from services.common import money
from services.reconciliation.statement_files import Entry
from tenants.scope import current_tenant

_PARTS = re.split(r"(?m)^-- step: (\w+)$", Path(__file__).with_suffix(".sql").read_text())
_STEPS = dict(zip(_PARTS[1::2], _PARTS[2::2], strict=True))


@dataclass(frozen=True)
class Window:
    """The period whose ledger rows are expected on the statement."""

    starts: datetime
    ends: datetime
    sure_from: datetime
    sure_until: datetime
    """Outside `sure_from` and this, a row may well be on the previous or the next statement."""


def load(entries: Iterable[Entry]) -> tuple[datetime | None, datetime | None]:
    """Copy the entries into a temporary table, and return their earliest and latest time.

    It can be called only once in a transaction.
    """
    query.run(
        """
        CREATE TEMP TABLE listed (
            number bigint, kind text, transaction_id text COLLATE "C", reference text COLLATE "C",
            our_id text COLLATE "C", happened_at timestamptz, detail text, amount numeric,
            refunded numeric, currency text, in_instalments boolean
        ) ON COMMIT DROP
        """
    )
    driver = db.session.connection().connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    with driver.cursor() as cursor, cursor.copy("COPY listed FROM STDIN") as copy:
        for entry in entries:
            copy.write_row(entry)
    query.run("SET LOCAL default_statistics_target = 10")  # A small sample will do.
    query.run("ANALYZE listed")
    [(first, last)] = query.rows(
        """
        SELECT min(happened_at), max(happened_at) FROM listed
        WHERE kind IN ('payment', 'refund', 'failed')
        """
    )
    return first, last


@query.linear_joins()
def compare(
    statement_id: str, connection: Connection, window: Window, minor_units: bool | None
) -> bool:
    """Compare the loaded entries with the ledger, and store the resulting lines.

    Returns whether the amounts were read as minor units.
    """
    query.run("SET LOCAL work_mem = '32MB'")
    scale = 10 ** (money.decimal_places(current_tenant().currency) or 0)
    given = {"code": connection.provider_code, "connection": connection.name, "scale": scale}

    def run(step: str, **more: object) -> Any:
        return query.run(_STEPS[step], **given, **vars(window), **more)

    def make(*tables: str) -> None:
        for table in tables:
            run(table)
            query.run(f"ANALYZE {table}")

    make("purchases", "moves", "credits")
    run("by_other_ids")
    make("named")
    if minor_units is None:
        minor_units = scale > 1 and bool(run("looks_like_minor_units").scalar())
    if minor_units:
        run("to_main_units")
    for by_amount in (True, False):
        run("pair_in_turn", by_amount=by_amount)
    run("pair_the_rest")
    query.run("ANALYZE named")
    make("stated", "backs", "compared")
    run("add_missing_there")
    run("add_other_rows")
    run("store", statement_id=statement_id)
    return minor_units
