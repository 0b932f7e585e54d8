"""Creates coupons and works out their discounts.

An order holds one of a coupon's uses until it expires or is cancelled.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from sqlalchemy import update
from sqlalchemy.dialects.postgresql import insert

from models import Coupon, User, db, query
from models.base import new_id
from services.catalogue import coupon_discounts, products
from services.catalogue.promotions import LAST_YEAR, Coverage
from services.common import formats, shop_settings
from services.common.i18n import _
from services.common.money import ZERO, rounded
from services.common.phrases import Phrase
from services.common.refusals import Conflict, Invalid
from services.events import activity
from services.events.outcome import LineItem

LONGEST_CODE = 40
MAX_USES = 1_000_000
USES = "FROM orders o WHERE o.coupon_id = k.id AND o.status NOT IN ('expired', 'cancelled')"
_IS_UNPAID = "o.status = 'pending' AND o.paid = 0 AND NOT money_is_coming(o, NULL)"
_MAILBOX = "regexp_replace(CAST(:email AS text), '[+][^@]*@', '@')"
_SAME_MAILBOX = f"mailbox = {_MAILBOX}"


def normalised(code: str) -> str:
    """Return a code as it is stored, whatever case or keyboard it was typed in."""
    return "".join(formats.folded(code).split()).upper()


@dataclass(frozen=True)
class Terms:
    """What a coupon gives and to whom. The columns of `Coupon` explain the fields."""

    coverage: Coverage
    percent_off: Decimal | None = None
    amount_off: Decimal | None = None
    max_discount: Decimal | None = None
    min_total: Decimal | None = None
    max_uses: int | None = None
    once_per_email: bool = False
    new_customers_only: bool = False
    for_dealers: bool = False
    below_floor: bool = False
    first_day: date | None = None
    last_day: date | None = None
    """Both days are included, in the shop's time zone."""
    commission_percent: Decimal | None = None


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
    discounts: Sequence[Decimal]
    """What it takes off each line."""
    is_cut: bool
    """Whether the margin floor has made the discount smaller."""
    replaces: Sequence[str]
    """The buyer's own unpaid orders that must be cancelled first."""


def create(user: User | None, code: str, terms: Terms) -> Coupon:
    code = normalised(code)
    if not re.fullmatch(r"\w[\w%.+-]*", code):
        raise Invalid(_("Use only letters, digits and hyphens."), field="code")
    if terms.percent_off == 0:
        raise Invalid(_("This must be above zero."), field="percent_off")
    if (terms.percent_off is None) == (terms.amount_off is None):
        raise Invalid(_("Give either a percentage or an amount."), field="percent_off")
    if terms.max_discount and terms.amount_off:
        raise Invalid(_("Only a percentage needs a highest discount."), field="max_discount")
    if terms.first_day and terms.last_day and terms.last_day < terms.first_day:
        raise Invalid(_("This is before the first day."), field="last_day")
    as_given = vars(terms).keys() - {"coverage", "first_day", "last_day"}
    new = insert(Coupon).values(
        id=new_id("cpn"),
        code=code,
        starts_at=terms.first_day and _start_of(terms.first_day),
        ends_at=terms.last_day and _end_of(terms.last_day),
        **terms.coverage.ids(),
        **{name: getattr(terms, name) for name in as_given},
    )
    coupon = db.session.scalars(new.on_conflict_do_nothing().returning(Coupon)).first()
    if coupon is None:
        raise Conflict(_("There is already a coupon %(code)s.", code=code), field="code")
    off = terms.amount_off or f"{(terms.percent_off or ZERO).normalize():f}%"
    what = Phrase("Added the coupon %(code)s, which takes off %(off)s.", code=code, off=off)
    activity.record(user, "coupon.added", what, coupon.id)
    return coupon


def _start_of(day: date) -> datetime:
    if not 2000 <= day.year <= LAST_YEAR:
        raise Invalid(_("Choose a day from 2000 to %(year)s.", year=LAST_YEAR), field="first_day")
    return datetime.combine(day, time.min, shop_settings.time_zone())


def _end_of(day: date) -> datetime:
    zone = shop_settings.time_zone()
    if not datetime.now(zone).date() <= day <= date(LAST_YEAR, 12, 31):
        raise Invalid(
            _("Choose a day from today to the end of %(year)s.", year=LAST_YEAR), field="last_day"
        )
    return datetime.combine(day + timedelta(days=1), time.min, zone)


def first_day(starts_at: datetime) -> date:
    """Return the first day, in the shop's time zone, of a coupon that starts at this time."""
    return starts_at.astimezone(shop_settings.time_zone()).date()


def last_day(ends_at: datetime) -> date:
    """Return the last day, in the shop's time zone, of a coupon that ends at this time."""
    return first_day(ends_at - timedelta.resolution)


def switch(user: User | None, coupon: Coupon, *, on: bool) -> None:
    """Switch a coupon on or off. Orders keep their discount."""
    lock(coupon.id)
    switched = update(Coupon).filter_by(id=coupon.id, active=not on).values(active=on)
    if db.session.scalar(switched.returning(Coupon.id)) is None:
        return
    if on:
        action, what = "coupon.on", Phrase("Switched the coupon %(code)s on.", code=coupon.code)
    else:
        action, what = "coupon.off", Phrase("Switched the coupon %(code)s off.", code=coupon.code)
    activity.record(user, action, what, coupon.id)


def check_usable(code: str) -> None:
    """Raise Invalid if nobody can use this coupon now, whatever their cart holds."""
    if obstacle := _why_unusable(_active(code, Buyer()).id, None):
        raise Invalid(obstacle, field="coupon")


