"""Holds the console's set-up guide for PayU."""

from providers.guide import Guide, Setting, translatable

GUIDE = Guide(
    title="PayU",
    summary=translatable("BLIK, Polish bank transfers and cards, on PayU's own payment page."),
    symbol="wallet",
    default_name="payu",
    steps=(
        translatable(
            "In PayU's panel, add a shop in this shop's currency, with a point of sale of the "
            "type REST API. A test shop needs an account in PayU's sandbox."
        ),
        translatable(
            "Leave automatic collection on for every payment method. Otherwise each payment "
            "waits until you collect it in the panel."
        ),
        translatable(
            "You need not paste the hook address: each order gives it to PayU. Refunds that "
            "you make in the panel are reported there too."
        ),
    ),
    settings=(
        Setting(
            "pos_id",
            translatable("POS ID (pos_id)"),
            translatable("Among the configuration keys of the point of sale in PayU's panel."),
        ),
        Setting(
            "second_key",
            translatable("Second key (MD5)"),
            translatable("On the same page. PayU signs its notifications with it."),
        ),
        Setting(
            "client_id",
            translatable("OAuth client ID (client_id)"),
            translatable("On the same page. It is usually the same as the POS ID."),
        ),
        Setting(
            "client_secret",
            translatable("OAuth secret (client_secret)"),
            translatable("On the same page. It looks like the second key, but is another value."),
        ),
    ),
    signing_setting="second_key",
    is_told_address=True,
    signature_headers=("openpayu-signature",),
)
