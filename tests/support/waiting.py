import threading
import time
from concurrent.futures import ThreadPoolExecutor


def eventually(look, seconds=30):
    """The first truthy thing that `look` returns."""
    deadline, pause = time.monotonic() + seconds, 0.03
    while not (found := look()):
        assert time.monotonic() < deadline, f"still {found!r} after {seconds} s"
        time.sleep(pause)
        pause = min(pause * 1.2, 0.25)  # Or on a slow machine the looking starves the workers.
    return found


def at_once(calls):
    """Release all the calls together, each in its own thread."""
    start = threading.Barrier(len(calls))

    def run(call):
        start.wait()
        return call()

    with ThreadPoolExecutor(len(calls)) as threads:
        return list(threads.map(run, calls))
