"""Tells a TLS proxy whether to fetch a host's certificate, for Caddy's on-demand `ask`."""

from flask import Response, request

from blueprints.pages.answers import unknown_host, with_security_headers
from blueprints.pages.areas import operator, request_host
from providers.fields import storable
from tenants import hosts


@operator.blueprint.get("/known-host")
def known_host() -> Response:
    """Answer 200 if this installation serves the domain.

    It is not declared as a page: it needs no operator, and a proxy on this machine asks by its
    loopback address.
    """
    if not (hosts.is_base(request_host()) or hosts.is_this_machine(request_host())):
        return unknown_host()
    host = storable(request.args.get("domain", "")).lower().removesuffix(".")
    if host != hosts.base_host() and hosts.tenant_at(host) is None:
        return unknown_host()
    return with_security_headers(Response("This host is served here.\n", mimetype="text/plain"))
