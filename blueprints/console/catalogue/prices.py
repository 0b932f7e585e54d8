"""Prices as a sheet. The preview carries the file along, so nothing is kept until it is applied."""

import base64
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from flask import Response, g, render_template, request, url_for
from flask.typing import ResponseReturnValue
from wtforms import FileField

from blueprints.pages import forms
from blueprints.pages.answers import done, download, said
from blueprints.pages.areas import OWNER, console
from blueprints.pages.lists import Paged
from blueprints.pages.visitors import signed_in
from services.catalogue import price_changes, price_export, price_history, price_import, products
from services.catalogue.price_changes import Item, Plan, ProductChanges
from services.common import formats
from services.common.i18n import _, lazy
from services.common.phrases import Phrase
from services.common.refusals import Invalid
from services.events import activity
from tenants.scope import current_tenant

PREVIEW_ROWS = 200
FORM_MIB = 4 * price_import.MAX_MIB
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


class SheetForm(forms.Form):
    file = FileField(lazy("Price sheet"), render_kw={"accept": ".xlsx,.csv,.tsv,.txt"})


@console.page("/products/prices.csv", OWNER)
def prices_csv() -> Response:
    return download(price_export.as_csv(), f"{current_tenant().slug}-prices.csv", "text/csv")


@console.page("/products/prices.xlsx", OWNER)
def prices_xlsx() -> Response:
    return download(price_export.as_xlsx(), f"{current_tenant().slug}-prices.xlsx", XLSX)


@console.page("/products/prices", OWNER, "GET POST", max_mib=FORM_MIB)
def prices() -> ResponseReturnValue:
    templates = "console/catalogue/prices.html", "console/catalogue/price_preview.html"
    return import_sheet(price_import.plan, _apply, url_for(".products"), *templates)


def import_sheet(
    read: Callable[[bytes], Plan[Item]],
    apply: Callable[[Plan[Item]], None],
    list_url: str,
    template: str,
    preview_template: str,
) -> ResponseReturnValue:
    """The upload, its preview, and the applying of just what was previewed."""
    form = SheetForm.posted()
    form.file.description = _(
        "XLSX, CSV or TXT, up to %(mib)s MB and %(rows)s rows.",
        mib=price_import.MAX_MIB,
        rows=formats.number(price_import.MAX_ROWS),
    )
    faults: list[str] = []
    if form.accepted():
        with form.refusals():
            data, confirmed = forms.uploaded_or_carried(form.file), request.form.get("confirmed")
            if confirmed:
                products.lock_catalogue()
            plan = _plan(read, data)
            if faults := plan.faults:
                g.form_status = 422
            elif confirmed and not plan.changed:
                return done(_("These prices are already in force."), list_url)
            elif confirmed == plan.digest():
                apply(plan)
                return done(_("The price sheet is applied."), list_url)
            else:
                return _preview(preview_template, plan, data, is_outdated=bool(confirmed))
    return render_template(template, form=form, faults=faults)


def _plan(read: Callable[[bytes], Plan[Item]], data: bytes) -> Plan[Item]:
    try:
        return read(data)
    except Invalid as refusal:
        raise Invalid(said(refusal), field="file") from None


def _preview(template: str, plan: Plan[Any], data: bytes, *, is_outdated: bool) -> str:
    number = max(request.form.get("page", 1, type=int), 1)
    end = number * PREVIEW_ROWS
    if is_outdated:
        g.form_status = 409
    return render_template(
        template,
        plan=plan,
        page=Paged(plan.changed[end - PREVIEW_ROWS : end], number, len(plan.changed) > end),
        carried=base64.b64encode(data).decode(),
        is_outdated=is_outdated,
    )


def _apply(plan: Plan[ProductChanges]) -> None:
    price_changes.apply(plan)
    for it in plan.changed:
        for change in it.changes:
            old, new = (
                one if isinstance(one, Decimal) else None for one in (change.old, change.new)
            )
            if tier := plan.tier_names.get(change.what):
                price_history.tier_price(signed_in(), it.sku, it.name, tier, new)
            elif old is not None and new is not None:
                price_history.list_price(signed_in(), it.sku, it.name, old, new)
    what = Phrase(
        "Imported a price sheet. Products changed: %(changed)s. Products added: %(added)s.",
        changed=len(plan.changed) - plan.added,
        added=plan.added,
    )
    activity.record(signed_in(), "prices.imported", what)
