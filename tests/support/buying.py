"""Buying in the storefront."""

from tests.support.shop import ANNA
from tests.support.waiting import eventually


def fill_cart(visitor, quantity=1, sku="card"):
    return visitor.get(f"/products/{sku}").submit("Add to cart", quantity=quantity)


def check_out(visitor, quantity=1, pay_with="pay", email=ANNA, **more):
    cart = fill_cart(visitor, quantity)
    as_guest = {"email": email} if cart.tree.xpath("//*[@name='email']") else {}
    return cart.submit("Pay", pay_with=pay_with, **as_guest, **more)


def order_id(page):
    found = page.path.rpartition("/")[2]
    assert found.startswith("ord_"), page
    return found


def wait_for_text(page, words):
    return eventually(lambda: words in (again := page.visitor.get(page.url)) and again)


def bought(shop, visitor, quantity=1, **options):
    """The page of a delivered order."""
    page = check_out(visitor, quantity, **options)
    placed_id = order_id(page)
    shop.settled(shop.pay(f"tx-{placed_id}", shop.order(placed_id)["total"], order=placed_id))
    return visitor.get(page.url)


def publish_terms(owner, text="Sample terms."):
    assert "Saved" in owner.get("/console/settings/legal").submit("Publish", text=text)
