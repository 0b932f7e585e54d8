"""Takes an uploaded sheet of product or SMS prices, and previews what it would change."""

from collections.abc import Callable
from typing import Any

from flask import g, render_template, request
from flask.typing import ResponseReturnValue
from wtforms import FileField

from blueprints.pages import table_previews
from blueprints.pages.answers import done
from blueprints.pages.lists import Paged
from services.catalogue import price_import, products
from services.catalogue.price_changes import Item, Plan
from services.common.i18n import _, lazy
from services.tables.table_choices import Ambiguous, Choices

PREVIEW_ROWS = 200
FORM_MIB = 4 * price_import.MAX_MIB


class SheetForm(table_previews.Upload):
    file = FileField(lazy("Price sheet"), render_kw={"accept": table_previews.ACCEPT})


def import_sheet(
    read: Callable[[bytes, Choices], Plan[Item]],
    apply: Callable[[Plan[Item]], None],
    list_url: str,
    template: str,
    preview_template: str,
) -> ResponseReturnValue:
    """Take an upload, show its preview, and on confirmation apply exactly what was previewed."""
    form = SheetForm.posted().limited_to(price_import.MAX_MIB, price_import.MAX_ROWS)
    if form.accepted():
        with form.refusals():
            if confirmed := request.form.get("confirmed"):
                products.lock_catalogue()
            plan = form.read(read)
            if isinstance(plan, Ambiguous) or plan.faults:
                g.form_status = 422
                return render_template(template, form=form, refused=plan)
            if confirmed and not plan.changed:
                return done(_("These prices are already in force."), list_url)
            if confirmed == plan.digest():
                apply(plan)
                plan.saved_choices.remember(plan.reading)
                return done(_("The price sheet is applied."), list_url)
            return _preview(preview_template, plan, form.carried, is_outdated=bool(confirmed))
    return render_template(template, form=form, refused=None)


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
