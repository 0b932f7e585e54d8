"""A form for money that, on meeting a look-alike, comes back with a box to tick."""

from collections.abc import Iterator
from contextlib import contextmanager

from flask import request

from blueprints.pages import forms
from services.finance.look_alikes import Doubtful


class Vouched(forms.Form):
    """Its page shows it with `vouched_form` of `console/entries.html`."""

    word_wanted: str | None = None

    @property
    def word(self) -> str | None:
        return request.form.get("distinct")

    @contextmanager
    def refusals(self) -> Iterator[None]:
        with super().refusals():
            try:
                yield
            except Doubtful as doubt:
                self.word_wanted = doubt.word
                raise
