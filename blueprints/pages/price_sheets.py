"""Takes an uploaded sheet of product or SMS prices, and previews what it would change.

The preview carries the file along, so nothing is kept until it is applied.
"""

import base64
from collections.abc import Callable
from typing import Any

from flask import g, render_template, request
from flask.typing import ResponseReturnValue
from wtforms import FileField

from blueprints.pages import forms, table_previews
from blueprints.pages.answers import done, refusal_text
from blueprints.pages.lists import Paged
from services.catalogue import price_import, products
from services.catalogue.price_changes import Item, Plan
from services.common import formats
from services.common.i18n import _, lazy
from services.common.refusals import Invalid
from services.tables.table_choices import Ambiguous, Choices

PREVIEW_ROWS = 200
FORM_MIB = 4 * price_import.MAX_MIB
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


class SheetForm(forms.Form):
    file = FileField(lazy("Price sheet"), render_kw={"accept": table_previews.ACCEPT})


def import_sheet(
    read: Callable[[bytes, Choices], Plan[Item]],
    apply: Callable[[Plan[Item]], None],
    list_url: str,
    template: str,
    preview_template: str,
) -> ResponseReturnValue:
    """Take an upload, show its preview, and on confirmation apply exactly what was previewed."""
    form = SheetForm.posted()
    form.file.description = _(
        "XLSX, XLS, ODS, CSV or TXT, up to %(mib)s MB and %(rows)s rows.",
        mib=price_import.MAX_MIB,
        rows=formats.number(price_import.MAX_ROWS),
    )
    shown: dict[str, object] = {"reading": None, "question": None, "faults": []}
    if form.accepted():
        with form.refusals():
            data, confirmed = forms.uploaded_or_carried(form.file), request.form.get("confirmed")
            if confirmed:
                products.lock_catalogue()
            carried = base64.b64encode(data).decode()
            try:
                plan = read(data, table_previews.posted_choices())
            except Ambiguous as question:
                g.form_status = 422
                shown |= {"reading": question.reading, "question": str(question)}
                return render_template(template, form=form, carried=carried, **shown)
            except Invalid as refusal:
                raise Invalid(refusal_text(refusal), field="file") from None
            if plan.faults:
                g.form_status = 422
                shown |= {"reading": plan.reading, "faults": plan.faults, "carried": carried}
            elif confirmed and not plan.changed:
                return done(_("These prices are already in force."), list_url)
            elif confirmed == plan.digest():
                apply(plan)
                plan.memory.remember(plan.reading)
                return done(_("The price sheet is applied."), list_url)
            else:
                return _preview(preview_template, plan, carried, is_outdated=bool(confirmed))
    return render_template(template, form=form, **shown)


def _preview(template: str, plan: Plan[Any], carried: str, *, is_outdated: bool) -> str:
    number = max(request.form.get("page", 1, type=int), 1)
    end = number * PREVIEW_ROWS
    if is_outdated:
        g.form_status = 409
    return render_template(
        template,
        plan=plan,
        page=Paged(plan.changed[end - PREVIEW_ROWS : end], number, len(plan.changed) > end),
        carried=carried,
        is_outdated=is_outdated,
    )
