"""A number of 5,000 digits is refused in our words, wherever it is sent."""

import pytest

from services.common.refusals import Invalid
from services.stock import code_files
from services.stock.code_choices import CodeChoices
from services.tables.table_choices import Choices
from tests.support import buying, signing
from tests.support.shop import verdict
from tests.support.visitors import staff, stranger

LONG = "9" * 5000


def test_in_json_and_in_a_query(shop):
    body = f'{{"sku": "card", "quantity": {LONG}}}'.encode()

    called = shop.request("POST", "/orders", "key", data=body)
    notified = shop.hook(signing.standard("evt-1", body))
    listed = shop.request("GET", f"/orders?limit={LONG}")

    assert (called.status_code, verdict(notified)) == (400, (400, "malformed"))
    for answer in (called, notified):
        assert answer.json()["detail"].endswith("a number in it is out of range")
    assert listed.json()["errors"] == [{"field": "limit", "message": "is too large a number"}]


def test_in_a_form_and_in_an_address(shop):
    page, owner = buying.fill_cart(stranger(shop), LONG), staff(shop)

    assert "Choose a quantity from 0 to 100." in page
    assert "digits" not in page.response.text
    assert owner.get(f"/console/orders?page={LONG}").status == 200
    assert owner.post(f"/console/orders/ord_1/codes/{LONG}/reveal").status == 404


def test_as_the_column_of_a_file():
    choices = CodeChoices(table=Choices(columns={"code": LONG}))

    with pytest.raises(Invalid, match="The file has no column"):
        code_files.read(b"code;serial\nA1;B1\n", "PLN", choices=choices)
