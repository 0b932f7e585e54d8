"""Runs the parts as child processes, restarts those that die, and leaves none behind.

Our own parts are forked, not started afresh, so the code is imported once and its memory shared.
That is safe because the supervisor has no thread and no open database connection.
"""

import contextlib
import gc
import multiprocessing
import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Self

import structlog
from setproctitle import setproctitle

from settings import SetupError

STOP_SECONDS = 8
PATIENT_STOP_SECONDS = 25
"""A wait longer than any outside call may take, so that a restart leaves no outcome unknown."""
START_SECONDS = 120
"""The wait for a start. It is long, since PostgreSQL may replay its log after a power cut."""
RESTART_GAP_SECONDS = 1

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

# A shell script that reads lists of process groups, and kills the last list when its input ends.
# Its input ends when we do, even if that is by SIGKILL.
_LIFELINE = 'while read -r it; do last=$it; done; for it in $last; do kill -s KILL -- "-$it"; done'

log = structlog.get_logger()


class Stopped(Exception):
    """A signal asked us to stop before everything had started."""


@dataclass
class Part:
    """A child process that the supervisor starts and stops."""

    name: str
    run: Callable[[], None]
    """The function that the child process runs."""
    log_file: Path | None = None
    stop_signal: signal.Signals = signal.SIGTERM
    restarts: bool = True
    process: BaseProcess | None = field(default=None, init=False)
    started_at: float = field(default=0, init=False)

    def start(self) -> None:
        gc.freeze()  # Or each child's first collection would copy every shared page.
        self.process = multiprocessing.get_context("fork").Process(target=self._run_in_child)
        # A signal must wait until the child has dropped our handlers, or it would be lost.
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        try:
            self.process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
        self.started_at = time.monotonic()

    def _run_in_child(self) -> None:
        os.setpgid(0, 0)  # Ctrl-C then reaches only the supervisor, which stops the parts in order.
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # It may still write to the terminal.
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
        setproctitle(f"paidonce {self.name}")
        if self.log_file:
            with self.log_file.open("ab") as file:
                os.dup2(file.fileno(), 1)
                os.dup2(file.fileno(), 2)
        self.run()

    @property
    def pid(self) -> int | None:
        return self.process.pid if self.process else None

    def has_ended(self) -> bool:
        return self.process is not None and not self.process.is_alive()

    def kill(self) -> None:
        """Kill the process and its children. The web server's would otherwise keep the port."""
        if self.process and self.pid:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
            self.process.kill()
            self.process.join()
            self.process = None


class Supervisor:
    def __init__(self, stop_seconds: float = STOP_SECONDS) -> None:
        self._stop_seconds = stop_seconds
        self._stages: list[Sequence[Part]] = []
        self._stopping = False

    def __enter__(self) -> Self:
        for number in _STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, self._ask_to_stop)
        reading_end, writing_end = os.pipe()
        self._lifeline = os.fdopen(writing_end, "wb", buffering=0)
        os.register_at_fork(after_in_child=self._lifeline.close)
        self._watcher = subprocess.Popen(
            ["/bin/sh", "-c", _LIFELINE],
            stdin=reading_end,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        os.close(reading_end)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        for stage in reversed(self._stages):
            self._stop(stage)
        self._lifeline.close()
        self._watcher.wait()
        return kind is Stopped

    def start(self, parts: Sequence[Part], is_ready: Callable[[], bool] = lambda: True) -> None:
        """Start parts side by side. They are stopped before those that were started earlier."""
        if self._stopping:
            raise Stopped
        self._stages.append(parts)
        for part in parts:
            part.start()
            self._tell_lifeline()
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            if self._stopping:
                raise Stopped
            for part in parts:
                if part.has_ended() or time.monotonic() > deadline:
                    output = part.log_file.read_text(errors="replace") if part.log_file else ""
                    last_lines = "\n".join(output.splitlines()[-5:])
                    raise SetupError(f"{part.name} did not start.\n{last_lines}".strip())
            time.sleep(0.05)

    def watch(self) -> None:
        """Restart the parts that die, until a signal asks us to stop."""
        while not self._stopping:
            for part in self._parts():
                if part.has_ended():
                    part.kill()
                    self._tell_lifeline()
                has_waited = time.monotonic() > part.started_at + RESTART_GAP_SECONDS
                if part.process is None and part.restarts and has_waited:
                    log.error("a part died; starting it again", part=part.name)
                    part.start()
                    self._tell_lifeline()
            time.sleep(0.1)

    def _ask_to_stop(self, *_: object) -> None:
        self._stopping = True

    def _parts(self) -> list[Part]:
        return [part for stage in self._stages for part in stage]

    def _stop(self, parts: Sequence[Part]) -> None:
        for part in parts:
            if part.pid and not part.has_ended():
                os.kill(part.pid, part.stop_signal)
        deadline = time.monotonic() + self._stop_seconds
        for part in parts:
            while part.process and not part.has_ended() and time.monotonic() < deadline:
                time.sleep(0.02)
            part.kill()
            self._tell_lifeline()

    def _tell_lifeline(self) -> None:
        groups = " ".join(str(part.pid) for part in self._parts() if part.pid)
        with contextlib.suppress(BrokenPipeError):
            self._lifeline.write(f"{groups}\n".encode())
