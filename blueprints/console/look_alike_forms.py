"""Holds the base form for money entries that may duplicate an earlier one."""

from collections.abc import Iterator
from contextlib import contextmanager

from flask import request

from blueprints.pages import forms
from services.finance.look_alikes import NeedsApproval


class LookAlikeForm(forms.Form):
    """A form that comes back with a box to tick when its entry has a look-alike.

    Its page shows it with `vouched_form` of `console/entries.html`.
    """

    look_alike_token: str | None = None

    @property
    def approval(self) -> str | None:
        """Return the ticked box's value, which confirms that this is different money."""
        return request.form.get("distinct")

    @contextmanager
    def refusals(self) -> Iterator[None]:
        with super().refusals():
            try:
                yield
            except NeedsApproval as refusal:
                self.look_alike_token = refusal.approval
                raise
