"""Accepts SMS for sending. The messages and their holds commit under the caller's own key."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Literal

from sqlalchemy import select

from models import Message, db, query
from models.base import new_id
from models.messages import Origin
from services.common import formats
from services.common.i18n import _
from services.common.job_queue import wake_after_commit
from services.common.money import with_currency
from services.common.refusals import BalanceTooLow, Conflict, Forbidden, KeyReused, TooMany
from services.events import event_store
from services.events.outcome import Outcome, Wallet
from services.ledger import customers, postings
from services.sms import senders, sms_quotes
from services.sms.sms_quotes import Quote
from tenants.scope import current_vault

PATIENCE = timedelta(hours=72)
"""How long a message waits to be sent, and then for its first status."""
SECRET_VALID_SECONDS = 600
"""How long a secret message waits to be sent, unless its sender says otherwise."""


@dataclass(frozen=True)
class SendOptions:
    """What a program may ask for one message."""

    secret: bool = False
    valid_seconds: int | None = None
    callback_url: str | None = None


PLAIN = SendOptions()


def accept(
    event_id: str,
    wallet: Wallet,
    sender: str,
    to: str,
    text: str,
    origin: Literal["api", "shop"],
    *,
    agreed: Decimal | None = None,
    capped: bool = True,
    options: SendOptions = PLAIN,
) -> Message:
    """Queue one SMS and hold its price. A repeat of the event id returns the same message.

    `agreed` is the price that was shown.
    """
    message_id = new_id("sms")
    outcome = _claim_single(event_id, message_id, [wallet.id, sender, to], text, options)
    if outcome is None:
        message_id = event_store.subject_id(event_id)
    else:
        quote = sms_quotes.quote(wallet, sender, [to], text)
        if quote.skipped:
            raise sms_quotes.Unreachable(quote.skipped[0])
        refuse_other_price(agreed, quote.total)
        postings.lock_balance(wallet)
        admit(wallet, 1, quote.total, origin, capped=capped, secret=options.secret)
        stored = replace(quote, text="") if options.secret else quote
        _store(event_id, stored, message_id, origin, wallet)
        if options != PLAIN:
            _store_options(message_id, text, options)
        outcome.notes.append(f"SMS {message_id} accepted at {with_currency(quote.total)}.")
        event_store.close(outcome)
    return db.session.scalars(select(Message).filter_by(id=message_id)).one()


def _claim_single(
    event_id: str, message_id: str, parties: list[str], text: str, options: SendOptions
) -> Outcome | None:
    """Claim the event of one message. It keeps a digest of the request, to recognise a repeat.

    A short code could be guessed from a plain digest, so a secret text counts by its keyed hash.
    A repeat may have been stored under an older key.
    """

    def claim(said: str) -> Outcome | None:
        asked = [*parties, said] if options == PLAIN else [*parties, said, vars(options)]
        return event_store.claim(event_id, "sms.accepted", f"sms:{message_id}", asked)

    if not options.secret:
        return claim(text)
    *newer, oldest = current_vault().fingerprints(f"{event_id} {text!a}")
    for fingerprint in newer:
        with suppress(KeyReused):
            return claim(fingerprint.hex())
    return claim(oldest.hex())


def _store_options(message_id: str, text: str, options: SendOptions) -> None:
    vault, url = current_vault(), options.callback_url
    seconds = options.valid_seconds or (SECRET_VALID_SECONDS if options.secret else None)
    query.run(
        """
        UPDATE messages SET secret = :secret, sealed_text = :text, sealed_callback = :callback,
            valid_until = now() + CAST(:valid_for AS interval),
            send_at = CASE WHEN :secret THEN now() ELSE send_at END
        WHERE id = :id
        """,
        id=message_id,
        secret=options.secret,
        text=vault.seal(text, f"text of {message_id}") if options.secret else None,
        callback=vault.seal(url, f"callback of {message_id}") if url else None,
        valid_for=timedelta(seconds=seconds) if seconds else None,
    )


def accept_own(
    event_id: str, number: str, contact: str, text: str, origin: Literal["agent", "auto_reply"]
) -> str:
    """Queue an SMS at the tenant's own cost, and return the message's id.

    The caller must have claimed the event.
    """
    message_id = new_id("sms")
    _store(event_id, sms_quotes.quote_own(number, contact, text), message_id, origin)
    return message_id


def refuse_other_price(agreed: Decimal | None, total: Decimal) -> None:
    """Refuse a send whose price is no longer the one that was shown."""
    if agreed not in (None, total):
        raise Conflict(_("The price has changed. Check the new total, and send again."))


def admit(
    wallet: Wallet,
    count: int,
    total: Decimal,
    origin: Origin,
    *,
    capped: bool,
    secret: bool = False,
    stored_under: str = "",
) -> None:
    """Refuse a send from a blocked account, or past its cap or balance.

    Only if the caller has locked the wallet can simultaneous sends exceed neither. `stored_under`
    is the event of messages that are already stored and held, in this transaction.
    """
    if customers.is_blocked(wallet.email):
        raise Forbidden(_("This account cannot send SMS. Write to support if that is a mistake."))
    available = postings.available(wallet.id) + (total if stored_under else 0)
    left = senders.left_today(wallet.id, secret=secret, but_for=stored_under) if capped else None
    if secret and left == 0:
        raise TooMany(_("This account has reached its daily limit of one-time passwords."))
    if left is not None and left < count:
        raise TooMany(
            _("This account has a daily limit. Messages left today: %(count)s.", count=left)
        )
    if total and available < total:
        written = formats.money if origin == "shop" else with_currency
        raise BalanceTooLow(
            _(
                "Sending costs %(total)s, and the wallet has %(left)s to spend.",
                total=written(total),
                left=written(available),
            )
        )


def place_in_queue(connection: str, wallet: Wallet | None, *, in_bulk: bool) -> datetime:
    """Return the place in the queue: behind the same sender's messages, or else at its head.

    Places are a microsecond apart, so senders take turns however much each has queued. A message
    that its provider has postponed is not counted.
    """
    waiting = """
        FROM messages WHERE connection = :connection AND NOT secret AND in_bulk = :in_bulk
         AND send_at < statement_timestamp() + interval '1 second' AND called_at IS NULL
    """
    theirs = "customer_id = :customer_id" if wallet else "customer_id IS NULL"
    turn: datetime = query.value(
        f"""
        SELECT coalesce(
            (SELECT max(send_at) {waiting} AND {theirs}), (SELECT min(send_at) {waiting}), now()
        )
        """,
        connection=connection,
        in_bulk=in_bulk,
        customer_id=wallet and wallet.id,
    )
    return turn


def _store(
    event_id: str, quote: Quote, message_id: str, origin: Origin, wallet: Wallet | None = None
) -> None:
    [recipient] = quote.recipients
    query.run(
        """
        INSERT INTO messages (
            id, recipient, price, cost, direction, status, connection, provider_code, sender, text,
            segments, customer_id, event_id, origin, send_at, close_at
        ) VALUES (
            :id, :number, :price, :cost, 'out', 'queued', :connection,
            (SELECT provider_code FROM connections WHERE name = :connection), :sender, :text,
            :segments, :customer_id, :event_id, :origin,
            CAST(:turn AS timestamptz) + interval '1 microsecond', now() + :patience
        )
        """,
        id=message_id,
        **vars(recipient),
        connection=quote.sender.connection,
        sender=quote.sender.address,
        text=quote.text,
        segments=quote.size.segments,
        customer_id=wallet.id if wallet else None,
        event_id=event_id,
        origin=origin,
        turn=place_in_queue(quote.sender.connection, wallet, in_bulk=False),
        patience=PATIENCE,
    )
    if wallet:
        postings.hold_messages(wallet, {message_id: recipient.price})
    wake_after_commit("dispatch")
