"""Defines forms and their fields. A refused form comes back as typed, with its errors."""

import base64
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from decimal import Decimal
from typing import Any, Self

import wtforms
from flask import abort, g, request
from pydantic import TypeAdapter, ValidationError
from werkzeug.datastructures import CombinedMultiDict
from wtforms import widgets

from blueprints.pages.answers import as_sentence
from blueprints.problems import status_of
from models import db
from providers import fields
from services.accounts import users
from services.common import formats, money, parsing, phones
from services.common.i18n import _, current_language
from services.common.refusals import Invalid, KeyReused, Refusal
from services.sms import senders

_EMAIL: TypeAdapter[str] = TypeAdapter(fields.Email)

VERBATIM = {"autocomplete": "off", "autocapitalize": "none", "spellcheck": "false"}
"""The attributes of a field that a browser must neither complete nor correct."""


class Form(wtforms.Form):
    """The base class of all forms. It has no CSRF field, since `Area.page` checks the token.

    On a page with several forms, only the submitted one is made by `posted`.
    """

    def __init__(self, formdata: Any = None, **options: Any) -> None:
        super().__init__(formdata, meta={"locales": [current_language(), "en"]}, **options)
        for field in self:
            field.id = field.label.field_id = f"{type(self).__name__.lower()}-{field.name}"

    @classmethod
    def posted(cls, **options: Any) -> Self:
        """Return the form with the submitted values, or on a GET with its initial ones."""
        if request.method != "POST":
            return cls(**options)
        return cls(CombinedMultiDict([request.form, request.files]), **options)

    def accepted(self) -> bool:
        """Return whether the form was posted and is valid. An invalid one makes the page a 422."""
        if request.method != "POST":
            return False
        if not (is_valid := self.validate()):
            g.form_status = 422
        return is_valid

    @contextmanager
    def refusals(self) -> Iterator[None]:
        """Roll back a refusal raised inside, show it on the form, and let the view continue."""
        try:
            yield
        except KeyReused:
            db.session.rollback()
            self.refuse(
                _("This form was already sent with other values. Check it, and send it again.")
            )
        except Refusal as refusal:
            db.session.rollback()
            for name, why in refusal.faults or [("", str(refusal))]:
                self.refuse(why, name.removeprefix("settings.").removeprefix("buyer."))
            g.form_status = 429 if status_of(refusal) == 429 else 422

    def refuse(self, why: str, name: str = "") -> None:
        """Add an error to the named field, or to the whole form if it has no such field."""
        g.form_status = 422
        if name in self._fields:
            self[name].errors = [*self[name].errors, as_sentence(why)]
        else:
            self.form_errors.append(as_sentence(why))


class Line(wtforms.Field):
    """A field for one line of text, stripped of outer spaces. Its data is None if it is empty."""

    widget: Any = widgets.TextInput()

    def __init__(
        self,
        label: str,
        *,
        required: bool = True,
        longest: int = 200,
        hint: str = "",
        **options: Any,
    ) -> None:
        super().__init__(label, description=hint, **options)
        self.flags.required, self.longest = required or None, longest

    def parse(self, text: str) -> Any:
        """Convert non-empty text to the field's value, or raise ValueError with the message."""
        if re.search("[\x00-\x1f\x7f-\x9f]", text):
            raise ValueError(_("Write this on one line, without control characters."))
        return text

    def shown(self, value: Any) -> str:
        """Format a value as the text that the field displays."""
        return str(value)

    def tidied(self, text: str) -> str:
        """Clean the submitted text before it is checked and parsed."""
        return fields.storable(text).strip()

    def process_formdata(self, valuelist: list[Any]) -> None:
        self.data = None
        text = self.tidied(valuelist[0]) if valuelist and isinstance(valuelist[0], str) else ""
        if len(text) > self.longest:
            raise ValueError(_("This can have at most %(most)s characters.", most=self.longest))
        if text:
            self.data = self.parse(text)
        elif self.flags.required:
            raise ValueError(_("Fill this in."))

    def _value(self) -> str:
        if self.raw_data:
            return fields.storable(str(self.raw_data[0]))
        return "" if self.data is None else self.shown(self.data)


class Text(Line):
    widget = widgets.TextArea()

    def parse(self, text: str) -> str:
        return text.replace("\r\n", "\n")


class Matching(Line):
    """A line that must match a pattern. `otherwise` is the error message."""

    def __init__(self, label: str, pattern: str, otherwise: str, **options: Any) -> None:
        super().__init__(label, **options)
        self.pattern, self.otherwise = pattern, otherwise

    def parse(self, text: str) -> str:
        if not re.fullmatch(self.pattern, text):
            raise ValueError(str(self.otherwise))
        return text


