"""A HubSpot account on loopback. Paths, required fields and scopes follow its OpenAPI files."""

import itertools
import json
import re
import threading
from collections import defaultdict
from urllib.parse import unquote

from tests.support.stand_ins import StandIn

TOKEN = "sample-service-key"
SCOPES = {
    "contacts": ("crm.objects.contacts.write", "crm.schemas.contacts.write"),
    "deals": ("crm.objects.deals.write", "crm.schemas.deals.write"),
    "tickets": ("crm.objects.tickets.write", "crm.schemas.tickets.write"),
}
GROUPS = {kind: f"{kind[:-1]}information" for kind in SCOPES}
BUILT_IN = {
    "contacts": "email phone firstname lastname",
    "deals": "dealname description amount deal_currency_code closedate pipeline dealstage",
    "tickets": "subject content hs_pipeline hs_pipeline_stage",
}
PIPELINE_FIELDS = {
    "deals": ("pipeline", "dealstage"),
    "tickets": ("hs_pipeline", "hs_pipeline_stage"),
}


class Fault(Exception):
    def __init__(self, status, category, message, **more):
        self.status = status
        self.document = {"status": "error", "category": category, "message": message} | more


def invalid(message):
    return Fault(400, "VALIDATION_ERROR", message)


def pipeline(id, label, order, fact, stages):
    listed = [
        {"id": stage, "label": stage, "displayOrder": place, "metadata": {fact: value}}
        for place, (stage, value) in enumerate(stages.items())
    ]
    return {"id": id, "label": label, "displayOrder": order, "stages": listed[::-1]}


