"""Why the tenant in scope was suspended, for its owners."""

from sqlalchemy import select

from models import Activity, db
from services import phrases


def reason() -> str:
    """Tell the newest suspension as the operator put it on record, or nothing if none did."""
    entries = select(Activity.phrase).filter_by(action="tenant.suspended")
    phrase = db.session.scalar(entries.order_by(Activity.seq.desc()).limit(1))
    return phrases.told(phrase) if phrase else ""
