"""Matches typed text against a column, without regard to case or accents.

Plain SQL does the same with `strpos(folded(column), :text) > 0`, where `text` has been through
`formats.folded`.
"""

from sqlalchemy import ColumnElement, SQLColumnExpression, func

from services.formats import folded


def contains(column: SQLColumnExpression[str | None], typed: str) -> ColumnElement[bool]:
    """Return the condition that the column has this text in it: `sifre` finds `ŞİFRE`."""
    return func.strpos(func.folded(column), folded(typed)) > 0
