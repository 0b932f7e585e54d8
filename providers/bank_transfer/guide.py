"""Holds the console's set-up guide for a bank account."""

from providers.guide import Guide, Setting, translatable

GUIDE = Guide(
    title=translatable("Bank transfer"),
    summary=translatable("Customers top up their wallets by paying into your bank account."),
    symbol="bank",
    default_name="bank",
    steps=(
        translatable(
            "Give an account in the shop's currency. There is nothing to set at the bank."
        ),
        translatable(
            "On the top-up page, each customer sees the account and a reference of their own "
            "for the transfer's title. It is not offered at checkout."
        ),
        translatable(
            "Under Bank transfers, you or your finance staff upload the bank's statement or "
            "confirm a single transfer. Only then is the wallet credited."
        ),
    ),
    settings=(
        Setting("iban", "IBAN", translatable("As your bank writes it, with or without spaces.")),
        Setting(
            "holder",
            translatable("Account holder"),
            translatable("The full name that the bank has, since the payer's bank may compare it."),
        ),
    ),
)
