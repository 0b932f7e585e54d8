"""Turns the layouts of providers' statements into the choices that every table is read by."""

import hashlib
import json
import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

# The first release did not know these columns, so nobody can have chosen to leave them out.
NEWLY_READ = re.compile(
    r".*(sonu[cç]|result|wynik|rezultat|outcome|customer.facing|ori?[gjy]+inal).*|captured"
    r"|(is)?success(ful)?|ba[sş]ar[ıi]l[ıi].*",
    re.IGNORECASE,
)


def upgrade() -> None:
    def run(statement: str, **values: object) -> Any:
        return op.get_bind().execute(sa.text(statement), values)

    for tenant, name, layout in run(
        "SELECT tenant_id, name, statement_layout FROM connections"
        " WHERE jsonb_typeof(statement_layout) = 'object'"
    ).all():
        titles, read = layout["titles"], layout["columns"].values()
        known = [
            t if at in read or not NEWLY_READ.fullmatch(t) else "" for at, t in enumerate(titles)
        ]
        header = _key(known)
        saved = {"header": header, "positions": layout["columns"], "own": _own(layout)}
        run(
            "INSERT INTO saved_choices (tenant_id, importer, owner, header, choices)"
            " VALUES (:tenant, 'provider statement', :name, :header, CAST(:saved AS jsonb))",
            tenant=tenant,
            name=name,
            header=header,
            saved=json.dumps(saved | {"titles": [_key([title]) for title in known]}),
        )
    for tenant, statement_id, layout, reading in run(
        "SELECT tenant_id, id, layout, reading FROM statements"
    ).all():
        choices = _choices(layout)
        if reading:
            choices["sheet"] = reading.pop("sheet", None)
            reading["has_dates"] = "moment" in layout["columns"]
        run(
            "UPDATE statements SET layout = CAST(:choices AS jsonb), sealed_examples = NULL,"
            " reading = CAST(:reading AS jsonb) WHERE tenant_id = :tenant AND id = :id",
            tenant=tenant,
            id=statement_id,
            choices=json.dumps(choices),
            reading=reading and json.dumps(reading),
        )
    op.drop_column("connections", "statement_layout")


def _choices(layout: dict[str, Any]) -> dict[str, Any]:
    titles, columns = layout.get("titles", []), layout.get("columns", {})
    if "amount" not in columns or not {"transaction", "reference"} & columns.keys():
        return {}  # It was still waiting for its columns.

    def name(at: int) -> str:
        is_clear = titles.count(titles[at]) == 1 and re.search("[A-Za-z]", titles[at])
        return titles[at] if is_clear else str(at + 1)

    left = (at for at in range(len(titles)) if at not in columns.values())
    return {
        "header_row": None if any(titles) else 0,
        "columns": {meaning: name(at) for meaning, at in columns.items()},
        "ignored": [str(at + 1) for at in left if not NEWLY_READ.fullmatch(titles[at])],
        "own": _own(layout),
    }


def _own(layout: dict[str, Any]) -> dict[str, str]:
    units = {True: "minor", False: "main", None: None}[layout.get("minor_units")]
    own = {"units": units, "time_zone": layout.get("time_zone")}
    return {name: value for name, value in own.items() if value}


def _key(titles: list[str]) -> str:
    return hashlib.sha256(json.dumps(titles).encode()).hexdigest()[:32]
