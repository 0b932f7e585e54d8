"""Holds the console's set-up guide for Przelewy24."""

from providers.guide import Guide, Setting, translatable

GUIDE = Guide(
    title="Przelewy24",
    summary=translatable(
        "BLIK, Polish bank transfers and cards, on Przelewy24's own payment page."
    ),
    symbol="wallet",
    default_name="przelewy24",
    steps=(
        translatable(
            "In Przelewy24's panel, open My data, then API data and configuration, and enter "
            "the IP address that this server calls from. A test shop needs a sandbox account, "
            "which you open from the same panel."
        ),
        translatable(
            "You need not paste the hook address: each payment and each refund gives it to "
            "Przelewy24."
        ),
    ),
    settings=(
        Setting(
            "merchant_id",
            translatable("Merchant ID"),
            translatable("The number with which you sign in to Przelewy24's panel."),
        ),
        Setting(
            "pos_id",
            translatable("Shop ID (posId)"),
            translatable("The same as the merchant ID, unless Przelewy24 gave you another."),
        ),
        Setting(
            "api_key",
            translatable("Reports key"),
            translatable("Under My data, then API data and configuration. Not the key for orders."),
        ),
        Setting(
            "crc",
            translatable("CRC key"),
            translatable("On the same page. Przelewy24 signs its notifications with it."),
        ),
    ),
    signing_setting="crc",
    is_told_address=True,
)
