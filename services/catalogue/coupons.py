"""Creates coupons and works out their discounts.

An order holds one of a coupon's uses until it expires or is cancelled.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from sqlalchemy import select, update
from sqlalchemy.dialects.postgresql import insert

from models import Coupon, db, query
from models.base import new_id
from services.common import formats, shop_settings
from services.common.i18n import _
from services.common.money import rounded
from services.common.refusals import Conflict, Invalid

LAST_YEAR = 2099
USES = "FROM orders o WHERE o.coupon_id = k.id AND o.status NOT IN ('expired', 'cancelled')"
_IS_UNPAID = "o.status = 'pending' AND o.paid = 0 AND NOT money_is_coming(o, NULL)"

SEARCH = f"""
    SELECT k.*, ends_at <= now() AS has_ended, (SELECT count(*) {USES}) AS uses
    FROM coupons k WHERE strpos(code, :code) > 0 ORDER BY created_at DESC, id
"""
"""The coupons whose code contains `code`, with their uses, the newest first."""


def normalised(code: str) -> str:
    """Return a code as it is stored, whatever case or keyboard it was typed in."""
    return "".join(formats.folded(code).split()).upper()


@dataclass(frozen=True)
class Terms:
    percent_off: Decimal | None
    amount_off: Decimal | None
    min_total: Decimal | None
    max_uses: int | None
    once_per_email: bool
    last_day: date | None
    """The coupon is valid to the end of this day, in the shop's time zone."""
    for_dealers: bool = False


@dataclass(frozen=True)
class Buyer:
    """The person who wants to use a coupon, as far as they are known."""

    email: str | None = None
    wallet_id: str | None = None
    own_orders: Sequence[str] = ()
    """Orders that they may cancel. A use that one of them holds unpaid is theirs to use anew."""


@dataclass(frozen=True)
class Quote:
    coupon_id: str
    discount: Decimal
    replaces: Sequence[str]
    """The buyer's own unpaid orders that must be cancelled first."""


def create(code: str, terms: Terms) -> Coupon:
    code = normalised(code)
    if not re.fullmatch(r"\w[\w%.+-]*", code):
        raise Invalid(_("Use only letters, digits and hyphens."), field="code")
    if terms.percent_off == 0:
        raise Invalid(_("This must be above zero."), field="percent_off")
    if (terms.percent_off is None) == (terms.amount_off is None):
        raise Invalid(_("Give either a percentage or an amount."), field="percent_off")
    new = insert(Coupon).values(
        id=new_id("cpn"),
        code=code,
        percent_off=terms.percent_off,
        amount_off=terms.amount_off,
        min_total=terms.min_total,
        max_uses=terms.max_uses,
        once_per_email=terms.once_per_email,
        for_dealers=terms.for_dealers,
        ends_at=terms.last_day and _end_of(terms.last_day),
    )
    if coupon := db.session.scalars(new.on_conflict_do_nothing().returning(Coupon)).first():
        return coupon
    raise Conflict(_("There is already a coupon %(code)s.", code=code), field="code")


def _end_of(day: date) -> datetime:
    zone = shop_settings.time_zone()
    if not datetime.now(zone).date() <= day <= date(LAST_YEAR, 12, 31):
        raise Invalid(
            _("Choose a day from today to the end of %(year)s.", year=LAST_YEAR), field="last_day"
        )
    return datetime.combine(day + timedelta(days=1), time.min, zone)


def last_day(ends_at: datetime) -> date:
    """Return the last day, in the shop's time zone, of a coupon that ends at this time."""
    return (ends_at - timedelta.resolution).astimezone(shop_settings.time_zone()).date()


def switch(coupon_id: str, *, on: bool) -> bool:
    """Switch a coupon on or off, and return whether that changed it. Orders keep their discount."""
    switched = update(Coupon).filter_by(id=coupon_id, active=not on).values(active=on)
    return db.session.scalar(switched.returning(Coupon.id)) is not None


