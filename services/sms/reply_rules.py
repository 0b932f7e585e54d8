"""Keeps the rules for auto-replies: to a keyword, and outside office hours."""

from collections.abc import Mapping, Sequence
from datetime import datetime, time, timedelta

from sqlalchemy import select

from models import AutoReply, db, query
from models.base import new_id
from providers.segments import measure
from services.common.i18n import _
from services.common.refusals import Conflict, Invalid
from services.sms import keywords

MAX_KEYWORDS = 100
MAX_SEGMENTS = 10


def by_keyword() -> Sequence[AutoReply]:
    found = select(AutoReply).where(AutoReply.keyword.is_not(None))
    return db.session.scalars(found.order_by(AutoReply.keyword)).all()


def after_hours() -> AutoReply | None:
    return db.session.scalar(select(AutoReply).filter_by(keyword=None))


def set_after_hours(text: str | None) -> None:
    """Set the reply for outside office hours, or remove it if the text is empty."""
    _lock_rules()
    reply = after_hours()
    if text:
        _store(reply or AutoReply(id=new_id("rpl")), text)
    elif reply:
        db.session.delete(reply)


def save(typed_keyword: str, text: str, reply: AutoReply | None = None) -> AutoReply:
    """Change the given reply, or add a new one.

    An identical reply is returned and not added again, as after a double click.
    """
    keyword = keywords.normalise(typed_keyword)
    if not keyword:
        raise Invalid(_("A keyword needs a letter or a digit."), field="keyword")
    if keywords.is_stop(keyword) or keyword in keywords.START:
        why = _("“%(word)s” is kept for opting out or in.", word=typed_keyword)
        raise Invalid(why, field="keyword")
    _lock_rules()
    others = {other.keyword: other for other in by_keyword() if other is not reply}
    if duplicate := others.get(keyword):
        if reply is None and duplicate.text == text:
            return duplicate
        why = _("There is already a reply to “%(word)s”.", word=typed_keyword)
        raise Conflict(why, field="keyword")
    if len(others) >= MAX_KEYWORDS:
        raise Conflict(_("A shop can have at most %(most)s keywords.", most=MAX_KEYWORDS))
    reply = reply or AutoReply(id=new_id("rpl"))
    reply.keyword = keyword
    _store(reply, text)
    return reply


def _store(reply: AutoReply, text: str) -> None:
    if (segments := measure(text).segments) > MAX_SEGMENTS:
        why = _(
            "This takes %(segments)s segments, and a reply can have %(most)s.",
            segments=segments,
            most=MAX_SEGMENTS,
        )
        raise Invalid(why, field="text")
    reply.text = text
    db.session.add(reply)


def _lock_rules() -> None:
    query.lock_name("reply rules")


def is_open(hours: Mapping[str, Sequence[str]] | None, local: datetime) -> bool:
    """Return whether the office is open at a local time.

    A day that closes no later than it opens runs past midnight.
    """
    if hours is None:
        return True
    for day in (local.date(), local.date() - timedelta(days=1)):
        if times := hours.get(str(day.isoweekday())):
            opens, closes = (
                datetime.combine(day, time.fromisoformat(clock_time), local.tzinfo)
                for clock_time in times
            )
            if opens <= local < (closes if closes > opens else closes + timedelta(days=1)):
                return True
    return False


def find(reply_id: str) -> AutoReply | None:
    """Return a reply to a keyword. The one for outside office hours is not found."""
    to_keywords = select(AutoReply).where(AutoReply.keyword.is_not(None))
    return db.session.scalar(to_keywords.filter_by(id=reply_id))


def remove(reply: AutoReply) -> None:
    """Delete a reply, so that its keyword is no longer answered."""
    db.session.delete(reply)
