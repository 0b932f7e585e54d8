"""Generates load cheaply, since it shares the cores with what it measures.

The requests are bytes that were built and signed beforehand. One thread writes them to plain
sockets, and looks at an answer only to find its end.
"""

import re
import selectors
import socket
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from bench.waiting import Failure

CONNECTIONS = 32
PATIENCE_SECONDS = 60

_LENGTH = re.compile(rb"\ncontent-length: *(\d+)", re.IGNORECASE)
_VERDICT = re.compile(rb"\nwebhook-verdict: *(\w+)", re.IGNORECASE)


@dataclass(frozen=True)
class Answers:
    began: float
    """The value of `time.perf_counter` before the first connection was opened."""
    seconds: float
    """The time until the last answer was complete."""
    outcomes: Counter[str]
    """The answers counted by their verdict, or by their status where there is none."""

    @property
    def per_second(self) -> float:
        return self.outcomes.total() / self.seconds

    def all(self, outcome: str) -> "Answers":
        """Raise Failure unless every answer had this outcome."""
        if set(self.outcomes) != {outcome}:
            raise Failure(f"Every answer should be {outcome}, but they are {dict(self.outcomes)}.")
        return self


def post(path: str, headers: Mapping[str, str], body: bytes) -> bytes:
    headers = {"host": "localhost", "content-length": str(len(body)), **headers}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"POST {path} HTTP/1.1\r\n{head}\r\n".encode() + body


def _is_whole(answer: bytes) -> bool:
    head, gap, body = answer.partition(b"\r\n\r\n")
    if not gap:
        return False
    length = _LENGTH.search(head)
    return len(body) >= int(length[1]) if length else answer.endswith(b"\r\n0\r\n\r\n")


def _outcome(answer: bytes) -> str:
    verdict = _VERDICT.search(answer)
    return (verdict[1] if verdict else answer.split(maxsplit=2)[1]).decode()


def stream(port: int, requests: Sequence[bytes], connections: int = CONNECTIONS) -> Answers:
    """Send requests over connections that stay open, each waiting for its previous answer."""
    unsent, answers = iter(requests), list[bytes]()
    so_far: dict[socket.socket, bytes] = {}
    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        began = time.perf_counter()
        for _ in requests[:connections]:
            peer = stack.enter_context(socket.socket())
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            peer.connect(("127.0.0.1", port))
            selector.register(peer, selectors.EVENT_READ, peer)
            so_far[peer] = b""
        for peer in so_far:
            peer.sendall(next(unsent))
        while len(answers) < len(requests):
            if not (ready := selector.select(PATIENCE_SECONDS)):
                raise Failure(f"No answer came for {PATIENCE_SECONDS} s.")
            for key, _events in ready:
                peer = key.data
                if not (more := peer.recv(65536)):
                    raise Failure("The server closed a connection before it had answered.")
                so_far[peer] += more
                if _is_whole(so_far[peer]):
                    answers.append(so_far[peer])
                    so_far[peer] = b""
                    if request := next(unsent, None):
                        peer.sendall(request)
                    else:
                        selector.unregister(peer)
        seconds = time.perf_counter() - began
    return Answers(began, seconds, Counter(map(_outcome, answers)))


def burst(port: int, requests: Sequence[bytes]) -> Answers:
    """Send each request on a new connection, all at once."""
    return stream(port, requests, len(requests))
