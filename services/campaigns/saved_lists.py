"""Keeps the lists of recipients that a customer saves for later campaigns."""

import json
from collections.abc import Iterator, Sequence

from sqlalchemy import Select, delete, func, select

from models import SavedList, SavedRecipient, db, query
from models.base import new_id
from services.campaigns import campaign_quotes, saved_items
from services.common import phones
from services.common.i18n import _
from services.common.refusals import Conflict
from services.ledger import data_subjects
from services.sms import senders
from services.sms.recipient_lists import Contact
from services.tables import exports

MAX_LISTS = 50
KEPT_MONTHS = 24
"""A list that has been neither saved nor sent to for so long is deleted."""
BATCH = 5000


def save(customer_id: str, name: str, contacts: Sequence[Contact]) -> SavedList:
    """Store a list under a name. One that has that name already is replaced, and keeps its id."""
    data_subjects.refuse_if_anonymised(customer_id)
    if not senders.for_customer(customer_id):
        raise Conflict(_("Lists can be saved once you have a number or an approved sender name."))
    _lock(customer_id)
    existing = {saved.name: saved for saved in saved_items.by_name(SavedList, customer_id)}
    if name not in existing and len(existing) >= MAX_LISTS:
        raise Conflict(_("You can save at most %(most)s lists. Delete one.", most=MAX_LISTS))
    saved = existing.get(name) or SavedList(id=new_id("lst"), customer_id=customer_id, name=name)
    saved.columns, saved.size = campaign_quotes.columns_of(contacts), len(contacts)
    mark_used(saved)
    db.session.add(saved)
    db.session.flush()
    db.session.execute(delete(SavedRecipient).filter_by(list_id=saved.id))
    country = senders.home_country()
    for first in range(0, len(contacts), BATCH):
        batch = contacts[first : first + BATCH]
        query.run(
            """
            INSERT INTO saved_recipients (list_id, number, fields)
            SELECT :id, * FROM unnest(CAST(:numbers AS text[]), CAST(:fields AS jsonb[]))
            """,
            id=saved.id,
            numbers=[phones.parse_recipient(one.entry, country) or one.entry for one in batch],
            fields=[json.dumps(one.fields) for one in batch],
        )
    return saved


def mark_used(saved: SavedList) -> None:
    saved.used_at = query.value("SELECT now()")


def recipients(saved: SavedList, number: str = "") -> Select[SavedRecipient]:
    """Select a list's recipients in order, or those whose number has these digits."""
    digits = "".join(filter(str.isdigit, number)).lstrip("0")
    wanted = select(SavedRecipient).filter_by(list_id=saved.id).order_by(SavedRecipient.seq)
    found = SavedRecipient.number.contains(digits or number, autoescape=True)
    return wanted.where(found) if number else wanted


def contacts_of(saved: SavedList) -> list[Contact]:
    sql = "SELECT number, fields FROM saved_recipients WHERE list_id = :id ORDER BY seq"
    return [
        Contact(number, {name: fields.get(name, "") for name in saved.columns})
        for number, fields in query.run(sql, id=saved.id)
    ]


def remove_number(saved: SavedList, number: str) -> None:
    """Take a number off a list, with its fields."""
    _lock(saved.customer_id)
    gone = query.run(
        "DELETE FROM saved_recipients WHERE list_id = :id AND number = :number",
        id=saved.id,
        number=number,
    ).rowcount
    query.run("UPDATE saved_lists SET size = size - :gone WHERE id = :id", id=saved.id, gone=gone)


def remove(saved: SavedList) -> None:
    _lock(saved.customer_id)
    db.session.execute(delete(SavedRecipient).filter_by(list_id=saved.id))
    db.session.execute(delete(SavedList).filter_by(id=saved.id))


def expire() -> None:
    """Delete the tenant's lists that have long been unused, each in a transaction of its own."""
    before = func.now() - func.make_interval(0, KEPT_MONTHS)
    while unused := db.session.scalar(select(SavedList).where(SavedList.used_at < before).limit(1)):
        remove(unused)
        db.session.commit()


def as_csv(saved: SavedList) -> Iterator[bytes]:
    columns, in_order = saved.columns, recipients(saved)

    def read(after: int | None) -> tuple[exports.Rows, int | None]:
        left = in_order.where(SavedRecipient.seq > (after or 0))
        batch = db.session.scalars(left.limit(BATCH)).all()
        rows = [[one.number, *map(one.fields.get, columns)] for one in batch]
        return rows, batch[-1].seq if batch else None

    header = [_("Phone number"), *columns]
    return exports.spreadsheet_csv(exports.Table("list", header, exports.in_batches(read)))


def _lock(customer_id: str) -> None:
    """Let a customer's lists change one at a time. A double click waits for the first click."""
    query.run("SET LOCAL lock_timeout = '60s'")
    query.lock_name(f"saved lists of {customer_id}")
