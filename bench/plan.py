"""Holds the sizes that were chosen for a benchmark run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    """How much a run does."""

    rounds: int
    runs: int
    size: float
    threads: int

    def scaled(self, full_size: int, at_least: int = 1) -> int:
        """Return a count multiplied by the run's `size`."""
        return max(round(full_size * self.size), at_least)
