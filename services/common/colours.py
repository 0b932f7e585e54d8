"""Adjusts a shop's colours just far enough to keep text readable (WCAG 2 contrast)."""

from models import Shop

READABLE = 4.6
# The least favourable surfaces that text stands on in `static/tokens.css`.
LIGHT_SURFACE, DARK_SURFACE = "#e9ecf2", "#272c38"
WHITE, BLACK = "#ffffff", "#000000"


def _channels(colour: str) -> list[int]:
    return list(bytes.fromhex(colour.removeprefix("#")))


def _luminance(colour: str) -> float:
    shares = (channel / 255 for channel in _channels(colour))
    red, green, blue = (
        share / 12.92 if share <= 0.04045 else ((share + 0.055) / 1.055) ** 2.4 for share in shares
    )
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)


def contrast(first: str, second: str) -> float:
    """Return the WCAG contrast ratio of two colours, from 1 to 21."""
    darker, lighter = sorted(map(_luminance, (first, second)))
    return (lighter + 0.05) / (darker + 0.05)


def _mixed(colour: str, other: str, percent: int) -> str:
    pairs = zip(_channels(colour), _channels(other), strict=True)
    return "#" + bytes(round(a + (b - a) * percent / 100) for a, b in pairs).hex()


def _ink_on(colour: str) -> str:
    return max(WHITE, BLACK, key=lambda ink: contrast(ink, colour))


def _readable_on(surface: str, colour: str) -> str:
    steps = (_mixed(colour, _ink_on(surface), percent) for percent in range(0, 101, 2))
    return next(step for step in steps if contrast(step, surface) >= READABLE)


def palette(shop: Shop) -> dict[str, str]:
    """Return the shop's colours, with the text and link colours that are readable beside them."""
    return {
        "brand": shop.colour,
        "on_brand": _ink_on(shop.colour),
        "banner": shop.banner_colour,
        "on_banner": _ink_on(shop.banner_colour),
        "link_on_light": _readable_on(LIGHT_SURFACE, shop.colour),
        "link_on_dark": _readable_on(DARK_SURFACE, shop.colour),
    }
