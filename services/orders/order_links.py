"""Gives an order its short number, and makes and checks the links that open it.

Its id is known to providers and staff, so it opens nothing. An account's order opens by signing in.
Any other opens by a signed key, which names the day of the order's life on which it was given and
works for 90 days from then.
"""

import hmac
import re
from dataclasses import dataclass, fields

from models import query
from tenants import hosts
from tenants.scope import current_tenant, current_vault

NUMBER_LENGTH = 10
LIFETIME_DAYS = 90


def number(public_id: str) -> str:
    """Return the start of an id, which is short enough to read out and works in the search."""
    return public_id.partition("_")[2][:NUMBER_LENGTH].upper()


@dataclass(frozen=True)
class Links:
    """The state of one order that decides which of its links work."""

    order_id: str
    age_days: int
    corrections: int
    link_endings: int
    needs_sign_in: bool
    email: str
    guest: bool
    is_anonymised: bool
    """These three are about the order's customer."""

    def key(self, day: int = 0) -> str:
        """Return the key that is given when the order is so many days old."""
        # No code holds a line break, so this is never a code's fingerprint.
        signed = f"link\n{self.order_id}"
        for label, count in (("", self.corrections), ("ended ", self.link_endings), ("day ", day)):
            signed += f"\n{label}{count}" if count else ""
        signature = current_vault().fingerprint(signed).hex()[:40]
        return f"{day}-{signature}" if day else signature

    def accepts(self, key: str) -> bool:
        """Tell whether the key is this order's, and has neither run out nor been ended."""
        dated = re.match(r"([0-9]{1,6})-", key)
        day = int(dated[1]) if dated else 0
        is_genuine = hmac.compare_digest(self.key(day).encode(), key.encode())
        return is_genuine and self.age_days < day + LIFETIME_DAYS

    @property
    def first_key(self) -> str | None:
        """Return the key of the browser that placed the order.

        It still works after the address is corrected, but not after the links are ended.
        """
        return None if self.link_endings else self.key()

    def url(self, key: str | None = None) -> str:
        """Return the link with this key, or else a new one."""
        if self.needs_sign_in:
            return sign_in_url(self.order_id)
        home = hosts.home_url(current_tenant())
        return f"{home}/orders/{self.order_id}/open/{key or self.key(self.age_days)}"


COLUMNS = """
    o.id, greatest(CAST(extract(day FROM now() - o.created_at) AS int), 0),
    o.corrections, o.link_endings,
    NOT c.guest AND EXISTS (SELECT FROM users WHERE email = c.email AND customer_id IS NOT NULL),
    c.email, c.guest, c.anonymised_at IS NOT NULL
"""
"""The fields of `Links`, from the order `o` and its customer `c`."""
WIDTH = len(fields(Links))


def find(order_id: str) -> Links | None:
    """Return the state of the order's links, or None if there is no such order."""
    row = query.first(
        f"SELECT {COLUMNS} FROM orders o JOIN customers c ON c.id = o.customer_id WHERE o.id = :id",
        id=order_id,
    )
    return Links(*row) if row else None


def url(order_id: str) -> str:
    """Return a new link to the order and its codes. It is for the order's own buyer only."""
    links = find(order_id)
    assert links, order_id
    return links.url()


def sign_in_url(order_id: str) -> str:
    """Return a link that opens the order only for the account of its address."""
    return f"{hosts.home_url(current_tenant())}/account/orders/{order_id}"


def end(order_id: str) -> None:
    """End every link to the order that was given so far, and every browser's access to it."""
    query.run("UPDATE orders SET link_endings = link_endings + 1 WHERE id = :id", id=order_id)


def end_all(email: str) -> None:
    """End the links to the orders that were placed as a guest under an account's address.

    The account's own orders have no link that works without its sign-in.
    """
    query.run(
        """
        UPDATE orders SET link_endings = link_endings + 1 WHERE id = ANY (ARRAY(
            SELECT id FROM orders
            WHERE customer_id = ANY (ARRAY(SELECT id FROM customers WHERE email = :email AND guest))
            ORDER BY id FOR NO KEY UPDATE
        ))
        """,
        email=email,
    )
