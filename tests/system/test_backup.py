"""One busy shop is backed up while it sells, and restored on both kinds of server."""

import copy
import json
import random
import shutil
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from types import SimpleNamespace

import psycopg
import pytest

from models import Base
from tests.support import buying
from tests.support.carriers import StandardCarrier
from tests.support.channels.mailing import Mailbox, letter
from tests.support.deployment.proxies import is_listening
from tests.support.gateways import StripeStandIn
from tests.support.hosting import complaint, hosted
from tests.support.installation import Installation
from tests.support.operators import operator
from tests.support.shop import ANNA, BEN, Shop, unique
from tests.support.smtp import SmtpStandIn
from tests.support.stand_ins import CrmStandIn
from tests.support.texting import Texting
from tests.support.tour import picture
from tests.support.visitors import Visitor, customer, staff
from tests.support.waiting import eventually
from tests.support.watching import METRICS_TOKEN, Scrape

LOOPBACK = {"PAIDONCE_ALLOW_PRIVATE_URLS": "1"}
AWKWARD = "tab\t, back\\slash \\N, İ ł 😀\r\n\\.\n"
LOG = random.Random(1).randbytes(2_000_000)
"""A mail's file, which is stored in several chunks."""


def contents(url):
    with psycopg.connect(url) as database:
        database.execute("SET timezone = UTC; SET datestyle = ISO")
        tables = {
            name: sorted(database.execute(f"SELECT t::text FROM {name} t").fetchall())
            for name in Base.metadata.tables.keys() - {"installation"}
        }
        for catalogue in (
            "SELECT conname, pg_get_constraintdef(oid), convalidated FROM pg_constraint",
            "SELECT pg_get_triggerdef(oid), tgenabled FROM pg_trigger WHERE NOT tgisinternal",
            "SELECT tablename, qual FROM pg_policies",
            "SELECT sequencename, last_value FROM pg_sequences",
        ):
            tables[catalogue] = sorted(database.execute(catalogue).fetchall())
    return tables


def attached(shop):
    """The content of every file in the inbox, by its name."""
    threads = [shop.get(f"/threads/{thread['id']}") for thread in shop.all("/threads")]
    files = [file for thread in threads for line in thread["lines"] for file in line["attachments"]]
    return {one["name"]: shop.request("GET", f"/attachments/{one['id']}").content for one in files}


def moved(original, installation):
    """The same shop or browser, at the restored installation."""
    there = copy.copy(original)
    there.installation = installation
    if isinstance(original, Visitor):
        there.origin = f"{original.origin.rpartition(':')[0]}:{installation.port}"
    return there


