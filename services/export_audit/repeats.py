"""Which of millions of texts occur more than once. Only their hashes are kept."""

from array import array
from collections import Counter
from collections.abc import Iterator

_SHARDS = 256
"""One dictionary of them all would be too large."""


class Repeats:
    def __init__(self) -> None:
        self._hashes = array("q")
        self._places = array("I")
        self._shards = [array("I") for _shard in range(_SHARDS)]

    def add(self, text: str, place: int) -> None:
        self._hashes.append(its_hash := hash(text))
        self._shards[its_hash % _SHARDS].append(len(self._places))
        self._places.append(place)

    def place_of_one_with_over(self, most: int) -> int | None:
        """The first place of a text that was added more often than that."""
        for shard in (it for it in self._shards if len(it) > most):
            [(its_hash, count)] = Counter(self._hashes[at] for at in shard).most_common(1)
            if count > most:
                return self._places[self._hashes.index(its_hash)]
        return None

    def groups(self) -> Iterator[tuple[int, list[int]]]:
        """Each repeated hash with its different places, in the order in which they were added."""
        following = array("I", [0]) * len(self._places)
        for shard in self._shards:
            last: dict[int, int] = {}
            for at in shard:
                if (its_hash := self._hashes[at]) in last:
                    following[last[its_hash]] = at
                last[its_hash] = at
        for first, at in enumerate(following):
            if at:
                places = [self._places[first]]
                while at:
                    if self._places[at] != places[-1]:
                        places.append(self._places[at])
                    following[at], at = 0, following[at]
                yield self._hashes[first], places
