"""Threading, answers, the acknowledgement, robots and bounces, with a real SMTP server."""

import json
from email.mime.multipart import MIMEMultipart
from email.mime.nonmultipart import MIMENonMultipart
from email.mime.text import MIMEText

import pytest

from models import db
from services.channels.mail_channel import DAILY_CAP_PER_CONTACT
from services.ledger import customer_lookup
from services.orders import order_links
from services.privacy import anonymising, personal_export, retention
from tests.support.channels.mailing import SUPPORT, Mailbox, letter, quoting, said
from tests.support.inbox import listed, ordered
from tests.support.shop import ANNA, BEN
from tests.support.smtp import all_sent
from tests.support.visitors import staff
from tests.support.waiting import at_once


@pytest.fixture(autouse=True)
def sending(shop, smtp):
    smtp.attach(shop)


def path_of(shop):
    return f"/console/inbox/{shop.all('/threads')[-1]['id']}"


def everything_readable(shop):
    tables = ("lines", "threads", "thread_words", "events", "attempts", "outbox", "crm_entries")
    return str([shop.sql(f"SELECT t::text FROM {table} t WHERE {{mine}}") for table in tables])


def test_a_conversation_reads_like_one_between_people(shop, mailbox, smtp):
    agent, first = staff(shop, "agent"), letter("Is it in stock?", subject="Odp: Gift card")
    long_id = f"<{'x' * 90}@example.com>"
    mailbox.receive(first)
    acknowledgement, ticket = smtp.mail(1), order_links.number(path_of(shop))
    mailbox.receive(letter("The blue one.", answering=first, Message_ID=long_id))

    agent.get(path_of(shop)).submit("Send", text="Yes, it is.")
    answer = smtp.mail(2)
    mailbox.receive(letter(f"Thanks!{quoting(answer)}", subject="Other", answering=answer))
    mailbox.receive(letter("Me too.", BEN, answering=first))
    mailbox.receive(letter("Unrelated", subject=answer["Subject"]))
    all_sent(shop)

    assert said(shop) == [
        ["Is it in stock?", "The blue one.", "Yes, it is.", "Thanks!", "Me too."],
        ["Unrelated"],
    ]
    assert [mail["Auto-Submitted"] for mail in smtp.mails] == ["auto-replied", None, "auto-replied"]
    assert acknowledgement["Subject"] == answer["Subject"] == f"Re: Gift card [#{ticket}]"
    assert acknowledgement["In-Reply-To"] == first["Message-ID"]
    assert "Is it in stock?" not in acknowledgement.text
    assert dict(answer.raw_items())["In-Reply-To"] == long_id
    assert answer["References"].split() == [answer["Message-ID"], first["Message-ID"], long_id]
    assert (answer["Reply-To"], answer.get_content_type()) == (SUPPORT, "text/plain")
    assert answer.text.splitlines()[0] == "Yes, it is."
    assert answer.text.splitlines()[-1] == "> The blue one."
    page = agent.get("/console/inbox", params={"q": f"[#{ticket}]"})
    page = agent.get(page.html.select_one("a.thread")["href"])
    assert "> Yes, it is." in page.html.select_one("details.quoted").get_text()
    assert BEN in page.texts(".entry.question")[-1]
    assert "Acknowledged" in page.texts(".entry.question")[0]


def test_a_mail_that_its_senders_reply_has_overtaken_joins_that_thread(shop, mailbox):
    first = letter("Is it in stock?")
    mailbox.receive(letter("The blue one.", answering=first))
    mailbox.receive(letter("Another's, under that id", BEN, Message_ID=first["Message-ID"]))
    mailbox.receive(first)

    assert said(shop) == [["The blue one.", "Is it in stock?"], ["Another's, under that id"]]


def test_a_reply_finds_its_thread_when_a_relay_has_replaced_our_id(shop, mailbox, smtp):
    mailbox.receive(letter(Message_ID=None))
    sent = smtp.mail()
    sent.replace_header("Message-ID", "<relayed@example.net>")

    mailbox.receive(letter("More", answering=sent))
    assert mailbox.post(sent).ok  # Our own mail, come back to us.
    shop.drain()

    assert said(shop) == [["A question", "More"]]


