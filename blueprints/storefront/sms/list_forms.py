"""Reads a list of recipients from a form's text box and file, and previews how it is read."""

import base64
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from flask import g, render_template, request
from flask.typing import ResponseReturnValue
from wtforms import FileField

from blueprints.pages import forms, table_previews
from blueprints.pages.answers import refusal_text
from services.campaigns import do_not_send
from services.common.i18n import _, lazy
from services.common.refusals import Invalid
from services.events import event_store
from services.sms import recipient_lists
from services.sms.recipient_lists import Listed
from services.tables.saved_choices import SavedChoices
from services.tables.table_choices import Ambiguous

FORM_MIB = 40
"""A form's size limit is well over the file's, so that a large file is refused on the form."""


class ListForm(forms.Form):
    to = forms.Text(
        lazy("Numbers"),
        required=False,
        longest=recipient_lists.MAX_BYTES,
        hint=lazy("A number on each line, or rows copied from a spreadsheet."),
    )
    file = FileField(lazy("Or a file of numbers"))

    accept, max_bytes = table_previews.ACCEPT, recipient_lists.MAX_BYTES
    carried = ""
    """The file in base64, for a preview to post back."""
    keeps_columns = False
    """Whether the columns beside the numbers are used, to fill placeholders."""

    @property
    def asks_to_read(self) -> bool:
        """Return whether the form was posted by any button but a question's Back."""
        return request.method == "POST" and request.form.get("change") != "back"

    def read(self, customer_id: str) -> Listed:
        """Return the recipients from the text box and the file. The preview is the file's, if any.

        The file's rows are moved into the text box, since a page cannot refill a file input.
        """
        is_carried = request.form.get("carried")
        data = forms.uploaded_or_carried(self.file) if is_carried else forms.uploaded(self.file)
        self.carried = base64.b64encode(data or b"").decode()
        choices, recall = table_previews.posted_choices(), saved_choices(customer_id).recall
        with _errors_at("to", may_ask=data is None):
            listed = recipient_lists.pasted(self.to.data or "", None if data else choices, recall)
        if data is None:
            return listed
        with _errors_at("file"):
            more = recipient_lists.uploaded(data, choices, recall)
            if listed.entries:
                more.remarks.append(_("The file's numbers were added to those already in the box."))
            listed = listed.followed_by(more)
        self.to.raw_data = [listed.as_text()]
        return listed

    def ask(self, question: Ambiguous) -> str:
        """Show the preview of a list that can be read in more than one way."""
        g.form_status = 422
        return render_template("storefront/sms/question.html", form=self, question=question)

    def is_as_shown(self, listed: Listed) -> bool:
        """Return whether the list is the one that the preview showed, and say so if it is not."""
        if request.form.get("confirmed") == digest(listed):
            return True
        self.refuse(_("The list is now read differently. Check the recipients, and send again."))
        return False

    def imported(
        self, customer_id: str, button: str, store: Callable[[Listed], ResponseReturnValue]
    ) -> ResponseReturnValue | None:
        """Take an import one step on: ask, preview, or store. None means to show the form."""
        is_valid = self.accepted()
        if not self.asks_to_read:
            return None
        with self.refusals():
            try:
                listed = self.read(customer_id)
            except Ambiguous as question:
                return self.ask(question)
            refuse_if_empty(listed)
            if not is_valid or "change" in request.form:
                return None
            if "confirm" in request.form and self.is_as_shown(listed):
                remember(customer_id, listed)
                return store(listed)
            numbers, invalid = do_not_send.numbers_and_invalid(listed.entries)
            return render_template(
                "storefront/sms/import_review.html",
                form=self,
                listed=listed,
                digest=digest(listed),
                numbers=numbers,
                invalid=invalid,
                button=button,
            )
        return None


def saved_choices(customer_id: str) -> SavedChoices:
    return SavedChoices("recipients", customer_id)


def remember(customer_id: str, listed: Listed) -> None:
    if listed.reading:
        saved_choices(customer_id).remember(listed.reading)


def digest(listed: Listed) -> str:
    return event_store.digest(listed.contacts)


def refuse_if_empty(listed: Listed) -> None:
    if not listed.entries:
        raise Invalid(_("Type a number, paste a list or choose a file."), field="to")


@contextmanager
def _errors_at(field: str, *, may_ask: bool = True) -> Iterator[None]:
    try:
        yield
    except Invalid as refusal:
        if may_ask and isinstance(refusal, Ambiguous):
            raise
        raise Invalid(refusal_text(refusal), field=field) from None
