"""One adapter for each provider. Adding a provider is one module and one line here."""

from pkgutil import resolve_name

from providers.adapter import Adapter

_REGISTERED = (
    "providers.standard:Standard",
    "providers.stripe:Stripe",
    "providers.paytr:PayTR",
    "providers.iyzico:Iyzico",
    "providers.payu:PayU",
    "providers.przelewy24:Przelewy24",
    "providers.bank_transfer:BankTransfer",
    "providers.twilio:Twilio",
    "providers.telnyx:Telnyx",
    "providers.netgsm:Netgsm",
    "providers.smsapi:Smsapi",
    "providers.sandbox:Sandbox",
)
ADAPTERS: dict[str, type[Adapter]] = {it.name: it for it in map(resolve_name, _REGISTERED)}
