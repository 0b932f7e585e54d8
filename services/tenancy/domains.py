"""Claims and verifies shops' own domains.

The table is outside row-level security, so each statement names the tenant.
"""

import ipaddress
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

import dns.exception
import dns.name
from sqlalchemy import delete, func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.exc import IntegrityError

from models import Domain, Tenant, db
from providers.fields import storable
from services.common.i18n import _
from services.common.refusals import Conflict, Invalid, NotFound
from settings import current_settings
from tenants import hosts

MOST_PER_TENANT = 10
DNS_DEADLINE_SECONDS = 4

_PROOF_PREFIX = "_shop-verification."
_LONGEST_HOST = 253 - len(_PROOF_PREFIX)
# A last label that starts with a digit is some spelling of an IP address.
_HOST = re.compile(r"([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)+[a-z][a-z0-9-]*[a-z0-9]")


@dataclass(frozen=True)
class Record:
    """A DNS record that the owner is asked to add."""

    type: str
    name: str
    value: str


def parse_host(typed: str) -> str:
    """Return the host of a typed address, in the ASCII that a browser sends. Raises Invalid."""
    authority = re.split(r"[/?#\\]", re.sub(r"(?i)^(https?:)?//", "", typed.strip()))[0]
    name = re.sub(r":[0-9]+$", "", authority)
    if _ip_version(authority) or _ip_version(name.strip("[]")):
        raise Invalid(
            _("This is an IP address. Give a name, such as shop.example.com."), field="host"
        )
    try:
        # IDNA would make an i with two dots of İ, which no Turkish name has.
        encoded = dns.name.from_unicode(name.replace("İ", "i"), None, dns.name.IDNA_2008_UTS_46)
        host = encoded.to_text(omit_final_dot=True)
    except (dns.exception.DNSException, UnicodeError):
        host = ""
    if host == hosts.base_host() or f".{host}".endswith((hosts.shops_suffix(), ".localhost")):
        raise Invalid(
            _("This name belongs to the installation. Give a domain of your own."), field="host"
        )
    if not _HOST.fullmatch(host) or len(host) > _LONGEST_HOST:
        raise Invalid(
            _("This is not a domain name. It should look like shop.example.com."), field="host"
        )
    return host


def _ip_version(text: str) -> int | None:
    try:
        return ipaddress.ip_address(text).version
    except ValueError:
        return None


def readable(host: str) -> str:
    """Return a host in Unicode, such as with its Turkish or Polish letters."""
    return dns.name.from_text(host).to_unicode(True, dns.name.IDNA_2008_Practical)


def for_tenants(*tenants: Tenant) -> Sequence[Domain]:
    """Return the tenants' domains. The one that links use comes first."""
    theirs = select(Domain).where(Domain.tenant_id.in_(tenant.id for tenant in tenants))
    return db.session.scalars(theirs.order_by(Domain.verified_at.nulls_last(), Domain.host)).all()


def get(tenant: Tenant, host: str) -> Domain:
    return _get(tenant.id, host)


def _get(tenant_id: int, host: str) -> Domain:
    own = select(Domain).filter_by(tenant_id=tenant_id, host=storable(host))
    if domain := db.session.scalar(own):
        return domain
    raise NotFound(_("There is no such domain."))


def claim(tenant: Tenant, host: str) -> bool:
    """Add an unverified domain. Returns False if the tenant has it already.

    Whether another tenant has it is revealed only after the proof.
    """
    if sum(domain.host != host for domain in for_tenants(tenant)) >= MOST_PER_TENANT:
        raise Invalid(
            _("A shop can have %(most)s domains. Remove one first.", most=MOST_PER_TENANT),
            field="host",
        )
    row = insert(Domain).values(tenant_id=tenant.id, host=host, token=secrets.token_hex(16))
    return db.session.scalar(row.on_conflict_do_nothing().returning(Domain.host)) is not None


def remove(tenant: Tenant, host: str) -> bool:
    """Remove a domain. Returns False if the tenant does not have it."""
    own = delete(Domain).filter_by(tenant_id=tenant.id, host=storable(host))
    return db.session.scalar(own.returning(Domain.host)) is not None


def proof_record(domain: Domain) -> Record:
    """Return the TXT record that proves control of the domain."""
    return Record("TXT", _PROOF_PREFIX + domain.host, f"shop-verification={domain.token}")


def address_record(domain: Domain) -> Record:
    """Return the DNS record that leads the domain's visitors to this installation."""
    base = hosts.base_host()
    return Record({4: "A", 6: "AAAA", None: "CNAME"}[_ip_version(base)], domain.host, base)


def verify(domain: Domain) -> bool:
    """Look up the TXT record and mark the domain as verified. Returns False if it was already.

    It commits, so that no connection is held during the look-up.
    """
    if domain.verified_at:
        return False
    wanted = proof_record(domain)
    db.session.commit()
    found = _txt_records(wanted.name)
    if not found:
        raise Invalid(
            _(
                "No TXT record was found at %(name)s. A new record can take an hour to show.",
                name=wanted.name,
            )
        )
    if wanted.value not in found:
        raise Invalid(
            _(
                "The TXT record at %(name)s says “%(found)s”, but it must say “%(wanted)s”.",
                name=wanted.name,
                found="”, “".join(text[:80] for text in sorted(found)[:3]),
                wanted=wanted.value,
            )
        )
    return mark_verified(domain)


def mark_verified(domain: Domain) -> bool:
    """Mark a domain as verified. Returns False if it was already."""
    unverified = update(Domain).filter_by(
        tenant_id=domain.tenant_id, host=domain.host, verified_at=None
    )
    try:
        with db.session.begin_nested():
            marked = db.session.scalar(
                unverified.values(verified_at=func.now()).returning(Domain.host)
            )
    except IntegrityError:
        raise Conflict(
            _(
                "Another shop is served at %(host)s. Its owner or the operator must remove the "
                "domain there first.",
                host=readable(domain.host),
            )
        ) from None
    if marked is None:
        _get(domain.tenant_id, domain.host)  # It may have been removed since it was read.
    return marked is not None


def _txt_records(name: str) -> list[str]:
    import dns.resolver

    server = current_settings().dns_server
    try:
        resolver = dns.resolver.Resolver(configure=not server)
        if server:
            address, _colon, port = server.partition(":")
            resolver.nameservers, resolver.port = [address], int(port or 53)
        answer = resolver.resolve(f"{name}.", "TXT", lifetime=DNS_DEADLINE_SECONDS)
    except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
        return []
    except dns.exception.DNSException:
        raise Invalid(
            _("The DNS gave no answer about %(name)s. Try again in a minute.", name=name)
        ) from None
    # Some DNS editors keep the quotes that were pasted with a value.
    return [b"".join(record.strings).decode("ascii", "replace").strip('" ') for record in answer]
