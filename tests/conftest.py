"""Tests share one installation. Each has tenants of its own, which are audited when it ends."""

import gc
import os
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from argon2 import PasswordHasher
from hypothesis import HealthCheck, settings

from providers.adapter import NotReached
from providers.sandbox import wholesaler
from services.accounts import users
from services.common import outbound, retries
from tests.support import template_cache
from tests.support.carriers import StandardCarrier, TelnyxCarrier, TwilioCarrier
from tests.support.gateways import (
    IyzicoStandIn,
    PayTRStandIn,
    PayUStandIn,
    Przelewy24StandIn,
    StripeStandIn,
)
from tests.support.hubspot import HubSpotStandIn
from tests.support.in_process import InProcessInstallation
from tests.support.installation import Installation
from tests.support.shop import Shop
from tests.support.smtp import SmtpStandIn
from tests.support.stand_ins import CrmStandIn
from tests.support.suppliers import StandardSupplier
from tests.support.texting import Texting

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "thorough", settings.get_profile("seeded"), derandomize=False, max_examples=1000
)
settings.load_profile("seeded")


def pytest_configure():
    gc.freeze()  # As the product does. Or every search for garbage would cover all the imports.
    gc.set_threshold(50_000)
    template_cache.use()


def pytest_collection_finish():
    gc.freeze()


def pytest_collection_modifyitems(items):
    """Begin with the long tests, so that no process is left with one at the end."""
    long_folders = ("system", "browser", "pages", "upgrade")
    items.sort(key=lambda item: item.path.parent.name not in long_folders)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session", autouse=True)
def cheap_passwords():
    """Hash the passwords that tests set up cheaply. A hash names its cost, so servers follow it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(users, "_hasher", PasswordHasher(time_cost=1, memory_cost=8, parallelism=1))
        yield


@pytest.fixture(scope="session", autouse=True)
def suppliers_on_loopback():
    """Keep the sync, which starts by itself, from a supplier that has no stand-in."""
    real = outbound.for_supplier

    def for_supplier(seconds=None):
        call = real(seconds)

        def guarded(method, url, *rest):
            host = urlsplit(url).hostname
            if not (
                host == "127.0.0.1"
                or f".{host}".endswith(".localhost")
                or url.startswith(wholesaler.URL)
            ):
                raise NotReached(f"{host} has no stand-in")
            return call(method, url, *rest)

        return guarded

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(outbound, "for_supplier", for_supplier)
        yield


@pytest.fixture(scope="session")
def installation():
    with InProcessInstallation(from_scratch=True, PAIDONCE_ALLOW_PRIVATE_URLS="1") as running:
        yield running


@pytest.fixture(autouse=True)
def serving(request):
    """Choose what serves the test, and add its part of the log to its report."""
    if "installation" not in request.fixturenames:
        yield
        return
    installation = request.getfixturevalue("installation")
    is_marked = request.node.get_closest_marker("real_processes") is not None
    installation.use_real_processes(is_marked or request.path.parent.name in ("system", "browser"))
    installation.take_our_logs()
    with installation.log_file.open() as log:
        log.seek(0, os.SEEK_END)
        yield
        request.node.add_report_section("teardown", "log", log.read()[-20_000:])


@pytest.fixture(scope="session")
def neighbour(installation):
    """A second tenant is always there, with the same names and ids as the tests use."""
    shop = Shop(installation)
    shop.settled(shop.buy("tx-1", key="evt-1"))
    return shop


@pytest.fixture
def make_shop(installation, neighbour):
    shops = []

    def make(**options):
        shops.append(Shop(installation, **options))
        return shops[-1]

    yield make
    for shop in shops:
        shop.retire()
    installation.remove_later(shops)
    installation.workers.may_have_missed_work = False
    assert [finding for shop in shops if shop.keeps_books for finding in shop.audit()] == []


@pytest.fixture
def shop(make_shop):
    return make_shop()


@pytest.fixture
def own_installation():
    """For a test that stops or breaks things. It starts what it needs."""
    with Installation() as fresh:
        yield fresh


@pytest.fixture
def quick_retries(monkeypatch):
    """Cut the first waits between tries to a tenth, for a test of what follows the last try."""
    real = retries.Backoff.after

    def after(backoff, tries, at_least_seconds=0):
        wait = real(backoff, tries, at_least_seconds)
        return wait if at_least_seconds or wait > timedelta(seconds=5) else wait / 10

    monkeypatch.setattr(retries.Backoff, "after", after)


@pytest.fixture
def crm():
    with CrmStandIn() as stand_in:
        yield stand_in


@pytest.fixture
def carrier():
    with StandardCarrier() as stand_in:
        yield stand_in


@pytest.fixture
def supplier():
    with StandardSupplier() as stand_in:
        yield stand_in


@pytest.fixture
def twilio_api():
    with TwilioCarrier() as stand_in:
        yield stand_in


@pytest.fixture
def telnyx_api():
    with TelnyxCarrier() as stand_in:
        yield stand_in


@pytest.fixture
def hubspot():
    with HubSpotStandIn() as stand_in:
        yield stand_in


@pytest.fixture
def stripe_api():
    with StripeStandIn() as stand_in:
        yield stand_in


@pytest.fixture
def paytr():
    with PayTRStandIn() as stand_in:
        yield stand_in


@pytest.fixture
def payu():
    with PayUStandIn() as stand_in:
        yield stand_in


@pytest.fixture
def iyzico():
    with IyzicoStandIn() as stand_in:
        yield stand_in


@pytest.fixture
def przelewy24():
    with Przelewy24StandIn() as stand_in:
        yield stand_in


@pytest.fixture
def sms(shop, carrier):
    return Texting(shop, carrier)


@pytest.fixture
def smtp():
    with SmtpStandIn() as stand_in:
        yield stand_in
