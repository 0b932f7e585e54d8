"""A `standard` supplier."""

from decimal import Decimal
from typing import ClassVar

import standardwebhooks

from tests.support import signing
from tests.support.shop import unique
from tests.support.suppliers.base import Purchase, SupplierStandIn

_DATA = {
    "supply.order": {"reference", "sku", "quantity", "fields", "max_cost"},
    "supply.find": {"reference"},
    "supply.catalogue": {"cursor"},
    "supply.check": {"sku", "fields"},
}


class StandardSupplier(SupplierStandIn):
    """It sells any SKU. `products` and `players` are None where it has no catalogue or check."""

    provider = "standard"
    CODE_SKU, DIRECT_SKU = "w-card", "w-gems"
    wrong_settings: ClassVar = {"secret": signing.OTHER_SECRET}

    def __init__(self):
        super().__init__()
        self.products = [
            {"sku": sku, "name": name, "cost": str(self.cost), "available": True}
            for sku, name in [(self.CODE_SKU, "Sample card"), (self.DIRECT_SKU, "Sample gems")]
        ]
        self.page_size = 1000
        self.players = {self.FIELDS["player_id"]: "Sample Player"}

    @property
    def settings(self):
        return {"secret": signing.STANDARD_SECRET, "supply_url": f"{self.url}/supply"}

    def answer(self, request, body):
        try:
            webhook = standardwebhooks.Webhook(signing.STANDARD_SECRET)
            document = webhook.verify(body, dict(request.headers))
        except standardwebhooks.WebhookVerificationError:
            return 401, {"error": "Wrong signature."}
        if not (
            (request.command, request.path) == ("POST", "/supply")
            and request.headers["Content-Type"] == "application/json"
            and document.keys() == {"type", "data"}
            and document["data"].keys() == _DATA.get(document["type"])
        ):
            return 400, {"error": "This is no request to a supplier."}
        return getattr(self, f"_{document['type'].removeprefix('supply.')}")(**document["data"])

    def refusal(self, reason):
        return 200, {"status": "refused", "reason": reason}

    def notice(self, purchase):
        data = {"reference": purchase.reference}
        return signing.standard(unique(), {"type": "supply.updated", "data": data})

    def _order(self, reference, sku, quantity, fields, max_cost):
        too_dear = self.cost * quantity > Decimal(max_cost)
        purchase = Purchase(reference, sku, quantity, fields)
        return self.take(purchase, self._result, "cost" if too_dear else None)

    def _find(self, reference):
        return self.look_up(self.by_reference(reference), self._result)

    def _result(self, purchase):
        if purchase is None or purchase.status == "pending":
            return 200, {"status": "pending" if purchase else "not_found"}
        if purchase.status == "failed":
            return self.refusal("other")
        codes = [{"code": code, "serial": f"SN-{code[-6:]}"} for code in purchase.codes]
        result = {"status": "delivered", "cost": str(purchase.cost)}
        return 200, result | ({"codes": codes} if codes else {})

    def _catalogue(self, cursor):
        if self.products is None:
            return 404, {}
        start = int(cursor or 0)
        end = start + self.page_size
        page = {"products": self.products[start:end], "balance": str(self.balance)}
        return 200, page | {"next": str(end) if end < len(self.products) else None}

    def _check(self, sku, fields):
        if self.players is None:
            return 404, {}
        name = self.players.get(fields.get("player_id"))
        return 200, {"valid": name is not None, "name": name}
