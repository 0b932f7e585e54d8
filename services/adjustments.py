"""Moving money into or out of a wallet by hand, with a reason."""

from decimal import Decimal

from models import query
from services import customers, events, formats, ledger
from services.outcome import Outcome, Wallet
from services.phrases import Phrase
from services.refusals import BalanceTooLow, Invalid
from services.settle import finish
from services.words import _


def adjust(event_id: str, wallet: Wallet, amount: Decimal, reason: str) -> bool:
    """Below zero it takes money out. False for a repeat, which changes nothing."""
    outcome = events.claim(
        event_id, "wallet.adjusted", f"wallet:{wallet.id}", [wallet.id, amount, reason]
    )
    if not isinstance(outcome, Outcome):
        return False
    if not amount:
        raise Invalid(_("This must be above zero."), field="amount")
    if amount < 0 and (left := ledger.lock_available(wallet)) < -amount:
        raise BalanceTooLow(
            _("The wallet has only %(left)s to take.", left=formats.money(left)), field="amount"
        )
    ledger.enter(outcome, "adjustment", wallet, amount)
    outcome.did(Phrase("Wallet adjusted by %(amount)s: %(reason)s", amount=amount, reason=reason))
    finish(outcome)
    return True


def left_with_guests(email: str) -> dict[str, Decimal]:
    """By wallet: what guest orders under this address were paid and did not spend."""
    found = query.rows(
        """
        SELECT id, balance - coalesce((SELECT sum(amount) FROM holds WHERE customer_id = c.id), 0)
        FROM customers c WHERE email = :email AND guest AND balance > 0 ORDER BY id
        """,
        email=email,
    )
    return {wallet_id: amount for wallet_id, amount in found if amount > 0}


def collect_from_guests(event_id: str, wallet: Wallet) -> None:
    """For someone who has confirmed the address. Each move is two events, out and in."""
    guests = map(customers.by_id, left_with_guests(wallet.email))
    for guest, amount in [(it, ledger.lock_available(it)) for it in guests]:
        out, into = f"{event_id}:{guest.id}:out", f"{event_id}:{guest.id}:in"
        if amount > 0 and adjust(out, guest, -amount, f"moved to the account {wallet.id}"):
            adjust(into, wallet, amount, f"moved from the guest {guest.id}")
            _count_as_collected(guest, wallet, amount)


def lock_with_collector(wallet: Wallet) -> Wallet | None:
    """Lock a wallet, and then the account that has collected from it, if any has."""
    ledger.lock_balance(wallet)
    account_id = query.value("SELECT collected_by FROM customers WHERE id = :id", id=wallet.id)
    account = customers.by_id(account_id) if account_id else None
    if account:
        ledger.lock_balance(account)
    return account


def hand_back_to_guest(event_id: str, account: Wallet, guest: Wallet, amount: Decimal) -> None:
    """Money goes back to its provider from the wallet that it was paid into."""
    adjust(f"{event_id}:{guest.id}:out", account, -amount, f"moved back to the guest {guest.id}")
    adjust(f"{event_id}:{guest.id}:in", guest, amount, f"moved back from the account {account.id}")
    _count_as_collected(guest, account, -amount)


def _count_as_collected(guest: Wallet, account: Wallet, amount: Decimal) -> None:
    query.run(
        """
        UPDATE customers SET collected_by = :account, collected = collected + :amount
        WHERE id = :id
        """,
        id=guest.id,
        account=account.id,
        amount=amount,
    )
