"""Uploaded pictures. Only their pixels are kept: each is decoded and written anew."""

import io

from PIL import Image as Pillow
from PIL import ImageOps
from sqlalchemy import delete, exists

from models import Image, db
from models.base import new_id
from models.receipts import FormerLetterhead
from services.refusals import Invalid
from services.words import _

MAX_MIB = 8
MAX_PIXELS = 25_000_000
LONGEST_SIDE = 720


def add(upload: bytes, field: str) -> str:
    """Returns its id."""
    too_large = Invalid(
        _("The picture is too large: at most %(mib)s MB and 25 million pixels.", mib=MAX_MIB),
        field=field,
    )
    written = io.BytesIO()
    try:
        with Pillow.open(io.BytesIO(upload), formats=("PNG", "JPEG", "WEBP")) as picture:
            if len(upload) > MAX_MIB * 2**20 or picture.width * picture.height > MAX_PIXELS:
                raise too_large
            upright = ImageOps.exif_transpose(picture).convert("RGBA")
            upright.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
            upright.info.clear()
            upright.save(written, "WEBP", quality=88)
    except Pillow.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError):
        raise Invalid(
            _("This is not a PNG, JPEG or WebP picture, or it is damaged."), field=field
        ) from None
    image = Image(id=new_id("img"), webp=written.getvalue())
    db.session.add(image)
    db.session.flush()
    return image.id


def remove(image_id: str | None) -> None:
    """Once nothing shows it any more."""
    db.session.flush()
    is_on_documents = exists().where(FormerLetterhead.logo_id == image_id)
    db.session.execute(delete(Image).filter_by(id=image_id).where(~is_on_documents))
