"""Plans the kills, and finds their targets among the descendants of our own `paidonce up`."""

import random
from contextlib import suppress
from dataclasses import dataclass

import psutil

_TITLES = {
    "web": ("paidonce web",),
    "workers": ("paidonce worker", "rq:worker"),
    "redis": ("redis-server",),
    "postgresql": ("postgres",),
}
KINDS = tuple(_TITLES)


@dataclass(frozen=True)
class Kill:
    """One kill, of however many processes at the same moment."""

    kinds: frozenset[str]
    share: float | None
    """A fraction that picks one process of each kind. None takes them all."""
    wipes_redis: bool


def plan(seed: int, kills: int) -> list[Kill]:
    """Plan the kills. Each group of four hits all four kinds of process."""
    rng = random.Random(seed)
    leading = [kind for _ in range(0, kills, len(KINDS)) for kind in rng.sample(KINDS, len(KINDS))]
    return [
        Kill(
            frozenset([kind, *rng.sample(KINDS, rng.randint(2, 4) if n % 7 == 3 else 0)]),
            rng.choice([None, rng.random()]),
            wipes_redis=n % 5 == 1,
        )
        for n, kind in enumerate(leading[:kills])
    ]


def victims(supervisor: int, kill: Kill) -> list[psutil.Process]:
    """Return the processes to kill, or none while one of the kinds has not been restarted."""
    titles = {}
    for process in psutil.Process(supervisor).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            titles[process] = " ".join(process.cmdline()[:2])
    chosen = []
    for kind in kill.kinds:
        found = [
            candidate
            for candidate, title in titles.items()
            if any(word in title for word in _TITLES[kind])
        ]
        if not found:
            return []
        chosen += found if kill.share is None else [found[int(kill.share * len(found))]]
    return chosen


def kill_all(processes: list[psutil.Process]) -> int:
    """Send SIGKILL, and return how many got it. psutil first checks that no id was reused."""
    killed = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
            killed += 1
    return killed
