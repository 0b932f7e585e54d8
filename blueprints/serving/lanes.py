"""Sorts a request into its lane and party, by its path and headers and without the database."""

from collections.abc import Hashable
from typing import NamedTuple
from wsgiref.types import WSGIEnvironment

from blueprints.serving.shares import Limits, Shares
from tenants.directory import hash_token


class LaneLimits(NamedTuple):
    """The limits of each lane in one web process. No lane can take another's threads."""

    hooks: Limits = Limits(
        in_all=128, for_a_tenant=64, for_a_party=48, waiting=1000, standstill_seconds=6
    )
    api_and_pages: Limits = Limits(in_all=48, for_a_tenant=6, for_a_party=4, waiting=256)
    """A tenant has fewer turns than the process has database connections for these."""
    light: Limits = Limits(in_all=16, for_a_tenant=16, for_a_party=4, waiting=2048)
    """The lane for monitoring, static files, and the busy and waiting pages."""

    @property
    def threads(self) -> int:
        return self.hooks.in_all + self.api_and_pages.in_all + self.light.in_all


class Storefront(NamedTuple):
    """The party of a shop's visitors at one host."""

    host: str


class Lanes:
    def __init__(self, limits: LaneLimits) -> None:
        self.hooks = Shares(limits.hooks)
        self.api_and_pages = Shares(limits.api_and_pages)
        self.light = Shares(limits.light)

    def lane_and_party(self, environ: WSGIEnvironment) -> tuple[Shares, Hashable]:
        """Return the request's lane, and its party in that lane."""
        first, *rest = environ["PATH_INFO"].removeprefix("/").split("/", 3)
        if first == "hooks":
            return self.hooks, tuple(rest[:2])
        if first in ("healthz", "readyz", "metrics"):
            return self.light, first
        if first in ("api", "2010-04-01"):
            api_key = environ.get("HTTP_AUTHORIZATION", "").partition(" ")[2].strip()
            return self.api_and_pages, hash_token(api_key)
        host = host_of(environ)
        if first == "static":
            return self.light, (host, first)
        if first in ("console", "operator", "brand.css"):  # The console needs the shop's colours.
            return self.api_and_pages, (host, first)
        return self.api_and_pages, Storefront(host)


def host_of(environ: WSGIEnvironment) -> str:
    return str(environ.get("HTTP_HOST", "")).lower().rsplit(":", 1)[0].rstrip(".")
