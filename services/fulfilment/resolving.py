"""Ends a fulfilment on staff's word: one that is theirs to do, or whose outcome is not known."""

from collections.abc import Sequence
from decimal import Decimal

from models import User, query
from providers.fields import storable
from providers.supplier import Delivered, SuppliedCode
from services.common.i18n import _
from services.common.phrases import Phrase
from services.common.refusals import Conflict, Invalid
from services.events import activity, event_store, incidents
from services.fulfilment import endings, fulfilment_lookup, hand_deliveries
from services.fulfilment.fulfilment_lookup import LockedFulfilment
from services.orders import order_links
from services.stock import batches, code_fingerprints


def resolve(
    event_id: str,
    user: User | None,
    fulfilment_id: str,
    *,
    delivered: bool,
    codes: Sequence[str] = (),
    reason: str = "",
    cost: Decimal | None = None,
) -> None:
    """Record that a fulfilment was delivered, or that it never will be. A repeat does nothing.

    `cost` is for all of it, in the shop's currency. `user` is None for the tenant's API key.
    """
    codes = [code.strip() for code in codes if code.strip()]
    ending: endings.Ending = (
        Delivered(None, [SuppliedCode(code) for code in codes])
        if delivered
        else endings.NotDelivered("by_staff")
    )
    locked = fulfilment_lookup.lock(fulfilment_id)
    fulfilment, subject = locked.fulfilment, f"order:{locked.order.id}"
    # The number of codes and not the codes, since a short one could be guessed from a digest.
    content = [fulfilment_id, len(codes), reason, cost]
    outcome = event_store.claim(event_id, endings.type_of(ending), subject, content)
    if outcome is None:
        return
    if fulfilment.ended_at:
        raise Conflict(_("This purchase has ended already."))
    if not fulfilment.needs_a_person or (fulfilment.sealed_answer and not delivered):
        raise Conflict(_("This purchase is under way, and the supplier's answer will end it."))
    hand_deliveries.refuse_if_anothers(fulfilment, user)
    _check_codes(locked, codes, are_needed=delivered and not locked.line.is_direct)

    fulfilment.resolved_by, fulfilment.detail = incidents.actor(user), reason or fulfilment.detail
    fulfilment.cost = cost if delivered else None
    endings.settle_ending(locked, ending, outcome)
    values = {"reference": fulfilment.reference, "order": order_links.number(locked.order.id)}
    what = (
        Phrase("Marked purchase %(reference)s of order %(order)s as delivered.", **values)
        if delivered
        else Phrase("Marked purchase %(reference)s of order %(order)s as failed.", **values)
    )
    activity.record(user, "order.purchase_resolved", what, locked.order.id)


def _check_codes(locked: LockedFulfilment, codes: Sequence[str], *, are_needed: bool) -> None:
    most = locked.fulfilment.quantity
    if not are_needed:
        if codes:
            raise Invalid(_("Leave the codes out: none is delivered here."), field="codes")
        return
    if not 0 < len(codes) <= most:
        why = _("Give a code for each one that was delivered, %(most)s at the most.", most=most)
        raise Invalid(why, field="codes")
    if any(len(code) > batches.MAX_CODE_LENGTH or code != storable(code) for code in codes):
        raise Invalid(_("One of these is too long, or is no code."), field="codes")
    fingerprints = code_fingerprints.for_codes(codes)
    known = "SELECT 1 FROM codes WHERE fingerprint = ANY (CAST(:sought AS bytea[])) LIMIT 1"
    if len(set(fingerprints)) < len(codes) or query.value(known, sought=fingerprints):
        raise Invalid(_("One of these codes is given twice, in stock or sold."), field="codes")
