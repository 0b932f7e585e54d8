import threading
import time
from concurrent.futures import ThreadPoolExecutor

clocked = []
"""The workers that have no clock of their own, and so run when a test waits."""


def run_due_jobs():
    for workers in clocked:
        workers.tick()


def eventually(look, seconds=30):
    """Return the first truthy thing that `look` returns, running the due jobs between looks."""
    for workers in clocked:
        if workers.may_have_missed_work:
            workers.tick()
    deadline, pause = time.monotonic() + seconds, 0
    while not (found := look()):
        assert time.monotonic() < deadline, f"still {found!r} after {seconds} s"
        time.sleep(pause)
        pause = min(pause * 1.5 + 0.03, 0.25)  # Or on a slow machine the looking starves the work.
        run_due_jobs()
    return found


def at_once(calls):
    """Release all the calls together, each in its own thread."""
    start = threading.Barrier(len(calls))

    def run(call):
        start.wait()
        return call()

    with ThreadPoolExecutor(len(calls)) as threads:
        return list(threads.map(run, calls))
