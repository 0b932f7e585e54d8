import pytest
from sqlalchemy import select

from models import Product, bulk, db, query

RAISE = bulk.Statement(
    "sku text, by numeric",
    "UPDATE products p SET price = price + by FROM given g WHERE p.sku = g.sku",
)


def raise_price(by):
    bulk.defer(RAISE, {"sku": "card", "by": by}, key="card")


def price():
    return query.value("SELECT price FROM products")


@pytest.mark.parametrize("read", [price, lambda: db.session.scalar(select(Product.price))])
def test_a_read_is_refused_until_the_writes_that_wait_are_made(shop, read):
    with shop.scope():
        with bulk.batch():
            assert read() == 50
            raise_price(1)
            with pytest.raises(bulk.WritesPending):
                read()
            bulk.flush()
            assert read() == 51
            raise_price(1)
        assert read() == 52


def test_nothing_commits_around_a_write_that_waits(shop):
    with shop.scope(), bulk.batch():
        raise_price(1)
        with pytest.raises(bulk.WritesPending):
            db.session.connection().commit()
        db.session.close()


def test_two_writes_to_one_row_both_count(shop):
    with shop.scope():
        with bulk.batch():
            raise_price(1)
            raise_price(2)
        assert price() == 53


def test_what_waits_at_an_error_is_never_written(shop):
    def fail():
        with bulk.batch():
            raise_price(1)
            raise LookupError

    with shop.scope():
        with pytest.raises(LookupError):
            fail()
        assert price() == 50
