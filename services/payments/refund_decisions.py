"""Records finance's decision on an agent's refund request.

A decision closes the incident and reopens the thread.
"""

from collections.abc import Sequence
from typing import Any, Literal

from sqlalchemy import select

from models import Event, InboxLine, Incident, Refund, User, db
from services.common.i18n import _
from services.common.phrases import Phrase
from services.common.refusals import Conflict
from services.events import activity, incidents
from services.inbox import thread_news

Decision = Literal["refunded", "declined"]


def event_of(incident_id: str) -> str:
    """Return the id of the event under which the request's thread has the decision."""
    return f"system:refund-decided:{incident_id}"


def decide(user: User | None, request: Incident, decision: Decision, reason: str) -> None:
    """Decline a locked request, or say that it was paid in a way that the shop does not see."""
    if request.kind != "refund_requested":
        raise Conflict(_("This incident is not a refund request."))
    if request.status != "open":
        if (request.decision, request.resolved_by) == (decision, incidents.actor(user)):
            return
        raise Conflict(_("This request has been closed already."))
    parts = {"who": incidents.actor(user), "reason": reason}
    if decision == "declined":
        news = Phrase("%(who)s declined the refund: %(reason)s", **parts)
    else:
        news = Phrase("%(who)s says that the refund was paid in another way: %(reason)s", **parts)
    request.decision = decision
    _answer(request, incidents.actor(user), news)
    # Under the thread, where anonymising finds the reason.
    activity.record(user, "incident.decided", news, request.thread_id or request.order_id)


def close_undecided(request: Incident) -> None:
    """Close a locked, open request for an API call that names no decision, and say just that."""
    news = Phrase("The refund request was closed by an API call, with no decision. No money moved.")
    _answer(request, incidents.actor(None), news)


def grant(refund: Refund, wallet_id: str | None = None) -> None:
    """Answer the open requests for a new refund's order, and for the wallet that it draws on."""
    subjects = [f"order:{refund.order_id}", f"wallet:{wallet_id}"]
    subject = select(Event.subject).filter_by(id=Incident.event_id).scalar_subquery()
    requests = select(Incident).filter_by(kind="refund_requested", status="open")
    who = refund.asked_by or incidents.actor(None)
    parts = {"who": who, "amount": refund.amount, "reason": refund.reason or "-"}
    if refund.way == "wallet":
        news = Phrase("%(who)s refunded %(amount)s to the wallet: %(reason)s", **parts)
    elif refund.way == "by_hand":
        news = Phrase("%(who)s sent %(amount)s back by hand: %(reason)s", **parts)
    else:
        news = Phrase("%(who)s asked the provider to refund %(amount)s: %(reason)s", **parts)
    matching = requests.where(subject.in_(subjects)).order_by(Incident.seq)
    for request in db.session.scalars(matching.with_for_update(key_share=True)).all():
        request.decision, request.refund_id = "refunded", refund.id
        _answer(request, who, news)


def report_result(refund: Refund) -> None:
    """Tell the agents who asked for a refund that it was paid out, or has failed."""
    has_failed = refund.status != "succeeded"
    if has_failed:
        news = Phrase("The refund of %(amount)s did not reach the buyer.", amount=refund.amount)
    elif refund.way == "source":
        news = Phrase("The provider has paid out the refund of %(amount)s.", amount=refund.amount)
    else:
        return
    granted = select(Incident).filter_by(refund_id=refund.id).order_by(Incident.seq)
    for request in db.session.scalars(granted).all():
        if request.thread_id:
            event_id = f"system:refund-{refund.status}:{request.id}"
            thread_news.write_line(
                event_id, "refund.ended", request.thread_id, news, reopens=has_failed
            )


def _answer(request: Incident, who: str, news: Phrase) -> None:
    incidents.mark_closed(request, who)
    if request.thread_id:
        thread_news.write_line(
            event_of(request.id), "refund.decided", request.thread_id, news, reopens=True
        )


def phrases_of(closed: Sequence[Incident]) -> dict[str, Any]:
    """Return, by incident, the phrase in which the agent was told of the decision."""
    incident_ids = {event_of(incident.id): incident.id for incident in closed}
    lines = db.session.scalars(select(InboxLine).where(InboxLine.event_id.in_(incident_ids)))
    return {incident_ids[line.event_id]: line.phrase for line in lines}
