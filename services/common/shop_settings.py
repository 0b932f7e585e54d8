"""Reads and changes the settings of the shop in scope."""

from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from sqlalchemy import event, select, update
from sqlalchemy.orm import Session, SessionTransaction

from models import Activity, Seller, Shop, Tenant, db
from services.common.i18n import _
from services.common.money import ZERO
from tenants.scope import current_tenant


def current() -> Shop:
    """Return the shop. The session would drop it at once, so the transaction holds on to it."""
    shop = db.session.get_one(Shop, current_tenant().id)
    db.session.info["shop"] = shop
    return shop


@event.listens_for(db.session, "after_transaction_end")
def _let_go(session: Session, _transaction: SessionTransaction) -> None:
    session.info.pop("shop", None)


def time_zone() -> ZoneInfo:
    return ZoneInfo(current().time_zone)


@cache
def time_zones() -> dict[str, str]:
    """Return the time zones that a shop can choose, each with its label."""
    places = sorted(zone for zone in available_timezones() if "/" in zone and "Etc/" not in zone)
    return {zone: zone.replace("_", " ") for zone in ("UTC", *places)}


def seller() -> Seller:
    """Return who sells today. A document names the seller of its own day."""
    newest = select(Seller).order_by(Seller.id.desc()).limit(1)
    return db.session.scalar(newest) or Seller(tax_rate=ZERO, tax_on="sale")


def suspension_reason() -> str:
    """Return the reason that the operator gave for the newest suspension, if one is on record."""
    entries = select(Activity.phrase).filter_by(action="tenant.suspended")
    phrase = db.session.scalar(entries.order_by(Activity.seq.desc()).limit(1))
    given = phrase and phrase["sentences"][0]["values"].get("reason")
    return _("Reason: %(reason)s", reason=given) if given else ""


def set_seller(seller: Seller) -> None:
    """Record who sells from now on. The earlier rows stay, for the documents of their days."""
    db.session.add(seller)


def rename(name: str) -> None:
    """Change the shop's name, which is its tenant's."""
    db.session.execute(update(Tenant).filter_by(id=current_tenant().id).values(name=name))
