"""Tells in one statement whether anything on an agent's screen has changed.

It is made of the very queries that fill the list and the open thread, so no write has to announce
itself. Only the counts are left out, since they read thousands of threads. Whatever can change
them stands in for them.
"""

from models import query
from models.inbox import main_thread_of, threads_merged_with
from services.inbox import thread_lists, thread_reads
from services.support import conversations

# Many stamps and not only the newest, since transactions do not commit in the order of theirs.
_BEHIND_THE_COUNTS = (
    "SELECT changed_at FROM threads WHERE changed_at IS NOT NULL ORDER BY changed_at DESC LIMIT 50",
    "SELECT max(snoozed_until) FROM threads WHERE snoozed_until <= now()",
    "SELECT max(read_at) FROM thread_reads WHERE reader = :me",
)
_MAIN = main_thread_of(":id")
_OF_A_THREAD = (
    conversations.ENTRIES,
    f"SELECT * FROM threads WHERE id = ANY ({threads_merged_with(':id')}) ORDER BY id",
    f"SELECT tag FROM thread_tags WHERE thread_id = {_MAIN} ORDER BY tag",
    f"SELECT {thread_reads.UNREAD} FROM threads t {thread_reads.READ_JOIN} WHERE t.id = {_MAIN}",
    f"SELECT balance FROM customers WHERE id = ({conversations.WALLET_ID})",
)


def digest(
    me: str, view: thread_lists.View, rows: range, thread_id: str | None, pages_back: int
) -> str:
    """Return a digest that changes with the counts, these rows of the list and the open thread.

    A search's results are left out, since polls do not renew them.
    """
    shown = [*_BEHIND_THE_COUNTS, *(_OF_A_THREAD if thread_id else ())]
    shown += [] if view.q else [f"{view.sql} LIMIT :limit OFFSET :offset"]
    texts = ", ".join(f"ARRAY(SELECT shown FROM ({sql}) shown)" for sql in shown)
    if view.tag:
        query.force_custom_plans()  # A plan kept from a common tag is slow for a rare one.
    found: str = query.value(
        f"SELECT md5(concat({texts}))",
        me=me,
        tag=view.tag,
        limit=len(rows),
        offset=rows.start,
        **conversations.page_of(thread_id, pages_back),
    )
    return found
