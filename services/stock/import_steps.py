"""Runs the two slow steps of an import: reading its file, and adding its codes.

A step is one transaction, so a process that dies leaves nothing half done, and it is due again.
"""

from collections.abc import Callable
from functools import partial

import structlog
from flask import current_app
from pydantic import TypeAdapter
from sqlalchemy import func, select, update

from models import Import, Product, db, query
from services.common.i18n import _, use_locale
from services.common.outages import is_outage
from services.stock import batches, import_previews
from services.stock.batches import NewCode
from services.stock.code_choices import Extras
from services.stock.code_files import Stock
from services.stock.import_previews import Preview
from tenants.scope import current_vault

UNDER_WAY = ("reading", "adding")
CONFIRMED = ("adding", "added")
MAX_TRIES = 3
PASTE = "paste"
"""The source of a batch that came from no file."""

_STOCK = TypeAdapter(Stock)
_CODES = TypeAdapter(list[NewCode])

log = structlog.get_logger()


def seal_file(data: bytes) -> bytes:
    # The vault takes text, and Latin-1 has a letter for every byte.
    return current_vault().seal(data.decode("latin-1"), "import file")


def file_of(stock_import: Import) -> bytes:
    return _unsealed(stock_import, "file").encode("latin-1")


def preview_of(stock_import: Import) -> Preview:
    if stock_import.sealed_preview is None:
        return Preview()
    return Preview.model_validate_json(
        current_vault().unseal(stock_import.sealed_preview, "import preview")
    )


def _unsealed(stock_import: Import, what: str) -> str:
    """Load and decrypt one of the import's columns without the ORM, which would hold on to it."""
    sealed = query.value(f"SELECT sealed_{what} FROM imports WHERE id = :id", id=stock_import.id)
    return current_vault().unseal(sealed, f"import {what}") if sealed else ""


def set_status(stock_import: Import, status: str, **changes: object) -> None:
    """Set an import's status and reset its tries, unless it was discarded meanwhile."""
    changes |= {"status": status, "tries": 0, "progress": 0, "changed_at": func.clock_timestamp()}
    db.session.execute(update(Import).filter_by(id=stock_import.id).values(changes))


def read(stock_import: Import) -> None:
    """Read the import's file, and store its preview and codes."""
    with use_locale(stock_import.language):
        _store_preview(stock_import, *import_previews.read(file_of(stock_import), stock_import))


def _store_preview(stock_import: Import, preview: Preview, stock: Stock | None) -> None:
    """Store the preview and the codes as read, so that what is added is what was previewed."""
    seal = current_vault().seal
    set_status(
        stock_import,
        "ready" if stock else "refused",
        sealed_preview=seal(preview.model_dump_json(), "import preview"),
        sealed_codes=seal(_STOCK.dump_json(stock).decode(), "import codes") if stock else None,
    )


def add(stock_import: Import, on_progress: Callable[[int], None] = lambda count: None) -> None:
    """Add the import's stored codes as a batch for each product, and erase them from it."""
    extras = Extras.model_validate(stock_import.extras)
    added = [
        batches.add(
            db.session.scalars(select(Product).filter_by(id=product_id)).one(),
            codes,
            stock_import.file_name or PASTE,
            on_progress,
            cost=stock_import.cost,
            withdrawn="add" if extras.withdrawn else "skip",
        )
        for product_id, codes in _stock_of(stock_import).with_confirmed(extras).items()
    ]
    set_status(
        stock_import,
        "added",
        batch_ids=[batch.id for batch in added],
        sealed_file=None,
        sealed_codes=None,
        sealed_preview=None,
    )


def _stock_of(stock_import: Import) -> Stock:
    stored = _unsealed(stock_import, "codes")
    if stored.startswith("[") and stock_import.product_id:  # As earlier versions stored it.
        return Stock({stock_import.product_id: _CODES.validate_json(stored)}, [])
    return _STOCK.validate_json(stored)


def run_due_step(import_id: str) -> bool:
    """Run the import's due step for a worker, and commit. Return False if the step has to wait."""
    # An advisory lock, since a row lock would keep the progress from being written. It too ends
    # with the connection.
    is_mine = query.value(
        "SELECT pg_try_advisory_xact_lock(hashtext('import'), hashtext(:id))", id=import_id
    )
    due = select(Import).filter_by(id=import_id).where(Import.status.in_(UNDER_WAY))
    if not is_mine or (stock_import := db.session.scalar(due)) is None:
        return False
    if stock_import.status == "adding" and not batches.try_lock_stock():
        return False
    if stock_import.tries >= MAX_TRIES:
        _give_up(stock_import)
    else:
        # Counted first, so a file that kills its worker cannot do so for ever.
        _update_now(import_id, tries=stock_import.tries + 1, progress=0)
        try:
            if stock_import.status == "reading":
                read(stock_import)
            else:
                add(stock_import, partial(_record_progress, import_id))
        except Exception as error:
            db.session.rollback()
            if is_outage(error):
                raise
            log.exception("an import failed", import_id=import_id)
    db.session.commit()
    return True


def _give_up(stock_import: Import) -> None:
    with use_locale(stock_import.language):
        why = _("This could not be finished, and nothing was added. Try again, or split the file.")
    _store_preview(
        stock_import,
        preview_of(stock_import).model_copy(update={"found": None, "refusal": why}),
        None,
    )


def _record_progress(import_id: str, count: int) -> None:
    _update_now(import_id, progress=Import.progress + count)


def _update_now(import_id: str, **changes: object) -> None:
    """Update the import in its own transaction, which is seen at once and outlasts the step's."""
    with current_app.app_context():
        db.session.execute(update(Import).filter_by(id=import_id).values(changes))
        db.session.commit()
