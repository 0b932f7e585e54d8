"""What every API call shares: the key, the tenant's scope, validation, and the one commit.

A view declares what it takes by its parameters: `body` and `query` (pydantic models), `event_id`
(made of the `Idempotency-Key`), and the path's own. The OpenAPI file is read from the same hints.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints

from flask import Blueprint, Response, request
from pydantic import BaseModel
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import BadRequest, NotFound, Unauthorized

from blueprints.bodies import read_body
from models import Tenant, db
from providers.fields import read_json, storable
from services.validation import validated
from tenants import directory
from tenants.scope import tenant_scope

blueprint = Blueprint("api", __name__, url_prefix="/api/v1")

View = TypeVar("View", bound=Callable[..., BaseModel | Response])


@dataclass(frozen=True)
class Operation:
    method: str
    rule: str
    status: int
    refusals: tuple[int, ...]
    max_mib: int
    view: Callable[..., BaseModel | Response]
    hints: dict[str, Any]

    def __call__(self, **path: str) -> Response:
        with tenant_scope(_authenticate()):
            result = self.view(**self._arguments(path))
            if isinstance(result, BaseModel):
                body = result.model_dump_json()
                result = Response(body, self.status, mimetype="application/json")
            db.session.commit()
        result.headers["Cache-Control"] = "no-store"
        return result

    def _arguments(self, path: dict[str, str]) -> dict[str, Any]:
        if any(value != storable(value) for value in path.values()):
            raise NotFound
        arguments: dict[str, Any] = dict(path)
        if "query" in self.hints:
            arguments["query"] = validated(self.hints["query"], request.args.to_dict())
        if "body" in self.hints:
            arguments["body"] = validated(self.hints["body"], _json_body(self.max_mib))
        if "event_id" in self.hints:
            arguments["event_id"] = f"api:tenant:{_idempotency_key()}"
        return arguments


OPERATIONS: list[Operation] = []


def operation(
    method: str, rule: str, *, status: int = 200, refusals: tuple[int, ...] = (), max_mib: int = 1
) -> Callable[[View], View]:
    def register(view: View) -> View:
        declared = Operation(method, rule, status, refusals, max_mib, view, get_type_hints(view))
        OPERATIONS.append(declared)
        blueprint.add_url_rule(
            rule, view.__name__, declared.__call__, methods=[method], strict_slashes=False
        )
        return view

    return register


def _authenticate() -> Tenant:
    scheme, _, api_key = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer" and (tenant := directory.by_api_key(api_key.strip())):
        return tenant
    raise Unauthorized(
        "Send a valid API key as `Authorization: Bearer <api key>`.",
        www_authenticate=WWWAuthenticate("Bearer"),
    )


def _json_body(max_mib: int) -> Any:
    try:
        return read_json(read_body(max_mib) or b"{}")
    except ValueError as error:
        raise BadRequest(f"The body is not valid JSON: {error}") from None


def _idempotency_key() -> str:
    key = request.headers.get("Idempotency-Key", "")
    if not (0 < len(key) <= 255 and key.isascii() and key.isprintable()):
        raise BadRequest(
            "This call needs an Idempotency-Key header of 1 to 255 ASCII characters, "
            "the same on every repeat of it."
        )
    return key
