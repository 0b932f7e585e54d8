"""Receives a mail at a connection's hook. It commits.

The gate checks the token and gives the verdict, as for any webhook. But the mail is read here, and
stored encrypted in the gate's transaction, since the gate would keep it as it came.
"""

import os
import threading
from contextlib import nullcontext
from dataclasses import replace
from typing import IO

from models import db
from providers.mail import hook_forms, reading
from services.common.job_queue import current_job_queue
from services.connections import mailboxes
from services.gate import intake, recheck
from services.gate.gate_pool import CannotStore
from services.gate.intake import Answer, Hook, InboundRequest, UnknownHook, Verification
from services.mail_in import mail_intake
from tenants import directory
from tenants.scope import tenant_scope

LARGE_BYTES = 1024 * 1024

_one_large_mail = threading.Lock()
"""Each takes several times its size in memory, so a process reads one at a time."""


class TooLarge(Exception):
    """The mail is past the limit. Its stub has been stored."""


def receive(slug: str, name: str, inbound: InboundRequest, body: IO[bytes]) -> Answer:
    """Store the mail in `body`, which is read only if the token in `inbound` is right.

    Raises UnknownHook, CannotStore or TooLarge.
    """
    if (tenant := directory.by_slug(slug)) is None:
        raise UnknownHook
    is_large = body.seek(0, os.SEEK_END) > LARGE_BYTES
    body.seek(0)
    with tenant_scope(tenant):
        hook = recheck.current_hook(name)
        verification = intake.verify(hook, inbound)
        db.session.commit()  # No connection is held while the mail is read.
        if verification.refusal:
            return _store(hook, verification)
        with _one_large_mail if is_large else nullcontext():
            try:
                raw = hook_forms.raw_message(inbound.headers("content-type") or "", body)
            except ValueError as error:
                return _store(hook, replace(verification, refusal="malformed", reason=str(error)))
            mail = reading.read(raw)
            answer = _store(hook, verification, mail)
    if mail.unread == "too_large":
        raise TooLarge("The mail is larger than 25 MB. Only its sender and subject were kept.")
    return answer


def _store(hook: Hook, verification: Verification, mail: reading.ReadMail | None = None) -> Answer:
    mailbox = mailboxes.find(hook.name)
    fact = mail_intake.fact_of(mailbox, mail) if mailbox and mail else None
    verification = replace(verification, facts=[fact] if fact else [])
    verdict = intake.store(recheck.database(), hook, verification)
    if verdict is None:
        raise CannotStore("the connection's settings have just changed")
    if verdict == "accepted" and fact and mail:
        mail_intake.store_content(fact, mail)
    db.session.commit()
    return intake.announce(hook, verification, verdict, current_job_queue())
