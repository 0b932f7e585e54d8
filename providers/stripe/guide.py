"""Holds the console's set-up guide for Stripe."""

from providers.guide import Guide, Setting, translatable
from providers.stripe.facts import EVENTS

GUIDE = Guide(
    title="Stripe",
    summary=translatable("Cards and local payment methods, on Stripe's own payment page."),
    symbol="wallet",
    default_name="stripe",
    pay_name=translatable("Card"),
    steps=(
        translatable(
            "In Stripe's Dashboard, open Workbench, then Webhooks, and create a destination "
            "for events on your account. A test shop needs Stripe's test mode."
        ),
        translatable(
            "Choose the payload style Snapshot, and select the events that are listed below. "
            "Thin events work too, but each costs a call to Stripe. Their names begin with v1."
        ),
        translatable(
            "Choose a webhook endpoint, and paste the hook address as its Endpoint URL. "
            "Only then does Stripe show the signing secret."
        ),
    ),
    events=tuple(EVENTS),
    settings=(
        Setting(
            "secret",
            translatable("Signing secret"),
            translatable("On the page of the webhook endpoint in Stripe. It starts with whsec_."),
            starts=("whsec_",),
        ),
        Setting(
            "api_key",
            translatable("Secret key"),
            translatable(
                "Under API keys in Stripe's Dashboard. It starts with sk_test_ for a test "
                "shop, and with sk_live_ for a live one."
            ),
            starts=("sk_test_", "rk_test_"),
            starts_if_live=("sk_live_", "rk_live_"),
        ),
    ),
    signature_headers=("stripe-signature",),
)
