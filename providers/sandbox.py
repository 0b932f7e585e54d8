"""`sandbox`: a provider of play money. Its pay page is in the shop, and it signs as `standard`."""

from providers import standard_webhooks
from providers.adapter import (
    Call,
    CheckoutRequest,
    HookRequest,
    HostedCheckout,
    Signed,
    StartedCheckout,
)
from providers.facts import Fact, PaymentFact
from providers.standard import Standard

PREFIX = "sbx_"
"""With the id of an order or a top-up, it makes the id of its one transaction."""


class Sandbox(HostedCheckout):
    name = "sandbox"
    headers = Standard.headers
    url_settings = ()

    secret: standard_webhooks.WebhookSecret

    @classmethod
    def make_secrets(cls) -> dict[str, str]:
        return Standard.make_secrets()

    @property
    def _format(self) -> Standard:
        return Standard(secret=self.secret, accepts=["payments"])

    def verify(self, request: HookRequest) -> Signed | None:
        return self._format.verify(request)

    def read(self, request: HookRequest) -> list[Fact]:
        [fact] = self._format.read(request)
        if isinstance(fact, PaymentFact) and fact.type == "payment.failed":
            # A `standard` failure names no order, but our transaction ids do.
            return [fact.model_copy(update={"order": fact.transaction_id.removeprefix(PREFIX)})]
        return [fact]

    def sign(self, request: HookRequest, now: int) -> dict[str, str]:
        return self._format.sign(request, now)

    def start_checkout(self, checkout: CheckoutRequest, call: Call) -> StartedCheckout:
        url = f"{checkout.shop_url}/sandbox/{checkout.order_id}"
        return StartedCheckout(reference=checkout.order_id, url=url)
