"""Looks up what a gateway must be told to find the payment of an order or a top-up."""

from dataclasses import dataclass

from models import query
from providers.gateway import Gateway, Purchase
from services.connections import connection_store
from tenants.scope import current_tenant


@dataclass(frozen=True)
class AtGateway:
    connection: str
    provider_code: str
    gateway: Gateway
    purchase: Purchase


def at_gateway(order_or_top_up_id: str, transaction_id: str | None = None) -> AtGateway | None:
    """Return the gateway and its purchase, or None if no gateway has opened a checkout for it."""
    row = query.first(
        """
        SELECT c.connection, c.reference, o.total
        FROM checkouts c JOIN orders o ON o.id = c.order_id WHERE o.id = :id
        UNION ALL SELECT connection, reference, amount FROM top_ups WHERE id = :id
        """,
        id=order_or_top_up_id,
    )
    if row is None or row.reference is None:
        return None
    connection, tenant = connection_store.get(row.connection), current_tenant()
    gateway = connection_store.adapter(connection)
    if not isinstance(gateway, Gateway):
        return None
    purchase = Purchase(
        order_or_top_up_id, row.reference, row.total, tenant.currency, tenant.live, transaction_id
    )
    return AtGateway(connection.name, connection.provider_code, gateway, purchase)
