"""Two web servers and two sets of workers, behind the Caddy and the PgBouncer of `deploy/`."""

import asyncio
import http.client
import io
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial

import psutil
import psycopg
import pytest
import requests
from PIL import Image

from cli.running.supervisor import STOP_SECONDS
from models import driver
from tests.support.deployment.cluster import cluster_on
from tests.support.deployment.name_server import NameServer, add_domain, prove_domain
from tests.support.deployment.proxies import is_listening
from tests.support.files import statements, stock_imports
from tests.support.installation import WebServer
from tests.support.shop import ANNA, Shop, unique, verdict
from tests.support.smtp import SmtpStandIn
from tests.support.texting import review, texter
from tests.support.tour import picture
from tests.support.visitors import staff
from tests.support.waiting import at_once, eventually


@pytest.fixture(scope="module")
def name_server():
    with NameServer() as running:
        yield running


@pytest.fixture(scope="module")
def cluster(installation, name_server):
    with cluster_on(installation, PAIDONCE_DNS_SERVER=name_server.address) as running:
        yield running


@pytest.fixture
def shop(cluster):
    shop = Shop(cluster)
    yield shop
    assert (shop.audit(), shop.incidents()) == ([], [])


def move(visitor, machine):
    """The visitor's next requests are answered by this machine."""
    visitor.installation = WebServer(visitor.installation.port, machine.url)


def processes(machine, part):
    return [first := psutil.Process(machine.parts[part].pid), *first.children(recursive=True)]


# Caddy


def test_only_the_installations_own_names_get_a_certificate(cluster, shop, name_server):
    caddy, owner = cluster.caddy, staff(shop)
    claimed, verified = f"{unique()}.example.test", f"{unique()}.example.test"
    prove_domain(owner, verified, name_server)
    add_domain(owner, claimed)
    subdomain = f"{shop.slug}.localhost"

    for host in (subdomain, verified):
        status, text = caddy.visit(host, "/")
        assert (status, "Sample shop" in text) == (200, True)
    for host in (claimed, "stranger.test", "nobody.localhost", f"www.{subdomain}", f"a.{verified}"):
        assert caddy.visit(host, "/") is None
    assert caddy.certified() == {"localhost", subdomain, verified}


def test_plain_http_leads_to_https(cluster):
    url = f"http://localhost:{cluster.caddy.http_port}/console?a=1"

    answer = requests.get(url, allow_redirects=False, timeout=60)

    assert answer.status_code == 308
    assert answer.headers["Location"].replace(f":{cluster.port}", "") == (
        "https://localhost/console?a=1"
    )


def test_large_bodies_arrive_whole_or_are_refused_by_name(shop):
    padding = "x" * 30_000
    codes = "Code;Note\n" + "".join(f"LARGE-{number};{padding}\n" for number in range(100))

    preview = stock_imports.finished(stock_imports.upload(staff(shop), codes.encode()))

    assert "Add 100 codes" in preview
    for mib in (1.5, 5):
        # Caddy answers 502 if our refusal cuts off its sending. A provider then tries again.
        answers = (shop.hook({"data": b"x" * int(mib * 2**20)}).status_code for _ in range(4))
        assert next((status for status in answers if status != 502), 502) == 413


def test_a_buyer_cannot_choose_the_address_that_is_counted(shop):
    visitor = staff(shop)
    url, fields = visitor.get("/console/forgot").filled("Mail me the link", email=ANNA)

    def ask(number):
        forged = {"X-Forwarded-For": f"192.0.2.{number}"}
        data = fields | {"email": f"{number}@example.com"}
        return visitor.request("POST", url, data=data, headers=forged).status

    assert [ask(number) for number in range(21)] == [200] * 20 + [429]


# No files in common


