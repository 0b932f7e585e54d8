"""Holds the console's set-up guide for SMSAPI."""

from providers.guide import ADD_NUMBERS_STEP, Guide, Setting, translatable
from providers.hook_token import TOKEN_HASH, TOKEN_SETTING

GUIDE = Guide(
    title="SMSAPI",
    summary=translatable("Send and receive SMS in Poland."),
    symbol="inbox",
    default_name="smsapi",
    steps=(
        translatable(
            "In SMSAPI's panel, open the API settings and their callback addresses. Paste the "
            "hook address as the one for received SMS. Delivery receipts need no setting."
        ),
        translatable("Have each sender name approved by SMSAPI before you approve it here."),
        ADD_NUMBERS_STEP,
    ),
    settings=(
        Setting(
            "token",
            translatable("API token"),
            translatable(
                "In SMSAPI's panel, under API tokens (OAuth), make one that may send SMS. If "
                "the IP filter is on, allow this server's address."
            ),
        ),
    ),
    has_token=True,
    signing_setting=TOKEN_SETTING,
    signature_headers=(TOKEN_HASH,),
)
