"""Stores uploaded pictures. Each is decoded and encoded again, so only its pixels are kept."""

from sqlalchemy import delete, exists, select

from models import Image, db
from models.base import new_id
from models.money.receipts import FormerLetterhead
from services.common.i18n import _
from services.common.refusals import Invalid

MAX_MIB = 8


def add(upload: bytes, field: str) -> str:
    """Store an uploaded picture and return its id. A refusal names the form's `field`."""
    from services.common import pixels

    try:
        webp, thumbnail = pixels.in_turn(lambda: pixels.reencoded(upload, MAX_MIB * 2**20))
    except pixels.TooLarge:
        raise Invalid(
            _(
                "The picture is too large: at most %(mib)s MB and 25 million pixels, "
                "and 20,000 on a side.",
                mib=MAX_MIB,
            ),
            field=field,
        ) from None
    except (OSError, ValueError, SyntaxError):
        raise Invalid(
            _("This is not a PNG, JPEG or WebP picture, or it is damaged."), field=field
        ) from None
    image = Image(id=new_id("img"), webp=webp, thumbnail=thumbnail)
    db.session.add(image)
    db.session.flush()
    return image.id


def remove(image_id: str | None) -> None:
    """Delete a picture that its owner no longer uses, unless past documents still show it."""
    db.session.flush()
    is_on_documents = exists().where(FormerLetterhead.logo_id == image_id)
    db.session.execute(delete(Image).filter_by(id=image_id).where(~is_on_documents))


def webp_of(image_id: str, *, small: bool = False) -> bytes | None:
    """Return the bytes of a stored picture, or of its thumbnail."""
    column = Image.thumbnail if small else Image.webp
    return db.session.scalar(select(column).filter_by(id=image_id))
