from contextlib import ExitStack
from functools import cache

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.browser import Tabs, launch

expect.set_options(timeout=60_000)

_running = ExitStack()


@cache
def _browser():
    playwright = _running.enter_context(sync_playwright())
    return launch(playwright)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item, nextitem):
    """Keep one browser while this folder's tests follow each other.

    It cannot stay for the session, since Playwright's event loop would be in `asyncio.run`'s way.
    """
    try:
        return (yield)
    finally:
        is_next_here = nextitem is not None and nextitem.path.parent == item.path.parent
        if not (is_next_here and _browser.cache_info().currsize):
            _browser.cache_clear()
            _running.close()


@pytest.fixture
def tabs():
    opened = Tabs(_browser())
    yield opened
    opened.close()
    assert opened.errors == []
