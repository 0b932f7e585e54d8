"""Checks what a provider wants to know of the buyer, beyond the e-mail address."""

import ipaddress
import re
from collections.abc import Mapping
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network

from models import Connection
from providers import ADAPTERS
from services.common import phones
from services.common.i18n import _
from services.common.refusals import Invalid, InvalidFields


def required_by(connection: Connection) -> list[str]:
    """Return the details that the buyer must type. The IP address can come from the request."""
    return [name for name in ADAPTERS[connection.provider].buyer_details if name != "ip"]


def optional_for(connection: Connection) -> list[str]:
    """Return the details that the buyer may leave out."""
    return list(ADAPTERS[connection.provider].optional_buyer_details)


def checked(connection: Connection, given: Mapping[str, str]) -> dict[str, str]:
    """Return only the details that this provider takes, normalised. Raises InvalidFields."""
    taken = [*ADAPTERS[connection.provider].buyer_details, *optional_for(connection)]
    details = {name: given[name] for name in taken if given.get(name)}
    errors = {
        name: _("is needed for this way to pay")
        for name in required_by(connection)
        if name not in details
    }
    if "phone" in details:
        details["phone"] = phones.bare(details["phone"])
        if not re.fullmatch(r"\+?[0-9]{7,15}", details["phone"]):
            errors["phone"] = _("must be a phone number of 7 to 15 digits")
    if "national_id" in details:
        details["national_id"] = re.sub(r"[\s.-]", "", details["national_id"]).upper()
        if not re.fullmatch("[A-Z0-9]{5,20}", details["national_id"]):
            errors["national_id"] = _("must be 5 to 20 letters and digits")
    if "ip" in details:
        details["ip"] = ip_address(details["ip"])
        if not details["ip"]:
            errors["ip"] = _("must be an IP address")
    if errors:
        raise InvalidFields([(f"buyer.{name}", why) for name, why in errors.items()])
    return details


def check_email(connection: Connection, email: str) -> None:
    """Refuse an e-mail address that is too long for this provider."""
    longest = ADAPTERS[connection.provider].longest_email
    if longest and len(email) > longest:
        why = _(
            "This way to pay takes e-mail addresses of up to %(longest)s characters. "
            "Use a shorter one, or choose another way to pay.",
            longest=longest,
        )
        raise Invalid(why, field="email")


def ip_address(text: str | None) -> str:
    """Return an IP address in its shortest form, or an empty string if the text is not one."""
    try:
        address = ipaddress.ip_address((text or "").partition("%")[0])
    except ValueError:
        return ""
    return str(getattr(address, "ipv4_mapped", None) or address)


def network(address: IPv4Address | IPv6Address) -> IPv4Network | IPv6Network:
    """Return the network that counts as one person's. An IPv6 subscriber has a whole /64."""
    return ipaddress.ip_network((address, 64 if address.version == 6 else 32), strict=False)
