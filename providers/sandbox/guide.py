"""Holds the console's set-up guide for the sandbox."""

from providers.guide import Guide, translatable
from providers.standard.guide import SIGNATURE_HEADERS

GUIDE = Guide(
    title=translatable("Sandbox"),
    summary=translatable("Try a sale with play money. It needs no account and no settings."),
    symbol="bolt",
    default_name="sandbox",
    pay_name=translatable("Test payment"),
    signature_headers=SIGNATURE_HEADERS,
)
