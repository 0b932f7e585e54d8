"""Exports and imports the products' prices as a sheet."""

from decimal import Decimal

from flask import Response, url_for
from flask.typing import ResponseReturnValue

from blueprints.pages.answers import download
from blueprints.pages.areas import CATALOGUE, console
from blueprints.pages.price_sheets import FORM_MIB, import_sheet
from blueprints.pages.visitors import signed_in
from services.catalogue import price_changes, price_export, price_history, price_import
from services.catalogue.price_changes import Plan, ProductChanges
from services.common.phrases import Phrase
from services.events import activity
from services.tables.exports import XLSX_MIMETYPE
from tenants.scope import current_tenant


@console.page("/products/prices.csv", CATALOGUE)
def prices_csv() -> Response:
    return download(price_export.as_csv(), f"{current_tenant().slug}-prices.csv", "text/csv")


@console.page("/products/prices.xlsx", CATALOGUE)
def prices_xlsx() -> Response:
    return download(price_export.as_xlsx(), f"{current_tenant().slug}-prices.xlsx", XLSX_MIMETYPE)


@console.page("/products/prices", CATALOGUE, "GET POST", max_mib=FORM_MIB)
def prices() -> ResponseReturnValue:
    templates = "console/catalogue/prices.html", "console/catalogue/price_preview.html"
    return import_sheet(price_import.plan, _apply, url_for(".products"), *templates)


def _apply(plan: Plan[ProductChanges]) -> None:
    """Apply the sheet's changes, and record each new price and the import itself."""
    price_changes.apply(plan)
    for product in plan.changed:
        for change in product.changes:
            old, new = (
                value if isinstance(value, Decimal) else None for value in (change.old, change.new)
            )
            if tier := plan.tier_names.get(change.what):
                price_history.record_tier_price(signed_in(), product.sku, product.name, tier, new)
            elif old is not None and new is not None:
                price_history.record_list_price(signed_in(), product.sku, product.name, old, new)
    what = Phrase(
        "Imported a price sheet. Products changed: %(changed)s. Products added: %(added)s.",
        changed=len(plan.changed) - plan.added,
        added=plan.added,
    )
    activity.record(signed_in(), "prices.imported", what)
