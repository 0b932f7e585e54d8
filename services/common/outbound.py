"""Makes HTTP calls to addresses that tenants chose, never to a private one or past a deadline."""

import http.client
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from functools import cache, partial

from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError
from urllib3.util import create_urllib3_context, parse_url

from providers.adapter import Call, CallFailed, NotReached, Reply
from providers.sandbox import wholesaler
from providers.whatsapp import sandbox as whatsapp_sandbox
from services.common import private_addresses, request_turns, restore_hold
from services.common.job_queue import current_job_queue
from services.common.open_sockets import OpenSockets
from settings import current_settings
from tenants.scope import current_tenant

CONNECT_SECONDS = 4
DEADLINE_SECONDS = 10
LEASE = timedelta(seconds=DEADLINE_SECONDS + 5)
"""How long others leave work alone for which a call may be under way."""
FILE_SECONDS = 45
FILE_LEASE = timedelta(seconds=FILE_SECONDS + 5)
MAX_REPLY_BYTES = 256 * 1024
MAX_SUPPLIER_REPLY_BYTES = 16 * 1024 * 1024
"""A page of a catalogue is far longer than any other answer."""

_HANG_UPS = (ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError)

_sockets = OpenSockets()


class _HungUp(CallFailed):
    """The server closed a kept connection before its answer had begun."""


@cache
def _tls_context() -> ssl.SSLContext:
    """Return the one context of all calls, since loading the authorities costs more than a call."""
    context = create_urllib3_context()
    context.load_default_certs()
    return context


def _connect(url: str) -> HTTPConnection:
    parts, host = parse_url(url), private_addresses.host_of(url)
    port = parts.port or (443 if parts.scheme == "https" else 80)
    address = (
        private_addresses.host_of(current_settings().base_url)
        if private_addresses.is_own_dealer_api(url)
        else private_addresses.vetted_address(host, port)
    )
    connection = (
        HTTPSConnection(
            address, port, timeout=CONNECT_SECONDS, server_hostname=host, ssl_context=_tls_context()
        )
        if parts.scheme == "https"
        else HTTPConnection(address, port, timeout=CONNECT_SECONDS)
    )
    try:
        connection.connect()
    except (OSError, HTTPError) as error:
        connection.close()
        raise NotReached(f"{host} could not be reached ({type(error).__name__})") from None
    connection.timeout = DEADLINE_SECONDS
    return connection


def under_one_deadline(max_bytes: int = MAX_REPLY_BYTES) -> Call:
    """Return a `call` whose requests share one deadline, so that they all end within one LEASE."""
    return partial(call, deadline=time.monotonic() + DEADLINE_SECONDS, max_bytes=max_bytes)


def for_a_pay_page() -> Call:
    """Return a `call` with one deadline, whose connections are kept for the next buyers.

    A server may close a kept connection just as it is used. The request is then sent again on a new
    one, though it may have arrived. That is harmless for a page that nobody has seen, but not for
    an SMS, a refund or a purchase.
    """
    return partial(call, deadline=time.monotonic() + DEADLINE_SECONDS, keep_open=True)


def for_a_file(max_bytes: int = MAX_REPLY_BYTES) -> Call:
    """Return a `call` with the time to move a large file. Its requests end within a FILE_LEASE."""
    return partial(call, deadline=time.monotonic() + FILE_SECONDS, max_bytes=max_bytes)


def for_supplier(seconds: float | None = None) -> Call:
    """Return a `call` for one step at a supplier: with one deadline, and room for long replies."""
    deadline = time.monotonic() + (seconds or DEADLINE_SECONDS)
    return partial(call, deadline=deadline, max_bytes=MAX_SUPPLIER_REPLY_BYTES)


def sandbox_wholesaler() -> wholesaler.SandboxWholesaler:
    """Return the account that the tenant in scope has at the sandbox's wholesaler."""
    return wholesaler.SandboxWholesaler(current_job_queue().redis, current_tenant().slug)


def call(
    method: str,
    url: str,
    headers: Mapping[str, str],
    body: bytes,
    deadline: float | None = None,
    max_bytes: int = MAX_REPLY_BYTES,
    keep_open: bool = False,
) -> Reply:
    """Make one HTTP request, without redirects. Raises CallFailed.

    It is never sent twice, except with `keep_open`: see `for_a_pay_page`.
    """
    if restore_hold.restored_to():
        raise NotReached(restore_hold.refusal_message())
    if url.startswith(wholesaler.URL):
        return sandbox_wholesaler().answer(url, body)
    if url.startswith(f"{whatsapp_sandbox.URL}/") and not current_tenant().live:
        return whatsapp_sandbox.answer(url, body)
    parts = parse_url(url)
    deadline = deadline or time.monotonic() + DEADLINE_SECONDS
    with request_turns.waiting_for(parts.netloc or "") as has_a_seat:
        if not has_a_seat:
            raise NotReached(f"{parts.host} has too many of our calls under way")
        origin = parts.scheme, parts.netloc

        def send(connection: HTTPConnection, on_hang_up: type[CallFailed] = CallFailed) -> Reply:
            try:
                reply = _exchange(
                    connection, method, url, headers, body, deadline, max_bytes, on_hang_up
                )
            except BaseException:
                connection.close()
                raise
            if keep_open and not (reply.is_cut or connection.is_closed):
                _sockets.keep(origin, connection)
            else:
                connection.close()
            return reply

        if keep_open and (kept := _sockets.take(origin)):
            with suppress(_HungUp):
                return send(kept, _HungUp)
        return send(_connect(url))


def _exchange(
    connection: HTTPConnection,
    method: str,
    url: str,
    headers: Mapping[str, str],
    body: bytes,
    deadline: float,
    max_bytes: int,
    on_hang_up: type[CallFailed],
) -> Reply:
    parts = parse_url(url)
    sent_headers = {"Host": parts.netloc or "", "User-Agent": "Webhooks/1.0", **headers}
    try:
        with _sockets.until(deadline, connection.sock):
            connection.request(method, parts.request_uri, body, sent_headers, preload_content=False)
            with connection.getresponse() as response:
                reply_headers = {name.lower(): value for name, value in response.headers.items()}
                content = response.read(max_bytes)
        if time.monotonic() >= deadline:
            raise TimeoutError  # Our hanging up looks like the end of the answer.
        return Reply(response.status, content, reply_headers, len(content) >= max_bytes)
    except (OSError, HTTPError, http.client.HTTPException) as error:
        if time.monotonic() >= deadline:
            raise CallFailed(f"{parts.host} did not answer within {DEADLINE_SECONDS} s") from None
        failure = on_hang_up if isinstance(error, _HANG_UPS) else CallFailed
        raise failure(f"{parts.host} could not be reached ({type(error).__name__})") from None
