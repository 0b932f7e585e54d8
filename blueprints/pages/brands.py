"""Tells how a host's shop last looked, for pages that must not use the database."""

import base64
from functools import lru_cache
from typing import NamedTuple

from flask import current_app

from blueprints.pages.areas import operator, storefront
from models import Shop
from services.common import colours

LOGOS_REMEMBERED = 100


class Brand(NamedTuple):
    name: str
    language: str
    colour: str
    banner_colour: str
    logo_id: str | None

    @property
    def css(self) -> str:
        return _css(self.colour, self.banner_colour)

    @property
    def logo(self) -> str | None:
        """Return the logo as a `data:` URL, if this process has served it."""
        webp = _LOGOS.get(self.logo_id or "")
        return f"data:image/webp;base64,{base64.b64encode(webp).decode()}" if webp else None


_LOGOS: dict[str, bytes] = {}


def remember_logo(image_id: str, webp: bytes) -> None:
    _LOGOS.pop(image_id, None)
    _LOGOS[image_id] = webp
    for oldest in list(_LOGOS)[:-LOGOS_REMEMBERED]:
        _LOGOS.pop(oldest, None)


def last_seen() -> Brand | None:
    """Return the brand that this process last served at the request's host, if any."""
    if (seen := storefront.last_seen() or operator.last_seen()) is None:
        return None
    tenant, shop = seen
    return Brand(tenant.name, shop.language, shop.colour, shop.banner_colour, shop.logo_id)


@lru_cache(maxsize=100)
def _css(colour: str, banner_colour: str) -> str:
    palette = colours.palette(Shop(colour=colour, banner_colour=banner_colour))
    return current_app.jinja_env.get_template("brand.css").render(palette)
