"""Serves the shop's colours and pictures."""

from flask import Response, abort, g, render_template

from blueprints.pages import brands
from blueprints.pages.areas import ANYONE, storefront
from services.common import colours, images

# These files can be cached for good, since their URLs change with their content.
_CACHE_HEADERS = {"Cache-Control": "private, max-age=31536000, immutable"}


@storefront.page("/brand.css", ANYONE, always_open=True)
def brand_css() -> Response:
    css = render_template("brand.css", **colours.palette(g.shop))
    return Response(css, mimetype="text/css", headers=_CACHE_HEADERS)


@storefront.page("/images/<image_id>.webp", ANYONE, always_open=True)
def image(image_id: str) -> Response:
    webp = images.webp_of(image_id) or abort(404)
    return Response(webp, mimetype="image/webp", headers=_CACHE_HEADERS)


@storefront.page("/images/small/<image_id>.webp", ANYONE, always_open=True)
def thumbnail(image_id: str) -> Response:
    webp = images.webp_of(image_id, small=True) or abort(404)
    if image_id == g.shop.logo_id:
        brands.remember_logo(image_id, webp)
    return Response(webp, mimetype="image/webp", headers=_CACHE_HEADERS)