def test_a_reply_to_the_codes_mail_is_in_the_orders_thread_without_its_secrets(shop, mailbox, smtp):
    order_page, path = ordered(shop)
    codes = smtp.mail()
    key = codes.links[0].rpartition("/")[2]
    with shop.paused("mail"):
        mailbox.post(letter(f"CODE-1 is used.{quoting(codes)}", subject="CODE-1", answering=codes))
        assert "CODE-1" not in everything_readable(shop)
    mailbox.receive(letter("Send them to me.", BEN, answering=codes))
    mailbox.receive(letter(f"Pasted: {codes.text}", X_Auto_Response_Suppress="All"))
    assert mailbox.post(codes).ok

    page = staff(shop, "agent").get(path)
    page.submit("Send", text="Sorry!")
    all_sent(shop)

    assert codes["Reply-To"] == SUPPORT
    assert said(shop)[0] == ["•••• is used.", "Send them to me.", "Sorry!"]
    assert "Here are the codes" in page
    for secret in ("CODE-1", key):
        assert secret not in page.html.get_text() + everything_readable(shop)
    assert [mail.recipients for mail in smtp.mails] == [[ANNA]] * 3
    assert "Send them to me." not in order_page.visitor.get(order_page.url)


def test_an_agent_starts_a_thread_once_and_the_reply_joins_it(shop, mailbox, smtp):
    form = staff(shop, "agent").get("/console/inbox/new")

    url, fields = form.filled(
        "Send", email=" Ben@Example.com", subject="Your invoice", text="Name?"
    )
    pages = at_once([lambda: form.visitor.request("POST", url, data=fields)] * 2)
    mail = smtp.mail()
    mailbox.receive(letter("Ben Ltd", BEN, answering=mail))
    all_sent(shop)

    [thread] = shop.threads()
    assert {page.url.rpartition("/")[2] for page in pages} == {thread["id"]}
    assert mail["Subject"] == f"Your invoice [#{order_links.number(thread['id'])}]"
    assert (said(shop), len(smtp.mails)) == ([["Name?", "Ben Ltd"]], 1)
    assert (thread["assignee"], mail["In-Reply-To"]) == ("agent@example.com", None)


def test_robots_are_shown_but_get_no_answer_and_reopen_nothing(shop, mailbox, smtp):
    agent, first = staff(shop, "agent"), letter()
    mailbox.receive(first)
    agent.get(path := path_of(shop)).submit("Resolve")
    marks = [
        {"Auto_Submitted": "auto-replied"},
        {"Precedence": "bulk"},
        {"Return_Path": "<>"},
        {"Subject": "Otomatik yanıt: Help"},
    ]

    for number, mark in enumerate(marks):
        mailbox.receive(letter("Away", answering=first, **mark))
        mailbox.receive(letter("Away", f"robot-{number}@example.com", **mark))
    mailbox.receive(letter("A person", BEN, X_Auto_Response_Suppress="All"))
    all_sent(shop)

    threads = shop.threads()
    assert (threads[0]["status"], len(threads[0]["lines"])) == ("resolved", 5)
    assert [bool(thread["waiting_since"]) for thread in threads[1:]] == [False] * 4 + [True]
    assert "Sent by a robot" in agent.get(path)
    assert len(smtp.mails) == 1


def test_a_group_that_is_the_support_address_makes_no_robots_of_people(shop, mailbox, smtp):
    def through(group):
        return {
            "Precedence": "list",
            "List_Id": "<example.com>",
            "List_Post": f"<mailto:{group}>",
        }

    mailbox.receive(letter(**through(SUPPORT)))
    mailbox.receive(letter(sender=f"Ben via Support <{SUPPORT}>", Reply_To=BEN, **through(SUPPORT)))
    mailbox.receive(letter(Auto_Submitted="auto-replied", **through(SUPPORT)))
    mailbox.receive(letter(**through("news@example.com")))
    mailbox.receive(letter(List_Id="<news.example.com>"))
    all_sent(shop)

    waiting = [thread["waiting_since"] and thread["contact"] for thread in shop.threads()]
    assert (waiting, smtp.mails) == ([ANNA, BEN, None, None, None], [])


def test_a_third_party_does_not_set_the_subject_of_an_orders_thread(shop, mailbox, smtp):
    ordered(shop)

    mailbox.receive(letter(sender=BEN, subject="Pay me instead", answering=smtp.mail()))

    assert [(row["contact"], row["subject"]) for row in shop.threads()] == [(ANNA, None)]


def test_two_shops_that_acknowledge_each_other_stop(shop, make_shop, mailbox, smtp):
    other = make_shop()
    smtp.attach(other)
    boxes = {SUPPORT: mailbox, BEN: Mailbox(other, address=BEN).connect()}

    mailbox.receive(letter(sender=BEN))
    all_sent(shop)
    for mail in smtp.mails:  # The list grows for as long as they answer each other.
        boxes[mail.recipients[0]].receive(mail)
        all_sent(shop), all_sent(other)

    assert (len(smtp.mails), len(said(other))) == (1, 1)


