"""Decodes, shrinks and encodes pictures, in a bounded amount of memory."""

import io
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from math import ceil
from typing import TypeVar

from PIL import Image, ImageOps
from PIL.ExifTags import Base

MAX_PIXELS = 25_000_000
MAX_SIDE = 20_000
LONGEST_SIDE = 720
THUMBNAIL_SIDE = 360
STRIP_PIXELS = 1_000_000

Decoded = TypeVar("Decoded")

_decoders: dict[int, ThreadPoolExecutor] = {}
"""The decoding thread of each process id, since a thread does not survive a fork."""


class TooLarge(Exception):
    pass


def in_turn(decode: Callable[[], Decoded]) -> Decoded:
    """Decode one picture at a time, since a small file can be 100 MB of pixels.

    It is always the same thread, as the allocator keeps what a thread has freed for that thread.
    """
    decoder = _decoders.setdefault(os.getpid(), ThreadPoolExecutor(1))
    return decoder.submit(decode).result()


def reencoded(upload: bytes, max_bytes: int) -> tuple[bytes, bytes]:
    """Return the picture as a small, upright WebP without metadata, and its thumbnail."""
    try:
        opened = Image.open(io.BytesIO(upload), formats=("PNG", "JPEG", "WEBP"))
    except Image.DecompressionBombError:
        raise TooLarge from None
    with closing(opened) as picture:
        pixels = picture.width * picture.height
        if len(upload) > max_bytes or pixels > MAX_PIXELS or max(picture.size) > MAX_SIDE:
            raise TooLarge
        picture.draft(None, (2 * LONGEST_SIDE, 2 * LONGEST_SIDE))
        small = reduced(picture, max(max(picture.size) // (2 * LONGEST_SIDE), 1))
        small.getexif()[Base.Orientation] = picture.getexif().get(Base.Orientation, 1)
    small.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    ImageOps.exif_transpose(small, in_place=True)
    small.info.clear()
    whole = _as_webp(small, quality=88)
    small.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    return whole, _as_webp(small, quality=75)


def _as_webp(picture: Image.Image, quality: int) -> bytes:
    written = io.BytesIO()
    picture.save(written, "WEBP", quality=quality)
    return written.getvalue()


def reduced(picture: Image.Image, factor: int) -> Image.Image:
    """Shrink a picture by a whole factor. It goes by strips, so the picture is never copied."""
    width, height = picture.size
    small = Image.new("RGBA", (ceil(width / factor), ceil(height / factor)))
    rows = factor * max(STRIP_PIXELS // (width * factor), 1)
    for top in range(0, height, rows):
        strip = picture.crop((0, top, width, min(top + rows, height))).convert("RGBA")
        small.paste(strip.reduce(factor), (0, top // factor))
    return small
