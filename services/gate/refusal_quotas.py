"""Chooses the allowance under which a refused request is stored.

While a connection has a wrong secret, its real webhooks are refused, and they are kept to be
checked again. Junk must not use up that room. No signature can tell the two apart yet, so what is
plainly no webhook shares one small allowance, and the rest has one for each sender's network.
"""

import hashlib
import ipaddress

from providers.adapter import Adapter, HookRequest
from providers.hook_token import TOKEN_HASH

LARGEST_READ_BYTES = 64 * 1024
"""The largest body that a stranger can make us parse."""


def lot_for(adapter: Adapter, request: HookRequest, sender: str) -> str | None:
    """Return the lot (the allowance) of a request that no secret verifies, or None for junk."""
    signatures = [name for name in adapter.headers if "signature" in name or name == TOKEN_HASH]
    if signatures and not any(name in request.headers for name in signatures):
        return None
    if len(request.body) > LARGEST_READ_BYTES:
        return _lot(sender) if signatures else None
    try:
        adapter.read(request)
    except Exception:  # An adapter may rely on what only a signed request is sure to have.
        return None
    return _lot(sender)


def _lot(sender: str) -> str:
    """Return the lot of a sender's network: one of 256, so its name says nothing of a person."""
    try:
        address = ipaddress.ip_address(sender)
    except ValueError:
        return "00"
    if isinstance(address, ipaddress.IPv6Address) and address.ipv4_mapped:
        address = address.ipv4_mapped
    network = address.packed[: 3 if address.version == 4 else 6]
    return hashlib.sha256(network).hexdigest()[:2]
