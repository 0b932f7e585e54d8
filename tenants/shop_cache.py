"""Keeps, in each process, what every page of a shop needs and only its staff change.

A page's first transaction begins by reading `shop_version()`, in the same round trip, and all that
was kept under another version is dropped. So a page never shows what the database no longer holds.
Products, prices, stock, codes and anything about a visitor are not kept here.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Generic, TypeVar, TypeVarTuple

from sqlalchemy.orm import class_mapper, make_transient_to_detached

from models import Base, Shop, Tenant, db, query
from tenants.scope import begin_with_shop_version, current_tenant, tenant_scope

Model = TypeVar("Model", bound=Base)
Value = TypeVar("Value")
Arguments = TypeVarTuple("Arguments")


class _KeptRow(Generic[Model]):
    """A row's columns, of which each request gets an object of its own."""

    def __init__(self, row: Model) -> None:
        self._mapper = class_mapper(type(row))
        self._key = self._mapper.identity_key_from_instance(row)
        self._columns = {name: getattr(row, name) for name in self._mapper.column_attrs.keys()}  # noqa: SIM118

    def copy(self) -> Model:
        row = self._mapper.class_manager.new_instance()
        vars(row).update(self._columns)
        return row

    def in_session(self) -> Model:
        """Return the row as if the session had just read it."""
        row: Model | None = db.session.identity_map.get(self._key)
        if row is None:
            make_transient_to_detached(row := self.copy())
            db.session.add(row)
        return row


@dataclass(frozen=True)
class _Entry:
    version: str
    tenant_id: int
    tenant: _KeptRow[Tenant]
    shop: _KeptRow[Shop]
    values: dict[Hashable, Any] = field(default_factory=dict)


_entries: dict[Hashable, _Entry] = {}
_in_use: ContextVar[_Entry | None] = ContextVar("shop cache", default=None)


@contextmanager
def shop_scope(
    address: Hashable, find: Callable[[], Tenant | None], *, only_reads: bool
) -> Iterator[Shop | None]:
    """Run as the tenant that `find` gives for this address, and yield its shop, or else None.

    `cached` functions use the cache only in a block that `only_reads` the shop's settings.
    """
    if entry := _entries.get(address):
        with tenant_scope(entry.tenant.copy()):
            if begin_with_shop_version() == entry.version:
                with _using(entry if only_reads else None):
                    yield entry.shop.in_session()
                return
    if (entry := _load(find)) is None:
        _entries.pop(address, None)
        yield None
        return
    _entries[address] = entry
    with tenant_scope(entry.tenant.copy()), _using(entry if only_reads else None):
        yield entry.shop.in_session()


def last_seen(address: Hashable) -> tuple[Tenant, Shop] | None:
    """Return an address's tenant and shop without asking the database. They may be out of date."""
    entry = _entries.get(address)
    return (entry.tenant.copy(), entry.shop.copy()) if entry else None


def _load(find: Callable[[], Tenant | None]) -> _Entry | None:
    """Read the version and then the rows, which so are never older than it."""
    while tenant := find():
        with tenant_scope(tenant):
            version = begin_with_shop_version()
            if (again := find()) and again.id == tenant.id:
                shop = db.session.get_one(Shop, tenant.id)
                return _Entry(version, tenant.id, _KeptRow(again), _KeptRow(shop))
    return None


@contextmanager
def _using(entry: _Entry | None) -> Iterator[None]:
    outer = _in_use.set(entry)
    try:
        yield
    finally:
        _in_use.reset(outer)


def cached(read: Callable[[*Arguments], Value]) -> Callable[[*Arguments], Value]:
    """Keep a function's results for the storefront's pages.

    It may read only the tables of `shop_version()`, and rows that never change. Its callers must
    not change its result.
    """

    @wraps(read)
    def from_the_cache(*arguments: *Arguments) -> Value:
        entry = _in_use.get()
        if entry is None or entry.tenant_id != current_tenant().id:
            return read(*arguments)
        if (key := (read, arguments)) not in entry.values:
            fresh = read(*arguments)
            # If a row has come meanwhile and is later deleted, the version is this one again.
            if query.value("SELECT shop_version()") != entry.version:
                return fresh
            entry.values[key] = fresh
        value: Value = entry.values[key]
        return value

    return from_the_cache


def cached_rows(read: Callable[[], Sequence[Model]]) -> Callable[[], list[Model]]:
    """Do as `cached` does, for a function that returns objects of the ORM."""
    kept = cached(lambda: [_KeptRow(row) for row in read()])

    @wraps(read)
    def from_the_cache() -> list[Model]:
        return [row.in_session() for row in kept()] if _in_use.get() else list(read())

    return from_the_cache
