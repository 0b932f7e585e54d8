"""Compares a sheet of customers with the shop, and adds them with their opening balances.

All of a sheet is one transaction, and whatever has come in before is left as it is.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from decimal import Decimal
from functools import partial
from typing import Any

from models import User, bulk, query
from models.base import new_id
from services.common import formats, restore_hold
from services.common.i18n import _
from services.common.money import ZERO
from services.common.phrases import Phrase
from services.common.refusals import Conflict
from services.events import activity, event_store
from services.events.outcome import Outcome, Wallet
from services.ledger import postings
from services.moving import customer_sheet
from services.moving.customer_sheet import Person, Sheet
from services.settlement.settle import Outcomes, settle
from services.tables.table_reader import first_few

EVENT_TYPE = "wallet.opened"
AT_ONCE = 500

_Opening = tuple[Outcome, Wallet, Decimal]

_KNOWN = """
    SELECT id, email, moved_in_at IS NOT NULL AS has_moved,
           (SELECT amount FROM ledger WHERE customer_id = c.id AND kind = 'opening') AS opening,
           (SELECT true FROM ledger WHERE customer_id = c.id LIMIT 1) AS is_in_use,
           (SELECT true FROM users WHERE email = c.email AND customer_id IS NOT NULL) AS has_account
    FROM customers c WHERE email = ANY (CAST(:emails AS text[])) AND NOT guest
"""
# Their address is gone, but the digest of their opening's event still tells it.
_ERASED = """
    SELECT (SELECT digest FROM events WHERE id = 'system:opening:' || c.id)
    FROM customers c WHERE anonymised_at IS NOT NULL AND moved_in_at IS NOT NULL
"""
_ADD_CUSTOMERS = bulk.Statement(
    "id text, email text, name text, phone text, tier_id text, blocked boolean",
    """
    INSERT INTO customers AS c (id, email, name, phone, tier_id, blocked, moved_in_at)
    SELECT id, email, name, phone, tier_id, blocked, now() FROM given ORDER BY place
    ON CONFLICT (tenant_id, email) WHERE NOT guest DO UPDATE
    SET name = coalesce(c.name, excluded.name), phone = coalesce(c.phone, excluded.phone),
        tier_id = coalesce(c.tier_id, excluded.tier_id), blocked = c.blocked OR excluded.blocked,
        moved_in_at = excluded.moved_in_at
    RETURNING id, email
    """,
)
_ADD_ACCOUNTS = bulk.Statement(
    "id text, email text, customer_id text, password_hash text",
    """
    INSERT INTO users (id, email, role, customer_id, password_hash, email_confirmed)
    SELECT id, email, 'customer', customer_id, password_hash, false FROM given
    ON CONFLICT DO NOTHING
    """,
)
_ADD_EVENTS = bulk.Statement(
    "id text, subject text, digest text",
    f"""
    INSERT INTO events (id, provider_code, type, subject, digest, status)
    SELECT id, 'system', '{EVENT_TYPE}', subject, digest, 'pending' FROM given ORDER BY place
    """,
)


@dataclass
class Plan:
    sheet: Sheet
    wallet_ids: dict[str, str] = field(default_factory=dict)
    """The wallet of each address that the shop knows already."""
    arriving: list[Person] = field(default_factory=list)
    """Those whom no sheet has named before, whether or not they have a wallet."""
    accounts: list[Person] = field(default_factory=list)
    """Those who get their old password."""
    openings: list[Person] = field(default_factory=list)
    held_back: list[Person] = field(default_factory=list)
    """Those whose wallet is in use here, so that their balance may be in it already."""
    differing: list[Person] = field(default_factory=list)
    """Those who have opened with another balance than the sheet's."""
    erased: list[Person] = field(default_factory=list)

    @property
    def existing(self) -> int:
        return len(self.wallet_ids) + len(self.erased)

    @property
    def added(self) -> int:
        return len(self.sheet.people) - self.existing

    @property
    def opening_total(self) -> Decimal:
        return sum((person.balance for person in self.openings), ZERO)

    @property
    def changes_something(self) -> bool:
        return bool(self.arriving or self.accounts or self.openings)

    def digest(self) -> str:
        """Return a hash that is the same only for the same changes."""
        return event_store.digest(repr((self.arriving, self.accounts, self.openings)))

    def warnings(self) -> list[str]:
        """Return a sentence for each part of the sheet that is left out."""
        found = [
            self.held_back
            and _(
                "The wallets of these rows are already in use here, so their balances of "
                "%(total)s in all are left out: %(rows)s.",
                total=formats.money(sum((person.balance for person in self.held_back), ZERO)),
                rows=_rows(self.held_back),
            ),
            self.differing
            and _(
                "These rows were moved earlier with another balance, which stands. To change it, "
                "adjust the wallet: %(rows)s.",
                rows=_rows(self.differing),
            ),
            self.erased
            and _(
                "These rows were moved earlier and then anonymised, and are left out: %(rows)s.",
                rows=_rows(self.erased),
            ),
        ]
        return [*(text for text in found if isinstance(text, str)), *self.sheet.warnings]


