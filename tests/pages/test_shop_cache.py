"""What a process keeps of a shop between pages is never stale, and never another shop's."""

from functools import partial

import pytest
from sqlalchemy import event

from models import db
from services.content import free_pages
from tenants import directory
from tenants.shop_cache import shop_scope
from tests.support.buying import check_out, fill_cart
from tests.support.visitors import stranger

CHANGES = {
    "tenants": ("UPDATE tenants SET name = 'Renamed' WHERE id = %(id)s", "Renamed"),
    "shops": ("UPDATE shops SET whatsapp = '+12025550143' WHERE tenant_id = %(id)s", "12025550143"),
    "domains": (
        "INSERT INTO domains VALUES (%(id)s, 'own-' || %(id)s || '.example.com', 't', now())",
        ".example.com:",
    ),
    "free_pages": (
        """
        INSERT INTO free_pages (tenant_id, slug, language, title, text, in_footer)
        VALUES (%(id)s, 'about', 'en', 'Who we are', 'Text', true)
        """,
        "Who we are",
    ),
    "legal_pages": (
        """
        INSERT INTO legal_pages (tenant_id, id, kind, language, text)
        VALUES (%(id)s, 'txt_1', 'terms', 'en', 'Text')
        """,
        "I accept the terms",
    ),
    "connections": (
        "UPDATE connections SET label = 'By pigeon' WHERE tenant_id = %(id)s",
        "By pigeon",
    ),
}


def pages(buyer):
    return buyer.get("/products/card").response.text + buyer.get("/cart").response.text


def buyer_with_a_cart(shop):
    fill_cart(buyer := stranger(shop))
    return buyer


@pytest.mark.parametrize("table", CHANGES)
def test_the_next_page_shows_a_change_that_another_process_made(shop, make_shop, table):
    change, shown = CHANGES[table]
    buyer, neighbour = buyer_with_a_cart(shop), buyer_with_a_cart(make_shop())
    assert shown not in pages(buyer)

    with shop.installation.connect() as database:
        database.execute(change, {"id": shop.id})

    assert (shown in pages(buyer), shown in pages(neighbour)) == (True, False)


def test_what_came_during_a_page_is_not_kept_under_the_version_before(shop):
    add_a_page, title = CHANGES["free_pages"]

    def footer(meanwhile="SELECT %(id)s"):
        find = partial(directory.shop, shop.slug)
        with shop.installation.app.app_context(), shop_scope(shop.slug, find, only_reads=True):
            with shop.installation.connect() as database:
                database.execute(meanwhile, {"id": shop.id})
            return [link.title for link in free_pages.footer_links()]

    assert footer(meanwhile=add_a_page) == [title]
    shop.sql("DELETE FROM free_pages WHERE {mine}")

    assert footer() == []


def test_a_buyers_pages_take_few_statements(shop):
    buyer, statements = stranger(shop), []
    order = check_out(buyer)
    poll = order.html.select_one("#live")["hx-get"]
    newcomer = buyer_with_a_cart(shop)
    with shop.scope():
        engine = db.engine

    def count(visitor, path, **options):
        statements.clear()
        event.listen(engine, "before_cursor_execute", note := lambda *_: statements.append(1))
        status = visitor.get(path, **options).status
        event.remove(engine, "before_cursor_execute", note)
        return status, len(statements)

    assert count(newcomer, "/products/card") == (200, 2)
    assert count(newcomer, "/cart") == (200, 1)
    assert count(buyer, order.path) == (200, 3)
    assert count(buyer, poll, headers={"HX-Request": "true"}) == (204, 1)
