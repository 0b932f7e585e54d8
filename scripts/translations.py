"""Bring `translations/*.po` in step with the source: add new messages, and drop unused ones."""

from pathlib import Path

from babel.messages import Catalog
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po, write_po

PROJECT = Path(__file__).parent.parent
LANGUAGES = ("tr", "pl")

_READERS = [("**.py", "python"), ("**.html", "jinja2"), ("**.txt", "jinja2")]
_OPTIONS = {pattern: {"silent": "false"} for pattern, _ in _READERS}
CALLS = {"_": None, "lazy": None, "translatable": None, "Phrase": None, "ngettext": (1, 2)}


def messages_in_the_source() -> Catalog:
    found = Catalog()
    for folder in ("blueprints", "providers", "services", "templates"):
        for path, _, message, _, _ in extract_from_dir(PROJECT / folder, _READERS, _OPTIONS, CALLS):
            found.add(message, locations=[(f"{folder}/{path}", 0)])
    return found


def catalogue(language: str) -> Catalog:
    with (PROJECT / f"translations/{language}.po").open("rb") as file:
        return read_po(file, language)


def main() -> None:
    source = messages_in_the_source()
    for language in LANGUAGES:
        translated = catalogue(language)
        translated.update(source, no_fuzzy_matching=True, update_creation_date=False)
        with (PROJECT / f"translations/{language}.po").open("wb") as file:
            write_po(file, translated, width=0, ignore_obsolete=True, include_lineno=False)
        lacking = sum(
            not (all(message.string) if message.pluralizable and message.string else message.string)
            for message in translated
        )
        print(f"{language}.po: {len(translated)} messages, {lacking} to translate")


if __name__ == "__main__":
    main()
