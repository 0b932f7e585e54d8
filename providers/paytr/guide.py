"""Holds the console's set-up guide for PayTR."""

from providers.guide import Guide, Setting, translatable

GUIDE = Guide(
    title="PayTR",
    summary=translatable("Turkish cards and instalments, in PayTR's form on a page of your shop."),
    symbol="wallet",
    default_name="paytr",
    pay_name=translatable("Card (PayTR)"),
    steps=(
        translatable(
            "In PayTR's merchant panel, open the settings and paste the hook address as the "
            "notification URL (Bildirim URL). A PayTR store has only one, so change it when "
            "you go from a test shop to a live one."
        ),
        translatable(
            "A test shop asks for test payments. A live shop delivers nothing for one, so "
            "have PayTR take your store live first."
        ),
        translatable(
            "PayTR does not report a refund that you make in its panel. We ask it now and then "
            "for a month; “Ask the provider”, on the payment's page, does so at once."
        ),
    ),
    settings=(
        Setting(
            "merchant_id",
            translatable("Merchant number (merchant_id)"),
            translatable(
                "In PayTR's panel, under the integration details (Entegrasyon Bilgileri)."
            ),
        ),
        Setting(
            "merchant_key",
            translatable("Merchant key (merchant_key)"),
            translatable("On the same page, as Mağaza Parola."),
        ),
        Setting(
            "merchant_salt",
            translatable("Merchant salt (merchant_salt)"),
            translatable("On the same page, as Mağaza Gizli Anahtar."),
        ),
    ),
    signing_setting="merchant_key",
)
