"""Opens a `mail` connection's mailbox, and keeps its OAuth tokens."""

from contextlib import AbstractContextManager

from models import db, query
from providers.adapter import Call
from providers.mail import imap, oauth
from providers.mail.adapter import Mail
from providers.mail.oauth import Tokens
from services.common import private_addresses
from services.events.event_store import digest
from tenants.scope import current_vault


def tokens(connection: str, settings: Mail, call: Call, *, anew: bool = False) -> Tokens | None:
    """Return the mailbox's OAuth tokens, if it has any. It commits, and raises CallFailed."""
    if not settings.token_url:
        return None
    sealed = query.value("SELECT sealed_tokens FROM mailboxes WHERE id = :id", id=connection)
    known = Tokens.model_validate_json(current_vault().unseal(sealed, "tokens")) if sealed else None
    db.session.commit()
    # They outlast other changes of the settings, whose own refresh token may have run out by now.
    first = settings.refresh_token and settings.refresh_token.get_secret_value()
    grant = digest([settings.imap_host, settings.token_url, settings.client_id, first or ""])
    if known and known.given_for != grant:
        known = None
    if known and known.is_fresh and not anew:
        return known
    renewed = oauth.renewed(settings, known, call)
    renewed.given_for = grant
    db.session.connection()  # It loads the tenant's newest keys.
    query.run(
        "UPDATE mailboxes SET sealed_tokens = :sealed WHERE id = :id",
        id=connection,
        sealed=current_vault().seal(renewed.model_dump_json(), "tokens"),
    )
    db.session.commit()
    return renewed


def opened(settings: Mail, tokens: Tokens | None) -> AbstractContextManager[imap.Folder]:
    """Open the mailbox's folder, unless its host is a private one. Raises CallFailed."""
    address = private_addresses.vetted_address(settings.imap_host or "", settings.imap_port)
    return imap.opened(settings, address, tokens)
