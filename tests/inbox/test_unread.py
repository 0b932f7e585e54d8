"""A line is unread for each member of staff until they have seen it themselves."""

import pytest

from tests.support.carriers.whatsapp import MetaStandIn, message
from tests.support.inbox import polled, seen, texted, unread, written
from tests.support.shop import ANNA, THEIR_NUMBER, unique
from tests.support.visitors import staff
from tests.support.waiting import eventually


@pytest.fixture
def ayse(shop):
    return staff(shop, "agent", "ayse@example.com")


@pytest.fixture
def bartek(shop):
    return staff(shop, "agent", "bartek@example.com")


def in_title(agent):
    title = agent.get("/console/inbox").html.title.get_text()
    return int(title[1 : title.index(")")]) if title.startswith("(") else 0


def test_a_colleague_who_opens_or_answers_my_thread_leaves_it_unread_for_me(sms, ayse, bartek):
    path = texted(sms)
    seen(ayse.get(path).submit("To me"))
    texted(sms, "Hello?"), texted(sms, "Anyone?")

    seen(bartek.get(path))
    assert (unread(ayse), unread(bartek)) == ({THEIR_NUMBER: 2}, {})
    bartek.get(path).submit("Send", text="She is on it")
    assert (unread(ayse), in_title(ayse)) == ({THEIR_NUMBER: 2}, 2)

    seen(ayse.get(path))
    texted(sms, "Thanks")
    assert (unread(ayse), unread(bartek)) == ({THEIR_NUMBER: 1}, {THEIR_NUMBER: 1})
    assert (in_title(ayse), in_title(bartek)) == (1, 0)


def test_a_thread_that_is_handed_over_is_unread_for_whoever_gets_it(shop, ayse, bartek):
    path = written(shop)
    seen(ayse.get(path)), seen(bartek.get(path))
    ayse.get(path).submit("To me")
    open_tab = bartek.get(path)
    assert (unread(ayse), unread(bartek)) == ({}, {})

    ayse.get(path).submit("bartek@example.com")

    assert (unread(ayse), unread(bartek), in_title(bartek)) == ({}, {ANNA: 1}, 1)
    live = polled(open_tab)
    assert live.html.select_one("#state")["data-unread"] == "1"
    seen(live)
    assert (unread(bartek), in_title(bartek)) == ({}, 0)


def test_the_threads_of_someone_who_leaves_are_unread_for_the_rest(shop, ayse, bartek):
    path = written(shop)
    seen(bartek.get(path)), seen(ayse.get(path).submit("To me"))
    [(member_id,)] = shop.sql("SELECT id FROM users WHERE {mine} AND email = 'ayse@example.com'")

    staff(shop).post(f"/console/staff/{member_id}/remove")

    assert in_title(bartek) == 1
    assert shop.sql("SELECT reader FROM thread_reads WHERE {mine}") == [("bartek@example.com",)]


def test_a_thread_that_wakes_is_unread_until_each_has_seen_it(shop, ayse, bartek):
    path = written(shop)
    seen(bartek.get(path))
    ayse.get(path).submit("For an hour")
    assert unread(ayse, status="snoozed") == {}

    shop.sql("UPDATE threads SET snoozed_until = now() WHERE {mine}")

    assert (unread(ayse), in_title(ayse)) == ({ANNA: 1}, 1)
    seen(ayse.get(path))
    assert (unread(ayse), unread(bartek)) == ({}, {ANNA: 1})


def test_resolving_leaves_nothing_unread_and_only_later_lines_count(sms, ayse, bartek):
    path, _ = texted(sms), texted(sms, "Hello?")

    ayse.get(path).submit("Resolve")
    assert unread(bartek, status="resolved") == {}

    texted(sms, "One more thing")
    assert unread(ayse) == unread(bartek) == unread(bartek, q="thing") == {THEIR_NUMBER: 1}


def test_a_note_that_is_sent_again_from_a_later_page_is_saved_once(shop, ayse):
    path = written(shop)
    begun = ayse.get(path).filled("Save the note")[1]["seen"]
    ayse.get(path).submit("Save the note", note="Called, no answer")

    again = ayse.get(path).submit("Save the note", note="Called, no answer", seen=begun)
    assert (again.texts(".note .bubble"), "saved already" in again) == (["Called, no answer"], True)

    on_purpose = again.submit("Save the note", note="Called, no answer")
    assert on_purpose.texts(".note .bubble") == ["Called, no answer"] * 2


@pytest.mark.parametrize("text", ["A note", ""])
def test_the_note_box_stays_after_a_note_even_without_scripts(shop, ayse, text):
    page = ayse.get(written(shop)).submit("Save the note", note=text, seen="9" * 30)

    assert [field["id"] for field in page.html.select(".composer [checked], [autofocus]")] == [
        "noting",
        "note-note",
    ]


def test_a_poll_notices_whatever_changes_the_queue(shop, ayse):
    def poll_after(change):
        page = ayse.get("/console/inbox?who=mine")
        change()
        return polled(page)

    def update(assignments):
        return lambda: shop.sql(f"UPDATE threads SET {assignments} WHERE {{mine}}")

    def let_the_snooze_end():  # Time passes without a write, so no trigger runs.
        shop.sql(
            "SET LOCAL session_replication_role = replica;"
            "UPDATE threads SET snoozed_until = now() WHERE {mine}"
        )

    paths = []
    changes = [
        lambda: paths.append(written(shop)),
        lambda: seen(ayse.get(paths[0])),
        lambda: shop.sql(
            "INSERT INTO thread_tags SELECT tenant_id, id, 'a' FROM threads WHERE {mine}"
        ),
        lambda: shop.sql("DELETE FROM thread_tags WHERE {mine}"),
        update("assignee = 'bartek@example.com'"),
        update("snoozed_until = now() + interval '1 hour'"),
        let_the_snooze_end,
        update("status = 'resolved'"),
    ]

    assert [poll_after(change).status for change in changes] == [200] * len(changes)
    # Twice, since the waiting times change with the minute.
    assert 204 in [poll_after(lambda: shop.settled(shop.buy(unique()))).status for _ in range(2)]


def test_a_poll_notices_the_file_of_a_listed_message_that_has_no_words(shop, ayse):
    with MetaStandIn() as meta:
        meta.attach(shop)
        meta.refusals = [(503, {})] * 100
        sent = meta.keep(b"%PDF-1.4 a sample", "application/pdf") | {"filename": "dekont.pdf"}
        meta.post(message(document=sent))
        shop.drain()
        page = ayse.get("/console/inbox")
        assert (len(page.texts("a.thread")), "dekont.pdf" in page) == (1, False)

        meta.refusals = []
        eventually(lambda: not shop.sql("SELECT FROM whatsapp_downloads WHERE {mine}"))

    assert "dekont.pdf" in polled(page)
