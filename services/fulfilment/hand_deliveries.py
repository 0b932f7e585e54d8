"""Gives a purchase that staff deliver by hand to one person, so that no two top up one player."""

from models import Fulfilment, User
from models.query import now
from services.common.i18n import _
from services.common.phrases import Phrase
from services.common.refusals import Conflict
from services.events import activity
from services.fulfilment import endings, fulfilment_lookup
from services.fulfilment.fulfilment_lookup import LockedFulfilment
from services.orders import order_links


def take(user: User, fulfilment_id: str) -> None:
    """Make a purchase this user's to deliver, unless somebody else has it."""
    locked = _lock(fulfilment_id)
    refuse_if_anothers(locked.fulfilment, user)
    if locked.fulfilment.taken_by is None:
        locked.fulfilment.taken_by, locked.fulfilment.taken_at = user.email, now()


def put_back(user: User, fulfilment_id: str, holder: str) -> None:
    """Return a purchase to the queue, on the word that `holder` has not delivered it.

    If somebody else has it by now, it stays theirs.
    """
    locked = _lock(fulfilment_id)
    fulfilment = locked.fulfilment
    if fulfilment.taken_by != holder:
        refuse_if_anothers(fulfilment, user)
        return
    fulfilment.taken_by = fulfilment.taken_at = None
    if not locked.is_wanted:
        endings.settle_answer(locked, endings.NotDelivered("stopped"))
    what = Phrase(
        "Put back a purchase of order %(order)s that %(name)s had taken.",
        order=order_links.number(locked.order.id),
        name=holder,
    )
    activity.record(user, "order.purchase_put_back", what, locked.order.id)


def refuse_if_anothers(fulfilment: Fulfilment, user: User | None) -> None:
    """Raise Conflict if somebody else has taken it. `user` is None for the tenant's API key."""
    if fulfilment.taken_by and not (user and user.email == fulfilment.taken_by):
        raise Conflict(_("%(name)s is delivering this purchase.", name=fulfilment.taken_by))


def _lock(fulfilment_id: str) -> LockedFulfilment:
    locked = fulfilment_lookup.lock(fulfilment_id)
    if locked.fulfilment.ended_at:
        raise Conflict(_("This purchase has ended already."))
    if locked.fulfilment.connection:
        raise Conflict(_("This purchase is under way, and the supplier's answer will end it."))
    return locked
