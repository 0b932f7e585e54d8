"""Rate limits by address. A mobile carrier puts hundreds of a shop's buyers behind one."""

from flask import g

from blueprints.pages import visitors
from services.common import throttle


def spend(limit: str) -> None:
    """Counts one try of the visitor's. Raises TooMany.

    In the shop, the limit is each browser's, and their address has the far higher one of a crowd.
    Staff come in no crowds, so on their pages it is the address's.
    """
    if g.area.name == "storefront":
        throttle.spend(limit, visitors.browser_key().hex())
        throttle.spend_as_a_crowd(limit, visitors.network())
    else:
        throttle.spend(limit, visitors.network())


def spend_a_checkout() -> None:
    """Counts one order or pay page against the address. Raises TooMany."""
    throttle.spend_as_a_crowd("checkout", visitors.network())


def may_reserve() -> bool:
    """Counts one unpaid order, and says whether its address may still set codes aside."""
    return throttle.allows("reserving", visitors.network())
