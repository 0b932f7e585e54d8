from datetime import UTC, datetime, timedelta
from decimal import Decimal

from models import db, query
from models.base import new_id
from providers.facts import PaymentFact
from providers.gateway import RefundRequest, UnderWay
from services.common import outbound
from services.connections import gateway_lookup
from services.events import event_store


class Sale:
    """An order at a provider's stand-in, and the shop's gateway, asked about it directly."""

    def __init__(self, shop, outside):
        self.shop, self.outside, self.bill = shop, outside, outside.order(shop)
        self._locate()

    def _locate(self, transaction_id=None):
        with self.shop.scope():
            self.at = gateway_lookup.at_gateway(self.bill["ours"], transaction_id)
        self.gateway = self.at.gateway

    def paid(self):
        self.outside.pay(self.bill)
        self.shop.drain()
        self._locate(self.outside.transaction_id(self.bill))
        return self

    def request(self, amount, known=(), age=timedelta(hours=1)):
        asked_at, hook_url = datetime.now(UTC) - age, self.outside.hook_url
        return RefundRequest(
            new_id("ref"), self.at.purchase, Decimal(amount), asked_at, hook_url, frozenset(known)
        )

    def _ask(self, question, about):
        with self.shop.scope():
            return question(about, outbound.call)

    def query(self):
        return self._ask(self.gateway.query_payment, self.at.purchase)

    def refund(self, request):
        """Some providers never tell the result in their answer, even if they have one."""
        answer = self._ask(self.gateway.refund, request)
        found = self.find(request) if isinstance(answer, UnderWay) else None
        return found if isinstance(found, PaymentFact) else answer

    def find(self, request):
        return self._ask(self.gateway.find_refund, request)

    def hear(self, *facts):
        """Has the shop settle them. None may contradict an event of the same id."""
        with self.shop.scope():
            for fact in facts:
                event_store.store_polled(self.at.connection, self.at.provider_code, fact)
                row = event_store.as_row(self.at.provider_code, fact)
                stored = query.value("SELECT digest FROM events WHERE id = :id", id=row["id"])
                assert stored == row["digest"]
            db.session.commit()
        self.shop.drain()

    def books(self):
        """The payment's status, its amount, and what has gone back."""
        self.shop.drain()
        return self.shop.payment(self.outside.transaction_id(self.bill))
