"""Fills the placeholders of legal texts, and keeps what they said for each order.

A distance-selling contract names the seller, the buyer and the items. A text's version never
changes, and neither does an order's `Contract`, so together they are the terms as they were agreed.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

from markupsafe import Markup, escape
from sqlalchemy import select

from models import Connection, Contract, Customer, LegalPage, Order, db, query
from services.common import formats, money, shop_settings
from services.common.i18n import _, use_locale
from services.common.money import ZERO
from services.content import markdown_text
from services.events.outcome import LockedOrder
from services.orders import order_links, order_status
from tenants import shop_cache
from tenants.scope import current_tenant

PLACEHOLDERS = (
    *("shop_name", "seller_name", "seller_address", "seller_tax_id", "seller_email"),
    *("seller_phone", "buyer_name", "buyer_email", "buyer_phone", "buyer_address"),
    *("order_number", "date", "items", "total", "payment"),
)
BLANK = "…………"
"""Stands for what is not known, as in a printed form."""

_PLACEHOLDER = re.compile(r"\{([A-Za-z_]{1,40})\}")
_DETAILS = ("name", "phone", "address")

Facts = Mapping[str, str | None]


@dataclass(frozen=True)
class Accepted:
    """The terms of one order."""

    page: LegalPage
    html: Markup
    order_number: str


def unknown_placeholders(text: str) -> list[str]:
    return sorted(set(_PLACEHOLDER.findall(text)) - set(PLACEHOLDERS))


def html(page: LegalPage, facts: Facts) -> Markup:
    """Return a legal text as HTML. What fills a placeholder stays text, whoever typed it."""
    if not page.is_markdown:
        return Markup('<p class="lines">{}</p>').format(page.text)

    def fill(found: re.Match[str]) -> str:
        lines = (facts.get(found[1]) or BLANK).splitlines()
        return Markup("<br>").join(map(escape, lines))

    return Markup(_PLACEHOLDER.sub(fill, str(markdown_text.html(page.text))))


def seller_facts() -> dict[str, str | None]:
    shop, seller, name = shop_settings.current(), shop_settings.seller(), current_tenant().name
    return {
        "shop_name": name,
        "seller_name": seller.company or name,
        "seller_address": seller.address,
        "seller_tax_id": seller.tax_id,
        "seller_email": shop.contact_email,
        "seller_phone": shop.contact_phone,
    }


def buyer_facts(
    email: str | None, typed: Mapping[str, str], account: Customer | None
) -> dict[str, str | None]:
    """Name a buyer by what they typed at checkout, or else by their account."""
    address = ", ".join(filter(None, map(typed.get, ("address", "city", "country"))))
    name = (account.company or account.name) if account else None
    return {
        "buyer_name": typed.get("name") or name or email,
        "buyer_email": email,
        "buyer_phone": typed.get("phone") or (account.phone if account else None),
        "buyer_address": address or (account.address if account else None),
    }


def goods_facts(lines: Iterable[tuple[int, str, Decimal]], total: Decimal) -> dict[str, str]:
    """Describe what is bought, from each line's quantity, name and unit price."""
    priced = [(f"{quantity} × {name}", quantity * price) for quantity, name, price in lines]
    items = [f"{words}: {formats.money(amount)}" for words, amount in priced]
    if (discount := money.rounded(sum((amount for _words, amount in priced), ZERO)) - total) > 0:
        items.append(_("Discount: %(amount)s", amount=formats.money(discount)))
    return {
        "items": "\n".join(items),
        "total": formats.money(total),
        "date": formats.moment(datetime.now(UTC), shop_settings.time_zone()),
    }


@shop_cache.cached
def _placeholders_in(terms_id: str | None) -> tuple[str, set[str]]:
    """Return the language of a text and its placeholders, without fetching the text."""
    found = terms_id and query.first(
        """
        SELECT language, ARRAY(SELECT (regexp_matches(text, '[{]([a-z_]+)[}]', 'g'))[1]) AS names
        FROM legal_pages WHERE id = :id AND is_markdown
        """,
        id=terms_id,
    )
    return (found.language, set(found.names)) if found else ("", set())


def details_to_ask(terms_id: str | None, account: Customer | None) -> list[str]:
    """Return the details of the buyer that these terms name, and that their account lacks."""
    _language, names = _placeholders_in(terms_id)
    lacking = {name for name, text in buyer_facts(None, {}, account).items() if not text}
    return [detail for detail in _DETAILS if f"buyer_{detail}" in names & lacking]


def record(
    terms_id: str | None, order: LockedOrder, typed: Mapping[str, str], way: Connection | None
) -> None:
    """Keep what the placeholders of a new order's terms stand for, in the language of the terms."""
    language, names = _placeholders_in(terms_id)
    if not names:
        return
    account = db.session.scalar(select(Customer).filter_by(id=order.wallet.id))
    lines = ((line.quantity, line.name, line.price) for line in order.lines)
    with use_locale(language):
        facts = {
            **seller_facts(),
            **buyer_facts(order.wallet.email, typed, account),
            **goods_facts(lines, order.total),
            "order_number": order_links.number(order.id),
            "payment": order_status.payment_name(way) if way else _("Wallet"),
        }
    kept = {name: text for name, text in facts.items() if name in names and text}
    db.session.add(Contract(order_id=order.id, facts=kept))


def details_of(order_id: str) -> dict[str, str]:
    """Return the buyer's details in an order's terms, for an order that repeats it."""
    facts = db.session.scalar(select(Contract.facts).filter_by(order_id=order_id)) or {}
    return {name: facts[f"buyer_{name}"] for name in _DETAILS if f"buyer_{name}" in facts}


def accepted_with(order_ids: Iterable[str]) -> list[Accepted]:
    """Return the terms of those of these orders that have any, as they stood when ordered."""
    found = db.session.execute(
        select(Order.id, LegalPage, Contract.facts)
        .select_from(Order)
        .join(LegalPage)
        .outerjoin(Contract, Contract.order_id == Order.id)
        .where(Order.id.in_(order_ids))
        .order_by(Order.seq)
    )
    return [
        Accepted(page, html(page, facts or {}), order_links.number(order_id))
        for order_id, page, facts in found
    ]
