"""Reads another shop's customers from a table. Nothing is changed here."""

import re
from dataclasses import dataclass, field
from decimal import Decimal

from pydantic import TypeAdapter, ValidationError

from providers import fields
from services.accounts import old_passwords
from services.catalogue import tiers
from services.catalogue.products import name_key, visible
from services.common import formats, phones
from services.common.i18n import _
from services.common.money import ZERO
from services.moving.customer_columns import COLUMNS, NO_TIER
from services.sms import senders
from services.tables import cells, currencies, statuses, table_reader
from services.tables.cells import Cell
from services.tables.columns import key
from services.tables.saved_choices import SavedChoices
from services.tables.table_choices import Ambiguous, Choices, Reading, in_row
from services.tables.table_rows import Row, RowError, Table
from tenants.scope import current_tenant

MAX_MIB = 10
MAX_ROWS = 50_000
LONGEST_NAME = 200
SAVED_CHOICES = SavedChoices("customers")

_EMAIL: TypeAdapter[str] = TypeAdapter(fields.Email)
_MONEY_WORDS = re.compile("balance|wallet|credit|bakiye|cuzdan|kredi|saldo|portfel|srodki")
_AN_AMOUNT = re.compile(r"\D{0,4}[0-9][0-9 .,]*[.,][0-9]{2}\D{0,4}")
_PASSWORD_WORDS = re.compile("pass|pwd|hash|sifre|parola|haslo|salt")
_BANNED = ("banned", "yasakli", "banli", "zbanowany")
_NOTHING = (*cells.NO_VALUE, "NULL", "\\N")
"""Database dumps write the last two for an empty cell."""


@dataclass(frozen=True, slots=True)
class Person:
    row: int = field(compare=False)
    email: str
    name: str | None
    phone: str | None
    balance: Decimal
    tier_id: str | None
    blocked: bool
    password_hash: str | None = field(repr=False)


@dataclass
class Sheet:
    reading: Reading
    people: list[Person]
    faults: list[str]
    warnings: list[str]

    @property
    def total(self) -> Decimal:
        """Return the control total: the sum of all the balances in the file."""
        return sum((person.balance for person in self.people), ZERO)


def read(data: bytes, choices: Choices | None = None) -> Sheet:
    """Read every row, and collect the errors of single rows. Raises Ambiguous for a question."""
    try:
        table = table_reader.read_table(
            data,
            COLUMNS,
            choices,
            currency=current_tenant().currency,
            recall=SAVED_CHOICES.recall,
            no_header=_("No header was found. One row must name the columns, such as “E-mail”."),
            max_rows=MAX_ROWS,
            max_bytes=MAX_MIB * 2**20,
        )
        _ask_about_unread_columns(table)
        sheet = _Reader(table).read()
    except Ambiguous as question:
        _hide_passwords(question.reading)
        raise
    _hide_passwords(sheet.reading)
    return sheet


def _ask_about_unread_columns(table: Table) -> None:
    """Ask about each column that is not read, and may hold money, tiers or passwords."""
    tier_names = {name_key(tier.name) for tier in tiers.list_all()}
    for at in table.unread():
        samples = [str(cell)[:100] for cell in table.samples(at)]
        has_amounts = all(re.fullmatch(r"\D{0,4}[0-9 .,]+\D{0,4}", text) for text in samples)
        has_cents = any(map(_AN_AMOUNT.fullmatch, samples))
        if _MONEY_WORDS.search(key(table.section.titles[at])) or (
            "balance" not in table.positions and has_amounts and has_cents
        ):
            table.ask_if_it_is(at, "balance")
        if "password" not in table.positions and any(map(old_passwords.looks_like_one, samples)):
            table.ask_if_it_is(at, "password")
        if "tier" not in table.positions and tier_names.intersection(map(name_key, samples)):
            table.ask_if_it_is(at, "tier")
    if "balance" in table.positions:
        table.ask_about_values("currency", currencies.alone, usual=table.finder.currency)


def _hide_passwords(reading: Reading) -> None:
    """Keep hashes out of the preview, and so the passwords of a shop that stored them as typed."""
    for column in reading.columns:
        is_secret = column.meaning == "password" or _PASSWORD_WORDS.search(key(column.title))
        column.samples = [
            "••••••••" if is_secret or old_passwords.looks_like_one(sample) else sample
            for sample in column.samples
        ]


