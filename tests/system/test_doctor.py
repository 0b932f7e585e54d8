"""The checks run in this process, so that each case need not start the program."""

import os
import shutil
import time

import psycopg
import pytest
from redis import Redis

from cli.checks import checkup
from cli.installation import scripts_marker
from services.work.work_stats import WorkStats
from tests.support import signing
from tests.support.hosting import complaint, hosted
from tests.support.installation import free_port
from tests.support.shop import Shop, verdict


@pytest.fixture(scope="module")
def site(installation):
    with hosted(installation) as running:
        running.up("--no-workers")
        yield running


@pytest.fixture
def examine(monkeypatch):
    def run(installation, **environment):
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", installation.environment | environment)
            findings = list(checkup.run_checks())
        assert all(
            finding.fix for _, finding in findings if finding.status in ("warning", "failed")
        )
        said = {}
        for name, finding in findings:
            said[name] = f"{said.get(name, '')}{finding.status}: {finding.detail} "
        return said

    return run


def test_a_sound_installation_passes_and_no_mail_is_sent(site, smtp):
    assert "never been exported" in site.run("doctor").stdout
    site.run("key", "export", str(site.root / "exported.key"))

    done = site.run("doctor", PAIDONCE_SMTP_URL=smtp.url)

    assert done.returncode == 0, done.stdout
    statuses = {
        line.split()[1]: line.split()[0] for line in done.stdout.splitlines()[:-1] if line[0] != " "
    }
    del statuses["disk"]
    sound = ("settings", "database", "key", "role", "durability", "clock", "mail", "queue", "hold")
    assert statuses == dict.fromkeys(sound, "ok") | {"redis": "warning"}
    assert smtp.mails == []


def test_work_that_has_just_failed_is_named(site, examine):
    with Redis.from_url(site.running.redis_url) as redis:
        stats = WorkStats(redis)
        stats.count("refunds", 0.1, has_failed=True)
        stats.count("mail", 0.1, has_failed=False)
        stats.save()
        said = examine(site)["redis"]
        redis.flushdb()

    assert "warning: Work has failed within the last hour: refunds. " in said


def test_with_nothing_running_it_says_so_and_checks_what_it_can(own_installation):
    own_installation.environment["PAIDONCE_PROXIES"] = "many"

    report = own_installation.json("doctor", expect=1)

    found = {check["name"]: check for check in report["checks"]}
    assert not report["ok"]
    assert found["settings"]["detail"].startswith("PAIDONCE_PROXIES: ")
    assert "No `paidonce up` is running" in found["database"]["detail"]
    assert (found["role"]["status"], found["mail"]["status"]) == ("skipped", "warning")
    assert not own_installation.data_dir.exists()


def test_new_functions_need_a_migration_though_no_table_has_changed(site, examine):
    site.sql(f"ALTER FUNCTION {scripts_marker()} RENAME TO ran_scripts_of_the_last_version")

    said, worker = examine(site), site.run("worker")
    site.run("migrate")

    assert said["database"].startswith("failed: It is not set up for this version.")
    assert "Run `paidonce migrate`" in complaint(worker)
    assert examine(site)["database"].startswith("ok")
    assert site.sql("SELECT ran_scripts_of_the_last_version()") == [(True,)]


def test_it_names_what_is_wrong_with_the_settings(site, examine, smtp):
    url = site.environment["DATABASE_URL"]
    said = examine(
        site,
        PAIDONCE_SECRET_KEY="x" * 32,
        PAIDONCE_BASE_URL="https://pay.example.com",
        PAIDONCE_SMTP_URL=smtp.url.replace("sample", "wrong"),
        REDIS_URL=f"unix://{site.root}/none.sock",
        DATABASE_URL=f"{url}&options=-csynchronous_commit%3Doff%20-cdefault_transaction_read_only%3Don",
    )

    assert "all visitors share" in said["settings"]
    assert said["key"].startswith("failed: The database does not accept")
    assert said["mail"].startswith("failed: The mail server does not let us in: 535")
    assert said["redis"].startswith("failed")
    assert said["durability"].startswith("failed: synchronous_commit is off")
    assert said["database"].startswith("failed: It is read-only")


def test_it_works_on_a_database_that_is_away_or_not_set_up(installation, examine):
    with hosted(installation) as empty:
        said = examine(empty)
        assert said["database"].startswith("failed: It is not set up")
        assert all(
            said[check_name].startswith("skipped")
            for check_name in ("key", "role", "queue", "hold")
        )
        away = examine(empty, DATABASE_URL=f"postgresql:///x?host={empty.root}&port={free_port()}")
    assert away["database"].startswith("failed: It cannot be reached")
    assert away["durability"].startswith("skipped")


def test_the_gates_own_address_must_lead_to_the_same_durable_database(site, installation, examine):
    def with_the_gate_at(url):
        return examine(site, PAIDONCE_GATE_DATABASE_URL=url)

    same, another = site.environment["DATABASE_URL"], installation.running.database_url

    assert with_the_gate_at(same)["database"].startswith("ok")
    assert "leads to another database" in with_the_gate_at(another)["database"]
    assert "cannot be reached" in with_the_gate_at(f"postgresql:///x?host={site.root}")["database"]
    hasty = with_the_gate_at(f"{same}&options=-csynchronous_commit%3Doff")
    assert hasty["durability"].startswith("failed: synchronous_commit is off")
    web = site.run("web", f"--port={free_port()}", PAIDONCE_GATE_DATABASE_URL=another)
    assert "leads to another database" in complaint(web)


def test_it_finds_a_loose_role_a_stale_sender_and_an_old_queue(site, installation, examine):
    shop = Shop(site)
    shop.buy("tx-1")
    assert verdict(shop.hook(signing.standard("old", {}, age=900)))[1] == "stale"
    site.sql("UPDATE events SET received_at = now() - interval '1 hour'")
    installation.sql(f"ALTER ROLE {site.name}_app BYPASSRLS")
    try:
        said = examine(site)
    finally:
        installation.sql(f"ALTER ROLE {site.name}_app NOBYPASSRLS")
        with psycopg.connect(site.environment["DATABASE_URL"]) as database:
            database.execute("UPDATE events SET received_at = now()")
            database.execute("DELETE FROM attempts WHERE verdict = 'stale'")

    assert said["role"].startswith("failed: Row-level security does not bind")
    assert said["clock"].startswith("warning: Connections that refused")
    assert said["queue"].startswith("failed: An event has been unsettled for 3,6")


def test_it_finds_a_full_disk_and_a_wrong_clock(site, examine, monkeypatch):
    real_time = time.time
    monkeypatch.setattr(shutil, "disk_usage", lambda _: (10**11, 0, 10**8))
    monkeypatch.setattr(time, "time", lambda: real_time() + 600)

    said = examine(site)

    assert said["disk"].startswith("failed: Only 0.1 GB of 100.0 GB")
    assert said["clock"].startswith("failed: This machine and the database are")
