"""Numbers the documents without gaps, just after their events have committed.

One transaction at a time numbers a shop's documents. No sale takes its lock, and a sale that is
rolled back has used no number.
"""

from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo

from models import db, query
from services.common import shop_settings
from services.orders import receipts
from services.orders.receipt_amounts import Receipt
from services.sales import document_webhooks

BATCH = 500


def number_next() -> bool:
    """Number the documents that have waited longest, and return True if more may wait."""
    query.lock_name("document numbers")
    query.force_custom_plans()  # The table of notes is mostly empty, and now and then very long.
    notes = query.rows("SELECT seq, paid_for, cause FROM unnumbered ORDER BY seq LIMIT :n", n=BATCH)
    if not notes:
        return False
    causes = {(note.paid_for, note.cause) for note in notes}
    due = [
        receipt
        for receipt in receipts.headings_for(*{note.paid_for for note in notes})
        if receipt.number is None and (receipt.paid_for, receipt.cause) in causes
    ]
    due.sort(key=lambda receipt: receipt.issued_at)
    _give_numbers(due)
    query.run(
        "DELETE FROM unnumbered WHERE seq = ANY (CAST(:done AS bigint[]))",
        done=[note.seq for note in notes],
    )
    document_webhooks.queue(due)
    return len(notes) == BATCH


def catch_up() -> None:
    """Number every document that has been issued by now. It commits after each batch."""
    last = query.value("SELECT max(seq) FROM unnumbered")
    while last and query.value("SELECT min(seq) <= :last FROM unnumbered", last=last):
        number_next()
        db.session.commit()


def numbered(receipt: Receipt) -> Receipt:
    """Return a document with its number. It commits if no worker had given that yet."""
    if receipt.number:
        return receipt
    catch_up()
    return next(found for found in receipts.list_for(receipt.paid_for) if found.id == receipt.id)


def _letter(receipt: Receipt) -> str:
    """Return the letter of a document's series: receipt, credit note, payment or amended copy."""
    if receipt.amends:
        return "A"
    return "R" if receipt.kind == "sale" else "C" if receipt.sold else "P"


def _series(receipt: Receipt, zone: tzinfo, restored: datetime | None) -> str:
    """Name a document's series, which begins anew with the shop's year and after a restore.

    Nobody knows which numbers were given after the backup, so that year's series cannot go on.
    """
    year = receipt.issued_at.astimezone(zone).year
    name = f"{_letter(receipt)}-{year}"
    if restored and year <= restored.astimezone(zone).year:
        return f"{name}-{restored.astimezone(UTC):%m%d%H%M}"
    return name


def _give_numbers(due: Sequence[Receipt]) -> None:
    """Store the next numbers for these documents."""
    restored = query.value("SELECT greatest(gap_until, restored_to) FROM installation")
    zone = shop_settings.time_zone()
    series = [_series(receipt, zone, restored) for receipt in due]
    sql = """
        SELECT name, (
            SELECT coalesce(max(place), 0) FROM document_numbers WHERE series = name
        ) AS place
        FROM unnest(CAST(:names AS text[])) name
    """
    last = {row.name: row.place for row in query.rows(sql, names=list(set(series)))}
    places = []
    for name in series:
        last[name] += 1
        places.append(last[name])
    query.run(
        """
        INSERT INTO document_numbers (id, paid_for, series, place) SELECT * FROM unnest(
            CAST(:ids AS text[]), CAST(:paid_for AS text[]), CAST(:series AS text[]),
            CAST(:places AS bigint[])
        )
        """,
        ids=[receipt.id for receipt in due],
        paid_for=[receipt.paid_for for receipt in due],
        series=series,
        places=places,
    )
