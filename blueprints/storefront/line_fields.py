"""Asks the buyer for a product's fields, such as a player id, and checks them before the cart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from flask import abort, get_template_attribute, make_response, render_template, request, session

from blueprints.pages import crowds
from blueprints.pages.answers import refusal_text
from blueprints.pages.areas import ANYONE, storefront
from blueprints.storefront import buyers, line_keys
from providers.fields import storable
from services.catalogue import offers, product_fields, products
from services.common.i18n import _
from services.common.refusals import Invalid, InvalidFields, TooMany
from services.fulfilment import player_checks

PREFIX = "field-"
# The names share the session's cookie with the cart.
LONGEST_NAME = 32
NAMES_KEPT = 8


@dataclass(frozen=True)
class CartRow:
    """A line as the cart's page shows it."""

    line: str
    offer: offers.Offer
    quantity: int
    of_product: int
    """The quantity of all the lines that have its product."""
    recipient: str
    player: str | None
    fault: str | None
    """Why it cannot be ordered as it stands, as after the shop has changed the product's fields."""


def cart_rows(on_sale: Sequence[offers.Offer]) -> list[CartRow]:
    """Return the cart's lines whose products are on sale."""
    by_sku, totals = {offer.sku: offer for offer in on_sale}, buyers.cart()
    rows, players = [], dict(session.get("players", ()))
    for line, quantity in buyers.cart_lines().items():
        if offer := by_sku.get(line_keys.sku_of(line)):
            values, fault = line_keys.fields_of(line), None
            try:
                product_fields.checked_values(offer.fields, values)
            except Invalid as refusal:
                fault = refusal_text(refusal)
            recipient = product_fields.describe(offer.fields, values)
            player = players.get(line_keys.digest_of(line))
            rows.append(CartRow(line, offer, quantity, totals[offer.sku], recipient, player, fault))
    return rows


def offer_of(sku: str) -> offers.Offer | None:
    return offers.offers([storable(sku)], buyers.customer()).get(sku)


def posted_line(sku: str, offer: offers.Offer | None) -> str:
    """Return the key of the line that the posted form asks for. It may commit.

    If a field is missing or wrong, the request ends with a page that asks again.
    """
    if offer is None or not (offer.fields and offer.stock):
        return sku
    carried = {
        name: text
        for name, text in request.form.items()
        if not name.startswith(PREFIX) and name not in ("csrf_token", "form_token")
    }
    if not (typed := _typed(offer)):
        abort(make_response(ask(offer, request.path, carried, {})))
    try:
        values, name = _checked(offer, typed)
    except Invalid as refusal:
        abort(make_response(ask(offer, request.path, carried, typed, dict(refusal.faults)), 422))
    line = line_keys.key_of(sku, values)
    if name:
        newest = [line_keys.digest_of(line), name]
        session["players"] = [newest, *session.get("players", ())][:NAMES_KEPT]
    return line


def ask(
    offer: offers.Offer,
    action: str,
    carried: Mapping[str, object],
    typed: Mapping[str, str],
    faults: Mapping[str, str] | None = None,
) -> str:
    """Render the page that asks for the fields, and posts them to `action` with `carried`."""
    return render_template(
        "storefront/recipient.html",
        offer=offer,
        action=action,
        carried=carried,
        typed=typed,
        faults=faults or {},
    )


@storefront.page("/cart/player", ANYONE, "POST")
def check_player() -> str:
    """Tell the player's name while the fields are being typed.

    It leaves the session alone, since its answer may arrive after that of the form itself.
    """
    status = get_template_attribute("storefront/fields.html", "player_status")
    offer = offer_of(request.form.get("sku", ""))
    typed = _typed(offer) if offer else {}
    if not (offer and typed and all(text.strip() for text in typed.values())):
        return str(status())
    try:
        return str(status(name=_checked(offer, typed)[1]))
    except Invalid as refusal:
        return str(status(fault=refusal_text(refusal)))


def _typed(offer: offers.Offer) -> dict[str, str]:
    names = (field["name"] for field in offer.fields)
    return {
        name: storable(request.form[PREFIX + name])
        for name in names
        if PREFIX + name in request.form
    }


def _checked(offer: offers.Offer, typed: Mapping[str, str]) -> tuple[dict[str, str], str | None]:
    """Return the tidied values and the player's name, or raise InvalidFields.

    Past the rate limit the supplier is not asked. That stops no sale, and neither does its silence.
    """
    values = product_fields.checked_values(offer.fields, typed, prefix="")
    try:
        crowds.spend("player check")
    except TooMany:
        return values, None
    answer = player_checks.check(products.get(offer.sku), values)
    if answer and not answer.valid:
        why = _("No account was found with these details. Check them.")
        raise InvalidFields([(offer.fields[0]["name"], why)])
    return values, answer.name[:LONGEST_NAME] if answer and answer.name else None
