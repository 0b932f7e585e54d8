"""A request whose sender hangs up in mid-body has no effect, even if its first part is valid."""

import socket
from urllib.parse import urlencode, urlsplit

from tests.support.shop import ANNA
from tests.support.visitors import staff


def hang_up_early(shop, url, headers, body, missing):
    """The status of the answer."""
    parts = urlsplit(url)
    sent = headers | {"Host": parts.netloc, "Content-Length": len(body)}
    head = "".join(f"{name}: {value}\r\n" for name, value in sent.items())
    with socket.create_connection(("127.0.0.1", shop.installation.port)) as connection:
        connection.sendall(f"POST {parts.path} HTTP/1.1\r\n{head}\r\n".encode() + body[:-missing])
        connection.shutdown(socket.SHUT_WR)
        return int(connection.recv(1000).split()[1])


def test_a_torn_notification_is_no_bad_signature(shop):
    signed = shop.success("tx-1", key="evt-1", sku="card", email=ANNA)
    url = f"{shop.installation.url}/hooks/{shop.slug}/pay"

    assert hang_up_early(shop, url, signed["headers"], signed["data"], missing=10) == 400

    assert shop.hook(signed).ok
    assert [attempt["verdict"] for attempt in shop.all("/attempts")] == ["accepted"]


def test_a_torn_form_posts_no_shorter_amount(shop):
    page = staff(shop, "finance").get("/console/customers").submit("Add", email=ANNA)
    url, fields = page.filled("Adjust", amount=None, reason="Goodwill")
    headers = {
        "Content-Type": "application/x-www-form-urlencoded",
        "Cookie": "; ".join(map("=".join, page.visitor.cookies.items())),
    }
    body = urlencode(fields | {"amount": "100"}).encode()

    status = hang_up_early(shop, url, headers, body, missing=2)

    assert (status, shop.ledger()) == (400, [])
