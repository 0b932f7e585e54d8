import pytest

from services.common.phones import parse_recipient


@pytest.mark.parametrize(
    ("typed", "country", "number"),
    [
        ("500 100 200", "PL", "+48500100200"),
        ("48500100200", "PL", "+48500100200"),
        ("0048 500-100-200", "TR", "+48500100200"),
        ("(+48) 500.100.200", None, "+48500100200"),
        ("'+48500100200", None, "+48500100200"),
        ("\u202a+48\xa0500\u2011100\u2011200\u202c", None, "+48500100200"),
        ("\uff0b\uff14\uff18500100200", None, "+48500100200"),
        ("0 (501) 234 56 78", "TR", "+905012345678"),
        ("5012345678", "TR", "+905012345678"),
        ("+90 0501 234 56 78", "PL", "+905012345678"),
        ("905012345678", "PL", "+905012345678"),
        ("+44 (0)7700 900123", "PL", "+447700900123"),
        ("202-555-0143", "US", "+12025550143"),
        ("500100200", None, None),
        ("6012345678", "PL", None),
        ("+48 500 100 20", "PL", None),
        ("+48 500 100 200 1", "PL", None),
        ("+1 555 0143", "US", None),
        ("+999 500 100 200", "PL", None),
        ("+1 800 FLOWERS", "US", None),
        ("4.85001E+10", "PL", None),
        ("55501", "US", None),
        ("", "PL", None),
    ],
)
def test_a_recipient_is_read_as_people_type_it(typed, country, number):
    assert parse_recipient(typed, country) == number
