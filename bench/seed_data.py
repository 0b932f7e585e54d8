"""Makes many sales from one, by copying a real sale's rows with set-based SQL under new ids.

The product itself makes the sale, in a tenant of its own. Whatever rows that adds, in whatever
table, are the template. Every random id in them is 24 hex digits, and each copy gets its own.
"""

import re
import secrets
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import psycopg
from psycopg import sql

from bench.installation import Installation
from bench.sellers import Seller, new_seller
from bench.stripe import Purchase

_RANDOM_ID = re.compile("(?<![0-9a-f])([0-9a-f]{24})(?![0-9a-f])")
_OUR_ID = re.compile("(?:ord|cus)_([0-9a-f]{24})")
_NOT_COPIED = ("audits", "unaudited", "document_numbers", "unnumbered", "stale_totals")
_NUMBERED_BY = {"code_id": ("codes", "id"), "thread_seq": ("threads", "seq")}
# A copy has the same code as one that its tenant really stocked, so that it can be decrypted.
_PER_COPY_VALUES = {
    "tenant_id": "tenant_id",
    "product_id": "product_id",
    "batch_id": "batch_id",
    "sealed": "sealed",
    "fingerprint": "sha256(uuid_send(gen_random_uuid()))",
}
_COLUMNS = """
    SELECT c.relname, a.attname, format_type(a.atttypid, NULL),
           pg_get_serial_sequence(c.relname, a.attname)
    FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
    WHERE c.relrowsecurity AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = ''
    ORDER BY c.relname, a.attnum
"""
_COPIES = """
    CREATE UNLOGGED TABLE copies AS
    SELECT n, tenant_id, product_id, batch_id, sealed,
           now() - {span} * (1 - n / {count}::float8) - {made_at} AS shift, {ids}
    FROM generate_series(1, {count}) n
    JOIN unnest({turns}::bigint[]) WITH ORDINALITY turns (tenant_id, turn)
      ON turn = 1 + n % {turn_count}
    JOIN (
        SELECT tenant_id, product_id, batch_id, sealed
        FROM (SELECT DISTINCT unnest({turns}::bigint[])) t (id),
             LATERAL (SELECT * FROM codes WHERE tenant_id = t.id ORDER BY id LIMIT 1) first
    ) stocked USING (tenant_id)
    ORDER BY n
"""

Row = tuple[str | None, ...]
Rows = dict[str, list[Row]]
"""Rows by table, with each value as text."""


@dataclass(frozen=True)
class _Column:
    name: str
    type: str
    sequence: str | None


