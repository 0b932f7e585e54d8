"""Normalises phone numbers to E.164, so that one person is one conversation."""

import re
import unicodedata

import phonenumbers
from phonenumbers import PhoneNumber, PhoneNumberType

SHORTEST_WITHOUT_PLUS = 11
"""A shorter number is more likely a mistyped national one than another country's."""
_WHOLE = phonenumbers.ValidationResult.IS_POSSIBLE
_MOBILE = (PhoneNumberType.MOBILE, PhoneNumberType.FIXED_LINE_OR_MOBILE)


def as_reported(party: str) -> str:
    """Return a provider's number in E.164, whether it began with a plus, with 00 or with neither.

    A short code or a sender's name is kept as it came.
    """
    digits = bare(party).removeprefix("+") if party.startswith(("+", "00")) else party
    if party == f"+{digits}" or not re.fullmatch("[1-9][0-9]{7,14}", digits):
        return party
    number = _parsed(f"+{digits}", None)
    is_whole = number and phonenumbers.is_possible_number_with_reason(number) == _WHOLE
    return f"+{digits}" if is_whole else party


def bare(text: str) -> str:
    """Strip spaces, brackets, dashes and the invisible marks of a pasted number. 00 becomes +."""
    visible = (
        character
        for character in unicodedata.normalize("NFKC", text)
        if unicodedata.category(character) != "Cf"
    )
    return re.sub("^00", "+", re.sub(r"[\s()./'\u2010-\u2015\u2212-]", "", "".join(visible)))


def known_country(code: str) -> str | None:
    return code if code in phonenumbers.SUPPORTED_REGIONS else None


def can_be_answered(party: str) -> bool:
    """Return whether an SMS can be sent back to this sender, which a name does not allow."""
    return bool(re.fullmatch(r"\+?[0-9]{3,15}", party))


def parse_recipient(text: str, country: str | None) -> str | None:
    """Return a recipient's number in E.164, or None if it is no phone number.

    A number without a plus is tried first as a mobile of `country`.
    """
    digits = bare(text) if len(text) <= 100 else ""
    if not re.fullmatch(r"\+?[0-9]{6,17}", digits):
        return None
    if digits.startswith("+"):
        # Its length is enough: a new range of numbers is in use before any library knows it.
        number = _parsed(digits, None)
        return _e164(number) if number and _may_exist(number) else None
    national = _valid(digits, country)
    if national and phonenumbers.number_type(national) in _MOBILE:
        return _e164(national)
    abroad = _valid(f"+{digits}", None) if len(digits) >= SHORTEST_WITHOUT_PLUS else None
    number = abroad or national
    return _e164(number) if number else None


def _parsed(digits: str, country: str | None) -> PhoneNumber | None:
    try:
        return phonenumbers.parse(digits, country)
    except phonenumbers.NumberParseException:
        return None


def _valid(digits: str, country: str | None) -> PhoneNumber | None:
    number = _parsed(digits, country)
    return number if number and phonenumbers.is_valid_number(number) else None


def _may_exist(number: PhoneNumber) -> bool:
    length = phonenumbers.is_possible_number_for_type_with_reason(number, PhoneNumberType.MOBILE)
    return length == _WHOLE or phonenumbers.is_valid_number(number)


def _e164(number: PhoneNumber) -> str:
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)


def parse_own_number(text: str) -> str:
    """Parse one of the tenant's own numbers or short codes, as typed. Raises ValueError."""
    number = as_reported(bare(text))
    if not re.fullmatch(r"\+[1-9][0-9]{6,14}|[0-9]{3,8}", number):
        raise ValueError("must be a number with its country code (+48500100200) or a short code")
    return number


def parse_prefix(text: str) -> str:
    """Parse the start of a phone number as typed, such as +48. Raises ValueError."""
    prefix = bare(text)
    if not re.fullmatch(r"\+|\+?[1-9][0-9]{0,14}", prefix):
        raise ValueError("must be the start of a number, such as +48, or + alone for every number")
    return "+" + prefix.removeprefix("+")
