"""Gives a storefront's turns to buyers with an order, then to those under way, then to newcomers.

Newcomers are served by the time on their tickets. Only the first of them wait in the server. The
others get the waiting page, which comes back with the ticket. Those who are here never wait for
one who is not, so people who leave hold nobody up.
"""

from dataclasses import dataclass
from wsgiref.types import WSGIEnvironment

from flask import Flask

from blueprints.pages import busy
from blueprints.serving.answers import add_headers
from blueprints.serving.lanes import Storefront
from blueprints.serving.places import Places
from blueprints.serving.shares import NoTurn, Rank, Shares
from blueprints.serving.tickets import Ticket, Tickets


@dataclass(frozen=True)
class LineLimits:
    short: int = 16
    """While fewer newcomers wait in this process, any other joins them, and Redis is not asked."""
    near: int = 200
    """The places that wait in the server: these, or as many as were let in during the last 5 s."""


class WaitingLine:
    def __init__(self, app: Flask, lane: Shares, limits: LineLimits) -> None:
        self._lane, self._short = lane, limits.short
        self._tickets = Tickets(app)
        self._places = Places(app.config["SETTINGS"].redis_url, limits.near)

    async def take(self, environ: WSGIEnvironment, shop: Storefront) -> tuple[Rank, Ticket | None]:
        """Wait for a turn, or raise NoTurn. Return its rank, and the ticket to pass to `leave`."""
        if self._lane.has_room(shop) and not self._tickets.is_in(environ):
            await self._lane.take(shop)
            return Rank.USUAL, None
        rank, ticket = self._tickets.rank_and_ticket(environ, shop.host)
        if rank is not Rank.NEWCOMER:
            await self._lane.take(shop, rank)
            return rank, None

        is_counted, ticket = ticket is not None, ticket or Ticket.new()
        place = None
        if self._lane.waiting(shop, rank) >= self._short:
            is_counted, place = True, await self._places.find(shop.host, ticket)
        if place is None or place.is_near:
            try:
                await self._lane.take(shop, rank, ticket.arrived_at)
            except NoTurn:
                place = await self._places.find(shop.host, ticket)
            else:
                let_in = ticket._replace(is_let_in=True)
                add_headers(environ, self._tickets.cookie(let_in, shop.host))
                return rank, ticket if is_counted else None
        environ[busy.IN_LINE] = place.number, place.pause_seconds
        # A crowd's idle connections would use up those that webhooks and other shops need.
        add_headers(environ, [*self._tickets.cookie(ticket, shop.host), ("Connection", "close")])
        raise NoTurn(is_own_doing=False)

    async def leave(self, host: str, ticket: Ticket) -> None:
        """Stop counting a ticket whose holder has been served."""
        await self._places.leave(host, ticket)
