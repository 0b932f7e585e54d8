import os
import re
import shlex
import signal
import socket
import subprocess
import zipfile
from pathlib import Path

import psutil
import pytest
from hatchling.builders.wheel import WheelBuilder

from cli.running import programs
from tests.support import hosting
from tests.support.hosting import complaint
from tests.support.installation import free_port, is_alive
from tests.support.shop import Shop
from tests.support.visitors import Visitor
from tests.support.waiting import eventually

PROJECT = Path(__file__).parents[2]


def test_any_signal_stops_everything_and_the_data_is_there_next_time(own_installation):
    own_installation.up()
    shop = Shop(own_installation)

    for count, number in enumerate((signal.SIGINT, signal.SIGTERM, signal.SIGKILL), start=1):
        shop.settled(shop.buy(f"tx-{count}"))
        parts = own_installation.processes()
        own_installation.process.send_signal(number)

        assert own_installation.process.wait(60) == (-number if number == signal.SIGKILL else 0)
        eventually(lambda parts=parts: not any(map(is_alive, parts)))
        assert own_installation.running is None
        own_installation.up()
        assert shop.all("/orders")[-1]["codes"] == [f"CODE-{count}"]

    assert "Traceback" not in own_installation.log


def test_it_listens_on_loopback_alone_and_keeps_its_files_private(installation):
    listening = {
        tuple(connection.laddr)
        for process in installation.processes()
        if is_alive(process) and "postgres:" not in " ".join(process.cmdline())
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }

    assert listening == {("127.0.0.1", installation.port)}
    for name in ("secret.key", "running.json", "run", "postgresql"):
        assert (installation.data_dir / name).stat().st_mode & 0o077 == 0


def test_it_says_when_the_data_folder_or_the_port_is_in_use(installation, own_installation):
    assert "data folder" in complaint(installation.run("up", f"--port={free_port()}"))
    taken = f"Port {installation.port} is in use"
    assert taken in complaint(own_installation.run("up", f"--port={installation.port}"))
    with socket.create_server(("127.0.0.1", 0)) as other:
        assert "is in use" in complaint(installation.run("web", f"--port={other.getsockname()[1]}"))


def test_a_database_never_gets_a_second_key(own_installation):
    own_installation.up()
    own_installation.stop()
    key_file = own_installation.data_dir / "secret.key"
    key = key_file.read_text().strip()
    key_file.unlink()
    up = ["up", f"--port={own_installation.port}"]

    assert "PAIDONCE_SECRET_KEY is not set" in complaint(own_installation.run(*up))
    assert "not the one" in complaint(own_installation.run(*up, PAIDONCE_SECRET_KEY="x" * 32))

    own_installation.up(PAIDONCE_SECRET_KEY=key)
    assert not key_file.exists()


def test_the_demo_shows_the_promise_also_from_an_awkward_folder_and_a_second_time(own_installation):
    own_installation.from_scratch = True
    own_installation.root.chmod(0o700)  # Under root, the servers' user cannot pass through this.
    folder = own_installation.root / ("a long name, with ł and spaces " * 4)
    own_installation.environment["PAIDONCE_DATA_DIR"] = str(folder)

    for runs in (1, 2):
        own_installation.up("--demo")
        eventually(lambda runs=runs: own_installation.log.count("Try an SMS") == runs, 300)
        shown = own_installation.log.rpartition("PaidOnce is ready")[2]
        owner = Visitor(own_installation, "sample-sms.localhost")
        owner.sign_in(
            "/console", "sample-owner@example.com", re.findall("Password: (.*)", shown)[0]
        )
        dashboard = owner.get("/console")
        ledger, replay = (
            subprocess.check_output(shlex.split(line), text=True)
            for line in re.findall("^curl .*", shown, re.M)
        )
        bubbles = eventually(
            lambda owner=owner: owner.get("/console/sms/handset").texts(".bubble")[1:]
        )
        inbox = owner.get("/console/inbox")
        door = Visitor(own_installation, "localhost").get("/")
        assert own_installation.json("audit")["ok"]
        own_installation.stop()

        assert bubbles == ["A sample reminder: your table is booked for 7 pm."]
        assert inbox.text.count("my airtime has not arrived") == 1
        assert "Sales" in dashboard
        assert "more than twice" not in dashboard
        assert door.link("Sample SMS") == owner.origin
        steps = re.findall("^(attempts|ledger|code|inbox|CRM) ", shown, re.M)
        assert " ".join(steps) == "attempts ledger ledger code inbox CRM attempts ledger inbox CRM"
        assert "10: 1 accepted, 9 duplicate" in shown
        assert "100 Gems from sandbox: delivered, cost PLN" in shown
        assert "gift card from sample-games: delivered, cost €11.40, margin €1.60" in shown
        assert ledger.count(",purchase,") == 1
        assert "webhook-verdict: duplicate" in replay.lower()


