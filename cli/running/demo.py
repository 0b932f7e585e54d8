"""Runs `--demo`: makes two sample tenants, calls the real gate, and prints the results."""

import json
import secrets
import shlex
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from urllib.parse import quote, urlencode

import urllib3
from rich.console import Console
from rich.table import Table

from app import create_app
from cli.installation import named_tenant
from cli.samples import furnishing, history, mailing, supplying, texting
from cli.samples.shops import GAMES, GIFT_CARDS, GIFT_SKU, MOBILE, Sample
from models import db
from providers.adapter import Adapter, HookRequest
from providers.standard.adapter import Standard
from providers.twilio.adapter import Twilio
from services.accounts import users
from services.catalogue import products
from services.common.refusals import Conflict, Refusal
from services.connections import connection_store
from services.drills import replay_drill, sandbox_phone
from services.gate import repeat_counter
from services.ledger import customers
from services.sms import numbers
from services.tenancy import onboarding
from settings import Settings
from tenants import directory
from tenants.scope import tenant_scope

SAMPLES = (GAMES, MOBILE)
OWNER, BUYER = furnishing.address("owner"), furnishing.address("buyer")
RECEIVER = furnishing.address("receiver")
# Both are from the range that is set aside for fiction.
SHOP_NUMBER, SENDER = "+12025550100", "+12025550143"
TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class _Shop:
    api_key: str
    local_url: str

    def call(self, method: str, path: str, **body: object) -> Any:
        response = urllib3.request(
            method,
            f"{self.local_url}/api/v1{path}",
            json=body or None,
            headers={"Authorization": f"Bearer {self.api_key}"},
            timeout=TIMEOUT_SECONDS,
        )
        if response.status >= 400 and response.status != 409:  # 409: made by an earlier demo
            raise Refusal(response.json()["detail"])
        return response.json()

    def connect(self, name: str, provider: str, **settings: str) -> str:
        self.call("POST", "/connections", name=name, provider=provider, settings=settings)
        path = f"/connections/{name}/rotate"
        return str(self.call("POST", path, settings=settings, grace_seconds=0)["url"])

    def send_at_once(self, adapter: Adapter, request: HookRequest, copies: int) -> list[str]:
        start = threading.Barrier(copies)

        def send(_: int) -> str:
            start.wait()
            return replay_drill.send(adapter, request, self.local_url)

        with ThreadPoolExecutor(copies) as senders:
            return list(senders.map(send, range(copies)))

    def wait_for_crm(self, event_id: str) -> list[Any]:
        """Wait until the event is on the CRM timeline, and return its entries."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (entries := self.call("GET", f"/timeline?event_id={quote(event_id)}")["data"]):
            if time.monotonic() > deadline:
                raise Refusal(f"{event_id} did not reach the CRM in {TIMEOUT_SECONDS} s.")
            time.sleep(0.05)
        return list(entries)


def run(settings: Settings, local_url: str) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    password = f"sample-{secrets.token_hex(5)}"
    # Only this process may store a loopback address: that of the Twilio which is never called.
    local = settings.model_copy(update={"gate_url": local_url, "allow_private_urls": True})
    try:
        with create_app(local).app_context():
            games, texts = (_Shop(_sample_tenant(sample), local_url) for sample in SAMPLES)
            event_id = _sell_a_code(games, console)
            replay = _receive_an_sms(texts, console)
            _show_commands(console, games, event_id, replay)
            console.print("\nStocking the sample shops…")
            for sample in SAMPLES:
                _open_shop(sample, password)
            _sell_on_demand(console)
            _show_sign_ins(console, password)
    except (Refusal, urllib3.exceptions.HTTPError) as error:
        console.print(f"The demo could not finish: {error}")


def _show_commands(console: Console, games: _Shop, event_id: str, replay: list[str]) -> None:
    key = f"Authorization: Bearer {games.api_key}"
    ledger = ["curl", "-H", key, f"{games.local_url}/api/v1/ledger.csv?event_id={event_id}"]
    for title, command in (
        ("Read that payment in the ledger:", ledger),
        ("Send that SMS once more:", replay),
    ):
        console.print(f"\n{title}", style="bold")
        console.print(shlex.join(command), soft_wrap=True)


def _show_sign_ins(console: Console, password: str) -> None:
    for sample in SAMPLES:
        url = directory.shop_url(sample.slug)
        console.print(f"\n{sample.name}", style="bold")
        console.print(f"  Shop     {url}\n  Console  {url}/console", soft_wrap=True)
    console.print("\nSample sign-ins, the same in both", style="bold")
    for who, role in furnishing.ROLES.items():
        place = "shop" if role == "customer" else "console"
        console.print(f"  {furnishing.address(who):30}{place}")
    console.print(f"  Password: {password}")
    console.print(f"\nPay with “Test payment”, and try the coupon {furnishing.COUPON}.")
    _show_supplier_steps(console)
    _show_sms_steps(console)


def _show_supplier_steps(console: Console) -> None:
    games, mobile = (directory.shop_url(sample.slug) for sample in SAMPLES)
    console.print("\nTry selling on demand", style="bold")
    for step, url in (
        (f"Top up the player id {supplying.PLAYER_ID}", f"{games}/shop/{supplying.GROUP_SLUG}"),
        ("Buy a code from the other shop's stock", f"{mobile}/products/{GIFT_SKU}"),
        ("As the owner, see its cost and margin", f"{mobile}/console/purchases"),
    ):
        console.print(f"  {step:40}{url}", soft_wrap=True)


def _show_sms_steps(console: Console) -> None:
    url = directory.shop_url(MOBILE.slug)
    console.print("\nTry an SMS. No real one is sent.", style="bold")
    for step, path in (
        (f"As the buyer, write to {sandbox_phone.FIRST_NUMBER}", "/account/sms"),
        ("As the owner, answer on the test phone", "/console/sms/handset"),
        ("Write to Support on it, and read that", "/console/inbox"),
        ("Play a customer's mail", "/console/inbox/test-mail"),
        ("Write by WhatsApp on it, too", "/console/sms/handset/whatsapp"),
    ):
        console.print(f"  {step:40}{url}{path}", soft_wrap=True)


def _sample_tenant(sample: Sample) -> str:
    """Create the sample tenant if it is missing, and return a new API key for it."""
    slug = sample.slug
    if (tenant := directory.by_slug(slug)) is None:
        new = onboarding.NewTenant(
            slug=slug, name=sample.name, currency=sample.currency, owner_email=OWNER
        )
        api_key = onboarding.create_tenant(new, is_demo=True).api_key
    elif tenant.is_demo:
        api_key = onboarding.issue_api_key(tenant)
    else:
        raise Conflict(f"the tenant {slug!r} exists, and is not a sample")
    db.session.commit()
    return api_key


def _open_shop(sample: Sample, password: str) -> None:
    with tenant_scope(named_tenant(sample.slug)):
        furnishing.create_users(password)
        if not furnishing.is_furnished():
            if sample is GAMES:
                furnishing.describe_product(products.get(GIFT_SKU), GIFT_CARDS, "50 PLN")
            history.make_history(sample, furnishing.furnish(sample))
            if sample is MOBILE:
                texting.open_for_sms()
        mailing.open_mailbox()
        db.session.commit()
        # The demo's repeats are on purpose, so its dashboard does not open with that warning.
        if repeat_counter.recent_repeats() and (owner := users.find(OWNER, ["owner"])):
            repeat_counter.dismiss(owner)
            db.session.commit()


def _sell_on_demand(console: Console) -> None:
    """Top up a player id in one shop, sell its stock in the other, and print both purchases."""
    with tenant_scope(named_tenant(GAMES.slug)):
        supplying.sell_gems()
        console.print("\nsample-games: a top-up of a player id, bought once paid", style="bold")
        console.print(supplying.buy("gems-100", {"player_id": supplying.PLAYER_ID}), soft_wrap=True)
        api_key = supplying.admit_a_reseller()
    with tenant_scope(named_tenant(MOBILE.slug)):
        supplying.resell(api_key)
        console.print("\nsample-sms: a code from the stock of sample-games", style="bold")
        console.print(supplying.buy(GIFT_SKU, {}), soft_wrap=True)


def _sell_a_code(shop: _Shop, console: Console) -> str:
    """Send one payment ten times at once, print what it did, and return its event id."""
    secret = Standard.make_secrets()
    url = shop.connect("pay", "standard", **secret)
    shop.call("POST", "/products", sku="gift-50", name="Sample gift card", price="50.00")
    codes = [f"SAMPLE-{secrets.token_hex(4).upper()}" for _ in range(5)]
    shop.call("POST", "/products/gift-50/codes", codes=codes)
    before = shop.call("GET", "/products/gift-50")["in_stock"]

    serial = secrets.token_hex(4)
    data = {"transaction_id": f"tx-{serial}", "amount": "50.00", "currency": "PLN"}
    body = {"type": "payment.succeeded", "data": data | {"sku": "gift-50", "email": BUYER}}
    request = HookRequest("POST", url, {"webhook-id": f"evt-{serial}"}, json.dumps(body).encode())
    verdicts = shop.send_at_once(Standard.model_validate(secret), request, copies=10)

    console.print("\nsample-games: one signed payment, sent ten times at once", style="bold")
    console.print(_event_table(shop, f"pay:evt-{serial}", verdicts))
    after = shop.call("GET", "/products/gift-50")["in_stock"]
    console.print(f"Stock went from {before} to {after}.")
    return f"pay:evt-{serial}"


def _receive_an_sms(shop: _Shop, console: Console) -> list[str]:
    """Send an inbound SMS twice, print what it did, and return a command that repeats it."""
    settings = {"account_sid": "ACsample", "secret": secrets.token_hex(16)}
    url = _connect_twilio(settings | {"base_url": shop.local_url})
    shop.call("POST", "/rates", direction="in", prefix="+1", price="0.01", cost="0.004")
    _top_up(shop)

    sid = f"SM{secrets.token_hex(16)}"
    form = urlencode(
        {"MessageSid": sid, "From": SENDER, "To": SHOP_NUMBER, "Body": "A sample text"}
    )
    twilio, request = Twilio.model_validate(settings), HookRequest("POST", url, {}, form.encode())
    verdicts = [replay_drill.send(twilio, request, shop.local_url)]
    shop.wait_for_crm(f"twilio:{sid}")
    verdicts.append(replay_drill.send(twilio, request, shop.local_url))

    console.print("\nsample-sms: one inbound SMS in Twilio's format, then its replay", style="bold")
    console.print(_event_table(shop, f"twilio:{sid}", verdicts))
    signature = twilio.sign(request, 0)["x-twilio-signature"]
    hook = f"{shop.local_url}/hooks/sample-sms/twilio"
    return ["curl", "-i", "-H", f"X-Twilio-Signature: {signature}", "-d", form, hook]


def _connect_twilio(settings: dict[str, str]) -> str:
    """Connect a made-up Twilio account, which is never polled, and return its hook's address."""
    with tenant_scope(named_tenant(MOBILE.slug)):
        if connection := connection_store.find("twilio", lock=True):
            connection_store.rotate(connection, settings, timedelta(0))
        else:
            connection_store.create("twilio", "twilio", settings)
            numbers.add(SHOP_NUMBER, "twilio", customers.find_or_create(RECEIVER).id).list_at = None
        db.session.commit()
        return connection_store.hook_url("twilio")


