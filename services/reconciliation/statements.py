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
from services.common.refusals import Invalid, NotFound
from services.connections import connection_store
from services.events import activity
from services.reconciliation import statement_files, statement_matching, statement_store
from services.reconciliation.statement_columns import COLUMNS
from services.reconciliation.statement_files import Reader
from services.reconciliation.statement_matching import Window
from services.tables import table_choices
from services.tables.saved_choices import SavedChoices
from services.tables.table_choices import Ambiguous, Choices
from services.tables.table_rows import Table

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
    has_dates: bool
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
    digest = hashlib.sha256(data).hexdigest()
    _wait_for_other_checks()
    query.lock_name(f"statement {digest}")
    known = select(Statement.id).filter_by(connection=connection.name, digest=digest)
    if statement_id := db.session.scalar(known):
        statement = get(statement_id, lock=True)
    else:
        statement = Statement(
            id=new_id("stm"),
            connection=connection.name,
            file_name=file_name,
            digest=digest,
            uploaded_by=user.email,
            layout={},
        )
        statement_store.keep(statement, data)
        db.session.add(statement)
        db.session.flush()
        what = Phrase("Uploaded a statement of the connection %(name)s.", name=connection.name)
        activity.record(user, "statement.uploaded", what, statement.id)
    check(statement, data)
    return statement


def read_as(
    statement: Statement, choices: Choices, first_day: date | None, last_day: date | None
) -> None:
    """Check a locked statement with these choices, and remember them for its connection.

    It raises Ambiguous if they leave a question open.
    """
    statement.first_day, statement.last_day = first_day, last_day
    _saved_choices(statement).remember(
        _compare(statement, statement_store.file_of(statement), choices)
    )


def check(statement: Statement, data: bytes | None = None) -> None:
    """Check a locked statement against the ledger.

    It is left without a reading if finance must first answer a question.
    """
    data = statement_store.file_of(statement) if data is None else data
    try:
        _compare(statement, data, Choices.model_validate(statement.layout))
    except Ambiguous as question:
        if statement.emptied:
            raise Invalid(_("Delete its earlier statement, and upload it again.")) from None
        _clear(statement)
        statement_store.keep_preview(statement, question.reading, str(question))


def preview(statement: Statement) -> tuple[table_choices.Reading | None, str | None]:
    """Return how the file is read, if it is still there, and the question that is open."""
    if kept := statement_store.preview_of(statement):
        labels = {meaning: str(column.label) for meaning, column in COLUMNS.items()}
        return kept[0].model_copy(update={"labels": labels}), kept[1]
    if statement.emptied:
        return None, None
    try:  # It was last checked before previews were kept.
        data, choices = statement_store.file_of(statement), Choices.model_validate(statement.layout)
        return statement_files.table_in(
            data, choices, _saved_choices(statement).recall
        ).reading(), None
    except Ambiguous as question:
        return question.reading, str(question)
    except Invalid as refusal:
        return None, str(refusal)


def _saved_choices(statement: Statement) -> SavedChoices:
    return SavedChoices("provider statement", statement.connection, has_one_source=True)


def _clear(statement: Statement) -> None:
    db.session.execute(delete(StatementLine).filter_by(statement_id=statement.id))
    statement.reading = statement.checked_at = None


def _compare(statement: Statement, data: bytes, choices: Choices) -> table_choices.Reading:
    """Replace the statement's result, and return how its file was read."""
    table = statement_files.table_in(data, choices, _saved_choices(statement).recall)
    connection = connection_store.get(statement.connection)
    zone = _zone_of(table, connection)
    reader = Reader(table, zone)
    first, last = statement_matching.load(reader.entries())
    reader.ask_about_unread_columns()
    chosen, shown = table.choices.own, table.reading()
    if first and last and reader.has_times and zone.key == "UTC" and "time_zone" not in chosen:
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
        if "day_first" in shown.offers:
            message = _("The dates could have the day or the month first. Choose which.")
            raise table.question(message, "day_first")
        message = _("The file has no dates that can be read. Say which days it covers.")
        raise table.question(message, "column", "moment")

    starts = datetime.combine(first_day, time(), period_zone)
    ends = datetime.combine(last_day + timedelta(days=1), time(), period_zone)
    sure_from, sure_until = starts + EDGE, ends - EDGE
    if first and last and reader.has_times:
        sure_from = min(sure_from, first) if statement.first_day else first
        sure_until = max(sure_until, last) if statement.last_day else last
    # What happened after the upload cannot be in the file.
    window = Window(starts, min(ends, statement.created_at), sure_from, sure_until)
    _clear(statement)
    in_minor_units = chosen["units"] == "minor" if "units" in chosen else None
    minor_units = statement_matching.compare(statement.id, connection, window, in_minor_units)
    statement.layout = table.choices.model_dump(exclude_defaults=True)
    statement_store.keep_preview(statement, shown, None)
    statement.checked_at = datetime.now(UTC)
    statement.reading = Reading(
        first_day=first_day,
        last_day=last_day,
        period_zone=period_zone.key,
        file_zone=zone.key,
        has_times=reader.has_times,
        minor_units=minor_units,
        unknown_words=sorted(reader.unknown_words),
        undated=reader.undated if "moment" in table.positions else 0,
        has_dates="moment" in table.positions,
        to_look_at=_to_look_at(statement),
    ).model_dump(mode="json")
    return shown


def remove(user: User, statement: Statement) -> None:
    db.session.execute(delete(StatementLine).filter_by(statement_id=statement.id))
    db.session.delete(statement)
    what = Phrase("Deleted a statement of the connection %(name)s.", name=statement.connection)
    activity.record(user, "statement.deleted", what, statement.id)


def _wait_for_other_checks() -> None:
    """Lengthen the lock timeout, so that a double click can wait for the first click's check."""
    query.run("SET LOCAL lock_timeout = '60s'")


def _zone_of(table: Table, connection: Connection) -> ZoneInfo:
    is_utc = "moment" in table.positions and "utc" in table.section.title("moment").lower()
    usual = "UTC" if is_utc else ADAPTERS[connection.provider].statement_format.time_zone
    name = table.choices.own.get("time_zone", usual)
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
