"""Erases who a customer was, and leaves the books as they are.

This module finds their rows. `models/sql/3_privacy.sql` says what becomes of each.
"""

import json
import re
from functools import partial
from urllib.parse import quote

from sqlalchemy import select

from models import Customer, Destination, User, db, query
from services.accounts import users
from services.campaigns import campaign_lookup, campaign_states
from services.channels import received_mails, whatsapp_messages
from services.common.phrases import Phrase
from services.common.refusals import Conflict
from services.crm import destinations
from services.events import activity
from services.inbox import thread_words
from services.ledger import data_subjects
from services.privacy import erasures
from services.privacy.anonymising_checks import obstacles
from services.reconciliation import statement_store
from services.sms import numbers, opt_outs, sms_test_numbers
from services.support import merging

_WALLET_IDS, _THREAD_IDS, _MESSAGE_IDS = (
    f"ANY (CAST(:{name} AS text[]))" for name in ("wallets", "threads", "messages")
)
_MESSAGES = f"""
    SELECT id FROM messages WHERE id IN (
        SELECT id FROM messages WHERE customer_id IN ({data_subjects.WALLETS})
        UNION SELECT message_id FROM lines WHERE thread_id IN ({data_subjects.THREADS})
    )
"""
_THREADS = f"""
    SELECT id FROM threads WHERE id IN (
        {data_subjects.THREADS}
        UNION SELECT id FROM threads WHERE customer_id IN ({data_subjects.WALLETS})
    )
"""
_EVENTS = f"""
    {data_subjects.PAYMENT_EVENTS}
    UNION SELECT event_id FROM ledger WHERE customer_id = {_WALLET_IDS}
    UNION SELECT event_id FROM refunds WHERE customer_id = {_WALLET_IDS}
    UNION SELECT event_id FROM lines WHERE thread_id = {_THREAD_IDS}
    UNION SELECT id FROM events WHERE subject IN (
        SELECT 'wallet:' || id FROM customers WHERE id = {_WALLET_IDS}
        UNION ALL SELECT 'order:' || id FROM orders WHERE customer_id = {_WALLET_IDS}
        UNION ALL SELECT 'top_up:' || id FROM top_ups WHERE customer_id = {_WALLET_IDS}
        UNION ALL SELECT 'thread:' || id FROM threads WHERE id = {_THREAD_IDS}
        UNION ALL SELECT 'sms:' || id FROM messages WHERE id = {_MESSAGE_IDS}
    )
    UNION SELECT e.id FROM messages m JOIN events e ON e.provider_code = m.provider_code
       AND e.subject = CASE m.direction WHEN 'in' THEN 'message:' ELSE 'receipt:' END
                       || m.provider_message_id
    WHERE m.id = {_MESSAGE_IDS}
    -- A message may be told of again under another id, and a receipt may name it by ours alone.
    UNION SELECT id FROM events WHERE type = 'sms.received'
       AND (right(fact ->> 'sender', 9), right(fact ->> 'recipient', 9), fact ->> 'text') IN (
           SELECT right(sender, 9), right(recipient, 9), text FROM messages
           WHERE id = {_MESSAGE_IDS})
    UNION SELECT id FROM events WHERE type = 'sms.status' AND fact ->> 'reference' = {_MESSAGE_IDS}
    UNION SELECT id FROM events WHERE type = 'whatsapp.status' AND (
        fact ->> 'message_key' IN (
            SELECT message_key FROM whatsapp_messages JOIN lines USING (tenant_id, event_id)
            WHERE thread_id = {_THREAD_IDS})
        OR fact ->> 'conversation' IN (
            SELECT split_part(key, ' ', 2) FROM thread_keys
            WHERE channel = 'whatsapp' AND thread_id = {_THREAD_IDS})
        OR fact ->> 'conversation' IN (
            SELECT fact ->> 'sender' FROM lines l JOIN events e ON e.id = l.event_id
            WHERE thread_id = {_THREAD_IDS}))
    UNION SELECT id FROM events WHERE fact ->> 'email' = :email
    UNION SELECT id FROM events WHERE type = 'mail.received' AND fact ->> 'sender' = :email
    -- A payment that was not believed belongs to no order, but it names one.
    UNION SELECT id FROM events
    WHERE status = 'ignored' AND order_reference IN ({data_subjects.REFERENCES})
    UNION SELECT event_id FROM attempt_events WHERE attempt_id = ANY (CAST(:strays AS text[]))
"""
# Nothing leads to a request that was refused or ignored. It is found by the number, the order, the
# top-up or the message in it. One that could still be checked again and let in is also found by the
# address, and does not wait for the search of `erasures`.
_STRAYS = f"""
    SELECT id FROM attempts, concat(url, ' ', encode(body, 'escape')) said
    WHERE verdict IN ('ignored', 'malformed', 'stale', 'bad_signature') AND emptied IS NULL
      AND (mentions(said, :numbers) OR EXISTS (
          SELECT FROM regexp_matches(said, '(ord|top)_([0-9a-f]{{24}})', 'g') named
          WHERE (array_to_string(named, '_') IN ({data_subjects.REFERENCES})) IS TRUE
      ) OR EXISTS (
          SELECT FROM regexp_matches(said, 'sms_?([0-9a-f]{{24}})', 'g') named
          WHERE ('sms_' || named[1] IN (SELECT unnest(CAST(:messages AS text[])))) IS TRUE
      ) OR (verdict = 'bad_signature' AND mentions(said, :mention)))
"""
_OTHERS_THREADS = """
    SELECT thread_id FROM lines WHERE phrase IS NULL AND mentions(text, :mention)
    UNION SELECT thread_id FROM lines WHERE mentions(sender, :mention)
    UNION SELECT id FROM threads WHERE mentions(subject, :mention)
    UNION SELECT thread_id FROM notes WHERE mentions(text, :mention)
    UNION SELECT t.id FROM threads t JOIN activity a ON a.subject = t.order_id
    WHERE a.action = 'order.readdressed' AND mentions(CAST(a.phrase AS text), :mention)
"""


