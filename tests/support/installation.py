"""Real `paidonce` processes on a data folder of their own."""

import atexit
import contextlib
import itertools
import json
import os
import random
import shutil
import socket
import subprocess
import sys
import tempfile
from functools import cache, cached_property
from pathlib import Path

import psutil
import psycopg
import requests

from app import create_app
from cli.data_folder import DataFolder
from settings import Settings
from tests.support.fork_server import Forked
from tests.support.waiting import eventually

PAIDONCE = str(Path(sys.executable).with_name("paidonce"))
ON_DISK = "/tmp"
_HAS_ROOM_IN_MEMORY = Path("/dev/shm").is_dir() and shutil.disk_usage("/dev/shm").free > 4 * 2**30
IN_MEMORY = "/dev/shm" if _HAS_ROOM_IN_MEMORY else ON_DISK


def _own_ports():
    """Return ports that the kernel gives to nobody, and no other process of this run tries.

    Two web servers that start on one port at once would share it, each with half the requests.
    """
    number = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    ports = list(range(30_000 + number, 32_768, int(os.getenv("PYTEST_XDIST_WORKER_COUNT", "1"))))
    random.SystemRandom().shuffle(ports)
    return itertools.cycle(ports)


_PORTS = _own_ports()


def free_port():
    while True:
        port = next(_PORTS)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def is_ready(url):
    try:
        return requests.get(f"{url}/readyz", timeout=5).ok
    except requests.RequestException:
        return False


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class WebServer:
    """Where a `Shop` or a `Visitor` sends its requests."""

    def __init__(self, port, url=None):
        self.port, self.url = port, url or f"http://127.0.0.1:{port}"

    def request(self, method, url, **options):
        return requests.request(method, url, **{"timeout": 60} | options)


class Installation(WebServer):
    def __init__(self, *, under=IN_MEMORY, from_scratch=False, **environment):
        """With `from_scratch`, the first `up` makes its own cluster and runs every migration."""
        # Not pytest's tmp_path, which `nobody` cannot enter: that would move the sockets.
        self.root = Path(tempfile.mkdtemp(prefix="paidonce-test-", dir=under))
        self.root.chmod(0o755)
        self.from_scratch = from_scratch
        self.data_dir = self.root / "data"
        self.log_file = self.root / "output.log"
        super().__init__(free_port())
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name == "PAIDONCE_SERVERS_DIR"
            or not name.startswith(("PAIDONCE_", "DATABASE_URL", "REDIS_URL"))
        }
        # A rate that follows a bank asks the installation itself, and gets a 404.
        own = {"PAIDONCE_DATA_DIR": str(self.data_dir), "PAIDONCE_RATE_FEEDS_URL": self.url}
        self.environment = inherited | own | environment
        self.started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if "app" in vars(self):
            self.app.extensions["gate"].pool.close()
        for process in reversed(self.started):
            process.terminate()
            process.wait(60)
        shutil.rmtree(self.root)

    def start(self, *arguments, **environment):
        process = self._launch(arguments, environment, self.log_file, self.log_file)
        self.started.append(process)
        return process

    def _launch(self, arguments, environment, stdout, stderr):
        options = {"env": self.environment | environment, "cwd": self.root}
        arguments = list(map(str, arguments))
        if "PYTHONPATH" not in environment:
            return Forked(arguments, stdout=stdout, stderr=stderr, **options)
        with stdout.open("ab") as out, stderr.open("ab") as err:  # It must import for itself.
            return subprocess.Popen([PAIDONCE, *arguments], stdout=out, stderr=err, **options)

    def serve(self, *arguments, port, **environment):
        process = self.start(*arguments, f"--port={port}", **environment)
        url = f"http://127.0.0.1:{port}"
        # Long, since the very first start fetches the servers.
        eventually(lambda: process.poll() is not None or is_ready(url), seconds=600)
        assert process.poll() is None, self.log
        return process

    def up(self, *options, **environment):
        if not (self.from_scratch or self.data_dir.exists() or "DATABASE_URL" in self.environment):
            self.data_dir.mkdir()
            subprocess.run(["cp", "-a", _migrated_cluster(), self.data_dir], check=True)
        self.process = self.serve("up", *options, port=self.port, **environment)
        return self.process

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def run(self, *arguments, **environment):
        with tempfile.TemporaryDirectory() as folder:
            outputs = Path(folder, "stdout"), Path(folder, "stderr")
            code = self._launch(arguments, environment, *outputs).wait(120)
            return subprocess.CompletedProcess(arguments, code, *map(Path.read_text, outputs))

    def json(self, *arguments, expect=0):
        done = self.run(*arguments, "--json")
        assert done.returncode == expect, done.stderr
        return json.loads(done.stdout)

    @property
    def log(self):
        return self.log_file.read_text()

    @property
    def running(self):
        return DataFolder(Path(self.environment["PAIDONCE_DATA_DIR"])).running()

    def processes(self, title=""):
        """Those of `paidonce up` whose command line has this in it."""
        found = []
        for process in psutil.Process(self.process.pid).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                if title in " ".join(process.cmdline()):
                    found.append(process)
        return found

    def settings(self, **changes):
        running = self.running
        given = {
            "DATABASE_URL": running.database_url,
            "REDIS_URL": running.redis_url,
            "base_url": running.base_url,
            "data_dir": self.data_dir,
            "secret_key": self.environment.get("PAIDONCE_SECRET_KEY")
            or DataFolder(self.data_dir).secret_key(),
            "allow_private_urls": "PAIDONCE_ALLOW_PRIVATE_URLS" in self.environment,
        }
        return Settings(**given | changes)

    @cached_property
    def app(self):
        """The same application inside the test's own process."""
        return create_app(self.settings())

    def connect(self, **options):
        """As the database's owner, whom no policy binds."""
        return psycopg.connect(self.running.database_url, **options)

    def _borrow_connection(self):
        return self.connect()

    def sql(self, statement, *parameters):
        with self._borrow_connection() as database:
            result = database.execute(statement, parameters or None, prepare=False)
            return result.fetchall() if result.description is not None else None


@cache
def _migrated_cluster():
    """Make a PostgreSQL folder to copy. It has the tables and no key, so each copy gets its own."""
    original = Installation(from_scratch=True)
    atexit.register(original.__exit__)
    original.up("--no-workers")
    original.sql("DELETE FROM secret_keys; DELETE FROM installation")
    assert original.stop() == 0, original.log
    return original.data_dir / "postgresql"
