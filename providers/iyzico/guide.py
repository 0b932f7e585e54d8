"""Holds the console's set-up guide for iyzico."""

from providers.guide import Guide, Setting, translatable

GUIDE = Guide(
    title="iyzico",
    summary=translatable("Turkish cards and instalments, on iyzico's own payment page."),
    symbol="wallet",
    default_name="iyzico",
    pay_name=translatable("Card (iyzico)"),
    steps=(
        translatable(
            "In iyzico's merchant panel, open Settings, then Merchant Settings, and paste the "
            "hook address under Merchant Notifications. A test shop needs an account in "
            "iyzico's sandbox."
        ),
        translatable(
            "Ask iyzico's integration team to switch on the webhook signature, "
            "X-IYZ-SIGNATURE-V3. Until then its notifications are refused, and each payment "
            "is found by asking iyzico, which can take a minute."
        ),
    ),
    settings=(
        Setting(
            "api_key",
            translatable("API key"),
            translatable("Under Settings, then Merchant Settings, in iyzico's merchant panel."),
        ),
        Setting(
            "secret",
            translatable("Secret key"),
            translatable("On the same page. iyzico signs its notifications with it."),
        ),
    ),
    signature_headers=("x-iyz-signature-v3",),
)
