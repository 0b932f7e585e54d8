"""Moves a campaign between its states, and brings its unsent messages into line with each.

| State | Its unsent messages |
|---|---|
| sending | are in the queue, with their prices held |
| scheduled, quiet | are out of the queue, with their prices held |
| paused | are out of the queue, and nothing is held |
| cancelled, expired | have failed, at no charge |

A message that is in a call is left alone. If the call puts it back, `open_until` keeps it from
leaving, and the next step deals with it.
"""

from datetime import datetime, timedelta
from typing import Literal

from models import Campaign, User, db, query
from models.base import new_id
from models.query import now
from services.campaigns import campaign_lookup
from services.campaigns.send_times import Schedule
from services.common import shop_settings
from services.common.i18n import _
from services.common.job_queue import wake_after_commit
from services.common.money import ZERO
from services.common.phrases import Phrase
from services.common.refusals import Conflict
from services.events import activity, event_store
from services.ledger import customers, postings
from services.sms import sms_queue

TOO_LATE = timedelta(hours=6)
"""A campaign without `send_by` expires if no worker has looked at it for so long past its time."""
LOOK_EVERY = timedelta(seconds=1)
ENDED = ("finished", "cancelled", "expired")

_UNSENT = "bulk_id = :id AND status = 'queued' AND called_at IS NULL"


def plan(campaign: Campaign) -> datetime:
    """Give a campaign the state that its schedule has now, and return when it next sends."""
    moment, zone, schedule = now(), shop_settings.time_zone(), Schedule.of(campaign)
    start = schedule.next_start(moment, zone)
    if campaign.send_by and campaign.send_by <= start:
        _set(campaign, "expired")
    elif start > moment:
        has_begun = campaign.status in ("sending", "quiet", "paused")
        is_quiet = has_begun and (campaign.send_at or moment) <= moment
        _set(campaign, "quiet" if is_quiet else "scheduled", start)
    else:
        _set(campaign, "sending", moment + LOOK_EVERY)
        stop = schedule.next_stop(moment, zone)
        campaign.open_until = min(filter(None, (stop, campaign.send_by or moment + TOO_LATE)))
    return start


def _set(campaign: Campaign, status: str, due_at: datetime | None = None) -> None:
    campaign.status, campaign.due_at, campaign.open_until = status, due_at, None


def advance(campaign_id: str) -> None:
    """Start, rest, finish or expire a campaign whose time has come. This is the workers' step."""
    campaign = campaign_lookup.lock_if_due(campaign_id)
    if campaign is None or campaign.due_at is None:
        return
    before, moment = campaign.status, now()
    is_late = moment > (campaign.send_by or campaign.due_at + TOO_LATE)
    if before in ENDED:
        campaign.due_at = None
    elif not _has_queued(campaign):
        _set(campaign, "finished")
    elif before == "paused" and (campaign.send_by is None or not is_late):
        campaign.due_at = campaign.send_by
    elif is_late:
        _set(campaign, "expired")
    else:
        plan(campaign)
    if not before == campaign.status == "sending":
        _align(campaign)


def pause(campaign: Campaign) -> None:
    """Stop a campaign until it is resumed, and release what is held for its unsent messages."""
    _lock(campaign)
    if campaign.status in ENDED or not _has_queued(campaign):
        raise _has_ended()
    if campaign.status != "paused":
        _set(campaign, "paused", campaign.send_by)
        _record(campaign, "sms.list_paused", f"{_align(campaign)} SMS paused.")


def resume(campaign: Campaign, origin: Literal["api", "shop"]) -> None:
    """Let a paused campaign go on at its agreed prices, if the wallet covers what is unsent."""
    _lock(campaign)
    if campaign.status in ENDED:
        raise _has_ended()
    if campaign.status != "paused":
        return
    start = plan(campaign)
    if campaign.status in ENDED:
        raise Conflict(_("It is too late: this campaign may send no more."))
    _align(campaign)
    count = _hold_again(campaign, start, origin)
    _record(campaign, "sms.list_resumed", f"{count} SMS resumed.")


def cancel(campaign: Campaign) -> bool:
    """Give up the messages of which the provider has certainly seen nothing, if any are left."""
    _lock(campaign)
    if campaign.status in ENDED or not _has_queued(campaign):
        return False
    _set(campaign, "cancelled")
    _record(campaign, "sms.list_cancelled", f"{_align(campaign)} SMS cancelled.")
    return True


