"""Sends queued mail: claim, commit, call, record. It commits as it goes."""

from datetime import UTC, datetime, timedelta
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import EmailPolicy
from urllib.parse import urlsplit

import idna
from flask import render_template
from sqlalchemy import func, select, update

from models import Mail, Shop, db, query
from providers.adapter import CallFailed
from providers.smtp import DEADLINE_SECONDS, MailRefused, SmtpServer
from services.common import colours, private_addresses, retries, shop_settings
from services.common.i18n import use_locale
from services.connections import mailboxes
from services.events.mail_queue import event_of, has_server
from services.inbox import attachments, lost_answers
from services.mail import mail_content, own_server
from services.orders import contracts, legal
from settings import current_settings
from tenants import hosts
from tenants.log_context import bind_event_id, log_after_commit
from tenants.scope import current_tenant

LEASE = timedelta(seconds=3 * DEADLINE_SECONDS)
KEPT_AT_ONCE = 500


class _Policy(EmailPolicy):
    def fold_binary(self, name: str, value: str) -> bytes:
        """Give each id a line. The library would encode a long one, which then threads nothing."""
        if name not in ("Message-ID", "In-Reply-To", "References"):
            return super().fold_binary(name, value)
        ids = f"{self.linesep} ".join(value.split())
        return f"{name}: {ids}{self.linesep}".encode()


_POLICY = _Policy()

_KEEP = f"""
    UPDATE mails SET status = 'kept', tries = tries + 1, last_error = NULL, sent_at = now()
    WHERE id = ANY (ARRAY(
        SELECT id FROM mails WHERE status = 'pending' AND due_at <= now()
        ORDER BY due_at LIMIT {KEPT_AT_ONCE} FOR NO KEY UPDATE SKIP LOCKED
    )) RETURNING id, kind, cause, tries
"""


def send_next() -> bool:
    """Send one of the tenant's due mails, and return False if none is left."""
    if not has_server():
        return _keep_some()
    claimed = retries.claim("mails", "status = 'pending'", "id", LEASE)
    found = select(Mail).execution_options(populate_existing=True)
    mails = [db.session.scalars(found.filter_by(id=row.id)).one() for row in claimed]
    return retries.perform(mails, _send_and_record)


def _send_and_record(mail: Mail) -> None:
    bind_event_id(event_of(mail.kind, mail.cause))
    try:
        status = "sent" if _send(mail) else "kept"
        db.session.refresh(mail, with_for_update={"key_share": True})
        if mail.status == "failed":
            return  # Its bounce has overtaken us.
        mail.status, mail.last_error = status, None
        mail.sent_at = func.now()
    except CallFailed as error:
        mail.last_error = str(error)
        mail.due_at = func.now() + retries.backoff().after(mail.tries)
        if isinstance(
            error, MailRefused
        ) or mail.created_at + retries.DELIVERY_PATIENCE < datetime.now(UTC):
            mail.status = "failed"
    if mail.kind == "answer":
        lost_answers.follow_mail(mail.cause, mail.status)
    log_after_commit("mailed", mail=mail.id, kind=mail.kind, status=mail.status, tries=mail.tries)


def _keep_some() -> bool:
    """Mark a batch of due mail as kept instead of sent, and return True if more may wait.

    With no server there is no call to wait for, so many are handled at once.
    """
    kept = query.rows(_KEEP)
    for mail in kept:
        bind_event_id(event_of(mail.kind, mail.cause))
        if mail.kind == "answer":
            lost_answers.follow_mail(mail.cause, "kept")
        log_after_commit("mailed", mail=mail.id, kind=mail.kind, status="kept", tries=mail.tries)
    db.session.commit()
    return len(kept) == KEPT_AT_ONCE


def retry_now() -> None:
    """Make waiting and recently failed mail due now, after the mail settings have changed."""
    waits = (Mail.status == "pending") & (Mail.due_at > func.now() + LEASE)
    has_failed = (Mail.status == "failed") & (
        Mail.created_at > func.now() - retries.DELIVERY_PATIENCE
    )
    has_failed &= Mail.sent_at.is_(None)  # One that bounced was not our server's fault.
    db.session.execute(
        update(Mail).where(waits | has_failed).values(status="pending", due_at=func.now())
    )


