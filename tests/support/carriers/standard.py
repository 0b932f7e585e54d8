"""A `standard` sender of SMS."""

from typing import ClassVar

import standardwebhooks

from tests.support import signing
from tests.support.carriers.base import E164, CarrierStandIn, Sent
from tests.support.shop import unique


class StandardCarrier(CarrierStandIn):
    provider = "standard"
    REFUSALS: ClassVar = {
        "reject": (422, {"error": "This message cannot be sent."}),
        "busy": (429, {"error": "Too many requests."}),
        "credit": (402, {"error": "No credit."}),
        "credentials": (401, {"error": "Wrong signature."}),
        "error": (500, {"error": "Something went wrong."}),
    }

    @property
    def settings(self):
        return {"secret": signing.STANDARD_SECRET, "send_url": f"{self.url}/send"}

    def answer(self, request, body):
        try:
            webhook = standardwebhooks.Webhook(signing.STANDARD_SECRET)
            document = webhook.verify(body, dict(request.headers))
        except standardwebhooks.WebhookVerificationError:
            return self.REFUSALS["credentials"]
        data = document["data"]
        if not (
            (request.command, request.path, document["type"]) == ("POST", "/send", "sms.send")
            and request.headers["Content-Type"] == "application/json"
            and data.keys() == {"reference", "from", "to", "text"}
            and all(isinstance(value, str) and value for value in data.values())
            and E164.fullmatch(data["to"])
        ):
            return 400, {"error": "This is no `sms.send`."}
        sent = Sent(data["reference"], data["from"], data["to"], data["text"], f"out-{unique()}")
        return self.take(sent, (200, {"message_id": sent.message_id}))

    def receipt(self, sent, status):
        data = {"message_id": sent.message_id, "reference": sent.reference, "status": status}
        return signing.standard(f"{sent.message_id}-{status}", {"type": "sms.status", "data": data})

    def inbound(self, sender, to, text):
        data = {"message_id": f"in-{unique()}", "from": sender, "to": to, "text": text}
        return signing.standard(data["message_id"], {"type": "sms.received", "data": data})
