from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    """How much a run does."""

    rounds: int
    runs: int
    size: float
    threads: int

    def of(self, full_size: int, at_least: int = 1) -> int:
        return max(round(full_size * self.size), at_least)
