"""Records that the response to this request shows an order's codes."""

from collections.abc import Sequence

from flask import request

from services.connections import buyer_details
from services.orders import code_views


def record_view(order_ids: Sequence[str], way: code_views.Way) -> None:
    """Record a view of these orders' codes, unless this is a HEAD request, which shows none."""
    if request.method != "HEAD":
        ip = buyer_details.ip_address(request.remote_addr)
        code_views.record(order_ids, way, ip, request.user_agent.string)
