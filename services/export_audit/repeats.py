"""Finds which of millions of texts occur more than once, keeping only their hashes."""

from array import array
from collections import Counter
from collections.abc import Iterator

_SHARDS = 256
"""The hashes are split into shards, since one dictionary of them all would be too large."""


class Repeats:
    def __init__(self) -> None:
        self._hashes = array("q")
        self._places = array("I")
        self._shards = [array("I") for _shard in range(_SHARDS)]

    def add(self, text: str, place: int) -> None:
        self._hashes.append(text_hash := hash(text))
        self._shards[text_hash % _SHARDS].append(len(self._places))
        self._places.append(place)

    def find_more_frequent_than(self, most: int) -> int | None:
        """Return the first place of a text that was added more than `most` times, or None."""
        for shard in (candidate for candidate in self._shards if len(candidate) > most):
            [(text_hash, count)] = Counter(self._hashes[at] for at in shard).most_common(1)
            if count > most:
                return self._places[self._hashes.index(text_hash)]
        return None

    def groups(self) -> Iterator[tuple[int, list[int]]]:
        """Yield each repeated hash with its different places, in the order they were added."""
        following = array("I", [0]) * len(self._places)
        for shard in self._shards:
            last: dict[int, int] = {}
            for at in shard:
                if (text_hash := self._hashes[at]) in last:
                    following[last[text_hash]] = at
                last[text_hash] = at
        for first, at in enumerate(following):
            if at:
                places = [self._places[first]]
                while at:
                    if self._places[at] != places[-1]:
                        places.append(self._places[at])
                    following[at], at = 0, following[at]
                yield self._hashes[first], places
