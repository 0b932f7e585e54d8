"""Defines the format of the statements that one provider exports."""

from collections.abc import Mapping
from dataclasses import dataclass, field

ColumnNames = Mapping[str, Mapping[int, str]]
"""For each meaning, such as `transaction` or `amount`, the names of its columns by their rank.

Names are in lower case, without accents, spaces or punctuation, and are separated by spaces. If a
file has several columns of one meaning, the lowest rank wins, and within a rank the first name. The
general names in `services/reconciliation/statement_columns.py` have the ranks 100, 200 and so on.
"""


@dataclass(frozen=True)
class StatementFormat:
    time_zone: str | None = None
    """The zone of times that name none. Without it they are in the shop's."""
    columns: ColumnNames = field(default_factory=dict)
    """The provider's own column names. They are recognised in any connection's statement."""
