"""Importing codes: the form, and then the import's own page from preview to result."""

from pathlib import PureWindowsPath

from flask import Response, abort, render_template, request, url_for
from flask.typing import ResponseReturnValue
from wtforms import BooleanField, FileField, HiddenField, SelectField, TextAreaField

from blueprints.pages import forms, lists
from blueprints.pages.answers import done, not_done
from blueprints.pages.areas import OWNER, console
from blueprints.pages.visitors import form_event_id, signed_in
from models import Import
from providers.fields import storable
from services.catalogue import products
from services.common.i18n import _, lazy
from services.common.phrases import Phrase
from services.common.refusals import Invalid
from services.events import activity
from services.stock import batches, import_steps, imports
from services.tables import sheets

WHOLE_LINES = "lines"


def _cost_field() -> forms.Money:
    return forms.Money(
        lazy("Cost of one code"),
        required=False,
        hint=lazy("For codes that have no cost of their own. Your margin is worked out from it."),
    )


class NewImport(forms.Form):
    sku = SelectField(lazy("Product"), validate_choice=False)
    # Not trimmed: without its empty lines and leading tabs, rows and columns would be miscounted.
    codes = TextAreaField(
        lazy("Paste the codes"),
        description=lazy("One code a line, or cells copied from a spreadsheet."),
    )
    file = FileField(
        lazy("Or choose a file"),
        description=lazy("TXT, CSV or XLSX, up to 50 MB and 1,000,000 rows."),
    )
    whole_lines = BooleanField(lazy("Each whole line is one code, whatever it looks like"))
    cost = _cost_field()
    replaces = HiddenField()


class Reading(forms.Form):
    sheet = SelectField(lazy("Sheet"))
    column = SelectField(lazy("Where the codes are"))


class Confirmation(forms.Form):
    reading = HiddenField()
    cost = _cost_field()


@console.page("/stock/import", OWNER, "GET POST", max_mib=50)
def import_codes() -> ResponseReturnValue:
    form = NewImport.posted(sku=lists.asked("sku"))
    return _begun(form) or _form_page(form)


@console.page("/stock/imports/<import_id>/replace", OWNER)
def replace_import(import_id: str) -> ResponseReturnValue:
    """The form again, as it was sent."""
    it = imports.get(import_id)
    if it.status in import_steps.CONFIRMED:
        return _to(import_id)
    sku = products.by_id(it.product_id).sku
    text = "" if it.file_name else import_steps.file_of(it).decode()
    return _form_page(
        NewImport(sku=sku, codes=text, cost=it.cost, whole_lines=it.whole_lines, replaces=it.id)
    )


def _form_page(form: NewImport) -> str:
    choices = {sku: f"{name} ({sku})" for sku, name in products.names_by_sku().items()}
    form.sku.choices = {"": _("Choose a product")} | choices if len(choices) > 1 else choices
    return render_template(
        "console/stock/import.html",
        form=form,
        max_bytes=sheets.MAX_BYTES,
        unfinished=imports.unfinished(),
    )


def _begun(form: NewImport) -> ResponseReturnValue | None:
    if not form.accepted():
        return None
    with form.refusals():
        if (product := products.find(storable(form.sku.data or ""))) is None:
            raise Invalid(_("Choose the product that these codes are for."), field="sku")
        data, file_name = _content(form)
        if form.replaces.data:
            imports.discard(storable(form.replaces.data))
        try:
            it = imports.begin(
                form_event_id(),
                product,
                data,
                file_name,
                cost=form.cost.data,
                whole_lines=form.whole_lines.data,
            )
        except Invalid as refusal:
            raise Invalid(str(refusal), field="file" if file_name else "codes") from None
        preview = import_steps.preview_of(it)
        # A paste is put right where it was typed, unless a choice on the next page can do it.
        if file_name is None and preview.refusal and not preview.asks_for_a_choice:
            raise Invalid(preview.refusal, field="codes")
        return _to(it.id)
    return None


def _content(form: NewImport) -> tuple[bytes, str | None]:
    file, text = forms.uploaded(form.file), storable(form.codes.data or "")
    if file is None and text.strip():
        return text.encode(), None
    if file is None:
        raise Invalid(_("Paste some codes, or choose a file."), field="codes")
    if text.strip():
        raise Invalid(_("Paste codes or choose a file, not both."), field="file")
    name = storable(request.files["file"].filename or "")
    return file, (PureWindowsPath(name).name or name)[-200:]


