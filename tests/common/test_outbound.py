"""Every address here is this machine's loopback, where the test's own server listens."""

import socket
import ssl
import time

import pytest
import trustme

from app import create_app
from providers.adapter import CallFailed
from services.common import open_sockets, outbound
from settings import Settings
from tests.support.shop import Shop
from tests.support.stand_ins import StandIn
from tests.support.waiting import eventually

LOOPBACK_SPELLINGS = [
    "127.0.0.1",
    "localhost",
    "127.1",
    "2130706433",
    "0x7f.1",
    "[::ffff:127.0.0.1]",
]


def call(url, allow_private_urls=True):
    with create_app(Settings(allow_private_urls=allow_private_urls)).app_context():
        return outbound.call("POST", url, {}, b"{}")


@pytest.mark.parametrize("host", LOOPBACK_SPELLINGS)
def test_a_private_address_is_not_called_however_it_is_spelt(host):
    with StandIn() as server:
        with pytest.raises(CallFailed, match="private or loopback"):
            call(f"http://{host}:{server.port}/", allow_private_urls=False)
        assert server.paths == []


def test_a_tenant_cannot_point_anything_at_a_private_address(own_installation, crm, stripe_api):
    own_installation.up(PAIDONCE_ALLOW_PRIVATE_URLS="1")
    shop = Shop(own_installation)
    destination = crm.attach(shop)
    stripe_api.attach(shop)
    own_installation.stop()
    own_installation.up()

    for host in LOOPBACK_SPELLINGS:
        url = f"http://{host}:{crm.port}"
        stripe = {"api_key": "k", "secret": "s", "base_url": url}
        for path, body, field in [
            ("/destinations", {"kind": "webhook", "settings": {"url": url}}, "url"),
            ("/connections", {"name": "x", "provider": "stripe", "settings": stripe}, "base_url"),
            ("/connections/pay/rotate", {"settings": {"send_url": url}}, "send_url"),
        ]:
            [fault] = shop.request("POST", path, json=body).json()["errors"]
            assert (fault["field"], "private" in fault["message"]) == (f"settings.{field}", True)

    # Addresses that were stored before are stopped when they are called.
    assert "private" in shop.try_order(pay_with="stripe").json()["detail"]
    shop.settled(shop.buy("tx-1"))
    assert "private" in eventually(
        lambda: shop.all(f"/destinations/{destination}/writes")[0]["last_error"]
    )
    assert crm.paths == stripe_api.paths == []


def test_a_redirect_is_not_followed():
    class Redirecting(StandIn):
        def respond(self, request, body):
            request.send_response(307)
            request.send_header("Location", f"{self.url}/elsewhere")
            request.end_headers()

    with Redirecting() as server:
        assert (call(f"{server.url}/a?b=c#d").status, server.paths) == (307, ["/a?b=c"])


def test_a_server_that_drips_is_cut_off_at_the_deadline(monkeypatch):
    class Dripping(StandIn):
        def respond(self, request, body):
            request.wfile.write(b"HTTP/1.1 200 ")
            for _ in range(100):
                request.wfile.write(b"O")
                time.sleep(0.05)
            request.wfile.write(b"\r\n\r\n")

    monkeypatch.setattr(outbound, "DEADLINE_SECONDS", 0.3)
    with Dripping() as server, pytest.raises(CallFailed, match="did not answer within"):
        call(server.url)


def test_calls_under_one_deadline_share_it(monkeypatch):
    with StandIn() as server, create_app(Settings(allow_private_urls=True)).app_context():
        monkeypatch.setattr(outbound, "DEADLINE_SECONDS", -1)
        spent = outbound.under_one_deadline()
        monkeypatch.setattr(outbound, "DEADLINE_SECONDS", 10)

        assert call(server.url).status == 200
        with pytest.raises(CallFailed, match="did not answer within"):
            spent("POST", server.url, {}, b"")


def test_only_the_start_of_a_huge_answer_is_read():
    class Talkative(StandIn):
        def answer(self, request, body):
            return 200, "x" * 5_000_000

    with Talkative() as server:
        assert len(call(server.url).body) == outbound.MAX_REPLY_BYTES


def test_only_pay_pages_share_a_connection_and_only_while_it_is_sound(monkeypatch):
    class Staying(StandIn):
        def answer(self, request, body):
            request.protocol_version, request.close_connection = "HTTP/1.1", False
            connections.append(request.connection)
            return 200, b"x" * int(body)

    def is_shared(call, size=1):
        assert call("POST", server.url, {}, b"%d" % size).status == 200
        return connections[-1] in connections[:-1]

    connections = []
    monkeypatch.setattr(open_sockets, "IDLE_SECONDS", 60)
    with Staying() as server, create_app(Settings(allow_private_urls=True)).app_context():
        assert [is_shared(outbound.for_a_pay_page()) for _ in range(3)] == [False, True, True]
        assert is_shared(outbound.for_a_pay_page(), 2 * outbound.MAX_REPLY_BYTES)
        assert not is_shared(outbound.for_a_pay_page())  # The last answer was not read to its end.
        connections[-1].shutdown(socket.SHUT_RDWR)
        assert not is_shared(outbound.for_a_pay_page())
        assert [is_shared(outbound.under_one_deadline()) for _ in range(2)] == [False, False]

        monkeypatch.setattr(open_sockets, "IDLE_SECONDS", 0)
        assert is_shared(outbound.for_a_pay_page())
        eventually(lambda: all(connection.fileno() < 0 for connection in connections))


def test_only_a_kept_connection_that_is_closed_unanswered_is_tried_again(monkeypatch):
    class AnswersOnce(StandIn):
        def answer(self, request, body):
            is_answered = body == b"well" and request.connection not in connections
            request.protocol_version, request.close_connection = "HTTP/1.1", not is_answered
            connections.append(request.connection)
            return (200, {}) if is_answered else None

    def requests_for(call, body):
        before = len(connections)
        try:
            status = call("POST", server.url, {}, body).status
        except CallFailed:
            status = None
        return status, len(connections) - before

    connections = []
    monkeypatch.setattr(open_sockets, "IDLE_SECONDS", 60)
    with AnswersOnce() as server, create_app(Settings(allow_private_urls=True)).app_context():
        assert requests_for(outbound.for_a_pay_page(), b"well") == (200, 1)
        assert requests_for(outbound.for_a_pay_page(), b"well") == (200, 2)
        assert requests_for(outbound.under_one_deadline(), b"badly") == (None, 1)
        assert requests_for(outbound.for_a_pay_page(), b"badly") == (None, 2)
        assert requests_for(outbound.for_a_pay_page(), b"badly") == (None, 1)


def test_tls_checks_the_authority_and_the_name(monkeypatch):
    authority = trustme.CA()
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("localhost").configure_cert(tls)

    with StandIn(tls) as server, authority.cert_pem.tempfile() as trusted:
        with pytest.raises(CallFailed, match="SSLCertVerificationError"):
            call(f"https://localhost:{server.port}")
        monkeypatch.setenv("SSL_CERT_FILE", trusted)
        monkeypatch.setattr(outbound, "_tls_context", outbound._tls_context.__wrapped__)
        assert call(f"https://localhost:{server.port}").status == 200
        with pytest.raises(CallFailed, match="SSLCertVerificationError"):
            call(f"https://127.0.0.1:{server.port}")
