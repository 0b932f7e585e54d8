"""The owner's pages for products, tiers and coupons."""

import io
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from PIL import Image

from services.catalogue import product_editing
from tests.support.shop import ANNA
from tests.support.visitors import staff
from tests.support.waiting import at_once

CARD = "/console/products/sku/card"


@pytest.fixture
def owner(shop):
    return staff(shop)


def png(colour):
    written = io.BytesIO()
    Image.new("RGB", (40, 30), colour).save(written, "PNG")
    return {"picture": ("picture.png", written.getvalue())}


def add_product(owner, **fields):
    form = owner.get("/console/products/new")
    return form.submit("Add the product", **{"name": "Gift", "price": "10"} | fields)


def add_tier(shop, owner, name="Gold", percent_off="10"):
    owner.get("/console/tiers").submit("Add the tier", name=name, percent_off=percent_off)
    [(tier_id,)] = shop.sql("SELECT id FROM tiers WHERE {mine} AND name = %s", name)
    return tier_id


def add_coupon(owner, **fields):
    return owner.get("/console/coupons/new").submit("Add the coupon", **{"code": "SALE"} | fields)


def actions(shop, thing):
    sql = "SELECT action FROM activity WHERE {mine} AND starts_with(action, %s) ORDER BY seq"
    return [action for (action,) in shop.sql(sql, thing)]


def test_a_new_product_gets_its_sku_from_its_name_and_is_on_record(shop, owner):
    page = add_product(owner, name="Çiçek Łódź 25 zł", price="12,50")

    assert "The product is added." in page
    assert shop.get("/products/cicek-lodz-25-zl")["price"] == "12.50"
    assert actions(shop, "product") == ["product.added"]


def test_names_that_would_make_one_sku_get_two(shop, owner):
    for name in ("Steam 10 €", "Steam 10 $", "★"):
        add_product(owner, name=name)

    assert [product["sku"] for product in shop.all("/products")][1:] == [
        "steam-10",
        "steam-10-2",
        "product",
    ]


def test_a_double_click_adds_one_product_and_both_clicks_show_it(shop, owner):
    form = owner.get("/console/products/new")
    pages = at_once([lambda: form.submit("Add", name="Gift", price="5", files=png("red"))] * 4)

    assert {page.path for page in pages} == {"/console/products/sku/gift"}
    assert actions(shop, "product") == ["product.added"]
    assert shop.sql("SELECT count(*) FROM images WHERE {mine}") == [(1,)]


@pytest.mark.parametrize("sku", ["new", "prices", "sku", "a.b:c+d", "żółć"])
def test_any_sku_has_a_page_of_its_own(owner, sku):
    assert add_product(owner, sku=sku).typed("sku") == sku


@pytest.mark.parametrize(
    ("field", "typed", "why"),
    [
        ("price", "0,004", "would be free"),
        ("price", "1.250", "could be"),
        ("price", "-1", "has a minus"),
        ("sku", "a/b", "cannot be a SKU"),
        ("sku", "CARD", "“Card” already has"),
    ],
)
def test_a_refused_product_keeps_what_was_typed_and_names_the_field(shop, owner, field, typed, why):
    page = add_product(owner, description="Kept", files=png("red"), **{field: typed})

    assert (page.status, page.typed(field), page.typed("description")) == (422, typed, "Kept")
    assert why in page.fault(field)
    assert "Choose it again." in page
    assert len(shop.all("/products")) == 1


def test_a_sku_has_at_most_a_hundred_characters(shop):
    product = {"name": "Long", "price": "1"}

    assert shop.post("/products", sku="ż" * 100, **product)["sku"] == "ż" * 100
    assert shop.request("POST", "/products", json=product | {"sku": "a" * 101}).status_code == 422
    with pytest.raises(ValueError, match="cannot be a SKU"):
        product_editing.checked_sku("a" * 101)


def test_another_letter_case_makes_no_second_category(shop, owner):
    add_product(owner, name="One", category="Oyun Kartları")
    page = add_product(owner, name="Two", category="OYUN  KARTLARI")

    assert page.typed("category") == "Oyun Kartları"
    assert [option["value"] for option in page.html.select("datalist option")] == ["Oyun Kartları"]


def test_a_category_of_one_product_can_be_spelled_anew(owner):
    page = add_product(owner, category="games")

    assert page.submit("Save", category="Games").typed("category") == "Games"


def test_a_picture_is_replaced_and_removed_and_leaves_nothing_behind(shop, owner):
    def pictures():
        return [image_id for (image_id,) in shop.sql("SELECT id FROM images WHERE {mine}")]

    page = owner.get(CARD).submit("Save", files=png("red"))
    [first] = pictures()
    page = page.submit("Save", name="Renamed")
    assert pictures() == [first]
    assert "not a PNG" in page.submit("Save", files={"picture": ("a.png", b"x")}).fault("picture")

    page = page.submit("Save", files=png("blue"))
    assert len(pictures()) == 1
    assert pictures() != [first]
    page.submit("Save", remove_picture="y")
    assert pictures() == []


