"""Translates text into the current language: English, unless a page or a mail chose another."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from gettext import GNUTranslations, NullTranslations
from pathlib import Path
from typing import cast

from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from babel.support import LazyProxy

LANGUAGES = {"en": "English", "tr": "Türkçe", "pl": "Polski"}
CATALOGUES = Path(__file__).parents[1].with_name("translations")

_language: ContextVar[str] = ContextVar("language", default="en")


def current_language() -> str:
    return _language.get()


@contextmanager
def use_locale(language: str) -> Iterator[None]:
    """Make this the current language inside the block."""
    before = _language.set(language)
    try:
        yield
    finally:
        _language.reset(before)


@cache
def _catalogue(language: str) -> NullTranslations:
    if language == "en":
        return NullTranslations()
    compiled = io.BytesIO()
    with (CATALOGUES / f"{language}.po").open("rb") as source:
        write_mo(compiled, read_po(source, language))
    return GNUTranslations(io.BytesIO(compiled.getvalue()))


def translations() -> NullTranslations:
    return _catalogue(current_language())


def _(message: str, /, **values: object) -> str:
    return translations().gettext(message) % values


def ngettext(singular: str, plural: str, num: int, /, **values: object) -> str:
    return translations().ngettext(singular, plural, num) % {"num": num, **values}


def lazy(message: str, /, **values: object) -> str:
    """Return a text that is translated when shown, for labels declared with no language set."""
    return cast(str, LazyProxy(lambda: _(message, **values), enable_cache=False))
