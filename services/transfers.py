"""Crediting a bank transfer: an event and a payment, both keyed by the bank's own reference."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal

from sqlalchemy import select

from models import Connection, User, db, query
from providers.bank_transfer import BankTransfer
from providers.facts import PaymentFact
from services import activity, connections, events, formats, transfer_references
from services.events import Subject
from services.outcome import Wallet
from services.phrases import Phrase
from services.refusals import Conflict, Invalid
from services.settle import settle
from services.words import _
from tenants.log_context import now_about
from tenants.scope import current_tenant

CODE = BankTransfer.name
"""One for all of a shop's accounts: no choice of account can make a transfer look new."""
LONGEST_REFERENCE = 100

CREDITED = f"""
    SELECT p.transaction_id AS reference, p.amount, c.id AS customer_id, c.email, p.created_at,
           e.id AS event_id, CAST(left(e.fact ->> 'happened_at', 10) AS date) AS day
    FROM payments p JOIN customers c ON c.id = p.customer_id
    JOIN events e ON e.id = '{CODE}:' || p.transaction_id
    WHERE p.provider_code = '{CODE}'
"""


@dataclass(frozen=True)
class Transfer:
    reference: str
    """The bank's, as `bank_reference` gives it."""
    amount: Decimal
    wallet: Wallet
    day: date | None

    @property
    def fingerprint(self) -> str:
        return events.digest([self.reference, f"{self.amount.normalize():f}", self.wallet.id])


def accounts() -> list[BankTransfer]:
    """Those that are not paused."""
    wanted = select(Connection).filter_by(provider=CODE, paused=False).order_by(Connection.seq)
    opened = map(connections.adapter, db.session.scalars(wanted).all())
    return [it for it in opened if isinstance(it, BankTransfer)]


def refuse_without_account() -> None:
    if not accounts():
        raise Conflict(_("Nothing can be credited until a bank account is connected or resumed."))


def bank_reference(text: str) -> str:
    """The same however it was typed, and after a spreadsheet has taken it for a number.

    Raises ValueError with words that can follow the value.
    """
    if re.fullmatch(r"[0-9]([.,][0-9]+)?E\+[0-9]+", text, re.IGNORECASE):
        raise rounded_by_a_spreadsheet()
    reference = transfer_references.squeezed(re.sub(r"^([0-9]+)[.,]00?$", r"\1", text)).lstrip("0")
    if not re.search("[0-9]", reference) or len(reference) > LONGEST_REFERENCE:
        raise ValueError(_("is not a bank's number for one transfer"))
    return reference


def rounded_by_a_spreadsheet() -> ValueError:
    return ValueError(_("was changed by a spreadsheet; use the file as the bank gave it"))


def is_the_customers_own() -> str:
    return _("This is the customer's own reference. The bank's is new for each transfer.")


def credited(references: Iterable[str], customer_ids: Iterable[str] = ()) -> dict[str, Transfer]:
    """By reference: those with these references, and all of these customers'."""
    found = query.rows(
        f"""{CREDITED} AND (p.transaction_id = ANY (CAST(:references AS text[]))
                            OR p.customer_id = ANY (CAST(:ids AS text[])))""",
        references=list(references),
        ids=list(customer_ids),
    )
    return {
        it.reference: Transfer(it.reference, it.amount, Wallet(it.customer_id, it.email), it.day)
        for it in found
    }


def contradiction(earlier: Transfer) -> str:
    return _(
        "The bank's reference %(reference)s was already credited as %(amount)s to %(email)s.",
        reference=earlier.reference,
        amount=formats.money(earlier.amount),
        email=earlier.wallet.email,
    )


def confirm(user: User, transfer: Transfer) -> bool:
    """`credit`, for one that was typed in."""
    refuse_without_account()
    if transfer_references.owners(transfer_references.found_in(transfer.reference)):
        raise Invalid(is_the_customers_own(), field="reference")
    return credit(user, transfer)


def credit(user: User, transfer: Transfer) -> bool:
    """False if just this was credited before. Whoever comes at the same instant waits here."""
    fact = PaymentFact(
        key=transfer.reference,
        type="payment.succeeded",
        transaction_id=transfer.reference,
        happened_at=datetime.combine(transfer.day, time(), UTC) if transfer.day else None,
        amount=transfer.amount,
        currency=current_tenant().currency,
        email=transfer.wallet.email,
    )
    now_about(events.id_of(CODE, fact))
    if not events.store(None, CODE, fact):
        [earlier] = credited([transfer.reference]).values()
        if earlier.fingerprint != transfer.fingerprint:
            raise Conflict(contradiction(earlier), field="reference")
        return False
    settle(Subject(CODE, fact.subject))
    what = Phrase(
        "Credited the bank transfer %(reference)s of %(amount)s to %(email)s.",
        reference=transfer.reference,
        amount=transfer.amount,
        email=transfer.wallet.email,
    )
    activity.record(user, "transfer.credited", what, transfer.wallet.id)
    return True
