"""Waits for a condition, and defines the error that ends a benchmark run."""

import time
from collections.abc import Callable


class Failure(Exception):
    """The run went wrong, so it has no figure."""


def wait_until(what: str, is_so: Callable[[], object], seconds: float, gap: float = 0.02) -> None:
    deadline = time.monotonic() + seconds
    while not is_so():
        if time.monotonic() > deadline:
            raise Failure(f"Waited {seconds:.0f} s in vain for {what}.")
        time.sleep(gap)
