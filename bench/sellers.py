"""Creates a tenant that sells one product through Stripe, and checks its books."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from bench import load, stripe
from bench.installation import Installation
from bench.stripe import Purchase
from bench.waiting import Failure, wait_until
from models import db
from services.audit import audit_checks
from services.catalogue import products
from services.checkout import checkouts, ordering
from services.connections import connection_store
from services.stock import batches
from services.tenancy import onboarding
from tenants.scope import acting_as

SKU = "card"
CONNECTION = "stripe"
SLOWEST_PER_SECOND = 10
"""The rate below which the workers count as stuck."""

_EACH_SALE = {
    "delivered orders": "orders WHERE tenant_id = %s AND status = 'delivered'",
    "credits": "ledger WHERE tenant_id = %s AND kind = 'payment'",
    "debits": "ledger WHERE tenant_id = %s AND kind = 'purchase'",
    "delivered codes": "deliveries WHERE tenant_id = %s",
    "inbox lines": "lines WHERE tenant_id = %s",
    "CRM entries": "crm_entries WHERE tenant_id = %s AND type = 'payment.succeeded'",
}
_EACH_EVENT = {
    "settled events": "events WHERE tenant_id = %s AND connection > '' AND NOT polled "
    "AND status = 'settled'"
}
_EACH_REQUEST = {"attempts": "attempts WHERE tenant_id = %s"}

_UNSETTLED = "events WHERE tenant_id = %s AND connection = '{}' AND status = 'pending'"
_UNWRITTEN = "outbox WHERE tenant_id = %s AND destination_id IS NULL AND status = 'pending'"
_UNMAILED = "mails WHERE tenant_id = %s AND status = 'pending'"


@dataclass
class Seller:
    installation: Installation
    slug: str
    id: int
    sales: int = 0
    events: int = 0
    requests: int = 0
    """These three count what was sent."""
    connection: str = CONNECTION

    @property
    def hook(self) -> str:
        return connection_store.hook_path(self.slug, self.connection)

    def place_order(self) -> Purchase:
        """Place an order and open its checkout, as the storefront does for a guest."""
        email = f"buyer-{secrets.token_hex(12)}@example.com"
        request = ordering.OrderRequest(
            [(SKU, 1)], email, CONNECTION, channel="shop", as_guest=True, language="en"
        )
        with self.installation.acting_for(self.slug):
            placed = ordering.place(f"form:{secrets.token_hex(12)}", request, ip="192.0.2.1")
            order_id = placed.order_id
            url = checkouts.open_page(order_id, None, {}, claim=placed.claim) or ""
        # Or the workers would ask Stripe about every order that the benchmark keeps waiting.
        postpone = "UPDATE payment_polls SET due_at = now() + interval '1 day' WHERE id = %s"
        self.installation.database.execute(postpone, [order_id])
        return Purchase(order_id, url.rpartition("/")[2], email)

    def payments(self, purchases: Sequence[Purchase], copies: int = 1) -> list[bytes]:
        """Return signed webhooks for the purchases, which the books must show from now on."""
        bodies = [stripe.session_completed(purchase) for purchase in purchases]
        return self.notifications(bodies, len(purchases), copies)

    def notifications(self, bodies: Sequence[bytes], sales: int, copies: int = 1) -> list[bytes]:
        self.expect(sales, len(bodies), len(bodies) * copies)
        return [stripe.signed(self.hook, body) for body in bodies] * copies

    def expect(self, sales: int, events: int, requests: int) -> None:
        self.sales += sales
        self.events += events
        self.requests += requests

    def send(self, requests: Sequence[bytes]) -> load.Answers:
        return load.stream(self.installation.port, requests).all("accepted")

    def sell(self, payments: Sequence[bytes]) -> tuple[float, float]:
        """Return sales per second: up to the last CRM entry, and up to the last mail."""
        began = self.send(payments).began
        self.wait_until_sold()
        sold = time.perf_counter() - began
        self.wait_until_idle()
        return len(payments) / sold, len(payments) / (time.perf_counter() - began)

    def _count(self, rows: str) -> int:
        return int(self.installation.value(f"SELECT count(*) FROM {rows}", self.id))

    def backlog(self) -> int:
        return self._count(_UNSETTLED.format(self.connection))

    def _wait_for_no(self, what: str, rows: str) -> None:
        # In the order of its index, so that each look stops at the first row.
        first = f"(SELECT FROM {rows} ORDER BY due_at LIMIT 1) first"
        seconds = 60 + self._count(rows) / SLOWEST_PER_SECOND
        wait_until(what, lambda: not self._count(first), seconds)

    def wait_until_sold(self) -> None:
        self._wait_for_no("the events to be settled", _UNSETTLED.format(self.connection))
        self._wait_for_no("the CRM's entries", _UNWRITTEN)

    def wait_until_idle(self) -> None:
        self.wait_until_sold()
        self._wait_for_no("the mail", _UNMAILED)

    def check_books(self) -> None:
        """Raise Failure unless the books show all that was sent, once, and the audit is clean."""
        self.wait_until_idle()
        sent = [(_EACH_SALE, self.sales), (_EACH_EVENT, self.events)]
        wrong = [
            f"{found} {what}, not {expected}"
            for counted, expected in [*sent, (_EACH_REQUEST, self.requests)]
            for what, rows in counted.items()
            if (found := self._count(rows)) != expected
        ]
        with self.installation.acting_for(self.slug):
            wrong += [
                f"{finding.check}, {finding.subject}: {finding.detail}"
                for finding in audit_checks.findings()[:5]
            ]
        if wrong:
            raise Failure(f"The books of {self.slug} are wrong: {'; '.join(wrong)}.")


def new_seller(
    installation: Installation, slug: str, stock: int = 20, stripe_url: str = ""
) -> Seller:
    """Create a seller, with a stock above the level at which an owner gets a warning."""
    new = onboarding.NewTenant(
        slug=slug, name="Sample shop", currency="EUR", owner_email="owner@example.com"
    )
    keys = {"api_key": stripe.API_KEY, "secret": stripe.SECRET}
    with installation.app.app_context():
        tenant = onboarding.add_tenant(new)
        with acting_as(tenant):
            connection_store.create(
                CONNECTION, "stripe", keys | {"base_url": stripe_url or installation.stripe_url}
            )
            product = products.create(SKU, "Sample card", Decimal(stripe.CENTS) / 100)
            codes = [batches.NewCode(f"SAMPLE-{serial:012}") for serial in range(stock)]
            batches.add(product, codes, "sample.csv")
        db.session.commit()
        return Seller(installation, slug, tenant.id)