class SeedData:
    """The rows of one real sale, unpaid and sold, from which copies are made."""

    def __init__(self, installation: Installation) -> None:
        self._installation, self._database = installation, installation.database
        self._columns: dict[str, list[_Column]] = {}
        for table, *column in self._database.execute(_COLUMNS):
            self._columns.setdefault(table, []).append(_Column(*column))

        self.seller = seller = new_seller(installation, "mould")
        before = self._rows_but({})
        self._purchase = seller.place_order()
        self._made_at = installation.value("SELECT now()")
        self.unpaid = self._rows_but(before)
        seller.send(seller.payments([self._purchase]))
        seller.check_books()
        # The first poll would delete this row, on finding the order paid.
        self._database.execute("DELETE FROM payment_polls WHERE tenant_id = %s", [seller.id])
        self.sold = self._rows_but(before)
        self._ids = sorted(set(_RANDOM_ID.findall(str([self.unpaid, self.sold]))))

    def _rows_but(self, known: Rows) -> Rows:
        rows: Rows = {}
        for table in sorted(self._columns.keys() - _NOT_COPIED):
            texts = ", ".join(
                f"encode({column.name}, 'escape')"
                if column.type == "bytea"
                else f'"{column.name}"::text'
                for column in self._columns[table]
            )
            mine = f"SELECT {texts} FROM {table} WHERE tenant_id = {self.seller.id} ORDER BY ctid"
            if new := [
                row for row in self._database.execute(mine) if row not in known.get(table, [])
            ]:
                rows[table] = new
        for table, in_table in rows.items():  # A row that was updated has moved.
            for at in [at for at, column in enumerate(self._columns[table]) if column.sequence]:
                in_table[:] = [
                    row
                    for _, row in sorted(
                        (int(unsorted[at] or 0), unsorted) for unsorted in in_table
                    )
                ]
        return rows

    def orders(self, seller: Seller, count: int) -> list[Purchase]:
        """Create unpaid orders, each of a new guest, with a reserved code and an open checkout."""
        with self._copies([seller], count, timedelta()):
            for statement in self._inserts(self.unpaid, count):
                self._run_unchecked(statement)
            purchase = self._purchase
            columns = ", ".join(
                map(self._with_new_ids, (purchase.order_id, purchase.session_id, purchase.email))
            )
            found = self._database.execute(f"SELECT {columns} FROM copies ORDER BY n")
            return [Purchase(*row) for row in found]

    def history(self, turns: Sequence[Seller], count: int, span: timedelta) -> None:
        """Create whole sales, spread evenly over the past, with the sellers taking turns.

        The workers must be stopped: the indexes are set aside meanwhile, and built afterwards.
        """
        with self._copies(turns, count, span), ThreadPoolExecutor(2) as pool:
            tables = [f"{table}::regclass" for table in map(sql.quote, self.sold)]
            self._database.execute(
                "UPDATE pg_index SET indisready = false, indisvalid = false "
                f"WHERE indrelid IN ({', '.join(tables)})"
            )
            fills = [
                f"{insert}; REINDEX TABLE {table}"
                for table, insert in zip(self.sold, self._inserts(self.sold, count), strict=True)
            ]
            list(pool.map(self._run_unchecked, fills))
            list(
                pool.map(self._run_unchecked, [f"VACUUM (ANALYZE) {table}" for table in self.sold])
            )
        for n in range(1, count + 1):
            turns[n % len(turns)].expect(sales=1, events=1, requests=1)

    @contextmanager
    def _copies(self, turns: Sequence[Seller], count: int, span: timedelta) -> Iterator[None]:
        """Create a table with one row for each copy: whose it is, when it was, and its ids."""
        fresh = "left(encode(sha256(uuid_send(gen_random_uuid())), 'hex'), 24)"
        # Orders placed at once share their ids' first digits, as those of `new_id` do.
        ours = () if span else _OUR_ID.findall(str(self.unpaid))
        near = f"'{secrets.token_hex(2)}' || right({fresh}, 20)"
        ids = (f"{near if old_id in ours else fresh} AS id_{old_id}" for old_id in self._ids)
        self._database.execute(
            sql.SQL(_COPIES).format(
                count=count,
                span=span,
                made_at=self._made_at,
                turns=[seller.id for seller in turns],
                turn_count=len(turns),
                ids=sql.SQL(", ".join(ids)),
            )
        )
        yield
        self._database.execute(
            """
            UPDATE batches b SET added = added + more.count
            FROM (SELECT batch_id, count(*) FROM copies GROUP BY batch_id) more
            WHERE b.id = more.batch_id
            """
        )
        self._database.execute("DROP TABLE copies")

    def _run_unchecked(self, statement: str) -> None:
        """Run SQL without triggers: no check of foreign keys, and no note for the next audit."""
        with psycopg.connect(self._installation.database_url, autocommit=True) as database:
            database.execute("SET session_replication_role = replica")
            database.execute("SET maintenance_work_mem = '256MB'")
            database.execute(statement)

    def _inserts(self, rows: Rows, count: int) -> list[str]:
        numbers = {
            (table, column.name, row[at]): number
            for table in rows
            for at, column in enumerate(self._columns[table])
            if column.sequence
            for row, number in zip(
                rows[table], self._numbers(column.sequence, len(rows[table]), count), strict=True
            )
        }

        def copied(table: str, column: _Column, value: str | None) -> str:
            numbered_by = _NUMBERED_BY.get(column.name, (table, column.name))
            if value is None:
                return f"NULL::{column.type}"
            if known := numbers.get((*numbered_by, value)) or _PER_COPY_VALUES.get(column.name):
                return known
            if column.type == "bytea":
                return f"decode({self._with_new_ids(value)}, 'escape')"
            shift = " + shift" if column.type.startswith("timestamp") else ""
            return f"({self._with_new_ids(value)})::{column.type}{shift}"

        def insert(table: str) -> str:
            columns = self._columns[table]
            names = ", ".join(f'"{column.name}"' for column in columns)
            values = ", ".join(
                f"({', '.join(copied(table, *pair) for pair in zip(columns, row, strict=True))})"
                for row in rows[table]
            )
            select = f"SELECT it.* FROM copies, LATERAL (VALUES {values}) it"
            return f"INSERT INTO {table} ({names}) {select}"

        return [insert(table) for table in rows]

    def _numbers(self, sequence: str, rows: int, count: int) -> list[str]:
        """Take enough numbers from the sequence for these rows of every copy."""
        taken = rows * count
        last = self._installation.value(
            "SELECT setval(%s, nextval(%s) + %s)", sequence, sequence, taken
        )
        return [f"{last - taken + at} + (n - 1) * {rows}" for at in range(rows)]

    def _with_new_ids(self, text: str) -> str:
        pieces = enumerate(_RANDOM_ID.split(text))
        return (
            " || ".join(
                f"id_{piece}" if at % 2 else sql.quote(piece) for at, piece in pieces if piece
            )
            or "''"
        )