def test_what_is_uploaded_to_one_machine_is_there_on_the_other(cluster, shop, carrier):
    first, second = cluster.machines
    shop.settled(shop.buy("tx-1"))
    carrier.attach(shop)
    owner, anna, numbers = staff(shop), texter(shop), ["+48600100201", "+48600100202"]
    move(owner, first)
    move(anna, first)

    with first.without("worker"):
        logo = {"logo": ("logo.png", picture(size=(40, 30)))}
        settings = owner.get("/console/settings").submit("Save", files=logo)
        codes = stock_imports.upload(owner, stock_imports.many_codes(6000).encode())
        statement = statements.upload(owner, statements.HEADER + "tx-1,50.00,2026-01-05\n")
        recipients = review(anna, "", files={"file": ("list.csv", "\n".join(numbers).encode())})
        move(owner, second)
        move(anna, second)

        served = owner.get(settings.html.select_one(".mark img")["src"]).response.content
        assert Image.open(io.BytesIO(served)).size == (40, 30)
        stock_imports.finished(stock_imports.finished(codes).submit("Add 6,000 codes"))
        assert shop.in_stock() == 6004
        assert ("Matched", "tx-1", "50.00", "50.00") in statements.lines(statement)
        recipients.submit("Send for PLN 0.20")
        eventually(lambda: sorted(message.to for message in carrier.sent) == numbers)

    assert first.files() == second.files() == []


def test_repeats_split_between_the_machines_take_effect_once(cluster, shop, crm):
    crm.attach(shop)
    shop.add_codes(*(f"MORE-{number}" for number in range(5)))
    keys = [f"evt-{number}" for number in range(10)]

    for key in keys:
        signed = shop.success(f"tx-{key}", key=key, sku="card", email=ANNA)
        answers = at_once(
            [partial(shop.hook, signed, url=machine.url) for machine in cluster.machines * 5]
        )
        assert sorted(map(verdict, answers)) == [(200, "accepted")] + [(200, "duplicate")] * 9

    assert_each_took_effect_once(shop, crm, keys)
    assert (shop.in_stock(), {event["attempts"] for event in shop.all("/events")}) == (0, {10})


def assert_each_took_effect_once(shop, crm, keys):
    events = sorted(f"pay:{key}" for key in keys)
    eventually(lambda: len(crm.heard) >= len(events), seconds=120)
    for rows in ("ledger WHERE kind = 'purchase' AND", "deliveries WHERE", "lines WHERE"):
        assert (
            sorted(event_id for (event_id,) in shop.sql(f"SELECT event_id FROM {rows} {{mine}}"))
            == events
        )
    assert sorted(crm.heard) == events


# PgBouncer


def test_statements_are_prepared_only_on_a_session_of_our_own(cluster):
    for url, prepared in ((cluster.direct_url, 1), (cluster.pgbouncer.url(), 0)):
        with driver.connect(url) as database:
            count = "SELECT count(*) FROM pg_prepared_statements"
            assert [database.execute(count).fetchone() for _ in range(10)][-1] == (prepared,)


def test_a_migration_with_nothing_to_do_waits_for_no_sale(cluster):
    with cluster.connect() as sale:
        sale.execute("LOCK events, attempts, ledger, deliveries, lines IN ROW EXCLUSIVE MODE")

        assert cluster.machines[0].run("migrate").stdout == "The database is up to date.\n"


def test_the_gate_answers_while_the_pool_of_the_pages_is_used_up(cluster, shop):
    with ExitStack() as slow_pages:
        for _ in range(cluster.pgbouncer.pool_size):
            slow_pages.enter_context(psycopg.connect(cluster.pgbouncer.url())).execute("SELECT")

        event_id = shop.buy("tx-1")

    assert shop.settled(event_id)["status"] == "settled"


def test_without_pgbouncer_the_reason_gets_through_and_all_recovers(cluster, shop):
    signed = shop.success("tx-1", sku="card", email=ANNA)
    cluster.pgbouncer.kill()
    try:
        for machine in cluster.machines:
            assert shop.hook(signed, url=machine.url).status_code == 503
        eventually(lambda: "status code out of tolerances" in cluster.caddy.log_file.read_text())
        assert "cannot store events" in cluster.caddy.visit("localhost", "/readyz")[1]
        assert shop.hook(signed, suffix="/sample-token").status_code == 503
    finally:
        cluster.pgbouncer.start()

    eventually(lambda: shop.hook(signed).ok)
    shop.drain()
    assert shop.in_stock() == 4
    assert "sample-token" not in cluster.caddy.log_file.read_text()


