"""Takes an uploaded table, and the answers that the preview of `table_preview.html` posts."""

import base64
from collections.abc import Callable
from typing import Literal, Self, TypeVar

from flask import g, request
from wtforms import FileField

from blueprints.pages import forms
from blueprints.pages.answers import refusal_text
from services.common import formats, money
from services.common.i18n import _
from services.common.refusals import Invalid
from services.tables.table_choices import ENCODINGS, SEPARATORS, Ambiguous, Choices, Reading
from services.tables.table_rows import COLUMNS_SHOWN

ACCEPT = ".xlsx,.xls,.ods,.csv,.tsv,.txt,.html,.htm"
"""The `accept` of a file field that takes a table."""

_YES_OR_NO = {"yes": True, "no": False}
_MARKS: dict[str, Literal[".", ","]] = {".": ".", ",": ","}

T = TypeVar("T")


class Upload(forms.Form):
    """A form for one table. Its preview carries the file along, so no file is stored."""

    file: FileField
    carried = ""
    """The file in base64, for the preview to post back."""

    def limited_to(self, mib: int, rows: int) -> Self:
        """Name the formats and these limits below the field."""
        self.file.description = _(
            "XLSX, XLS, ODS, CSV or TXT, up to %(mib)s MB and %(rows)s rows.",
            mib=mib,
            rows=formats.number(rows),
        )
        return self

    def read(self, reader: Callable[[bytes, Choices], T]) -> T | Ambiguous:
        """Read the file as the preview chose, or return the question that the preview must ask."""
        data = forms.uploaded_or_carried(self.file)
        self.carried = base64.b64encode(data).decode()
        try:
            return reader(data, posted_choices())
        except Ambiguous as question:
            g.form_status = 422
            return question
        except Invalid as refusal:
            raise Invalid(refusal_text(refusal), field="file") from None


def was_changed(reading: Reading) -> bool:
    """Return whether the posted preview chooses anything other than it showed."""
    if "table-header" not in request.form:
        return False
    posted = posted_choices().model_dump()
    positions = {column.meaning: column.position for column in reading.columns if column.meaning}
    shown = reading.choices.model_dump() | {"hidden_rows": reading.reads_hidden}
    shown |= {"header": reading.header}
    return (
        posted["positions"] != positions
        or bool(posted["ties"])
        or any(posted[name] != shown[name] for name in posted if f"table-{name}" in request.form)
    )


def posted_choices() -> Choices:
    """Return the choices of the posted preview. A newly uploaded file starts with none."""
    if any(request.files.values()):
        return Choices()

    def field(name: str) -> str:
        return request.form.get(f"table-{name}", "").replace("\0", "")[:200]

    picked: dict[str, list[int]] = {}
    for at in range(COLUMNS_SHOWN):
        if meaning := field(f"column-{at}"):
            picked.setdefault(meaning, []).append(at)
    header_row, currency = field("header_row"), field("currency")
    return Choices(
        sheet=field("sheet") or None,
        encoding=field("encoding") if field("encoding") in ENCODINGS else None,
        separator=field("separator") if field("separator") in SEPARATORS else None,
        header_row=int(header_row) if header_row.isdecimal() and len(header_row) < 8 else None,
        hidden_rows=_YES_OR_NO.get(field("hidden_rows")),
        currency=currency if money.decimal_places(currency) is not None else None,
        day_first=_YES_OR_NO.get(field("day_first")),
        decimal_mark=_MARKS.get(field("decimal_mark")),
        header=field("header") or None,
        positions={meaning: found[0] for meaning, found in picked.items() if len(found) == 1},
        ties={meaning: found for meaning, found in picked.items() if len(found) > 1},
    )
