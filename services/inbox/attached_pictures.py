"""Encodes an attached picture anew, so that a page shows only pixels that we have read."""

import io
from contextlib import closing
from math import ceil, log2, sqrt
from typing import NamedTuple

from PIL import Image, ImageOps
from PIL.ExifTags import Base

from models.attachments import JPEG, PNG
from services.common import pixels

KEPT_PIXELS = 6_000_000
"""A larger picture is made smaller. A phone's or a laptop's screenshot stays as sharp as it was."""
LARGEST_PNG_BYTES = 4_000_000
"""Past this a PNG is a photograph, and becomes a JPEG. WhatsApp takes pictures up to 5 MB."""

# Each takes about 70 MB to decode. A plain JPEG is decoded at a fraction of its size.
_MOST_PIXELS = {"PNG": 10_000_000, "GIF": 10_000_000, "WEBP": 3_000_000}
_MOST_PLAIN_JPEG_PIXELS, _MOST_PROGRESSIVE_JPEG_PIXELS = 64_000_000, 8_000_000


class Picture(NamedTuple):
    content: bytes
    content_type: str
    width: int
    height: int


def encoded_anew(content: bytes) -> Picture | None:
    """Return it upright and without metadata, or None if it is no picture that we can read."""
    try:
        opened = Image.open(io.BytesIO(content), formats=("JPEG", *_MOST_PIXELS))
        return pixels.in_turn(lambda: _encoded(opened))
    except Exception:  # A damaged file can raise nearly anything, and is kept as a download.
        return None


def _encoded(opened: Image.Image) -> Picture | None:
    with closing(opened):
        if opened.width * opened.height > _most_pixels(opened):
            return None
        is_drawn = opened.format in ("PNG", "GIF")
        factor = 2 ** ceil(log2(_factor(opened)))  # A JPEG decodes at a half, a quarter or less.
        opened.draft(None, (max(opened.width // factor, 1), max(opened.height // factor, 1)))
        if max(opened.size) > pixels.MAX_SIDE:
            return None
        picture = pixels.reduced(opened, _factor(opened))
        picture.getexif()[Base.Orientation] = opened.getexif().get(Base.Orientation, 1)
    ImageOps.exif_transpose(picture, in_place=True)
    flat = Image.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture)
    picture.close()
    if is_drawn and len(png := _saved(flat, "PNG", compress_level=3)) <= LARGEST_PNG_BYTES:
        return Picture(png, PNG, *flat.size)
    return Picture(_saved(flat, "JPEG", quality=85), JPEG, *flat.size)


def _most_pixels(opened: Image.Image) -> int:
    if opened.format in _MOST_PIXELS:
        return _MOST_PIXELS[opened.format]
    is_progressive = opened.info.get("progressive")
    return _MOST_PROGRESSIVE_JPEG_PIXELS if is_progressive else _MOST_PLAIN_JPEG_PIXELS


def _factor(opened: Image.Image) -> int:
    return ceil(sqrt(opened.width * opened.height / KEPT_PIXELS))


def _saved(picture: Image.Image, kind: str, **options: int) -> bytes:
    written = io.BytesIO()
    picture.save(written, kind, **options)
    return written.getvalue()
