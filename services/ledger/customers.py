"""Finds and creates customers' wallets, and blocks e-mail addresses."""

from collections.abc import Iterable
from itertools import cycle

from models import bulk, query
from models.base import new_id
from services.events.outcome import Wallet

ACCOUNT_WALLETS = """ANY (ARRAY(
    SELECT id FROM customers WHERE email = :email AND (NOT guest OR (
        SELECT email_confirmed FROM users WHERE email = :email AND customer_id IS NOT NULL
    ))
))"""
"""The wallet of the account `:email`, and its guests' wallets once its address is confirmed."""
_IS_BLOCKED = "EXISTS (SELECT FROM customers WHERE email = :email AND blocked)"

_FIND = bulk.Statement(
    "email text", "SELECT id, email FROM given JOIN customers USING (email) WHERE NOT guest"
)
# In the order of the addresses, so that two batches of the same new buyers cannot deadlock.
_CREATE = bulk.Statement(
    "id text, email text",
    """
    INSERT INTO customers (id, email) SELECT id, email FROM given ORDER BY email
    ON CONFLICT DO NOTHING RETURNING id, email
    """,
)


def by_id(customer_id: str) -> Wallet:
    return Wallet(
        customer_id, query.value("SELECT email FROM customers WHERE id = :id", id=customer_id)
    )


def by_ids(customer_ids: list[str]) -> dict[str, Wallet]:
    sql = "SELECT id, email FROM customers WHERE id = ANY (CAST(:ids AS text[]))"
    rows = query.rows(sql, ids=customer_ids) if customer_ids else ()
    return {row.id: Wallet(row.id, row.email) for row in rows}


def find(email: str) -> Wallet | None:
    """Return the wallet of this address, if it has one. Guests' wallets are left out."""
    customer_id = query.value(
        "SELECT id FROM customers WHERE email = :email AND NOT guest", email=email
    )
    return Wallet(customer_id, email) if customer_id else None


def find_or_create(email: str) -> Wallet:
    """Return the wallet of this address, and create it if there is none.

    It is only for callers who may name a wallet by e-mail: the tenant's key, a signed event, or
    someone who has shown that the address is theirs.
    """
    return find_or_create_each([email])[email]


def find_or_create_each(emails: Iterable[str]) -> dict[str, Wallet]:
    """Do what `find_or_create` does for each address, and return the wallets by address."""
    missing, wallets = set(emails), {}
    for statement in cycle([_FIND, _CREATE]):
        if not missing:
            break
        for row in statement([{"id": new_id("cus"), "email": email} for email in missing]):
            wallets[row.email] = Wallet(row.id, row.email)
            missing.remove(row.email)
    return wallets


def new_guest(email: str) -> Wallet | None:
    """Create the wallet for one guest order, unless the address is blocked."""
    wallet = Wallet(new_id("cus"), email)
    sql = f"""
        INSERT INTO customers (id, email, guest) SELECT :id, :email, true WHERE NOT {_IS_BLOCKED}
    """
    return wallet if query.run(sql, id=wallet.id, email=email).rowcount else None


def is_blocked(email: str) -> bool:
    return bool(query.value(f"SELECT {_IS_BLOCKED}", email=email))


def set_blocked(email: str, blocked: bool) -> None:
    """Block or unblock an address, both for its account and for guests who type it."""
    sql = "UPDATE customers SET blocked = :blocked WHERE email = :email"
    query.run(sql, email=email, blocked=blocked)


def wallet_of_top_up(reference: str, provider_code: str) -> Wallet | None:
    """Return the wallet of the top-up that a reference names, if that top-up is this provider's."""
    if not reference.startswith("top_"):
        return None
    row = query.first(
        """
        SELECT c.id, c.email FROM top_ups t JOIN customers c ON c.id = t.customer_id
        WHERE t.id = :id AND t.provider_code = :code
        """,
        id=reference,
        code=provider_code,
    )
    return Wallet(row.id, row.email) if row else None