class HubSpotStandIn(StandIn):
    def __init__(self):
        super().__init__()
        self.token, self.currencies = TOKEN, {"PLN"}
        self.scopes = set(itertools.chain(*SCOPES.values()))
        self.properties = {
            kind: {name: {"name": name, "hasUniqueValue": False} for name in names.split()}
            for kind, names in BUILT_IN.items()
        }
        sales = {"scheduled": "0.2", "sent": "0.9", "closedwon": "1.0", "closedlost": "0.0"}
        support = {"1": "OPEN", "2": "OPEN", "4": "CLOSED"}
        self.pipelines = {
            "deals": [
                pipeline("77", "Web shop", 1, "probability", {"71": "0.5", "72": "1", "73": "0"}),
                pipeline("default", "Sales Pipeline", 0, "probability", sales),
            ],
            "tickets": [pipeline("0", "Support Pipeline", 0, "ticketState", support)],
        }
        self.records = {kind: {} for kind in SCOPES}
        self.history = defaultdict(list)
        """By kind: the properties of each upsert, as they were applied."""
        self.links = set()
        self.before = lambda method, path, document: None
        """May wait, or return an answer to give in the place of the real one."""
        self.loses_answers = False
        self._ids, self._lock = itertools.count(101), threading.Lock()

    def attach(self, shop, **settings):
        settings = {"token": TOKEN, "base_url": self.url} | settings
        return shop.post("/destinations", kind="hubspot", settings=settings)["id"]

    def grant(self, *scopes):
        """As when a key is made. HubSpot no longer offers the scope `tickets`."""
        if retired := set(scopes) - set(itertools.chain(*SCOPES.values())):
            raise invalid(f"These scopes are no longer available: {sorted(retired)}")
        self.scopes = set(scopes)

    def all(self, kind):
        with self._lock:
            return [dict(record) for record in self.records[kind].values()]

    def add(self, kind, **properties):
        record_id = str(next(self._ids))
        self.records[kind][record_id] = properties
        return record_id

    def answer(self, request, body):
        document = json.loads(body) if body else None
        if instead := self.before(request.command, request.path, document):
            return instead
        try:
            if request.headers["Authorization"] != f"Bearer {self.token}":
                raise Fault(401, "INVALID_AUTHENTICATION", "Authentication credentials not found.")
            if body and request.headers["Content-Type"] != "application/json":
                return 415, {}
            with self._lock:
                answer = self._route(f"{request.command} {request.path}", document)
        except Fault as fault:
            return fault.status, fault.document
        return None if self.loses_answers and "upsert" in request.path else answer

    def _route(self, line, document):
        kind = "(contacts|deals|tickets)"
        for method, api, path, serve in (
            ("GET", "properties", rf"{kind}/(\w+)", self._read_property),
            ("POST", "properties", kind, self._make_property),
            ("GET", "pipelines", "(deals|tickets)", self._list_pipelines),
            ("POST", "objects", f"{kind}/batch/upsert", self._upsert),
            ("PATCH", "objects", rf"{kind}/(\d+)", self._update),
            ("PATCH", "objects", rf"{kind}/([\w.%~-]+)\?idProperty=(\w+)", self._update_by),
            ("PUT", "objects", rf"{kind}/(\d+)/associations/default/{kind}/(\d+)", self._link),
            ("DELETE", "objects", rf"{kind}/(\d+)/associations/{kind}/(\d+)", self._unlink),
        ):
            if found := re.fullmatch(f"{method} /crm/{api}/2026-0[39]/{path}", line):
                self._demand(SCOPES[found[1]][(method, api) == ("POST", "properties")])
                return serve(*found.groups(), *([document] if method in ("POST", "PATCH") else []))
        raise Fault(404, "OBJECT_NOT_FOUND", "resource not found")

    def _demand(self, scope):
        if scope not in self.scopes:
            needed = {"requiredGranularScopes": ["some.other.scope", scope]}
            errors = [{"message": "One of these scopes is required.", "context": needed}]
            raise Fault(403, "MISSING_SCOPES", "A scope has not been granted.", errors=errors)

    def _read_property(self, kind, name):
        if name not in self.properties[kind]:
            raise Fault(404, "OBJECT_NOT_FOUND", "Unable to find property")
        return 200, self.properties[kind][name]

    def _make_property(self, kind, document):
        if missing := {"name", "label", "type", "fieldType", "groupName"} - set(document):
            raise invalid(f"Some of the required fields were not set: {missing}")
        if document["groupName"] != GROUPS[kind] or not re.fullmatch("[a-z_]+", document["name"]):
            raise invalid("The group does not exist, or the name is not valid.")
        if document["name"] in self.properties[kind]:
            raise Fault(409, "OBJECT_ALREADY_EXISTS", "A property of that name already exists.")
        self.properties[kind][document["name"]] = document
        return 201, document

    def _list_pipelines(self, kind):
        return 200, {"results": self.pipelines[kind]}

    def _upsert(self, kind, document):
        if not 0 < len(document["inputs"]) <= 100:
            raise invalid("A batch has 1 to 100 inputs.")
        results = []
        for entry in document["inputs"]:
            key = entry["idProperty"]
            if not self.properties[kind].get(key, {}).get("hasUniqueValue"):
                raise invalid(f"Unable to perform update/upsert by non-unique property {key}")
            known = self._holder(kind, key, entry["id"])
            self._check(kind, known, entry["properties"])
            record_id = known or self.add(kind, **{key: entry["id"]})
            self.records[kind][record_id] |= entry["properties"]
            self.history[kind].append(entry["properties"])
            results.append({"id": record_id, "new": not known, "properties": entry["properties"]})
        return 200, {"status": "COMPLETE", "results": results}

    def _update(self, kind, record_id, document):
        self._find(kind, record_id)
        self._check(kind, record_id, document["properties"])
        self.records[kind][record_id] |= document["properties"]
        return 200, {"id": record_id, "properties": self.records[kind][record_id]}

    def _update_by(self, kind, value, key, document):
        return self._update(kind, self._holder(kind, key, unquote(value)), document)

    def _unlink(self, kind, record_id, other, other_id):
        self.links.discard((kind, record_id, other, other_id))
        return 204, {}

    def _link(self, kind, record_id, other, other_id):
        self._find(kind, record_id), self._find(other, other_id)
        self.links.add((kind, record_id, other, other_id))
        return 200, {"status": "COMPLETE", "results": [{"from": {"id": record_id}}]}

    def _find(self, kind, record_id):
        if record_id not in self.records[kind]:
            raise Fault(404, "OBJECT_NOT_FOUND", "resource not found")

    def _holder(self, kind, name, value):
        return next(
            (id for id, record in self.records[kind].items() if record.get(name) == value), None
        )

    def _check(self, kind, record_id, properties):
        for name, value in properties.items():
            if name not in self.properties[kind]:
                raise invalid(f'Property values were not valid: Property "{name}" does not exist')
            if not isinstance(value, str) or len(value.encode("utf-16-le")) > 2 * 65_536:
                raise invalid(f"Property values were not valid: {name}")
            is_unique = name == "email" or self.properties[kind][name]["hasUniqueValue"]
            if is_unique and (holder := self._holder(kind, name, value)) not in (None, record_id):
                if record_id is None:
                    raise Fault(409, "CONFLICT", f"Contact already exists. Existing ID: {holder}")
                raise invalid(f"Cannot set {name} on {record_id}. {holder} already has that value.")
        if (currency := properties.get("deal_currency_code")) not in {None, *self.currencies}:
            raise invalid(f'"{currency}" is not a part of the current effective currency codes')
        if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", properties.get("amount", "0")):
            raise invalid("Property values were not valid: amount")
        if kind in PIPELINE_FIELDS:
            stages = {
                (candidate["id"], of["id"])
                for candidate in self.pipelines[kind]
                for of in candidate["stages"]
            }
            if tuple(properties.get(name) for name in PIPELINE_FIELDS[kind]) not in stages:
                raise invalid("That is not a valid stage of the pipeline.")
