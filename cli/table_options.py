"""Gives a command that reads a table an option for each answer that the preview takes."""

import codecs
import functools
from collections.abc import Callable, Iterator
from typing import Any

import click

from services.tables.table_choices import (
    ENCODINGS,
    NO_COLUMN,
    SEPARATORS,
    Ambiguous,
    Choices,
    Reading,
)

Command = Callable[..., Any]


def _encoding(_context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
    known = {codecs.lookup(codec).name: codec for codec in ENCODINGS}
    try:
        return name and known[codecs.lookup(name).name]
    except LookupError:
        raise click.BadParameter(f"choose one of {', '.join(ENCODINGS.values())}") from None


_OPTIONS = (
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="MEANING=HEADER",
        help=f"Which column holds what: its header, its number from 1, or {NO_COLUMN}.",
    ),
    click.option(
        "--ignore-column", "ignored", multiple=True, metavar="HEADER", help="Do not read this one."
    ),
    click.option("--sheet", help="The sheet of a workbook that has several."),
    click.option("--encoding", callback=_encoding, help="Such as UTF-8 or Windows-1250."),
    click.option("--separator", type=click.Choice(list(SEPARATORS))),
    click.option("--header-row", type=click.IntRange(0), help="The header's row, or 0 for none."),
    click.option("--hidden-rows/--no-hidden-rows", default=None, help="Read hidden rows, or not."),
    click.option("--currency", type=str.upper, metavar="CODE", help="Overrules the file's titles."),
    click.option("--day-first/--month-first", default=None, help="How to read 01/02/2027."),
    click.option("--decimal-mark", type=click.Choice([".", ","]), help="How to read 1.250."),
)


def table_options(main_meaning: str) -> Callable[[Command], Command]:
    """Add the options, and pass them on as `choices`. A bare `--column` names `main_meaning`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_choices(*arguments: Any, **options: Any) -> Any:
            given = {name: options.pop(name) for name in Choices.model_fields if name in options}
            pairs = (text.partition("=") for text in given["columns"])
            given["columns"] = dict(
                (meaning, name) if sign else (main_meaning, meaning)
                for meaning, sign, name in pairs
            )
            return command(*arguments, choices=Choices(**given), **options)

        return functools.reduce(lambda inner, option: option(inner), _OPTIONS[::-1], with_choices)

    return decorate


def hint(question: Ambiguous) -> str:
    """Name the option that answers a question."""
    option = {
        "column": f"--column {question.meaning or 'MEANING'}=HEADER or --ignore-column HEADER",
        "day_first": "--day-first or --month-first",
    }.get(question.asks, f"--{question.asks.replace('_', '-')}")
    return f"Answer with {option}."


def described(reading: Reading) -> Iterator[str]:
    """Yield the lines that say how a file was read, as the preview does."""
    if reading.encoding:
        yield f"Encoding: {ENCODINGS[reading.encoding]}"
    for column in reading.columns:
        if column.title or column.samples:
            title = f" {column.title!r}" if column.title else ""
            yield f"Column {column.position + 1}{title}: {column.meaning or 'not read'}"
    yield from reading.remarks
