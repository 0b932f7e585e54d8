"""A client that stops in the middle holds nothing that others need, and is dropped."""

import re
import select
import socket
from pathlib import Path

import pytest
import requests

from cli.running.web import HTTP_LIMITS
from tests.support.deployment.crowds import (
    connections,
    head,
    one_web_process,
    served_by,
    until_closed,
    worker_of,
)
from tests.support.installation import is_ready
from tests.support.shop import ANNA, verdict
from tests.support.visitors import stranger
from tests.support.waiting import eventually
from tests.support.watching import log_lines

MIB = 2**20


@pytest.fixture(scope="module")
def impatient(installation):
    with one_web_process(installation, sender=2, reader=2) as server:
        yield server


def serves_everyone(shop):
    return (
        verdict(shop.hook(shop.success("tx-1", email=ANNA))) == (200, "accepted")
        and is_ready(shop.installation.url)
        and shop.request("GET", "/products").status_code == 200
        and stranger(shop).get("/").status == 200
    )


def test_400_stalled_clients_of_paidonce_up_stop_nobody_and_are_dropped(shop, installation):
    host = f"{shop.slug}.localhost"
    paths = [f"/hooks/{shop.slug}/pay", "/api/v1/orders", "/checkout", "/readyz"]
    halves = [head("POST", path, Host=host, Content_Length=100) + b"x" * 50 for path in paths]
    chunked = head("POST", paths[0], Host=host, Transfer_Encoding="chunked") + b"1\r\nx\r\n"
    sent = [halves[0]] * 400 + [*halves[1:], chunked, b"GET / HTTP/1.1\r\nHo"] * 20

    with connections(installation, sent) as stalled:
        assert serves_everyone(shop)
        ended = select.poll()
        for connection in stalled:
            ended.register(connection, select.POLLIN)
        assert ended.poll(0) == []

        answers = [until_closed(connection)[:12] for connection in stalled]

    assert answers == [b"HTTP/1.1 408"] * 400 + ([b"HTTP/1.1 408"] * 4 + [b""]) * 20
    assert 0 < len(log_lines(installation, event="a body did not arrive")) <= 40


def test_large_halves_take_bounded_room_and_give_way_to_a_sender_that_moves(shop, installation):
    half = head("POST", "/console/stock/import", Host="x", Content_Length=40 * MIB) + bytes(
        20 * MIB
    )
    with one_web_process(installation, sender=120) as server:
        worker = worker_of(server)
        before = worker.memory_info().rss
        with connections(server, [half] * 20) as stalled:
            assert until_closed(stalled[0]).startswith(b"HTTP/1.1 408")
            codes = [f"CODE-{number:0200}" for number in range(6000)]

            assert served_by(server, shop).add_codes(*codes)["added"] == 6000

            assert len([file for file in worker.open_files() if "(deleted)" in file.path]) <= 8
            assert worker.memory_info().rss - before < 100 * MIB


def test_a_sender_that_drips_is_dropped(shop, impatient):
    request = head("POST", f"/hooks/{shop.slug}/pay", Host="x", Content_Length=MIB)
    with connections(impatient, [request]) as [dripping]:

        def is_answered():
            is_readable = select.select([dripping], [], [], 0.1)[0]
            return is_readable or not dripping.send(b"x")

        eventually(is_answered)
        assert dripping.recv(12) == b"HTTP/1.1 408"


def test_a_chunked_body_that_is_torn_is_no_notification(shop, installation):
    request = head("POST", f"/hooks/{shop.slug}/pay", Host="x", Transfer_Encoding="chunked")
    with connections(installation, [request + b"2\r\n{}\r\n"]) as [torn]:
        torn.shutdown(socket.SHUT_WR)
        assert b" 401 " not in until_closed(torn)

    assert shop.hook({"data": iter([b"[", b"]"])}).status_code == 401
    assert shop.sql("SELECT body FROM attempts WHERE {mine}") == [(b"[]",)]


@pytest.mark.parametrize(
    ("target", "header", "status"),
    [
        (b"/", b"User-Agent: Tarayici \xfd\xff", 200),
        (b"/", "Cookie: city=Łódź".encode(), 200),
        (b"/api/v1/products", b"Authorization: Bearer \xff", 401),
        (b"/%ff%00", b"Accept: */*", 404),
        ("/?q=ş".encode(), b"Accept: */*", 200),
        (b"/", b"Content-Length: 000", 200),
    ],
)
def test_odd_bytes_in_a_head_get_an_ordinary_answer(shop, installation, target, header, status):
    host = f"Host: {shop.slug}.localhost".encode()
    lines = [b"GET " + target + b" HTTP/1.1", host, header, b"Connection: close", b"", b""]

    with connections(installation, [b"\r\n".join(lines)]) as [connection]:
        assert until_closed(connection)[:12] == b"HTTP/1.1 %d" % status


def test_the_proxy_gives_up_an_idle_connection_before_the_web_server_does():
    caddyfile = Path(__file__).parents[2].joinpath("deploy", "Caddyfile").read_text()

    [seconds] = re.findall(r"keepalive (\d+)s", caddyfile)

    assert int(seconds) * 1000 < HTTP_LIMITS.header_read_timeout


def large_answer(shop):
    """The request for one of 8 MiB, which no buffer on the way can hold."""
    for _ in range(6):
        shop.hook({"data": b"x" * MIB})
    key = f"Bearer {shop.api_key}"
    return head("GET", "/api/v1/attempts", Host="x", Authorization=key, Connection="close")


def connected(server):
    found = worker_of(server).net_connections()
    return [tcp for tcp in found if tcp.laddr.port == server.port and tcp.raddr]


def test_stalled_readers_hold_no_turn_and_are_dropped(shop, impatient):
    shop = served_by(impatient, shop)
    many_small = head("GET", "/static/vendor/htmx.min.js", Host="x") * 400

    with connections(impatient, [large_answer(shop)] * 6 + [many_small]) as readers:
        for reader in readers:
            assert reader.recv(12) == b"HTTP/1.1 200"
        assert serves_everyone(shop)

        eventually(lambda: not connected(impatient))

    assert len(shop.all("/attempts")) == 7


_FAILING_EXPORT = """
from services.tables import exports

def half(table):
    yield from [bytes(100_000)] * 10
    raise RuntimeError("planted fault")

exports.plain_csv = half
"""


def test_a_download_that_fails_midway_does_not_look_whole(shop, installation):
    with one_web_process(installation, planted=_FAILING_EXPORT) as server:
        with pytest.raises(requests.exceptions.ChunkedEncodingError):
            served_by(server, shop).request("GET", "/ledger.csv")

        assert log_lines(installation, event="a download failed")
