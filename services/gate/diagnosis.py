"""Works out the likely cause of a refusal when someone looks, so that the gate need not."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from urllib.parse import urlsplit

from babel.dates import format_timedelta
from sqlalchemy import select

from models import Connection, ConnectionSettings, Domain, db
from providers.adapter import Adapter, HookRequest
from services.common import formats, shop_settings
from services.common.i18n import _, current_language
from services.connections import connection_store, signing_secrets
from services.connections.provider_guides import GUIDES
from services.gate import attempts, intake, recheck
from services.gate.attempts import StoredAttempt
from settings import current_settings
from tenants import directory
from tenants.scope import current_tenant, current_vault

# Anyone can send what is examined here, so the work for one page is limited.
CPU_SECONDS = 0.5
MAX_CONNECTIONS = 30
MAX_DOMAINS = 5
LONGEST_SPAN_SECONDS = 100 * 365 * 24 * 3600


@dataclass(frozen=True)
class Cause:
    text: str
    advice: str = ""
    passes_now: bool = False


class _OutOfTime(Exception):
    pass


class Diagnosis:
    """Explains one connection's refused attempts, within the CPU time of one page view."""

    def __init__(self, connection: Connection) -> None:
        self._name, self._guide = connection.name, GUIDES[connection.provider]
        self.secrets = signing_secrets.history(connection)
        self._hook = recheck.current_hook(connection.name)
        self._others = _other_adapters(connection)
        self._domains = db.session.scalars(
            select(Domain.host).filter_by(tenant_id=current_tenant().id).limit(MAX_DOMAINS)
        ).all()
        self._zone = shop_settings.time_zone()
        self._deadline = time.thread_time() + CPU_SECONDS

    @property
    def adapters(self) -> list[Adapter]:
        return [*(secret.adapter for secret in self.secrets), *self._others.values()]

    def cause(self, attempt: StoredAttempt) -> Cause | None:
        """Return the likely cause of an attempt's refusal, or None if it was not refused."""
        if attempt.verdict == "malformed":
            return _unreadable()
        if attempt.verdict not in ("stale", "bad_signature"):
            return None
        if attempt.rechecked_at:
            return Cause(_("Let in later, when it was checked again."))
        if attempt.emptied:
            return Cause(attempts.why_emptied(attempt.emptied))
        if missing := [
            header for header in self._guide.signature_headers if header not in attempt.headers
        ]:
            return _no_token() if self._guide.has_token else _unsigned(missing[0])
        if attempt.body is None:
            return Cause(_("Open the attempt to see the likely cause."))
        try:
            return self._by_its_signature(attempt)
        except _OutOfTime:
            return Cause(_("Not examined: that would have taken too long on this page."))

    def _by_its_signature(self, attempt: StoredAttempt) -> Cause:
        self._check_deadline()
        inbound = attempts.inbound_request(attempt)
        request = HookRequest(attempt.method, attempt.url, attempt.headers, inbound.body)
        if attempt.verdict == "stale":
            return self._clock(attempt, request)
        verification = intake.verify(self._hook, inbound, attempt.received_at)
        match verification.refusal:
            case None:
                return Cause(
                    _("It matches the secret that is saved now."),
                    _("Check the refused attempts again to apply it."),
                    passes_now=True,
                )
            case "stale":
                return self._clock(attempt, verification.request)
            case "malformed":
                return _unreadable()
        return (
            self._previous_secret(request)
            or self._other_connection(request)
            or self._other_address(request, inbound.target)
            or (_wrong_token() if self._guide.has_token else _wrong_secret())
        )

    def _clock(self, attempt: StoredAttempt, request: HookRequest) -> Cause:
        came = int(attempt.received_at.timestamp())
        for secret in self.secrets:
            self._check_deadline()
            if (signed := secret.adapter.verify(request)) and signed.at is not None:
                return _clock_off(came, signed.at, secret.adapter.replay_window_seconds)
        return Cause(_("It was signed too long before or after it came."))

    def _previous_secret(self, request: HookRequest) -> Cause | None:
        for secret in self.secrets:
            if secret.retires_at and not secret.verifies and self._signed(secret.adapter, request):
                return Cause(
                    _(
                        "It matches the previous secret, which ended on %(when)s.",
                        when=formats.moment(secret.retires_at, self._zone),
                    ),
                    _("The provider still has the old hook address. Give it the new one.")
                    if self._guide.has_token
                    else _(
                        "The sender still signs with the old secret. Both sides need the same one."
                    ),
                )
        return None

    def _other_connection(self, request: HookRequest) -> Cause | None:
        for name, adapter in self._others.items():
            if self._signed(adapter, request):
                return Cause(
                    _("It matches the secret of another connection, %(name)s.", name=name),
                    _("The sender has the wrong hook address, or the two secrets were mixed up."),
                )
        return None

    def _other_address(self, request: HookRequest, target: str) -> Cause | None:
        if not self._guide.signs_address:
            return None
        for url in self._addresses(target):
            if self._signed(self.secrets[0].adapter, replace(request, url=url)):
                return Cause(
                    _("It was signed for another address: %(url)s", url=url.partition("?")[0]),
                    _(
                        "The secret is right. Give the provider exactly this address: %(url)s",
                        url=connection_store.hook_url(self._name),
                    ),
                )
        return None

    def _addresses(self, target: str) -> Iterator[str]:
        """Yield the addresses that reach this hook too, by way of a proxy or a redirect."""
        path, mark, query = target.partition("?")
        other_path = path.removesuffix("/") if path.endswith("/") else f"{path}/"
        for origin in self._origins:
            yield from (origin + spelling + mark + query for spelling in (path, other_path))

    @cached_property
    def _origins(self) -> list[str]:
        base = urlsplit(current_settings().base_url)
        shop = urlsplit(directory.shop_url(current_tenant().slug))
        own_port = f":{base.port}" if base.port else ""
        hosts = [url.netloc.removesuffix(own_port) for url in (base, shop)] + list(self._domains)
        return [
            f"{scheme}://{host}{port}"
            # With no port first: a provider that tries an address both ways matches with any.
            for port in dict.fromkeys(["", own_port, ":8000", ":8080", ":8443"])
            for host in hosts
            for scheme in ("https", "http")
        ]

    def _signed(self, adapter: Adapter, request: HookRequest) -> bool:
        self._check_deadline()
        return adapter.verify(request) is not None

    def _check_deadline(self) -> None:
        if time.thread_time() > self._deadline:
            raise _OutOfTime