def test_the_list_is_searched_without_regard_to_case_or_accents(owner):
    add_product(owner, name="Çiçek 100%", category="Hediye", listed=None)

    def found(words):
        return owner.get("/console/products", params={"q": words}).texts("tbody tr")

    [row] = found("HEDİYE cicek")
    assert "Hidden" in row
    assert found("%") == [row]
    assert found("nothing") == []


def test_a_tier_price_is_set_and_taken_away_on_the_product(shop, owner):
    gold = add_tier(shop, owner)

    page = owner.get(CARD).submit("Save", **{gold: "41,5"})
    assert (page.typed(gold), page.texts(".facts dd")) == ("41.50", ["PLN 41.50"])
    assert "would be free" in page.submit("Save", **{gold: "0.001"}).fault(gold)
    assert page.submit("Save", **{gold: ""}).texts(".facts dd") == ["PLN 45.00"]


def test_a_form_from_before_a_tier_leaves_that_tiers_price_alone(shop, owner):
    old_form = owner.get(CARD)
    gold = add_tier(shop, owner)
    owner.get(CARD).submit("Save", **{gold: "40"})

    assert old_form.submit("Save", name="Renamed").typed(gold) == "40.00"


def test_a_tier_needs_a_name_of_its_own_and_keeps_a_price(shop, owner):
    add_tier(shop, owner)
    page = owner.get("/console/tiers")

    assert "already" in page.submit("Add the tier", name="GOLD", percent_off="5").fault("name")
    assert "below" in page.submit("Add the tier", name="X", percent_off="100").fault("percent_off")
    page = page.follow("Gold").submit("Save", name="GOLD", percent_off="12,5")
    assert page.texts("tbody tr") == ["GOLD 12.5% 0 0"]


def test_a_tier_is_removed_only_once_no_dealer_is_in_it(shop, owner):
    gold = add_tier(shop, owner)
    owner.get(CARD).submit("Save", **{gold: "40"})
    page = owner.get(f"/console/tiers/{gold}")
    shop.post("/customers", email=ANNA)
    shop.sql("UPDATE customers SET tier_id = %s WHERE {mine}", gold)

    assert "still has dealers" in page.submit("Remove the tier")
    assert owner.get("/console/tiers").texts("tbody tr") == ["Gold 10% 1 1"]
    shop.sql("UPDATE customers SET tier_id = NULL WHERE {mine}")
    assert "No tiers yet" in page.submit("Remove the tier")
    assert actions(shop, "tier") == ["tier.added", "tier.removed"]


def test_a_coupon_ends_with_its_last_day_in_the_shops_time_zone(shop, owner):
    shop.sql("UPDATE shops SET time_zone = 'Europe/Istanbul' WHERE {mine}")
    page = add_coupon(owner, code="yaz indirimi", amount_off="7,50", last_day="2090-06-30")

    assert shop.sql("SELECT code, amount_off, ends_at FROM coupons WHERE {mine}") == [
        ("YAZINDIRIMI", Decimal("7.5"), datetime(2090, 6, 30, 21, tzinfo=UTC))
    ]
    assert "Last day: 30 Jun 2090" in page


@pytest.mark.parametrize(
    ("fields", "faulty"),
    [
        ({}, "percent_off"),
        ({"percent_off": "5", "amount_off": "5"}, "percent_off"),
        ({"percent_off": "0"}, "percent_off"),
        ({"amount_off": "0"}, "amount_off"),
        ({"percent_off": "5", "last_day": "2020-01-01"}, "last_day"),
        ({"percent_off": "5", "last_day": f"{date.max:%d.%m.%Y}"}, "last_day"),
        ({"percent_off": "5", "code": "\N{COMBINING ACUTE ACCENT}"}, "code"),
        ({"percent_off": "5", "code": "ta ken"}, "code"),
    ],
)
def test_a_coupon_that_makes_no_sense_is_refused_at_its_field(shop, owner, fields, faulty):
    add_coupon(owner, code="TAKEN", percent_off="1")

    assert add_coupon(owner, **fields).fault(faulty)
    assert shop.sql("SELECT code FROM coupons WHERE {mine}") == [("TAKEN",)]


def test_a_coupon_is_switched_off_and_on_and_counts_its_uses(shop, owner):
    page = add_coupon(owner, percent_off="10", max_uses="1")
    page.submit("Switch off")
    off = page.submit("Switch off")
    assert shop.try_order(coupon="sale").status_code == 422

    off.submit("Switch on")
    assert shop.order(shop.place(coupon="sale"))["total"] == "45.00"
    [row] = owner.get("/console/coupons").texts("tbody tr")
    assert "Used up" in row
    assert "1 of 1" in row
    assert actions(shop, "coupon") == ["coupon.added", "coupon.off", "coupon.on"]


def test_another_shops_product_tier_and_coupon_are_not_found(shop, owner, make_shop):
    gold = add_tier(shop, owner)
    add_product(owner)
    add_coupon(owner, percent_off="10")
    [(coupon,)] = shop.sql("SELECT id FROM coupons WHERE {mine}")
    other = staff(make_shop())

    assert other.get("/console/products/sku/gift").status == 404
    assert other.post(f"/console/tiers/{gold}", name="Mine", percent_off="99").status == 404
    assert other.post(f"/console/tiers/{gold}/remove").status == 404
    assert other.post(f"/console/coupons/{coupon}/switch", to="off").status == 404
