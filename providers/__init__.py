"""One adapter for each provider. Adding a provider is one module and one line here."""

from pkgutil import resolve_name

from providers.adapter import Adapter

_REGISTERED = (
    "providers.standard.adapter:Standard",
    "providers.stripe.adapter:Stripe",
    "providers.paytr.adapter:PayTR",
    "providers.iyzico.adapter:Iyzico",
    "providers.payu.adapter:PayU",
    "providers.przelewy24.adapter:Przelewy24",
    "providers.bank_transfer.adapter:BankTransfer",
    "providers.twilio.adapter:Twilio",
    "providers.telnyx.adapter:Telnyx",
    "providers.netgsm.adapter:Netgsm",
    "providers.smsapi.adapter:Smsapi",
    "providers.sandbox.adapter:Sandbox",
)
ADAPTERS: dict[str, type[Adapter]] = {it.name: it for it in map(resolve_name, _REGISTERED)}
