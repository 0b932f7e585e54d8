"""Takes an uploaded sheet of product or SMS prices, and previews what it would change.

The preview carries the file along, so nothing is kept until it is applied.
"""

import base64
from collections.abc import Callable
from typing import Any

from flask import g, render_template, request
from flask.typing import ResponseReturnValue
from wtforms import FileField

from blueprints.pages import forms
from blueprints.pages.answers import done, refusal_text
from blueprints.pages.lists import Paged
from services.catalogue import price_import, products
from services.catalogue.price_changes import Item, Plan
from services.common import formats
from services.common.i18n import _, lazy
from services.common.refusals import Invalid

PREVIEW_ROWS = 200
FORM_MIB = 4 * price_import.MAX_MIB
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


class SheetForm(forms.Form):
    file = FileField(lazy("Price sheet"), render_kw={"accept": ".xlsx,.csv,.tsv,.txt"})


def import_sheet(
    read: Callable[[bytes], Plan[Item]],
    apply: Callable[[Plan[Item]], None],
    list_url: str,
    template: str,
    preview_template: str,
) -> ResponseReturnValue:
    """Take an upload, show its preview, and on confirmation apply exactly what was previewed."""
    form = SheetForm.posted()
    form.file.description = _(
        "XLSX, CSV or TXT, up to %(mib)s MB and %(rows)s rows.",
        mib=price_import.MAX_MIB,
        rows=formats.number(price_import.MAX_ROWS),
    )
    errors: list[str] = []
    if form.accepted():
        with form.refusals():
            data, confirmed = forms.uploaded_or_carried(form.file), request.form.get("confirmed")
            if confirmed:
                products.lock_catalogue()
            plan = _plan(read, data)
            if errors := plan.faults:
                g.form_status = 422
            elif confirmed and not plan.changed:
                return done(_("These prices are already in force."), list_url)
            elif confirmed == plan.digest():
                apply(plan)
                return done(_("The price sheet is applied."), list_url)
            else:
                return _preview(preview_template, plan, data, is_outdated=bool(confirmed))
    return render_template(template, form=form, faults=errors)


def _plan(read: Callable[[bytes], Plan[Item]], data: bytes) -> Plan[Item]:
    try:
        return read(data)
    except Invalid as refusal:
        raise Invalid(refusal_text(refusal), field="file") from None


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
