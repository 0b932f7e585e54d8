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
from providers.facts import Fact
from providers.standard import Standard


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
        return self._format.read(request)

    def sign(self, request: HookRequest, now: int) -> dict[str, str]:
        return self._format.sign(request, now)

    def start_checkout(self, checkout: CheckoutRequest, call: Call) -> StartedCheckout:
        url = f"{checkout.shop_url}/sandbox/{checkout.order_id}"
        return StartedCheckout(reference=checkout.order_id, url=url)
