"""A load generator that costs little, since it shares the cores with what it measures."""

import asyncio
import time
from collections.abc import Sequence


async def _answered_at(port: int, request: bytes) -> float:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(request)
    head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 30)
    answered_at = time.perf_counter()
    writer.close()
    if b"webhook-verdict: accepted" not in head.lower():
        raise RuntimeError(f"not accepted: {head!r}")
    return answered_at


def burst(port: int, requests: Sequence[bytes]) -> list[float]:
    """Each request on a new connection, all at once. Seconds from the start to each answer."""

    async def all_at_once() -> list[float]:
        began = time.perf_counter()
        ends = await asyncio.gather(*(_answered_at(port, request) for request in requests))
        return [end - began for end in ends]

    return asyncio.run(all_at_once())


def send(port: int, request: bytes) -> None:
    burst(port, [request])
