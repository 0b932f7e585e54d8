"""Defines the fields of a message: its files, and how often the sandbox reports it."""

from typing import Any

import wtforms
from flask import request
from werkzeug.datastructures import FileStorage

from blueprints.bodies import MIB
from blueprints.pages import forms
from services.common.i18n import _, lazy, ngettext
from services.drills import sandbox
from services.inbox import attachments

MOST_FILES = 10
MOST_MIB = 15
"""As a mail they weigh a third more, and mail servers take 25 MB."""
BODY_MIB = 2 * MOST_MIB
"""The limit of a page that takes files. Below it, a refused message comes back as it was typed."""


class Files(wtforms.MultipleFileField):
    """A field for a message's files. Its data is a list of `attachments.File`."""

    most_files, most_mib = MOST_FILES, MOST_MIB

    def __init__(self, **options: Any) -> None:
        super().__init__(lazy("Attach files"), default=list, **options)

    @property
    def limits(self) -> str:
        return _(
            "A message can have up to %(count)s files, of %(size)s MB together.",
            count=MOST_FILES,
            size=MOST_MIB,
        )

    def process_formdata(self, valuelist: list[Any]) -> None:
        self.data = []
        uploads = [upload for upload in valuelist if isinstance(upload, FileStorage) and upload]
        files, room = [], MOST_MIB * MIB
        for upload in uploads:
            content = upload.read(room + 1)
            room -= len(content)
            if room < 0 or len(uploads) > MOST_FILES:
                raise ValueError(self.limits)
            files.append(attachments.File(upload.filename or "", content))
        self.data = files
        if not all(file.content for file in files):
            raise ValueError(_("Choose a file that is not empty."))


class Caption(forms.Text):
    """A message's text, which may be empty if the message has files."""

    def process_formdata(self, valuelist: list[Any]) -> None:
        self.flags.required = not any(request.files.getlist("files"))
        super().process_formdata(valuelist)
        self.flags.required, self.data = True, self.data or ""


def copies_field() -> wtforms.SelectField:
    """Return the field that says how often the sandbox reports a message."""
    return wtforms.SelectField(
        lazy("The provider reports it"),
        coerce=int,
        choices=lambda: [
            (count, ngettext("%(num)s time", "%(num)s times", count))
            for count in (1, 2, sandbox.REPEATS)
        ],
    )
