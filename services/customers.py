"""Finding a customer's wallet."""

from models import query
from models.base import new_id
from services.outcome import Wallet


def by_id(customer_id: str) -> Wallet:
    return Wallet(
        customer_id, query.value("SELECT email FROM customers WHERE id = :id", id=customer_id)
    )


def find(email: str) -> Wallet | None:
    customer_id = query.value("SELECT id FROM customers WHERE email = :email", email=email)
    return Wallet(customer_id, email) if customer_id else None


def find_or_create(email: str) -> Wallet:
    """Only for callers who may name a wallet by e-mail: the tenant's key, or a signed event."""
    while (wallet := find(email)) is None:
        query.run(
            "INSERT INTO customers (id, email) VALUES (:id, :email) ON CONFLICT DO NOTHING",
            id=new_id("cus"),
            email=email,
        )
    return wallet
