"""Starts `paidonce` commands as forks of a process that has already imported the product.

Each is a real process with its own environment, folder and output. It only skips the two seconds
of imports that every start would cost.
"""

import atexit
import gc
import json
import os
import signal
import subprocess
import sys
import threading
import time
from functools import cache
from pathlib import Path

from setproctitle import getproctitle, setproctitle

_lock = threading.Lock()


class Forked:
    """A running command, with as much of `subprocess.Popen` as the tests use."""

    def __init__(self, arguments, *, env, cwd, stdout, stderr):
        self.args = arguments
        order = {"arguments": arguments, "env": env, "cwd": str(cwd)}
        order["outputs"] = [str(stdout), str(stderr)]
        with _lock:
            server = _server()
            print(json.dumps(order), file=server.stdin, flush=True)
            self.pid = int(server.stdout.readline())
        self._exit_note, self.returncode = _exit_note(cwd, self.pid), None

    def poll(self):
        if self.returncode is None and self._exit_note.is_symlink():
            self.returncode = int(self._exit_note.readlink().name)
            self._exit_note.unlink()
        return self.returncode

    def wait(self, timeout):
        deadline = time.monotonic() + timeout
        while self.poll() is None:
            if time.monotonic() > deadline:
                self.kill()
                raise subprocess.TimeoutExpired(self.args, timeout)
            time.sleep(0.02)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _exit_note(folder, pid):
    return Path(folder, f".exit-{pid}")


@cache
def _server():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    server = subprocess.Popen([sys.executable, "-P", __file__], **pipes)
    atexit.register(server.communicate)
    return server


def _serve():
    """Fork for each order. Returns in each fork with its order, and in the server with None."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for line in sys.stdin:
        if os.fork():
            continue
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        order = json.loads(line)
        if not (pid := os.fork()):
            return order
        # This process stays as the command's parent, to note its exit code.
        print(pid, flush=True)
        os.close(1)
        try:
            code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            _exit_note(order["cwd"], pid).symlink_to(str(code))
        finally:
            os._exit(0)
    return None


def _become(order):
    os.chdir(order["cwd"])
    os.environ.clear()
    os.environ.update(order["env"])
    time.tzset()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number, path in enumerate(order["outputs"], 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644), number)
    sys.stdout = open(1, "w", closefd=False)  # noqa: SIM115
    sys.argv = ["paidonce", *order["arguments"]]
    setproctitle("paidonce")


if __name__ == "__main__":
    getproctitle()  # It finds the room for a title only while the environment is untouched.
    gc.disable()
    import alembic.command  # noqa: F401
    from sqlalchemy.orm import configure_mappers

    import cli.main  # noqa: F401
    from cli.__main__ import run
    from tests.support import template_cache
    from workers import runner

    template_cache.use()
    # Or the other tests would leave the workers no time.
    runner.NICENESS = runner.NICENESS_FOR_BUYERS = 0
    configure_mappers()
    gc.freeze()
    if ordered := _serve():
        _become(ordered)
        run()