def cancel_as_staff(user: User | None, campaign: Campaign) -> None:
    if cancel(campaign):
        what = Phrase("Cancelled the campaign %(reference)s.", reference=campaign.id)
        activity.record(user, "campaign.cancelled", what, campaign.customer_id)


def _lock(campaign: Campaign) -> None:
    """Lock the campaign. It is worth a wait: a worker may be moving a large one's messages."""
    query.run("SET LOCAL lock_timeout = '60s'")
    db.session.refresh(campaign, with_for_update={"key_share": True})


def _record(campaign: Campaign, type: str, note: str) -> None:
    """Keep an event of the change. It needs no key, since a repeat finds nothing to change."""
    if outcome := event_store.claim(f"system:{new_id('campaign')}", type, f"list:{campaign.id}"):
        outcome.notes.append(note)
        event_store.close(outcome)


def _has_ended() -> Conflict:
    return Conflict(_("This campaign has ended."))


def _has_queued(campaign: Campaign) -> bool:
    """Return whether a message is yet to be sent. The last in the list is the likeliest."""
    sql = """
        SELECT id FROM messages WHERE bulk_id = :id AND (status = 'queued' OR send_at IS NOT NULL)
        ORDER BY seq DESC LIMIT 1
    """
    return query.value(sql, id=campaign.id) is not None


def _align(campaign: Campaign) -> int:
    """Bring the unsent messages into line with the campaign's state, and return their number."""
    db.session.flush()
    if campaign.status == "sending":
        return _enqueue(campaign)
    if campaign.status in ("scheduled", "quiet"):
        sql = f"UPDATE messages SET send_at = NULL WHERE {_UNSENT} AND send_at IS NOT NULL"
        changed = query.run(sql, id=campaign.id).rowcount
    else:
        changed = _release(campaign)
    in_a_call = "SELECT id FROM messages WHERE bulk_id = :id AND send_at IS NOT NULL LIMIT 1"
    if campaign.status in ("paused", *ENDED) and query.value(in_a_call, id=campaign.id):
        campaign.due_at = now() + LOOK_EVERY
    return changed


def _enqueue(campaign: Campaign) -> int:
    sql = f"SELECT connection, seq FROM messages WHERE {_UNSENT} ORDER BY seq LIMIT 1"
    if (first := query.first(sql, id=campaign.id)) is None:
        return 0
    wallet = customers.by_id(campaign.customer_id)
    wake_after_commit("dispatch")
    return query.run(
        f"""
        UPDATE messages
        SET send_at = CAST(:turn AS timestamptz) + (seq - :first + 1) * interval '1 microsecond'
        WHERE {_UNSENT} AND send_at IS NULL
        """,
        id=campaign.id,
        first=first.seq,
        turn=sms_queue.place_in_queue(first.connection, wallet, in_bulk=True),
    ).rowcount


def _release(campaign: Campaign) -> int:
    """Release the unsent messages' holds. Unless the campaign is only paused, they fail."""
    released = query.run(
        f"""
        UPDATE messages SET send_at = NULL, close_at = NULL,
            status = CASE WHEN :has_ended THEN 'failed' ELSE status END,
            failure = CASE WHEN :has_ended THEN 'cancelled' END
        WHERE {_UNSENT} AND (:has_ended OR close_at IS NOT NULL) RETURNING id
        """,
        id=campaign.id,
        has_ended=campaign.status in ENDED,
    )
    message_ids = released.scalars().all()
    postings.release_messages(message_ids)
    return len(message_ids)


def _hold_again(campaign: Campaign, start: datetime, origin: Literal["api", "shop"]) -> int:
    """Hold the prices that a pause released. The wallet is locked last, as when it was accepted."""
    released = query.rows(
        f"""
        UPDATE messages SET close_at = :close_at WHERE {_UNSENT} AND close_at IS NULL
        RETURNING id, price
        """,
        id=campaign.id,
        close_at=start + sms_queue.PATIENCE,
    )
    wallet = customers.by_id(campaign.customer_id)
    prices = {message.id: message.price for message in released}
    postings.hold_messages(wallet, prices)
    postings.lock_balance(wallet)
    total = sum(prices.values(), ZERO)
    sms_queue.admit(
        wallet, len(prices), total, origin, capped=False, stored_under=campaign.event_id
    )
    return len(prices)