def _send(mail: Mail) -> bool:
    """Send the mail. Return False if there is no server for it, or it is a full drill's."""
    shop, ours = shop_settings.current(), current_settings().smtp_url
    own = own_server.current()
    server = own or (ours and SmtpServer.from_url(ours.get_secret_value()))
    if not server or current_tenant().is_drill:
        return False
    try:
        message = _message(mail, shop)
    except ValueError as error:
        raise MailRefused(f"the mail cannot be written: {error}") from error
    db.session.commit()
    server.send(
        message, private_addresses.vetted_address(own.host, own.port) if own else server.host
    )
    return True


def sender(shop: Shop) -> str:
    """Return the address that the shop's mail comes from.

    The installation's server uses a tenant's own address only at a domain that it has verified.
    """
    address = shop.sender_address
    if address and (
        shop.sealed_smtp or hosts.is_verified(current_tenant(), address.split("@")[-1])
    ):
        return address
    host = urlsplit(hosts.home_url(current_tenant())).hostname
    return current_settings().mail_from or f"no-reply@{host}"


def _address(email: str, name: str = "") -> Address:
    local, _, domain = email.rpartition("@")
    return Address(
        " ".join(name.split()), local, domain if domain.isascii() else idna.encode(domain).decode()
    )


def _message(mail: Mail, shop: Shop) -> EmailMessage:
    letter, name, language = (
        mail_content.write(mail),
        current_tenant().name,
        mail_content.language_of(mail),
    )
    author = _address(sender(shop), shop.sender_name or name)
    message = EmailMessage(_POLICY)
    message["From"], message["To"] = author, _address(mail.recipient)
    message["Subject"], message["Date"] = " ".join(letter.subject.split()), mail.created_at
    # The same on every try, so that a mailbox can drop a copy sent after a lost answer.
    message["Message-ID"] = message_id = f"<{mail.id}@{author.domain}>"
    earlier = letter.reply.references if letter.reply else []
    if earlier:
        message["In-Reply-To"] = earlier[-1]
    # Some relays replace the id above. A reply then still names ours, since it copies these.
    message["References"] = " ".join([message_id, *earlier])
    if mail.kind != "answer":
        message["Auto-Submitted"] = "auto-replied" if letter.reply else "auto-generated"
        message["X-Auto-Response-Suppress"] = "OOF, AutoReply"
    mailbox = mailboxes.find(letter.reply.mailbox if letter.reply else None)
    if reply_to := mailbox.address if mailbox else shop.contact_email:
        message["Reply-To"] = _address(reply_to)
    context = {"letter": letter, "name": name, "colours": colours.palette(shop)}
    with use_locale(language):
        text = render_template("mail/letter.txt", **context)
        message.set_content(text, cte="quoted-printable")
        if not letter.reply:
            html = render_template("mail/letter.html", **context)
            message.add_alternative(html, subtype="html", cte="quoted-printable")
    if mail.kind == "codes" and mail.order_id:
        _attach_terms(message, mail.order_id)
    if mail.kind == "answer":
        _attach_files(message, mail.cause)
    return message


def _attach_files(message: EmailMessage, event_id: str) -> None:
    for file in attachments.of_event(event_id):
        if not file.missing:
            maintype, subtype = file.content_type.split("/")
            message.add_attachment(
                attachments.content_of(file), maintype=maintype, subtype=subtype, filename=file.name
            )


def _attach_terms(message: EmailMessage, order_id: str) -> None:
    """Attach the terms that the buyer accepted, if any, as they stood when the order was placed."""
    for terms in contracts.accepted_with([order_id]):
        with use_locale(terms.page.language):
            file = render_template(
                "mail/terms.html",
                terms=terms,
                title=legal.title("terms"),
                name=current_tenant().name,
            )
        name = f"terms-{terms.order_number.removeprefix('#')}.html"
        message.add_attachment(file, subtype="html", cte="quoted-printable", filename=name)
