"""Telling a thread what has happened elsewhere, such as finance's decision or a lost answer."""

from services import events, inbox, outbox
from services.phrases import Phrase
from tenants.log_context import about


def tell(event_id: str, type: str, thread_id: str, news: Phrase, *, reopens: bool) -> bool:
    """Write the news as a line under an event of its own. False if it was told before.

    The line is for staff: neither the order's page nor a CRM's transcript shows it.
    """
    with about(event_id=event_id):
        outcome = events.claim(event_id, type, f"thread:{thread_id}")
        if outcome is None:
            return False
        outcome.did(news)
        (inbox.write_call if reopens else inbox.write_remark)(outcome, thread_id)
        if outbox.has_ticket(thread_id):
            outbox.queue_ticket(outcome, thread_id)
        events.close(outcome)
    return True
