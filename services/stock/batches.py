"""Adds codes to the stock in batches, and takes withdrawn and expired ones off sale."""

from collections.abc import Callable, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, Literal, NamedTuple, Self

from pydantic_core import to_json
from sqlalchemy import Row, func, select
from sqlalchemy.exc import DBAPIError

from models import Batch, Product, db, query
from models.base import new_id
from services.common.i18n import _
from services.common.job_queue import wake_after_commit
from services.common.outages import is_busy
from services.common.paging import Listing, matching
from services.common.refusals import Conflict, Invalid, NotFound
from services.stock import code_fingerprints
from tenants.scope import current_vault, refresh_vault

MAX_CODE_LENGTH = 500
CHUNK = 5000
STOCK_LOCK = "hashtext('stock')"

_LOCK_KEY = f"{STOCK_LOCK}, CAST(current_tenant_id() AS int)"
_INSERT = """
    INSERT INTO codes (product_id, batch_id, fingerprint, sealed, serial, cost, expires_on)
    SELECT :product, :batch, fingerprint, code, serial, coalesce(cost, :cost), expires_on
    FROM json_to_recordset(CAST(:codes AS json))
        AS it (fingerprint bytea, code bytea, serial text, cost numeric, expires_on date)
"""
_OFF_SALE = """
    SELECT fingerprint, product_id,
           batch_id IN (SELECT id FROM batches WHERE withdrawn_at IS NOT NULL) AS is_withdrawn
    FROM codes WHERE NOT on_sale AND order_id IS NULL
"""
_BRING_BACK = """
    ON CONFLICT (tenant_id, fingerprint) DO UPDATE
    SET on_sale = true, product_id = excluded.product_id, batch_id = excluded.batch_id,
        serial = excluded.serial, cost = excluded.cost, expires_on = excluded.expires_on
    WHERE NOT codes.on_sale AND codes.order_id IS NULL
"""


class NewCode(NamedTuple):
    code: str
    serial: str | None = None
    cost: Decimal | None = None
    expires_on: date | None = None
    """The last day, in UTC, on which it is sold."""


class Counts(NamedTuple):
    added: int
    duplicates: int
    expired: int
    withdrawn: int

    @classmethod
    def total(cls, counted: Sequence[Any]) -> Self:
        """Add up the counts of several batches."""
        return cls(*(sum(getattr(one, name) for one in counted) for name in cls._fields))


def add(
    product: Product,
    codes: Sequence[NewCode],
    source: str,
    on_progress: Callable[[int], None] = lambda count: None,
    *,
    cost: Decimal | None = None,
    withdrawn: Literal["skip", "move", "add"] = "skip",
) -> Batch:
    """Add codes as a batch, skipping the expired and those on sale, reserved or sold already.

    `withdrawn` says what becomes of a withdrawn batch's codes: `move` adds only those that were
    another product's. One that was withdrawn as sold is never added. `cost` is for the codes that
    have none of their own.
    """
    refuse_if_direct(product)
    _lock_stock()
    batch = Batch(id=new_id("bat"), product_id=product.id, source=source)
    batch.added = batch.duplicates = batch.expired = batch.withdrawn = 0
    db.session.add(batch)
    db.session.flush()

    off_sale, barred = set[bytes](), set[bytes]()
    for row in query.rows(_OFF_SALE):
        is_wanted = withdrawn == "add" or (withdrawn == "move" and row.product_id != product.id)
        (barred if row.is_withdrawn and not is_wanted else off_sale).add(row.fingerprint)
    for start in range(0, len(codes), CHUNK):
        chunk = codes[start : start + CHUNK]
        good = _unexpired(chunk)
        unsold = _unsold(good)
        fingerprints = code_fingerprints.for_codes([new.code for new in unsold])
        added = _insert(batch, unsold, fingerprints, off_sale, cost)
        skipped = barred.intersection(fingerprints)
        barred -= skipped
        batch.added += added
        batch.withdrawn += len(skipped)
        batch.duplicates += len(good) - added - len(skipped)
        batch.expired += len(chunk) - len(good)
        on_progress(len(chunk))
    db.session.flush()
    wake_after_commit("sweep")
    return batch


def refuse_if_direct(product: Product) -> None:
    """Refuse codes for a product that goes straight to a player, since none would ever be sold."""
    if product.delivery == "direct":
        raise Invalid(_("%(sku)s is delivered without a code.", sku=product.sku), field="sku")


def preview_counts(codes: Sequence[NewCode]) -> Counts:
    """Count what `add` would now add and skip. It locks nothing."""
    good = _unexpired(codes)
    fingerprints = list(set(code_fingerprints.for_codes([new.code for new in _unsold(good)])))
    barred = {row.fingerprint for row in query.rows(_OFF_SALE) if row.is_withdrawn}
    withdrawn = len(barred.intersection(fingerprints))
    added = len(fingerprints) - withdrawn
    for chunk in code_fingerprints.in_chunks(fingerprints):
        added -= query.value(
            """
            SELECT count(*) FILTER (WHERE on_sale OR order_id IS NOT NULL) FROM codes
            WHERE fingerprint = ANY (CAST(:fingerprints AS bytea[]))
            """,
            fingerprints=chunk,
        )
    return Counts(added, len(good) - added - withdrawn, len(codes) - len(good), withdrawn)