@pytest.fixture(scope="module")
def lost():
    """The backup has work of each kind in its queues. Afterwards CODE-3 and CODE-4 are sold."""
    with (
        Installation(**LOOPBACK) as source,
        StandardCarrier() as carrier,
        CrmStandIn() as crm,
        SmtpStandIn() as smtp,
        StripeStandIn() as stripe,
    ):
        source.up("--no-workers")
        worker = source.start("worker")
        shop, other = Shop(source, stock=8), Shop(source, stock=300)
        sms = Texting(shop, carrier, credit="500")
        sms.receive(AWKWARD)
        shop.settled(shop.buy("tx-1"))
        files = [("game.log", LOG), ("screen.png", picture())]
        Mailbox(shop).connect().receive(letter("See these\n\n> Quoted", BEN, files=files))
        backed_up = SimpleNamespace(
            source=source, shop=shop, sms=sms, crm=crm, smtp=smtp, stripe=stripe
        )
        backed_up.owner, backed_up.anna, backed_up.operator = (
            staff(shop),
            customer(shop),
            operator(source),
        )
        shop.post("/products", sku="rare", name="Rare", price="5")
        shop.settled(shop.pay("tx-rare", "5", sku="rare", email=BEN))

        backed_up.busy, backed_up.file = source.root / "busy.zip", source.root / "quiet.zip"
        done = threading.Event()

        def sell():
            while not done.wait(0.05):
                other.buy(unique())

        with ThreadPoolExecutor() as threads:
            selling = threads.submit(sell)
            backed_up.said_when_busy = source.run(
                "backup", str(backed_up.busy), "--without-key"
            ).stdout
            done.set()
            selling.result()
        worker.terminate()
        worker.wait(60)

        crm.attach(shop)
        smtp.attach(shop)
        stripe.attach(shop)
        backed_up.delivered = shop.place(pay_with="wallet")
        backed_up.owner.post(f"/console/orders/{backed_up.delivered}/resend")
        backed_up.queued_sms = sms.queue()
        shop.post("/products", sku="held", name="Held", price="5")
        shop.add_codes("HELD-1", "HELD-2", "HELD-3", sku="held")
        backed_up.unpaid = shop.place(sku="held")
        shop.post("/products", sku="gift", name="Gift", price="5")
        shop.add_codes("GIFT-1", "GIFT-2", sku="gift")
        backed_up.paid_in_the_gap = stripe.order(shop, sku="gift")
        stripe.pay(backed_up.paid_in_the_gap, notify=False)
        source.sql("UPDATE payment_polls SET due_at = now() + interval '1 day'")
        source.sql(
            "UPDATE orders SET expires_at = now() WHERE id = %s", backed_up.paid_in_the_gap["ours"]
        )
        shop.add_codes("RARE-1", sku="rare")
        source.sql("UPDATE events SET due_at = now() + interval '1 day' WHERE status = 'pending'")
        backed_up.said = source.run("backup", str(backed_up.file), "--with-key").stdout
        backed_up.attached = attached(shop)
        backed_up.contents = contents(source.running.database_url)
        backed_up.key = source.settings().require_secret_key()
        backed_up.sold_since = [
            shop.order(shop.place(pay_with="wallet"))["codes"][0] for _ in range(2)
        ]
        yield backed_up


def test_a_backup_is_private_and_says_whether_the_key_is_in_it(lost):
    for file, said, has_key in (
        (lost.file, lost.said, True),
        (lost.busy, lost.said_when_busy, False),
    ):
        with zipfile.ZipFile(file) as archive:
            assert json.loads(archive.read("manifest.json"))["has_secret_key"] is has_key
            everything = b"".join(map(archive.read, archive.namelist()))
        assert ("key is in it" if has_key else "key is not in it") in said
        assert (lost.key.encode() in everything) is has_key
        for trace in ("CODE-1", ANNA, lost.shop.slug, "tx-rare", "game.log"):
            assert trace.encode() not in everything
        assert b"\x1f\x8b\x08\x00" not in everything  # Nor are the tables merely gzipped.
        assert file.stat().st_mode & 0o777 == 0o600


def test_a_backup_leaves_the_key_out_and_fails_until_the_key_was_exported(lost):
    source = lost.source
    file, key_file = source.root / "default.zip", source.root / "exported.key"

    assert "paidonce key export" in complaint(source.run("backup", str(file)))
    with zipfile.ZipFile(file) as archive:
        assert "secret.key" not in archive.namelist()
    inside = source.run("key", "export", str(source.data_dir / "copy.key"))
    assert "would be lost" in complaint(inside)
    assert "other content" in complaint(source.run("key", "export", str(file)))
    assert source.run("key", "export", str(key_file)).returncode == 0
    assert (key_file.read_text(), key_file.stat().st_mode & 0o777) == (f"{lost.key}\n", 0o600)
    assert source.json("backup", str(file))["has_secret_key"] is False

    with hosted(source) as new:
        wrong = new.root / "wrong.key"
        wrong.write_text("x" * 32)
        assert "--key FILE" in complaint(new.run("restore", str(file)))
        assert "does not open" in complaint(new.run("restore", str(file), "--key", str(wrong)))
        assert new.run("restore", str(file), "--key", str(key_file)).returncode == 0
        assert new.run("backup", str(new.root / "next.zip")).returncode == 0


