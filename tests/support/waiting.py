import threading
import time
from concurrent.futures import ThreadPoolExecutor

clocks = []
"""Functions that run the due jobs of workers that have no clock of their own."""


def run_due_jobs():
    for tick in clocks:
        tick()


def eventually(look, seconds=30):
    """Return the first truthy thing that `look` returns, running the due jobs between looks."""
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
