"""Runs the ledger step for an inbound SMS: one debit on the number's owner's wallet, or none."""

from datetime import datetime
from decimal import Decimal

from models import query
from models.base import new_id
from providers.carrier import KEPT_DIGITS, SHORTENED
from providers.facts import SmsFact
from providers.segments import measure
from services.common import phones
from services.common.money import ZERO
from services.common.phrases import Phrase
from services.events import event_store
from services.events.event_store import Subject
from services.events.outcome import Outcome, ReceivedSms, Wallet
from services.ledger import postings
from services.sms import inbound_dedup, keywords, opt_outs, sms_prices, sms_sender_lookup
from services.sms.sms_prices import Tariff
from tenants.scope import current_tenant


def apply(subject: Subject) -> list[Outcome]:
    """Store and bill the subject's message once, and return its unsettled events' outcomes."""
    if not sms_sender_lookup.complete_or_postpone(subject):
        return []
    [message] = query.rows(
        """
        INSERT INTO messages AS m (id, provider_code, provider_message_id) VALUES (:id, :code, :sid)
        ON CONFLICT (tenant_id, provider_message_id, provider_code, direction)
        WHERE provider_message_id IS NOT NULL DO UPDATE SET status = m.status
        RETURNING id, status
        """,
        id=new_id("sms"),
        code=subject.provider_code,
        sid=inbound_dedup.id_to_settle(subject),
    )
    _, unsettled = event_store.lock_history(subject)
    outcomes = [Outcome(event.id, event.fact.type) for event in unsettled]
    for event, outcome in zip(unsettled, outcomes, strict=True):
        if message.status is None and outcome is outcomes[0]:
            _receive(message.id, subject.provider_code, event.fact, outcome)
        else:
            outcome.notes.append("Another event has already told of this message.")
    return outcomes


def _receive(message_id: str, provider_code: str, fact: SmsFact, outcome: Outcome) -> None:
    sender, number = phones.as_reported(fact.sender), phones.as_reported(fact.recipient)
    is_ours, outcome.wallet = _owner(number, provider_code, fact.happened_at)
    customer_id = outcome.wallet.id if outcome.wallet else None
    sms = outcome.sms = ReceivedSms(message_id, sender, number, fact.text, is_ours)
    outcome.did(Phrase("SMS from %(sender)s to %(number)s.", sender=sender, number=number))

    segments = fact.segments or measure(fact.text).segments
    # A sender whose country is not known is priced as one from the number's own country.
    origin = number if sender.startswith(SHORTENED) else sender
    rate = sms_prices.per_segment("in", [origin], customer_id).get(origin)
    tariff = rate.times(segments) if rate else None
    query.run(
        """
        UPDATE messages SET status = 'received', sender = :sender, recipient = :number,
            text = :text, segments = :segments, price = :price, cost = :cost,
            customer_id = :customer_id, event_id = :event_id, billed_at = clock_timestamp()
        WHERE id = :id
        """,
        id=message_id,
        sender=sender,
        number=number,
        text=fact.text,
        segments=segments,
        price=_bill(sms, tariff, outcome),
        cost=tariff.cost if tariff else None,
        customer_id=customer_id,
        event_id=outcome.event_id,
    )
    _apply_stop_or_start(sms, customer_id, fact, outcome)


def _bill(sms: ReceivedSms, tariff: Tariff | None, outcome: Outcome) -> Decimal:
    wallet, floor = outcome.wallet, -current_tenant().debt_limit
    if wallet is None:
        outcome.notes.append(Phrase("Not billed: no customer owns this number."))
    elif tariff is None:
        outcome.notes.append(Phrase("Not billed: no rate covers the sender."))
    elif tariff.price and postings.lock_balance(wallet) - tariff.price < floor:
        outcome.notes.append(Phrase("Not billed: the wallet is at the shop's debt limit."))
    else:
        postings.post(outcome, "sms_in", wallet, tariff.price, message_id=sms.id)
        outcome.notes.append(Phrase("Billed %(price)s.", price=tariff.price))
        return tariff.price
    return ZERO


def _apply_stop_or_start(
    sms: ReceivedSms, customer_id: str | None, fact: SmsFact, outcome: Outcome
) -> None:
    """Record the message as a STOP or a START, if it is one.

    A STOP counts even to a number that nobody has added yet. A START counts only to a known one.
    """
    stopped = keywords.is_stop(sms.text)
    if not (stopped or (keywords.normalise(sms.text) in keywords.START and sms.number_is_ours)):
        return
    if sms.sender.startswith(SHORTENED):
        outcome.notes.append(Phrase("No opt-out changed: the sender's whole number is not known."))
    elif opt_outs.record(
        sms.sender, customer_id, outcome.event_id, fact.happened_at, stopped=stopped
    ):
        outcome.notes.append(
            Phrase("The sender opted out.") if stopped else Phrase("The sender opted in again.")
        )


def has_stop_waiting(contact: str, customer_id: str | None, *, on_sandbox: bool) -> bool:
    """Return whether the contact's last word to this sender is a STOP on a paused connection.

    Such a message is stored and not yet applied, while sending goes on.
    """
    latest_first = query.rows(
        """
        SELECT provider_code, fact FROM events
        WHERE connection = ANY (ARRAY(SELECT name FROM connections WHERE paused))
          AND status = 'pending' AND type = 'sms.received'
          AND (:on_sandbox OR provider_code <> 'sandbox')
          AND right(regexp_replace(fact ->> 'sender', '[^0-9]', '', 'g'), 7) = right(:contact, 7)
        ORDER BY least(CAST(fact ->> 'happened_at' AS timestamptz), received_at) DESC, seq DESC
        """,
        contact=contact,
        on_sandbox=on_sandbox,
    )
    for event in latest_first:
        fact = SmsFact.model_validate(event.fact)
        number = phones.as_reported(fact.recipient)
        is_ours, wallet = _owner(number, event.provider_code, fact.happened_at)
        if (wallet.id if wallet else None) != customer_id:
            continue
        is_theirs = phones.as_reported(fact.sender) == contact
        may_be_theirs = is_theirs or fact.sender == SHORTENED + contact[-KEPT_DIGITS:]
        if may_be_theirs and keywords.is_stop(fact.text):
            return True
        if is_theirs and is_ours and keywords.normalise(fact.text) in keywords.START:
            return False
    return False


def _owner(number: str, provider_code: str, at: datetime | None) -> tuple[bool, Wallet | None]:
    """Return whether this provider carries the number for us, and the wallet that pays for it.

    `at` is when the provider got the message. If the number has changed hands since, the owner of
    that time pays for the message and reads it.
    """
    row = query.first(
        """
        SELECT c.id, c.email FROM (
            SELECT connection, customer_id, until FROM former_owners
            WHERE number = :number AND date_trunc('second', until) > :at
            UNION ALL SELECT connection, customer_id, NULL FROM numbers WHERE number = :number
        ) n
        JOIN connections k ON k.name = n.connection AND k.provider_code = :code
        LEFT JOIN customers c ON c.id = n.customer_id
        ORDER BY until NULLS LAST LIMIT 1
        """,
        at=at,
        number=number,
        code=provider_code,
    )
    return row is not None, Wallet(row.id, row.email) if row and row.id else None
