import pytest

from tests.support.inbox import listed, ordered, polled, seen, texted, written
from tests.support.shop import ANNA, BEN, THEIR_NUMBER
from tests.support.texting import numbers
from tests.support.visitors import staff


@pytest.fixture
def agent(shop):
    return staff(shop, "agent")


def title(page):
    return page.html.title.get_text().partition(" · Sample shop")[0]


def test_the_longest_wait_is_on_top_and_an_answer_ends_it(sms, agent):
    first, second, third = numbers(3)
    path, *_ = [texted(sms, sender=number) for number in (first, second, third)]

    texted(sms, "Still there?", first)
    assert listed(agent) == [first, second, third]

    agent.get(path).submit("Send", text="Yes")
    assert listed(agent) == [second, third, first]

    texted(sms, "And another thing", first)
    assert (listed(agent), len(agent.get(path).texts(".waits"))) == ([second, third, first], 3)


def test_threads_are_mine_unassigned_or_a_colleagues(shop, sms, agent):
    mine, theirs, nobodys = numbers(3)
    paths = [texted(sms, sender=number) for number in (mine, theirs, nobodys)]
    owner = staff(shop)

    agent.get(paths[0]).submit("To me")
    page = agent.get(paths[1]).submit("owner@example.com")

    assert page.texts("#whose a") == ["Mine 1", "Unassigned 1", "All 3"]
    assert [listed(user, who="mine") for user in (agent, owner)] == [[mine], [theirs]]
    assert listed(agent, who="unassigned") == [nobodys]
    page.submit("To nobody")
    owner.get(paths[2]).submit("Send", text="Whoever answers has it")
    assert (listed(agent, who="unassigned"), listed(owner, who="mine")) == ([theirs], [nobodys])


def test_only_those_who_can_open_the_inbox_have_threads(shop, agent):
    path = written(shop)
    staff(shop, "finance")
    [(member_id,)] = shop.sql("SELECT id FROM users WHERE {mine} AND role = 'agent'")
    agent.get(path).submit("To me")

    refused = agent.post(f"{path}/assign", assignee="finance@example.com")
    staff(shop).post(f"/console/staff/{member_id}/remove")

    assert "There is no such member of staff." in refused
    assert shop.threads()[0]["assignee"] is None


@pytest.mark.parametrize(("button", "state"), [("Resolve", "resolved"), ("For an hour", "snoozed")])
def test_a_reply_brings_a_thread_back(shop, sms, agent, button, state):
    path = texted(sms)
    agent.get(path).submit(button)
    assert (listed(agent), listed(agent, status=state)) == ([], [THEIR_NUMBER])
    assert len(shop.all("/threads", status=state)) == 1

    assert texted(sms, "One more thing") == path
    assert (listed(agent), listed(agent, status=state)) == ([THEIR_NUMBER], [])


def test_an_order_enters_the_queue_when_its_buyer_writes(shop, agent):
    order, path = ordered(shop)
    assert (listed(agent), listed(agent, status="resolved")) == ([], [ANNA])

    order.submit("Send", text="It does not work")
    assert listed(agent) == [ANNA]

    agent.get(path).submit("Resolve")
    assert listed(agent) == []
    agent.get(path).submit("Reopen")
    assert listed(agent) == [ANNA]


@pytest.mark.parametrize("button", ["Resolve", "For an hour"])
def test_a_thread_is_not_put_away_over_a_line_that_was_not_seen(sms, agent, button):
    page = agent.get(texted(sms))
    texted(sms, "Wait!")

    assert "A new line has come meanwhile." in page.submit(button)
    assert listed(agent) == [THEIR_NUMBER]


def test_a_snooze_ends_by_itself_and_the_wait_goes_on(shop, agent):
    path, _ = written(shop), written(shop, email=BEN)
    page = agent.get(path).submit("Until Monday morning")
    assert (listed(agent), "9:00" in page) == ([BEN], True)

    shop.sql("UPDATE threads SET snoozed_until = now() WHERE {mine} AND contact = %s", ANNA)

    assert (polled(page).texts("a.thread .who"), listed(agent, status="snoozed")) == (
        [ANNA, BEN],
        [],
    )


def test_only_a_tab_in_view_marks_lines_read_and_only_those_it_has(sms, agent):
    stale = agent.get(texted(sms))
    texted(sms, "Hello?")

    seen(stale)
    live = polled(stale)
    assert (title(live), live.texts(".new")) == (f"(2) {THEIR_NUMBER} · Inbox", ["2"])
    assert title(agent.get("/console/inbox")) == "(2) Inbox"

    seen(live)
    assert title(agent.get("/console/inbox")) == "Inbox"


def test_a_poll_brings_nothing_while_nothing_changes_and_renews_no_sign_in(shop, agent):
    path, logins = written(shop), "SELECT expires_at FROM logins WHERE {mine}"
    before = shop.sql(logins)

    # Twice, since the waiting times change with the minute.
    polls = [polled(agent.get(path)) for _ in range(2)]

    assert 204 in [poll.status for poll in polls]
    assert (shop.sql(logins), [poll for poll in polls if "Set-Cookie" in poll.headers]) == (
        before,
        [],
    )
    page = agent.get(path)
    shop.sql("UPDATE logins SET expires_at = now() WHERE {mine}")
    assert "/console/sign-in" in polled(page).headers["Location"]


def test_a_customers_own_number_is_none_of_the_agents_business(shop, sms, agent):
    event = sms.receive("Private words")
    path = f"/console/inbox/{event['thread_id']}"

    page = agent.get("/console/inbox")
    assert (title(page), page.texts("#whose a")) == ("Inbox", ["Mine 0", "Unassigned 0", "All 0"])
    for view in (
        {},
        {"status": "resolved"},
        *({"q": text} for text in (THEIR_NUMBER, "private", event["id"])),
    ):
        assert listed(agent, **view) == []
    for end in ("", "/notes", "/snooze", "/assign", "/tags", "/link", "/refund"):
        assert agent.post(path + end, text="Hi").status == 403

    owner = staff(shop)
    assert owner.get("/console/").texts("main a[href='/console/inbox']") == []
    texted(sms)
    assert "1 thread" in owner.get("/console/").texts("main a[href='/console/inbox']")[0]


def test_a_thread_on_a_customers_own_number_is_read_from_its_event(shop, sms, agent):
    event = sms.receive("Their words")

    page = agent.get(f"/console/events/{event['id']}").follow("Open the thread")

    assert (page.texts(".bubble"), page.texts("#owner a")) == (["Their words"], [ANNA])
    assert page.html.select(".conversation form, .person form") == []
    sms.receive("More")
    assert polled(page).texts(".bubble") == ["Their words", "More"]
    agent.post(f"{page.path}/resolve")
    assert shop.threads()[0]["status"] == "resolved"


def test_tags_keep_one_spelling_and_filter_the_list(shop, agent):
    paths = written(shop), written(shop, email=BEN), written(shop, email="cem@example.com")

    agent.get(paths[0]).submit("Add the tag", tag="İade")
    page = agent.get(paths[1]).submit("Add the tag", tag=" IADE ").submit("Add the tag", tag="iade")

    assert (page.texts(".chip"), listed(agent, tag="İade")) == (["İade ×"], [ANNA, BEN])
    page.submit("İade ×")
    assert listed(agent, tag="İade") == [ANNA]
    for number in range(11):
        page = page.submit("Add the tag", tag=f"tag {number}")
    assert (page.fault("tag"), page.typed("tag")) == ("A thread can have 10 tags.", "tag 10")
