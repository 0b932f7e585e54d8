"""Serves a stand-in for Stripe Checkout, which opens sessions and tells whether they are paid."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from bench import stripe
from bench.stripe import Purchase


class Checkout(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, seconds: float) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seconds = seconds
        """How long each answer takes."""
        self.sessions: dict[str, tuple[Purchase, str]] = {}
        """Each session's purchase and `success_url`, by its id."""
        self.paid: set[str] = set()

    def pay(self, page_url: str) -> tuple[Purchase, str]:
        """Pay on a session's page, and return its purchase and where the buyer goes next."""
        session_id = page_url.rpartition("/")[2]
        self.paid.add(session_id)
        return self.sessions[session_id]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1
    server: Checkout

    def do_POST(self) -> None:
        form = dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode()))
        amount = form.get("line_items[0][price_data][unit_amount]")
        if self.path != "/v1/checkout/sessions" or amount != str(stripe.CENTS):
            return self._answer(400, {})
        session_id = stripe.new_id("cs_test")
        purchase = Purchase(form["metadata[order_id]"], session_id, form["customer_email"])
        self.server.sessions[session_id] = purchase, form["success_url"]
        url = f"https://checkout.example.com/c/pay/{session_id}"
        return self._answer(200, {"id": session_id, "url": url})

    def do_GET(self) -> None:
        name = urlsplit(self.path).path.rpartition("/")[2]
        if name in ("refunds", "disputes"):
            self._answer(200, {"data": [], "has_more": False})
        elif name in self.server.paid:
            self._answer(200, stripe.paid_session(self.server.sessions[name][0]))
        elif name in self.server.sessions:
            self._answer(200, {"id": name, "status": "open", "payment_status": "unpaid"})
        else:
            self._answer(404, {})

    def _answer(self, status: int, content: dict[str, Any]) -> None:
        time.sleep(self.server.seconds)
        is_ours = self.headers["authorization"] == f"Bearer {stripe.API_KEY}"
        body = json.dumps(content if is_ours else {}).encode()
        self.send_response_only(status if is_ours else 401)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def stand_in(seconds: float = 0) -> Iterator[Checkout]:
    with Checkout(seconds) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
