"""The installation that most tests share: requests and jobs run in the test's own process.

PostgreSQL, Redis and a web server are real processes of `paidonce up --no-workers`. The test's own
requests go through Flask's test client, and return once the jobs that they woke have run. Requests
from other threads, as in a race, those in chunks and those of stand-ins go to the web server.
A test that is marked `real_processes` sends everything there, and is served by `paidonce worker`.
"""

import contextlib
import contextvars
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from email.message import Message
from io import BytesIO
from urllib.parse import urlsplit

import requests
import structlog
from psycopg_pool import ConnectionPool
from requests.cookies import MockRequest, MockResponse
from sqlalchemy import event

from cli import logs
from cli.running.parts import WORKER_QUEUES
from models import Base, db
from services.common.job_queue import JobQueue
from services.work.registry import WORK_KINDS
from tests.support import waiting
from tests.support.installation import Installation
from workers.jobs import Jobs

JOB_PATIENCE_SECONDS = 1
CALL_PATIENCE_SECONDS = 0.2
"""A test may hold a lock or hang a stand-in on purpose, so nobody waits for ever."""
REMOVED_TOGETHER = 10
REMOVED_AFTER_SECONDS = 5
"""By then a retired shop's last calls have ended, and the web server has stored its attempts."""


class TestClientAdapter(requests.adapters.BaseAdapter):
    """Lets `requests` call Flask's test client, so that both ways give the same kind of answer."""

    def __init__(self, app):
        super().__init__()
        self._client = app.test_client(use_cookies=False)

    def send(self, request, **_):
        # In a context of its own, or it would share the session of a test's `shop.scope()`.
        answer = contextvars.Context().run(self._ask, request)
        response, headers = requests.Response(), Message()
        for name, value in answer.headers:
            headers[name] = value
        response.status_code, response.raw = answer.status_code, BytesIO(answer.data)
        response.headers.update(answer.headers)
        response.encoding = requests.utils.get_encoding_from_headers(response.headers)
        response.url, response.request = request.url, request
        response.cookies.extract_cookies(MockResponse(headers), MockRequest(request))
        return response

    def _ask(self, request):
        url = urlsplit(request.url)
        headers = {
            name: value.decode("latin-1") if isinstance(value, bytes) else value
            for name, value in request.headers.items()
        }
        return self._client.open(
            url.path,
            method=request.method,
            base_url=f"http://{url.netloc}",
            query_string=url.query,
            headers=headers,
            data=request.body,
            environ_overrides={"HTTP_HOST": headers.get("Host", url.netloc)},
            buffered=True,
        )

    def close(self):
        pass


class Workers(JobQueue):
    """A thread for each of the product's worker processes. They run when woken, without a clock."""

    def __init__(self, app):
        super().__init__(app.config["SETTINGS"].redis_url)
        self.is_on, self.wakings = True, 0
        self.may_have_missed_work = False
        """A test has changed rows by SQL, which wakes nobody."""
        self._app, self._due, self._busy, self._next_slow_tick = app, set(), 0, 0
        self._state = threading.Condition()
        app.extensions["job_queue"] = self
        self.jobs = Jobs(
            app, [replace(kind, every_seconds=min(kind.every_seconds, 0.5)) for kind in WORK_KINDS]
        )
        for queues in WORKER_QUEUES:
            threading.Thread(target=self._serve, args=[queues], daemon=True).start()

    def wake(self, job):
        if not self.is_on:
            return super().wake(job)
        with self._state:
            self._due.add(job)
            self.wakings += 1
            self._state.notify_all()
        return True

    def enqueue(self, job):
        return self.wake(job) if self.is_on else super().enqueue(job)

    def tick(self):
        """Run whatever is due, as the workers' clock would."""
        self.may_have_missed_work = False
        if not self.is_on:
            return
        for job in ("settle", "dispatch", "sweep"):
            self.wake(job)
        if time.monotonic() > self._next_slow_tick:
            self._next_slow_tick = time.monotonic() + 1
            for job in ("stock", "audit", "drill"):
                self.wake(job)
        self.wait()

    def wait(self):
        """Return once the jobs that were woken, and those that they woke, have run."""
        deadline = time.monotonic() + JOB_PATIENCE_SECONDS
        while self._wait_for_jobs(deadline - time.monotonic()):
            pools = self.jobs.pools.values()
            if not all(pool.wait_until_idle(CALL_PATIENCE_SECONDS) for pool in pools):
                return
            if self._wait_for_jobs(0):
                return

    def _wait_for_jobs(self, seconds):
        with self._state:
            return self._state.wait_for(lambda: not (self._due or self._busy), seconds)

    def _serve(self, queues):
        while True:
            with self._state:
                self._state.wait_for(lambda: self._due.intersection(queues))
                jobs = [job for job in queues if job in self._due]
                self._due.difference_update(jobs)
                self._busy += 1
            try:
                for job in jobs:
                    self.jobs.run(job)
            except Exception:
                structlog.get_logger().exception("a job failed")
            with self._state:
                self._busy -= 1
                self._state.notify_all()


