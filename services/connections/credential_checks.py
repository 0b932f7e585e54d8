"""Tests whether a connection's provider accepts the saved credentials."""

from dataclasses import dataclass

from models import db
from providers.adapter import Adapter, CallFailed
from providers.mail.adapter import Mail
from services.common import outbound, throttle
from services.common.i18n import _
from services.common.refusals import Conflict
from services.connections import connection_store, mailbox_access
from tenants.scope import current_tenant


@dataclass(frozen=True)
class Result:
    ok: bool
    detail: str


def can_test(adapter: Adapter) -> bool:
    """Tell whether a connection has credentials that a call could test."""
    return bool(adapter.imap_host) if isinstance(adapter, Mail) else adapter.checks_credentials


def run(name: str) -> Result:
    """Commit, and then call the provider with the connection's credentials."""
    adapter, live = connection_store.adapter(connection_store.get(name)), current_tenant().live
    if not can_test(adapter):
        raise Conflict(_("The connection '%(name)s' has no credentials to test.", name=name))
    throttle.spend("connection test", name)
    db.session.commit()  # No transaction stays open across a call.
    try:
        if isinstance(adapter, Mail):
            tokens = mailbox_access.tokens(name, adapter, outbound.call, anew=True)
            with mailbox_access.opened(adapter, tokens):
                return Result(True, _("The mailbox accepts the sign-in, and has the folder."))
        adapter.check_credentials(live, outbound.under_one_deadline())
    except CallFailed as error:
        why = adapter.without_secrets(str(error)).rstrip(".")
        return Result(False, _("The test failed: %(why)s.", why=why))
    return Result(
        True,
        _(
            "The provider accepts the saved credentials. This does not test the webhook secret "
            "or the hook address: only a notification from the provider does."
        ),
    )