def _rows(people: Sequence[Person]) -> str:
    return first_few([person.row for person in people])


def lock() -> None:
    """Make imports take turns, so that a plan which is made afterwards sees the last one's rows."""
    restore_hold.refuse_early()
    query.run("SET LOCAL lock_timeout = '120s'")
    query.lock_name("moving in")


def plan(sheet: Sheet, *, add_to_used: bool = False) -> Plan:
    """Return what the sheet would change. `add_to_used` also opens wallets that are in use."""
    query.force_custom_plans()
    emails = [person.email for person in sheet.people]
    known = {wallet.email: wallet for wallet in query.rows(_KNOWN, emails=emails)}
    erased = set(query.run(_ERASED).scalars())
    found = Plan(sheet)
    for person in sheet.people:
        if erased and _digest(person.email) in erased:
            found.erased.append(person)
        else:
            _place(found, person, known.get(person.email), add_to_used)
    return found


def _place(found: Plan, person: Person, wallet: Any, add_to_used: bool) -> None:
    if wallet:
        found.wallet_ids[person.email] = wallet.id
    if not (wallet and wallet.has_moved):
        found.arriving.append(person)
    if person.password_hash and not (wallet and wallet.has_account):
        found.accounts.append(person)
    if wallet and wallet.opening is not None:
        if wallet.opening != person.balance and _has_balances(found.sheet):
            found.differing.append(person)
    elif person.balance:
        is_in_doubt = wallet and wallet.is_in_use and not add_to_used
        (found.held_back if is_in_doubt else found.openings).append(person)


def _has_balances(sheet: Sheet) -> bool:
    return any(column.meaning == "balance" for column in sheet.reading.columns)


def _digest(email: str) -> str:
    return event_store.digest([EVENT_TYPE, email])


def apply(user: User | None, found: Plan) -> None:
    """Apply a plan that was made under `lock`, from a sheet without errors."""
    if found.sheet.faults:
        raise Conflict(found.sheet.faults[0])
    if not found.changes_something:
        return
    new = [
        asdict(person) | {"id": new_id("cus"), "password_hash": None} for person in found.arriving
    ]
    wallet_ids = found.wallet_ids | {row.email: row.id for row in _ADD_CUSTOMERS(new)}
    openings = _add_events(found.openings, wallet_ids)
    if max(len(found.accounts), len(openings)) > bulk.MANY:
        bulk.plan_for_many("customers", "events")
    _ADD_ACCOUNTS(
        [
            {
                "id": new_id("usr"),
                "email": person.email,
                "customer_id": wallet_ids[person.email],
                "password_hash": person.password_hash,
            }
            for person in found.accounts
        ]
    )
    for start in range(0, len(openings), AT_ONCE):
        settle(partial(_post, openings[start : start + AT_ONCE]))
    customer_sheet.SAVED_CHOICES.remember(found.sheet.reading)
    what = Phrase(
        "Imported customers. Added: %(added)s. Opening balances: %(total)s.",
        added=found.added,
        total=found.opening_total,
    )
    activity.record(user, "wallet.imported", what)


def _add_events(people: Sequence[Person], wallet_ids: Mapping[str, str]) -> list[_Opening]:
    """Store an event for each balance. Its id names the wallet, so that a wallet has only one."""
    openings, events = [], []
    for person in people:
        wallet = Wallet(wallet_ids[person.email], person.email)
        event_id, subject = f"system:opening:{wallet.id}", f"wallet:{wallet.id}"
        openings.append((Outcome(event_id, EVENT_TYPE), wallet, person.balance))
        events.append({"id": event_id, "subject": subject, "digest": _digest(wallet.email)})
    _ADD_EVENTS(events)
    return openings


def _post(openings: Sequence[_Opening]) -> Outcomes:
    with bulk.batch():
        for outcome, wallet, amount in openings:
            outcome.did(Phrase("Opening balance of %(amount)s from the old shop.", amount=amount))
            postings.post(outcome, "opening", wallet, amount)
    return [[outcome] for outcome, _wallet, _amount in openings]
