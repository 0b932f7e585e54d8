"""Finds codes in the stock by their fingerprints, without decrypting any."""

from collections.abc import Iterator, Sequence
from typing import Literal, TypeVar

from models import query
from services.stock.code_parts import main_part
from tenants.scope import current_vault

LOOKED_UP_AT_ONCE = 20_000

T = TypeVar("T")


def for_codes(codes: Sequence[str]) -> list[bytes]:
    """Return the fingerprint that each code is stored under, or else would be.

    After a rotation of the keys, that may be the fingerprint of an older key.
    """
    vault = current_vault()
    if not vault.was_rotated:
        return [vault.fingerprint(main_part(code)) for code in codes]
    found = []
    for chunk in in_chunks(codes):
        candidates = [vault.fingerprints(main_part(code)) for code in chunk]
        stored = _stored("codes", [older for _, *olders in candidates for older in olders])
        found += [
            next(filter(stored.__contains__, fingerprints), fingerprints[0])
            for fingerprints in candidates
        ]
    return found


def sold_among(codes: Sequence[str]) -> set[str]:
    """Return the codes that were withdrawn as sold."""
    if not query.value("SELECT EXISTS (SELECT FROM sold_codes)"):
        return set()
    vault, sold = current_vault(), set[str]()
    for chunk in in_chunks(codes):
        pairs = [(one, code) for code in chunk for one in vault.fingerprints(main_part(code))]
        stored = _stored("sold_codes", [fingerprint for fingerprint, _code in pairs])
        sold.update(code for fingerprint, code in pairs if fingerprint in stored)
    return sold


def _stored(table: Literal["codes", "sold_codes"], fingerprints: list[bytes]) -> set[bytes]:
    sql = f"SELECT fingerprint FROM {table} WHERE fingerprint = ANY (CAST(:sought AS bytea[]))"
    return set(query.run(sql, sought=fingerprints).scalars())


def in_chunks(items: Sequence[T]) -> Iterator[list[T]]:
    for start in range(0, len(items), LOOKED_UP_AT_ONCE):
        yield list(items[start : start + LOOKED_UP_AT_ONCE])
