"""Keeps the test numbers, the only ones to which a test shop sends real SMS.

Anybody can fill a wallet there with play money, while the provider charges the owner real money.
"""

from collections.abc import Collection, Sequence

from sqlalchemy import select

from models import Route, User, db, query
from providers.adapter import Adapter
from providers.carrier import Carrier
from services.common import phones
from services.common.i18n import _
from services.common.phrases import Phrase
from services.common.refusals import Conflict, Invalid
from services.events import activity
from services.sms import carriers, senders
from tenants.scope import current_tenant

MAX_NUMBERS = 100


def are_needed(adapter: Adapter | None) -> bool:
    """Return whether a connection with this adapter sends only to its test numbers."""
    is_real = isinstance(adapter, Carrier) and adapter.sends_sms and adapter.sends_real_sms
    return is_real and not current_tenant().live


def restricted_connections() -> list[str]:
    """Return the names of the connections that send only to their test numbers."""
    return [name for name, adapter in carriers.adapters().items() if are_needed(adapter)]


def for_connection(connection: str) -> list[str]:
    """Return the connection's test numbers."""
    return db.session.scalar(select(Route.test_numbers).filter_by(connection=connection)) or []


def forbidden(connection: str, carrier: Carrier | None, numbers: Collection[str]) -> set[str]:
    """Return those of the numbers to which this connection may not send."""
    return set(numbers) - set(for_connection(connection)) if are_needed(carrier) else set()


def save(user: User | None, connection: str, entries: Sequence[str]) -> list[str]:
    """Replace a connection's test numbers with those typed, and return them in E.164."""
    if not are_needed(carriers.open_route(connection)):
        raise Conflict(_("Only a test shop's connection that sends real SMS has test numbers."))
    if len(entries) > MAX_NUMBERS:
        raise Invalid(_("List at most %(most)s numbers.", most=MAX_NUMBERS), field="numbers")
    country = senders.home_country()
    numbers = list(dict.fromkeys(_number(entry, country) for entry in entries))
    changed = query.run(
        """
        UPDATE routes SET test_numbers = CAST(:numbers AS text[])
        WHERE connection = :connection AND test_numbers <> CAST(:numbers AS text[])
        """,
        connection=connection,
        numbers=numbers,
    ).rowcount
    if changed:
        what = Phrase("Changed the test numbers of %(name)s.", name=connection)
        activity.record(user, "route.test_numbers_changed", what, connection)
    return numbers


def _number(entry: str, country: str | None) -> str:
    if number := phones.parse_recipient(entry, country):
        return number
    why = _("“%(entry)s” is not a phone number, or it needs its country code.", entry=entry[:40])
    raise Invalid(why, field="numbers")


def forget(numbers: Sequence[str]) -> None:
    """Take the numbers of an anonymised person off every list."""
    query.run(
        """
        UPDATE routes SET test_numbers = ARRAY(
            SELECT number FROM unnest(test_numbers) number
            WHERE number <> ALL (CAST(:numbers AS text[]))
        ) WHERE test_numbers && CAST(:numbers AS text[])
        """,
        numbers=list(numbers),
    )
