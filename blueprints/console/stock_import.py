"""Importing codes: the form, and then the import's own page from preview to result."""

from pathlib import PureWindowsPath

from flask import Response, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select
from wtforms import BooleanField, FileField, HiddenField, SelectField

from blueprints.pages import forms, lists
from blueprints.pages.answers import done, not_done
from blueprints.pages.areas import OWNER, console
from blueprints.pages.visitors import form_event_id, signed_in
from models import Batch, Import, Product, db
from providers.fields import storable
from services import activity, import_steps, imports, sheets
from services.import_previews import Preview
from services.phrases import Phrase
from services.refusals import Conflict, Invalid
from services.words import _, lazy

WHOLE_LINES = "lines"


class Paste(forms.Text):
    def tidied(self, text: str) -> str:
        """Empty lines and leading tabs stay, or rows and columns would be miscounted."""
        return storable(text) if text.strip() else ""


def _cost_field() -> forms.Money:
    return forms.Money(
        lazy("Cost of one code"),
        required=False,
        hint=lazy("For codes that have no cost of their own. Your margin is worked out from it."),
    )


class NewImport(forms.Form):
    sku = SelectField(lazy("Product"), validate_choice=False)
    codes = Paste(
        lazy("Paste the codes"),
        required=False,
        longest=sheets.MAX_BYTES,
        hint=lazy("One code a line, or cells copied from a spreadsheet."),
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
    cost = _cost_field()


@console.page("/stock/import", OWNER, "GET POST", max_mib=50)
def import_codes() -> ResponseReturnValue:
    form = NewImport.posted(sku=lists.asked("sku"))
    return _begun(form) or _form_page(form)


@console.page("/stock/imports/<import_id>/text", OWNER)
def edit_paste(import_id: str) -> ResponseReturnValue:
    it = imports.get(import_id)
    if it.file_name is not None or it.status in ("adding", "added"):
        return _to(import_id)
    sku, text = _product(it).sku, import_steps.file_of(it).decode()
    return _form_page(
        NewImport(sku=sku, codes=text, cost=it.cost, whole_lines=it.whole_lines, replaces=it.id)
    )


def _form_page(form: NewImport) -> str:
    names = db.session.execute(select(Product.sku, Product.name).order_by(Product.search_text))
    choices = [(sku, f"{name} ({sku})") for sku, name in names]
    form.sku.choices = [("", _("Choose a product")), *choices] if len(choices) > 1 else choices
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
        chosen = select(Product).filter_by(sku=storable(form.sku.data or ""))
        if (product := db.session.scalar(chosen)) is None:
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
    file = forms.uploaded(form.file)
    if file is None and form.codes.data:
        return form.codes.data.encode(), None
    if file is None:
        raise Invalid(_("Paste some codes, or choose a file."), field="codes")
    if form.codes.data:
        raise Invalid(_("Paste codes or choose a file, not both."), field="file")
    name = storable(request.files["file"].filename or "")
    return file, (PureWindowsPath(name).name or name)[-200:]


@console.page("/stock/imports/<import_id>", OWNER, "GET POST")
def stock_import(import_id: str) -> ResponseReturnValue:
    it = imports.get(import_id, lock=request.method == "POST")
    if "HX-Request" in request.headers and it.status not in import_steps.UNDER_WAY:
        return Response(status=204, headers={"HX-Refresh": "true"})
    preview = import_steps.preview_of(it)
    page = {"it": it, "product": _product(it), "preview": preview}
    if it.status not in ("ready", "refused") and request.method == "POST":
        return _to(import_id)
    if it.status in import_steps.UNDER_WAY:
        return render_template("console/stock/progress.html", **page)
    if it.status == "added":
        batch = lists.one(select(Batch).filter_by(id=it.batch_id))
        return render_template("console/stock/result.html", batch=batch, **page)

    form = _reading_form(it, preview)
    if form.accepted():
        column = form.data.get("column") or ""
        imports.read_again(
            it,
            sheet=form.data.get("sheet") or None,
            column=int(column) if column.isdecimal() else None,
            whole_lines=column == WHOLE_LINES,
            cost=form.cost.data,
        )
        return _to(import_id)
    return render_template("console/stock/preview.html", form=form, **page)


def _reading_form(it: Import, preview: Preview) -> Reading:
    """With only the choices that this file leaves."""
    column = WHOLE_LINES if it.whole_lines and preview.is_text else str(it.code_column or "")
    form = Reading.posted(sheet=preview.sheet or "", column=column, cost=it.cost)
    unchosen = [("", _("Choose a sheet"))] if preview.sheet is None else []
    form.sheet.choices = [*unchosen, *((name, name) for name in preview.sheets)]
    if len(preview.sheets) < 2:
        del form["sheet"]
    form.column.choices = [
        ("", _("Find the column for me")),
        *(
            (str(number), _("Column %(number)s: %(cells)s", number=number, cells=", ".join(cells)))
            for number, cells in enumerate(preview.columns, start=1)
            if cells
        ),
        *([(WHOLE_LINES, _("Each whole line is one code"))] if preview.is_text else []),
    ]
    if len(form.column.choices) == 1:
        del form["column"]
    return form


@console.page("/stock/imports/<import_id>/confirm", OWNER, "POST")
def confirm_import(import_id: str) -> ResponseReturnValue:
    it = imports.get(import_id, lock=True)
    found = import_steps.preview_of(it).found
    try:
        is_first = imports.confirm(it, request.form.get("reading", type=int))
    except Conflict as refusal:
        return not_done(str(refusal), url_for(".stock_import", import_id=import_id))
    if is_first and found:
        what = Phrase(
            "Confirmed an import for %(product)s. New codes in it: %(count)s.",
            product=_product(it).name,
            count=found.added,
        )
        activity.record(signed_in(), "codes.imported", what, _product(it).sku)
    return _to(import_id)


@console.page("/stock/imports/<import_id>/discard", OWNER, "POST")
def discard_import(import_id: str) -> ResponseReturnValue:
    imports.get(import_id)
    if imports.discard(import_id):
        return done(_("The import is discarded. Nothing was added."), url_for(".stock"))
    why = _("This import was already confirmed. Its batch can be withdrawn once it is added.")
    return not_done(why, url_for(".stock_import", import_id=import_id))


def _product(it: Import) -> Product:
    return lists.one(select(Product).filter_by(id=it.product_id))


def _to(import_id: str) -> ResponseReturnValue:
    return done(None, url_for(".stock_import", import_id=import_id))