def _other_adapters(connection: Connection) -> dict[str, Adapter]:
    others = db.session.execute(
        select(Connection.name, Connection.provider, ConnectionSettings.sealed)
        .join(ConnectionSettings)
        .where(ConnectionSettings.version == Connection.version, Connection.name != connection.name)
        .order_by(Connection.provider != connection.provider, Connection.seq.desc())
        .limit(MAX_CONNECTIONS)
    )
    vault = current_vault()
    return {
        name: connection_store.open_adapter(vault, name, provider, sealed)
        for name, provider, sealed in others
    }


def _unsigned(header: str) -> Cause:
    return Cause(
        _("It is not signed: the %(header)s header is missing.", header=header),
        _(
            "A browser, a scanner or another provider called this address, "
            "or a proxy removed the header."
        ),
    )


def _wrong_secret() -> Cause:
    return Cause(
        _("The secret is wrong: the signature matches none that is saved here."),
        _(
            "If your provider sent this, copy the secret from it again and save it, then "
            "check the refused attempts again. If a stranger did, nothing needs doing."
        ),
    )


def _no_token() -> Cause:
    return replace(_wrong_token(), text=_("The secret at the end of the hook address is missing."))


def _wrong_token() -> Cause:
    return Cause(
        _("The secret at the end of the hook address is wrong."),
        _(
            "If your provider sent this, give it the whole hook address again. "
            "If a stranger did, nothing needs doing."
        ),
    )


def _unreadable() -> Cause:
    return Cause(
        _("The signature is right, but the body cannot be read."),
        _("The sender must correct the notification and send it again."),
    )


def _clock_off(came: int, signed_at: int, window_seconds: int) -> Cause:
    if abs(came - signed_at // 1000) <= window_seconds:
        return Cause(
            _("Its time is in milliseconds."), _("The sender must sign with a time in seconds.")
        )
    span = _span(abs(came - signed_at))
    return Cause(
        _(
            "Clock off by %(span)s: the sender's is behind ours, or the request was held up.",
            span=span,
        )
        if signed_at < came
        else _("Clock off by %(span)s: the sender's is ahead of ours.", span=span),
        _(
            "The secret is right, but the limit is %(span)s, so it stays refused. "
            "Have both clocks checked, and the notification sent again.",
            span=_span(window_seconds),
        ),
    )


def _span(seconds: int) -> str:
    length = timedelta(seconds=min(seconds, LONGEST_SPAN_SECONDS))
    return format_timedelta(length, threshold=2, locale=current_language())
