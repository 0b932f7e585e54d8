"""Plays Meta's Cloud API for a test shop's test phone. It keeps nothing, and sends nothing."""

import io
import json
from typing import Any
from urllib.parse import urlsplit

from providers.adapter import Reply

URL = "https://whatsapp.sandbox.invalid"
PHONE_NUMBER_ID, ACCOUNT_ID, PICTURE_ID = "100000000000001", "100000000000002", "100000000000003"

_TEMPLATES = [
    {
        "name": "sample_follow_up",
        "language": language,
        "status": "APPROVED",
        "components": [{"type": "BODY", "text": text}],
    }
    for language, text in (
        ("en", "A sample template: we have news of your order {{1}}. Reply to read it."),
        ("tr", "Örnek şablon: {{1}} numaralı siparişinizle ilgili haber var. Lütfen yanıtlayın."),
        ("pl", "Przykładowy szablon: mamy wieści o zamówieniu {{1}}. Odpisz, aby je poznać."),
    )
]


def message_id(reference: str) -> str:
    return f"wamid.sandbox.{reference}"


def answer(url: str, body: bytes) -> Reply:
    """Answer one of the adapter's calls."""
    document: dict[str, Any]
    match urlsplit(url).path.rpartition("/")[2]:
        case "picture":
            return Reply(200, _picture())
        case "messages":
            reference = json.loads(body)["biz_opaque_callback_data"]
            document = {"messages": [{"id": message_id(reference)}]}
        case "message_templates":
            document = {"data": _TEMPLATES}
        case _:
            document = {"id": PICTURE_ID, "url": f"{URL}/picture"}
    return Reply(200, json.dumps(document).encode())


def _picture() -> bytes:
    from PIL import Image, ImageDraw

    picture, file = Image.new("RGB", (480, 200), "#fde8e8"), io.BytesIO()
    words = "A sample screenshot:\nthis code is not valid."
    ImageDraw.Draw(picture).multiline_text((32, 56), words, "#8a1c1c", font_size=36)
    picture.save(file, "PNG")
    return file.getvalue()
