"""What an owner is told about each provider: which values to copy from where.

A provider for which nobody has written a guide gets one that is made from its adapter.
"""

from dataclasses import dataclass
from inspect import cleandoc

from providers import ADAPTERS
from providers.adapter import Adapter, HostedCheckout
from providers.carrier import Carrier
from providers.hook_token import TOKEN_HASH, TOKEN_SETTING, TokenCarrier
from providers.stripe.facts import EVENTS as STRIPE_EVENTS
from services.common.i18n import lazy


@dataclass(frozen=True)
class Setting:
    name: str
    """A field of the adapter, which says whether it is a secret."""
    label: str
    where: str
    starts: tuple[str, ...] = ()
    """Catches a value that was copied from the wrong place."""
    starts_if_live: tuple[str, ...] = ()
    optional: bool = False
    """Left blank, it has its default. Not for a secret, where blank means unchanged."""


@dataclass(frozen=True)
class Guide:
    title: str
    summary: str
    symbol: str
    default_name: str
    steps: tuple[str, ...] = ()
    """What to do at the provider with the hook address."""
    events: tuple[str, ...] = ()
    """Those that the provider must be told to send."""
    settings: tuple[Setting, ...] = ()
    """A provider with none is connected by one click."""
    signing_setting: str = "secret"
    signature_headers: tuple[str, ...] = ()
    signs_address: bool = False
    is_told_address: bool = False
    """Each of our calls names the hook address, so the owner need not paste it."""
    pay_name: str | None = None
    """What buyers call this way to pay, if not by its title."""

    @property
    def has_token(self) -> bool:
        return self.signing_setting == TOKEN_SETTING


def _made_from(adapter: type[Adapter]) -> Guide:
    has_token = issubclass(adapter, TokenCarrier)
    secrets = [name for name in adapter.model_fields if adapter.is_secret(name)]
    signers = [TOKEN_SETTING] if has_token else ["secret", *secrets, *adapter.model_fields]
    symbols = {HostedCheckout: "wallet", Carrier: "inbox", Adapter: "plug"}
    return Guide(
        title=adapter.model_config.get("title") or adapter.__name__,
        summary=cleandoc(adapter.__doc__ or "").partition("\n\n")[0],
        symbol=next(symbol for kind, symbol in symbols.items() if issubclass(adapter, kind)),
        default_name=adapter.name,
        steps=(lazy("In the provider's panel, give the hook address as the one to notify."),),
        settings=tuple(
            Setting(
                name,
                field.title or name.replace("_", " ").capitalize(),
                field.description or "",
                optional=not field.is_required() and name not in secrets,
            )
            for name, field in adapter.model_fields.items()
            if name not in ("base_url", TOKEN_SETTING)
        ),
        signing_setting=next(name for name in signers if name in adapter.model_fields),
        signature_headers=(TOKEN_HASH,) if has_token else (),
    )


_STANDARD_HEADERS = ("webhook-signature", "webhook-id", "webhook-timestamp")
_ADD_NUMBERS = lazy(
    "Once it is connected, add each number in this console, under SMS and Numbers. Even a test "
    "shop sends real SMS, but only to the test numbers that you list there."
)

