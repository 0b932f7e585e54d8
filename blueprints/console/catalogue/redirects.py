"""Lists the shop's redirects, and imports a sheet of them."""

from functools import partial

from flask import current_app, g, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException
from wtforms import FileField

from blueprints.pages import table_previews
from blueprints.pages.answers import done
from blueprints.pages.areas import OWNER, console
from blueprints.pages.lists import paged, query_arg
from blueprints.pages.visitors import signed_in
from services.catalogue import products, redirect_sheet
from services.catalogue import redirects as stored
from services.common.i18n import _, lazy
from services.common.phrases import Phrase
from services.events import activity
from services.tables.table_choices import Ambiguous


class RedirectSheet(table_previews.Upload):
    file = FileField(lazy("Sheet of redirects"), render_kw={"accept": table_previews.ACCEPT})


@console.page("/settings/redirects", OWNER, "GET POST", max_mib=2 * redirect_sheet.MAX_MIB)
def redirects() -> ResponseReturnValue:
    form = RedirectSheet.posted().limited_to(redirect_sheet.MAX_MIB, redirect_sheet.MAX_ROWS)
    if form.accepted():
        with form.refusals():
            return _import(form)
    page = paged(stored.search(query_arg("q")))
    return render_template("console/settings/redirects.html", form=form, page=page)


def _import(form: RedirectSheet) -> ResponseReturnValue:
    """Show a sheet's preview, or on confirmation apply exactly what was previewed."""
    if confirmed := request.form.get("confirmed"):
        products.lock_catalogue()
    plan = form.read(partial(redirect_sheet.plan, is_page=_is_page))
    preview = partial(
        render_template, "console/settings/redirect_preview.html", carried=form.carried
    )
    if isinstance(plan, Ambiguous):
        return preview(plan=None, reading=plan.reading, question=str(plan))
    if plan.faults:
        g.form_status = 422
    elif confirmed and not plan.changes:
        return done(_("These redirects are already in force."), url_for(".redirects"))
    elif confirmed == plan.digest():
        redirect_sheet.apply(plan)
        what = Phrase("Imported redirects. Changed: %(count)s.", count=len(plan.changes))
        activity.record(signed_in(), "settings.redirects", what)
        return done(_("The redirects are in force."), url_for(".redirects"))
    elif confirmed:
        g.form_status = 409
    return preview(plan=plan, reading=plan.reading, question=None)


def _is_page(path: str) -> bool:
    try:
        endpoint, _values = current_app.url_map.bind("").match(path)
    except HTTPException:
        return False
    return str(endpoint).startswith("storefront.")


@console.page("/settings/redirects/remove", OWNER, "POST")
def remove_redirect() -> ResponseReturnValue:
    if (old := request.form.get("old_address", "")) in stored.every():
        stored.save({old: None})
        what = Phrase("Removed the redirect of %(address)s.", address=old)
        activity.record(signed_in(), "settings.redirects", what)
    return done(_("The redirect is removed."), url_for(".redirects"))