@console.page("/stock/imports/<import_id>", OWNER)
def stock_import(import_id: str) -> ResponseReturnValue:
    it = imports.get(import_id)
    if it.status in import_steps.UNDER_WAY:
        return _page("progress", it)
    if "HX-Request" in request.headers:  # The progress bar is asking.
        return Response(status=204, headers={"HX-Refresh": "true"})
    if it.status == "added":
        return _page("result", it, batch=batches.find(it.batch_id) or abort(404))
    return _preview_page(it)


def _page(name: str, it: Import, **more: object) -> str:
    preview = import_steps.preview_of(it)
    return render_template(
        f"console/stock/{name}.html",
        it=it,
        product=products.by_id(it.product_id),
        preview=preview,
        **more,
    )


def _preview_page(
    it: Import, reading: Reading | None = None, confirmation: Confirmation | None = None
) -> str:
    return _page(
        "preview",
        it,
        reading=reading or _with_choices(Reading(), it),
        confirmation=confirmation or Confirmation(reading=it.reading, cost=it.cost),
    )


@console.page("/stock/imports/<import_id>/read", OWNER, "POST")
def reread_import(import_id: str) -> ResponseReturnValue:
    it = imports.get(import_id, lock=True)
    if it.status in ("ready", "refused"):
        form = _with_choices(Reading.posted(), it)
        if not form.accepted():
            return _preview_page(it, reading=form)
        column = form.data.get("column") or ""
        imports.read_again(
            it,
            sheet=form.data.get("sheet") or None,
            column=int(column) if column.isdecimal() else None,
            whole_lines=column == WHOLE_LINES,
        )
    return _to(import_id)


def _with_choices(form: Reading, it: Import) -> Reading:
    """Only those that this file leaves."""
    preview = import_steps.preview_of(it)
    if not form.column.raw_data:
        by_lines = it.whole_lines and preview.is_text
        form.column.data = WHOLE_LINES if by_lines else str(it.code_column or "")
    if not form.sheet.raw_data:
        form.sheet.data = preview.sheet or ""
    unchosen = {"": _("Choose a sheet")} if preview.sheet is None else {}
    form.sheet.choices = unchosen | {name: name for name in preview.sheets}
    if len(preview.sheets) < 2:
        del form["sheet"]
    form.column.choices = {
        "": _("Find the column for me"),
        **{
            str(number): _("Column %(number)s: %(cells)s", number=number, cells=", ".join(cells))
            for number, cells in enumerate(preview.columns, start=1)
            if cells
        },
        **({WHOLE_LINES: _("Each whole line is one code")} if preview.is_text else {}),
    }
    if len(form.column.choices) == 1:
        del form["column"]
    return form


@console.page("/stock/imports/<import_id>/confirm", OWNER, "POST")
def confirm_import(import_id: str) -> ResponseReturnValue:
    it = imports.get(import_id, lock=True)
    if it.status in import_steps.CONFIRMED:
        return _to(import_id)
    form = Confirmation.posted()
    if it.status != "ready" or form.reading.data != str(it.reading):
        why = _("The preview has changed since you saw it. Check it, and confirm again.")
        return not_done(why, url_for(".stock_import", import_id=import_id))
    if not form.accepted():
        return _preview_page(it, confirmation=form)
    product, count = products.by_id(it.product_id), imports.confirm(it, form.cost.data)
    what = Phrase(
        "Confirmed an import for %(product)s. New codes in it: %(count)s.",
        product=product.name,
        count=count,
    )
    activity.record(signed_in(), "codes.imported", what, product.sku)
    return _to(import_id)


@console.page("/stock/imports/<import_id>/discard", OWNER, "POST")
def discard_import(import_id: str) -> ResponseReturnValue:
    imports.get(import_id)
    if imports.discard(import_id):
        return done(_("The import is discarded. Nothing was added."), url_for(".stock"))
    why = _("This import was already confirmed. Its batch can be withdrawn once it is added.")
    return not_done(why, url_for(".stock_import", import_id=import_id))


def _to(import_id: str) -> ResponseReturnValue:
    return done(None, url_for(".stock_import", import_id=import_id))
