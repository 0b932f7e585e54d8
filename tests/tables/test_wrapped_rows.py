"""Files that a spreadsheet opened with the wrong separator, and then saved."""

import pytest

from tests.support.files.code_files import codes, read


@pytest.mark.parametrize(
    "data",
    [
        '"Code,Cost"\n"AB12-CD34,""12,50"""\n"EF56-GH78,7"',
        '"Code;Cost"\r\n"AB12-CD34;12,50"\r\n"EF56-GH78;7"\r\n',
        'Code;Cost\n"AB12-CD34;12,50"\n"EF56-GH78;7,00"',
    ],
)
def test_rows_that_are_quoted_whole_are_read_as_the_table_within(data):
    found = read(data)
    assert [(new.code, new.cost) for new in found.codes] == [("AB12-CD34", 12.5), ("EF56-GH78", 7)]
    assert read(data, separator=found.reading.separator).codes == found.codes


def test_quoted_codes_keep_their_commas():
    assert codes('Code\n"AB12,CD34"\n"EF56,GH78"') == ["AB12,CD34", "EF56,GH78"]