def quote(code: str, total: Decimal, buyer: Buyer, *, lock: bool = False) -> Quote:
    """Return the coupon's discount on a total. With `lock`, nobody else can take its last use."""
    sql = """
        SELECT id, percent_off, amount_off, min_total, once_per_email, for_dealers OR NOT EXISTS (
            SELECT FROM customers WHERE id = :wallet AND tier_id IS NOT NULL
        ) AS is_for_them
        FROM coupons WHERE code = :code AND active
    """
    locking = " FOR NO KEY UPDATE" if lock else ""
    coupon = query.first(sql + locking, code=normalised(code), wallet=buyer.wallet_id)
    if coupon is None:
        raise Invalid(_("There is no such coupon."), field="coupon")
    if not coupon.is_for_them:
        raise Invalid(_("This coupon does not apply to dealers' prices."), field="coupon")
    obstacle, replaces = _why_unusable(coupon.id, buyer.email), []
    # A guest's cart is priced before their address is known. It is likely to be the same again.
    may_be_held = obstacle or (coupon.once_per_email and buyer.email is None)
    if may_be_held and buyer.own_orders and (replaces := unpaid_holders(code, buyer.own_orders)):
        obstacle = _why_unusable(coupon.id, buyer.email, replaces)
    if obstacle:
        raise Invalid(obstacle, field="coupon")
    if total < (coupon.min_total or 0):
        least = formats.money(coupon.min_total)
        raise Invalid(
            _("This coupon needs an order of %(least)s or more.", least=least), field="coupon"
        )
    discount = coupon.amount_off or total * coupon.percent_off / 100
    return Quote(coupon.id, min(rounded(discount), total), replaces)


def unpaid_holders(code: str, order_ids: Sequence[str], email: str | None = None) -> list[str]:
    """Return the unpaid orders that hold a use, among these and the address's storefront orders."""
    found = query.rows(
        f"""
        SELECT id FROM orders o WHERE id IN (
            SELECT unnest(CAST(:ids AS text[])) UNION ALL
            SELECT id FROM orders WHERE status = 'pending' AND channel = 'shop'
               AND customer_id = ANY (ARRAY(SELECT id FROM customers WHERE email = :email))
        ) AND coupon_id = (SELECT id FROM coupons WHERE code = :code) AND {_IS_UNPAID}
        """,
        code=normalised(code),
        ids=list(order_ids),
        email=email,
    )
    return [order.id for order in found]


def lock(coupon_id: str) -> None:
    query.run("SELECT FROM coupons WHERE id = :id FOR NO KEY UPDATE", id=coupon_id)


def still_allows(coupon_id: str, email: str) -> bool:
    """Lock the coupon, and return whether an expired order that is paid late may still use it."""
    sql = "SELECT active FROM coupons WHERE id = :id FOR NO KEY UPDATE"
    return bool(query.value(sql, id=coupon_id)) and _why_unusable(coupon_id, email) is None


def _why_unusable(coupon_id: str, email: str | None, but_for: Sequence[str] = ()) -> str | None:
    """Return why the coupon cannot be used, if so. The orders `but_for` do not count as uses."""
    uses = f"{USES} AND o.id <> ALL (CAST(:but_for AS text[]))"
    # A statement of its own, so that it sees the order of whoever had the lock before us.
    [found] = query.rows(
        f"""
        SELECT ends_at <= now() AS has_ended,
               max_uses IS NOT NULL AND (SELECT count(*) {uses}) >= max_uses AS is_used_up,
               CASE WHEN once_per_email THEN (
                   SELECT bool_and({_IS_UNPAID}) {uses}
                   AND o.customer_id IN (SELECT id FROM customers WHERE email = :email)
               ) END AS their_use_is_unpaid
        FROM coupons k WHERE id = :id
        """,
        id=coupon_id,
        email=email,
        but_for=list(but_for),
    )
    if found.has_ended:
        return _("This coupon has expired.")
    if found.is_used_up:
        return _("This coupon has been used up.")
    if found.their_use_is_unpaid is None:
        return None
    if found.their_use_is_unpaid:
        return _(
            "An unpaid order with this address holds this coupon. "
            "Pay or cancel that order, or wait until it expires."
        )
    return _("This coupon has already been used with this address.")


def code_of(coupon_id: str) -> str | None:
    """Return the code that buyers type for this coupon."""
    return db.session.scalar(select(Coupon.code).filter_by(id=coupon_id))