@pytest.fixture
def outside_servers(installation):
    with hosting.hosted(installation) as hosted:
        yield hosted, hosted.name


def test_up_uses_the_servers_it_is_given(outside_servers):
    hosted, _ = outside_servers

    hosted.up()

    shop = Shop(hosted)
    assert shop.settled(shop.buy("tx-1"))["status"] == "settled"
    assert hosted.processes("postgres") == hosted.processes("redis-server") == []
    assert hosted.json("env")["DATABASE_URL"] == hosted.environment["DATABASE_URL"]


def test_the_parts_want_a_migrated_database_and_a_restricted_role(outside_servers, installation):
    hosted, name = outside_servers
    assert "Run `paidonce migrate`" in complaint(hosted.run("worker"))

    assert "Made the secret key" in hosted.run("migrate").stdout
    assert hosted.run("migrate").stdout == "The database is up to date.\n"
    hosted.serve("web", port=hosted.port).terminate()

    installation.sql(f"ALTER ROLE {name}_app BYPASSRLS")
    assert "Row-level security" in complaint(hosted.run("worker"))


def test_a_data_folder_keeps_its_major_version(own_installation, monkeypatch):
    servers = own_installation.root / "servers"
    for major in (98, 99):
        program = servers / f"postgresql-{major}/bin/postgres"
        program.parent.mkdir(parents=True)
        program.write_text(f"#!/bin/sh\necho 'postgres (PostgreSQL) {major}.1'\n")
    for path in (servers, *servers.rglob("*")):
        path.chmod(0o755)
    monkeypatch.setattr(programs, "_fetch", lambda folder, *wanted: wanted)

    assert programs.postgresql(servers, None) == servers / "postgresql-99/bin"
    assert programs.postgresql(servers, 98) == servers / "postgresql-98/bin"
    assert programs.postgresql(servers, 97) == ("postgresql", 97)
    (servers / "postgresql-98.unfinished").touch()
    assert programs.postgresql(servers, 98) == ("postgresql", 98)


def test_the_wheel_runs_away_from_the_checkout(own_installation):
    [wheel] = WheelBuilder(str(PROJECT)).build(
        directory=str(own_installation.root), versions=["standard"]
    )
    site = own_installation.root / "site"
    zipfile.ZipFile(wheel).extractall(site)
    (own_installation.root / "app.py").write_text("raise SystemExit('a stranger')")

    own_installation.from_scratch = True
    own_installation.up("--demo", PYTHONPATH=os.fspath(site))

    eventually(lambda: "curl -i" in own_installation.log)
    sources = {path.relative_to(site).parts[0] for path in site.rglob("*.py")}
    packages = {path.parent.name for path in PROJECT.glob("*/__init__.py")} - {"bench", "chaos"}
    assert sources == packages | {"app.py", "settings.py"}
    for kept in ("templates/base.html", "static/vendor/htmx.LICENSE", "translations/pl.po"):
        assert (site / kept).exists()
