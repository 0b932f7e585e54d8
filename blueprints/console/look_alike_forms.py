"""Holds the base form for money entries that may duplicate an earlier one."""

from collections.abc import Iterator
from contextlib import contextmanager

from flask import request

from blueprints.pages import forms
from services.finance.look_alikes import Doubtful


class Vouched(forms.Form):
    """A form that comes back with a box to tick when its entry has a look-alike.

    Its page shows it with `vouched_form` of `console/entries.html`.
    """

    word_wanted: str | None = None

    @property
    def word(self) -> str | None:
        """Return the ticked box's value, which confirms that this is different money."""
        return request.form.get("distinct")

    @contextmanager
    def refusals(self) -> Iterator[None]:
        with super().refusals():
            try:
                yield
            except Doubtful as doubt:
                self.word_wanted = doubt.word
                raise
