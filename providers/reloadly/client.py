"""Calls one of Reloadly's two services, with an access token of its own."""

import json
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal

from pydantic import BaseModel, Field, SecretStr, model_validator

from providers.adapter import Call, CallFailed, NotReached, Reply, Shape, parsed, unexplained
from providers.fields import Text
from providers.reloadly.products import CamelCase
from providers.supplier_api import Count

Service = Literal["giftcards", "topups"]

_tokens: dict[tuple[str, str, str, SecretStr], str] = {}
"""Cached access tokens. One is used until it is refused."""


class _Grant(BaseModel):
    access_token: Annotated[str, Field(pattern=r"^[!-~]+$")]


class Error(CamelCase):
    message: Text
    error_code: Text = ""


class Page(CamelCase, Generic[Shape]):
    content: list[Shape]
    last: bool | None = None
    total_pages: Count = 0

    @model_validator(mode="before")
    @classmethod
    def _bare_list(cls, document: Any) -> Any:
        return {"content": document, "last": True} if isinstance(document, list) else document

    def ends_at(self, number: int) -> bool:
        return not self.content or (number >= self.total_pages if self.last is None else self.last)


def failure(reply: Reply) -> CallFailed:
    """Return the error for a reply that is not what was asked for."""
    error = parsed(reply, Error)
    code = f" ({error.error_code[:100]})" if error and error.error_code else ""
    return CallFailed(unexplained(reply) + code)


@dataclass(frozen=True)
class Client:
    service: Service
    sandbox: bool
    stand_in: str | None
    client_id: str
    client_secret: SecretStr
    call: Call

    @property
    def _audience(self) -> str:
        return f"https://{self.service}{'-sandbox' if self.sandbox else ''}.reloadly.com"

    def get(self, path: str, shape: type[Shape]) -> Shape:
        """Return the answer to a GET as the model `shape`. Raises CallFailed."""
        reply = self.send("GET", path)
        if reply.status == 200 and (found := parsed(reply, shape)):
            return found
        raise failure(reply)

    def send(self, method: str, path: str, document: object = None, version: int = 1) -> Reply:
        """Make a request, and once more with a new token if ours is refused.

        That is safe for an order too, since a request that got a 401 did nothing.
        """
        body = json.dumps(document).encode() if document else b""

        def with_token(token: str) -> Reply:
            headers = {
                "Authorization": f"Bearer {token}",
                "Accept": f"application/com.reloadly.{self.service}-v{version}+json",
                "Content-Type": "application/json",
            }
            return self.call(method, (self.stand_in or self._audience) + path, headers, body)

        account = (self.stand_in or "", self._audience, self.client_id, self.client_secret)
        if (token := _tokens.get(account)) and (reply := with_token(token)).status != 401:
            return reply
        token = _tokens[account] = self.new_token()
        return with_token(token)

    def new_token(self) -> str:
        """Ask for an access token. Raises NotReached, since no order has been sent."""
        request = {
            "client_id": self.client_id,
            "client_secret": self.client_secret.get_secret_value(),
            "grant_type": "client_credentials",
            "audience": self._audience,
        }
        url = f"{self.stand_in or 'https://auth.reloadly.com'}/oauth/token"
        headers = {"Content-Type": "application/json", "Accept": "application/json"}
        try:
            reply = self.call("POST", url, headers, json.dumps(request).encode())
        except CallFailed as error:
            raise NotReached(str(error)) from None
        if reply.status == 200 and (grant := parsed(reply, _Grant)):
            return grant.access_token
        raise NotReached(f"it gave no access token: {failure(reply)}")
