"""The registry of background work: one entry is enough for the job, the threads and the counts."""

import re
import threading
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

import models
from app import create_app
from cli.running.parts import WORKER_QUEUES
from services.common import retries
from services.work import work_stats
from services.work.registry import WORK_KINDS
from services.work.work_kind import Threads, WorkKind
from tenants.scope import current_tenant
from tests.support.shop import unique
from tests.support.waiting import eventually
from workers.jobs import Jobs


@pytest.fixture
def jobs_with(installation):
    """Make the jobs of a worker that knows one kind of work, with these rows due."""

    def make(rows, step, columns="tenant_id, name", **options):
        due = f"(VALUES {', '.join(map(repr, rows))}) due ({columns})"
        kind = WorkKind(f"sample_{unique()}", "drill", due, step, **options)
        return Jobs(installation.app, [kind]), kind

    return make


def totals(installation, jobs, kind):
    jobs.stats.save()
    return work_stats.read(installation.workers.redis)[kind.name]


def test_every_function_that_finds_work_has_an_entry_and_every_entry_a_worker():
    scripts = "".join(path.read_text() for path in Path(models.__file__).parent.glob("sql/*.sql"))
    finders = set(re.findall(r"(?:FUNCTION |define_finder\(')(across_tenants_\w+_due)\(", scripts))

    assert finders
    assert finders <= {kind.due.partition("(")[0] for kind in WORK_KINDS}
    assert {kind.queue for kind in WORK_KINDS} == {q for queues in WORKER_QUEUES for q in queues}


def test_a_step_runs_as_its_tenant_and_one_that_fails_holds_up_no_other(
    installation, shop, neighbour, jobs_with
):
    done = []

    def step(name):
        if name == "faulty":
            raise LookupError(name)
        done.append((current_tenant().id, name))

    jobs, kind = jobs_with([(shop.id, "a"), (shop.id, "faulty"), (neighbour.id, "b")], step)
    jobs.run("drill")

    assert done == [(shop.id, "a"), (neighbour.id, "b")]
    counted = totals(installation, jobs, kind)
    assert (counted.steps, counted.failures, counted.seconds > 0) == (3, 1, True)


def test_the_clock_finds_work_without_doing_it_or_using_up_a_rare_look(shop, jobs_with):
    done = []
    jobs, _ = jobs_with([(shop.id, "a")], done.append, every_seconds=600)

    assert (jobs.has_work("drill"), jobs.has_work("audit"), done) == (True, False, [])
    jobs.run("drill")

    assert (jobs.has_work("drill"), done) == (False, ["a"])


def test_work_that_is_seldom_looked_for_goes_on_while_its_step_has_more(shop, jobs_with):
    left = [False, True, True]
    jobs, _ = jobs_with([(shop.id, "a")], lambda name: left.pop(), every_seconds=600)

    jobs.run("drill")

    assert (left, jobs.has_work("drill")) == ([], False)


def test_the_clocks_searches_read_no_table_whole_and_plan_nothing_again(installation, shop):
    shop.settled(shop.buy("tx-1"))
    often = [kind.due for kind in WORK_KINDS if kind.queue in ("settle", "dispatch", "sweep")]
    often.remove("across_tenants_alerts_due()")
    often.remove("across_tenants_incidents_due()")
    search = "SELECT " + ", ".join(f"EXISTS (SELECT FROM {due})" for due in often)
    whole = "SELECT relname FROM pg_stat_xact_user_tables WHERE seq_scan > 0"
    planned = []

    def count_plans(database):
        planned.clear()
        database.execute(search)
        return planned.count("plan:")

    with installation.connect() as database:
        database.add_notice_handler(lambda notice: planned.append(notice.message_primary))
        database.execute("SET LOCAL client_min_messages = log; SET LOCAL debug_print_plan = on")

        assert count_plans(database) > len(often)
        eventually(lambda: count_plans(database) <= 1)  # Only the search itself.
        assert database.execute(whole).fetchall() in ([], [("invitation_runs",)])


def test_a_hanging_destination_takes_only_its_own_threads(shop, jobs_with):
    begun, may_end = [], threading.Event()

    def step(name):
        begun.append(name)
        may_end.wait()

    rows = [(shop.id, "dead", 9), (shop.id, "other", 1)]
    options = {"threads": Threads("sample", 8), "at_once": 2}
    jobs, _ = jobs_with(rows, step, "tenant_id, name, due", **options)

    jobs.run("drill")
    eventually(lambda: len(begun) >= 3)
    jobs.run("drill")
    eventually(lambda: len(begun) >= 4)
    may_end.set()
    jobs.pools[options["threads"]].wait_until_idle()

    assert sorted(begun) == ["dead", "dead", "other", "other"]


def test_a_step_has_the_backoff_of_its_entry(shop, jobs_with):
    waits = []

    def step(name):
        waits.append(retries.backoff().after(2).seconds)

    jobs, _ = jobs_with([(shop.id, "a")], step, backoff=retries.Backoff((3, 7)))
    jobs.run("drill")

    assert waits == [7]


def test_work_that_failed_rests(installation, shop, jobs_with):
    threads = Threads("sample", 1, rest_seconds=60)
    jobs, kind = jobs_with([(shop.id, "a")], lambda name: 1 / 0, threads=threads)

    for _ in range(3):
        jobs.run("drill")
        jobs.pools[threads].wait_until_idle()

    assert totals(installation, jobs, kind).failures == 1


def test_the_metrics_count_every_kind(installation, shop):
    client = create_app(installation.settings(metrics_token="a" * 32)).test_client()

    def steps():
        installation.workers.jobs.stats.save()
        text = client.get("/metrics", headers={"Authorization": f"Bearer {'a' * 32}"}).text
        families = {family.name: family for family in text_string_to_metric_families(text)}
        return {s.labels["kind"]: s.value for s in families["paidonce_work_steps"].samples}

    before = steps()
    shop.settled(shop.buy("tx-1"))

    assert set(before) == {kind.name for kind in WORK_KINDS}
    assert eventually(lambda: steps()["events"] > before["events"])
