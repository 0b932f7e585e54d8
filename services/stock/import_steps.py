"""The two slow steps of an import: reading its file, and adding its codes.

A step is one transaction, so a process that dies leaves nothing half done, and it is due again.
"""

from collections.abc import Callable
from functools import partial

import structlog
from flask import current_app
from pydantic import TypeAdapter
from sqlalchemy import func, select, update

from models import Import, Product, db, query
from services.common.i18n import _, speaking
from services.common.outages import is_outage
from services.stock import batches, import_previews
from services.stock.batches import NewCode
from services.stock.import_previews import Preview
from tenants.scope import current_vault

UNDER_WAY = ("reading", "adding")
CONFIRMED = ("adding", "added")
MAX_TRIES = 3
PASTE = "paste"
"""The source of a batch that came from no file."""

_CODES = TypeAdapter(list[NewCode])

log = structlog.get_logger()


def seal_file(data: bytes) -> bytes:
    # The vault takes text, and Latin-1 has a letter for every byte.
    return current_vault().seal(data.decode("latin-1"), "import file")


def file_of(it: Import) -> bytes:
    return _unsealed(it, "file").encode("latin-1")


def preview_of(it: Import) -> Preview:
    if it.sealed_preview is None:
        return Preview()
    return Preview.model_validate_json(current_vault().unseal(it.sealed_preview, "import preview"))


def _unsealed(it: Import, what: str) -> str:
    """Past the ORM, which would hold on to it."""
    sealed = query.value(f"SELECT sealed_{what} FROM imports WHERE id = :id", id=it.id)
    return current_vault().unseal(sealed, f"import {what}") if sealed else ""


def move(it: Import, status: str, **changes: object) -> None:
    """Does nothing to an import that has been discarded meanwhile."""
    changes |= {"status": status, "tries": 0, "progress": 0, "changed_at": func.clock_timestamp()}
    db.session.execute(update(Import).filter_by(id=it.id).values(changes))


def read(it: Import) -> None:
    with speaking(it.language):
        _keep(it, *import_previews.read(file_of(it), it))


def _keep(it: Import, preview: Preview, codes: list[NewCode]) -> None:
    """The codes are kept as they were read, so what is added is what was previewed."""
    seal = current_vault().seal
    move(
        it,
        "ready" if codes else "refused",
        sealed_preview=seal(preview.model_dump_json(), "import preview"),
        sealed_codes=seal(_CODES.dump_json(codes).decode(), "import codes") if codes else None,
    )


def add(it: Import, on_progress: Callable[[int], None] = lambda count: None) -> None:
    codes = _CODES.validate_json(_unsealed(it, "codes"))
    product = db.session.scalars(select(Product).filter_by(id=it.product_id)).one()
    batch = batches.add(product, codes, it.file_name or PASTE, on_progress, cost=it.cost)
    move(it, "added", batch_id=batch.id, sealed_file=None, sealed_codes=None, sealed_preview=None)


def take(import_id: str) -> bool:
    """Take the import's due step, for a worker. It commits. False if the step has to wait."""
    # Not the row's lock, which would keep the progress from being written. Like that one, it ends
    # with the connection.
    is_mine = query.value(
        "SELECT pg_try_advisory_xact_lock(hashtext('import'), hashtext(:id))", id=import_id
    )
    due = select(Import).filter_by(id=import_id).where(Import.status.in_(UNDER_WAY))
    if not is_mine or (it := db.session.scalar(due)) is None:
        return False
    if it.status == "adding" and not batches.take_turn_if_free():
        return False
    if it.tries >= MAX_TRIES:
        _give_up(it)
    else:
        # Counted first, so a file that kills its worker cannot do so for ever.
        _note(import_id, tries=it.tries + 1, progress=0)
        try:
            if it.status == "reading":
                read(it)
            else:
                add(it, partial(_note_progress, import_id))
        except Exception as error:
            db.session.rollback()
            if is_outage(error):
                raise
            log.exception("an import failed", import_id=import_id)
    db.session.commit()
    return True


def _give_up(it: Import) -> None:
    with speaking(it.language):
        why = _("This could not be finished, and nothing was added. Try again, or split the file.")
    _keep(it, preview_of(it).model_copy(update={"found": None, "refusal": why}), [])


def _note_progress(import_id: str, count: int) -> None:
    _note(import_id, progress=Import.progress + count)


def _note(import_id: str, **changes: object) -> None:
    """In a transaction of its own: it is seen at once, and outlasts the step's."""
    with current_app.app_context():
        db.session.execute(update(Import).filter_by(id=import_id).values(changes))
        db.session.commit()
