"""Serves the sitemap and robots.txt, and describes pages for search engines and link previews."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import urlencode

from flask import Response, g, request, url_for
from markupsafe import escape

from blueprints.pages.areas import ANYONE, storefront
from models import Group
from services.catalogue import local_texts, offers, products, redirects, shelves
from services.common import money
from services.common.i18n import LANGUAGES
from services.content import free_pages
from services.orders import legal
from tenants import hosts
from tenants.scope import current_tenant

MAX_PRODUCT_URLS = 45_000
"""A sitemap may hold 50,000 addresses, and this leaves room for the other pages."""
_PRIVATE = ("/console/", "/account/", "/cart", "/checkout", "/orders/", "/api/", "/*?q=", "/*&q=")


@storefront.page("/robots.txt", ANYONE, always_open=True)
def robots() -> Response:
    rules = ["Disallow: /"]
    if current_tenant().live:
        rules = [*(f"Disallow: {path}" for path in _PRIVATE), "", f"Sitemap: {_home()}/sitemap.xml"]
    return Response("\n".join(["User-agent: *", *rules, ""]), mimetype="text/plain")


@storefront.page("/sitemap.xml", ANYONE)
def sitemap() -> Response:
    slugs, skus = shelves.addresses(MAX_PRODUCT_URLS)
    paths = [
        "/",
        *(url_for(".home", category=category) for category in shelves.categories()),
        *map(redirects.group_path, slugs),
        *map(redirects.product_path, skus),
        url_for(".contact"),
        *(url_for(".legal_page", name=kind) for kind in legal.for_the_reader()),
        *(url_for(".free_page", slug=slug) for slug in free_pages.overview()),
    ]
    # Escaped at once and with no template, since there are thousands. No path holds a line break.
    opening = f"<url><loc>{_home()}"
    entries = str(escape("\n".join(paths))).replace("\n", f"</loc></url>\n{opening}")
    return Response(
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n'
        f"{opening}{entries}</loc></url>\n</urlset>\n",
        mimetype="application/xml",
    )


def _home() -> str:
    """Return the shop's main address, whichever of its hosts was asked."""
    return hosts.home_url(current_tenant())


def page_url(language: str | None = None, **parameters: object) -> str:
    """Return this page's address at the shop's main host, with only these parameters."""
    given = {name: value for name, value in {**parameters, "lang": language}.items() if value}
    if "page_url" not in g:
        g.page_url = _home() + url_for(str(request.endpoint), **(request.view_args or {}))
    return f"{g.page_url}{'?' if given else ''}{urlencode(given)}"


def picture_url(image_id: str) -> str:
    return _home() + url_for("storefront.image", image_id=image_id)


def _asked_language() -> str | None:
    return language if (language := request.args.get("lang")) in LANGUAGES else None


@dataclass(frozen=True)
class About:
    """The texts of a group, or of a product with what it inherits, in the reader's language."""

    name: str
    brand: str | None
    category: str | None
    description: str | None
    instructions: str | None
    image_id: str | None

    @classmethod
    def of(cls, product: Any, group: Group | None) -> Self:
        def first(field: str) -> Any:
            texts = (local_texts.read(row, field) for row in (product, group) if row)
            return next(filter(None, texts), None)

        brand = local_texts.read(group, "name") if group else None
        name = products.full_name(first("name"), brand)
        instructions = local_texts.read(group, "instructions") if group else None
        return cls(
            name, brand, first("category"), first("description"), instructions, first("image_id")
        )


def product_data(about: About, offer: offers.Offer) -> dict[str, Any]:
    """Return a product's structured data, in schema.org's terms."""
    priced = {"@type": "Offer", "price": money.plain(offer.price)}
    return _product(about, priced, [offer]) | {"sku": offer.sku}


def group_data(about: About, shown: Sequence[offers.Offer]) -> dict[str, Any] | None:
    """Return a group's structured data, with the range of the prices that its page shows."""
    if not shown:
        return None
    prices = [offer.price for offer in shown if offer.stock] or [offer.price for offer in shown]
    priced = {
        "@type": "AggregateOffer",
        "lowPrice": money.plain(min(prices)),
        "highPrice": money.plain(max(prices)),
        "offerCount": len(prices),
    }
    return _product(about, priced, shown)


def _product(about: About, priced: dict[str, Any], shown: Sequence[offers.Offer]) -> dict[str, Any]:
    availability = "InStock" if any(offer.stock for offer in shown) else "OutOfStock"
    data = {
        "@context": "https://schema.org",
        "@type": "Product",
        "name": about.name,
        "description": about.description,
        "category": about.category,
        "brand": about.brand and {"@type": "Brand", "name": about.brand},
        "image": about.image_id and picture_url(about.image_id),
        "offers": priced
        | {
            "priceCurrency": current_tenant().currency,
            "availability": f"https://schema.org/{availability}",
            "url": page_url(_asked_language()),
        },
    }
    return {name: value for name, value in data.items() if value}


storefront.blueprint.add_app_template_global(page_url)
storefront.blueprint.add_app_template_global(picture_url)
storefront.blueprint.add_app_template_global(_asked_language, "asked_language")
