"""Uploads a provider's statement, and shows how it compares with the ledger and the codes."""

from typing import Any

from flask import Response, g, render_template, request, url_for
from flask.typing import ResponseReturnValue
from wtforms import FileField, SelectField

from blueprints.files import streamed
from blueprints.pages import forms, table_previews
from blueprints.pages.answers import done, refusal_shown_at, refusal_text
from blueprints.pages.areas import FINANCE, console
from blueprints.pages.lists import paged, query_arg
from blueprints.pages.visitors import signed_in
from models import Statement, db
from providers.fields import storable
from services.common import formats, shop_settings
from services.common.i18n import _, lazy
from services.common.refusals import Invalid
from services.connections import connection_store
from services.reconciliation import statement_files, statement_results, statement_store
from services.reconciliation import statements as service
from services.tables import table_reader
from services.tables.table_choices import Ambiguous, Choices, Reading

MAX_MB = table_reader.MAX_BYTES // 10**6


class Upload(forms.Form):
    connection = SelectField(lazy("Connection"))
    file = FileField(lazy("Provider's statement"), render_kw={"accept": table_previews.ACCEPT})


class PeriodForm(forms.Form):
    first_day = forms.Day(lazy("First day"), required=False)
    last_day = forms.Day(lazy("Last day"), required=False)
    time_zone = SelectField(lazy("Time zone of the file"))
    units = SelectField(lazy("Amounts are written"))


def _page_of(statement_id: str) -> str:
    return url_for(".statement", statement_id=statement_id)


@console.page("/statements", FINANCE, "GET POST", max_mib=MAX_MB)
def statements() -> ResponseReturnValue:
    choices = {connection.name: connection for connection in connection_store.taking_payments()}
    form = Upload.posted()
    form.connection.choices = {name: name for name in choices}
    form.file.description = _(
        "XLSX, XLS, ODS, CSV or TXT, up to %(mib)s MB and %(rows)s rows.",
        mib=MAX_MB,
        rows=formats.number(statement_files.MAX_ROWS),
    )
    if form.accepted():
        with form.refusals():
            if not (data := forms.uploaded(form.file)):
                raise Invalid(_("Choose a file that is not empty."), field="file")
            name = storable(request.files["file"].filename or "")[:200]
            try:
                kept = service.upload(signed_in(), choices[form.connection.data], name, data)
            except Invalid as refusal:
                raise Invalid(refusal_text(refusal), field="file") from None
            return done(None, _page_of(kept.id))
    return render_template(
        "console/statements/list.html", page=paged(statement_store.NEWEST), form=form
    )


@console.page("/statements/<statement_id>", FINANCE, "GET POST")
def statement(statement_id: str) -> ResponseReturnValue:
    found = service.get(statement_id, lock=request.method == "POST")
    preview, question = service.preview(found)
    form = _period_form(found, preview.choices if preview else Choices())
    if preview and request.method == "POST":
        preview, question = _as_posted(preview), None
    if form.accepted():
        with form.refusals():
            try:
                service.read_as(found, _choices(form), form.first_day.data, form.last_day.data)
                return done(None, _page_of(statement_id))
            except Ambiguous as asked:
                db.session.rollback()
                g.form_status, preview, question = 422, asked.reading, str(asked)
                if asked.meaning == "moment":
                    name = "last_day" if form.first_day.data else "first_day"
                    form.refuse(_("The file gives no dates, so fill this in."), name)
                    question = None
    return render_template(
        "console/statements/statement.html",
        statement=found,
        preview=preview,
        question=question,
        form=form,
        reading=found.reading and service.Reading.model_validate(found.reading),
        **(_result(statement_id) if found.reading else {}),
    )


def _result(statement_id: str) -> dict[str, Any]:
    sums = statement_results.sums(statement_id)
    counts = {verdict: sums[verdict].lines for verdict in statement_results.VERDICTS}
    counts["codes"] = sums["compared"].alarms
    if (tab := query_arg("show")) not in counts:
        pressing = ("missing_here", "missing_there", "differs", "unreadable", "codes")
        tab = next((name for name in pressing if counts[name]), "matched")
    if tab == "codes":
        page = paged(statement_results.WITH_ALARM, id=statement_id)
    else:
        page = paged(statement_results.WITH_VERDICT, id=statement_id, verdict=tab)
    return {"sums": sums, "counts": counts, "tab": tab, "page": page, "words": statement_results}


def _period_form(found: Statement, choices: Choices) -> PeriodForm:
    form = PeriodForm.posted(first_day=found.first_day, last_day=found.last_day, **choices.own)
    form.time_zone.choices = {"": _("Find it out")} | shop_settings.time_zones()
    form.units.choices = {
        "": _("Find it out"),
        "main": _("In full: 12.50"),
        "minor": _("In minor units: 1250"),
    }
    return form


def _as_posted(preview: Reading) -> Reading:
    """Return the preview with the posted choices in it, so that a refused form keeps them."""
    posted = table_previews.posted_choices()
    meanings = {at: meaning for meaning, at in posted.positions.items()}
    columns = [c.model_copy(update={"meaning": meanings.get(c.position)}) for c in preview.columns]
    return preview.model_copy(update={"choices": posted, "columns": columns})


def _choices(form: PeriodForm) -> Choices:
    """Return the posted choices, or refuse a period that cannot be meant."""
    first_day, last_day = form.first_day.data, form.last_day.data
    for name in ("first_day", "last_day"):
        if form[name].data and not 2000 <= form[name].data.year < 2200:
            raise Invalid(_("Check the year."), field=name)
    if first_day and last_day and last_day < first_day:
        raise Invalid(_("The last day is before the first."), field="last_day")
    own = {field.name: field.data for field in (form.time_zone, form.units) if field.data}
    return table_previews.posted_choices().model_copy(update={"own": own})


@console.page("/statements/<statement_id>/check", FINANCE, "POST")
def check_statement(statement_id: str) -> ResponseReturnValue:
    with refusal_shown_at(_page_of(statement_id)):
        service.check(service.get(statement_id, lock=True))
    return done(_("Checked again, against the ledger as it is now."), _page_of(statement_id))


@console.page("/statements/<statement_id>/delete", FINANCE, "POST")
def delete_statement(statement_id: str) -> ResponseReturnValue:
    service.remove(signed_in(), service.get(statement_id, lock=True))
    return done(_("The statement was deleted."), url_for(".statements"))


@console.page("/statements/<statement_id>/result.csv", FINANCE)
def statement_csv(statement_id: str) -> Response:
    name = f"reconciliation-{service.get(statement_id).connection}.csv"
    return streamed(statement_results.as_csv(statement_id), name)
