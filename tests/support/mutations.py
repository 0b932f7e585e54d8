"""Damages valid input, for the property tests."""

from hypothesis import strategies as st

AWKWARD_TEXTS = (
    *("", " ", "\0", "\n", '"', ",", ";", "+", "-", "%", "=1+1", "İı", "²", "٣", "\u202e", "😀"),
    *("x" * 3000, "9" * 40, "1e400", "-0", "inf", "1,2,3", "1.000,5", "(5)", "12 345,67 zł"),
    *("0000-00-00", "0001-01-01 00:00:00", "0001-01-01T00:00:00+23:00", "31.02.2026"),
    *("9999-12-31 23:59:59", "9999-12-31T23:59:59-23:00", "99999999999999"),
)


@st.composite
def damaged(draw, data):
    """Some of its bytes are cut out, put in or replaced."""
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(data)))
        data = data[:at] + draw(st.binary(max_size=4)) + data[at + draw(st.integers(0, 8)) :]
    return data


AWKWARD_JSON = [
    *("null", "true", "-1", "0", "1.5", "1e999999999", "1e-999999999", "1e99999999999999999999"),
    *("9" * 5000, "NaN", "-Infinity", '""', '"\\u0000"', '"\\ud800"', f'"{"x" * 5000}"'),
    *("[]", "{}", '["\\u0000"]', "[" * 5000 + "]" * 5000, '"0001-01-01T00:00:00+23:00"'),
]


def with_each_value_replaced(document):
    """The document with a marker in the place of each of its values in turn, and of the whole."""
    yield "@@"
    if isinstance(document, list):
        yield from ([variant] for variant in with_each_value_replaced(document[0]))
    if isinstance(document, dict):
        for name, value in document.items():
            yield {key: kept for key, kept in document.items() if key != name}
            yield from (document | {name: variant} for variant in with_each_value_replaced(value))
