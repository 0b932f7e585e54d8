"""Stores a tenant's connections to providers, and rotates their secrets."""

import itertools
import json
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from pydantic import SecretStr
from sqlalchemy import func, select, update
from sqlalchemy.dialects.postgresql import insert

from models import Connection, ConnectionSettings, db, query
from providers import ADAPTERS
from providers.adapter import Adapter, HostedCheckout
from providers.carrier import Carrier
from providers.hook_token import TOKEN_SETTING, TokenAdapter
from providers.supplier import Supplier
from services.common import private_addresses
from services.common.i18n import _
from services.common.job_queue import wake_after_commit
from services.common.refusals import Conflict, Invalid, InvalidFields, NotFound
from services.common.validation import validated
from services.connections import mailboxes, setting_errors, sync_requests
from settings import current_settings
from tenants import shop_cache
from tenants.scope import current_tenant, current_vault
from tenants.vault import Vault

NAME_PATTERN = r"[a-z0-9][a-z0-9_-]{0,62}"
# A `standard` connection's name is its provider code, so it cannot be one that has another meaning.
RESERVED_NAMES = frozenset({"wallet", "api", "form", "system", "staff"})
PROVIDER_CODES = frozenset(ADAPTERS) - {"standard"}


def hook_path(slug: str, name: str) -> str:
    return f"/hooks/{slug}/{name}"


def hook_url(name: str) -> str:
    return current_settings().base_url + hook_path(current_tenant().slug, name)


def hook_address(connection: Connection) -> str:
    """Return the webhook address to give to the provider. With a token, only owners may see it."""
    url = hook_url(connection.name)
    has_token = issubclass(ADAPTERS[connection.provider], TokenAdapter)
    return adapter(connection).hook_address(url) if has_token else url


def find(name: str, *, lock: bool = False) -> Connection | None:
    wanted = select(Connection).where(Connection.name == name)
    return db.session.scalar(wanted.with_for_update(key_share=True) if lock else wanted)


def get(name: str, *, lock: bool = False) -> Connection:
    if connection := find(name, lock=lock):
        return connection
    raise NotFound(_("There is no connection named '%(name)s'.", name=name))


def takes_hooks(connection: Connection) -> bool:
    return ADAPTERS[connection.provider].takes_hooks


def only_supplies(provider: str) -> bool:
    """Return whether the provider is a supplier, and takes no payments and carries no SMS."""
    kind = ADAPTERS[provider]
    return issubclass(kind, Supplier) and not issubclass(kind, HostedCheckout | Carrier)


def get_with_hook(name: str, *, lock: bool = False) -> Connection:
    if takes_hooks(connection := get(name, lock=lock)):
        return connection
    raise NotFound(_("The connection '%(name)s' takes no webhooks.", name=name))


def open_adapter(vault: Vault, name: str, provider: str, sealed: bytes) -> Adapter:
    """Decrypt one version of a connection's settings, and return them as its adapter."""
    return ADAPTERS[provider].model_validate_json(vault.unseal(sealed, f"settings of {name}"))


def adapter(connection: Connection) -> Adapter:
    """Return the connection's adapter, with its current settings."""
    return _adapter(connection.name, connection.provider, connection.version)


@shop_cache.cached
def _adapter(name: str, provider: str, version: int) -> Adapter:
    wanted = select(ConnectionSettings.sealed).filter_by(connection=name, version=version)
    sealed = db.session.scalars(wanted).one()
    return open_adapter(current_vault(), name, provider, sealed)


@shop_cache.cached_rows
def on_offer() -> list[Connection]:
    """Return the connections that a customer can pay with. Paused ones mean a wait, so go last."""
    return sorted(
        (connection for connection in taking_payments() if connection.offered),
        key=lambda connection: connection.paused,
    )


