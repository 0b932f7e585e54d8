"""Holds the console's set-up guide for a sender of Standard Webhooks."""

from providers.guide import Guide, Setting, translatable

SIGNATURE_HEADERS = ("webhook-signature", "webhook-id", "webhook-timestamp")

GUIDE = Guide(
    title="Standard Webhooks",
    summary=translatable(
        "Your own system, or any other that reports payments, carries SMS or supplies goods."
    ),
    symbol="plug",
    default_name="webhooks",
    steps=(
        translatable("Have the sender POST each notification to the hook address, as JSON."),
        translatable("It must sign them with the signing secret, as Standard Webhooks specifies."),
        translatable(
            "If it also sends your SMS, it gets each one as a signed sms.send request, answers "
            "with a message_id, and reports with sms.status what became of it."
        ),
        translatable(
            "If it is a supplier, it gets each purchase as a signed supply.order request, and "
            "must tell what became of one when we ask with supply.find."
        ),
    ),
    events=(
        "payment.succeeded",
        "payment.failed",
        "payment.cancelled",
        "payment.refunded",
        "sms.received",
        "sms.status",
        "supply.updated",
    ),
    settings=(
        Setting(
            "secret",
            translatable("Signing secret"),
            translatable("Only if the sender already has one. It starts with whsec_."),
        ),
        Setting(
            "send_url",
            translatable("Address for sending SMS"),
            translatable("Only if it sends SMS for you. Each message is posted to this address."),
            optional=True,
        ),
        Setting(
            "supply_url",
            translatable("Address for buying goods"),
            translatable("Only if it is a supplier. Each purchase is posted to this address."),
            optional=True,
        ),
        Setting(
            "sandbox",
            translatable("That address is the supplier's sandbox"),
            translatable("A test shop buys only from a test system, which sells no real goods."),
            optional=True,
        ),
        Setting(
            "currency",
            translatable("The supplier's currency"),
            translatable("Only if its costs are not in your shop's currency. For example, USD."),
            optional=True,
        ),
    ),
    signature_headers=SIGNATURE_HEADERS,
)