class _Reader:
    """Takes the rows in order, and remembers what it has to say about them."""

    def __init__(self, table: Table) -> None:
        self.table, self.country = table, senders.home_country()
        self.tiers = {name_key(tier.name): tier.id for tier in tiers.list_all()}
        self.bad_phones: list[int] = []
        self.other_hashes: list[int] = []

    def read(self) -> Sheet:
        people: dict[str, Person] = {}
        faults, skipped, stated_total = [], [], None
        for row in self.table:
            try:
                if self._is_remark(row):
                    skipped.append(row.number)
                    stated_total = row.amount("balance") if row.is_total else stated_total
                    continue
                person = self._person(row)
                first = people.setdefault(person.email, person)
                if first != person:
                    message = _(
                        "%(email)s is in row %(row)s too.", email=first.email, row=first.row
                    )
                    raise RowError(message)
                if first is not person:
                    skipped.append(row.number)
            except RowError as error:
                faults.append(in_row(row.number, fields.storable(str(error))))
        self.table.refuse_other_units()
        sheet = Sheet(self.table.reading(), list(people.values()), faults, [])
        sheet.warnings = self._warnings(sorted([*skipped, *self.table.skipped]))
        if stated_total is not None and stated_total != sheet.total:
            sheet.warnings.append(
                _(
                    "The file's own total is %(stated)s, but its rows add up to %(total)s.",
                    stated=formats.money(stated_total),
                    total=formats.money(sheet.total),
                )
            )
        return sheet

    def _warnings(self, skipped: list[int]) -> list[str]:
        few = table_reader.first_few
        found = [
            "balance" not in self.table.positions
            and _("No column is read as the balance, so no money is moved."),
            self.bad_phones
            and _(
                "These rows have no usable phone number, and are taken without one: %(rows)s.",
                rows=few(self.bad_phones),
            ),
            self.other_hashes
            and _(
                "These rows have a password that is no bcrypt hash, and are taken without one: "
                "%(rows)s.",
                rows=few(self.other_hashes),
            ),
            skipped
            and _(
                "Rows skipped as headings, totals or repeats: %(numbers)s.", numbers=few(skipped)
            ),
        ]
        return [text for text in found if isinstance(text, str)]

    def _is_remark(self, row: Row) -> bool:
        """Return whether a row is a total, or a heading or a note that stands alone."""
        if any("@" in str(cell) for cell in row.cells):
            return False
        is_alone = sum(map(bool, row.cells)) == 1 and bool(row.cells[0]) and not row["balance"]
        return row.is_total or (is_alone and (" " in str(row["email"]) or not row["email"]))

    def _person(self, row: Row) -> Person:
        if row.has_shifted:
            raise RowError(_("it has more cells than the header. Quote a cell with a separator."))
        if row["email"] in _NOTHING:
            raise RowError(_("the e-mail address is missing."))
        return Person(
            row.number,
            row.read("email", _email),
            _full_name(row.read("name", _name), row.read("surname", _name)),
            self._phone(row),
            self._balance(row),
            row.read("tier", self._tier),
            row.read("status", _is_closed) or row.read("blocked", _is_ticked),
            self._password_hash(row),
        )

    def _phone(self, row: Row) -> str | None:
        """Return the number. One that is none is left out, since nothing depends on it."""
        if (cell := row["phone"]) in _NOTHING:
            return None
        text = "" if cells.is_mangled(cell) or cells.is_error(cell) else cells.identifier(cell)
        if (number := phones.parse_recipient(text, self.country)) is None:
            self.bad_phones.append(row.number)
        return number

    def _balance(self, row: Row) -> Decimal:
        amount = None if row["balance"] in _NOTHING else row.amount("balance")
        if not amount:
            return ZERO
        if (other := row.currency("balance")) != (ours := self.table.finder.currency):
            message = _(
                "the balance is in %(other)s, and this shop's currency is %(ours)s.",
                other=other,
                ours=ours,
            )
            raise RowError(message)
        return row.read("balance", lambda _cell: _not_a_debt(amount))

    def _tier(self, cell: Cell) -> str | None:
        tier_id = self.tiers.get(name_key(str(cell))) if cell else None
        if tier_id is None and cell not in _NOTHING and not NO_TIER.fullmatch(key(str(cell))):
            raise ValueError(_("is none of your tiers. Add it under Dealer tiers first"))
        return tier_id

    def _password_hash(self, row: Row) -> str | None:
        """Return the row's bcrypt hash. No message repeats the cell, which may be a password."""
        text = str(row["password"])
        if not old_passwords.looks_like_one(text):
            if text not in _NOTHING:
                self.other_hashes.append(row.number)
            return None
        if (cost := old_passwords.cost_of(text)) is None:
            raise RowError(_("the password hash is cut off or damaged. Export it again."))
        if cost > old_passwords.MAX_COST:
            message = _(
                "the password hash has a cost above %(most)s. Empty the cell.",
                most=old_passwords.MAX_COST,
            )
            raise RowError(message)
        return text


def _email(cell: Cell) -> str:
    try:
        return _EMAIL.validate_python(visible(str(cell)[:400]).removeprefix("mailto:"))
    except ValidationError:
        raise ValueError(_("is not an e-mail address")) from None


def _name(cell: Cell) -> str:
    text = "" if cell in _NOTHING else " ".join(str(cell).split())
    if len(text) > LONGEST_NAME:
        raise ValueError(_("has more than %(most)s characters", most=LONGEST_NAME))
    if re.search("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffd]", text):
        raise ValueError(_("has unreadable letters. Save the file as XLSX"))
    return text


def _full_name(name: str, surname: str) -> str | None:
    """Join the two, unless the name is a full one that has the surname already."""
    whole = name if name.endswith(f" {surname}") else f"{name} {surname}"
    return whole.strip()[:LONGEST_NAME] or None


def _not_a_debt(amount: Decimal) -> Decimal:
    if amount < 0:
        raise ValueError(_("is a debt, and a wallet cannot open with one. Write 0"))
    return amount


def _is_closed(cell: Cell) -> bool:
    return bool(cell) and (statuses.is_spent("active", cell) or key(str(cell)) in _BANNED)


def _is_ticked(cell: Cell) -> bool:
    return bool(cell) and (statuses.is_spent("blocked", cell) or key(str(cell)) in _BANNED)
