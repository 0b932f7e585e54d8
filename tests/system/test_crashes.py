"""Whatever dies, an event that got its 200 is settled exactly once, and the CRM hears of it."""

import contextlib
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import redis
import requests

from cli.running.programs import as_server_user
from tests.support.gateways import GATEWAYS
from tests.support.installation import ON_DISK, Installation, free_port, is_alive, is_ready
from tests.support.refunding import ask, gone_back, paid_order, wait_for_status
from tests.support.shop import ANNA, Shop, verdict
from tests.support.texting import Texting
from tests.support.waiting import at_once, eventually

SALES = 120


@pytest.fixture(scope="module")
def fragile():
    with Installation(under=ON_DISK, PAIDONCE_ALLOW_PRIVATE_URLS="1") as running:
        running.up()
        yield running


def kill(processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    eventually(lambda: not any(map(is_alive, processes)))


def sell_while(shop, disaster):
    """A burst of sales, with the disaster in its midst. Returns the events that got their 200."""
    answered, well_under_way = [], threading.Event()

    def sell(number):
        signed = shop.success(f"tx-{number}", key=f"evt-{number}", sku="card", email=ANNA)
        with contextlib.suppress(requests.RequestException):
            if shop.hook(signed).ok:
                answered.append(f"pay:evt-{number}")
        if len(answered) >= SALES // 2:
            well_under_way.set()

    with ThreadPoolExecutor(8) as senders:
        senders.map(sell, range(SALES))
        assert well_under_way.wait(60)
        disaster()
    return answered


def assert_each_took_effect_once(shop, crm, answered):
    eventually(lambda: set(answered) <= set(crm.heard), seconds=30)
    shop.drain()
    # An event may also have been stored in the instant before its answer was lost.
    stored = sorted(event["id"] for event in shop.all("/events"))
    assert set(answered) <= set(stored)
    assert sorted(row["event_id"] for row in shop.all("/ledger", kind="purchase")) == stored
    eventually(lambda: sorted(entry["event_id"] for entry in shop.all("/timeline")) == stored)
    assert shop.in_stock() == SALES - len(stored)
    assert len({call.webhook_id for call in crm.calls}) == len(set(crm.heard))
    assert (shop.audit(), shop.incidents()) == ([], [])


def test_every_process_killed_in_a_burst(fragile, crm, request):
    shop = Shop(fragile, stock=SALES)
    crm.attach(shop)

    stranger = subprocess.Popen(["sleep", "600"], **as_server_user())
    request.addfinalizer(stranger.kill)

    def power_cut():
        kill([psutil.Process(fragile.process.pid), *fragile.processes()])
        # After a restart of the machine, another program has the old process id.
        for lock in ("postgresql/postmaster.pid", "run/.s.PGSQL.5432.lock"):
            rest = (fragile.data_dir / lock).read_text().partition("\n")[2]
            (fragile.data_dir / lock).write_text(f"{stranger.pid}\n{rest}")

    answered = sell_while(shop, power_cut)
    fragile.up()

    assert_each_took_effect_once(shop, crm, answered)


@pytest.mark.parametrize("title", ["redis-server", "bin/postgres -D", "rq:worker", "paidonce web"])
def test_a_part_killed_in_a_burst_is_started_again(fragile, crm, title):
    shop = Shop(fragile, stock=SALES)
    crm.attach(shop)
    victims = eventually(lambda: fragile.processes(title))

    answered = sell_while(shop, lambda: kill(victims))

    eventually(lambda: fragile.processes(title) and is_ready(fragile.url))
    assert_each_took_effect_once(shop, crm, answered)
    if title in ("redis-server", "rq:worker"):
        assert len(answered) == SALES


def test_redis_stopped_and_then_wiped(fragile, crm):
    shop = Shop(fragile, stock=SALES)
    crm.attach(shop)
    [server] = fragile.processes("redis-server")

    answered = sell_while(shop, server.suspend)
    server.resume()
    redis.Redis.from_url(fragile.running.redis_url).flushall()

    assert len(answered) == SALES
    assert_each_took_effect_once(shop, crm, answered)


def test_a_job_that_redis_forgot_meanwhile_ends_quietly(fragile):
    shop, queue = Shop(fragile), redis.Redis.from_url(fragile.running.redis_url)

    with shop.sabotaged("lines", "PERFORM pg_sleep(2)"):
        event_id = shop.buy("tx-1")
        eventually(lambda: shop.sql("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        queue.flushall()
        shop.settled(event_id)

    shop.settled(shop.buy("tx-2"))
    assert "InvalidJobOperation" not in fragile.log


def test_without_its_database_the_gate_asks_the_provider_to_keep_the_event(fragile):
    shop = Shop(fragile)
    signed = shop.success("tx-1", key="evt-1", sku="card", email=ANNA)
    supervisor = psutil.Process(fragile.process.pid)
    postgresql = fragile.processes("postgres")

    supervisor.suspend()  # Or it would start PostgreSQL again at once.
    try:
        kill(postgresql)
        assert verdict(shop.hook(signed)) == (503, None)
        assert shop.request("GET", "/products").status_code == 503
        assert requests.get(f"{fragile.url}/readyz").status_code == 503
        assert requests.get(f"{fragile.url}/healthz").status_code == 200
    finally:
        supervisor.resume()

    eventually(lambda: shop.hook(signed).ok)
    assert shop.settled("pay:evt-1")["status"] == "settled"


def test_a_stalled_database_gets_the_provider_a_503_too(fragile):
    shop = Shop(fragile)
    shop.top_up("1")
    signed = shop.success("tx-1", key="evt-1", sku="card", email=ANNA)
    postgresql = fragile.processes("postgres")

    for process in postgresql:
        process.suspend()
    try:
        assert set(at_once([lambda: shop.hook(signed).status_code] * 8)) == {503}
    finally:
        for process in postgresql:
            process.resume()

    eventually(lambda: shop.hook(signed).ok)
    assert (shop.settled("pay:evt-1")["status"], shop.in_stock()) == ("settled", 4)


def test_workers_killed_while_the_provider_has_an_sms_do_not_send_it_again(fragile, carrier):
    sms = Texting(Shop(fragile), carrier)
    killed = threading.Event()
    carrier.behaviour = [lambda _: (kill(fragile.processes("rq:worker")), killed.set())]
    message_id = sms.queue()
    assert killed.wait(60)

    sms.shop.sql("UPDATE messages SET send_at = now() WHERE {mine}")  # Its lease runs out.

    sms.reaches("unknown", message_id)
    assert sms.shop.wallet() == (10, 1)
    sms.report(sms.sent(message_id), "delivered")
    assert (carrier.sends, sms.shop.wallet(), sms.shop.audit()) == (1, (9, 0), [])


def test_a_killed_web_server_leaves_its_port_free(fragile):
    port = free_port()
    server = psutil.Process(fragile.serve("web", port=port).pid)
    children = server.children(recursive=True)

    kill([server])

    eventually(lambda: not any(map(is_alive, children)))
    fragile.serve("web", port=port).terminate()


def test_a_lost_queue_and_a_worker_killed_mid_job_lose_nothing(own_installation):
    own_installation.up("--no-workers")
    shop = Shop(own_installation)
    paid, unpaid = shop.place(), shop.place()
    event_id = shop.pay("tx-1", order=paid)
    shop.make_overdue(unpaid)
    assert [event["id"] for event in shop.all("/events", status="pending")] == [event_id]
    redis.Redis.from_url(own_installation.running.redis_url).flushall()

    with shop.sabotaged("lines", "PERFORM pg_sleep(2)"):
        worker = own_installation.start("worker", "--queue=settle")
        eventually(lambda: shop.sql("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        worker.kill()
    own_installation.start("worker")

    assert shop.settled(event_id)["status"] == "settled"
    assert shop.order(paid)["codes"] == ["CODE-1"]
    eventually(lambda: shop.order(unpaid)["status"] == "expired")  # By another worker.
    assert shop.in_stock() == 4
    assert shop.sql("SELECT tries FROM events WHERE id = %s", event_id) == [(2,)]


@pytest.mark.parametrize("takes_effect", [True, False])
def test_a_worker_killed_during_the_call_refunds_once(fragile, takes_effect):
    with GATEWAYS["paytr"]() as gateway:  # It would make the same refund twice, if asked twice.
        shop = Shop(fragile, currency=gateway.currency)
        gateway.attach(shop)
        bill, take_refund, is_dead = (
            paid_order(shop, gateway),
            gateway.take_refund,
            threading.Event(),
        )

        def kill_the_caller(*arguments, **options):
            gateway.take_refund, gateway.notifies = take_refund, False
            if takes_effect:
                take_refund(*arguments, **options)
            kill(fragile.processes("rq:worker"))
            is_dead.set()

        gateway.take_refund = kill_the_caller
        refund_id = ask(shop, order=bill["ours"], amount="10")
        assert is_dead.wait(30)
        shop.sql("UPDATE refunds SET due_at = now() WHERE {mine}")

        wait_for_status(shop, refund_id, "succeeded", hurried=True)

    assert (gone_back(shop), len(gateway.refunds(bill)), shop.audit()) == ([10], 1, [])


def test_workers_killed_between_a_verify_and_its_commit_lose_no_payment(fragile, przelewy24):
    shop, killed = Shop(fragile), threading.Event()
    przelewy24.attach(shop)
    bill = przelewy24.order(shop)
    przelewy24.after_verify = lambda _: kill(fragile.processes("rq:worker")) or killed.set()
    przelewy24.pay(bill)
    assert killed.wait(60)

    shop.sql("UPDATE events SET due_at = now() WHERE {mine}")  # Its lease runs out.

    event_id = f"przelewy24:{bill['orderId']}:paid"
    assert shop.settled(event_id)["status"] == "settled"
    assert shop.ledger(event_id=event_id) == [("payment", 50), ("purchase", 50)]
    assert (przelewy24.verify_calls, shop.audit()) == ({bill["orderId"]: 2}, [])
