"""What the shop's own numbers answer by themselves: to a keyword, or outside office hours."""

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
    _take_turns()
    reply = after_hours()
    if text:
        _store(reply or AutoReply(id=new_id("rpl")), text)
    elif reply:
        db.session.delete(reply)


def save(typed_keyword: str, text: str, reply: AutoReply | None = None) -> AutoReply:
    """Without `reply` it adds one, unless just such a one is there, as after a double click."""
    keyword = keywords.of(typed_keyword)
    if not keyword:
        raise Invalid(_("A keyword needs a letter or a digit."), field="keyword")
    if keywords.is_stop(keyword) or keyword in keywords.START:
        why = _("“%(word)s” is kept for opting out or in.", word=typed_keyword)
        raise Invalid(why, field="keyword")
    _take_turns()
    others = {it.keyword: it for it in by_keyword() if it is not reply}
    if twin := others.get(keyword):
        if reply is None and twin.text == text:
            return twin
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


def _take_turns() -> None:
    query.lock_name("reply rules")


def is_open(hours: Mapping[str, Sequence[str]] | None, local: datetime) -> bool:
    """A day that closes no later than it opens runs past midnight."""
    if hours is None:
        return True
    for day in (local.date(), local.date() - timedelta(days=1)):
        if times := hours.get(str(day.isoweekday())):
            opens, closes = (
                datetime.combine(day, time.fromisoformat(it), local.tzinfo) for it in times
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
