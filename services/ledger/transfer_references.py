"""Makes and finds customers' permanent references, such as KD7-M4X-92W.

A customer puts theirs in the title of a bank transfer.
"""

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
    """Reduce a text to capitals and digits, which stay however a bank spaces, cases or wraps it."""
    return re.sub("[^0-9A-Z]", "", folded(text).upper())


def _with_check_character(start: str) -> str:
    weighted = sum(
        place * ALPHABET.index(character) for place, character in enumerate(start, start=2)
    )
    return start + ALPHABET[-weighted % len(ALPHABET)]


def _grouped(reference: str) -> str:
    return "-".join(re.findall("...", reference))


def new() -> str:
    """Make a random reference, whose last character is a check character."""
    rest = (secrets.choice(ALPHABET) for _place in range(LENGTH - 2))
    return _grouped(_with_check_character(secrets.choice(LETTERS) + "".join(rest)))


def found_in(text: str) -> set[str]:
    """Return all in the text that has the form of a reference. `owners` tells which are real."""
    candidates = set(_CANDIDATE.findall(squeezed(text)))
    return {
        _grouped(candidate)
        for candidate in candidates
        if _with_check_character(candidate[:-1]) == candidate
    }


def get_or_create(customer_id: str) -> str:
    """Return the customer's reference, which is created when it is first asked for."""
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
    """Return the wallet of each of these references that belongs to a customer."""
    found = query.rows(
        """
        SELECT transfer_reference, id, email FROM customers
        WHERE transfer_reference = ANY (CAST(:references AS text[]))
        """,
        references=list(references),
    )
    return {reference: Wallet(wallet_id, email) for reference, wallet_id, email in found}


def anonymised_message() -> str:
    """Return the message that refuses money for an anonymised customer."""
    return _("This customer was anonymised, so nobody could spend the money.")


def customer_named(text: str) -> Wallet:
    """Find a wallet by e-mail address, reference, or a transfer's title with one reference in it.

    Raise Invalid, with the reason, unless the text names exactly one.
    """
    references = found_in(text)
    if data_subjects.is_anonymous(lowered(text)):
        raise Invalid(anonymised_message(), field="customer")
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
