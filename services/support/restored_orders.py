"""Records staff's decision on an order that may have been delivered before a restore."""

from collections import Counter
from collections.abc import Sequence

from models import User, query
from services.common.i18n import _
from services.common.job_queue import wake_after_commit
from services.common.phrases import Phrase
from services.common.refusals import Conflict, Invalid
from services.events import activity, event_store, incidents
from services.events.outcome import LockedOrder
from services.orders import order_links, order_store, restore_gap
from services.settlement.settle import settle_own
from services.stock import code_fingerprints, reservations


def decide(event_id: str, user: User, order_id: str, codes: Sequence[str]) -> None:
    """Record the codes that the buyer got before the restore or, with none, allow the delivery."""
    outcome = event_store.claim(event_id, restore_gap.CLEARED, f"order:{order_id}", order_id)
    if outcome is None:
        return
    order = order_store.lock(order_id)
    if order.status != "paid" or not restore_gap.is_held_back(order_id):
        raise Conflict(_("This order no longer waits for a decision."))
    incidents.resolve_where("kind = 'maybe_served' AND order_id = :id", id=order_id)
    number = order_links.number(order_id)
    if codes:
        what = Phrase("Recorded the codes that order %(order)s got before a restore.", order=number)
        outcome.order, outcome.codes = order, _reserve(order, codes)
    else:
        what = Phrase("Confirmed that order %(order)s got no codes before a restore.", order=number)
        wake_after_commit("sweep")
    settle_own(outcome)
    activity.record(user, restore_gap.CLEARED, what, order_id)


def _reserve(order: LockedOrder, codes: Sequence[str]) -> list[int]:
    """Give the order exactly these codes, withdrawn or not, and return their ids slot by slot."""
    reservations.release(order)
    taken = query.rows(
        """
        UPDATE codes SET order_id = :order
        WHERE fingerprint = ANY (CAST(:fingerprints AS bytea[])) AND order_id IS NULL
        RETURNING id, product_id
        """,
        order=order.id,
        fingerprints=code_fingerprints.for_codes(codes),
    )
    if len(taken) < len(set(codes)):
        raise Invalid(
            _("One of these codes was never in stock, or belongs to another order."), field="codes"
        )
    place = {line.product_id: place for place, line in enumerate(order.lines)}
    ordered = {line.product_id: line.quantity for line in order.lines}
    if Counter(code.product_id for code in taken) != ordered:
        raise Invalid(
            _("Give one code for each thing that was ordered: %(goods)s.", goods=order.description),
            field="codes",
        )
    return [code.id for code in sorted(taken, key=lambda code: (place[code.product_id], code.id))]
