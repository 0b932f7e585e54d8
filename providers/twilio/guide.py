"""Holds the console's set-up guide for Twilio."""

from providers.guide import ADD_NUMBERS_STEP, Guide, Setting, translatable

GUIDE = Guide(
    title="Twilio",
    summary=translatable("Send and receive SMS with your Twilio numbers."),
    symbol="inbox",
    default_name="twilio",
    steps=(
        translatable("In Twilio's Console, open Phone Numbers and choose your number."),
        translatable(
            "Under Messaging, set “A message comes in” to Webhook and HTTP POST, and paste "
            "the hook address. Twilio signs the address, so it must be exactly this one."
        ),
        translatable(
            "Under Messaging, Settings and Geo permissions, allow the countries that you send "
            "to. Delivery receipts need no setting."
        ),
        ADD_NUMBERS_STEP,
    ),
    settings=(
        Setting(
            "account_sid",
            translatable("Account SID"),
            translatable("On the front page of Twilio's Console. It starts with AC."),
            starts=("AC",),
        ),
        Setting(
            "secret",
            translatable("Auth token"),
            translatable("Beside the Account SID. The secret of an API key will not do."),
        ),
    ),
    signature_headers=("x-twilio-signature",),
    signs_address=True,
)