def _unsold(codes: Sequence[NewCode]) -> list[NewCode]:
    sold = code_fingerprints.sold_among([new.code for new in codes])
    return [new for new in codes if new.code not in sold]


def _unexpired(codes: Sequence[NewCode]) -> list[NewCode]:
    today = query.value("SELECT CAST(now() AT TIME ZONE 'UTC' AS date)")
    return [new for new in codes if new.expires_on is None or new.expires_on >= today]


def _lock_stock() -> None:
    # Two changes with codes in common would otherwise wait for each other's rows, and deadlock.
    query.run(f"SELECT pg_advisory_xact_lock({_LOCK_KEY})")
    refresh_vault()  # A rotation changes fingerprints under the same lock.


def try_lock_stock() -> bool:
    """Take the tenant's stock lock if it is free, and return whether it was."""
    return bool(query.value(f"SELECT pg_try_advisory_xact_lock({_LOCK_KEY})"))


def lock_stock_or_refuse() -> None:
    """Take the tenant's stock lock, or refuse with a message that an import is in the way."""
    try:
        _lock_stock()
    except DBAPIError as error:
        if is_busy(error):
            raise Conflict(_("Codes are being added. Try again when that is done.")) from None
        raise


def _insert(
    batch: Batch,
    codes: Sequence[NewCode],
    fingerprints: Sequence[bytes],
    off_sale: set[bytes],
    cost: Decimal | None,
) -> int:
    vault = current_vault()
    fresh: list[dict[str, Any]] = []
    returning: list[dict[str, Any]] = []
    for new, fingerprint in zip(codes, fingerprints, strict=True):
        row = {
            "serial": new.serial,
            "cost": new.cost,
            "expires_on": new.expires_on,
            "code": "\\x" + vault.seal(new.code, "code").hex(),
            "fingerprint": "\\x" + fingerprint.hex(),
        }
        (returning if fingerprint in off_sale else fresh).append(row)
        off_sale.discard(fingerprint)
    # Two statements, since DO UPDATE would lock every duplicate, and so keep it from being sold.
    return sum(
        query.run(
            f"{_INSERT} {on_conflict}",
            product=batch.product_id,
            batch=batch.id,
            cost=cost,
            # As one JSON value: the driver takes many times as long over five arrays.
            codes=to_json(rows).decode(),
        ).rowcount
        for rows, on_conflict in ((returning, _BRING_BACK), (fresh, "ON CONFLICT DO NOTHING"))
        if rows
    )


def withdraw(batch_id: str) -> tuple[int, int]:
    """Take a batch off sale. Return how many codes left the stock, and how many orders keep.

    An order keeps what it has reserved; if the order ends unpaid, those do not come back on sale.
    During the hold after a restore, the codes are withdrawn as sold.
    """
    _lock_stock()
    batch = find(batch_id)
    if batch is None:
        raise NotFound(_("There is no batch %(id)r.", id=batch_id))
    batch.withdrawn_at = batch.withdrawn_at or func.now()
    [(withdrawn, kept)] = query.rows(
        """
        WITH off_sale AS (
            UPDATE codes SET on_sale = false WHERE batch_id = :batch AND on_sale
            RETURNING order_id, fingerprint
        ), as_sold AS (
            INSERT INTO sold_codes (fingerprint) SELECT fingerprint FROM off_sale
            WHERE (SELECT restored_to FROM installation) IS NOT NULL ON CONFLICT DO NOTHING
        )
        SELECT count(*) - count(order_id), count(order_id) FROM off_sale
        """,
        batch=batch_id,
    )
    return withdrawn, kept


def counts(batch_id: str) -> tuple[int, int]:
    """Return how many of a batch's codes are in stock, and how many are sold or reserved."""
    [(in_stock, with_orders)] = query.rows(
        """
        SELECT count(*) FILTER (WHERE on_sale AND order_id IS NULL), count(order_id) FROM codes
        WHERE batch_id = :batch
        """,
        batch=batch_id,
    )
    return in_stock, with_orders


def retire_expired() -> bool:
    """Take some expired codes off sale, and return whether there were any."""
    retired = query.run(
        """
        UPDATE codes SET on_sale = false WHERE id = ANY (ARRAY(
            SELECT id FROM codes
            WHERE on_sale AND order_id IS NULL
              AND expires_on < CAST(now() AT TIME ZONE 'UTC' AS date)
            LIMIT :chunk FOR NO KEY UPDATE SKIP LOCKED
        ))
        """,
        chunk=CHUNK,
    )
    return retired.rowcount > 0


def overview() -> Sequence[Row[*tuple[Any, ...]]]:
    """Return every batch with its count of codes in stock, the oldest first."""
    return query.rows(
        """
        SELECT b.id, p.sku, b.source, b.added, b.added_at, b.withdrawn_at, (
            SELECT count(*) FROM codes WHERE batch_id = b.id AND on_sale AND order_id IS NULL
        ) AS in_stock
        FROM batches b JOIN products p ON p.id = b.product_id ORDER BY b.added_at
        """
    )


def find(batch_id: str | None) -> Batch | None:
    """Return the batch, even if it is withdrawn."""
    return db.session.scalar(select(Batch).filter_by(id=batch_id))


def listing(sku: str | None) -> Listing[Batch]:
    """List the batches of one product, or of all."""
    wanted = matching(select(Batch).join(Product), (Product.sku, sku))
    return Listing(wanted, Batch.added_at, Batch.id)
