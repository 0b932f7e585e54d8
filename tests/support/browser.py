"""A real Chromium: the one on PATH, or else one that is installed now."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import Error

PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 800}
# One process fewer, and no optimising compiler: a page is gone before that would pay.
_FLAGS = ["--disable-gpu", "--in-process-gpu", "--js-flags=--no-turbofan --no-maglev"]
_AXE_LOADER = f"window.loadAxe = function () {{ {AXE_SCRIPT}\n}}; undefined"
# Preloaded media and the rules of a lesser impact take time, and cannot show a serious fault.
_FIND_FAULTS = """async () => {
    window.axe ?? loadAxe();
    const lesser = axe._audit.rules.filter(rule => ["minor", "moderate"].includes(rule.impact));
    const rules = Object.fromEntries(lesser.map(rule => [rule.id, {enabled: false}]));
    const {violations} = await axe.run({resultTypes: ["violations"], preload: false, rules});
    const faults = violations
        .filter(violation => ["serious", "critical"].includes(violation.impact))
        .map(violation => [violation.id, violation.nodes[0].html]);
    const isTooWide = document.documentElement.scrollWidth > innerWidth;
    return isTooWide ? [...faults, "it scrolls sideways"] : faults;
}"""


def _on_path():
    """Find a Chromium. The headless shell comes first, since it takes a third less time."""
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


def _install():
    if not _on_path() and os.geteuid() == 0 and shutil.which("apt-get"):
        quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        subprocess.run(["apt-get", "update", "-q"], env=quiet, check=False)
        subprocess.run(
            ["apt-get", "install", "-qy", "--no-install-recommends", "chromium-headless-shell"],
            env=quiet,
            check=False,
        )
    if not _on_path():
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=False)


def launch(playwright):
    with Path(__file__).open() as lock:  # The tests run in several processes.
        fcntl.flock(lock, fcntl.LOCK_EX)
        _install()
    try:
        return playwright.chromium.launch(executable_path=_on_path(), args=_FLAGS)
    except Error as error:
        pytest.skip(f"No browser starts. Install the package `chromium`. {error.message[:200]}")


class Tabs:
    """Each tab is a browser of its own. What any of them logs as an error is collected."""

    def __init__(self, browser):
        self._browser, self._contexts, self.errors = browser, [], []

    def open(self, url=None, visitor=None, viewport=DESKTOP, **options):
        # Without a GPU, a waiting page's animation would keep a core busy.
        options = {"locale": "en-GB", "reduced_motion": "reduce"} | options
        context = self._browser.new_context(viewport=viewport, **options)
        self._contexts.append(context)
        context.set_default_timeout(60_000)
        for name, value in visitor.cookies.items() if visitor else ():
            context.add_cookies([{"name": name, "value": value, "url": visitor.origin}])
        page = context.new_page()
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", self._note)
        page.on("dialog", lambda dialog: dialog.accept())
        if url:
            page.goto(url)
        return page

    def _note(self, message):
        if message.type == "error" and "status of 4" not in message.text:
            self.errors.append(message.text)

    def close(self):
        for context in self._contexts:
            context.close()


def accessibility_faults(tab):
    if not tab.evaluate("'loadAxe' in window"):
        tab.add_init_script(_AXE_LOADER)  # The tab's later pages then share its compiled code.
        tab.evaluate(_AXE_LOADER)
    return tab.evaluate(_FIND_FAULTS)


def press(where, name, role="button"):
    where.get_by_role(role, name=name).first.click()