def test_a_backup_that_fails_leaves_what_was_there(lost):
    source, folder = lost.source, lost.source.root / "backups"
    folder.mkdir()
    earlier, notes = shutil.copy(lost.file, folder), folder / "notes.txt"
    notes.write_text("mine")

    wrong_key = source.run("backup", earlier, "--with-key", PAIDONCE_SECRET_KEY="x" * 32)

    assert "not the one" in complaint(wrong_key)
    assert "is no backup" in complaint(source.run("backup", str(notes)))
    assert "standard output" in source.run("backup", "-").stderr
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == {
        "quiet.zip": lost.file.read_bytes(),
        "notes.txt": b"mine",
    }


def test_a_backup_is_made_but_says_so_if_the_key_at_hand_would_not_open_it(lost):
    file = lost.source.root / "nightly.zip"

    done = lost.source.run("backup", str(file), PAIDONCE_SECRET_KEY="x" * 32)

    assert "does not open it" in complaint(done)
    with hosted(lost.source, PAIDONCE_SECRET_KEY=lost.key) as new:
        assert new.run("restore", str(file)).returncode == 0


def test_a_restored_installation_is_read_but_does_nothing_until_it_is_released(lost):
    with Installation(**LOOPBACK, PAIDONCE_METRICS_TOKEN=METRICS_TOKEN) as new:
        assert "on hold" in new.run("restore", str(lost.file)).stdout
        new.up()
        shop, owner, anna, boss = (
            moved(original, new) for original in (lost.shop, lost.owner, lost.anna, lost.operator)
        )
        sms = copy.copy(lost.sms)
        sms.shop, books, calls = shop, shop.all("/ledger"), len(lost.stripe.paths)

        assert shop.order(lost.delivered)["codes"] == ["CODE-2"]
        files = attached(shop)
        assert files == lost.attached
        assert files["game.log"] == LOG
        assert files["screen.png"].startswith(b"\x89PNG")
        [(mailed,)] = shop.sql("SELECT thread_id FROM lines WHERE {mine} AND text = 'See these'")
        assert "> Quoted" in owner.get(f"/console/inbox/{mailed}")
        assert "On hold after a restore" in owner.get("/console/orders")
        assert "paidonce release" in boss.get("/operator")
        assert "on hold" in anna.get("/account").texts(".strip")[0]
        fresh = Visitor(new, f"{shop.slug}.localhost").sign_in("/console", "owner@example.com")
        assert fresh.path == "/console/"

        paid_meanwhile = shop.buy("tx-meanwhile", email=BEN, at=datetime.now(UTC).isoformat())
        sent_again = shop.buy("tx-of-the-gap", email="gap@example.com")
        for refused in (
            shop.try_order(pay_with="wallet"),
            shop.try_order(pay_with="stripe"),
            sms.attempt(),
            shop.request(
                "POST", "/refunds", unique(), json={"order": lost.delivered, "to": "wallet"}
            ),
        ):
            assert (refused.status_code, refused.json()["code"]) == (503, "on_hold"), refused.text
        for page in (
            buying.check_out(anna, pay_with="wallet"),
            owner.get(f"/console/orders/{lost.delivered}").submit("Replace"),
            owner.post(
                f"/console/customers/{sms.customer}/adjust", direction="in", amount="5", reason="x"
            ),
            boss.post("/operator/drills"),
        ):
            assert "Nothing was charged or sent" in page
        assert "on hold" in shop.post("/connections/stripe/test")["detail"]

        listed = new.root / "sold.txt"
        listed.write_text(f"{lost.sold_since[0]}\nCODE-1\nCODE-0\nGIFT-1\n")
        tenant = ("--tenant", shop.slug)
        assert new.json("codes", "withdraw-file", *tenant, str(listed)) == {
            "withdrawn": 1,
            "reserved": 1,
            "unknown": 1,
            "skipped_rows": [],
        }
        withdraw_next = ("codes", "withdraw-next", *tenant, "1")
        assert new.json(*withdraw_next, "--sku=card") == {"withdrawn": 1, "reserved": 0}
        assert new.json(*withdraw_next, "--sku=held") == {"withdrawn": 1, "reserved": 1}
        assert shop.add_codes(*lost.sold_since, "CODE-0") == {"added": 0, "duplicates": 3}
        listed.write_text("HELD-2\nCODE-1\n")
        assert new.json("codes", "put-back", *tenant, str(listed))["on_sale"] == 1
        assert new.json(*withdraw_next, "--sku=held") == {"withdrawn": 1, "reserved": 0}
        owner.post(f"/console/orders/{lost.unpaid}/cancel")
        assert (shop.order(lost.unpaid)["status"], shop.in_stock("held")) == ("cancelled", 1)
        assert (
            eventually(lambda: (scraped := Scrape(new.url))("database_up") and scraped)("on_hold")
            == 1
        )
        checks = {
            check["name"]: check["status"] for check in new.json("doctor", expect=1)["checks"]
        }
        assert (checks["hold"], checks["redis"], checks["queue"]) == ("failed", "ok", "skipped")

        # The workers have been up all this while.
        assert shop.event(paid_meanwhile)["status"] == "pending"
        assert shop.sql("SELECT sum(tries) FROM events WHERE id = %s", paid_meanwhile) == [(0,)]
        assert (shop.all("/ledger"), shop.in_stock("rare")) == (books, 1)
        assert (lost.crm.paths, lost.smtp.mails, sms.carrier.sent) == ([], [], [])
        assert len(lost.stripe.paths) == calls

        assert "will not go twice: 1" in new.run("release", "--yes").stdout

        shop.settled(paid_meanwhile), shop.settled(sent_again)
        doubted = "SELECT order_id FROM incidents WHERE kind = 'maybe_served' AND status = 'open'"
        eventually(lambda: len(new.sql(doubted)) == 2)
        [of_the_gap] = shop.all("/orders", email="gap@example.com")
        [waiting] = [order for order in shop.all("/orders", email=BEN) if not order["codes"]]
        assert {order_id for (order_id,) in new.sql(doubted)} == {of_the_gap["id"], waiting["id"]}
        assert (of_the_gap["codes"], waiting["codes"], shop.in_stock("rare")) == ([], [], 1)
        asked = owner.get(f"/console/orders/{of_the_gap['id']}/restored")
        assert "another order" in asked.submit("Record", codes="CODE-1").fault("codes")
        assert "one code for each" in asked.submit("Record", codes="RARE-1").fault("codes")
        asked.submit("Record", codes=" CODE-3\n")
        assert shop.order(of_the_gap["id"])["codes"] == ["CODE-3"]
        owner.get(f"/console/orders/{waiting['id']}/restored").submit("Deliver new codes")
        assert new.sql(doubted) == []
        bens = eventually(
            lambda: all(codes := [o["codes"] for o in shop.all("/orders", email=BEN)]) and codes
        )
        assert (lost.sold_since, sorted(bens)) == (["CODE-3", "CODE-4"], [["CODE-5"], ["RARE-1"]])
        new.sql("UPDATE payment_polls SET due_at = now()")  # The sweep has been, for RARE-1.
        assert eventually(lambda: shop.order(lost.paid_in_the_gap["ours"])["codes"]) == ["GIFT-1"]
        eventually(lambda: paid_meanwhile in lost.crm.heard)
        eventually(lambda: any(mail.recipients == [ANNA] for mail in lost.smtp.mails))
        sms.reaches("unknown", lost.queued_sms)
        assert [message.reference for message in (sms.send(),)] == [
            message.reference for message in sms.carrier.sent
        ]
        assert "On hold" not in owner.get("/console/orders")
        assert new.json("audit")["ok"]
        assert "Traceback" not in new.log


