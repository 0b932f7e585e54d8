import re
from pathlib import Path

import psutil
import pytest
import requests

from app import create_app
from models.events import VERDICTS
from services.gate import drill_mark
from tests.support import signing
from tests.support.installation import Installation
from tests.support.shop import ANNA, Shop, verdict
from tests.support.waiting import at_once, eventually
from tests.support.watching import METRICS_TOKEN, Scrape

ROOT = Path(__file__).parents[2]
RULES = (ROOT / "deploy/alerts.yml").read_text()
RUNBOOK = (ROOT / "docs/operations/runbook.md").read_text()


@pytest.fixture(scope="module")
def watched():
    """Of its own, since the metrics count every tenant. It has no workers."""
    environment = {"PAIDONCE_METRICS_TOKEN": METRICS_TOKEN, "PAIDONCE_ALLOW_PRIVATE_URLS": "1"}
    with Installation(**environment) as running:
        running.up("--no-workers")
        yield running


def scrape(installation):
    """On a busy machine, one may find the database too slow."""
    return eventually(lambda: (scraped := Scrape(installation.url))("database_up") and scraped)


def grown(installation, before, name, by, **labels):
    wanted = before(name, **labels) + by
    return eventually(
        lambda: (scraped := scrape(installation))(name, **labels) == wanted and scraped
    )


@pytest.mark.parametrize(
    "header", [None, "Bearer", "Bearer wrong", "Bearer ş".encode(), f"Basic {METRICS_TOKEN}"]
)
def test_only_the_token_opens_it(watched, header):
    response = requests.get(f"{watched.url}/metrics", headers={"Authorization": header})

    assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert "paidonce_" not in response.text


def test_without_a_token_it_is_closed_and_says_how_to_open_it(watched):
    client = create_app(watched.settings(metrics_token=None)).test_client()

    response = client.get("/metrics", headers={"Authorization": "Bearer "})

    assert response.status_code == 403
    assert "set PAIDONCE_METRICS_TOKEN" in response.json["detail"]


def test_every_request_is_counted_though_not_all_are_kept(watched):
    shop, before = Shop(watched), scrape(watched)
    signed = shop.success("tx-1", key="evt-1", email=ANNA)
    with shop.scope():
        drilled = signed | {"headers": signed["headers"] | drill_mark.headers(signed["data"])}

    for _ in range(6):
        assert all(at_once([lambda: shop.hook(signed).ok] * 10))
    for request in (
        drilled,
        shop.success("tx-1", "1.00", key="evt-1", email=ANNA),
        shop.notification("something.else"),
        signing.standard("evt-2", b"no JSON"),
        signing.standard("evt-3", {}, age=3600),
        signing.standard("evt-4", {}, secret=signing.OTHER_SECRET),
    ):
        shop.hook(request)
    assert verdict(shop.hook(signed, "nobody")) == (404, None)
    assert verdict(shop.hook({"data": b"x" * (2**20 + 1)})) == (413, None)
    shop.sql("DELETE FROM attempts WHERE {mine} AND verdict = 'bad_signature'")

    grown(watched, before, "gate_errors_total", 1, status="404")
    grown(watched, before, "gate_errors_total", 1, status="413")
    after = grown(watched, before, "gate_attempts_total", 66)

    def more(name, **labels):
        return after(name, **labels) - before(name, **labels)

    counted = {
        verdict: more("gate_attempts_total", verdict=verdict, drill="false") for verdict in VERDICTS
    }
    assert counted == dict.fromkeys(VERDICTS, 1) | {"duplicate": 59}
    assert more("gate_attempts_total", verdict="duplicate", drill="true") == 1
    assert more("gate_answer_seconds_count") == more("gate_answer_seconds_bucket", le="+Inf") == 66
    [(kept_ms,)] = shop.sql("SELECT sum(answer_ms) FROM attempts WHERE {mine}")
    assert more("gate_answer_seconds_sum") > kept_ms / 1000 > 0
    assert more("incidents_open", kind="conflict") == 1
    assert shop.slug not in after.text
    assert len(after.samples) == len(before.samples)


