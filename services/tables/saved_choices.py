"""Remembers how a shop, or one of its customers, chose to read files with a certain header."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import delete, select
from sqlalchemy.dialects.postgresql import insert

from models import SavedChoice, db
from services.tables.table_choices import Choices, Reading, header_key


@dataclass(frozen=True)
class SavedChoices:
    importer: str
    owner: str = ""
    """The customer or the connection whose choices these are, if not the whole shop's."""
    has_one_source: bool = False
    """Whether one system writes all the files. A choice then also holds without a header, and
    wherever the chosen columns are, among others or in another order.
    """

    def recall(self, titles: Sequence[str]) -> Choices | None:
        """Return what was chosen for this header. `read_table` takes this as its `recall`."""
        wanted = select(SavedChoice.choices).filter_by(importer=self.importer, owner=self.owner)
        if found := db.session.scalar(wanted.filter_by(header=header_key(titles))):
            return Choices.model_validate(found)
        if not self.has_one_source:
            return None
        here = {header_key([title]): title for title in titles if title}
        every = db.session.scalars(wanted.order_by(SavedChoice.header))
        for saved in sorted(every, key=lambda saved: len(here.keys() ^ saved["titles"])):
            picked = {meaning: saved["titles"][at] for meaning, at in saved["positions"].items()}
            if here.keys() >= set(picked.values()):
                left = (here.keys() & saved["titles"]) - set(picked.values())
                named = {"columns": {meaning: here[title] for meaning, title in picked.items()}}
                unread = {"ignored": sorted(here[title] for title in left)}
                return Choices.model_validate(saved | named | unread | {"header": None})
        return None

    def remember(self, reading: Reading) -> None:
        """Keep the choices of a confirmed import, or forget them if they are the usual ones again.

        A file without a header is not remembered, unless the next is known to be like it.
        """
        key = {"importer": self.importer, "owner": self.owner, "header": reading.header}
        titles = [column.title for column in reading.columns]
        kept = {"header", "positions", "day_first", "decimal_mark", "own"}
        choices = reading.choices.model_dump(include=kept)
        if not (reading.is_own_choice and (reading.header_row or self.has_one_source)):
            db.session.execute(delete(SavedChoice).filter_by(**key))
            if not (self.has_one_source and self.recall(titles)):
                return  # Otherwise the usual choice is kept, to override that of a similar header.
        if self.has_one_source:
            if reading.choices.header != reading.header:
                return
            choices["titles"] = [header_key([title]) for title in titles]
        db.session.execute(
            insert(SavedChoice)
            .values(**key, choices=choices)
            .on_conflict_do_update(constraint="saved_choices_key", set_={"choices": choices})
        )
