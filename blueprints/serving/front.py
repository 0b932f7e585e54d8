"""Receives a request's whole body, waits for its turn, and only then runs it on a thread.

This is the RSGI application that Granian runs. All waiting that is not our own work happens in the
event loop. So a stalled sender or a queued request costs one connection, and nothing that others
need.
"""

import asyncio
import sys
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from wsgiref.types import WSGIEnvironment

from flask import Flask
from granian.rsgi import HTTPProtocol, Scope
from werkzeug.exceptions import HTTPException

from blueprints import hooks, problems
from blueprints.api.operations import OPERATIONS
from blueprints.bodies import MIB
from blueprints.pages import busy, visitors
from blueprints.pages.areas import PAGES
from blueprints.serving import sockets
from blueprints.serving.answers import READER_SECONDS, Answer
from blueprints.serving.lanes import LaneLimits, Lanes, Storefront, host_of
from blueprints.serving.shares import NoTurn, Rank, Shares
from blueprints.serving.uploads import Body, Uploads
from blueprints.serving.waiting_line import LineLimits, WaitingLine
from services.common import request_turns, sparse_log

_WITHOUT_PREFIX = {"content-type": "CONTENT_TYPE", "content-length": "CONTENT_LENGTH"}


class Front:
    def __init__(
        self,
        app: Flask,
        uploads: Uploads | None = None,
        reader_seconds: float = READER_SECONDS,
        limits: LaneLimits | None = None,
        line_limits: LineLimits | None = None,
    ) -> None:
        limits = limits or LaneLimits()
        self._app, self._reader_seconds = app, reader_seconds
        self._uploads = uploads or Uploads()
        self._lanes = Lanes(limits)
        self._line = WaitingLine(app, self._lanes.api_and_pages, line_limits or LineLimits())
        visitors.read_signing_key(app)  # A crowd's cookies are read before any page is served.
        self._room = request_turns.WaitingRoom()
        self._threads = ThreadPoolExecutor(limits.threads + request_turns.SEATS)
        self._max_mib = {name: page.max_mib for name, page in PAGES.items()} | {
            f"api.{operation.view.__name__}": operation.max_mib for operation in OPERATIONS
        }

    def __rsgi_init__(self, loop: asyncio.AbstractEventLoop) -> None:
        def set_reader_timeout() -> None:
            if not sockets.drop_stalled_readers(self._reader_seconds):
                loop.call_later(0.05, set_reader_timeout)

        loop.call_soon(set_reader_timeout)

    async def __call__(self, scope: Scope, protocol: HTTPProtocol) -> None:
        environ = _environ(scope)
        lane, party = self._lanes.lane_and_party(environ)
        body = Body(party)
        try:
            await self._receive(protocol, environ, body)
            environ["wsgi.input"] = body.file
            await self._serve(protocol, environ, lane, party)
        except HTTPException as error:
            sparse_log.write("warning", "a body did not arrive", reason=error.description)
            _refuse(protocol, error.code or 400, error.description or "")
        finally:
            self._uploads.discard(body)

    async def _receive(self, protocol: HTTPProtocol, environ: WSGIEnvironment, body: Body) -> None:
        """Receive the body. One that is too large stays unread, for the application to refuse."""
        if environ.pop("HTTP_TRANSFER_ENCODING", None):
            await self._uploads.receive(protocol, body, None, self._most_bytes(environ))
            environ["CONTENT_LENGTH"] = str(body.size)
        elif length := environ.get("CONTENT_LENGTH"):
            size = int(length.partition(",")[0].lstrip("0") or 0)  # Granian has checked it.
            environ["CONTENT_LENGTH"] = str(size)
            if size and (size <= MIB or size <= self._most_bytes(environ)):
                await self._uploads.receive(protocol, body, size, size)

    def _most_bytes(self, environ: WSGIEnvironment) -> int:
        with suppress(HTTPException):
            routes = self._app.url_map.bind("")
            endpoint, _ = routes.match(environ["PATH_INFO"], environ["REQUEST_METHOD"])
            return self._max_mib.get(endpoint, hooks.most_mib(environ["PATH_INFO"])) * MIB
        return MIB

    async def _serve(
        self, protocol: HTTPProtocol, environ: WSGIEnvironment, lane: Shares, party: Hashable
    ) -> None:
        """Wait for a turn and answer the request, or say that the server is busy."""
        rank, ticket = Rank.USUAL, None
        try:
            if isinstance(party, Storefront):
                rank, ticket = await self._line.take(environ, party)
            else:
                await lane.take(party)
        except NoTurn as refusal:
            return await self._turn_away(protocol, environ, lane, party, refusal)
        await self._answer(protocol, environ, lane, party, rank)
        if ticket:
            await self._line.leave(host_of(environ), ticket)
        return None

    async def _turn_away(
        self,
        protocol: HTTPProtocol,
        environ: WSGIEnvironment,
        lane: Shares,
        party: Hashable,
        refusal: NoTurn,
    ) -> None:
        """Give a person the busy page or the waiting page, and a program its error."""
        status = 429 if refusal.is_own_doing and isinstance(party, bytes) else 503
        if busy.IN_LINE in environ:
            sparse_log.write("info", "a visitor waits in line", tenant=lane.tenant_of(party))
        else:
            sparse_log.write("warning", "a request found no turn", tenant=lane.tenant_of(party))
        if lane is self._lanes.hooks:
            self._app.extensions["gate_counts"].count("503", False, 0)
        if not busy.is_for_a_person(environ["PATH_INFO"]):
            return _refuse(protocol, status, problems.BUSY[status])
        lane, party, environ[busy.TURNED_AWAY] = self._lanes.light, (host_of(environ), "busy"), True
        try:
            await lane.take(party)
        except NoTurn:
            return _refuse(protocol, status, problems.BUSY[status])
        return await self._answer(protocol, environ, lane, party, Rank.USUAL)

    async def _answer(
        self,
        protocol: HTTPProtocol,
        environ: WSGIEnvironment,
        lane: Shares,
        party: Hashable,
        rank: Rank,
    ) -> None:
        """Answer a request that has its turn, and release that."""
        try:
            if lane is self._lanes.hooks:
                if response := await hooks.answer_if_ordinary(self._app, environ):
                    protocol.response_bytes(*response)
                    return
                environ["wsgi.input"].seek(0)
            loop = asyncio.get_running_loop()
            turn = self._turn(loop, lane, party, rank)
            await loop.run_in_executor(self._threads, self._run, protocol, environ, turn)
        finally:
            lane.give_up(party, rank)

    def _turn(
        self, loop: asyncio.AbstractEventLoop, lane: Shares, party: Hashable, rank: Rank
    ) -> request_turns.Turn:
        def assign_tenant(tenant: str) -> None:
            if lane.tenant_of(party) != tenant:
                loop.call_soon_threadsafe(lane.assign, party, tenant)

        def soon(change: Callable[[Hashable, Rank], None]) -> None:
            loop.call_soon_threadsafe(change, party, rank)

        return request_turns.Turn(
            self._room, partial(soon, lane.give_up), partial(soon, lane.take_back), assign_tenant
        )

    def _run(
        self, protocol: HTTPProtocol, environ: WSGIEnvironment, turn: request_turns.Turn
    ) -> None:
        request_turns.current.set(turn)
        Answer(protocol, self._reader_seconds).give(self._app.wsgi_app, environ)