class Email(Line):
    widget = widgets.EmailInput()

    def parse(self, text: str) -> str:
        try:
            return _EMAIL.validate_python(text)
        except ValidationError:
            raise ValueError(
                _("This is not an e-mail address. It should look like name@example.com.")
            ) from None


class Phone(Line):
    widget = widgets.TelInput()

    def parse(self, text: str) -> str:
        if number := phones.parse_recipient(text, senders.home_country()):
            return number
        raise ValueError(_("Write the number with its country code, as in +1 202 555 0143."))


class Secret(Line):
    """A field whose value is never sent back to the browser."""

    widget = widgets.PasswordInput()


class Password(Secret):
    def tidied(self, text: str) -> str:
        return fields.storable(text)


class NewPassword(Password):
    def parse(self, text: str) -> str:
        if len(text) < users.MIN_PASSWORD_LENGTH or len(set(text)) < 4:
            raise ValueError(
                _(
                    "Use %(least)s characters or more, and not the same few.",
                    least=users.MIN_PASSWORD_LENGTH,
                )
            )
        return text


class Money(Line):
    """A field for an amount, in which `12,50` equals `12.50`. An ambiguous amount is refused."""

    def __init__(self, label: str, *, payable: bool = False, **options: Any) -> None:
        """Create the field. A `payable` amount must be above zero, with no fraction of a cent."""
        super().__init__(
            label, render_kw={"inputmode": "decimal", "autocomplete": "off"}, **options
        )
        self.payable = payable

    def parse(self, text: str) -> Decimal:
        try:
            amount = formats.read_money(text)
        except ValueError as error:
            raise ValueError(f"“{text}” {error}.") from None
        if self.payable and not amount:
            raise ValueError(_("This must be above zero."))
        if self.payable and amount != money.rounded(amount):
            raise ValueError(_("This has more decimal places than the currency."))
        return amount

    def shown(self, value: Decimal) -> str:
        return amount_as_typed(value)


class Percent(Line):
    def __init__(self, label: str, *, most: int = 100, **options: Any) -> None:
        super().__init__(
            label, render_kw={"inputmode": "decimal", "autocomplete": "off"}, **options
        )
        self.most = most

    def parse(self, text: str) -> Decimal:
        digits = text.strip("% \xa0").replace(",", ".")
        if not re.fullmatch(r"[0-9]{1,4}(\.[0-9]{1,4})?", digits) or Decimal(digits) > self.most:
            raise ValueError(_("This must be a percentage from 0 to %(most)s.", most=self.most))
        return Decimal(digits)

    def shown(self, value: Decimal) -> str:
        return _with_local_decimal_mark(f"{value.normalize():f}")


class Count(Line):
    def __init__(self, label: str, least: int, most: int, **options: Any) -> None:
        super().__init__(label, render_kw={"inputmode": "numeric"}, **options)
        self.least, self.most = least, most

    def parse(self, text: str) -> int:
        digits = "".join(text.split())
        is_number = digits.isascii() and digits.isdigit() and len(digits) < 100
        if not (is_number and self.least <= int(digits) <= self.most):
            raise ValueError(
                _(
                    "This must be a whole number from %(least)s to %(most)s.",
                    least=self.least,
                    most=self.most,
                )
            )
        return int(digits)


class Day(Line):
    widget = widgets.DateInput()

    def parse(self, text: str) -> date:
        try:
            return parsing.parse_date(text)
        except ValueError as error:
            raise ValueError(f"“{text}” {error}.") from None


class TimeOfDay(Line):
    widget = widgets.TimeInput()

    def parse(self, text: str) -> str:
        clock = re.fullmatch(r"([01]?[0-9]|2[0-3]|24(?!.*[1-9]))(?:[:.]([0-5][0-9]))?", text)
        if clock is None:
            raise ValueError(_("Write a time of day, such as 09:30."))
        return f"{int(clock[1]) % 24:02}:{clock[2] or '00'}"


def amount_as_typed(amount: Decimal) -> str:
    """Format an amount so that a Money field parses it back to the same value.

    A fourth decimal place keeps 1.250 from meaning 1250.
    """
    text = money.plain(amount)
    return _with_local_decimal_mark(text + "0" if re.search(r"\.[0-9]{3}$", text) else text)


def _with_local_decimal_mark(number: str) -> str:
    return number if current_language() == "en" else number.replace(".", ",")


def uploaded(field: wtforms.FileField) -> bytes | None:
    file = request.files.get(field.name)
    return file.read() if file else None


def uploaded_or_carried(field: wtforms.FileField) -> bytes:
    """Return the uploaded file, or the base64 copy of it that a preview page has posted back."""
    try:
        data = uploaded(field) or base64.b64decode(request.form.get("carried", ""))
    except ValueError:
        abort(400)
    if not data:
        raise Invalid(_("Choose a file that is not empty."), field=field.name)
    return data