# Restarts


class Sale:
    """Notifications come through Caddy without a pause, each twice at once.

    While the workers are far behind, they are repeats. So the backlog is small on any machine.
    """

    def __init__(self, shop, crm):
        self.shop, self.crm, self.keys, self.answers = shop, crm, [], []
        self._numbers, self._over = itertools.count(), threading.Event()
        shop.add_codes(*(f"SALE-{number}" for number in range(3000)))

    @contextmanager
    def running(self):
        with ThreadPoolExecutor() as threads:
            buyers = [threads.submit(self._buy) for _ in range(3)]
            try:
                self.goes_on()
                yield
            finally:
                self._over.set()
        for buyer in buyers:
            buyer.result()

    def goes_on(self):
        enough = len(self.crm.heard) + 3
        eventually(lambda: len(self.crm.heard) >= enough, seconds=120)

    def _buy(self):
        while not self._over.wait(0.05):
            if len(self.keys) < len(self.crm.heard) + 20:
                self.keys.append(key := f"evt-{next(self._numbers)}")
            signed = self.shop.success(f"tx-{key}", key=key, sku="card", email=f"{key}@example.com")
            self.answers += at_once(
                [lambda webhook=signed: self.shop.hook(webhook).status_code] * 2
            )


def test_no_hook_is_refused_while_everything_is_restarted_in_turn(cluster, shop, crm):
    crm.attach(shop)
    sale = Sale(shop, crm)

    with sale.running():
        for machine, part in itertools.product(cluster.machines, ("web", "worker")):
            with machine.without(part):
                sale.goes_on()
            sale.goes_on()

    assert set(sale.answers) == {200}
    assert_each_took_effect_once(shop, crm, sale.keys)


def test_a_hook_whose_web_server_dies_is_answered_by_the_other(cluster, shop):
    first = cluster.machines[0]
    signed = shop.success("tx-1", sku="card", email=ANNA)
    frozen = processes(first, "web")

    with ThreadPoolExecutor() as threads:
        for process in frozen:
            process.suspend()
        answers = [threads.submit(shop.hook, signed) for _ in range(6)]
        eventually(lambda: any(answer.done() for answer in answers))
        for process in frozen:
            process.kill()
    first.parts["web"].wait(60)
    first.start_part("web")

    assert sorted(verdict(answer.result()) for answer in answers) == (
        [(200, "accepted")] + [(200, "duplicate")] * 5
    )


class SlowMailServer(SmtpStandIn):
    def __init__(self):
        super().__init__()
        self.may_answer = threading.Event()

    async def handle_DATA(self, *arguments):
        answer = await super().handle_DATA(*arguments)
        await asyncio.to_thread(self.may_answer.wait, 60)
        return answer


def test_a_stop_waits_for_the_request_and_the_call_that_are_under_way(cluster, shop):
    first, second = cluster.machines
    signed = shop.success("tx-2", email=ANNA)
    body = signed["data"].encode() if isinstance(signed["data"], str) else signed["data"]
    sender = http.client.HTTPConnection("127.0.0.1", first.port, timeout=60)

    with second.without("worker"), SlowMailServer() as smtp:
        smtp.attach(shop)
        headers = signed["headers"] | {"Content-Length": str(len(body))}
        sender.request("POST", f"/hooks/{shop.slug}/pay", body[:10], headers)
        shop.buy("tx-1")
        smtp.mail()
        for process in first.parts.values():
            process.terminate()
        time.sleep(STOP_SECONDS + 1)  # Longer than `paidonce up` would wait.
        try:
            assert not is_listening(first.port)
            smtp.may_answer.set()
            sender.send(body[10:])
            assert sender.getresponse().status == 200
        finally:
            smtp.may_answer.set()
            for part, process in first.parts.items():
                process.wait(60)
                first.start_part(part)

        assert shop.sql("SELECT status, tries FROM mails WHERE {mine} ORDER BY seq")[0] == (
            "sent",
            1,
        )
