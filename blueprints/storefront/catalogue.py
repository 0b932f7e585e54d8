"""Serves the shop's list of products, and each product's page."""

from flask import abort, render_template

from blueprints.pages.areas import ANYONE, storefront
from blueprints.pages.lists import paged, query_arg
from blueprints.storefront import buyers
from services.catalogue import offers

PRODUCTS_ON_A_PAGE = 48


@storefront.page("/", ANYONE)
def home() -> str:
    wanted = offers.search_parameters(buyers.customer(), query_arg("category"), query_arg("q"))
    return render_template(
        "storefront/catalogue.html",
        page=paged(offers.SEARCH, PRODUCTS_ON_A_PAGE, **wanted),
        categories=offers.categories(),
        category=query_arg("category"),
        text=query_arg("q"),
    )


@storefront.page("/products/<sku>", ANYONE)
def product(sku: str) -> str:
    offer = offers.offers([sku], buyers.customer()).get(sku) or abort(404)
    return render_template("storefront/product.html", offer=offer)
