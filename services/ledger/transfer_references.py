"""A customer's permanent reference, such as KD7-M4X-92W, which they put in a transfer's title."""

import re
import secrets
from collections.abc import Iterable

from sqlalchemy.exc import IntegrityError

from models import db, query
from providers.fields import lowered
from services.common.formats import folded
from services.common.i18n import _
from services.common.refusals import Invalid
from services.events.outcome import Wallet
from services.ledger import customers, data_subjects

# No vowels, so no words and no dotted İ; nothing that looks like another character. Their number
# is prime, so the check catches every wrong character and every two that changed places.
DIGITS, LETTERS = "23456789", "CDFHJKLMNPRTVWX"
ALPHABET = DIGITS + LETTERS
LENGTH = 9

_CANDIDATE = re.compile(f"(?=([{LETTERS}][{ALPHABET}]{{{LENGTH - 1}}}))")


def squeezed(text: str) -> str:
    """What is left of a text however a bank spaces, cases or wraps it."""
    return re.sub("[^0-9A-Z]", "", folded(text).upper())


def _checked(start: str) -> str:
    weighted = sum(place * ALPHABET.index(it) for place, it in enumerate(start, start=2))
    return start + ALPHABET[-weighted % len(ALPHABET)]


def _grouped(reference: str) -> str:
    return "-".join(re.findall("...", reference))


def new() -> str:
    rest = (secrets.choice(ALPHABET) for _place in range(LENGTH - 2))
    return _grouped(_checked(secrets.choice(LETTERS) + "".join(rest)))


def found_in(text: str) -> set[str]:
    """Whatever has the form of a reference. Only `owners` knows whether it is one."""
    candidates = set(_CANDIDATE.findall(squeezed(text)))
    return {_grouped(it) for it in candidates if _checked(it[:-1]) == it}


def of(customer_id: str) -> str:
    """It is made when it is first asked for."""
    read = "SELECT transfer_reference FROM customers WHERE id = :id"
    give = "UPDATE customers SET transfer_reference = :new WHERE id = :id"
    while (reference := query.value(read, id=customer_id)) is None:
        try:
            with db.session.begin_nested():
                query.run(f"{give} AND transfer_reference IS NULL", id=customer_id, new=new())
        except IntegrityError:
            continue  # Another customer has it.
    return str(reference)


def owners(references: Iterable[str]) -> dict[str, Wallet]:
    found = query.rows(
        """
        SELECT transfer_reference, id, email FROM customers
        WHERE transfer_reference = ANY (CAST(:references AS text[]))
        """,
        references=list(references),
    )
    return {reference: Wallet(its_id, email) for reference, its_id, email in found}


def is_anonymised() -> str:
    return _("This customer was anonymised, so nobody could spend the money.")


def customer_named(text: str) -> Wallet:
    """By an e-mail address, a reference, or a whole title with one reference in it."""
    references = found_in(text)
    if data_subjects.is_anonymous(lowered(text)):
        raise Invalid(is_anonymised(), field="customer")
    if wallet := customers.find(lowered(text)):
        return wallet
    match list(owners(references).values()):
        case [wallet]:
            return wallet
        case [_first, *_others]:
            why = _("This has the references of several customers.")
        case _ if "@" in text:
            why = _("No customer has this e-mail address.")
        case _ if not references and len(squeezed(text)) == LENGTH:
            why = _("This reference is mistyped: its last character does not fit the others.")
        case _:
            why = _("No customer has this reference.")
    raise Invalid(why, field="customer")
