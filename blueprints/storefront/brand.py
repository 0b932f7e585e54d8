"""The shop's colours and pictures."""

from flask import Response, g, render_template
from sqlalchemy import select

from blueprints.pages.areas import ANYONE, storefront
from blueprints.pages.lists import one
from models import Image
from services.common import colours

# Their addresses change when they do.
_KEPT = {"Cache-Control": "private, max-age=31536000, immutable"}


@storefront.page("/brand.css", ANYONE, always_open=True)
def brand_css() -> Response:
    css = render_template("brand.css", **colours.palette(g.shop))
    return Response(css, mimetype="text/css", headers=_KEPT)


@storefront.page("/images/<image_id>.webp", ANYONE, always_open=True)
def image(image_id: str) -> Response:
    return Response(
        one(select(Image.webp).filter_by(id=image_id)), mimetype="image/webp", headers=_KEPT
    )
