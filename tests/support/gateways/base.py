"""What the stand-ins of all payment providers share: their books, and the controls for tests."""

import ipaddress
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from html import escape

import requests

from tests.support.shop import unique
from tests.support.stand_ins import StandIn

BUYER = {"name": "Ayşe Örnek", "phone": "0555 000 00 00", "address": "Örnek Sk. 1, İstanbul"}
FORM = "application/x-www-form-urlencoded"
PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Stand-in</title>
<link rel="icon" href="data:,"><h1>{title}</h1>
<form method="post" target="{target}">
<button name="do" value="pay">Pay now</button> <button name="do" value="decline">Decline</button>
</form>"""


def is_ip(text):
    try:
        return not ipaddress.ip_address(text).is_unspecified
    except ValueError:
        return False


@dataclass
class Refund:
    amount: int
    """In the provider's minor units."""
    reference: str | None = None
    """The shop's id of it."""
    status: str = "done"
    """Or `pending`, or `failed`."""
    id: str = field(default_factory=unique)
    created: int = field(default_factory=lambda: int(time.time()))


@dataclass
class Payment:
    status: str = "open"
    """Or `paid`, or `declined`."""
    refunds: list[Refund] = field(default_factory=list)

    @property
    def refunded(self):
        return sum(refund.amount for refund in self.refunds if refund.status != "failed")


class Gateway(StandIn):
    """A bill is the provider's record of a checkout. Tests steer a stand-in with its methods and:

    `is_down`      every call gets a 5xx
    `notifies`     if False, notifications wait in `unsent` until `send_unsent()`
    `next_refund`  what becomes of the next call for a refund:
        "lost"        the line drops, and nothing is refunded
        "unanswered"  it is refunded, and the line drops
        "refused"     the provider says no
        "pending"     it is taken on, and waits for `finish_refund` or `fail_refund`

    A refund's notification is sent before its call is answered, which is the harder order.
    """

    currency, buyer = "PLN", None
    has_pending_refunds = True
    wrong_settings = None
    """Changes to `settings` with which the provider accepts no call."""

    def __init__(self):
        super().__init__()
        self.bills, self.pages, self.unsent = [], {}, []
        self.is_down, self.notifies, self.next_refund = False, True, None
        self.takes_the_buyer_back = True
        self.closed = []
        """The transaction ids of the bills whose page the shop has closed."""
        self._payments, self._refunding = defaultdict(Payment), threading.RLock()

    def attach(self, shop, name=None, **changes):
        settings = self.settings | {"base_url": self.url} | changes
        self.hook_url = shop.connect(name or self.provider, self.provider, **settings)["url"]

    def order(self, shop, name=None, **changes):
        """Places an order by the API, and returns the provider's record of it."""
        order_id = shop.place(pay_with=name or self.provider, buyer=self.buyer, **changes)
        return self.bills[-1] | {"ours": order_id}

    def payment(self, bill):
        return self._payments[self.transaction_id(bill)]

    def refunds(self, bill):
        return self.payment(bill).refunds

    def pay(self, bill, notify=True):
        self.payment(bill).status = "paid"
        self.tell(self.payment_notifications(bill), notify)

    def decline(self, bill, notify=True):
        self.payment(bill).status = "declined"
        self.tell(self.payment_notifications(bill), notify)

    def refund_in_dashboard(self, bill, amount, notify=True):
        self.refunds(bill).append(Refund(self.minor_units(bill, amount)))
        self.tell(self.refund_notifications(bill, self.refunds(bill)[-1]), notify)

    def finish_refund(self, bill, notify=True, status="done"):
        """The newest one."""
        self.refunds(bill)[-1].status = status
        self.tell(self.refund_notifications(bill, self.refunds(bill)[-1]), notify)

    def fail_refund(self, bill, notify=True):
        self.finish_refund(bill, notify, "failed")

    def tell(self, notifications, notify=True):
        if not (notify and self.notifies):
            self.unsent += notifications
            return
        for signed in notifications:
            self.send(signed)

    def send(self, signed):
        answer = requests.post(self.hook_url, timeout=60, **signed)
        assert answer.status_code == 200, answer.text
        return answer

    def send_unsent(self):
        """Returns their verdicts."""
        late, self.unsent = self.unsent, []
        return [self.send(signed).headers["Webhook-Verdict"] for signed in late]

    # What each provider says in its own way

    def transaction_id(self, bill):
        raise NotImplementedError

    def total(self, bill):
        """In minor units."""
        raise NotImplementedError

    def minor_units(self, bill, amount):
        return int(Decimal(amount) * 100)

    def payment_notifications(self, bill):
        """The signed notifications of its present state."""
        raise NotImplementedError

    def refund_notifications(self, bill, refund):
        return []

    def return_url(self, bill, is_paid):
        """Where the pay page sends the buyer."""
        raise NotImplementedError

    # For the providers' own use

    def close_page(self, bill):
        self.closed.append(self.transaction_id(bill))

    def bill_of(self, transaction_id):
        return next(
            (bill for bill in self.bills if self.transaction_id(bill) == transaction_id), None
        )

    def take_refund(self, bill, amount, reference, accept, refuse):
        """The call's answer: `accept(refund)`, `refuse(why)`, or None to hang up."""
        with self._refunding:
            fate, self.next_refund = self.next_refund, None
            payment = self.payment(bill)
            if fate == "lost":
                return None
            if fate == "refused":
                return refuse("no_funds")
            if payment.status != "paid":
                return refuse("unpaid")
            if not 0 < amount <= self.total(bill) - payment.refunded:
                return refuse("too_much")
            assert fate != "pending" or self.has_pending_refunds
            refund = Refund(amount, reference, "pending" if fate == "pending" else "done")
            payment.refunds.append(refund)
            answer, news = accept(refund), self.refund_notifications(bill, refund)
        self.tell(news)
        return None if fate == "unanswered" else answer

    def finish(self, bill, is_paid):
        (self.pay if is_paid else self.decline)(bill)
        return self.return_url(bill, is_paid)

    def respond(self, request, body):
        if (bill := self.pages.get(request.path)) is None:
            return super().respond(request, body)
        page, status = PAGE.format(title=escape(self.provider), target=self.target), 200
        if self.transaction_id(bill) in self.closed:
            page, status = (
                "<!doctype html><link rel=icon href=data:,><h1>This page has expired",
                200,
            )
        elif request.command == "POST":
            back = self.finish(bill, body == b"do=pay")
            page, status = "", 303 if self.takes_the_buyer_back else 204
        request.send_response(status)
        if status == 303:
            request.send_header("Location", back)
        request.send_header("Content-Type", "text/html")
        request.send_header("Content-Length", str(len(page)))
        request.end_headers()
        return request.wfile.write(page.encode())

    @property
    def target(self):
        return "_top" if self.takes_the_buyer_back else "_self"
