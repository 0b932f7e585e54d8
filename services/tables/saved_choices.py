"""Remembers how a shop, or one of its customers, chose to read files with a certain header."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import delete, select
from sqlalchemy.dialects.postgresql import insert

from models import SavedChoice, db
from services.tables.table_choices import Choices, Reading, header_key


@dataclass(frozen=True)
class Memory:
    importer: str
    owner: str = ""
    """The customer or the connection whose choices these are, if not the whole shop's."""

    def recall(self, titles: Sequence[str]) -> Choices | None:
        """Return what was chosen for this header. `read_table` takes this as its `recall`."""
        wanted = select(SavedChoice.choices).filter_by(**asdict(self), header=header_key(titles))
        found = db.session.scalar(wanted)
        return None if found is None else Choices.model_validate(found)

    def remember(self, reading: Reading) -> None:
        """Keep the choices of a confirmed import, or forget them if they are the usual ones again.

        A file without a header is not remembered, since nothing says that the next is like it.
        """
        key = asdict(self) | {"header": reading.header}
        if not (reading.is_own_choice and reading.header_row):
            db.session.execute(delete(SavedChoice).filter_by(**key))
            return
        kept = {"header", "positions", "day_first", "decimal_mark"}
        choices = reading.choices.model_dump(include=kept)
        db.session.execute(
            insert(SavedChoice)
            .values(**key, choices=choices)
            .on_conflict_do_update(constraint="saved_choices_key", set_={"choices": choices})
        )
