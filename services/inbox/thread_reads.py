"""Tracks what each member of staff has yet to read.

A thread counts the lines that needed a person in `calls`, and each reader keeps the count that they
last saw. So a new line writes one row, however large the team is.
"""

from models import query

_CAME_BACK = """greatest(
    CASE WHEN t.snoozed_until <= now() THEN t.snoozed_until END,
    CASE WHEN coalesce(t.assignee, :me) = :me THEN t.handed_at END
)"""
READ_JOIN = "LEFT JOIN thread_reads r ON r.reader = :me AND r.thread_id = t.id"
"""A join that adds `r`, how far the reader `me` has read the thread `t`, if they have opened it."""
UNREAD = f"""greatest(
    least(t.unread, t.calls - r.calls),
    CAST({_CAME_BACK} > coalesce(r.read_at, '-infinity') AS int)
)"""
"""The count of unread lines in that join. An ended snooze or a handover counts as a line."""


def unread(reader: str, thread_id: str) -> int:
    """Return how many of the thread's lines the reader has not seen."""
    sql = f"SELECT {UNREAD} FROM threads t {READ_JOIN} WHERE t.id = :id"
    return int(query.value(sql, me=reader, id=thread_id))


def mark(reader: str, thread_id: str) -> None:
    """Note that the reader has seen all of a thread, which must be locked."""
    query.run(
        """
        INSERT INTO thread_reads (reader, thread_id, calls)
        SELECT :reader, id, calls FROM threads WHERE id = :id
        ON CONFLICT (tenant_id, reader, thread_id)
        DO UPDATE SET calls = excluded.calls, read_at = excluded.read_at
        """,
        reader=reader,
        id=thread_id,
    )


def forget(reader: str) -> None:
    """Delete the record of what this reader has seen."""
    query.run("DELETE FROM thread_reads WHERE reader = :reader", reader=reader)
