"""Runs the private PostgreSQL and Redis, in one data folder, on Unix sockets and no port."""

import contextlib
import hashlib
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from urllib.parse import quote

import psutil
import psycopg
import redis

from cli.running import programs
from cli.running.supervisor import Part, Supervisor
from settings import Settings, SetupError

NAME = "paidonce"
"""The name of the database, and of its owner."""
MAX_SOCKET_PATH_BYTES = 100
NEW_CLUSTERS_SETTINGS = {
    # A small cache, since the kernel has the same pages.
    "shared_buffers": "48MB",
    # ANALYZE holds 300 whole rows for each unit. At the usual 100, the attempts alone take 50 MB.
    "default_statistics_target": "25",
}
"""They go into `postgresql.conf`, so that `ALTER SYSTEM` can override them."""
_ENVIRONMENT = {"PATH": os.defpath, "LC_ALL": "C"}


def start_postgresql(supervisor: Supervisor, settings: Settings) -> str:
    """Start PostgreSQL, in a new cluster if there is none, and return its URL."""
    sockets = _socket_folder(settings)
    cluster = settings.data_dir / "postgresql"
    major = int((cluster / "PG_VERSION").read_text()) if cluster.exists() else None
    binaries = programs.postgresql(settings.servers_dir, major)
    if major is None:
        _make_cluster(binaries, cluster)
    options = {
        "listen_addresses": "",
        "unix_socket_directories": f'"{sockets}"',
        "timezone": "UTC",
        "jit": "off",
        "log_checkpoints": "off",
        # A new table's plans are made for an empty one. Have them corrected soon.
        "autovacuum_naptime": "10s",
    }

    def run() -> None:
        _clear_after_crash(cluster, sockets)
        flags = [f"--{name}={value}" for name, value in options.items()]
        with _reachable_path(cluster) as path:
            _exec_server(binaries / "postgres", "-D", path, *flags)

    # SIGINT is its fast shutdown.
    part = Part("PostgreSQL", run, settings.data_dir / "postgresql.log", signal.SIGINT)
    url = f"postgresql://{NAME}@/{{}}?host={quote(str(sockets))}&port=5432"
    supervisor.start([part], lambda: _has_database(url.format("postgres")))
    return url.format(NAME)


def start_redis(supervisor: Supervisor, settings: Settings) -> str:
    """Start Redis and return its URL. It keeps nothing on disk, since all its data may be lost."""
    socket = _socket_folder(settings) / "redis.sock"
    options = [
        "--port",
        "0",
        "--unixsocket",
        str(socket),
        "--save",
        "",
        "--hz",  # How often it wakes up by itself.
        "2",
        "--dir",
        str(socket.parent),
    ]
    run = partial(_exec_server, programs.redis(settings.servers_dir), *options)
    part = Part("Redis", run, settings.data_dir / "redis.log")
    url = f"unix://{quote(str(socket))}"
    supervisor.start([part], lambda: _redis_answers(url))
    return url


def _exec_server(program: Path, *arguments: str) -> None:
    """Replace this process with a server program, run as the servers' user."""
    os.chdir("/")
    if user := programs.server_user():
        os.setgroups([])
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)
    os.execve(program, [str(program), *arguments], _ENVIRONMENT)


def _private_folder(path: Path) -> Path:
    """Make a folder that only the servers' user can enter. That is their only authentication."""
    user = programs.server_user()
    with contextlib.suppress(FileExistsError):
        path.mkdir(0o700)
    if path.is_symlink() or path.stat().st_uid not in (os.geteuid(), user and user.pw_uid):
        raise SetupError(f"{path} belongs to another user. Run `paidonce up` as that user.")
    path.chmod(0o700)
    if user:
        os.chown(path, user.pw_uid, user.pw_gid)
    return path


def _socket_folder(settings: Settings) -> Path:
    folder = settings.data_dir / "run"
    # A socket's path has a length limit, and libpq reads a comma in it as a list of hosts.
    fits = len(bytes(folder / ".s.PGSQL.5432")) <= MAX_SOCKET_PATH_BYTES and "," not in str(folder)
    if not (fits and programs.can_reach(settings.data_dir)):
        folder = Path("/tmp") / f"paidonce-{hashlib.sha256(bytes(folder)).hexdigest()[:16]}"
    return _private_folder(folder)


@contextlib.contextmanager
def _reachable_path(folder: Path) -> Iterator[str]:
    """Yield a path to a server's folder that works for a child process of the servers' user."""
    if programs.can_reach(folder):
        yield str(folder)
        return
    # An open descriptor leads there without passing through the folders above.
    descriptor = os.open(folder, os.O_RDONLY)
    os.set_inheritable(descriptor, True)
    try:
        yield f"/proc/self/fd/{descriptor}"
    finally:
        os.close(descriptor)


def _make_cluster(binaries: Path, cluster: Path) -> None:
    draft = cluster.with_suffix(".new")  # A power cut must not leave half a cluster in its place.
    shutil.rmtree(draft, ignore_errors=True)
    with _reachable_path(_private_folder(draft)) as path:
        result = subprocess.run(
            [
                *(binaries / "initdb", "-D", path, "--username", NAME, "--auth=trust"),
                *("--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=und"),
                "--data-checksums",
            ],
            env=_ENVIRONMENT,
            close_fds=False,
            capture_output=True,
            text=True,
            **programs.as_server_user(),
        )
    if result.returncode:
        raise SetupError(f"PostgreSQL could not make its folder.\n{result.stderr.strip()}")
    with (draft / "postgresql.conf").open("a") as configuration:
        for name, value in NEW_CLUSTERS_SETTINGS.items():
            configuration.write(f"{name} = {value}\n")
    draft.rename(cluster)


def _clear_after_crash(cluster: Path, sockets: Path) -> None:
    """Clear away what a crashed PostgreSQL has left behind.

    We hold the data folder's lock, so whatever still claims the cluster is left over. PostgreSQL
    cannot know that: after a restart of the machine its old process id may be in use.
    """
    if not (cluster / "postmaster.pid").exists():
        return
    leftovers = [
        process
        for process in psutil.process_iter(["name", "cwd"])
        if process.info["name"] == "postgres" and process.info["cwd"] == str(cluster)
    ]
    for process in leftovers:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(leftovers, timeout=1)
    (sockets / ".s.PGSQL.5432.lock").unlink(missing_ok=True)
    (cluster / "postmaster.pid").unlink(missing_ok=True)


def _has_database(server_url: str) -> bool:
    try:
        with psycopg.connect(server_url, autocommit=True) as server:
            if not server.execute("SELECT FROM pg_database WHERE datname = %s", [NAME]).rowcount:
                server.execute(f"CREATE DATABASE {NAME}")
    except psycopg.OperationalError:
        return False
    return True


def _redis_answers(url: str) -> bool:
    try:
        with redis.Redis.from_url(url, retry=None) as client:
            return bool(client.ping())
    except redis.RedisError:
        return False
