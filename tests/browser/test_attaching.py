"""Files are chosen, pasted and looked at in a real browser."""

import base64

from playwright.sync_api import expect

from tests.support.browser import PHONE, accessibility_faults, press
from tests.support.inbox import ordered
from tests.support.tour import picture
from tests.support.visitors import staff

COPY = """async encoded => {
    const bytes = Uint8Array.from(atob(encoded), letter => letter.charCodeAt(0));
    const blob = new Blob([bytes], {type: "image/png"});
    await navigator.clipboard.write([new ClipboardItem({"image/png": blob})]);
}"""


def choose(tab, name, content):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    tab.get_by_label("Attach files").set_input_files(file)


def test_a_buyer_chooses_files_and_the_agent_pastes_a_screenshot(shop, tabs, tmp_path):
    (order, path), agent = ordered(shop), staff(shop, "agent")
    buyer = tabs.open(order.url, order.visitor, PHONE)
    buyer.get_by_text("Write to us about this order").click()
    buyer.get_by_label("Your message").fill("It says that the code was used.")
    choose(buyer, "error.png", picture(size=(390, 844)))
    choose(buyer, "wrong.txt", b"Not this one")
    choose(buyer, "receipt.pdf", b"%PDF-1.4\n")
    press(buyer, "Remove: wrong.txt")
    (tmp_path / "film.mp4").write_bytes(bytes(15 * 2**20))  # As a buffer it would take seconds.
    buyer.get_by_label("Attach files").set_input_files(tmp_path / "film.mp4")
    expect(buyer.locator(".picker .fault")).to_contain_text("15 MB together")
    expect(buyer.locator(".picker bdi")).to_have_text(["error.png", "receipt.pdf"])
    assert accessibility_faults(buyer) == []
    press(buyer, "Send")
    expect(buyer.locator(".attached li")).to_have_count(2)

    tab = tabs.open(agent.origin + path, agent, permissions=["clipboard-write"])
    expect(tab.get_by_alt_text("error.png")).to_have_js_property("naturalWidth", 390)
    tab.get_by_role("textbox", name="Your answer").click()
    tab.evaluate(COPY, base64.b64encode(picture(size=(600, 200))).decode())
    tab.keyboard.press("Control+V")
    expect(tab.locator(".picker img")).to_be_visible()
    assert accessibility_faults(tab) == []
    tab.keyboard.press("Control+Enter")

    expect(tab.locator(".answer img")).to_have_js_property("naturalWidth", 600)
    expect(tab.locator(".picker li")).to_have_count(0)
    tab.go_back()
    expect(tab.locator(".picker li")).to_have_count(0)
    buyer.reload()
    expect(buyer.locator(".attached img")).to_have_count(2)