def anonymise(user: User | None, customer: Customer) -> None:
    """Anonymise every wallet of the customer's address, permanently. A repeat changes nothing."""
    query.force_custom_plans()
    query.run("SET LOCAL lock_timeout = '60s'")  # A double click waits for the first click.
    query.lock_name("anonymising")
    db.session.refresh(customer)
    if customer.anonymised_at:
        return
    email = customer.email
    wallet_ids = query.run(data_subjects.WALLETS, email=email).scalars().all()
    for paused in campaign_lookup.paused_of(wallet_ids):  # It holds nothing, so it is no obstacle.
        campaign_states.cancel(paused)

    # In the order in which settle locks. A wallet's lock also waits for an order being placed.
    whatsapp_messages.cancel_and_blank(data_subjects.THREADS, email=email)
    theirs = {
        "payments": _locked(
            f"SELECT id FROM payments WHERE id IN ({data_subjects.PAYMENTS})", email
        ),
        "messages": _locked(_MESSAGES, email),
        "orders": _locked(data_subjects.ORDERS, email),
        "wallets": _locked(data_subjects.WALLETS, email, "UPDATE"),
        "threads": _locked(_THREADS, email),
    }
    theirs["orders"] = _locked(data_subjects.ORDERS, email)
    _refuse_unless_ready(email)

    mention, phones = _mention(email), data_subjects.count_records(email).phones
    endings = "|".join(phone[-9:] for phone in phones if re.fullmatch(r"\+[0-9]{9,}", phone))
    any_number = f"({endings})(?![0-9])" if endings else None
    sought = {"numbers": any_number, "messages": theirs["messages"], "mention": mention}
    strays = list(query.run(_STRAYS, email=email, **sought).scalars())
    event_ids = query.run(_EVENTS, email=email, strays=strays, **theirs).scalars().all()
    others = set(query.run(_OTHERS_THREADS, mention=mention).scalars()) - set(theirs["threads"])
    _close_account(theirs["wallets"])
    merging.separate_from_all(theirs["threads"])
    opt_outs.hide(phones, theirs["wallets"])
    sms_test_numbers.forget(phones)
    numbers.forget_former_owners(theirs["wallets"])
    query.run("SELECT empty_attempts(:ids, 'anonymised')", ids=strays)
    statement_store.forget(email, theirs["payments"], theirs["orders"])
    alias = query.value(
        """
        SELECT anonymise(:email, :mention, :wallets, :orders, :payments, :threads, :messages,
                         :events)
        """,
        email=email,
        mention=mention,
        events=list(event_ids),
        **theirs,
    )
    erasures.start(mention)
    received_mails.rewrite_quotes(partial(re.compile(_whole(email), re.IGNORECASE).sub, alias))
    for thread_id in others:
        thread_words.prune(thread_id)
    # Money that came meanwhile waits for the wallet's lock, and would land where nobody owns it.
    _refuse_unless_ready(email, alias)
    db.session.refresh(customer)
    what = Phrase("Anonymised the customer, who is now %(email)s.", email=alias)
    activity.record(user, "customer.anonymised", what, customer.id)


def _locked(ids: str, email: str, strength: str = "NO KEY UPDATE") -> list[str]:
    return list(query.run(f"{ids} ORDER BY id FOR {strength}", email=email).scalars())


def _refuse_unless_ready(*addresses: str) -> None:
    for email in addresses:
        if found := obstacles(email):
            raise Conflict(" ".join(found))


def _close_account(wallet_ids: list[str]) -> None:
    for account in db.session.scalars(select(User).where(User.customer_id.in_(wallet_ids))).all():
        users.remove(account)
    webhooks = select(Destination).where(Destination.customer_id.in_(wallet_ids))
    for webhook in db.session.scalars(webhooks.filter_by(removed_at=None)).all():
        destinations.remove(webhook.id, webhook.customer_id)
    db.session.flush()


def _whole(email: str) -> str:
    """Build a pattern for the address in plain text, which does not match inside a longer one."""
    return rf"(?<![\w.+-]){re.escape(email)}(?!\w|[.-]\w)"


def _mention(email: str) -> str:
    """Build a pattern for the address as text, JSON, a form or escaped bytes spell it.

    It does not match inside a longer address.
    """
    as_json = json.dumps(email)[1:-1]
    as_bytes = "".join(chr(byte) if byte < 128 else f"\\{byte:o}" for byte in email.encode())
    spellings = {email, quote(email, safe=""), as_bytes, as_json.replace("\\", "\\\\")}
    before = r"((?:^|[^[:alnum:]._+'\\-]|\\[nrt]|%2[02]|%3[acde])'?)"
    after = r"(?![[:alnum:]]|[.-][[:alnum:]])"
    return f"{before}(?:{'|'.join(map(re.escape, sorted(spellings)))}){after}"