def _top_up(shop: _Shop) -> None:
    secret, key = Standard.make_secrets(), f"top-up-{secrets.token_hex(4)}"
    url = shop.connect("pay", "standard", **secret)
    data = {"transaction_id": key, "amount": "5.00", "currency": "EUR", "email": RECEIVER}
    body = json.dumps({"type": "payment.succeeded", "data": data}).encode()
    request = HookRequest("POST", url, {"webhook-id": key}, body)
    replay_drill.send(Standard.model_validate(secret), request, shop.local_url)
    shop.wait_for_crm(f"pay:{key}")


def _event_table(shop: _Shop, event_id: str, verdicts: list[str]) -> Table:
    entries = shop.wait_for_crm(event_id)
    event = shop.call("GET", f"/events/{quote(event_id)}")
    rows = shop.call("GET", f"/ledger?event_id={quote(event_id)}")["data"]
    order_id = rows[-1]["order"] if rows else None
    lines = shop.call("GET", f"/threads/{event['thread_id']}")["lines"]

    table = Table.grid(padding=(0, 2))
    table.add_column(style="cyan", no_wrap=True)
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    counted = ", ".join(
        f"{count} {verdict}" for verdict, count in sorted(Counter(verdicts).items())
    )
    table.add_row("event", _time_of_day(event["received_at"]), event_id)
    table.add_row("attempts", "", f"{event['attempts']}: {counted}")
    for row in rows:
        money = f"{row['kind']} {row['amount']} {row['currency']}"
        table.add_row("ledger", _time_of_day(row["posted_at"]), f"{row['ledger_id']}  {money}")
    for code in shop.call("GET", f"/orders/{order_id}")["codes"] if order_id else []:
        table.add_row("code", "", code)
    for line in lines:
        if line["event_id"] == event_id:
            table.add_row("inbox", _time_of_day(line["written_at"]), line["text"])
    for entry in entries:
        table.add_row(
            "CRM", _time_of_day(entry["written_at"]), f"{entry['type']} for {entry['contact']}"
        )
    return table


def _time_of_day(moment: str) -> str:
    return moment[11:23]
