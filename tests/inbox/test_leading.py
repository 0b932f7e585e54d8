"""What the team's lead needs: figures, overdue marks, canned replies, the API and cheap tabs."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import event

from models import db
from tests.support.buying import order_id
from tests.support.inbox import ordered, polled, seen, texted, written
from tests.support.shop import ANNA, BEN, THEIR_NUMBER
from tests.support.visitors import staff


@pytest.fixture
def agent(shop):
    return staff(shop, "agent")


def cells(page, table):
    for hint in page.html.select(".narrow"):
        hint.decompose()
    rows = page.html.select(f"#{table} tbody tr")
    return [[cell.get_text(strip=True) for cell in row.select("td")] for row in rows]


def test_the_report_times_each_request_by_channel_and_agent(shop, sms, smtp, agent):
    owner, start = staff(shop), datetime.now(UTC) - timedelta(days=10)

    def at(minutes):
        """Move what has just been done to that minute."""
        for table, column in (("lines", "written_at"), ("activity", "done_at")):
            shop.sql(
                f"UPDATE {table} SET {column} = %s + ({column} - now()) / 1000000 "
                f"WHERE {{mine}} AND {column} > now() - interval '1 hour'",
                start + timedelta(minutes=minutes),
            )

    by_form, _ = written(shop), sms.receive("To a customer's own number")
    by_sms, _, _ = texted(sms), ordered(shop), at(0)
    texted(sms, "Hello?"), agent.get(by_form).submit("Send", text="Lost"), at(4)
    smtp.attach(shop)
    agent.get(by_sms).submit("Send", text="First"), at(10)
    owner.get(by_sms).submit("Send", text="Second"), at(20)
    owner.get(by_form).submit("Send", text="By mail"), at(50)
    owner.get(by_sms).submit("Resolve"), at(90)
    texted(sms, "Something new"), at(7 * 1440)
    agent.get(by_sms).submit("Send", text="Again"), at(7 * 1440 + 30)

    page = agent.get("/console/inbox").follow("Inbox report")

    assert page.texts(".figure") == ["3", "4", "30 mins", "90 mins"]
    assert cells(page, "by-channel") == [
        ["SMS", "2", "3", "3", "20 mins", "90 mins"],
        ["Mail", "1", "1", "1", "50 mins", "–"],
    ]
    assert cells(page, "by-agent") == [
        ["agent@example.com", "2", "2", "0", "20 mins", "–"],
        ["owner@example.com", "2", "1", "1", "50 mins", "90 mins"],
    ]
    assert page.follow("7 days").texts(".figure") == ["1", "1", "30 mins", "–"]
    assert "Nobody wrote in this period" in agent.get(page.path, params={"until": "2020-01"})
    assert agent.get(page.path, params={"since": "soon"}).status == 422


def test_a_thread_that_waits_past_the_set_time_is_marked(shop, agent):
    path, _ = written(shop), written(shop, email=BEN)
    shop.sql(
        "UPDATE threads SET waiting_since = now() - interval '61 min' "
        "WHERE {mine} AND contact = %s",
        ANNA,
    )
    assert agent.get(path).texts(".badge.bad") == ["Overdue", "Overdue"]
    assert "1 thread is overdue now." in agent.get("/console/inbox/report")

    for minutes, marks in (("90", 0), ("0", 0), ("30", 2)):
        staff(shop).get("/console/settings/running").submit("Save", overdue_minutes=minutes)
        assert len(agent.get(path).texts(".badge.bad")) == marks
    agent.get(path).submit("For an hour")
    assert agent.get(path, params={"status": "snoozed"}).texts(".badge.bad") == []


def test_a_canned_reply_fills_in_the_name_and_the_order(shop, agent):
    text = "Hello {name}, about {{ Order }}: {code}"
    agent.get("/console/inbox/replies").submit("Save", title="Hello", text=text)
    (order, path), unknown = ordered(shop), written(shop, email=BEN)
    shop.sql("UPDATE customers SET name = %s WHERE {mine}", r"Anna \1 <b>")
    number = order_id(order)[4:14].upper()

    def offered(path):
        return agent.get(path).html.select_one("[data-insert]")["data-insert"]

    assert (
        offered(path) == offered(written(shop)) == rf"Hello Anna \1 <b>, about {number}: {{code}}"
    )
    assert offered(written(shop, number, BEN)) == f"Hello, about {number}: {{code}}"
    assert offered(unknown) == "Hello, about {order}: {code}"
    refused = agent.get(unknown).submit("Send", text=offered(unknown))
    assert refused.fault("text") == "Write the order's number in the place of {order}."


def reply(shop, path, key, text="Hello"):
    url = f"/threads/{path.rpartition('/')[2]}/replies"
    return shop.request("POST", url, key, json={"text": text})


def test_the_api_answers_once_and_says_why_it_cannot(shop, sms, smtp):
    smtp.attach(shop)
    by_sms, by_form = texted(sms), written(shop)
    assert [row["contact"] for row in shop.all("/threads", channel="sms")] == [THEIR_NUMBER]
    assert [row["contact"] for row in shop.all("/threads", channel="mail")] == [ANNA]

    first, by_mail = reply(shop, by_sms, "one"), reply(shop, by_form, "two", " By mail ")

    assert (first.status_code, first.json()["author"]) == (201, "API")
    assert (by_mail.json()["channel"], by_mail.json()["text"]) == ("mail", "By mail")
    assert [(row["waiting_since"], row["assignee"]) for row in shop.all("/threads")] == [
        (None, None)
    ] * 2
    texted(sms, "STOP")
    assert reply(shop, by_sms, "one").json() == first.json()
    assert [row["text"] for row in shop.all("/messages", direction="out")] == ["Hello"]
    stopped = reply(shop, by_sms, "three")
    assert (stopped.status_code, "STOP" in stopped.json()["detail"]) == (409, True)
    private = sms.receive("To a customer", "+48500100999")["thread_id"]
    assert [
        reply(shop, *call).status_code
        for call in (
            (private, "four"),
            ("thr_none", "five"),
            (by_form, "six", " "),
            (by_form, "two", "Other words"),
        )
    ] == [409, 404, 422, 422]


def test_a_poll_with_nothing_new_takes_two_statements_and_misses_no_change(shop, sms, agent):
    path, owner = texted(sms), staff(shop)
    with shop.scope():
        engine = db.engine

    def cost(page):
        statements = []
        event.listen(engine, "before_cursor_execute", note := lambda *_: statements.append(1))
        status = polled(page).status
        event.remove(engine, "before_cursor_execute", note)
        return status, len(statements)

    for url in ("/console/inbox", path, f"{path}?q=question"):
        # Twice, since the waiting times change with the minute.
        assert (204, 2) in [cost(agent.get(url)) for _ in range(2)]
    for change in (
        lambda: seen(agent.get(path)),
        lambda: owner.get(path).submit("Save the note", note="Seen"),
        lambda: owner.get(path).submit("Add the tag", tag="new"),
        lambda: owner.get(path).submit("To me"),
        lambda: shop.sql("UPDATE messages SET detail = 'Later news' WHERE {mine}"),
        lambda: written(shop),
    ):
        page = agent.get(path, params={"status": "snoozed"})
        change()
        assert polled(page).status == 200

    page = agent.get(path)
    shop.sql("UPDATE users SET role = 'finance' WHERE {mine} AND role = 'agent'")
    assert polled(page).status == 403
