"""Lists and counts threads for the inbox's first pane, and lists those that a search finds.

An open tab asks for these again and again, so each reads a bounded stretch of one index.
"""

from dataclasses import dataclass
from typing import Any

from models import query
from models.inbox import FOR_AGENTS, IN_THE_QUEUE, LAST_ACTIVITY, UNRESOLVED, threads_under
from services.inbox.thread_reads import READ_JOIN, UNREAD

COUNTED_UP_TO = 999

_BY_ASSIGNEE = {"all": "true", "mine": "assignee = :me", "unassigned": "assignee IS NULL"}
_IN_STATE = {
    "open": (IN_THE_QUEUE, "waiting_since, last_line_at"),
    "snoozed": (f"{UNRESOLVED} AND snoozed_until > now()", "snoozed_until"),
    "resolved": (
        f"status = 'resolved' AND {FOR_AGENTS} AND merged_into IS NULL",
        "last_line_at DESC",
    ),
}
_LISTED = f"""
    SELECT t.id, t.contact, t.channel, t.order_id, t.status, t.assignee, t.waiting_since,
           (SELECT {UNREAD} FROM (SELECT) one_row {READ_JOIN}) AS unread,
           CASE WHEN t.snoozed_until > now() THEN t.snoozed_until END AS snoozed_until,
           t.last_line_at, l.text, l.phrase, l.author, l.thread_id AS last_written_in,
           ARRAY(SELECT tag FROM thread_tags WHERE thread_id = t.id ORDER BY tag) AS tags
    FROM ({{threads}} ORDER BY {{order}} LIMIT :limit + :offset) t, LATERAL (
        SELECT last.* FROM unnest({threads_under("t.id")}) merged (id), LATERAL (
            SELECT seq, thread_id, phrase, author, coalesce(nullif(left(text, 160), ''), (
                SELECT name FROM attachments WHERE event_id = lines.event_id ORDER BY place LIMIT 1
            ), '') AS text FROM lines WHERE thread_id = merged.id
               AND (SELECT origin FROM messages WHERE id = message_id) IS DISTINCT FROM 'auto_reply'
            ORDER BY seq DESC LIMIT 1
        ) last ORDER BY last.seq DESC LIMIT 1
    ) l ORDER BY {{order}}
"""
FOUND = _LISTED.format(
    threads=f"""SELECT * FROM threads WHERE id = ANY (ARRAY(
        SELECT coalesce(merged_into, id) FROM threads
        WHERE seq = ANY (CAST(:found AS bigint[])) AND {FOR_AGENTS}
    ))""",
    order="last_line_at DESC",
)


@dataclass(frozen=True)
class View:
    """The choice of threads that the first pane lists. A search in `q` overrides the rest."""

    who: str = "all"
    status: str = "open"
    tag: str = ""
    q: str = ""

    @classmethod
    def parse(cls, who: str, status: str, tag: str, q: str) -> "View":
        """Build a view from a request's values, with the default in place of an unknown one."""
        return cls(
            who if who in _BY_ASSIGNEE else "all", status if status in _IN_STATE else "open", tag, q
        )

    @property
    def sql(self) -> str:
        """Return the list's SQL for `paged`. It takes the parameters `me` and `tag`."""
        state, order = _IN_STATE[self.status]
        threads = f"SELECT * FROM threads WHERE {state} AND {_BY_ASSIGNEE[self.who]}"
        if self.tag:
            threads += " AND id IN (SELECT thread_id FROM thread_tags WHERE tag = :tag)"
        if (self.who, self.status) == ("unassigned", "open"):
            order = f"assignee, {order}"  # PostgreSQL does not see that IS NULL fixes the column.
        return _LISTED.format(threads=threads, order=order)


def _count(whose: str, order: str) -> str:
    return f"""(SELECT count(*) FROM (
        SELECT FROM threads WHERE {IN_THE_QUEUE} AND {_BY_ASSIGNEE[whose]}
        ORDER BY {order} LIMIT {COUNTED_UP_TO + 1}
    ) counted)"""


def _count_unread(whose: str) -> str:
    """Return SQL that counts the unread lines of the latest threads.

    Counting in all threads would be slow for a reader who has read a large backlog.
    """
    return f"""(SELECT coalesce(sum((SELECT {UNREAD} FROM (SELECT) one_row {READ_JOIN})), 0) FROM (
        SELECT * FROM threads WHERE {IN_THE_QUEUE} AND {_BY_ASSIGNEE[whose]}
        ORDER BY assignee DESC, {LAST_ACTIVITY} DESC LIMIT {COUNTED_UP_TO + 1}
    ) t)"""


_COUNTS = f"""
    SELECT {_count("all", "waiting_since")} AS all, {_count("mine", "waiting_since")} AS mine,
           {_count("unassigned", "assignee")} AS unassigned,
           {_count_unread("mine")} + {_count_unread("unassigned")} AS unread
"""


def counts(me: str) -> Any:
    """Count the open threads, and the unread lines of `me` in those that no colleague has."""
    return query.first(_COUNTS, me=me)
