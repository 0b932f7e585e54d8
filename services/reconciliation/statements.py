"""Stores a provider's statement and checks it against the ledger. It posts nothing."""

import hashlib
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from pydantic import BaseModel
from sqlalchemy import delete, select

from models import Connection, Statement, StatementLine, User, db, query
from models.base import new_id
from providers import ADAPTERS
from services.common import shop_settings
from services.common.i18n import _
from services.common.phrases import Phrase
from services.common.refusals import NotFound
from services.connections import connection_store
from services.events import activity
from services.reconciliation import statement_matching, statement_store
from services.reconciliation.statement_files import Layout, Reader, StatementFile
from services.reconciliation.statement_matching import Window

EDGE = timedelta(hours=3)
"""How far a mistaken time zone can move the edge of a period."""


class Reading(BaseModel):
    """How a statement was read in its last check."""

    first_day: date
    last_day: date
    period_zone: str
    file_zone: str
    has_times: bool
    minor_units: bool
    unknown_words: list[str]
    undated: int
    sheet: str | None
    to_look_at: int
    """Lines that did not match, could not be read, or have an alarm."""

    def day_of(self, moment: datetime) -> date:
        return _day(moment, ZoneInfo(self.file_zone))


def get(statement_id: str, *, lock: bool = False) -> Statement:
    wanted = select(Statement).filter_by(id=statement_id)
    if lock:
        _wait_for_other_checks()
    if found := db.session.scalar(wanted.with_for_update(key_share=True) if lock else wanted):
        return found
    raise NotFound(_("There is no such statement."))


def upload(user: User, connection: Connection, file_name: str, data: bytes) -> Statement:
    """Store and check a statement. The same file again is the same statement, checked again."""
    file, digest = StatementFile(data), hashlib.sha256(data).hexdigest()
    _wait_for_other_checks()
    query.lock_name(f"statement {digest}")
    known = select(Statement.id).filter_by(connection=connection.name, digest=digest)
    if statement_id := db.session.scalar(known):
        statement = get(statement_id, lock=True)
    else:
        layout = file.layout()
        if connection.statement_layout:
            layout = layout.as_in(Layout.model_validate(connection.statement_layout))
        statement = Statement(
            id=new_id("stm"),
            connection=connection.name,
            file_name=file_name,
            digest=digest,
            uploaded_by=user.email,
        )
        statement_store.keep(statement, data, layout)
        db.session.add(statement)
        db.session.flush()
        what = Phrase("Uploaded a statement of the connection %(name)s.", name=connection.name)
        activity.record(user, "statement.uploaded", what, statement.id)
    check(statement, file)
    return statement


def read_as(
    statement: Statement, layout: Layout, first_day: date | None, last_day: date | None
) -> None:
    """Check a locked statement again with this layout and period.

    A layout that was changed is remembered for the statement's connection.
    """
    is_changed = layout != statement_store.layout_of(statement)
    statement.layout = statement_store.without_examples(layout)
    statement.first_day, statement.last_day = first_day, last_day
    check(statement)
    if is_changed:  # Last, so that the connection's row is not held while the check runs.
        remembered = layout.model_copy(update={"examples": []})
        connection_store.get(statement.connection).statement_layout = remembered.model_dump()


def check(statement: Statement, file: StatementFile | None = None) -> None:
    """Check a locked statement against the ledger.

    It is left without a reading if finance must first give its columns or its period.
    """
    file = file or StatementFile(statement_store.file_of(statement))
    db.session.execute(delete(StatementLine).filter_by(statement_id=statement.id))
    statement.reading = statement.checked_at = None
    layout, connection = (
        Layout.model_validate(statement.layout),
        connection_store.get(statement.connection),
    )
    if not layout.is_readable:
        return
    table, zone = file.table, _zone_of(layout, connection)
    reader = Reader(table, layout, zone)
    first, last = statement_matching.load(reader.entries())
    if first and last and reader.has_times and zone.key == "UTC" and not layout.time_zone:
        # A provider may print UTC, but cut its exports at the account's own midnight.
        zones = (shop_settings.time_zone(), zone)
        period_zone = min(
            zones, key=lambda candidate: _day(last, candidate) - _day(first, candidate)
        )
    else:
        period_zone = zone
    first_day = statement.first_day or (first and _day(first, period_zone))
    last_day = statement.last_day or (last and _day(last, period_zone))
    if not (first_day and last_day):
        return

    starts = datetime.combine(first_day, time(), period_zone)
    ends = datetime.combine(last_day + timedelta(days=1), time(), period_zone)
    sure_from, sure_until = starts + EDGE, ends - EDGE
    if first and last and reader.has_times:
        sure_from = min(sure_from, first) if statement.first_day else first
        sure_until = max(sure_until, last) if statement.last_day else last
    # What happened after the upload cannot be in the file.
    window = Window(starts, min(ends, statement.created_at), sure_from, sure_until)
    minor_units = statement_matching.compare(statement.id, connection, window, layout.minor_units)
    statement.checked_at = datetime.now(UTC)
    statement.reading = Reading(
        first_day=first_day,
        last_day=last_day,
        period_zone=period_zone.key,
        file_zone=zone.key,
        has_times=reader.has_times,
        minor_units=minor_units,
        unknown_words=sorted(reader.unknown_words),
        undated=reader.undated if "moment" in layout.columns else 0,
        sheet=table.one_of_several,
        to_look_at=_to_look_at(statement),
    ).model_dump(mode="json")


def remove(user: User, statement: Statement) -> None:
    db.session.execute(delete(StatementLine).filter_by(statement_id=statement.id))
    db.session.delete(statement)
    what = Phrase("Deleted a statement of the connection %(name)s.", name=statement.connection)
    activity.record(user, "statement.deleted", what, statement.id)


def _wait_for_other_checks() -> None:
    """Lengthen the lock timeout, so that a double click can wait for the first click's check."""
    query.run("SET LOCAL lock_timeout = '60s'")


def _zone_of(layout: Layout, connection: Connection) -> ZoneInfo:
    stated = "UTC" if "utc" in layout.title("moment").lower() else None
    name = layout.time_zone or stated or ADAPTERS[connection.provider].statement_format.time_zone
    return ZoneInfo(name) if name else shop_settings.time_zone()


def _day(moment: datetime, zone: ZoneInfo) -> date:
    return moment.astimezone(zone).date()


def _to_look_at(statement: Statement) -> int:
    count: int = query.value(
        """
        SELECT count(*) FROM statement_lines
        WHERE statement_id = :id AND (verdict NOT IN ('matched', 'left_out') OR alarm IS NOT NULL)
        """,
        id=statement.id,
    )
    return count
