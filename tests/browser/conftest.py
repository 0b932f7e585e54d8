import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.browser import Tabs, launch

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def tabs(browser):
    opened = Tabs(browser)
    yield opened
    opened.close()
    assert opened.errors == []
