"""Millions of short texts in a third of the memory that a list of them takes."""

from array import array
from collections import Counter
from collections.abc import Iterator


class PackedTexts:
    def __init__(self) -> None:
        self._bytes = bytearray()
        self._ends = array("Q", [0])

    def append(self, text: str) -> None:
        self._bytes += text.encode()
        self._ends.append(len(self._bytes))

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, at: int) -> str:
        return self._bytes[self._ends[at] : self._ends[at + 1]].decode()


class Repeats:
    """Finds the texts that were added more than once, each time with a number."""

    _SHARDS = 256

    def __init__(self) -> None:
        self._texts = PackedTexts()
        self._numbers = array("I")
        self._shards = [array("I") for _shard in range(self._SHARDS)]

    def add(self, text: str, number: int) -> None:
        self._shards[hash(text) % self._SHARDS].append(len(self._numbers))
        self._texts.append(text)
        self._numbers.append(number)

    def first_with_over(self, most: int) -> list[int]:
        """The numbers of a text that was added more often than that, if there is one."""
        for shard in (it for it in self._shards if len(it) > most):
            [(text, count)] = Counter(map(self._texts.__getitem__, shard)).most_common(1)
            if count > most:
                return [self._numbers[at] for at in shard if self._texts[at] == text]
        return []

    def groups(self) -> Iterator[tuple[str, list[int]]]:
        """Each repeated text with its numbers, in the order in which they were added."""
        following = array("I", [0]) * len(self._numbers)
        for shard in self._shards:  # One dictionary of them all would be too large.
            last: dict[str, int] = {}
            for at in shard:
                if (text := self._texts[at]) in last:
                    following[last[text]] = at
                last[text] = at
        for first, at in enumerate(following):
            if at:
                numbers = [self._numbers[first]]
                while at:
                    numbers.append(self._numbers[at])
                    following[at], at = 0, following[at]
                yield self._texts[first], numbers
