"""Why the tenant in scope was suspended, for its owners."""

from sqlalchemy import select

from models import Activity, db
from services.words import _


def reason() -> str:
    """Tell the reason that the operator gave for the newest suspension, if one is on record."""
    entries = select(Activity.phrase).filter_by(action="tenant.suspended")
    phrase = db.session.scalar(entries.order_by(Activity.seq.desc()).limit(1))
    given = phrase and phrase["sentences"][0]["values"].get("reason")
    return _("Reason: %(reason)s", reason=given) if given else ""
