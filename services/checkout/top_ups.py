"""Starts and finds top-ups, by which a customer pays into their wallet from the shop."""

from collections.abc import Mapping
from decimal import Decimal

from sqlalchemy import select

from models import Connection, TopUp, db, query
from models.base import new_id
from providers.adapter import CallFailed, CheckoutRequest, HostedCheckout
from services.common import outbound, request_turns
from services.common.i18n import _, current_language
from services.common.paging import matching
from services.common.refusals import InvalidFields, ProviderFailed
from services.connections import buyer_details, connection_store
from services.events import event_store
from services.events.outcome import Wallet
from services.orders import pay_pages
from services.provider_calls import payment_polling
from tenants.scope import current_tenant

POLL_SECONDS = 0.1


def start(
    event_id: str,
    wallet: Wallet,
    amount: Decimal,
    connection: Connection,
    shop_url: str,
    buyer: Mapping[str, str] | None = None,
) -> str:
    """Create a top-up, open its pay page, and return its id, which is the same for every repeat.

    It commits before it calls the provider.
    """
    buyer_details.check_email(connection, wallet.email)
    details = buyer_details.checked(connection, buyer or {})
    top_up = TopUp(
        id=new_id("top"),
        customer_id=wallet.id,
        amount=amount,
        connection=connection.name,
        provider_code=connection.provider_code,
        ip=(buyer or {}).get("ip") or None,
    )
    content = [wallet.id, amount, connection.name]
    outcome = event_store.claim(event_id, "top_up.started", f"top_up:{top_up.id}", content)
    adapter = connection_store.adapter(connection)
    if outcome is None:
        first_id = event_store.subject_id(event_id)
        if isinstance(adapter, HostedCheckout):
            _wait_for_pay_page(first_id)
        return first_id
    db.session.add(top_up)
    event_store.close(outcome)
    db.session.commit()

    if isinstance(adapter, HostedCheckout):
        request = CheckoutRequest(
            order_id=top_up.id,
            idempotency_key=top_up.id,
            description=_("Wallet top-up"),
            total=amount,
            currency=current_tenant().currency,
            email=wallet.email,
            return_url=return_url(shop_url, top_up.id),
            opened_at=top_up.created_at,
            buyer=details,
            shop_url=shop_url,
            hook_url=connection_store.hook_url(connection.name),
            live=current_tenant().live,
            language=current_language(),
        )
        try:
            started = adapter.start_checkout(request, outbound.for_a_pay_page())
        except CallFailed as error:
            if refusal := pay_pages.buyer_error(error, amount):
                raise InvalidFields([refusal]) from None
            raise ProviderFailed(str(error)) from None
        top_up.reference, top_up.url = started.reference, started.url
        top_up.frame_url = started.frame_url
        payment_polling.watch(top_up.id, connection.name, adapter)
    pay_pages.close_earlier_top_ups(wallet.id, top_up.id)
    return top_up.id


def _wait_for_pay_page(top_up_id: str) -> None:
    """Wait until the first request has opened the top-up's pay page, or its lease has run out."""
    sql = (
        "SELECT url IS NULL AND clock_timestamp() < created_at + :lease FROM top_ups WHERE id = :id"
    )
    while query.value(sql, id=top_up_id, lease=outbound.LEASE):
        db.session.commit()
        request_turns.sleep(POLL_SECONDS)


def return_url(shop_url: str, top_up_id: str) -> str:
    return f"{shop_url}/account/top-ups/{top_up_id}"


def find(top_up_id: str, *, customer_id: str | None = None) -> TopUp | None:
    """Return the top-up. If a customer is given, it must be theirs."""
    wanted = select(TopUp).filter_by(id=top_up_id)
    return db.session.scalar(matching(wanted, (TopUp.customer_id, customer_id)))


def pay_page_of(top_up_id: str) -> str | None:
    """Return the address of the top-up's page at its provider, if one was opened."""
    return db.session.scalar(select(TopUp.url).filter_by(id=top_up_id))
