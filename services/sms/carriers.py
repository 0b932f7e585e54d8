"""Lists the connections that carry SMS, and what waits on each."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, select
from sqlalchemy.dialects.postgresql import insert

from models import Connection, ConnectionSettings, Route, db, query
from providers.adapter import Adapter
from providers.carrier import Carrier
from services.common.i18n import _
from services.common.refusals import Invalid
from services.connections import connection_store
from tenants.scope import current_vault

MAX_PER_SECOND = 1000


def adapters() -> dict[str, Adapter]:
    """Return the adapters of the connections that take SMS, by connection name."""
    current = select(Connection, ConnectionSettings.sealed).join(ConnectionSettings)
    current = current.where(ConnectionSettings.version == Connection.version)
    opened = {
        connection.name: connection_store.open_adapter(
            current_vault(), connection.name, connection.provider, sealed
        )
        for connection, sealed in db.session.execute(current.order_by(Connection.seq))
    }
    return {name: adapter for name, adapter in opened.items() if adapter.takes_sms}


def sending() -> list[str]:
    """Return the names of the connections that can send SMS."""
    return [
        name
        for name, adapter in adapters().items()
        if isinstance(adapter, Carrier) and adapter.sends_sms
    ]


def default_connection(customer_id: str | None = None) -> str | None:
    """Return the connection of this customer's newest number, or else of the shop's newest."""
    sql = """
        SELECT connection FROM numbers
        ORDER BY (customer_id = :id) IS TRUE DESC, seq DESC LIMIT 1
    """
    name: str | None = query.value(sql, id=customer_id)
    return name


def open_route(connection_name: str) -> Adapter:
    """Create the route of a connection that takes SMS, if it has none, and return its adapter."""
    connection = connection_store.find(connection_name)
    if connection is None:
        why = _("there is no connection named '%(name)s'", name=connection_name)
        raise Invalid(why, field="connection")
    adapter = connection_store.adapter(connection)
    if not adapter.takes_sms:
        raise Invalid(_("'%(name)s' does not take SMS", name=connection_name), field="connection")
    db.session.execute(insert(Route).values(connection=connection_name).on_conflict_do_nothing())
    return adapter


def with_queues() -> Sequence[Row[*tuple[Any, ...]]]:
    """Return the routes that can send or have messages waiting, with the length of each queue."""
    return query.rows(
        """
        SELECT * FROM (
            SELECT r.connection, r.per_second, r.blocked_for, r.last_error, k.paused,
                   cardinality(r.test_numbers) AS test_numbers, (
                SELECT count(*) FROM messages
                WHERE connection = r.connection AND send_at IS NOT NULL
            ) AS waiting
            FROM routes r JOIN connections k ON k.name = r.connection
        ) counted WHERE waiting > 0 OR connection = ANY (:sending) ORDER BY connection
        """,
        sending=sending(),
    )


def find_route(connection: str) -> Route | None:
    """Return the route by which this connection's messages leave."""
    return db.session.scalar(select(Route).filter_by(connection=connection))
