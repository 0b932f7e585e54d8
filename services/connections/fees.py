"""Keeps the fee that a connection charges for a payment, as its owner states it.

The fee counts only in the margin.
"""

from decimal import Decimal

from models import Connection
from providers.bank_transfer.adapter import BankTransfer
from services.common import money
from services.common.i18n import _
from services.common.refusals import Invalid
from services.connections import connection_store
from services.events.outcome import LockedPayment
from tenants.scope import current_tenant

# The fee, for the statement that saves a payment `p` from its row `g`. Of several connections to
# one provider it takes the checkout's, or else the one that reported the success.
WHEN_CREDITED = """
    CASE WHEN g.credited_by IS NULL THEN p.fee ELSE coalesce((
        SELECT round(g.amount * fee_percent / 100 + fee_fixed, g.places)
        FROM connections c WHERE c.provider_code = p.provider_code
        ORDER BY name IS DISTINCT FROM coalesce(
            (SELECT connection FROM checkouts WHERE order_id = g.order_id),
            (SELECT connection FROM top_ups WHERE id = g.top_up_id),
            (SELECT connection FROM events WHERE id = g.credited_by)
        ), paused, c.seq LIMIT 1
    ), 0) END
"""


def parameters(payment: LockedPayment) -> dict[str, object]:
    """Return the values that `WHEN_CREDITED` needs for this payment."""
    return {
        "credited_by": payment.credited_by,
        "places": money.decimal_places(current_tenant().currency) or 0,
    }


def change(connection: Connection, percent: Decimal, fixed: Decimal) -> bool:
    """Set a locked connection's fee for the payments credited from now on. Return if it changed."""
    adapter = connection_store.adapter(connection)
    if not (adapter.takes_payments or isinstance(adapter, BankTransfer)):
        raise Invalid(_("This connection takes no payments, so it has no fee."))
    is_new = (connection.fee_percent, connection.fee_fixed) != (percent, fixed)
    connection.fee_percent, connection.fee_fixed = percent, fixed
    return is_new
