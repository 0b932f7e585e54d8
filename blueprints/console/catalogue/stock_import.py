"""Serves the form that imports codes, and each import's page from preview to result."""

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


class ReadingOptions(forms.Form):
    """The choice of the sheet and the column that hold the codes."""

    sheet = SelectField(lazy("Sheet"))
    column = SelectField(lazy("Where the codes are"))


class Confirmation(forms.Form):
    reading = HiddenField()
    cost = _cost_field()


@console.page("/stock/import", OWNER, "GET POST", max_mib=50)
def import_codes() -> ResponseReturnValue:
    form = NewImport.posted(sku=lists.query_arg("sku"))
    return _begin_import(form) or _form_page(form)


@console.page("/stock/imports/<import_id>/replace", OWNER)
def replace_import(import_id: str) -> ResponseReturnValue:
    """Show the import form again, filled in as it was sent."""
    code_import = imports.get(import_id)
    if code_import.status in import_steps.CONFIRMED:
        return _redirect_to_import(import_id)
    sku = products.by_id(code_import.product_id).sku
    text = "" if code_import.file_name else import_steps.file_of(code_import).decode()
    return _form_page(
        NewImport(
            sku=sku,
            codes=text,
            cost=code_import.cost,
            whole_lines=code_import.whole_lines,
            replaces=code_import.id,
        )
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


def _begin_import(form: NewImport) -> ResponseReturnValue | None:
    """Begin an import and redirect to it, or return None if the form has to be shown."""
    if not form.accepted():
        return None
    with form.refusals():
        if (product := products.find(storable(form.sku.data or ""))) is None:
            raise Invalid(_("Choose the product that these codes are for."), field="sku")
        data, file_name = _content(form)
        if form.replaces.data:
            imports.discard(storable(form.replaces.data))
        try:
            code_import = imports.begin(
                form_event_id(),
                product,
                data,
                file_name,
                cost=form.cost.data,
                whole_lines=form.whole_lines.data,
            )
        except Invalid as refusal:
            raise Invalid(str(refusal), field="file" if file_name else "codes") from None
        preview = import_steps.preview_of(code_import)
        # Pasted text is fixed in this form, unless a choice on the next page can fix it.
        if file_name is None and preview.refusal and not preview.asks_for_a_choice:
            raise Invalid(preview.refusal, field="codes")
        return _redirect_to_import(code_import.id)
    return None


def _content(form: NewImport) -> tuple[bytes, str | None]:
    """Return the pasted or uploaded bytes, and the file's name if there is a file."""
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
    code_import = imports.get(import_id)
    if code_import.status in import_steps.UNDER_WAY:
        return _page("progress", code_import)
    if "HX-Request" in request.headers:  # The progress bar's poll must reload the page.
        return Response(status=204, headers={"HX-Refresh": "true"})
    if code_import.status == "added":
        return _page("result", code_import, batch=batches.find(code_import.batch_id) or abort(404))
    return _preview_page(code_import)


def _page(name: str, code_import: Import, **more: object) -> str:
    preview = import_steps.preview_of(code_import)
    return render_template(
        f"console/stock/{name}.html",
        code_import=code_import,
        product=products.by_id(code_import.product_id),
        preview=preview,
        **more,
    )


def _preview_page(
    code_import: Import,
    reading: ReadingOptions | None = None,
    confirmation: Confirmation | None = None,
) -> str:
    return _page(
        "preview",
        code_import,
        reading=reading or _with_choices(ReadingOptions(), code_import),
        confirmation=confirmation
        or Confirmation(reading=code_import.reading, cost=code_import.cost),
    )


@console.page("/stock/imports/<import_id>/read", OWNER, "POST")
def reread_import(import_id: str) -> ResponseReturnValue:
    code_import = imports.get(import_id, lock=True)
    if code_import.status in ("ready", "refused"):
        form = _with_choices(ReadingOptions.posted(), code_import)
        if not form.accepted():
            return _preview_page(code_import, reading=form)
        column = form.data.get("column") or ""
        imports.read_again(
            code_import,
            sheet=form.data.get("sheet") or None,
            column=int(column) if column.isdecimal() else None,
            whole_lines=column == WHOLE_LINES,
        )
    return _redirect_to_import(import_id)


def _with_choices(form: ReadingOptions, code_import: Import) -> ReadingOptions:
    """Give the form this file's sheets and columns, and remove a field that has no choice."""
    preview = import_steps.preview_of(code_import)
    if not form.column.raw_data:
        by_lines = code_import.whole_lines and preview.is_text
        form.column.data = WHOLE_LINES if by_lines else str(code_import.code_column or "")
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
    code_import = imports.get(import_id, lock=True)
    if code_import.status in import_steps.CONFIRMED:
        return _redirect_to_import(import_id)
    form = Confirmation.posted()
    if code_import.status != "ready" or form.reading.data != str(code_import.reading):
        why = _("The preview has changed since you saw it. Check it, and confirm again.")
        return not_done(why, url_for(".stock_import", import_id=import_id))
    if not form.accepted():
        return _preview_page(code_import, confirmation=form)
    product, count = (
        products.by_id(code_import.product_id),
        imports.confirm(code_import, form.cost.data),
    )
    what = Phrase(
        "Confirmed an import for %(product)s. New codes in it: %(count)s.",
        product=product.name,
        count=count,
    )
    activity.record(signed_in(), "codes.imported", what, product.sku)
    return _redirect_to_import(import_id)


@console.page("/stock/imports/<import_id>/discard", OWNER, "POST")
def discard_import(import_id: str) -> ResponseReturnValue:
    imports.get(import_id)
    if imports.discard(import_id):
        return done(_("The import is discarded. Nothing was added."), url_for(".stock"))
    why = _("This import was already confirmed. Its batch can be withdrawn once it is added.")
    return not_done(why, url_for(".stock_import", import_id=import_id))


def _redirect_to_import(import_id: str) -> ResponseReturnValue:
    return done(None, url_for(".stock_import", import_id=import_id))
