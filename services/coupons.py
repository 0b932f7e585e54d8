"""What a coupon takes off. An order holds one of its uses until it expires or is cancelled."""

from decimal import Decimal

from models import query
from services import formats
from services.money import rounded
from services.refusals import Invalid
from services.words import _

USES = "FROM orders o WHERE o.coupon_id = k.id AND o.status NOT IN ('expired', 'cancelled')"


def normalised(code: str) -> str:
    """As it is stored, whatever case or keyboard it was typed in."""
    return "".join(formats.folded(code).split()).upper()


def quote(
    code: str, total: Decimal, email: str | None, *, lock: bool = False
) -> tuple[str, Decimal]:
    """The coupon's id and its discount. With `lock`, nobody else can take its last use."""
    sql = "SELECT id, percent_off, amount_off, min_total FROM coupons WHERE code = :code AND active"
    coupon = query.first(sql + (" FOR NO KEY UPDATE" if lock else ""), code=normalised(code))
    if coupon is None:
        raise Invalid(_("There is no such coupon."), field="coupon")
    if obstacle := _obstacle(coupon.id, email):
        raise Invalid(obstacle, field="coupon")
    if total < (coupon.min_total or 0):
        least = formats.money(coupon.min_total)
        raise Invalid(
            _("This coupon needs an order of %(least)s or more.", least=least), field="coupon"
        )
    discount = coupon.amount_off or total * coupon.percent_off / 100
    return coupon.id, min(rounded(discount), total)


def still_allows(coupon_id: str, email: str) -> bool:
    """For an expired order that is paid after all."""
    sql = "SELECT active FROM coupons WHERE id = :id FOR NO KEY UPDATE"
    return bool(query.value(sql, id=coupon_id)) and _obstacle(coupon_id, email) is None


def _obstacle(coupon_id: str, email: str | None) -> str | None:
    # A statement of its own, so that it sees the order of whoever had the lock before us.
    [found] = query.rows(
        f"""
        SELECT ends_at <= now() AS has_ended,
               max_uses IS NOT NULL AND (SELECT count(*) {USES}) >= max_uses AS is_used_up,
               once_per_email AND EXISTS (
                   SELECT {USES}
                   AND o.customer_id IN (SELECT id FROM customers WHERE email = :email)
               ) AS was_used
        FROM coupons k WHERE id = :id
        """,
        id=coupon_id,
        email=email,
    )
    if found.has_ended:
        return _("This coupon has expired.")
    if found.is_used_up:
        return _("This coupon has been used up.")
    return _("This coupon has already been used with this address.") if found.was_used else None
