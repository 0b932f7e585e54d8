"""Joins the parts of a code, such as a card number and its PIN, into the one text that is sold."""

import re

_FURTHER_PART = re.compile(" · [^:·]{1,40}: ")


def with_part(code: str, label: str, part: str) -> str:
    """Return a code with one more part, as in `6034123456789012 · PIN: 4821`."""
    name = " ".join(re.sub("[:·]", " ", label).split())[:40].strip()
    return f"{code} · {name or 'PIN'}: {part}"


def main_part(code: str) -> str:
    """Return the first part, by which a code is known whatever the others are called."""
    return _FURTHER_PART.split(code, 1)[0] if "·" in code else code
