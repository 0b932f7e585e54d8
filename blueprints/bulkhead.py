"""Keeps some of the web server's threads free for hooks, however slow everything else is."""

import threading
from collections.abc import Iterable
from contextlib import closing
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.wsgi import ClosingIterator

from blueprints.problems import problem

THREADS = 160
"""For each web process. They are started as they are needed."""
THREADS_KEPT_FOR_HOOKS = 32

_ALWAYS_ADMITTED = ("/hooks/", "/healthz", "/readyz", "/metrics")


class Bulkhead:
    def __init__(self, app: WSGIApplication, room: int = THREADS - THREADS_KEPT_FOR_HOOKS) -> None:
        self._app = app
        self._room = threading.BoundedSemaphore(room)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["PATH_INFO"].startswith(_ALWAYS_ADMITTED):
            # Their answers are short, and the server sends a list in one piece.
            with closing(ClosingIterator(self._app(environ, start_response))) as answer:
                return list(answer)
        # Refused rather than queued: a request that waits holds a thread too.
        if not self._room.acquire(blocking=False):
            return problem(503, "The server is busy. Try again shortly.")(environ, start_response)
        try:
            return ClosingIterator(self._app(environ, start_response), self._room.release)
        except BaseException:
            self._room.release()
            raise
