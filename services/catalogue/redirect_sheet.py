"""Reads a sheet of redirects, and compares it with those in force. Nothing is changed here."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from providers.fields import storable
from services.catalogue import groups, products, redirects
from services.common.i18n import _, lazy
from services.tables import table_reader
from services.tables.cells import Cell
from services.tables.columns import Column, in_order
from services.tables.saved_choices import SavedChoices
from services.tables.table_choices import Choices, Reading, in_row
from services.tables.table_rows import Row, RowError, Table

MAX_MIB = 4
MAX_ROWS = 20_000
SAVED_CHOICES = SavedChoices("redirects")

_OLD = """oldaddress oldurl oldpath oldlink old from fromurl redirectfrom source sourceurl
    requestpath eskiadres eskiurl eskilink eski kaynak staryadres staryurl stary zrodlo url path"""
_NEW = """newaddress newurl newpath newlink new to tourl redirectto target targeturl targetpath
    destination yeniadres yeniurl yenilink yeni hedef nowyadres nowyurl nowy cel sku stokkodu group
    grup grupa"""
_COLUMNS = {
    "old": Column(in_order(_OLD), required=True, label=lazy("Old address")),
    "new": Column(in_order(_NEW), required=True, label=lazy("New address")),
}


class Change(NamedTuple):
    old_address: str
    before: str | None
    after: str | None
    """The new path, or None if the redirect is removed."""


@dataclass
class RedirectPlan:
    reading: Reading
    changes: list[Change] = field(default_factory=list)
    unchanged: int = 0
    faults: list[str] = field(default_factory=list)

    def digest(self) -> str:
        """Return a hash that is the same only for the same changes."""
        return hashlib.sha256(repr(self.changes).encode()).hexdigest()


def plan(data: bytes, choices: Choices, is_page: Callable[[str], bool]) -> RedirectPlan:
    """Return what the sheet would change, with the errors of single rows.

    `is_page` tells whether the storefront has a route for a path.
    """
    table = table_reader.read_table(
        data,
        _COLUMNS,
        choices,
        recall=SAVED_CHOICES.recall,
        without_header=_first_two_columns,
        max_rows=MAX_ROWS,
        max_bytes=MAX_MIB * 2**20,
    )
    pages, faults = _Pages(is_page), []
    wanted: dict[str, tuple[int, str | None]] = {}
    for row in table:
        try:
            old, new = _read(row, pages)
            first, earlier = wanted.setdefault(old, (row.number, new))
            if earlier != new:
                raise RowError(_("row %(row)s leads this address elsewhere.", row=first))
        except RowError as error:
            faults.append((row.number, str(error)))

    in_force = redirects.every()
    after = in_force | {old: new for old, (_number, new) in wanted.items()}
    for number, new in wanted.values():
        key = redirects.key_of(new or "")
        if new and (after.get(key) or after.get(key.partition("?")[0])):
            faults.append((number, _("%(path)s is itself redirected.", path=new)))
    changes = [Change(old, in_force.get(old), after[old]) for old in wanted]
    changes = [change for change in changes if change.before != change.after]
    named = [in_row(number, storable(message)) for number, message in sorted(faults)]
    return RedirectPlan(table.reading(), changes, len(wanted) - len(changes), named)


def apply(checked: RedirectPlan) -> None:
    """Apply a plan that has no errors, and that was made under the catalogue's lock."""
    redirects.save({change.old_address: change.after for change in checked.changes})
    SAVED_CHOICES.remember(checked.reading)


def _first_two_columns(table: Table) -> dict[str, int] | None:
    first = str(next(iter(table.head[0][1]), ""))
    return {"old": 0, "new": 1} if first.startswith(("/", "http")) else None


def _read(row: Row, pages: "_Pages") -> tuple[str, str | None]:
    if row.has_shifted:
        raise RowError(_("it has more cells than the header. Quote an address that has a comma."))
    old, new = row.read("old", pages.old_address), row.read("new", pages.new_path)
    if new and redirects.key_of(new) == old:
        return old, None  # The page has kept its address.
    if new and "?" not in old and pages.exists(old):
        raise RowError(_("%(path)s is a page of this shop, so it cannot be redirected.", path=old))
    return old, new


class _Pages:
    """Reads addresses, and knows which of them this shop has."""

    def __init__(self, is_page: Callable[[str], bool]) -> None:
        self._is_page, self._groups = is_page, groups.by_name()
        self._listed = products.listed_by_sku()
        self._skus = {sku.lower(): sku for sku in self._listed}

    def old_address(self, cell: Cell) -> str:
        address = _with_a_path(str(cell))
        if not cell or len(address) > redirects.LONGEST_ADDRESS:
            most = redirects.LONGEST_ADDRESS
            raise ValueError(_("must be an address of at most %(most)s characters", most=most))
        return redirects.key_of(address)

    def new_path(self, cell: Cell) -> str | None:
        """Return the path of a SKU, a group or an address of this shop, or None for no cell."""
        text = str(cell)
        if not text:
            return None
        if sku := text if text in self._listed else self._skus.get(text.lower()):
            return redirects.product_path(sku)
        if group := self._groups.get(products.name_key(text)):
            return redirects.group_path(group.slug)
        parts = urlsplit(_with_a_path(text))
        path = "/" + unquote(parts.path).strip("/")
        if len(text) > redirects.LONGEST_ADDRESS or not self.exists(path, even_hidden=True):
            raise ValueError(_("is no SKU, group or page of this shop"))
        return quote(path, safe="/:+") + (f"?{quote(parts.query, safe='=&%+')}" * bool(parts.query))

    def exists(self, path: str, *, even_hidden: bool = False) -> bool:
        folder, _slash, name = path.rpartition("/")
        if folder == "/products":
            return name in self._listed and (even_hidden or self._listed[name])
        if folder == "/shop":
            return name in self._groups and self._groups[name].slug == name
        return self._is_page(path)


def _with_a_path(text: str) -> str:
    """Write an address so that `urlsplit` finds its path, though it lack the scheme or a slash."""
    if text.startswith("/") or "://" in text:
        address = text
    else:
        host, slash, _rest = text.partition("/")
        address = f"//{text}" if slash and "." in host and "?" not in host else f"/{text}"
    try:
        urlsplit(address)
    except ValueError:
        raise ValueError(_("is not an address")) from None
    return address
