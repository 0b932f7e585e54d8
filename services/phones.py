"""Phone numbers, kept in E.164 so that one person is one conversation."""

import re

import phonenumbers


def as_reported(party: str) -> str:
    """E.164, with or without its plus. A short code or a sender's name is kept as it came."""
    if not re.fullmatch("[1-9][0-9]{7,14}", party):
        return party
    try:
        number = phonenumbers.parse(f"+{party}")
    except phonenumbers.NumberParseException:
        return party
    whole = phonenumbers.ValidationResult.IS_POSSIBLE
    return f"+{party}" if phonenumbers.is_possible_number_with_reason(number) == whole else party


def _bare(text: str) -> str:
    return re.sub("^00", "+", re.sub(r"[\s().-]", "", text))


def as_typed(text: str) -> str:
    """One of the tenant's numbers. Raises ValueError."""
    number = as_reported(_bare(text))
    if not re.fullmatch(r"\+[1-9][0-9]{6,14}|[0-9]{3,8}", number):
        raise ValueError("must be a number with its country code (+48500100200) or a short code")
    return number


def prefix_as_typed(text: str) -> str:
    """Raises ValueError."""
    prefix = _bare(text)
    if not re.fullmatch(r"\+|\+?[1-9][0-9]{0,14}", prefix):
        raise ValueError("must be the start of a number, such as +48, or + alone for every number")
    return "+" + prefix.removeprefix("+")
