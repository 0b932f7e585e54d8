"""Opens an order's pay page at its provider: claim, commit, call, record."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import urljoin

from models import Connection, db, query
from providers.adapter import CallFailed, CheckoutRequest, HostedCheckout, StartedCheckout
from services.checkout import reserving, top_ups
from services.common import outbound, request_turns, shop_settings
from services.common.refusals import ProviderFailed, Unpayable
from services.connections import connection_store
from services.events.outcome import LockedOrder
from services.orders import order_store, pay_pages
from services.provider_calls import payment_polling
from services.stock import reservations
from tenants import hosts
from tenants.scope import current_tenant

POLL_SECONDS = 0.05
LONGEST_POLL_SECONDS = 0.4

_ABOUT_THE_CALL = """
    calls, buyer, return_url, (SELECT created_at FROM orders WHERE id = order_id),
    (SELECT language FROM orders WHERE id = order_id)
"""


@dataclass(frozen=True)
class Claim:
    """The right to ask the provider for an order's pay page, once, with all that the call needs."""

    order: LockedOrder
    connection: str
    adapter: HostedCheckout
    number: int
    buyer: Mapping[str, str] | None
    return_url: str | None
    ordered_at: datetime
    language: str | None


def create(
    order: LockedOrder, connection: Connection, return_url: str | None, buyer: Mapping[str, str]
) -> Claim | None:
    """Save how a new order is to be paid, and claim the first call if its provider has a page."""
    adapter = connection_store.adapter(connection)
    [about] = query.rows(
        f"""
        INSERT INTO checkouts (order_id, connection, return_url, buyer, calls, calling_until)
        VALUES (:order, :connection, :return_url, CAST(:buyer AS jsonb), CAST(:calls AS int),
                CASE WHEN :calls THEN clock_timestamp() + :lease END)
        RETURNING {_ABOUT_THE_CALL}
        """,
        order=order.id,
        connection=connection.name,
        return_url=return_url,
        buyer=json.dumps(buyer) if buyer else None,
        calls=isinstance(adapter, HostedCheckout),
        lease=outbound.LEASE,
    )
    if not isinstance(adapter, HostedCheckout):
        return None
    return Claim(order, connection.name, adapter, *about)


def open_page(
    order_id: str,
    return_url: str | None,
    buyer: Mapping[str, str],
    *,
    claim: Claim | None = None,
    may_reserve: bool = True,
) -> str | None:
    """Make sure that an order has its `checkout_url`, if it needs one, and return it.

    It commits as it goes. `buyer` fills in what the order was placed without. Only the request that
    placed the order has a `claim`. Of simultaneous repeats one calls the provider, and the others
    wait for its result.
    """
    found = claim or _claim_or_wait(order_id, may_reserve)
    if not isinstance(found, Claim):
        return found
    return_url = found.return_url or return_url
    request = _request(found, return_url, buyer)
    db.session.commit()  # No lock and no connection to the database is held across the call.
    try:
        started = found.adapter.start_checkout(request, outbound.for_a_pay_page())
    except CallFailed as error:
        _record_failure(order_id, return_url)
        if refusal := pay_pages.buyer_error(error, found.order.total):
            raise Unpayable(refusal[1], field=refusal[0]) from None
        raise ProviderFailed(
            f"{str(error).rstrip('.')}. Nothing is reserved; the same request tries again."
        ) from None
    return _record_page(found, started, return_url)


def return_url_of(order_or_top_up_id: str) -> str | None:
    """Return the URL to which the buyer goes from the provider's page."""
    if top_ups.find(order_or_top_up_id):
        return top_ups.return_url("", order_or_top_up_id)
    sql = "SELECT return_url FROM checkouts WHERE order_id = :id"
    url: str | None = query.value(sql, id=order_or_top_up_id)
    return url


