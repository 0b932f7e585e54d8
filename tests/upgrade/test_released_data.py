"""What each release stored opens whole in today's code. `record.py` made the folders here."""

import json
import shutil
import subprocess
from pathlib import Path

import pyotp
import pytest

from cli.backups import backup_file
from cli.running import programs
from tests.support.installation import Installation
from tests.support.shop import ANNA, BEN, Shop, verdict
from tests.support.visitors import stranger

RELEASES = sorted(folder.parent for folder in Path(__file__).parent.glob("*/expected.json"))
CHANGES_BY_ITSELF = {"gate_counts"}
MIGRATED = {
    "sellers": {"since"},
    "products": {"search_text"},
    "audits": {"wanted_at"},
    "connections": {"statement_layout"},
    "statements": {"layout", "reading"},
    "imports": {"sheet", "code_column", "whole_lines", "batch_id"},
}
"""By table, the columns that a migration has changed on purpose."""


def unpack_the_data_folder(release, site):
    subprocess.run(["tar", "-xf", release / "data-folder.tar.xz", "-C", site.root], check=True)
    if user := programs.server_user():
        for path in (site.data_dir / "postgresql").rglob("*"):
            shutil.chown(path, user.pw_uid, user.pw_gid)


@pytest.fixture(
    scope="module",
    params=[(release, kind) for release in RELEASES for kind in ("folder", "backup")],
    ids=lambda param: f"{param[0].name}-{param[1]}",
)
def site(request):
    release, kind = request.param
    with Installation() as site:
        if kind == "folder":
            unpack_the_data_folder(release, site)
            site.up("--no-workers")
        else:
            assert site.run("restore", release / "backup.zip").returncode == 0
            site.up("--no-workers")
            site.sql("UPDATE installation SET restored_to = NULL")
        site.release = release
        site.expected = json.loads((release / "expected.json").read_text())
        yield site


def shops(site):
    return [
        Shop.existing(site, stored["slug"], stored["id"], stored["api_key"])
        for stored in site.expected["shops"]
    ]


def rows_of(lines, columns, left_out):
    """Each row of COPY's text as a set of (column, value) pairs."""
    rows = (zip(columns, line.split(b"\t"), strict=True) for line in lines.splitlines())
    return {frozenset(pair for pair in row if pair[0] not in left_out) for row in rows}


def test_every_row_of_every_table_is_there(site):
    changed = {}
    with backup_file.reading(site.release / "backup.zip") as backup, site.connect() as database:
        backup.unlock(backup.secret_key)
        database.execute("SET timezone = UTC")
        for name, table in backup.manifest.tables.items():
            replaced = MIGRATED.get(name, ())
            kept = [column for column in table.columns if column not in replaced]
            listed = ", ".join(f'"{column}"' for column in kept)
            with database.cursor().copy(f"COPY (SELECT {listed} FROM {name}) TO STDOUT") as rows:
                now = rows_of(b"".join(map(bytes, rows)), kept, ())
            then = rows_of(b"".join(backup.table(name)), table.columns, replaced)
            assert then, name
            if name not in CHANGES_BY_ITSELF and (lost := then - now):
                changed[name] = {column for column, _ in frozenset.union(*lost).difference(*now)}

    assert changed == {}


def as_then(now, then):
    """Leave out the fields that an answer has gained, at any depth."""
    if isinstance(then, dict):
        return {field: as_then(now[field], then[field]) for field in then}
    if isinstance(then, list):
        return [as_then(*pair) for pair in zip(now, then, strict=True)]
    return now


def test_the_api_gives_the_same_ledger_wallets_and_codes(site):
    for shop, stored in zip(shops(site), site.expected["shops"], strict=True):
        for name in ("ledger", "orders", "customers", "payments", "messages"):
            assert as_then(shop.all(f"/{name}"), stored[name]) == stored[name], name
    assert site.json("audit")["ok"]


def test_passwords_and_the_second_step_let_people_in(site):
    shop, _ = shops(site)
    code = pyotp.TOTP(site.expected["totp_secret"]).now()

    assert stranger(shop).sign_in("/account", ANNA).path == "/account"
    assert stranger(shop).sign_in("/console", "owner@example.com").path == "/console/"
    assert stranger(shop).sign_in("/console", "owner@example.com", "a wrong one").status == 422
    second_step = stranger(shop).sign_in("/console", "agent@example.com")
    assert second_step.submit("Sign in", code=code).path.startswith("/console/inbox")


def test_the_pages_of_old_orders_and_their_receipts_open(site):
    shop, _ = shops(site)
    owner = stranger(shop).sign_in("/console", "owner@example.com").visitor
    anna = stranger(shop).sign_in("/account", ANNA).visitor

    assert stranger(shop).get("/?q=card").html.select("a[href='/products/card']")
    for order in site.expected["shops"][0]["orders"]:
        assert owner.get(f"/console/orders/{order['id']}").status == 200
    bought = shop.all("/orders", email=ANNA)
    receipts = [anna.get(f"/orders/{order['id']}/receipt") for order in bought if order["codes"]]
    assert receipts
    assert all("Sample Seller Ltd" in receipt for receipt in receipts if receipt.status == 200)
    assert any(receipt.status == 200 for receipt in receipts)


def test_repeats_are_still_repeats_and_the_shop_sells_on(site):
    shop, _ = shops(site)

    assert shop.add_codes("CODE-1", "CODE-8", "CODE-9") == {"added": 1, "duplicates": 2}
    again = shop.success("tx-1", sku="card", email=BEN, key="evt-1")
    assert verdict(shop.hook(again)) == (200, "duplicate")

    workers = site.start("worker")
    assert shop.settled(site.expected["unsettled_event"])["status"] == "settled"
    shop.settled(shop.buy("tx-new", email="new@example.com"))
    [sold] = shop.all("/orders", email="new@example.com")
    had = {code for order in site.expected["shops"][0]["orders"] for code in order["codes"]}
    assert len(sold["codes"]) == 1
    assert had.isdisjoint(sold["codes"])

    assert site.run("key", "rotate", "--all").returncode == 0
    assert had <= {code for order in shop.all("/orders") for code in order["codes"]}
    assert site.json("audit")["ok"]
    assert "Traceback" not in site.log, site.log.partition("Traceback")[2][:5000]
    workers.kill()  # A stop would wait for the full drill that the release left open.
