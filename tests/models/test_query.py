import pytest
from sqlalchemy.exc import DataError

from models import query


def test_a_statement_gives_its_rows_even_without_columns(shop):
    with shop.scope():
        assert query.first("SELECT FROM products") == ()
        assert query.first("SELECT FROM products WHERE false") is None
        assert query.first("SELECT '100%' AS share, :n + 1 AS next", n=1)._asdict() == {
            "share": "100%",
            "next": 2,
        }
        changed = query.run("UPDATE products SET name = name")
        assert (changed.rowcount, changed.all()) == (1, [])


def test_an_error_is_sqlalchemys_and_shows_no_parameter(shop):
    with shop.scope(), pytest.raises(DataError) as raised:
        query.value("SELECT length(:code) / 0", code="SECRET-CODE")

    assert "SECRET-CODE" not in str(raised.value)