def taking_payments() -> list[Connection]:
    current = select(Connection, ConnectionSettings.sealed).join(ConnectionSettings)
    current = current.where(ConnectionSettings.version == Connection.version)
    vault = current_vault()
    return [
        connection
        for connection, sealed in db.session.execute(current.order_by(Connection.seq))
        if open_adapter(vault, connection.name, connection.provider, sealed).takes_payments
    ]


def available_providers() -> list[str]:
    return [provider for provider in ADAPTERS if provider != "sandbox" or not current_tenant().live]


def currency_error(provider: str) -> str | None:
    """Return why this shop cannot use the provider, if its currency is the reason."""
    taken, ours = ADAPTERS[provider].currencies, current_tenant().currency
    if not taken or ours in taken:
        return None
    return _(
        "This shop sells in %(currency)s, and this provider takes only %(taken)s.",
        currency=ours,
        taken=", ".join(taken),
    )


def free_name(wanted: str) -> str:
    """Return the wanted name, with a number after it if a connection has it already."""
    taken = set(db.session.scalars(select(Connection.name)))
    numbered = (f"{wanted}-{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([wanted], numbered) if name not in taken)


def check_name(name: str, provider: str) -> None:
    """Refuse a name that `create` would, before it is given to a provider as part of an address."""
    _refuse_if_reserved(name, provider)
    if find(name):
        raise _taken(name)


def create(
    name: str, provider: str, settings: Mapping[str, Any]
) -> tuple[Connection, dict[str, str]]:
    """Create a connection, and return it with the secrets that were made for it."""
    if provider not in ADAPTERS:
        raise Invalid(_("must be one of %(names)s", names=", ".join(ADAPTERS)), field="provider")
    if provider not in available_providers():
        raise Invalid(_("the sandbox is only for test shops"), field="provider")
    if why := currency_error(provider):
        raise Invalid(why, field="provider")
    _refuse_if_reserved(name, provider)
    code = ADAPTERS[provider].provider_code(name)
    made = _made_secrets(provider, settings)
    defaults = {} if current_tenant().live else ADAPTERS[provider].test_shop_defaults
    checked = _checked(provider, {**defaults, **settings, **made})
    # A `standard` sender has no payment page, so buyers could not pay until the owner says how.
    new = insert(Connection).values(
        name=name, provider=provider, provider_code=code, version=1, offered=provider != "standard"
    )
    connection = db.session.scalar(new.on_conflict_do_nothing().returning(Connection))
    if connection is None:
        raise _taken(name)
    _store(connection, checked)
    return connection, made


def create_once(name: str, provider: str, settings: Mapping[str, Any]) -> bool:
    """Create a connection, or return False if the same one exists, as after a double click."""
    try:
        create(name, provider, settings)
    except Conflict:
        existing = get(name)
        if existing.provider != provider or not has_settings(existing, settings):
            raise
        return False
    return True


def has_settings(connection: Connection, settings: Mapping[str, Any]) -> bool:
    """Return whether saving these settings would change nothing."""
    current = adapter(connection)
    return _checked(connection.provider, {**_revealed(current), **settings}) == current


def rotate(
    connection: Connection, changes: Mapping[str, Any], grace: timedelta | None
) -> dict[str, str]:
    """Change settings of a locked connection. Earlier secrets verify for `grace` at the most.

    A `grace` of None is for a change that keeps the signing secret: an overlap runs on as it was.
    With no changes, a secret that is ours to choose is made anew, and returned.
    """
    current = adapter(connection)
    made = {} if changes else _made_secrets(connection.provider, changes)
    kept = _revealed(current)
    url = current.sandbox_url_setting
    if url and changes.get(url, kept.get(url)) != kept.get(url):
        kept.pop("sandbox", None)  # It was said of the earlier address.
    changed = _checked(connection.provider, {**kept, **changes, **made})
    if any(getattr(changed, name) != getattr(current, name) for name in current.url_settings):
        # Otherwise whoever may edit the address could have the stored secrets sent to themselves.
        secrets = [name for name, value in changed if isinstance(value, SecretStr)]
        known = {*changes, TOKEN_SETTING}  # They can read the token in the hook address anyway.
        if missing := [f"settings.{name}" for name in secrets if name not in known]:
            why = _("must be given again with a new host")
            raise InvalidFields([(name, why) for name in missing])
    _supersede(connection, changed, grace, same_secret=grace is None or changed == current)
    return made


def end_overlap(connection: Connection) -> None:
    """Retire a locked connection's earlier secrets, so that only the current one verifies."""
    _supersede(connection, adapter(connection), timedelta(0), same_secret=True)


def _supersede(
    connection: Connection, settings: Adapter, grace: timedelta | None, *, same_secret: bool
) -> None:
    earlier = update(ConnectionSettings).filter_by(connection=connection.name)
    if grace is not None:
        retirement = func.least(ConnectionSettings.retires_at, func.now() + grace)
        db.session.execute(earlier.values(retires_at=retirement))
    if same_secret:
        # A repeat of the call, or the end of an overlap: the current secret needs no copy.
        db.session.execute(
            earlier.filter_by(version=connection.version).values(retires_at=func.now())
        )
    connection.version += 1
    _store(connection, settings)
    end_sms_back_off(connection.name)


def set_paused(name: str, paused: bool) -> Connection:
    connection = get(name, lock=True)
    connection.paused = paused
    connection.paused_by_audit &= paused
    wake_after_commit("settle")
    return connection


def _refuse_if_reserved(name: str, provider: str) -> None:
    code = ADAPTERS[provider].provider_code(name)
    if name in RESERVED_NAMES or (code != provider and code in PROVIDER_CODES):
        raise Invalid(_("'%(name)s' is reserved; choose another", name=name), field="name")


def _taken(name: str) -> Conflict:
    return Conflict(_("there is already a connection named '%(name)s'", name=name), field="name")


def _made_secrets(provider: str, given: Mapping[str, Any]) -> dict[str, str]:
    secrets = ADAPTERS[provider].make_secrets()
    return {name: secret for name, secret in secrets.items() if given.get(name) is None}


def _checked(provider: str, settings: Mapping[str, Any]) -> Adapter:
    defaults = ADAPTERS[provider].defaults_for(current_tenant().currency).items()
    settings = {**settings, **{name: value for name, value in defaults if not settings.get(name)}}
    try:
        checked = validated(ADAPTERS[provider], settings, prefix="settings.")
    except InvalidFields as refusal:
        errors = [(name, setting_errors.translated(why)) for name, why in refusal.faults]
        raise InvalidFields(errors) from None
    for name in checked.url_settings:
        url = getattr(checked, name)
        if url and not (provider == "paidonce" and private_addresses.is_this_installation(url)):
            private_addresses.refuse_if_plainly_private(url, f"settings.{name}")
    if isinstance(checked, Supplier) and not checked.fits_shop(current_tenant().live):
        raise Invalid(
            _("A live shop cannot buy from a supplier's sandbox.")
            if current_tenant().live
            else _("A test shop can buy only from a supplier's sandbox."),
            field="settings.sandbox" if checked.sandbox_url_setting else "settings",
        )
    return checked


def _revealed(settings: Adapter) -> dict[str, Any]:
    return {
        name: value.get_secret_value() if isinstance(value, SecretStr) else value
        for name, value in settings.model_dump(exclude_unset=True).items()
    }


def _store(connection: Connection, settings: Adapter) -> None:
    sealed = current_vault().seal(json.dumps(_revealed(settings)), f"settings of {connection.name}")
    db.session.add(
        ConnectionSettings(connection=connection.name, version=connection.version, sealed=sealed)
    )
    db.session.flush()
    sync_requests.after_new_settings(connection.name, settings)
    mailboxes.after_new_settings(connection.name, settings)


def end_sms_back_off(connection: str) -> None:
    """End our own back-off. A provider's `Retry-After` still holds."""
    sql = "UPDATE routes SET next_send_at = now() WHERE connection = :connection"
    query.run(sql, connection=connection)
    wake_after_commit("dispatch")