def test_a_responder_that_marks_nothing_and_threads_nothing_is_cut_off(shop, mailbox, smtp):
    mailbox.receive(letter())
    all_sent(shop)
    for _ in smtp.mails:
        mailbox.receive(letter("We have got your mail."))
        all_sent(shop)

    assert len(smtp.mails) == DAILY_CAP_PER_CONTACT


def report_on(mail, action="failed"):
    report = MIMEMultipart("report", report_type="delivery-status")
    report["From"], report["Subject"] = "MAILER-DAEMON@mx.example.com", "Undelivered Mail"
    report.attach(MIMEText("This is the mail system."))
    status = f"Reporting-MTA: dns; mx\n\nAction: {action}\nStatus: 5.1.1\n"
    status += "Diagnostic-Code: smtp; 550 5.1.1 No such\n  user\n"
    for kind, body in (("delivery-status", status), ("rfc822", mail.as_string())):
        part = MIMENonMultipart("enclosed", kind)
        part.set_payload(body)
        report.attach(part)
    return bytes(report).replace(b"enclosed/", b"message/")


def test_a_bounce_marks_our_mail_as_failed(shop, mailbox, smtp):
    agent, (_, path) = staff(shop, "agent"), ordered(shop)
    codes = smtp.mail(1)
    agent.get(path).submit("Send", text="Did it work?")
    answer = smtp.mail(2)
    all_sent(shop)
    statuses = "SELECT status, last_error FROM mails WHERE {mine} ORDER BY seq"

    mailbox.receive(report_on(answer, "delayed"))
    mailbox.receive(report_on(codes))
    assert shop.sql(statuses) == [("failed", "550 5.1.1 No such user"), ("sent", None)]
    assert shop.threads()[0]["status"] == "resolved"
    mailbox.receive(report_on(answer))

    [thread], page = shop.threads(), agent.get(path)
    assert "Failed" in page.texts(".entry.answer")[0]
    assert "came back undelivered. 550 5.1.1 No such user" in page
    assert (thread["status"], thread["contact"], len(smtp.mails)) == ("open", ANNA, 2)
    assert shop.sql("SELECT FROM attachments WHERE {mine}") == []


def test_mail_is_exported_anonymised_and_does_not_come_back(shop, mailbox, smtp):
    ordered(shop)
    quote = f"\n\nOn 5 Jan 2026, {ANNA} wrote:\n> Earlier words"
    hers, his = letter(f"Her words{quote}", subject="Her subject"), letter(f"His{quote}", BEN)
    for mail in (hers, his, letter("Her remark", subject="Wedding", answering=his)):
        mailbox.receive(mail)
    all_sent(shop)
    [(customer_id,)] = shop.sql("SELECT id FROM customers WHERE {mine}")
    shop.post("/connections/mail/pause")
    mailbox.post(letter("Still waiting"))

    with shop.scope():
        customer = customer_lookup.find(customer_id)
        export = json.loads(b"".join(personal_export.for_the_customer(customer)))
    with shop.scope():
        anonymising.anonymise(None, customer_lookup.find(customer_id))
        db.session.commit()
    shop.post("/connections/mail/resume")
    assert mailbox.post(hers).headers["Webhook-Verdict"] == "duplicate"
    shop.drain()

    assert [line["text"] for line in export["conversations"]] == ["Her words", "Her remark"]
    assert [row["text"] for row in export["quoted_in_mail"]] == [quote.strip()]
    assert said(shop) == [["His"]]
    page = staff(shop, "agent").get(path_of(shop))
    assert "Earlier words" in page
    assert listed(staff(shop, "agent"), q="his help") == [BEN]
    for trace in (ANNA, "Her ", "waiting'", "remark", "wedding"):
        assert trace not in everything_readable(shop) + page.html.get_text()

    shop.sql("UPDATE received_mails SET received_at = now() - interval '20 years' WHERE {mine}")
    with shop.scope():
        retention.expire_quotes()
    assert shop.sql("SELECT FROM received_mails WHERE {mine}") == []


def test_a_test_shop_can_play_a_reply(shop, mailbox, smtp):
    ordered(shop)
    page = staff(shop, "agent").get("/console/inbox/test-mail")
    [(mail_id,)] = shop.sql("SELECT id FROM mails WHERE {mine}")

    page = page.submit(
        f"Send to {SUPPORT}", email=ANNA, subject="Re", text="Used!", answering=mail_id, copies="2"
    )
    shop.drain()

    assert "accepted, duplicate" in page
    assert [(bool(row["order"]), row["lines"][-1]["text"]) for row in shop.threads()] == [
        (True, "Used!")
    ]
