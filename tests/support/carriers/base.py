"""What the stand-ins of all carriers share."""

import re
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import ClassVar
from urllib.parse import parse_qsl, urlsplit

import smsutil

from tests.support.shop import OUR_NUMBER, THEIR_NUMBER
from tests.support.stand_ins import StandIn

E164 = re.compile(r"\+[1-9][0-9]{6,14}")
TEST_NUMBERS = [
    *(f"+1{area}55501{last:02}" for area in (202, *range(303, 323)) for last in range(100)),
    *(f"+48{start}{last:03}" for start in (500100, 500900, 600100) for last in range(401)),
    *("+905000000001", "+905320000001", "+15055550143", "+447700900123"),
]
"""Those that tests write to. A test shop's real connection sends to no others."""


def list_test_numbers(shop, numbers, connection="sms"):
    """List them directly, since they may be more than an owner can."""
    shop.sql(
        """
        INSERT INTO routes (tenant_id, connection, test_numbers) VALUES (%s, %s, %s)
        ON CONFLICT (tenant_id, connection) DO UPDATE SET test_numbers = excluded.test_numbers
        """,
        *(shop.id, connection, numbers),
    )


@dataclass
class Sent:
    reference: str
    sender: str
    to: str
    text: str
    message_id: str
    callback: str | None = None
    """Where its receipts go, if the send named an address."""
    status: str = "queued"
    """In the provider's words."""


@dataclass
class Received:
    sender: str
    to: str
    text: str
    message_id: str
    at: datetime = field(default_factory=lambda: datetime.now(UTC))


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


def parts_of(text):
    return len(smsutil.split(text).parts) if text else 1


def smart_encoded(text):
    """As an account with smart encoding would change it."""
    return text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


class CarrierStandIn(StandIn):
    """`behaviour` lists how to answer the next sends. After those, `otherwise` does.

    An answer is a name in `REFUSALS`, "accept", "hang_up" (accept, and say nothing), a number (429
    with that `Retry-After`), or a function, which gets the `Sent` before it is accepted.
    """

    provider: str
    REFUSALS: ClassVar[dict]
    OURS, THEIRS, PREFIX = OUR_NUMBER, THEIR_NUMBER, "+1"
    REPORTS = ("sent", "delivered", "undelivered", "failed")

    def __init__(self):
        super().__init__()
        self.sent = []
        self.behaviour = []
        self.otherwise = "accept"
        self.hook_url = None
        self._methods = []
        self._lock = threading.Lock()

    @property
    def calls(self):
        return len(self.paths)

    @property
    def sends(self):
        """The calls that were no queries."""
        return self._methods.count("POST")

    def respond(self, request, body):
        self._methods.append(request.command)
        super().respond(request, body)

    def attach(self, shop, name="sms", **changes):
        connection = shop.connect(name, self.provider, **self.settings | changes)
        self.hook_url = connection["url"]
        list_test_numbers(shop, TEST_NUMBERS, name)
        return connection

    def take(self, sent, acceptance):
        with self._lock:
            step = self.behaviour.pop(0) if self.behaviour else self.otherwise
        if isinstance(step, int):
            return *self.REFUSALS["busy"], ("Retry-After", str(step))
        if not callable(step) and step not in ("accept", "hang_up"):
            return self.REFUSALS[step]
        self.sent.append(sent)
        if callable(step):
            step(sent)
        return None if step == "hang_up" else acceptance


class QueriedCarrier(CarrierStandIn):
    """It can be asked for what `receipt` and `inbound` told, even if their requests were lost.

    `query_answers` lists answers that replace the next ones to queries.
    """

    LARGEST_PAGE = 3
    """Far below the real one's, so that a few messages need several pages."""
    AUTHORIZATION: str

    def __init__(self):
        super().__init__()
        self.received = []
        self.query_answers = []

    def answer(self, request, body):
        if request.headers["Authorization"] != self.AUTHORIZATION:
            return self.REFUSALS["credentials"]
        path = urlsplit(request.path).path
        if request.command == "POST":
            return self.create(path, request.headers, body)
        if self.query_answers:
            return self.query_answers.pop(0)
        return self.look_up(path, query_of(request.path))

    def find(self, message_id):
        return next(
            (message for message in self.sent + self.received if message.message_id == message_id),
            None,
        )

    def is_since(self, received, since):
        return received.at >= datetime.fromisoformat(since)

    def is_before(self, received, end):
        return end is None or not self.is_since(received, end)

    def to_callback(self, sent, signed):
        address, _, query = sent.callback.partition("?")
        assert address == self.hook_url
        return signed | {"params": query}


class UnsignedCarrier(QueriedCarrier):
    """It proves itself only by calling the whole address that it was given."""

    sends = 0

    def request_to(self, url, **request):
        assert url.rpartition("/")[0] == self.hook_url.rpartition("/")[0]
        return {"token": url.rpartition("/")[2], "headers": {}, "data": b""} | request

    def receipt(self, sent, status):
        return self.receipts([(sent, status)])
