"""After a fault and its repair, the constraints can be put back and a backup can be restored."""

import pytest
from psycopg.errors import UniqueViolation

from tests.support.fault_injection import (
    DELIVERY,
    PURCHASE,
    copy,
    shop_with_history,
    without_constraints,
)
from tests.support.installation import Installation
from tests.support.shop import unique

UNIQUE_INDEXES = """
    SELECT indexname FROM pg_indexes
    WHERE tablename IN ('ledger', 'deliveries') AND indexdef LIKE 'CREATE UNIQUE%' ORDER BY 1
"""


def assert_nothing_can_be_doubled(shop):
    for event in ("pay:one", "pay:two"):
        for double in (
            copy("ledger", f"{PURCHASE} AND id <> 'x'", id="'y'"),
            copy("deliveries", f"{DELIVERY} AND id > 0", id="-2"),
        ):
            with pytest.raises(UniqueViolation):
                shop.sql(double.replace("pay:one", event))


def test_repaired_books_take_their_constraints_again_and_come_back_from_a_backup(tmp_path):
    with without_constraints() as first, Installation() as second:
        shop, file = shop_with_history(first), str(tmp_path / "backup.zip")
        shop.sql(copy("ledger", PURCHASE, id="'x'") + ";" + copy("deliveries", DELIVERY, id="-1"))
        shop.post("/ledger/x/reverse", unique())
        shop.post("/deliveries/-1/void", unique())

        assert "one_debit_per_event" in first.run("audit", "--mend-constraints").stderr

        assert_nothing_can_be_doubled(shop)
        shop.post("/connections/pay/resume")
        assert shop.settled(shop.buy("tx-3"))["ledger_ids"]
        assert first.run("backup", file, "--with-key").returncode == 0
        key = {"PAIDONCE_SECRET_KEY": first.settings().require_secret_key()}
        restored = second.run("restore", file, **key)
        assert restored.returncode == 0, restored.stderr
        second.up(**key)
        assert second.sql(UNIQUE_INDEXES) == first.sql(UNIQUE_INDEXES)
        assert second.run("audit", **key).returncode == 0
