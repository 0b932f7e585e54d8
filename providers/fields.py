"""Defines field types for input from outside, shared by the adapters and the API."""

import json
import re
import unicodedata
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Any
from urllib.parse import urlsplit

import email_validator
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    HttpUrl,
    PlainSerializer,
    PlainValidator,
    SecretStr,
    StringConstraints,
    ValidationError,
    WithJsonSchema,
)

MAX_AMOUNT = Decimal(10**12)
MAX_QUANTITY = 1000
SMALLEST_AMOUNT = Decimal("0.000001")
LOOPBACK_HOSTS = frozenset({"localhost", "127.0.0.1", "::1"})

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f]")
_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def read_json(body: bytes) -> Any:
    """Parse JSON with its numbers exact. Raises ValueError."""
    try:
        return json.loads(body, parse_float=Decimal)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except (json.JSONDecodeError, UnicodeDecodeError):
        raise
    except (ArithmeticError, ValueError):
        raise ValueError("a number in it is out of range") from None


def storable(text: str) -> str:
    """Visibly replace what PostgreSQL cannot keep in text: NUL and half a surrogate pair."""
    return _UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", text)


_OUR_WORDS = {
    "model_type": "must be a JSON object",
    "dict_type": "must be a JSON object",
    "int_parsing_size": "is too large a number",
}


def field_errors(error: ValidationError) -> list[tuple[str, str]]:
    """Return each error as (field, message). The input is left out, since it may be a secret."""
    return [
        (
            storable(".".join(str(part) for part in problem["loc"]))[:200],
            _OUR_WORDS.get(problem["type"]) or problem["msg"].removeprefix("Value error, "),
        )
        for problem in error.errors(include_url=False, include_input=False)[:20]
    ]


def _amount(value: object) -> Decimal:
    if isinstance(value, str) and _DECIMAL.fullmatch(value.strip()):
        value = Decimal(value)
    if isinstance(value, bool) or not isinstance(value, int | Decimal):
        raise ValueError('must be a decimal number with a dot and no grouping, such as "1250.50"')
    amount = Decimal(value)
    if not 0 <= amount < MAX_AMOUNT:
        raise ValueError(f"must be at least 0 and below {MAX_AMOUNT}")
    exact = amount.quantize(SMALLEST_AMOUNT)
    if exact != amount:
        raise ValueError("has more than 6 decimal places")
    return abs(exact)


def _signed_amount(value: object) -> Decimal:
    if isinstance(value, str) and re.match(r"\s*[-+][0-9]", value):
        size = _amount(value.strip()[1:])
        return -size if "-" in value else size
    if isinstance(value, int | Decimal) and value < 0:
        return -_amount(Decimal(value).copy_abs())
    return _amount(value)


def _above_zero(amount: Decimal) -> Decimal:
    if not amount:
        raise ValueError("must be above 0")
    return amount


def _hundredths(value: object) -> Decimal:
    if not (isinstance(value, str | int) and re.fullmatch("[0-9]{1,14}", str(value))):
        raise ValueError("must be a whole number of hundredths, such as 1250 for 12.50")
    return _above_zero(Decimal(value) / 100)


def _account_number(value: object) -> str:
    if not (isinstance(value, str | int) and re.fullmatch("[0-9]{1,20}", str(value).strip())):
        raise ValueError("must be a number, of digits only")
    return str(value).strip()


def _not_a_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a whole number")
    # Turning 1e999999999 into an int would take minutes.
    return float(value) if isinstance(value, Decimal) else value


def digits_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


def _text(value: object) -> object:
    """Turn a value into storable text, so that no message is refused for its text or sender."""
    if isinstance(value, str | int | Decimal):
        return storable(str(value))
    return "" if value is None else value


def _count_or_none(value: object) -> int | None:
    """Return a count of segments, or None for nonsense, which must not get a message refused."""
    return int(str(value)) or None if re.fullmatch("[0-9]{1,3}", str(value)) else None


def without_controls(text: str) -> str:
    if _CONTROLS.search(text):
        raise ValueError("must not contain control characters")
    return text


def lowered(address: str) -> str:
    """Lower an e-mail address, or a part of one, as addresses are stored.

    `str.lower` and IDNA turn the Turkish İ into an i with a second dot, which nobody means.
    """
    return unicodedata.normalize("NFC", re.sub("i\u0307+", "i", address.lower()))


def _email(text: str) -> str:
    # Before the check too, since a label with İ would count as longer than it is.
    checked = email_validator.validate_email(
        text.strip().replace("İ", "I"), check_deliverability=False, test_environment=True
    )
    return lowered(checked.normalized)


def _currency(text: str) -> str:
    if not re.fullmatch("[A-Za-z]{3}", text.strip()):
        raise ValueError("must be a three-letter currency code, such as EUR")
    return text.strip().upper()


def _utc_unless_stated(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _url(text: str) -> str:
    try:
        url = HttpUrl(text)
    except ValidationError:
        raise ValueError("must be an http:// or https:// address") from None
    if url.username or url.password:
        raise ValueError("must not contain a user name or password")
    return str(url)


def _origin(url: str) -> str:
    parts = urlsplit(url)
    if parts.path != "/" or parts.query or parts.fragment:
        raise ValueError("takes a scheme, a host and a port, and nothing after them")
    return url.removesuffix("/")


def _secret(secret: SecretStr) -> SecretStr:
    text = secret.get_secret_value().strip()
    if not re.fullmatch("[!-~]{1,500}", text):
        raise ValueError("must be 1 to 500 ASCII characters with no space among them")
    return SecretStr(text)


Amount = Annotated[
    Decimal,
    PlainValidator(_amount),
    PlainSerializer(lambda amount: f"{amount:f}", when_used="json"),
    WithJsonSchema({"type": "string", "pattern": r"^[0-9]{1,12}(\.[0-9]{1,6})?$"}),
]
SignedAmount = Annotated[
    Decimal,
    PlainValidator(_signed_amount),
    WithJsonSchema({"type": "string", "pattern": r"^[-+]?[0-9]{1,12}(\.[0-9]{1,6})?$"}),
]
PositiveAmount = Annotated[Amount, AfterValidator(_above_zero)]
Hundredths = Annotated[Decimal, PlainValidator(_hundredths)]
AccountNumber = Annotated[str, BeforeValidator(_account_number)]
WholeNumber = BeforeValidator(_not_a_boolean)
Quantity = Annotated[int, Field(ge=1, le=MAX_QUANTITY), WholeNumber]
Currency = Annotated[str, AfterValidator(_currency)]
Email = Annotated[str, Field(max_length=320), AfterValidator(_email)]
Moment = Annotated[datetime, AfterValidator(_utc_unless_stated)]
Identifier = Annotated[
    str,
    Field(min_length=1, max_length=255),
    BeforeValidator(digits_as_text),
    AfterValidator(without_controls),
]
Text = Annotated[str, BeforeValidator(_text)]
Party = Annotated[str, Field(max_length=255), BeforeValidator(_text)]
Segments = Annotated[int | None, BeforeValidator(_count_or_none)]
Url = Annotated[str, AfterValidator(_url)]
PageUrl = Annotated[str, Field(pattern=r"^https?://[!-~]+$")]
"""Where a provider tells us to send the buyer."""
Origin = Annotated[Url, AfterValidator(_origin)]
Secret = Annotated[SecretStr, AfterValidator(_secret)]
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200),
    AfterValidator(without_controls),
]
