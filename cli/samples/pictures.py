"""Draws the sample shops' pictures, so that they borrow nobody's artwork."""

import io

from PIL import Image, ImageDraw, ImageFont, ImageOps

WIDTH, HEIGHT = 720, 540


def _png(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "PNG", compress_level=1)
    return file.getvalue()


def _gradient(colours: tuple[str, str], size: tuple[int, int]) -> Image.Image:
    slope = Image.linear_gradient("L").rotate(35).crop((48, 48, 208, 208))
    return ImageOps.colorize(slope.resize(size), *colours)


def card(name: str, value: str, colours: tuple[str, str]) -> bytes:
    picture = _gradient(colours, (WIDTH, HEIGHT))
    pen = ImageDraw.Draw(picture, "RGBA")
    for radius in (330, 230, 130):
        pen.circle((WIDTH - 70, 70), radius, fill="#ffffff16")
    first, _, rest = name.partition(" ")
    for text, top, size in ((first.upper(), 62, 34), (rest, 100, 96), (value, 400, 76)):
        font = ImageFont.load_default(size)
        pen.text((60, top), text, "white", font, stroke_width=size / 60, stroke_fill="white")
    return _png(picture)


def logo(colours: tuple[str, str]) -> bytes:
    picture = _gradient(colours, (256, 256))
    bolt = [(146, 36), (66, 144), (120, 144), (108, 220), (192, 108), (136, 108)]
    ImageDraw.Draw(picture).polygon(bolt, "white")
    return _png(picture)