class InProcessInstallation(Installation):
    def __enter__(self):
        self.up("--no-workers")
        self._keep_plans()
        self.workers = Workers(self.app)
        self._served_here, self._session = f"{self.url}/", requests.Session()
        self._session.trust_env = False
        self._session.mount(self._served_here, TestClientAdapter(self.app))
        self._our_log = self.log_file.open("a")
        self._worker_processes, self._retired = None, {}
        self._owners_connections = ConnectionPool(
            self.running.database_url, min_size=1, max_size=20, open=True
        )
        waiting.clocked.append(self.workers)
        return self

    def __exit__(self, *error):
        waiting.clocked.remove(self.workers)
        self.workers.jobs.stop()
        self._owners_connections.close()
        super().__exit__(*error)

    def _keep_plans(self):
        """Spare PostgreSQL from planning the same statements again and again.

        Autovacuum would analyse the small tables every few seconds, which drops their plans. And
        this one process runs the statements of all parts, far more than psycopg keeps prepared.
        """
        with self.connect(autocommit=True) as server:
            for task in ("analyze", "vacuum", "vacuum_insert"):
                server.execute(f"ALTER SYSTEM SET autovacuum_{task}_threshold = 2000")
            server.execute("SELECT pg_reload_conf()")
        with self.app.app_context():
            event.listen(db.engine, "connect", lambda new, _: setattr(new, "prepared_max", 1000))

    def take_our_logs(self):
        """Write this process's log where the others write theirs, so that tests can search it."""
        with contextlib.redirect_stderr(self._our_log):
            logs.configure("info")
        structlog.configure(logger_factory=lambda *_: structlog.WriteLogger(self._our_log))

    def use_real_processes(self, is_wanted):
        self.workers.is_on = not is_wanted
        if is_wanted and not self._worker_processes:
            self._worker_processes = self.start("worker")
        elif self._worker_processes and not is_wanted:
            self._worker_processes.terminate()
            self._worker_processes.wait(60)
            self._worker_processes = None

    def remove_later(self, shops):
        """Delete retired shops, or each search for due work would look through thousands.

        One that a live shop was copied from stays. Nothing is deleted under real workers' hands.
        """
        now = time.monotonic()
        self._retired |= {shop.id: now for shop in shops}
        ids = [id for id, since in self._retired.items() if now - since > REMOVED_AFTER_SECONDS]
        if len(ids) < REMOVED_TOGETHER or not self.workers.is_on:
            return
        for id in ids:
            del self._retired[id]
        copied = {id for (id,) in self.sql("SELECT test_tenant_id FROM tenants")}
        removed = f"ANY (ARRAY{[id for id in ids if id not in copied]}::bigint[])"
        tables = [name for name, table in Base.metadata.tables.items() if "tenant_id" in table.c]
        super().sql(
            "SET LOCAL session_replication_role = replica;"  # No trigger and no foreign key acts.
            + "".join(f"DELETE FROM {table} WHERE tenant_id = {removed};" for table in tables)
            + f"DELETE FROM tenants WHERE id = {removed}"
        )

    def request(self, method, url, **options):
        if not self.workers.is_on:
            return super().request(method, url, **options)
        is_streamed = isinstance(options.get("data"), Iterator)
        is_the_tests_own = threading.current_thread() is threading.main_thread()
        if is_streamed or not is_the_tests_own or not url.startswith(self._served_here):
            response = super().request(method, url, **options)
            if method != "GET":
                self.workers.wake("settle")
                self.workers.wake("dispatch")
            return response
        wakings = self.workers.wakings
        response = self._session.request(method, url, **options)
        if self.workers.wakings != wakings:
            self.workers.wait()
        return response

    def sql(self, statement, *parameters):
        rows = super().sql(statement, *parameters)
        self.workers.may_have_missed_work |= rows is None
        return rows

    def _borrow_connection(self):
        return self._owners_connections.connection()
