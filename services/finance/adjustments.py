"""Moves money into or out of a wallet by hand, with a reason."""

from decimal import Decimal
from functools import partial

from models import User, query
from services.common import formats
from services.common.i18n import _
from services.common.phrases import Phrase
from services.common.refusals import BalanceTooLow, Conflict, Invalid
from services.events import activity, event_store
from services.events.outcome import Outcome, Wallet
from services.finance import look_alikes
from services.ledger import customers, postings
from services.orders import order_links
from services.settlement.settle import settle_own


def adjust(
    event_id: str,
    user: User | None,
    wallet: Wallet,
    amount: Decimal,
    reason: str,
    approval: str | None = None,
) -> None:
    """Post an adjustment by staff or, with no user, by the API, unless this event was posted.

    A negative amount takes money out. A person's adjustment that looks like an earlier one, or like
    a bank transfer, needs an `approval` token. A program says by its key whether it repeats itself.
    """
    if (outcome := _claim(event_id, wallet, amount, reason)) is None:
        return
    if not amount:
        raise Invalid(_("This must be above zero.") if user else "must not be 0", field="amount")
    look_alikes.lock_staff_entries()
    if postings.lock_is_anonymised(wallet):
        raise Conflict(_("This customer was anonymised, so their wallet cannot be adjusted."))
    _refuse_overdraft(wallet, amount)
    if user:
        today = look_alikes.today()
        movement = look_alikes.Movement("", amount, wallet, today, today, by_hand=True)
        look_alikes.require_approval(movement, look_alikes.related_entries([movement]), approval)
    note = Phrase("Wallet adjusted by %(amount)s: %(reason)s", amount=amount, reason=reason)
    _post(outcome, wallet, amount, note)
    what = Phrase(
        "Adjusted the wallet of %(email)s by %(amount)s: %(reason)s",
        email=wallet.email,
        amount=amount,
        reason=reason,
    )
    activity.record(user, "wallet.adjusted", what, wallet.id)


def _claim(event_id: str, wallet: Wallet, amount: Decimal, reason: str) -> Outcome | None:
    content = [wallet.id, amount, reason]
    return event_store.claim(event_id, "wallet.adjusted", f"wallet:{wallet.id}", content)


def _refuse_overdraft(wallet: Wallet, amount: Decimal) -> None:
    if amount < 0 and (left := postings.lock_available(wallet)) < -amount:
        raise BalanceTooLow(
            _("The wallet has only %(left)s to take.", left=formats.money(left)), field="amount"
        )


def _post(outcome: Outcome, wallet: Wallet, amount: Decimal, note: Phrase) -> None:
    outcome.did(note)
    settle_own(outcome, partial(postings.post, outcome, "adjustment", wallet, amount))


def left_with_guests(email: str) -> dict[str, Decimal]:
    """Return the unspent money of this address's guest orders, by wallet id."""
    found = query.rows(
        """
        SELECT id, balance - coalesce((SELECT sum(amount) FROM holds WHERE customer_id = c.id), 0)
        FROM customers c WHERE email = :email AND guest AND balance > 0 ORDER BY id
        """,
        email=email,
    )
    return {wallet_id: amount for wallet_id, amount in found if amount > 0}


def collect_from_guests(event_id: str, wallet: Wallet) -> None:
    """Move the money left in an address's guest wallets to its account.

    The customer must have confirmed the address. Each move is two events, out and in.
    """
    guests = map(customers.by_id, left_with_guests(wallet.email))
    for guest, amount in [
        (guest_wallet, postings.lock_available(guest_wallet)) for guest_wallet in guests
    ]:
        if amount > 0:
            _move(event_id, guest, wallet, amount)


def lock_with_collector(wallet: Wallet) -> Wallet | None:
    """Lock a wallet, and then the account that has collected from it, if any has."""
    postings.lock_balance(wallet)
    account_id = query.value("SELECT collected_by FROM customers WHERE id = :id", id=wallet.id)
    account = customers.by_id(account_id) if account_id else None
    if account:
        postings.lock_balance(account)
    return account


def hand_back_to_guest(event_id: str, account: Wallet, guest: Wallet, amount: Decimal) -> None:
    """Move collected money from the account back to the guest's wallet.

    A refund to the provider must leave from the wallet that the money was paid into.
    """
    _move(event_id, guest, account, -amount)


def _move(event_id: str, guest: Wallet, account: Wallet, amount: Decimal) -> None:
    """Move money from a guest's wallet to the account, or below zero back again.

    The events' ids have the form of `models.money.ledger.MOVE`, by which pages find the order.
    """
    newest = "SELECT id FROM orders WHERE customer_id = :id ORDER BY seq DESC LIMIT 1"
    order = order_links.number(query.value(newest, id=guest.id) or guest.id)
    size, values = abs(amount), {"amount": abs(amount), "order": order}
    if amount > 0:
        source, target = guest, account
        note = Phrase("%(amount)s left from order %(order)s was moved to the account.", **values)
    else:
        source, target = account, guest
        note = Phrase("%(amount)s was moved back to order %(order)s, to be refunded.", **values)
    for side, wallet, change in (("out", source, -size), ("in", target, size)):
        if (outcome := _claim(f"{event_id}:{guest.id}:{side}", wallet, change, "moved")) is None:
            return
        _refuse_overdraft(wallet, change)
        _post(outcome, wallet, change, note)
    query.run(
        """
        UPDATE customers SET collected_by = :account, collected = collected + :amount
        WHERE id = :id
        """,
        id=guest.id,
        account=account.id,
        amount=amount,
    )
