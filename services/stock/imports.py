"""Imports stock for the console: a paste or a file is read, previewed, confirmed and added.

Until then its codes are only in the import's row, sealed. A short text is dealt with inside the
request. The rest is left to the `stock` worker, since the web processes also answer webhooks.
"""

import hashlib
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from sqlalchemy import Row, func, select
from sqlalchemy.dialects.postgresql import insert

from models import Import, db, query
from services.common.i18n import _, current_language
from services.common.job_queue import wake_after_commit
from services.common.refusals import Conflict, NotFound, TooMany
from services.stock import batches, code_files, import_steps
from services.stock.code_choices import CodeChoices, Extras
from services.tables import grids, table_reader
from services.tables.table_choices import Choices
from tenants.scope import current_vault

MAX_UNFINISHED = 10
SHORT_BYTES = 32_000
FEW_CODES = 1000


def begin(
    form_id: str,
    product_id: int | None,
    data: bytes,
    file_name: str | None,
    *,
    cost: Decimal | None,
    whole_lines: bool,
) -> Import:
    """Start an import. It is idempotent: the same form with the same content is the same import.

    Without a product, each row goes to the one that it names.
    """
    is_workbook = grids.is_workbook(data)
    if len(data) > table_reader.MAX_BYTES:
        raise grids.too_large(table_reader.MAX_BYTES)
    if not is_workbook and data.count(b"\n") > table_reader.MAX_ROWS + grids.HEAD_ROWS:
        raise grids.too_many_rows(table_reader.MAX_ROWS)
    choices = CodeChoices(table=Choices(separator="lines" if whole_lines else None))
    content = (form_id, product_id, hashlib.sha256(data).hexdigest(), cost, whole_lines)
    import_id = "imp_" + current_vault().fingerprint(repr(content)).hex()[:24]
    others = select(func.count()).where(Import.status != "added", Import.id != import_id)
    if db.session.scalars(others).one() >= MAX_UNFINISHED:
        raise TooMany(_("Too many imports are unfinished. Confirm or discard one of them first."))
    new = insert(Import).values(
        id=import_id,
        product_id=product_id,
        file_name=file_name,
        language=current_language(),
        choices=choices.model_dump(exclude_defaults=True),
        cost=cost,
        status="reading",
        sealed_file=import_steps.seal_file(data),
    )
    is_new = db.session.scalar(new.on_conflict_do_nothing().returning(Import.id))
    stock_import = get(import_id)
    if is_new:
        _read_or_queue(stock_import, is_workbook=is_workbook)
    return stock_import


def get(import_id: str, *, lock: bool = False) -> Import:
    found = select(Import).filter_by(id=import_id)
    if stock_import := db.session.scalar(found.with_for_update(key_share=True) if lock else found):
        return stock_import
    raise NotFound(
        _("This import was discarded, or is over an hour old. What it added is among the batches.")
    )


def unfinished() -> Sequence[Row[*tuple[Any, ...]]]:
    return query.rows(
        """
        SELECT i.id, i.file_name, i.status, p.name FROM imports i
        LEFT JOIN products p ON p.id = i.product_id WHERE i.status <> 'added' ORDER BY i.changed_at
        """
    )


def read_again(
    stock_import: Import, product_id: int | None, choices: CodeChoices, cost: Decimal | None
) -> None:
    """Read a locked import that is `ready` or `refused` again, with other choices."""
    before = import_steps.preview_of(stock_import)
    import_steps.set_status(
        stock_import,
        "reading",
        reading=stock_import.reading + 1,
        language=current_language(),
        product_id=product_id,
        choices=choices.model_dump(exclude_defaults=True),
        cost=cost,
        sealed_codes=None,
    )
    _read_or_queue(stock_import, is_workbook=not before.is_text)


def _read_or_queue(stock_import: Import, *, is_workbook: bool) -> None:
    size = query.value("SELECT length(sealed_file) FROM imports WHERE id = :id", id=stock_import.id)
    # A workbook's size says little: it is packed.
    if is_workbook or size > SHORT_BYTES:
        wake_after_commit("stock")
    else:
        import_steps.read(stock_import)


def confirm(stock_import: Import, cost: Decimal | None, extras: Extras) -> int:
    """Confirm a locked import that is `ready`, and return how many new codes were confirmed."""
    preview = import_steps.preview_of(stock_import)
    if (found := preview.found) is None:
        raise Conflict(_("This import has no codes to add."))
    if not (count := found.confirmed(extras)):
        raise Conflict(_("Tick the codes that you want to add."))
    extras.left_out = found.left_out(extras)
    import_steps.set_status(
        stock_import, "adding", cost=cost, extras=extras.model_dump(mode="json")
    )
    if preview.reading:
        code_files.SAVED_CHOICES.remember(preview.reading)
    if max(found.total, count) <= FEW_CODES and batches.try_lock_stock():
        import_steps.add(stock_import)
    else:
        wake_after_commit("stock")
    return count


def discard(import_id: str) -> bool:
    """Delete an import, or return False if it has been confirmed. One that is gone is no error."""
    query.run(
        "DELETE FROM imports WHERE id = :id AND status NOT IN ('adding', 'added')", id=import_id
    )
    return query.first("SELECT FROM imports WHERE id = :id", id=import_id) is None


def delete_if_abandoned(import_id: str) -> None:
    """Delete an import if it has been abandoned."""
    query.run("DELETE FROM imports i WHERE id = :id AND is_abandoned(i)", id=import_id)
