"""A worker that waits for a payment's lock then sees all that the other worker did."""

from concurrent.futures import ThreadPoolExecutor

from models import db, query
from services.events.event_store import Subject
from services.ledger import customers
from services.payments import payment_rows
from tests.support.shop import BEN
from tests.support.waiting import eventually

PAYMENT = Subject("pay", "payment:tx-1")


def test_it_knows_a_customer_who_was_created_while_it_waited(shop):
    def wallet_once_locked():
        with shop.scope():
            return payment_rows.lock([PAYMENT])[PAYMENT].payment.wallet

    shop.settled(shop.cancel("tx-1"))
    shop.keeps_books = False  # The payment gets its wallet by hand, with no ledger row.
    with ThreadPoolExecutor() as threads, shop.scope():
        payment = payment_rows.lock([PAYMENT])[PAYMENT].payment
        payment.wallet, payment.amount = customers.find_or_create(BEN), 1
        payment_rows.save(payment)
        second = threads.submit(wallet_once_locked)
        waits = "SELECT FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid))"
        eventually(lambda: shop.sql(waits, query.value("SELECT pg_backend_pid()")))
        db.session.commit()

    assert second.result().email == BEN
