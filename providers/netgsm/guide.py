"""Holds the console's set-up guide for Netgsm."""

from providers.guide import Guide, Setting, translatable
from providers.hook_token import TOKEN_HASH, TOKEN_SETTING

GUIDE = Guide(
    title="Netgsm",
    summary=translatable(
        "Send and receive SMS in Turkey. A test shop uses Netgsm's sandbox, which sends "
        "nothing and knows only Netgsm's demo accounts."
    ),
    symbol="inbox",
    default_name="netgsm",
    steps=(
        translatable(
            "In a test shop, sign in as Netgsm's demo account: 8500000000, with the password "
            "password001. The sandbox sends only under the name TESTHEADER, and has no "
            "webhooks, so there is no address to register. The other steps are for a live shop."
        ),
        translatable(
            "In Netgsm's portal, switch API access on, under API operations (API İşlemleri). "
            "Under its access permissions (API Erişim İzinleri), allow this server's IP "
            "address, and access from abroad if the server is not in Turkey."
        ),
        translatable(
            "Press “Register the address”. Netgsm keeps one address for each account, so give "
            "this shop an account of its own."
        ),
        translatable(
            "In this console, under SMS and Numbers, add your subscriber number. A message "
            "that Netgsm fails to bring is fetched only for that number, and only if Netgsm "
            "has switched on incoming SMS for the account."
        ),
        translatable(
            "Have each sender name approved by Netgsm before you approve it here, with the "
            "same capital and small letters."
        ),
    ),
    settings=(
        Setting(
            "username",
            translatable("Subscriber number"),
            translatable(
                "The ten digits that you sign in to Netgsm with. In a test shop, 8500000000."
            ),
        ),
        Setting(
            "password",
            translatable("API password"),
            translatable(
                "In Netgsm's portal, add an API sub-user who may use SMS, and give its "
                "password. In a test shop, password001."
            ),
        ),
    ),
    has_token=True,
    signing_setting=TOKEN_SETTING,
    signature_headers=(TOKEN_HASH,),
)
