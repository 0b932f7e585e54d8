"""Uploads and previews a bank statement, and credits its transfers."""

import re
from decimal import Decimal

from flask import flash, render_template, request, url_for
from flask.typing import ResponseReturnValue
from wtforms import FileField

from blueprints.pages import table_previews
from blueprints.pages.answers import done
from blueprints.pages.areas import FINANCE, console
from blueprints.pages.visitors import signed_in
from models import db
from providers.fields import storable
from services.common import formats
from services.common.i18n import _, lazy, ngettext
from services.finance import transfers
from services.reconciliation import bank_statements
from services.reconciliation.transfer_matching import Matcher
from services.tables.table_choices import ENCODINGS, Ambiguous

AT_ONCE = 500
"""The most transfers offered for one click, so that no proxy times out waiting for the answer."""
_NEED_NOBODY = ("credited", "outgoing", "unbooked")
_ACCEPT = f"{table_previews.ACCEPT},.sta,.mt940,.940,.xml"


class Upload(table_previews.Upload):
    file = FileField(lazy("Bank statement"), render_kw={"accept": _ACCEPT})


@console.page("/transfers/statement", FINANCE, "GET POST", max_mib=4 * bank_statements.MAX_MIB)
def bank_statement() -> ResponseReturnValue:
    form = Upload.posted()
    form.file.description = _(
        "CSV, XLSX, XLS, ODS, MT940 or CAMT.053, up to %(mib)s MB and %(rows)s rows.",
        mib=bank_statements.MAX_MIB,
        rows=formats.number(bank_statements.MAX_ROWS),
    )
    if form.accepted():
        with form.refusals():
            transfers.refuse_without_account()
            return _preview(form)
    return render_template("console/transfers/upload.html", form=form)


def _by_row(field: str) -> dict[int, str]:
    """Return the values of the posted fields named `<field>-<row>`, by row number."""
    return {
        int(row[1]): storable(text).strip()[:320]
        for name, text in request.form.items()
        if (row := re.fullmatch(field + "-([0-9]{1,7})", name))
    }


def _preview(form: Upload) -> ResponseReturnValue:
    given, statement = _by_row("customer"), form.read(bank_statements.read)
    shown = {"given": given, "at_once": AT_ONCE, "carried": form.carried}
    if isinstance(statement, Ambiguous):
        return render_template("console/transfers/question.html", question=statement, **shown)
    matcher = Matcher(statement.entries, given, _by_row("distinct"))
    matcher.reversals.remember()
    db.session.commit()
    if is_confirmed := "confirmed" in request.form:
        if statement.reading:
            bank_statements.SAVED_CHOICES.remember(statement.reading)
        _credit(matcher)
    matches = matcher.matches()
    if is_confirmed and matches and all(match.state in _NEED_NOBODY for match in matches):
        return done(None, url_for(".transfers"))
    return render_template(
        "console/transfers/preview.html",
        statement=statement,
        matches=matches,
        encodings=ENCODINGS,
        **shown,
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