def test_every_table_comes_back_under_an_owner_who_is_no_superuser(lost):
    with hosted(lost.source) as first, hosted(lost.source, PAIDONCE_SECRET_KEY=lost.key) as second:
        urls = [target.environment["DATABASE_URL"] for target in (first, second)]
        lost.source.sql(f"ALTER ROLE {first.name} SET datestyle = 'SQL, DMY'")
        first.run("migrate")  # With a key of its own, which the backup's replaces.
        assert first.run("restore", str(lost.file)).returncode == 0
        assert contents(urls[0]) == lost.contents
        assert (first.data_dir / "secret.key").read_text().strip() == lost.key

        again = str(first.root / "again.zip")
        assert first.json("backup", again, "--without-key")["has_secret_key"] is False
        assert second.run("restore", again).returncode == 0
        assert contents(urls[1]) == lost.contents
        assert not second.data_dir.exists()
        assert "not empty" in complaint(second.run("restore", again))

        second.up("--no-workers")
        assert moved(lost.shop, second).order(lost.delivered)["codes"] == ["CODE-2"]
        assert second.run("release", "--yes", "--send-queued-sms").returncode == 0
        assert second.sql("SELECT called_at FROM messages WHERE direction = 'out'") == [(None,)]
        second.sql("ALTER TABLE ledger FORCE ROW LEVEL SECURITY")
        assert "Not every row" in complaint(second.run("backup", again))


