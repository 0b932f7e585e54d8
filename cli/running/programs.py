"""Finds PostgreSQL and Redis on the machine, or fetches them from conda-forge."""

import fcntl
import os
import pwd
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cli.migrate import OLDEST_POSTGRESQL
from settings import SetupError

FETCHED_POSTGRESQL = 17
OLDEST_REDIS = 7


def server_user() -> pwd.struct_passwd | None:
    """Return the user that the servers run as, or None for our own.

    PostgreSQL refuses to run as root, so root runs both servers as `nobody`.
    """
    return pwd.getpwnam("nobody") if os.geteuid() == 0 else None


def as_server_user() -> dict[str, Any]:
    """Return the `subprocess` arguments that run a program as the servers' user."""
    if user := server_user():
        return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": [], "cwd": "/"}
    return {}


def can_reach(folder: Path) -> bool:
    """Tell whether the servers' user can enter a folder. Under root's home it cannot."""
    return not subprocess.run(
        ["/bin/sh", "-c", 'test -x "$0"', folder], **as_server_user()
    ).returncode


def postgresql(servers_dir: Path, major: int | None) -> Path:
    """Return the folder with `postgres` and `initdb` of this major version, or any we support."""
    candidates = [
        *sorted(servers_dir.glob("postgresql-*/bin/postgres"), reverse=True),
        *_on_path("postgres"),
        *sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"), reverse=True),
    ]

    def fits(version: int) -> bool:
        return version == major if major else version >= OLDEST_POSTGRESQL

    wanted = major or FETCHED_POSTGRESQL
    found = _first(candidates, fits)
    return found.parent if found else _fetch(servers_dir, "postgresql", wanted)


def redis(servers_dir: Path) -> Path:
    """Return the path of a supported `redis-server`."""
    candidates = [*servers_dir.glob("redis-server-*/bin/redis-server"), *_on_path("redis-server")]
    found = _first(candidates, lambda version: version >= OLDEST_REDIS)
    return found or _fetch(servers_dir, "redis-server", 8) / "redis-server"


def _on_path(name: str) -> list[Path]:
    return [Path(found).resolve()] if (found := shutil.which(name)) else []


def _first(programs: list[Path], fits: Callable[[int], bool]) -> Path | None:
    for program in programs:
        if _unfinished_mark(program.parent.parent).exists():
            continue
        try:
            result = subprocess.run([program, "--version"], capture_output=True, **as_server_user())
        except OSError:
            continue
        if (version := re.search(rb"\d+", result.stdout)) and fits(int(version[0])):
            return program
    return None


def _unfinished_mark(prefix: Path) -> Path:
    # A mark, not a rename at the end: the programs have their own path written into them.
    return prefix.parent / f"{prefix.name}.unfinished"


def _fetch(servers_dir: Path, package: str, major: int) -> Path:
    if not servers_dir.exists():
        servers_dir.mkdir(parents=True, exist_ok=True)
        servers_dir.chmod(0o755)
    if not can_reach(servers_dir):
        raise SetupError(
            f"The servers do not run as root, and the user `nobody` cannot reach {servers_dir}. "
            "Set PAIDONCE_SERVERS_DIR to a folder that it can."
        )
    prefix = servers_dir / f"{package}-{major}"
    mark = _unfinished_mark(prefix)
    with (servers_dir / "fetch.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if mark.exists() or not prefix.exists():
            print(
                f"Fetching {package} {major} from conda-forge into {servers_dir}", file=sys.stderr
            )
            mark.touch()
            shutil.rmtree(prefix, ignore_errors=True)
            # In a process of its own, which takes the solver's memory and threads away with it.
            command = [
                sys.executable,
                "-P",
                "-m",
                "cli.running.conda_forge",
                f"{package} {major}.*",
                str(prefix),
            ]
            if subprocess.run(command, stdout=sys.stderr, umask=0o022).returncode:
                raise SetupError(
                    f"{package} {major} could not be fetched. Check the network, install it "
                    "yourself, or set DATABASE_URL and REDIS_URL."
                )
            os.sync()
            mark.unlink()
    return prefix / "bin"