def _active(code: str, buyer: Buyer, *, lock: bool = False) -> Any:
    locking = f", lock_coupon_for_use(k, {_MAILBOX})" if lock else ""
    sql = f"""
        SELECT *, for_dealers OR NOT EXISTS (
            SELECT FROM customers WHERE id = :wallet AND tier_id IS NOT NULL
        ) AS is_for_them {locking}
        FROM coupons k WHERE code = :code AND active
    """
    if coupon := query.first(sql, code=normalised(code), wallet=buyer.wallet_id, email=buyer.email):
        return coupon
    raise Invalid(_("There is no such coupon."), field="coupon")


def quote(code: str, lines: Sequence[LineItem], buyer: Buyer, *, lock: bool = False) -> Quote:
    """Return the coupon's discount on these lines. With `lock`, nobody else takes its last use."""
    coupon = _active(code, buyer, lock=lock)
    if not coupon.is_for_them:
        raise Invalid(_("This coupon does not apply to dealers' prices."), field="coupon")
    obstacle, replaces = _why_unusable(coupon.id, buyer.email), []
    # A guest's cart is priced before their address is known. It is likely to be the same again.
    is_once = coupon.once_per_email or coupon.new_customers_only
    may_be_held = obstacle or (is_once and buyer.email is None)
    if may_be_held and buyer.own_orders and (replaces := unpaid_holders(code, buyer.own_orders)):
        obstacle = _why_unusable(coupon.id, buyer.email, replaces)
    if obstacle:
        raise Invalid(obstacle, field="coupon")
    return Quote(coupon.id, *_discounts(coupon, lines), replaces)


def _discounts(coupon: Any, lines: Sequence[LineItem]) -> coupon_discounts.Discounts:
    covered = query.rows(
        """
        SELECT p.id, CASE WHEN k.below_floor THEN 0 ELSE margin_floor(p, :places) END AS floor
        FROM coupons k, products p WHERE k.id = :id AND p.id = ANY (CAST(:products AS bigint[]))
         AND covers(k.product_ids, k.group_ids, p)
        """,
        id=coupon.id,
        products=[line.product_id for line in lines],
        places=products.price_places(),
    )
    floors = {row.id: row.floor for row in covered}
    total = sum((line.price * line.quantity for line in lines if line.product_id in floors), ZERO)
    found = coupon_discounts.for_lines(
        lines, floors, coupon.percent_off, coupon.amount_off or coupon.max_discount
    )
    if lines and (not floors or (found.is_cut and not any(found.of_lines))):
        raise Invalid(_("This coupon does not apply to these products."), field="coupon")
    if rounded(total) < (coupon.min_total or 0):
        least = formats.money(coupon.min_total)
        why = (
            _("This coupon needs %(least)s or more of the products that it is for.", least=least)
            if coupon.product_ids or coupon.group_ids
            else _("This coupon needs an order of %(least)s or more.", least=least)
        )
        raise Invalid(why, field="coupon")
    return found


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
    """Keep all others from using the coupon until the transaction ends."""
    query.run("SELECT pg_advisory_xact_lock(coupon_lock(:id))", id=coupon_id)


def still_allows(coupon_id: str, email: str) -> bool:
    """Lock the coupon, and return whether an expired order that is paid late may still use it."""
    lock(coupon_id)
    return _why_unusable(coupon_id, email) is None


def _why_unusable(coupon_id: str, email: str | None, but_for: Sequence[str] = ()) -> str | None:
    """Return why the coupon cannot be used, if so. The orders `but_for` do not count as uses."""
    uses = f"{USES} AND o.id <> ALL (CAST(:but_for AS text[]))"
    # A statement of its own, so that it sees what the lock's last holder has done. The
    # wallets are an array, since a join planned for small tables would seek them for each use.
    [found] = query.rows(
        f"""
        SELECT active, starts_at, starts_at > now() AS is_to_come, ends_at <= now() AS has_ended,
               max_uses IS NOT NULL AND (SELECT count(*) {uses}) >= max_uses AS is_used_up,
               new_customers_only AND EXISTS (
                   SELECT FROM customers c WHERE {_SAME_MAILBOX} AND (moved_in_at IS NOT NULL OR (
                       SELECT true FROM orders
                       WHERE customer_id = c.id AND transaction_id IS NOT NULL LIMIT 1
                   ))
               ) AS is_known,
               CASE WHEN once_per_email OR new_customers_only THEN (
                   SELECT bool_and({_IS_UNPAID}) {uses} AND o.customer_id = ANY (ARRAY(
                       SELECT id FROM customers
                       WHERE {_SAME_MAILBOX} AND (email = :email OR k.new_customers_only)
                   ))
               ) END AS their_use_is_unpaid
        FROM coupons k WHERE id = :id
        """,
        id=coupon_id,
        email=email,
        but_for=list(but_for),
    )
    if not found.active:
        return _("There is no such coupon.")
    if found.is_to_come:
        return _("This coupon starts on %(day)s.", day=formats.day(first_day(found.starts_at)))
    if found.has_ended:
        return _("This coupon has expired.")
    if found.is_used_up:
        return _("This coupon has been used up.")
    if found.is_known:
        return _("This coupon is for new customers only.")
    if found.their_use_is_unpaid is None:
        return None
    if found.their_use_is_unpaid:
        return _(
            "An unpaid order with this address holds this coupon. "
            "Pay or cancel that order, or wait until it expires."
        )
    return _("This coupon has already been used with this address.")
