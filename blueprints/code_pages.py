"""Noting that this request is being answered with codes."""

from collections.abc import Sequence

from flask import request

from services.connections import buyer_details
from services.orders import code_views


def note(order_ids: Sequence[str], way: code_views.Way) -> None:
    if request.method != "HEAD":
        ip = buyer_details.ip_address(request.remote_addr)
        code_views.record(order_ids, way, ip, request.user_agent.string)