def test_a_backup_made_during_sales_has_whole_books_and_needs_its_key(lost):
    with hosted(lost.source) as new:
        restore = ("restore", str(lost.busy))
        assert "none is set" in complaint(new.run(*restore))
        assert "is another" in complaint(new.run(*restore, PAIDONCE_SECRET_KEY="x" * 32))
        new.environment["PAIDONCE_SECRET_KEY"] = lost.key

        new.run("migrate")
        idle = new.start("web", f"--port={new.port}", "--processes=1")
        connected = "SELECT FROM pg_stat_activity WHERE datname = %s"
        eventually(lambda: is_listening(new.port) and lost.source.sql(connected, new.name))
        assert "is running" in complaint(new.run(*restore))
        idle.terminate()
        idle.wait(60)
        assert new.run(*restore).returncode == 0

        assert new.json("audit")["ok"]


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return target.read_bytes()


def with_one_more_ledger_row(name, content):
    if name != "manifest.json":
        return content
    manifest = json.loads(content)
    manifest["tables"]["ledger"]["rows"] += 1
    return json.dumps(manifest)


def test_a_bad_file_is_refused_and_leaves_nothing(lost):
    with hosted(lost.source) as new:
        file, whole = new.root / "bad.zip", lost.file.read_bytes()
        at = whole.index(b"tables/ledger.tsv") + 80
        lacks_a_row = rewritten(lost.file, file, with_one_more_ledger_row)
        cut_short = rewritten(
            lost.file, file, lambda name, content: content[:-1] if "ledger" in name else content
        )
        newer = rewritten(
            lost.file, file, lambda _, content: content.replace(b'sion": "0', b'sion": "9')
        )
        for content, words in (
            (whole[:-1], "not a whole PaidOnce backup"),
            (b"PGDMP", "not a whole PaidOnce backup"),
            (whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :], "ledger cannot be read"),
            (cut_short, "ledger cannot be read"),
            (lacks_a_row, "ledger lacks rows"),
            (newer, "newer version"),
        ):
            file.write_bytes(content)
            assert words in complaint(new.run("restore", str(file)))

        assert not new.data_dir.exists()
        new.data_dir.mkdir()
        (new.data_dir / "secret.key").write_text("y" * 32)
        assert "another installation's key" in complaint(new.run("restore", str(lost.file)))
        with psycopg.connect(new.environment["DATABASE_URL"]) as database:
            assert not database.execute(
                "SELECT FROM pg_tables WHERE schemaname = 'public'"
            ).rowcount
    assert "in use" in complaint(lost.source.run("restore", str(lost.file)))
