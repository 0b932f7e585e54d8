import time

from tests.support import signing
from tests.support.shop import unique, verdict


class Purchase:
    """An order with its Checkout Session, and the events that Stripe would send for it."""

    def __init__(self, shop, stripe_api, connection="stripe"):
        self.shop = shop
        self.order_id = shop.place(pay_with=connection)
        self.session = stripe_api.sessions[-1]
        self.intent = stripe_api.transaction_id(self.session)
        self.money = {"amount": self.session["amount_total"], "currency": self.session["currency"]}

    def event(self, type, live=False, **changes):
        ours = self.money | {"metadata": self.session["metadata"]}
        stripe_object = {
            "checkout": self.session | {"payment_intent": self.intent, "payment_status": "paid"},
            "payment_intent": ours | {"id": self.intent, "amount_received": ours["amount"]},
            "charge": ours | {"id": "ch_1", "payment_intent": self.intent, "captured": True},
            "refund": self.money | {"payment_intent": self.intent, "status": "succeeded"},
        }[type.partition(".")[0]]
        envelope = {"id": f"evt_{unique()}", "created": int(time.time()), "livemode": live}
        return envelope | {"type": type, "data": {"object": stripe_object | changes}}

    def send(self, event, connection="stripe"):
        return verdict(self.shop.hook(signing.by_stripe(event), connection))

    def tell(self, type, **changes):
        event = self.event(type, **changes)
        assert self.send(event) == (200, "accepted")
        return self.shop.settled(f"stripe:{event['id']}")

    @property
    def outcome(self):
        order = self.shop.order(self.order_id)
        return order["status"], len(order["codes"])
