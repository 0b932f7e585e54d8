"""Every search folds letters in one way, in Python and in SQL."""

import unicodedata

import pytest

from services.common.formats import folded
from tests.support.inbox import listed, written
from tests.support.shop import unique
from tests.support.visitors import add_user, staff

SULE = "şule.łoś@example.com"
SPELLINGS = ["şule.łoś", "ŞULE.ŁOŚ", "sule.los", unicodedata.normalize("NFD", "Şule")]


def test_sql_folds_every_letter_as_python_does(installation):
    """Of Unicode 3.2, which every PostgreSQL and Python knows. Cherokee folds to its capitals."""
    old = (chr(point) for point in range(1, 0x10000) if not 0x13A0 <= point <= 0x13FF)
    letters = [
        char for char in old if unicodedata.ucd_3_2_0.category(char) not in ("Cn", "Cs", "Co")
    ]
    texts = [*letters, "ŞİFRE ışık ISPARTA", "Łódź", "STRAẞE", "ΟΔΟΣ οδός", "ПАРОЛЬ", "I\u0307"]

    rows = installation.sql("SELECT text, folded(text) FROM unnest(%s::text[]) text", texts)

    differing = {text: in_sql for text, in_sql in rows if in_sql != folded(text)}
    assert differing == {}
    assert len(rows) == len(texts)


@pytest.mark.parametrize("path", ["/console/contacts", "/console/inbox"])
def test_a_customer_without_a_thread_is_found_however_the_name_is_typed(shop, path):
    add_user(shop, "customer", SULE)
    agent = staff(shop, "agent")

    for typed in SPELLINGS:
        assert SULE in agent.get(path, params={"q": typed}).follow(SULE), typed
    assert SULE not in agent.get(path, params={"q": "sula"})


def test_the_inbox_finds_a_guest_who_never_paid_and_a_customer_beside_other_threads(shop):
    shop.place(email="guest@example.com")
    add_user(shop, "customer", "iris@example.com")
    written(shop, "My friend Iris sent me", "ben@example.com")
    agent = staff(shop, "agent")

    guest = agent.get("/console/inbox", params={"q": "GUEST@example.com"})
    iris = agent.get("/console/inbox", params={"q": "İRİS"})

    assert guest.texts(".found .customer") == ["Customer guest@example.com"]
    assert iris.texts(".found .customer") == ["Customer iris@example.com"]
    assert listed(agent, q="İRİS") == ["ben@example.com"]


def test_the_stock_page_finds_words_in_any_order_like_the_shop(shop):
    shop.post("/products", sku=unique(), name="Hediye Kartı Çiçek", price="5.00")

    assert "Hediye Kartı Çiçek" in staff(shop).get("/console/stock", params={"q": "CICEK hediye"})
