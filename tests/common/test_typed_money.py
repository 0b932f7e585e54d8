"""Whatever amount a page shows can be typed into a money field."""

from decimal import Decimal

import pytest

from services.common import formats
from services.common.i18n import use_locale
from tests.support.shop import ANNA, Shop
from tests.support.visitors import staff

AMOUNTS = ("0.004", "1.25", "10.004", "999.999", "1250", "1012.504", "12345.678912", "1000000")


@pytest.mark.parametrize("currency", ["PLN", "TRY", "CAD", "JPY", "KWD"])
def test_an_amount_is_read_as_each_language_shows_it(installation, currency):
    with Shop(installation, stock=0, price="50", currency=currency).scope():
        for language in ("en", "tr", "pl"):
            with use_locale(language):
                for amount in map(Decimal, AMOUNTS):
                    shown = formats.money(amount)
                    assert formats.read_money(shown) == amount, (language, shown)


def test_a_balance_with_a_fraction_of_a_cent_can_be_taken_as_it_is_shown(shop):
    shop.top_up("10")
    page = staff(shop).get("/console/customers").follow(ANNA)
    page = page.submit("Adjust", amount="0.004", reason="A fraction")
    shown, take = page.texts(".figure")[0], {"direction": "out", "reason": "All of it"}

    assert "could be 1.250 or 1250" in page.submit("Adjust", amount="1.250", **take).fault("amount")
    page.submit("Adjust", amount=shown, **take)

    assert (shown, shop.wallet()[0]) == ("PLN 10.0040", 0)
