"""Keeps providers' statements encrypted, until they expire or a buyer in them is anonymised.

A file may hold buyers' names and addresses. Its result holds ids and amounts, and stays.
"""

import base64
import re
import zlib
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import func, select

from models import Statement, StatementLine, db
from services.common.i18n import _
from services.common.refusals import Conflict, Invalid
from services.tables import grids, table_reader
from services.tables.table_choices import Reading
from settings import current_settings
from tenants.scope import current_vault

_FILE, _EXAMPLES = "statement file", "statement examples"

NEWEST = """
    SELECT id, connection, file_name, uploaded_by, created_at,
           CAST(reading ->> 'first_day' AS date) AS first_day,
           CAST(reading ->> 'last_day' AS date) AS last_day,
           CAST(reading ->> 'to_look_at' AS bigint) AS to_look_at
    FROM statements ORDER BY seq DESC
"""
"""The statements that are kept, with their days and how many lines need a look."""


class _Preview(BaseModel):
    reading: Reading
    question: str | None


def keep(statement: Statement, data: bytes) -> None:
    packed = base64.b64encode(zlib.compress(data, 1)).decode()
    statement.file, statement.sealed_file = None, current_vault().seal(packed, _FILE)


def keep_preview(statement: Statement, preview: Reading, question: str | None) -> None:
    """Store how the file was read, which shows some of its cells, and what is left to answer."""
    if not statement.emptied:
        kept = _Preview(reading=preview, question=question).model_dump_json()
        statement.sealed_examples = current_vault().seal(kept, _EXAMPLES)


def preview_of(statement: Statement) -> tuple[Reading, str | None] | None:
    if not statement.sealed_examples:
        return None
    kept = _Preview.model_validate_json(
        current_vault().unseal(statement.sealed_examples, _EXAMPLES)
    )
    return kept.reading, kept.question


def file_of(statement: Statement) -> bytes:
    if statement.sealed_file:
        packed = current_vault().unseal(statement.sealed_file, _FILE)
        return zlib.decompress(base64.b64decode(packed))
    if statement.file:
        return statement.file
    raise Conflict(
        _("Its file has expired. Upload the file again.")
        if statement.emptied == "expired"
        else _("Its file was removed when a customer was anonymised. Upload the file again.")
    )


def expire_and_seal() -> None:
    """Remove the files that have expired, and seal those that the first release left plain.

    It commits each statement by itself, since a file may be large.
    """
    months = func.make_interval(0, current_settings().keep_bodies_months)
    is_old = Statement.created_at < func.now() - months
    due = select(Statement.id, is_old).filter_by(emptied=None)
    for statement_id, has_expired in db.session.execute(
        due.where(is_old | Statement.file.is_not(None))
    ).all():
        if statement := _locked(statement_id):
            if has_expired:
                _empty(statement, "expired")
            else:
                keep(statement, file_of(statement))
        db.session.commit()
    db.session.commit()


def forget(email: str, payment_ids: Sequence[str], order_ids: Sequence[str]) -> None:
    """Remove each file that lists one of these payments or orders, or has this address."""
    line = StatementLine
    theirs = line.payment_id.in_(payment_ids) | line.order_id.in_(order_ids)
    listing = set(db.session.scalars(select(line.statement_id).where(theirs).distinct()))
    kept = select(Statement.id).filter_by(emptied=None).order_by(Statement.seq)
    for statement_id in db.session.scalars(kept).all():
        if statement := _locked(statement_id):
            if statement_id in listing or _mentions(file_of(statement), email):
                _empty(statement, "anonymised")
            db.session.flush()
            db.session.expunge(statement)  # One file in memory at a time.


def _locked(statement_id: str) -> Statement | None:
    """Lock a statement and return it, or return None if its file has been removed meanwhile."""
    wanted = select(Statement).filter_by(id=statement_id, emptied=None)
    fresh = wanted.with_for_update(key_share=True).execution_options(populate_existing=True)
    return db.session.scalar(fresh)


def _empty(statement: Statement, why: Literal["expired", "anonymised"]) -> None:
    statement.file = statement.sealed_file = statement.sealed_examples = None
    statement.emptied = why


def _mentions(data: bytes, email: str) -> bool:
    address = re.compile(rf"(?<![\w.+-]){re.escape(email)}(?![\w-]|\.\w)", re.IGNORECASE)
    if not grids.is_workbook(data):
        # Without its zero bytes, UTF-16 spells a Latin address as UTF-8 does.
        return bool(address.search(data.replace(b"\0", b"").decode(errors="replace")))
    try:
        sheets = table_reader.open_sheets(data)
    except Invalid:  # It was stored under other limits, and can be neither searched nor checked.
        return True
    rows = (cells for sheet in sheets for _number, cells in sheet.lines())
    return any(isinstance(cell, str) and address.search(cell) for cells in rows for cell in cells)
