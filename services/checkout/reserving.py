"""Reserves a new order's codes, or refuses the order."""

from services.catalogue import exchange_rates
from services.common.i18n import _
from services.common.refusals import OutOfStock
from services.events.outcome import LockedOrder
from services.orders import sourcing
from services.stock import reservations, unpaid_reservations


def reserve_or_refuse(
    order: LockedOrder, *, is_paid: bool = False, may_reserve: bool = True
) -> None:
    """Reserve the order's codes, or raise OutOfStock. Without `may_reserve`, only check stock.

    An unpaid order that anyone can place reserves within a limit, so that such orders cannot tie
    up all the stock. What a source can supply needs no codes.
    """
    is_sure = is_paid or order.channel == "api"
    reserve = reservations.reserve_all if is_sure else unpaid_reservations.reserve
    if not sourcing.can_be_served(order, reserve if may_reserve else reservations.could_serve):
        if order.channel != "shop" and (currency := sourcing.missing_rate(order)):
            raise OutOfStock(exchange_rates.why_no_rate(currency))
        if any(line.is_direct for line in order.lines):
            raise OutOfStock(_("%(goods)s cannot be supplied just now.", goods=order.description))
        raise OutOfStock(
            _("There are too few codes in stock for %(goods)s.", goods=order.description)
        )
