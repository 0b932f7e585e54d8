"""Receives a request's body in the event loop, so that a slow sender holds no thread."""

import asyncio
import time
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from io import BytesIO
from tempfile import SpooledTemporaryFile
from typing import IO

from granian.rsgi import HTTPProtocol, ProtocolClosed
from werkzeug.exceptions import BadRequest, RequestTimeout, ServiceUnavailable

from blueprints.bodies import MIB

STEP_BYTES = 64 * 1024
"""The least that a client must send per STEP_SECONDS. A body larger than this goes to a file."""
STEP_SECONDS = 20.0
ROOM_BYTES = 160 * MIB
"""The room for all the large bodies of one process together."""
SHARE_BYTES = 100 * MIB
"""The room for one party's large bodies, so that its waiting requests leave some for others."""

_INCOMPLETE = "The body ended before it was complete."


@dataclass(eq=False)
class Body:
    party: Hashable
    file: IO[bytes] = field(default_factory=BytesIO)
    size: int = 0
    room_taken: int = 0


class Uploads:
    """The bodies that one process is receiving, and the limited room that they share."""

    def __init__(
        self,
        step_seconds: float = STEP_SECONDS,
        room_bytes: int = ROOM_BYTES,
        share_bytes: int = SHARE_BYTES,
    ) -> None:
        self._step_seconds, self._room_left = step_seconds, room_bytes
        self._share_bytes = share_bytes
        self._taken_by: Counter[Hashable] = Counter()
        self._coming: dict[Body, asyncio.Timeout] = {}

    async def receive(
        self, protocol: HTTPProtocol, body: Body, length: int | None, most: int
    ) -> None:
        """Fill `body`, or raise HTTPException. Either way, the caller must then discard it.

        Without a `length`, it stops once it has more than `most` bytes.
        """
        try:
            async with asyncio.timeout(self._step_seconds) as deadline:
                if length is not None and length <= STEP_BYTES:
                    body.file, body.size = BytesIO(await protocol()), length
                else:
                    self._coming[body] = deadline
                    await self._spool(protocol, body, deadline, most)
        except TimeoutError:
            raise RequestTimeout("The body came too slowly. Send the request again.") from None
        except ProtocolClosed:
            raise BadRequest(_INCOMPLETE) from None
        except OSError:
            raise ServiceUnavailable("There is no room for the body. Send it again.") from None
        finally:
            self._coming.pop(body, None)
        if length not in (None, body.size):
            raise BadRequest(_INCOMPLETE)

    def discard(self, body: Body) -> None:
        self._count(body, 0)
        body.file.close()

    async def _spool(
        self, protocol: HTTPProtocol, body: Body, deadline: asyncio.Timeout, most: int
    ) -> None:
        body.file = SpooledTemporaryFile(STEP_BYTES)  # noqa: SIM115 (`discard` closes it)
        next_step, empty_parts = STEP_BYTES, 0
        async for part in protocol:
            if body not in self._coming:
                raise TimeoutError  # It has lost its room.
            body.size += len(part)
            if body.size >= next_step and not deadline.expired():
                next_step = body.size + STEP_BYTES
                deadline.reschedule(time.monotonic() + self._step_seconds)
                self._take_room(body)
            body.file.write(part)
            empty_parts += not part
            if body.size > most:
                break
        # Granian ends every body with an empty part, and signals a broken one by a second.
        if empty_parts > 1:
            raise BadRequest(_INCOMPLETE)
        body.file.seek(0)

    def _take_room(self, body: Body) -> None:
        """Take room for the body, dropping the longest-silent senders if there is too little.

        A party that is past its share takes room only from its own senders.
        """
        self._count(body, body.size)
        while (is_past_its_share := self._is_past_its_share(body)) or self._room_left < 0:
            others = [other for other in self._coming if other.room_taken and other is not body]
            if is_past_its_share:
                others = [other for other in others if other.party == body.party]
            if not others:
                raise OSError("the room is taken by bodies that are complete")
            slowest = min(others, key=lambda other: self._coming[other].when() or 0)
            deadline = self._coming.pop(slowest)
            self.discard(slowest)
            if not deadline.expired():
                deadline.reschedule(0)

    def _is_past_its_share(self, body: Body) -> bool:
        return self._taken_by[body.party] > self._share_bytes

    def _count(self, body: Body, room_taken: int) -> None:
        change, body.room_taken = room_taken - body.room_taken, room_taken
        self._room_left -= change
        self._taken_by[body.party] += change
        if not self._taken_by[body.party]:
            del self._taken_by[body.party]
