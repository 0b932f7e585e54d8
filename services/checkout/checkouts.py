"""Opens an order's pay page at its provider: claim, commit, call, record. It commits as it goes."""

from collections.abc import Mapping
from urllib.parse import urljoin

from sqlalchemy import func, select

from models import Checkout, Order, db
from providers.adapter import CallFailed, CheckoutRequest, HostedCheckout
from services.checkout import top_ups
from services.checkout.ordering import reserve_or_refuse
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


def open_page(
    order_id: str, return_url: str | None, buyer: Mapping[str, str], *, may_reserve: bool = True
) -> str | None:
    """Make sure that a committed order has its `checkout_url`, if it needs one, and return it.

    `buyer` fills in what the order was placed without.
    Of simultaneous repeats one calls the provider, and the others wait for its result.
    """
    awaited_call, pause = None, POLL_SECONDS
    while True:
        order = order_store.lock(order_id)
        checkout = _checkout(order_id)
        if checkout is None or order.status != "pending":
            return None
        adapter = connection_store.adapter(connection_store.get(checkout.connection))
        if checkout.url or not isinstance(adapter, HostedCheckout):
            return checkout.url
        now = db.session.scalars(select(func.clock_timestamp())).one()
        if checkout.calling_until is None and checkout.calls == awaited_call:
            raise ProviderFailed("The provider did not open a checkout. Repeat the request.")
        if checkout.calling_until is None or checkout.calling_until < now:
            checkout.calls, checkout.calling_until = checkout.calls + 1, now + outbound.LEASE
            checkout.return_url = checkout.return_url or return_url
            return _call(adapter, order, checkout, buyer, may_reserve)
        awaited_call = checkout.calls
        db.session.rollback()
        request_turns.sleep(pause)
        pause = min(2 * pause, LONGEST_POLL_SECONDS)


def return_url_of(order_or_top_up_id: str) -> str | None:
    """Return the URL to which the buyer goes from the provider's page."""
    if top_ups.find(order_or_top_up_id):
        return top_ups.return_url("", order_or_top_up_id)
    checkout = _checkout(order_or_top_up_id)
    return checkout.return_url if checkout else None


def _checkout(order_id: str) -> Checkout | None:
    fresh = select(Checkout).filter_by(order_id=order_id).execution_options(populate_existing=True)
    return db.session.scalar(fresh)


def _call(
    adapter: HostedCheckout,
    order: LockedOrder,
    checkout: Checkout,
    buyer: Mapping[str, str],
    may_reserve: bool,
) -> str | None:
    """Commit the claim, ask the provider for a pay page, and record its answer."""
    row = db.session.scalars(select(Order).filter_by(id=order.id)).one()
    if checkout.calls > 1:  # A failed call before this one gave the codes back.
        reserve_or_refuse(order, capped=row.channel != "api", may_reserve=may_reserve)
    tenant = current_tenant()
    request = CheckoutRequest(
        order_id=order.id,
        # The key is new for each call: a provider replays even an error to a known key, and a
        # page whose address never reached us can be paid by nobody.
        idempotency_key=f"{order.id}-{checkout.calls}",
        description=order.description,
        total=order.total,
        currency=tenant.currency,
        email=order.wallet.email,
        return_url=checkout.return_url
        or f"{hosts.home_url(tenant)}/checkout/return?order={order.id}",
        opened_at=row.created_at,
        buyer={**buyer, **(checkout.buyer or {})},
        shop_url=_shop_url(row, checkout),
        hook_url=connection_store.hook_url(checkout.connection),
        live=tenant.live,
        language=row.language or shop_settings.current().language,
    )
    db.session.commit()

    try:
        started = adapter.start_checkout(request, outbound.under_one_deadline())
    except CallFailed as error:
        order = order_store.lock(order.id)
        if order.status == "pending" and not order.paid:
            reservations.release(order)
        checkout.calling_until = None
        db.session.commit()
        if refusal := pay_pages.buyer_error(error, order.total):
            raise Unpayable(refusal[1], field=refusal[0]) from None
        raise ProviderFailed(
            f"{str(error).rstrip('.')}. Nothing is reserved; the same request tries again."
        ) from None
    # The order is locked, so that whoever ends it either is seen here or finds the poll.
    has_ended = order_store.lock(order.id).status != "pending"
    checkout.reference, checkout.url = started.reference, started.url
    checkout.frame_url, checkout.buyer = started.frame_url, None
    payment_polling.watch(order.id, checkout.connection, adapter)
    if has_ended:
        pay_pages.close(order.id)
    db.session.commit()
    return None if has_ended else started.url


def _shop_url(order: Order, checkout: Checkout) -> str:
    """Return the shop's URL on the host that the buyer came by.

    A shop may have several hosts, and the buyer's cookie is for that one only.
    """
    if order.channel == "shop" and checkout.return_url:
        return urljoin(checkout.return_url, "/").removesuffix("/")
    return hosts.home_url(current_tenant())
