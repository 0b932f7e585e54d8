"""Noting that this request is being answered with codes."""

from collections.abc import Sequence

from flask import request

from services import buyer_details, showings


def note(order_ids: Sequence[str], way: showings.Way) -> None:
    if request.method != "HEAD":
        ip = buyer_details.ip_address(request.remote_addr)
        showings.record(order_ids, way, ip, request.user_agent.string)
