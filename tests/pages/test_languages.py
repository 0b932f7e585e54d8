import ast
import re

import pytest

from scripts import translations
from tests.support.buying import bought, order_id
from tests.support.shop import ANNA
from tests.support.visitors import staff, stranger

PLACEHOLDER = re.compile(r"%(?:\(\w+\)\w|.?)")


def test_no_message_stands_in_an_f_string_where_python_3_11_would_not_find_it():
    hidden = [
        f"{path}:{call.lineno}"
        for folder in ("blueprints", "providers", "services")
        for path in (translations.PROJECT / folder).rglob("*.py")
        for text in ast.walk(ast.parse(path.read_text()))
        if isinstance(text, ast.FormattedValue)
        for call in ast.walk(text)
        if isinstance(call, ast.Call) and ast.unparse(call.func) in translations.CALLS
    ]

    assert hidden == []


@pytest.mark.parametrize("language", translations.LANGUAGES)
def test_every_message_is_translated_with_its_placeholders(language):
    source, catalogue = translations.messages_in_the_source(), translations.catalogue(language)

    assert {message.id for message in catalogue} == {message.id for message in source}, (
        "run scripts/translations.py"
    )
    for message in list(catalogue)[1:]:
        english, texts = (
            (message.id[1], message.string)
            if message.pluralizable
            else (message.id, [message.string])
        )
        wanted = set(PLACEHOLDER.findall(english))
        for text in texts:
            assert text, english
            assert wanted - {"%(num)s"} <= set(PLACEHOLDER.findall(text)) <= wanted, english
        assert not message.fuzzy


@pytest.mark.parametrize(
    ("asked", "language", "price"),
    [
        ("tr-TR,tr;q=0.9,en;q=0.8", "tr", "PLN 1.234,50"),
        ("de,PL;q=0.5,en;q=0.4", "pl", "1 234,50 zł"),
        ("en-US,pl;q=0.9", "en", "PLN 1,234.50"),
        ("pl;q=0, *", "tr", "PLN 1.234,50"),
    ],
)
def test_the_browser_picks_the_language_and_else_the_shop_does(make_shop, asked, language, price):
    shop = make_shop(price="1234.50")
    shop.sql("UPDATE shops SET language = 'tr' WHERE {mine}")

    page = stranger(shop, asked).get("/")

    assert (page.html.html["lang"], page.texts(".price")) == (language, [price])


def test_a_chosen_language_stays_and_reaches_errors_and_mail(shop, smtp):
    smtp.attach(shop)
    visitor = stranger(shop)
    polish = {message.id: message.string for message in translations.catalogue("pl")}

    cart = visitor.get("/").submit("Buy").follow("Polski")
    pay = cart.texts(".submit button")[0]
    assert cart.submit(pay, email="").fault("email") == polish["Fill this in."]
    shop.pay("tx-1", order=order_id(cart.submit(pay, email=ANNA)))

    assert smtp.mail()["Subject"] == polish["Your codes from %(shop)s"] % {"shop": "Sample shop"}


def test_what_happened_is_told_in_the_readers_language_and_the_shops_time(shop):
    its_id = order_id(bought(shop, stranger(shop)))
    shop.sql("UPDATE orders SET created_at = '2026-06-30 22:30Z' WHERE {mine}")

    page = staff(shop).get(f"/console/orders/{its_id}?lang=pl")

    assert "1 lip 2026, 00:30" in page
    assert "50,00 zł" in page.texts("ol.items")[1]
    assert "Payment of" not in page
    assert shop.threads()[0]["lines"][0]["text"].startswith("Payment of 50.00 PLN received.")


@pytest.mark.parametrize("typed", ["ÇİÇEK", "cicek ısık", "łódź", "LODZ çiç", "%"])
def test_the_search_folds_turkish_and_polish_letters(shop, typed):
    shop.post("/products", sku="x", name="Çiçek IŞIK Łódź 5%", price="1")

    assert stranger(shop).get("/", params={"q": typed}).texts(".offer h2") == ["Çiçek IŞIK Łódź 5%"]