def test_it_answers_without_the_database_and_the_503s_are_not_lost(watched):
    shop, before = Shop(watched), scrape(watched)
    postgresql = watched.processes("postgres")

    for process in postgresql:
        process.suspend()
    try:
        assert verdict(shop.hook(shop.success("tx-1", email=ANNA))) == (503, None)
        meanwhile = Scrape(watched.url)
    finally:
        for process in filter(psutil.Process.is_running, postgresql):
            process.resume()

    assert (meanwhile("database_up"), meanwhile("events_unsettled")) == (0, None)
    grown(watched, before, "gate_errors_total", 1, status="503")


def test_a_restart_loses_no_count(watched):
    shop, before = Shop(watched), scrape(watched)
    shop.pay("tx-1", email=ANNA)

    watched.stop()
    watched.up("--no-workers")

    wanted = before("gate_attempts_total", verdict="accepted") + 1
    assert scrape(watched)("gate_attempts_total", verdict="accepted") == wanted


def test_the_backlog_is_what_a_worker_should_have_done(watched, crm):
    shop, paused = Shop(watched, stock=0), Shop(watched)
    crm.attach(shop)
    crm.behaviour = lambda document: 500
    paused.post("/connections/pay/pause")
    paused.buy("tx-1")
    early_refund, sale = shop.refund("tx-2", "1.00"), shop.buy("tx-1")
    shop.sql("UPDATE events SET received_at = now() - interval '1 hour' WHERE {mine}")
    paused.sql("UPDATE events SET received_at = now() - interval '1 day' WHERE {mine}")

    assert 3600 <= scrape(watched)("oldest_unsettled_event_age_seconds") < 86400

    worker = watched.start("worker", "--queue=settle")
    eventually(lambda: scrape(watched)("events_unsettled") == 0, seconds=120)
    worker.terminate()
    assert [shop.event(event_id)["status"] for event_id in (early_refund, sale)] == [
        "waiting",
        "settled",
    ]
    now = scrape(watched)
    assert now("oldest_unsettled_event_age_seconds") == 0
    assert (now("events_paused"), now("connections_paused"), now("orders_waiting")) == (1, 1, 1)
    assert now("outbox_backlog", destination="crm") == 1
    assert now("oldest_outbox_row_age_seconds", destination="timeline") > 0

    shop.sql("UPDATE events SET status = 'failed' WHERE {mine} AND id = %s", early_refund)
    shop.sql("INSERT INTO audits (tenant_id, ran_at, findings) VALUES (%s, now(), '[{}]')", shop.id)
    watched.sql("UPDATE tenants SET suspended_at = now() WHERE id = %s", paused.id)
    now = scrape(watched)
    assert (now("events_failed"), now("audit_findings"), now("connections_paused")) == (1, 1, 0)
    assert now("audit_last_run_timestamp_seconds") > 0

    stuck = "INSERT INTO audits (tenant_id, ran_at) VALUES (%s, to_timestamp(1000))"
    watched.sql(stuck, paused.id)
    watched.sql("INSERT INTO unaudited (tenant_id, event_id) VALUES (%s, 'pay:new')", paused.id)
    assert scrape(watched)("audit_last_run_timestamp_seconds") == 1000


def test_the_rules_name_only_series_that_a_scrape_has(watched):
    samples = scrape(watched).samples
    selectors = re.findall(r"\b(paidonce_\w+)(?:\{(.*?)\})?", RULES)

    assert selectors
    for name, matchers in selectors:
        labels = [sample.labels for sample in samples if sample.name == name]
        assert labels, name
        for label, pattern in re.findall(r'(\w+)=~?"(.*?)"', matchers):
            for choice in pattern.split("|"):
                assert any(re.fullmatch(choice, label_set[label]) for label_set in labels), (
                    name,
                    choice,
                )


def test_the_runbook_has_each_alert_and_each_metric(watched):
    alerts = re.findall(r"- alert: (\w+)", RULES)

    assert re.findall(r"^### (PaidOnce\w+)$", RUNBOOK, re.M) == alerts != []
    assert re.findall(r"runbook: docs/operations/runbook.md#(\w+)", RULES) == [
        alert_name.lower() for alert_name in alerts
    ]
    for name in re.findall(r"^# TYPE (\w+)", scrape(watched).text, re.M):
        assert f"`{name}`" in RUNBOOK
