"""Uploads and previews a bank statement, and credits its transfers.

The preview carries the file along, so no file is stored.
"""

import base64
import re
from decimal import Decimal
from typing import cast

from flask import flash, g, render_template, request, url_for
from flask.typing import ResponseReturnValue
from wtforms import FileField, SelectField

from blueprints.pages import forms
from blueprints.pages.answers import done, refusal_text
from blueprints.pages.areas import FINANCE, console
from blueprints.pages.visitors import signed_in
from providers.fields import storable
from services.common import formats
from services.common.i18n import _, lazy, ngettext
from services.common.refusals import Invalid
from services.finance import transfers
from services.reconciliation import bank_statements
from services.reconciliation.bank_statements import Statement
from services.reconciliation.transfer_matching import Matcher

AT_ONCE = 500
"""The most transfers offered for one click, so that no proxy times out waiting for the answer."""
_NEED_A_PERSON = ("matched", "doubtful", "unmatched", "refused", "foreign")
_DAY_FIRST = {"day": True, "month": False}


class Upload(forms.Form):
    file = FileField(lazy("Bank statement"), render_kw={"accept": ".xlsx,.csv,.tsv,.txt"})


class Columns(forms.Form):
    reference = SelectField(lazy("Bank's reference"))
    amount = SelectField(lazy("Amount"))
    credit = SelectField(lazy("Money in, if separate"))
    debit = SelectField(lazy("Money out, if separate"))
    direction = SelectField(lazy("Debit or credit mark"))
    title = SelectField(lazy("Transfer title"))
    day = SelectField(lazy("Booked on"))
    currency = SelectField(lazy("Currency"))


class Dates(forms.Form):
    order = SelectField(
        lazy("Dates are written"),
        choices=lambda: {
            "": _("Find it out"),
            "day": _("With the day first: 31/12/2027"),
            "month": _("With the month first: 12/31/2027"),
        },
    )


@console.page("/transfers/statement", FINANCE, "GET POST", max_mib=4 * bank_statements.MAX_MIB)
def bank_statement() -> ResponseReturnValue:
    form = Upload.posted()
    form.file.description = _(
        "XLSX, CSV or TXT, up to %(mib)s MB and %(rows)s rows.",
        mib=bank_statements.MAX_MIB,
        rows=formats.number(bank_statements.MAX_ROWS),
    )
    if form.accepted():
        with form.refusals():
            transfers.refuse_without_account()
            data = forms.uploaded_or_carried(form.file)
            try:
                statement = Statement(data, _chosen_columns())
            except Invalid as refusal:
                raise Invalid(refusal_text(refusal), field="file") from None
            return _preview(statement, data)
    return render_template("console/transfers/upload.html", form=form)


def _chosen_columns() -> dict[str, int] | None:
    """Return the columns that were chosen on the preview, or None for a new upload."""
    if "carried" not in request.form:
        return None
    sent = {field.name: request.form.get(field.name, "") for field in Columns()}
    return {name: int(at) for name, at in sent.items() if re.fullmatch("[0-9]{1,3}", at)}


def _by_row(field: str) -> dict[int, str]:
    """Return the values of the posted fields named `<field>-<row>`, by row number."""
    return {
        int(row[1]): storable(text).strip()[:320]
        for name, text in request.form.items()
        if (row := re.fullmatch(field + "-([0-9]{1,7})", name))
    }


def _preview(statement: Statement, data: bytes) -> ResponseReturnValue:
    dates, given = Dates.posted(), _by_row("customer")
    day_first = _DAY_FIRST.get(dates.order.data)
    entries, skipped = statement.entries(day_first) if statement.is_readable else ([], [])
    matcher, is_confirmed = (
        Matcher(entries, given, _by_row("distinct")),
        "confirmed" in request.form,
    )
    if is_confirmed:
        _credit(matcher)
    matches = matcher.matches()
    if is_confirmed and matches and not any(match.state in _NEED_A_PERSON for match in matches):
        return done(None, url_for(".transfers"))
    if not statement.is_readable:
        g.form_status = 422
    return render_template(
        "console/transfers/preview.html",
        statement=statement,
        columns=_columns_form(statement),
        matches=matches,
        dates=dates,
        skipped=skipped,
        given=given,
        at_once=AT_ONCE,
        carried=base64.b64encode(data).decode(),
    )


def _credit(matcher: Matcher) -> None:
    new = matcher.credit(signed_in(), set(request.form.get("seen", "").split()))
    if not new:
        flash(_("Nothing new was credited."), "plain")
        return
    message = ngettext(
        "%(num)s transfer of %(amount)s was credited.",
        "%(num)s transfers were credited, %(amount)s in all.",
        len(new),
        amount=formats.money(sum((claim.amount for claim in new), Decimal(0))),
    )
    flash(message, "good")


def _columns_form(statement: Statement) -> Columns:
    form = Columns(data=statement.columns)
    titles = {str(at): f"{at + 1}. {title[:40]}" for at, title in enumerate(statement.titles)}
    for field in form:
        cast(SelectField, field).choices = {"": "–"} | titles
    return form
