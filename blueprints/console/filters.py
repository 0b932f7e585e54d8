"""What reports, and the lists of events, ledger rows and refusals, are narrowed by."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Self

from flask import g, request
from wtforms import SelectField

from blueprints.pages import forms
from models.events import VERDICTS as ALL_VERDICTS
from services.common.i18n import _, lazy
from services.common.refusals import Invalid
from services.finance import event_labels
from services.gate import event_log
from services.tables import date_ranges

PERIODS = (7, 30, 90)
"""The numbers of days that the dashboard and the SMS reports offer."""


def chosen_period() -> int:
    """Return the number of days that the query string asks for, or else 30."""
    days = request.args.get("days", type=int)
    return days if days in PERIODS else 30


class Edge(forms.Line):
    def __init__(self, label: str, *, is_end: bool, **options: Any) -> None:
        example = {"placeholder": "2027-12-31" if is_end else "2027-12-01"}
        super().__init__(label, required=False, longest=60, render_kw=example, **options)
        self.is_end = is_end

    def parse(self, text: str) -> datetime:
        try:
            return date_ranges.edge(text, is_end=self.is_end)
        except ValueError as error:
            raise ValueError(f"“{text}” {error}.") from None


def choice(label: str) -> SelectField:
    """It gets its choices from `offer`."""
    return SelectField(label, default="")


def offer(field: SelectField, choices: Sequence[tuple[str, str]]) -> None:
    field.choices = [("", _("All")), *choices]


class Narrowing(forms.Form):
    since = Edge(lazy("From (UTC)"), is_end=False)
    until = Edge(lazy("Until (UTC)"), is_end=True)

    @classmethod
    def asked(cls) -> Self:
        """A faulty one has `errors`, and keeps what was typed."""
        form = cls(request.args)
        if not form.validate():
            g.form_status = 422
        elif form.since.data and form.until.data and form.until.data <= form.since.data:
            form.refuse(_("This must be later than the start."), "until")
        return form

    @classmethod
    def asked_for_a_file(cls) -> Self:
        form = cls.asked()
        if form.errors:
            raise Invalid(" ".join(f"{it.label.text}: {it.errors[0]}" for it in form if it.errors))
        return form

    @property
    def window(self) -> date_ranges.Window:
        return date_ranges.Window(self.since.data, self.until.data)

    @property
    def typed(self) -> dict[str, str]:
        """For a link to the same selection."""
        return {it.name: request.args[it.name] for it in self if request.args.get(it.name)}


class AtTheGate(Narrowing):
    VERDICTS: Sequence[str] = ALL_VERDICTS

    verdict = choice(lazy("Verdict"))
    connection = choice(lazy("Connection"))

    def __init__(self, formdata: Any) -> None:
        super().__init__(formdata)
        offer(self.verdict, [(it, event_labels.verdict(it)) for it in self.VERDICTS])
        offer(self.connection, [(it, it) for it in event_log.connection_names()])
