"""What is on the shelf, the batches that it came in, and withdrawing one."""

from flask import render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from blueprints.pages import lists
from blueprints.pages.answers import done
from blueprints.pages.areas import OWNER, console
from blueprints.pages.visitors import signed_in
from models import Batch, Product, query
from services.catalogue import products
from services.common import formats
from services.common.i18n import _
from services.common.phrases import Phrase
from services.events import activity
from services.stock import batches, imports

PRODUCT_ROWS = 20
NEWEST_BATCHES = 5

_PRODUCTS = """
    SELECT p.sku, p.name, (
        SELECT count(*) FROM codes WHERE product_id = p.id AND on_sale AND order_id IS NULL
    ) AS in_stock, (
        SELECT coalesce(sum(awaited), 0) FROM order_lines WHERE product_id = p.id AND awaited > 0
    ) AS awaited, (
        SELECT min(expires_on) FROM codes WHERE product_id = p.id AND on_sale AND order_id IS NULL
    ) AS first_expiry
    FROM products p WHERE NOT EXISTS (
        SELECT FROM unnest(CAST(:words AS text[])) word WHERE strpos(p.search_text, word) = 0
    ) ORDER BY p.search_text, p.id
"""
_BATCHES = """
    SELECT b.*, p.name, (
        SELECT count(*) FROM codes WHERE batch_id = b.id AND on_sale AND order_id IS NULL
    ) AS in_stock
    FROM batches b JOIN products p ON p.id = b.product_id
    WHERE :sku IN ('', p.sku) ORDER BY b.added_at DESC, b.id
"""


@console.page("/stock", OWNER)
def stock() -> str:
    return render_template(
        "console/stock/shelf.html",
        page=lists.paged(_PRODUCTS, PRODUCT_ROWS, words=formats.folded(lists.asked("q")).split()),
        batches=query.rows(f"{_BATCHES} LIMIT :limit", sku="", limit=NEWEST_BATCHES),
        unfinished=imports.unfinished(),
    )


@console.page("/stock/batches", OWNER)
def stock_batches() -> str:
    sku = lists.asked("sku")
    return render_template(
        "console/stock/batches.html",
        product=products.get(sku) if sku else None,
        page=lists.paged(_BATCHES, sku=sku),
    )


@console.page("/stock/batches/<batch_id>/withdraw", OWNER, "GET POST")
def withdraw_batch(batch_id: str) -> ResponseReturnValue:
    if request.method == "POST":
        batches.take_turn_or_refuse()
    batch = lists.one(select(Batch).filter_by(id=batch_id))
    product = lists.one(select(Product).filter_by(id=batch.product_id))
    back = url_for(".stock_batches", sku=product.sku)
    if batch.withdrawn_at:
        return done(_("This batch is withdrawn."), back)
    if request.method != "POST":
        in_stock, with_orders = batches.counts(batch.id)
        return render_template(
            "console/stock/withdraw.html",
            batch=batch,
            product=product,
            in_stock=in_stock,
            with_orders=with_orders,
        )
    withdrawn, _kept = batches.withdraw(batch.id)
    what = Phrase(
        "Withdrew a batch of %(product)s. Codes taken off sale: %(count)s.",
        product=product.name,
        count=withdrawn,
    )
    activity.record(signed_in(), "batch.withdrawn", what, batch.id)
    count = formats.number(withdrawn)
    return done(_("The batch is withdrawn. Codes taken off sale: %(count)s.", count=count), back)
