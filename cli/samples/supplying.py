"""Lets the sample shops sell on demand: to a player id, and from each other's stock. It commits."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from cli.samples import furnishing, history, pictures
from cli.samples.furnishing import address
from cli.samples.shops import GAMES, GIFT_CARDS, GIFT_SKU
from models import ExchangeRate, db, query
from services.accounts import api_keys
from services.catalogue import groups, product_editing, product_fields, product_placing, products
from services.checkout import ordering
from services.common import formats
from services.connections import connection_store
from services.fulfilment import fulfilment_lookup, purchase_lists, sources
from services.ledger import customers
from services.orders import order_store
from tenants import directory
from tenants.scope import current_tenant

GROUP_SLUG, PLAYER_ID = "sample-legends", "51234567"
GEMS = {"gems-100": ("100 Gems", Decimal(5)), "gems-500": ("500 Gems", Decimal(22))}
"""The sandbox's wholesaler has them under the same SKUs."""
WHOLESALER = GAMES.slug


def sell_gems() -> None:
    """Add a game whose gems the sandbox's wholesaler sends to a player id, unless it is there."""
    if groups.find(GROUP_SLUG):
        return
    group = groups.create(
        name="Sample Legends",
        slug=GROUP_SLUG,
        category="Games",
        featured=True,
        description="A made-up game. A player id has 5 to 12 digits, and none ends in 0000.",
    )
    product_editing.set_picture(group, pictures.cover(group.name, ("#134e4a", "#f97316")))
    field = {"name": "player_id", "label": "Player ID", "pattern": "[0-9]{5,12}"}
    for sku, (amount, price) in GEMS.items():
        product = products.create(sku, f"{group.name} {amount}", price)
        product_placing.place(product, group_id=group.id)
        product_fields.configure(product, "direct", [field])
        sources.replace(product, [sources.NewSource("sandbox")])
    db.session.commit()


def admit_a_reseller() -> str:
    """Give the other sample shop a dealer's account with money and goods, and return a new key."""
    email = address("reseller")
    history.top_up(email, Decimal(1000))
    furnishing.stock(products.get(GIFT_SKU), 20, cost_percent=80)
    query.run(
        "UPDATE customers SET tier_id = (SELECT min(id) FROM tiers) WHERE email = :email",
        email=email,
    )
    key = api_keys.issue(current_tenant(), "Sample", customers.find_or_create(email).id)
    db.session.commit()
    return key


def resell(api_key: str) -> None:
    """Connect the other sample shop as a supplier, and sell its gift card with no stock here."""
    settings = {
        "base_url": directory.shop_url(WHOLESALER),
        "api_key": api_key,
        "currency": GAMES.currency,
    }
    if connection := connection_store.find(WHOLESALER, lock=True):
        connection_store.rotate(connection, settings, timedelta(0))
    else:
        today = datetime.now(UTC).date()
        db.session.add(ExchangeRate(currency=GAMES.currency, rate=Decimal("0.24"), day=today))
        connection_store.create(WHOLESALER, "paidonce", settings)
        product = products.create(GIFT_SKU, "Sample Games gift card", Decimal(13))
        furnishing.describe_product(product, GIFT_CARDS, "50 PLN")
        sources.replace(product, [sources.NewSource(WHOLESALER)])
    db.session.commit()


def buy(sku: str, fields: Mapping[str, str]) -> str:
    """Order a product from the sample buyer's wallet, and describe the purchase that served it."""
    request = ordering.OrderRequest([(sku, 1, fields)], address("buyer"), "wallet", channel="shop")
    order_id = ordering.place(history.new_event(), request).order_id
    history.wait_until(lambda: order_store.lock(order_id).status != "paid")
    db.session.commit()
    if not (made := fulfilment_lookup.of_order(order_id)):
        return "served from the shop's own stock"
    purchase = purchase_lists.find(made[-1].id)
    told = f"{purchase.name} from {purchase.connection}: {purchase.status}"
    if purchase.margin is None:
        return told
    return f"{told}, cost {formats.money(purchase.cost)}, margin {formats.money(purchase.margin)}"
