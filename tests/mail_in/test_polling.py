"""Polling a real Dovecot. Each test is a fault that users of other help desks have reported."""

from datetime import UTC, datetime, timedelta

import pytest

from bench.channels.dovecot import PASSWORD
from models import db
from providers.adapter import NotReached
from providers.mail import reading
from services.connections import connection_store, mailbox_access
from services.mail import alerts
from services.mail_in.mail_polling import MAX_FETCHES
from tests.support.channels.mailing import SUPPORT, Mailbox, letter, said
from tests.support.channels.oauth import CLIENT_SECRET, SCOPE, TokenStandIn
from tests.support.shop import verdict
from tests.support.smtp import all_sent
from tests.support.visitors import staff
from tests.support.waiting import eventually

PAGE = "/console/connections/mail"


def test_new_mail_comes_once_by_both_ways_and_the_mailbox_is_left_alone(shop, dovecot, smtp):
    smtp.attach(shop)
    box, both = Mailbox(shop, dovecot), letter("Both ways")
    box.append(letter("Dealt with"), flags=[r"\Seen"])
    box.append(letter("Long ago"), msg_time=datetime.now(UTC) - timedelta(days=90))
    box.append(letter("Last week"), msg_time=datetime.now(UTC) - timedelta(days=7))
    box.connect().poll()

    box.append(letter("Read in webmail"), flags=[r"\Seen"])
    box.append(b"Received: by the mailbox\r\n" + bytes(both))
    box.poll(), box.poll()
    all_sent(shop)
    box.append(smtp.mail())
    box.poll()

    assert verdict(box.post(both)) == (200, "duplicate")
    assert said(shop) == [["Last week"], ["Read in webmail"], ["Both ways"]]
    assert len(smtp.mails) == 2
    box.imap.select_folder("INBOX", readonly=True)
    assert len(box.imap.search("UNSEEN")) == 4
    owner = staff(shop)
    assert "Last good poll" in owner.get(PAGE)
    assert "accepts the sign-in" in owner.get(PAGE).submit("Test connection")


def test_a_renumbered_folder_repeats_nothing_and_misses_nothing(shop, dovecot):
    box, known = Mailbox(shop, dovecot, folder="Help"), [letter("One"), letter("Two")]

    def fill(*mails):
        box.imap.create_folder("Help")
        for mail in mails:
            box.imap.append("Help", bytes(mail), flags=[r"\Seen"] * (mail not in known))
        return box.imap.folder_status("Help")[b"UIDVALIDITY"]

    before = fill(*known)
    box.connect().poll()
    with shop.paused("mail"):
        box.imap.delete_folder("Help")
        assert fill(letter("Three"), *known) != before
    box.poll()

    assert said(shop) == [["One"], ["Two"], ["Three"]]


def test_a_bad_mail_leaves_a_stub_and_blocks_nothing(shop, dovecot, monkeypatch):
    box = Mailbox(shop, dovecot)
    monkeypatch.setattr(reading, "MAX_BYTES", 20_000)
    box.append(
        letter("Before"),
        letter("x " * 20_000),
        b"\xff not a mail",
        letter("Cannot be stored", files=[("a.bin", b"1")]),
        letter("After"),
    )

    with shop.sabotaged("attachments"):
        box.connect().poll()

    before, large, odd, unstored, after = (texts[0] for texts in said(shop))
    assert (before, after, "not a mail" in odd) == ("Before", "After", True)
    assert ("larger than 25 MB" in large, "could not be read" in unstored) == (True, True)


def test_a_mail_that_keeps_killing_its_poller_leaves_a_stub(shop, dovecot):
    box = Mailbox(shop, dovecot).connect()
    box.poll()
    with shop.paused("mail"):
        box.append(letter("Poison", subject="Poison"), letter("After"))
        shop.sql("UPDATE mailboxes SET fetches = %s WHERE {mine}", MAX_FETCHES)
    box.poll()

    assert said(shop) == [["[This mail could not be read.]"], ["After"]]
    assert shop.threads()[0]["subject"] == "Poison"


def test_a_server_that_refuses_all_mail_loses_none_and_one_refused_mail_blocks_none(shop, dovecot):
    box, texts = Mailbox(shop, dovecot), ["First", "Damaged", "Last"]
    box.append(*map(letter, texts))
    files = list((dovecot.folder / "mail" / box.user).glob("[cn][ue][rw]/*"))
    [damaged] = [file for file in files if "Damaged" in file.read_text()]
    for file in files:
        file.chmod(0)
    box.connect()
    failed = "SELECT FROM mailboxes WHERE {mine} AND tries > %s"

    def has_failed_often():
        box.hurry()
        return shop.sql(failed, MAX_FETCHES + 3)

    eventually(has_failed_often)
    assert (shop.all("/events"), bool(box.error())) == ([], True)
    for file in (dovecot.folder / "mail" / box.user).glob("[cn][ue][rw]/*"):
        file.chmod(0 if file.name.startswith(damaged.name) else 0o600)
    box.poll()

    assert said(shop) == [["First"], ["[This mail could not be read.]"], ["Last"]]