GUIDES = {
    "sandbox": Guide(
        title=lazy("Sandbox"),
        summary=lazy("Try a sale with play money. It needs no account and no settings."),
        symbol="bolt",
        default_name="sandbox",
        pay_name=lazy("Test payment"),
        signature_headers=_STANDARD_HEADERS,
    ),
    "stripe": Guide(
        title="Stripe",
        summary=lazy("Cards and local payment methods, on Stripe's own payment page."),
        symbol="wallet",
        default_name="stripe",
        pay_name=lazy("Card"),
        steps=(
            lazy(
                "In Stripe's Dashboard, open Workbench, then Webhooks, and create a destination "
                "for events on your account. A test shop needs Stripe's test mode."
            ),
            lazy(
                "Choose the payload style Snapshot, and select the events that are listed below. "
                "Thin events work too, but each costs a call to Stripe. Their names begin with v1."
            ),
            lazy(
                "Choose a webhook endpoint, and paste the hook address as its Endpoint URL. "
                "Only then does Stripe show the signing secret."
            ),
        ),
        events=tuple(STRIPE_EVENTS),
        settings=(
            Setting(
                "secret",
                lazy("Signing secret"),
                lazy("On the page of the webhook endpoint in Stripe. It starts with whsec_."),
                starts=("whsec_",),
            ),
            Setting(
                "api_key",
                lazy("Secret key"),
                lazy(
                    "Under API keys in Stripe's Dashboard. It starts with sk_test_ for a test "
                    "shop, and with sk_live_ for a live one."
                ),
                starts=("sk_test_", "rk_test_"),
                starts_if_live=("sk_live_", "rk_live_"),
            ),
        ),
        signature_headers=("stripe-signature",),
    ),
    "bank_transfer": Guide(
        title=lazy("Bank transfer"),
        summary=lazy("Customers top up their wallets by paying into your bank account."),
        symbol="bank",
        default_name="bank",
        steps=(
            lazy("Give an account in the shop's currency. There is nothing to set at the bank."),
            lazy(
                "On the top-up page, each customer sees the account and a reference of their own "
                "for the transfer's title. It is not offered at checkout."
            ),
            lazy(
                "Under Bank transfers, you or your finance staff upload the bank's statement or "
                "confirm a single transfer. Only then is the wallet credited."
            ),
        ),
        settings=(
            Setting("iban", "IBAN", lazy("As your bank writes it, with or without spaces.")),
            Setting(
                "holder",
                lazy("Account holder"),
                lazy("The full name that the bank has, since the payer's bank may compare it."),
            ),
        ),
    ),
    "paytr": Guide(
        title="PayTR",
        summary=lazy("Turkish cards and instalments, in PayTR's form on a page of your shop."),
        symbol="wallet",
        default_name="paytr",
        pay_name=lazy("Card (PayTR)"),
        steps=(
            lazy(
                "In PayTR's merchant panel, open the settings and paste the hook address as the "
                "notification URL (Bildirim URL). A PayTR store has only one, so change it when "
                "you go from a test shop to a live one."
            ),
            lazy(
                "A test shop asks for test payments. A live shop delivers nothing for one, so "
                "have PayTR take your store live first."
            ),
            lazy(
                "PayTR does not report a refund that you make in its panel. We ask it now and then "
                "for a month; “Ask the provider”, on the payment's page, does so at once."
            ),
        ),
        settings=(
            Setting(
                "merchant_id",
                lazy("Merchant number (merchant_id)"),
                lazy("In PayTR's panel, under the integration details (Entegrasyon Bilgileri)."),
            ),
            Setting(
                "merchant_key",
                lazy("Merchant key (merchant_key)"),
                lazy("On the same page, as Mağaza Parola."),
            ),
            Setting(
                "merchant_salt",
                lazy("Merchant salt (merchant_salt)"),
                lazy("On the same page, as Mağaza Gizli Anahtar."),
            ),
        ),
        signing_setting="merchant_key",
    ),
    "iyzico": Guide(
        title="iyzico",
        summary=lazy("Turkish cards and instalments, on iyzico's own payment page."),
        symbol="wallet",
        default_name="iyzico",
        pay_name=lazy("Card (iyzico)"),
        steps=(
            lazy(
                "In iyzico's merchant panel, open Settings, then Merchant Settings, and paste the "
                "hook address under Merchant Notifications. A test shop needs an account in "
                "iyzico's sandbox."
            ),
            lazy(
                "Ask iyzico's integration team to switch on the webhook signature, "
                "X-IYZ-SIGNATURE-V3. Until then its notifications are refused, and each payment "
                "is found by asking iyzico, which can take a minute."
            ),
        ),
        settings=(
            Setting(
                "api_key",
                lazy("API key"),
                lazy("Under Settings, then Merchant Settings, in iyzico's merchant panel."),
            ),
            Setting(
                "secret",
                lazy("Secret key"),
                lazy("On the same page. iyzico signs its notifications with it."),
            ),
        ),
        signature_headers=("x-iyz-signature-v3",),
    ),
    "przelewy24": Guide(
        title="Przelewy24",
        summary=lazy("BLIK, Polish bank transfers and cards, on Przelewy24's own payment page."),
        symbol="wallet",
        default_name="przelewy24",
        steps=(
            lazy(
                "In Przelewy24's panel, open My data, then API data and configuration, and enter "
                "the IP address that this server calls from. A test shop needs a sandbox account, "
                "which you open from the same panel."
            ),
            lazy(
                "You need not paste the hook address: each payment and each refund gives it to "
                "Przelewy24."
            ),
        ),
        settings=(
            Setting(
                "merchant_id",
                lazy("Merchant ID"),
                lazy("The number with which you sign in to Przelewy24's panel."),
            ),
            Setting(
                "pos_id",
                lazy("Shop ID (posId)"),
                lazy("The same as the merchant ID, unless Przelewy24 gave you another."),
            ),
            Setting(
                "api_key",
                lazy("Reports key"),
                lazy("Under My data, then API data and configuration. Not the key for orders."),
            ),
            Setting(
                "crc",
                lazy("CRC key"),
                lazy("On the same page. Przelewy24 signs its notifications with it."),
            ),
        ),
        signing_setting="crc",
        is_told_address=True,
    ),
    "payu": Guide(
        title="PayU",
        summary=lazy("BLIK, Polish bank transfers and cards, on PayU's own payment page."),
        symbol="wallet",
        default_name="payu",
        steps=(
            lazy(
                "In PayU's panel, add a shop in this shop's currency, with a point of sale of the "
                "type REST API. A test shop needs an account in PayU's sandbox."
            ),
            lazy(
                "Leave automatic collection on for every payment method. Otherwise each payment "
                "waits until you collect it in the panel."
            ),
            lazy(
                "You need not paste the hook address: each order gives it to PayU. Refunds that "
                "you make in the panel are reported there too."
            ),
        ),
        settings=(
            Setting(
                "pos_id",
                lazy("POS ID (pos_id)"),
                lazy("Among the configuration keys of the point of sale in PayU's panel."),
            ),
            Setting(
                "second_key",
                lazy("Second key (MD5)"),
                lazy("On the same page. PayU signs its notifications with it."),
            ),
            Setting(
                "client_id",
                lazy("OAuth client ID (client_id)"),
                lazy("On the same page. It is usually the same as the POS ID."),
            ),
            Setting(
                "client_secret",
                lazy("OAuth secret (client_secret)"),
                lazy("On the same page. It looks like the second key, but is another value."),
            ),
        ),
        signing_setting="second_key",
        is_told_address=True,
        signature_headers=("openpayu-signature",),
    ),
    "twilio": Guide(
        title="Twilio",
        summary=lazy("Send and receive SMS with your Twilio numbers."),
        symbol="inbox",
        default_name="twilio",
        steps=(
            lazy("In Twilio's Console, open Phone Numbers and choose your number."),
            lazy(
                "Under Messaging, set “A message comes in” to Webhook and HTTP POST, and paste "
                "the hook address. Twilio signs the address, so it must be exactly this one."
            ),
            lazy(
                "Under Messaging, Settings and Geo permissions, allow the countries that you send "
                "to. Delivery receipts need no setting."
            ),
            _ADD_NUMBERS,
        ),
        settings=(
            Setting(
                "account_sid",
                lazy("Account SID"),
                lazy("On the front page of Twilio's Console. It starts with AC."),
                starts=("AC",),
            ),
            Setting(
                "secret",
                lazy("Auth token"),
                lazy("Beside the Account SID. The secret of an API key will not do."),
            ),
        ),
        signature_headers=("x-twilio-signature",),
        signs_address=True,
    ),
    "telnyx": Guide(
        title="Telnyx",
        summary=lazy("Send and receive SMS with your Telnyx numbers."),
        symbol="inbox",
        default_name="telnyx",
        steps=(
            lazy(
                "In Telnyx's portal, open Messaging and create a messaging profile for this shop "
                "alone. Assign your numbers to it."
            ),
            lazy(
                "In its inbound settings, choose API V2 and paste the hook address as the "
                "Webhook URL."
            ),
            lazy(
                "In its outbound settings, allow the countries that you send to. Delivery "
                "receipts need no setting."
            ),
            _ADD_NUMBERS,
        ),
        settings=(
            Setting(
                "api_key",
                lazy("API key"),
                lazy("Under API Keys in Telnyx's portal. It starts with KEY."),
                starts=("KEY",),
            ),
            Setting(
                "public_key",
                lazy("Public key"),
                lazy("Under Keys & Credentials in Telnyx's portal. It ends with =."),
            ),
            Setting(
                "messaging_profile_id",
                lazy("Messaging profile ID"),
                lazy(
                    "Needed to send under a name, or if several shops share the Telnyx account. "
                    "Messages that come to its other profiles are then ignored."
                ),
                optional=True,
            ),
        ),
        signing_setting="public_key",
        signature_headers=("telnyx-signature-ed25519", "telnyx-timestamp"),
    ),
    "netgsm": Guide(
        title="Netgsm",
        summary=lazy(
            "Send and receive SMS in Turkey. A test shop uses Netgsm's sandbox, which sends "
            "nothing and knows only Netgsm's demo accounts."
        ),
        symbol="inbox",
        default_name="netgsm",
        steps=(
            lazy(
                "In a test shop, sign in as Netgsm's demo account: 8500000000, with the password "
                "password001. The sandbox sends only under the name TESTHEADER, and has no "
                "webhooks, so there is no address to register. The other steps are for a live shop."
            ),
            lazy(
                "In Netgsm's portal, switch API access on, under API operations (API İşlemleri). "
                "Under its access permissions (API Erişim İzinleri), allow this server's IP "
                "address, and access from abroad if the server is not in Turkey."
            ),
            lazy(
                "Press “Register the address”. Netgsm keeps one address for each account, so give "
                "this shop an account of its own."
            ),
            lazy(
                "In this console, under SMS and Numbers, add your subscriber number. A message "
                "that Netgsm fails to bring is fetched only for that number, and only if Netgsm "
                "has switched on incoming SMS for the account."
            ),
            lazy(
                "Have each sender name approved by Netgsm before you approve it here, with the "
                "same capital and small letters."
            ),
        ),
        settings=(
            Setting(
                "username",
                lazy("Subscriber number"),
                lazy("The ten digits that you sign in to Netgsm with. In a test shop, 8500000000."),
            ),
            Setting(
                "password",
                lazy("API password"),
                lazy(
                    "In Netgsm's portal, add an API sub-user who may use SMS, and give its "
                    "password. In a test shop, password001."
                ),
            ),
        ),
        signing_setting=TOKEN_SETTING,
        signature_headers=(TOKEN_HASH,),
    ),
    "smsapi": Guide(
        title="SMSAPI",
        summary=lazy("Send and receive SMS in Poland."),
        symbol="inbox",
        default_name="smsapi",
        steps=(
            lazy(
                "In SMSAPI's panel, open the API settings and their callback addresses. Paste the "
                "hook address as the one for received SMS. Delivery receipts need no setting."
            ),
            lazy("Have each sender name approved by SMSAPI before you approve it here."),
            _ADD_NUMBERS,
        ),
        settings=(
            Setting(
                "token",
                lazy("API token"),
                lazy(
                    "In SMSAPI's panel, under API tokens (OAuth), make one that may send SMS. If "
                    "the IP filter is on, allow this server's address."
                ),
            ),
        ),
        signing_setting=TOKEN_SETTING,
        signature_headers=(TOKEN_HASH,),
    ),
    "standard": Guide(
        title="Standard Webhooks",
        summary=lazy(
            "Your own system, or any other that reports payments or carries SMS by webhook."
        ),
        symbol="plug",
        default_name="webhooks",
        steps=(
            lazy("Have the sender POST each notification to the hook address, as JSON."),
            lazy("It must sign them with the signing secret, as Standard Webhooks specifies."),
            lazy(
                "If it also sends your SMS, it gets each one as a signed sms.send request, answers "
                "with a message_id, and reports with sms.status what became of it."
            ),
        ),
        events=(
            "payment.succeeded",
            "payment.failed",
            "payment.cancelled",
            "payment.refunded",
            "sms.received",
            "sms.status",
        ),
        settings=(
            Setting(
                "secret",
                lazy("Signing secret"),
                lazy("Only if the sender already has one. It starts with whsec_."),
            ),
            Setting(
                "send_url",
                lazy("Address for sending SMS"),
                lazy("Only if it sends SMS for you. Each message is posted to this address."),
                optional=True,
            ),
        ),
        signature_headers=_STANDARD_HEADERS,
    ),
}
GUIDES |= {name: _made_from(it) for name, it in ADAPTERS.items() if name not in GUIDES}