def _refuse(protocol: HTTPProtocol, status: int, detail: str) -> None:
    response = problems.problem(status, detail)
    if status in problems.BUSY:
        response.headers["Retry-After"] = "2"
    protocol.response_bytes(*hooks.sendable(response))


def _environ(scope: Scope) -> WSGIEnvironment:
    server, _, server_port = scope.server.rpartition(":")
    client, _, client_port = scope.client.rpartition(":")
    client = client.strip("[]")
    environ: WSGIEnvironment = {
        "REQUEST_METHOD": scope.method,
        "SCRIPT_NAME": "",
        "PATH_INFO": scope.path.encode().decode("latin-1"),
        "QUERY_STRING": scope.query_string.encode().decode("latin-1"),
        "SERVER_PROTOCOL": f"HTTP/{scope.http_version}",
        "SERVER_NAME": server.strip("[]"),
        "SERVER_PORT": server_port,
        "REMOTE_ADDR": client,
        "paidonce.peer": (client, int(client_port)),
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": scope.scheme,
        "wsgi.errors": sys.stderr,
        "wsgi.multithread": True,
        "wsgi.multiprocess": True,
        "wsgi.run_once": False,
    }
    for header, value in scope.headers.items():
        if "_" in header:  # It could pass for a header that our proxy sets.
            continue
        name = _WITHOUT_PREFIX.get(header) or "HTTP_" + header.upper().replace("-", "_")
        if name in environ:
            value = environ[name] + (";" if header == "cookie" else ",") + value
        environ[name] = value
    if "HTTP_HOST" not in environ:
        environ["HTTP_HOST"] = scope.authority or ""
    return environ
