"""Writing to a shop's support. A message is an event, so a double click writes one line."""

from services import events, inbox, orders
from services.outcome import Outcome


def write(
    event_id: str, email: str, text: str, *, customer_id: str | None, order_id: str | None
) -> bool:
    """False for a repeat. `customer_id` is given only where the writer is known to own it."""
    subject = f"order:{order_id}" if order_id else f"contact:{email}"
    outcome = events.claim(event_id, "support.received", subject, [subject, text])
    if not isinstance(outcome, Outcome):
        return False
    if order_id:
        orders.lock(order_id)  # Before its thread, as settle does.
    inbox.write_question(outcome, text, email, customer_id, order_id)
    events.close(outcome)
    return True
