"""Holds the console's set-up guide for Telnyx."""

from providers.guide import ADD_NUMBERS_STEP, Guide, Setting, translatable

GUIDE = Guide(
    title="Telnyx",
    summary=translatable("Send and receive SMS with your Telnyx numbers."),
    symbol="inbox",
    default_name="telnyx",
    steps=(
        translatable(
            "In Telnyx's portal, open Messaging and create a messaging profile for this shop "
            "alone. Assign your numbers to it."
        ),
        translatable(
            "In its inbound settings, choose API V2 and paste the hook address as the Webhook URL."
        ),
        translatable(
            "In its outbound settings, allow the countries that you send to. Delivery "
            "receipts need no setting."
        ),
        ADD_NUMBERS_STEP,
    ),
    settings=(
        Setting(
            "api_key",
            translatable("API key"),
            translatable("Under API Keys in Telnyx's portal. It starts with KEY."),
            starts=("KEY",),
        ),
        Setting(
            "public_key",
            translatable("Public key"),
            translatable("Under Keys & Credentials in Telnyx's portal. It ends with =."),
        ),
        Setting(
            "messaging_profile_id",
            translatable("Messaging profile ID"),
            translatable(
                "Needed to send under a name, or if several shops share the Telnyx account. "
                "Messages that come to its other profiles are then ignored."
            ),
            optional=True,
        ),
    ),
    signing_setting="public_key",
    signature_headers=("telnyx-signature-ed25519", "telnyx-timestamp"),
)
