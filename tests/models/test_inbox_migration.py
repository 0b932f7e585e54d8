"""Threads and incidents as the first release left them get what the new columns would have held."""

from importlib import import_module

from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import create_engine

from tests.support.buying import order_id
from tests.support.inbox import ordered, system_lines, texted, unread, written
from tests.support.shop import ANNA, BEN, THEIR_NUMBER
from tests.support.visitors import staff


def carry_over(shop):
    shop.sql("DELETE FROM thread_reads WHERE {mine}")
    shop.sql("UPDATE threads SET calls = 0, handed_at = NULL WHERE {mine}")
    shop.sql(
        "UPDATE incidents SET resolved_at = NULL, resolved_by = NULL, thread_id = NULL WHERE {mine}"
    )
    engine = create_engine("postgresql+psycopg://", creator=shop.installation.connect)
    with engine.begin() as connection, Operations.context(MigrationContext.configure(connection)):
        import_module("migrations.versions.0007_inbox").carry_over()
    engine.dispose()


def test_what_was_read_stays_read_and_what_woke_unanswered_is_unread(shop, sms, smtp):
    smtp.attach(shop)
    agent = staff(shop, "agent")
    texted(sms), texted(sms, "Hello?"), written(shop, email="read@example.com")
    answered, _ = written(shop), written(shop, email=BEN)
    shop.sql(
        "UPDATE threads SET snoozed_until = now() WHERE {mine} AND contact = ANY (%s)", [ANNA, BEN]
    )
    agent.get(answered).submit("Send", text="Awake now")
    shop.sql("UPDATE threads SET unread = 0 WHERE {mine} AND number IS NULL")

    carry_over(shop)

    assert unread(agent) == unread(staff(shop)) == {THEIR_NUMBER: 2, BEN: 1}


def test_an_old_request_is_answered_in_its_thread_and_an_old_closing_can_be_undone(shop, sms):
    agent, finance = staff(shop, "agent"), staff(shop, "finance")
    shop.settled(shop.pay("tx-usd", email=ANNA, currency="USD"))
    finance.get("/console/incidents").submit("Dealt with")
    (order, of_order), by_sms = ordered(shop), texted(sms)
    agent.get(by_sms).submit("Link", email=ANNA)
    for path, source in ((by_sms, ""), (of_order, order_id(order))):
        agent.get(path).submit("Hand it over", order=source, amount="5", reason="Asked for")

    carry_over(shop)

    for request, reason in zip(shop.all("/incidents", status="open"), "AB", strict=True):
        shop.post(f"/incidents/{request['id']}/decision", decision="declined", reason=reason)
    assert [system_lines(agent, path)[-1][-1] for path in (by_sms, of_order)] == ["A", "B"]
    closed = finance.get("/console/incidents/closed")
    assert "Closed by finance@example.com" in closed
    assert "came in another currency" in closed.submit("Reopen")
