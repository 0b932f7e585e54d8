"""Serves the front page, and the page of each group and product."""

from collections.abc import Sequence
from dataclasses import dataclass

from flask import abort, g, redirect, render_template, request
from flask.typing import ResponseReturnValue

from blueprints.pages.areas import ANYONE, storefront
from blueprints.pages.lists import Paged, paged, query_arg, sliced
from blueprints.storefront import buyers, search_engines
from services.catalogue import groups, local_texts, offers, products, redirects, shelves
from services.sms import sms_price_lists

PRODUCTS_ON_A_PAGE = 24
GROUPS_ON_A_PAGE = 60
DENOMINATIONS_ON_A_PAGE = 60
SIBLINGS_SHOWN = 12


@dataclass(frozen=True)
class Shelf:
    """One page of groups, and the same page of products."""

    groups: Paged
    products: Paged

    def __bool__(self) -> bool:
        return bool(self.groups.rows or self.products.rows)

    @property
    def number(self) -> int:
        return self.groups.number

    @property
    def has_next(self) -> bool:
        return self.groups.has_next or self.products.has_next


@storefront.page("/", ANYONE)
def home() -> ResponseReturnValue:
    # An earlier shop may have served all its pages from here, as in `/?product=12`.
    query = request.query_string.decode(errors="replace")
    if query and (moved := redirects.find("/", query)):
        return redirect(moved, 301)
    category, text, categories = query_arg("category"), query_arg("q"), shelves.categories()
    words = meant = shelves.words_of(text)
    tiles = shelves.tiles(category, ranks=not words)
    shelf = _shelf(words, category, tiles)
    if words and not shelf:
        meant = shelves.respelt(words, [*(tile.search_text for tile in tiles), *categories])
        shelf = shelf if meant == words else _shelf(meant, category, tiles)
    if not (shelf or categories or tiles) and sms_price_lists.is_all_that_is_sold():
        prices = sms_price_lists.for_customer(buyers.customer(), text)
        return render_template(
            "storefront/sms_front.html",
            page=sliced([price for price in prices if price.direction == "out"]),
            url=buyers.this_shop_url(),
        )
    page = render_template(
        "storefront/catalogue.html",
        shelf=shelf,
        offers=shelves.priced(shelf.products.rows, buyers.customer()),
        categories=categories,
        category=category,
        text=text,
        meant=" ".join(meant) if shelf and meant != words else None,
    )
    is_missing = not (shelf or words) and (category or shelf.number > 1)
    return page, 404 if is_missing else 200


def _shelf(words: Sequence[str], category: str, tiles: Sequence[shelves.Tile]) -> Shelf:
    """Return the groups and products that have these words. Without words, a group's products
    stand only on its own page.
    """
    sql, parameters = (
        shelves.search(words, category, tiles)
        if words
        else (shelves.UNGROUPED, {"category": category})
    )
    return Shelf(
        sliced(shelves.having(words, tiles), GROUPS_ON_A_PAGE),
        paged(sql, PRODUCTS_ON_A_PAGE, **parameters),
    )


@storefront.page("/shop/<slug>", ANYONE)
def group(slug: str) -> str:
    found = groups.find(slug.lower()) or abort(404)
    variant = shelves.variant(found, query_arg("region"), request.args.get("form", 0, type=int))
    sql, parameters = shelves.denominations(variant.ids, buyers.customer())
    page = paged(sql, DENOMINATIONS_ON_A_PAGE, **parameters)
    if page.number > 1 and not page.rows:
        abort(404)
    about = search_engines.About.of(None, found)
    return render_template(
        "storefront/group.html",
        group=found,
        about=about,
        variant=variant,
        page=page,
        data=search_engines.group_data(about, page.rows),
    )


@storefront.page("/products/<sku>", ANYONE)
def product(sku: str) -> str:
    customer = buyers.customer()
    offer = offers.offers([sku], customer).get(sku) or abort(404)
    found = products.texts(offer.id)
    its_group = groups.with_id(found.group_id)
    about = search_engines.About.of(found, its_group)
    return render_template(
        "storefront/product.html",
        offer=offer,
        group=its_group,
        about=about,
        siblings=shelves.priced(shelves.siblings(found, SIBLINGS_SHOWN), customer),
        data=search_engines.product_data(about, offer),
    )


@storefront.blueprint.app_template_global()
def category_name(category: str) -> str:
    return local_texts.label(g.shop, "category", category)


@storefront.blueprint.app_template_global()
def region_name(region: str) -> str:
    return local_texts.label(g.shop, "region", region)


storefront.blueprint.add_app_template_global(local_texts.read, "local")
storefront.blueprint.add_app_template_global(redirects.product_path)