def test_a_poller_that_is_killed_between_fetch_and_commit_loses_and_repeats_nothing(
    shop, dovecot, installation
):
    box = Mailbox(shop, dovecot)
    box.append(*(letter(f"Mail {n}", files=[(f"{n}.bin", b"1")]) for n in range(3)))
    installation.workers.is_on = False
    box.connect()
    blocked = "SELECT FROM pg_locks WHERE locktype = 'advisory' AND objid = 18 AND NOT granted"
    at_the_last = shop.sabotaged(
        "attachments", "PERFORM pg_advisory_lock(18)", "NEW.name = '2.bin'"
    )

    with at_the_last, installation.connect(autocommit=True) as holder:
        holder.execute("SELECT pg_advisory_lock(18)")
        worker = installation.start("worker", SSL_CERT_FILE=str(dovecot.authority))
        eventually(lambda: shop.sql(blocked))
        worker.kill()
        worker.wait(60)
    assert shop.all("/events") == []
    installation.workers.is_on = True
    box.poll()

    assert said(shop) == [["Mail 0"], ["Mail 1"], ["Mail 2"]]
    assert shop.sql("SELECT count(*) FROM attachments WHERE {mine}") == [(3,)]


def test_a_certificate_that_nobody_vouches_for_is_refused(shop, running_dovecot):
    assert "certificate verify failed" in Mailbox(shop, running_dovecot).connect().error()


def test_a_wrong_password_is_shown_and_mail_waits_until_it_is_corrected(shop, dovecot):
    box, owner = Mailbox(shop, dovecot), staff(shop)
    box.append(letter())
    form = owner.get("/console/connections/new/mail")
    given = {"address": SUPPORT, "imap_host": "127.0.0.1", "username": box.user}
    given |= {"imap_port": str(dovecot.starttls_port), "imap_security": "starttls"}

    assert "needed to poll" in form.submit("Connect", **given)
    form.submit("Connect", **given, password="not the right one")
    assert "refuses the sign-in" in box.error()
    assert "Polling has been failing" in owner.get(PAGE)
    owner.get(f"{PAGE}/settings").submit("Save", password=PASSWORD)
    owner.get(f"{PAGE}/settings").submit("Save", address="help@example.com")
    box.poll()

    assert said(shop) == [["A question"]]
    assert "failing" not in owner.get(PAGE)
    elsewhere = {"settings": {"imap_host": "127.0.0.2"}}
    refusal = shop.request("POST", "/connections/mail/rotate", json=elsewhere)
    assert (refusal.status_code, "given again" in refusal.text) == (422, True)


def test_owners_are_mailed_once_polling_has_failed_for_a_while(shop, dovecot, smtp):
    smtp.attach(shop)
    shop.sql("UPDATE shops SET muted_alerts = %s WHERE {mine}", ["low_stock"])
    owner = staff(shop)
    Mailbox(shop, dovecot, password="not the right one").connect().error()

    def alerted():
        with shop.scope():
            alerts.queue_due()
            db.session.commit()
        return shop.sql("SELECT kind FROM alerts WHERE {mine}")

    assert alerted() == []
    with shop.paused("mail"):
        shop.sql("UPDATE connections SET poll_failing_since = now() - interval '1h' WHERE {mine}")
        assert alerted() == []
    assert alerted() == [("failing_mailboxes",)]

    assert "is not reaching the inbox" in smtp.mail()["Subject"]
    assert "refuses the sign-in" in owner.get(smtp.mail().links[0])
    assert "Failing mailbox" in owner.get("/console/mail")


def test_oauth_keeps_the_newest_refresh_token_until_another_is_given(shop, dovecot):
    with TokenStandIn() as tokens:
        box = Mailbox(shop, dovecot, password=None, refresh_token="r0", **tokens.settings)
        box.append(letter())
        box.connect().poll()
        owner = staff(shop)

        def tested(**settings):
            shop.post("/connections/mail/rotate", settings=settings)
            return owner.get(PAGE).submit("Test connection")

        tokens.run_out.add("r0")
        assert "accepts the sign-in" in tested(address="help@example.com")
        assert "invalid_client" in tested(client_secret="mistyped")
        assert "invalid_grant" in tested(client_secret=CLIENT_SECRET, refresh_token="unknown")
        shop.retire()

    assert said(shop) == [["A question"]]


def test_oauth_signs_in_by_the_apps_own_credentials_and_keeps_the_token(shop, dovecot):
    with TokenStandIn() as tokens:
        box = Mailbox(shop, dovecot, password=None, scope=SCOPE, **tokens.settings)
        box.append(letter())
        box.connect().poll(), box.poll()
        shop.retire()

    assert said(shop) == [["A question"]]
    assert len(tokens.paths) == 1


def test_a_mailbox_at_a_private_address_is_not_called(shop, dovecot, installation, monkeypatch):
    box = Mailbox(shop, dovecot).connect()
    strict = installation.settings(allow_private_urls=False)
    monkeypatch.setitem(installation.app.config, "SETTINGS", strict)

    body = {"name": "second", "provider": "mail", "settings": box.settings}
    assert "private" in shop.request("POST", "/connections", json=body).text
    with shop.scope(), pytest.raises(NotReached, match="private"):
        mailbox_access.opened(connection_store.adapter(connection_store.get("mail")), None)
