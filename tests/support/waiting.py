import threading
import time
from concurrent.futures import ThreadPoolExecutor


def eventually(look, seconds=30):
    """The first truthy thing that `look` returns."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, f"still {found!r} after {seconds} s"
        time.sleep(0.03)
    return found


def at_once(calls):
    """Release all the calls together, each in its own thread."""
    start = threading.Barrier(len(calls))

    def run(call):
        start.wait()
        return call()

    with ThreadPoolExecutor(len(calls)) as threads:
        return list(threads.map(run, calls))
