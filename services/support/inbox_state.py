"""Tells in one statement whether anything on an agent's screen has changed.

The open thread and the list of resolved ones are compared by the very queries that fill them, so no
write has to announce itself. Listing and counting the queue reads thousands of threads. So its
stamps stand in for it (see `models/sql/3_inbox.sql`), with the clock and what the agent has read.
A change that leaves no stamp, such as an address erased from a preview, shows within a minute.
"""

from functools import cache

from models import query
from models.inbox import main_thread_of, threads_merged_with
from services.inbox import thread_lists
from services.support import conversations

# Many stamps and not only the newest, since transactions do not commit in the order of theirs.
_OF_THE_QUEUE = (
    "SELECT changed_at FROM threads WHERE changed_at IS NOT NULL ORDER BY changed_at DESC LIMIT 50",
    "SELECT max(snoozed_until) FROM threads WHERE snoozed_until <= now()",
    "SELECT max(read_at) FROM thread_reads WHERE reader = :me",
    # A message without words is listed by the name of its file, which is fetched later.
    "SELECT count(*) FROM whatsapp_downloads",
)
_MAIN = main_thread_of(":id")
_OF_A_THREAD = (
    conversations.ENTRIES,
    f"SELECT * FROM threads WHERE id = ANY ({threads_merged_with(':id')}) ORDER BY id",
    f"SELECT tag FROM thread_tags WHERE thread_id = {_MAIN} ORDER BY tag",
    f"SELECT balance FROM customers WHERE id = ({conversations.WALLET_ID})",
)


@cache
def _digest_sql(*shown: str) -> str:
    texts = ", ".join(f"ARRAY(SELECT shown FROM ({sql}) shown)" for sql in shown)
    # Without its indentation it is short enough for psycopg to keep it parsed.
    return " ".join(f"SELECT md5(concat({texts}))".split())


def digest(
    me: str, view: thread_lists.View, rows: range, thread_id: str | None, pages_back: int
) -> str:
    """Return a digest that changes with the counts, these rows of the list and the open thread.

    A search's results are left out, since polls do not renew them.
    """
    shown = [*_OF_THE_QUEUE, *(_OF_A_THREAD if thread_id else ())]
    if view.status == "resolved" and not view.q:
        shown.append(f"{view.sql} LIMIT :limit OFFSET :offset")
        if view.tag:
            query.force_custom_plans()  # A plan kept from a common tag is slow for a rare one.
    found: str = query.value(
        _digest_sql(*shown),
        me=me,
        tag=view.tag,
        limit=len(rows),
        offset=rows.start,
        **conversations.page_of(thread_id, pages_back),
    )
    return found