def _claim_or_wait(order_id: str, may_reserve: bool) -> Claim | str | None:
    """Claim the next call. If none is needed, return the pay page that the order has, if any."""
    sql = """
        SELECT connection, url, calls, calling_until > clock_timestamp() AS is_called
        FROM checkouts WHERE order_id = :id
    """
    awaited_call, pause = None, POLL_SECONDS
    while True:
        order = order_store.lock(order_id)
        checkout = order.status == "pending" and query.first(sql, id=order_id)
        if not checkout:
            return None
        adapter = connection_store.adapter(connection_store.get(checkout.connection))
        url: str | None = checkout.url
        if url or not isinstance(adapter, HostedCheckout):
            return url
        if checkout.is_called is None and checkout.calls == awaited_call:
            raise ProviderFailed("The provider did not open a checkout. Repeat the request.")
        if not checkout.is_called:
            return _claim_again(order, checkout.connection, adapter, may_reserve)
        awaited_call = checkout.calls
        db.session.commit()
        request_turns.sleep(pause)
        pause = min(2 * pause, LONGEST_POLL_SECONDS)


def _claim_again(
    order: LockedOrder, connection: str, adapter: HostedCheckout, may_reserve: bool
) -> Claim:
    reserving.reserve_or_refuse(order, may_reserve=may_reserve)  # A failed call gave them back.
    [about] = query.rows(
        f"""
        UPDATE checkouts SET calls = calls + 1, calling_until = clock_timestamp() + :lease
        WHERE order_id = :order RETURNING {_ABOUT_THE_CALL}
        """,
        order=order.id,
        lease=outbound.LEASE,
    )
    return Claim(order, connection, adapter, *about)


def _request(claim: Claim, return_url: str | None, buyer: Mapping[str, str]) -> CheckoutRequest:
    order, tenant = claim.order, current_tenant()
    # A shop may have several hosts, and the buyer's cookie is only for the one that they came by.
    shop_url = (
        urljoin(return_url, "/").removesuffix("/")
        if order.channel == "shop" and return_url
        else hosts.home_url(tenant)
    )
    return CheckoutRequest(
        order_id=order.id,
        # The key is new for each call: a provider replays even an error to a known key, and a
        # page whose address never reached us can be paid by nobody.
        idempotency_key=f"{order.id}-{claim.number}",
        description=order.description,
        total=order.total,
        currency=tenant.currency,
        email=order.wallet.email,
        return_url=return_url or f"{shop_url}/checkout/return?order={order.id}",
        opened_at=claim.ordered_at,
        buyer={**buyer, **(claim.buyer or {})},
        shop_url=shop_url,
        hook_url=connection_store.hook_url(claim.connection),
        live=tenant.live,
        language=claim.language or shop_settings.current().language,
    )


def _record_page(claim: Claim, started: StartedCheckout, return_url: str | None) -> str | None:
    """Save the provider's page, and return its address unless the order has ended meanwhile."""
    # The order is locked, so that whoever ends it either is seen here or finds the poll.
    is_pending = query.value(
        """
        WITH locked AS (SELECT status FROM orders WHERE id = :order FOR NO KEY UPDATE)
        UPDATE checkouts SET reference = :reference, url = :url, frame_url = :frame_url,
                             return_url = :return_url, buyer = NULL
        FROM locked WHERE order_id = :order RETURNING status = 'pending'
        """,
        order=claim.order.id,
        reference=started.reference,
        url=started.url,
        frame_url=started.frame_url,
        return_url=return_url,
    )
    payment_polling.watch(claim.order.id, claim.connection, claim.adapter)
    if not is_pending:
        pay_pages.close(claim.order.id)
    db.session.commit()
    return started.url if is_pending else None


def _record_failure(order_id: str, return_url: str | None) -> None:
    """Give the order's codes back, and let the next request call at once."""
    order = order_store.lock(order_id)
    if order.status == "pending" and not order.paid:
        reservations.release(order)
    sql = "UPDATE checkouts SET calling_until = NULL, return_url = :url WHERE order_id = :id"
    query.run(sql, id=order_id, url=return_url)
    db.session.commit()
