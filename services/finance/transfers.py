"""Credits a bank transfer as an event and a payment, both keyed by the bank's own reference."""

import json
import re
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, time

from sqlalchemy import select

from models import Connection, User, db, query
from providers.bank_transfer.adapter import BankTransfer
from providers.facts import PaymentFact
from services.common import formats
from services.common.i18n import _
from services.common.phrases import Phrase
from services.common.refusals import Conflict, Invalid
from services.connections import connection_store
from services.events import activity, event_store
from services.events.event_store import Subject
from services.finance import look_alikes
from services.finance.look_alikes import EarlierEntry, Movement
from services.ledger import postings, transfer_references
from services.settlement.settle import settle_subject
from tenants.log_context import bind_event_id
from tenants.scope import current_tenant

CODE = BankTransfer.name
"""The provider code of all of a shop's accounts, so that no account makes a transfer look new."""
LONGEST_REFERENCE = 100
EARLIEST_DAY = date(2000, 1, 1)


def accounts() -> list[BankTransfer]:
    """Return the shop's bank accounts that are not paused."""
    wanted = select(Connection).filter_by(provider=CODE, paused=False).order_by(Connection.seq)
    opened = map(connection_store.adapter, db.session.scalars(wanted).all())
    return [adapter for adapter in opened if isinstance(adapter, BankTransfer)]


def refuse_without_account() -> None:
    if not accounts():
        raise Conflict(_("Nothing can be credited until a bank account is connected or resumed."))


def bank_reference(text: str) -> str:
    """Normalise a bank's reference, however it was typed or a spreadsheet has formatted it.

    Raises ValueError with words that can follow the value.
    """
    if re.fullmatch(r"[0-9]([.,][0-9]+)?E\+[0-9]+", text, re.IGNORECASE):
        raise ValueError(_("was changed by a spreadsheet; use the original file"))
    reference = transfer_references.squeezed(re.sub(r"^([0-9]+)[.,]00?$", r"\1", text)).lstrip("0")
    if not re.search("[0-9]", reference) or len(reference) > LONGEST_REFERENCE:
        raise ValueError(_("is not a bank's number for one transfer"))
    return reference


def own_reference_message() -> str:
    return _("This is the customer's own reference. The bank's is new for each transfer.")


def booking_day_error(day: date) -> str | None:
    """Return what is wrong with a booking day, if anything.

    A bank may date a transfer ahead, but only as far as its next working day.
    """
    if day > look_alikes.today() + look_alikes.NEARBY:
        return _("The booking day %(day)s is in the future.", day=formats.day(day))
    return _("Check the year.") if day < EARLIEST_DAY else None


def confirm(user: User, movement: Movement, approval: str | None) -> bool:
    """Check a transfer that was typed in, and credit it."""
    refuse_without_account()
    if transfer_references.owners(transfer_references.found_in(movement.reference)):
        raise Invalid(own_reference_message(), field="reference")
    if movement.day and (error := booking_day_error(movement.day)):
        raise Invalid(error, field="day")
    return credit(user, movement, approval)


def credit(
    user: User,
    movement: Movement,
    approval: str | None,
    unexplained: Callable[[Sequence[EarlierEntry]], Sequence[EarlierEntry]] = list,
) -> bool:
    """Credit a transfer, or return False if this very transfer was credited before.

    A look-alike needs an `approval` token. `unexplained` leaves out the earlier entries
    that a statement shows to be other transfers.
    """
    assert movement.wallet
    look_alikes.lock_staff_entries()
    known = look_alikes.related_entries([movement])
    if any(earlier.stands_for(movement) for earlier in known):
        return False
    if postings.lock_is_anonymised(movement.wallet):
        raise Invalid(transfer_references.anonymised_message(), field="customer")
    look_alikes.require_approval(movement, unexplained(known), approval)

    # No reference has a hyphen, so a number that is used again gets an id of its own.
    uses = sum(earlier.movement.reference == movement.reference for earlier in known)
    transaction_id = f"{movement.reference}-{uses + 1}" if uses else movement.reference
    fact = PaymentFact(
        key=transaction_id,
        type="payment.succeeded",
        transaction_id=transaction_id,
        happened_at=datetime.combine(movement.day, time(), UTC) if movement.day else None,
        amount=movement.amount,
        currency=current_tenant().currency,
        email=movement.wallet.email,
    )
    bind_event_id(event_store.id_of(CODE, fact))
    if not event_store.store(None, CODE, fact):
        raise Conflict(look_alikes.already_credited_message(movement), field="reference")
    settle_subject(Subject(CODE, fact.subject))
    _remember(movement, transaction_id)
    values = {
        "reference": movement.reference,
        "amount": movement.amount,
        "email": movement.wallet.email,
    }
    what = Phrase("Credited the bank transfer %(reference)s of %(amount)s to %(email)s.", **values)
    activity.record(user, "transfer.credited", what, movement.wallet.id)
    return True


def _remember(movement: Movement, transaction_id: str) -> None:
    query.run(
        """
        INSERT INTO transfers (payment_id, customer_id, reference, booked_on, by_hand, marks)
        SELECT id, customer_id, :reference, :day, :by_hand, CAST(:marks AS jsonb) FROM payments
        WHERE transaction_id = :transaction_id AND provider_code = :code
        """,
        reference=movement.reference,
        day=movement.day,
        by_hand=movement.by_hand,
        marks=json.dumps(movement.marks.stored()),
        transaction_id=transaction_id,
        code=CODE,
    )
