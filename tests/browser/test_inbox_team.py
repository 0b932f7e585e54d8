"""Two agents work in one inbox, and use its keyboard shortcuts."""

import pytest
from playwright.sync_api import expect

from tests.support.inbox import texted, written
from tests.support.shop import ANNA, THEIR_NUMBER
from tests.support.visitors import staff

# Each letter of it but the spaces is a shortcut: answer, resolve, assign, canned, tag, snooze.
RISKY = "react sent"


@pytest.fixture
def open_tab(shop, tabs):
    def open_as(name, path="/console/inbox"):
        agent = staff(shop, "agent", f"{name}@example.com")
        return tabs.open(agent.origin + path, agent)

    return open_as


def marks(tab, contact):
    return tab.locator("a.thread", has_text=contact).locator(".new")


def note_box(tab):
    return tab.get_by_role("textbox", name="Private note")


def save(tab):
    with tab.expect_navigation():
        tab.keyboard.press("Control+Enter")


def nothing_left_the_inbox(shop):
    [thread] = shop.threads()
    sent = shop.sql("SELECT text FROM messages WHERE {mine} AND direction = 'out'")
    return (thread["status"], thread["assignee"], sent) == ("open", None, [])


def test_two_agents_each_see_their_own_unread_lines(shop, sms, open_tab):
    ayse, bartek = open_tab("ayse"), open_tab("bartek")
    texted(sms, "Where is my code?"), texted(sms, "Hello?"), written(shop)
    for tab in (ayse, bartek):
        expect(tab).to_have_title("(3) Inbox · Sample shop")

    ayse.get_by_role("link", name=THEIR_NUMBER).click()
    expect(marks(ayse, THEIR_NUMBER)).to_have_count(0)
    bartek.get_by_role("link", name=ANNA).click()
    expect(marks(bartek, ANNA)).to_have_count(0)
    expect(marks(bartek, THEIR_NUMBER)).to_have_text("2")
    expect(marks(ayse, ANNA)).to_have_text("1")

    ayse.get_by_role("link", name=ANNA).click()
    expect(ayse).to_have_title(f"{ANNA} · Inbox · Sample shop")
    bartek.get_by_role("link", name=THEIR_NUMBER).click()
    expect(bartek).to_have_title(f"{THEIR_NUMBER} · Inbox · Sample shop")
    bartek.get_by_role("button", name="Assign").click()
    bartek.get_by_role("button", name="ayse@example.com").click()

    expect(marks(ayse, THEIR_NUMBER)).to_have_text("1")
    expect(ayse).to_have_title(f"(1) {ANNA} · Inbox · Sample shop")
    expect(bartek.locator("a.thread.unread")).to_have_count(0)


def test_a_second_note_follows_the_first_into_the_note_box(shop, sms, open_tab):
    tab = open_tab("ayse", texted(sms))
    tab.keyboard.type("nFirst")
    save(tab)

    tab.keyboard.type(RISKY)
    save(tab)

    expect(tab.locator(".note .bubble")).to_have_text(["First", RISKY])
    expect(note_box(tab)).to_be_focused()
    assert nothing_left_the_inbox(shop)


@pytest.mark.parametrize("before", ["a click on the choice", "a click beside", "a refusal"])
def test_typed_text_lands_in_the_note_box_after(shop, sms, open_tab, before):
    tab = open_tab("ayse", texted(sms))
    tab.locator(".pills label", has_text="Private note").click()
    if before == "a click beside":
        tab.locator(".bubble").click()
    if before == "a refusal":
        save(tab)

    tab.keyboard.type(RISKY)

    expect(note_box(tab)).to_have_value(RISKY)
    assert nothing_left_the_inbox(shop)


def test_a_second_tag_is_a_tag_and_a_sentence_outside_any_box_does_nothing(shop, sms, open_tab):
    tab = open_tab("ayse", texted(sms))
    for keys in ("tvip", "reseller"):
        with tab.expect_navigation():
            tab.keyboard.type(f"{keys}\n")
    tab.keyboard.press("Escape")

    tab.keyboard.type("Hello there")

    expect(tab.locator(".chip")).to_have_text(["reseller ×", "vip ×"])
    expect(tab.get_by_role("textbox", name="Your answer")).to_have_value("")
    assert nothing_left_the_inbox(shop)


def test_what_is_typed_while_a_note_is_on_its_way_begins_the_next(sms, open_tab):
    tab = open_tab("ayse", texted(sms))
    tab.keyboard.type("nFirst")

    with tab.expect_navigation():
        note_box(tab).evaluate("""box => {
            box.form.requestSubmit();
            box.setRangeText("Seco", box.selectionStart, box.selectionEnd, "end");
            box.dispatchEvent(new Event("input"));
        }""")
    tab.keyboard.type("nd")

    expect(tab.locator(".note .bubble")).to_have_text(["First"])
    expect(note_box(tab)).to_have_value("Second")


def test_a_note_whose_response_was_lost_is_saved_once(shop, sms, open_tab):
    tab = open_tab("ayse", path := texted(sms))
    url = tab.url

    def save_and_lose_the_response(route):
        sender = staff(shop, "agent", "ayse@example.com")
        sender.cookies = {cookie["name"]: cookie["value"] for cookie in tab.context.cookies()}
        sender.request("POST", f"{path}/notes", False, data=route.request.post_data_json)
        route.fulfill(status=408, body="The proxy gave up.")

    tab.route("**/notes", save_and_lose_the_response, times=1)
    tab.keyboard.type("nCalled her")
    save(tab)
    tab.goto(url)
    expect(tab.locator(".note .bubble")).to_have_text(["Called her"])
    expect(note_box(tab)).to_have_value("Called her")

    note_box(tab).focus()
    save(tab)

    expect(tab.get_by_text("This note was saved already")).to_be_visible()
    expect(tab.locator(".note .bubble")).to_have_text(["Called her"])
    expect(note_box(tab)).to_have_value("")
