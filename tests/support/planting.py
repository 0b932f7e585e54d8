"""Planting faults, in an installation whose constraints are out of the way."""

from contextlib import contextmanager

from tests.support.installation import Installation
from tests.support.shop import ANNA, OUR_NUMBER, THEIR_NUMBER, Shop
from tests.support.waiting import eventually


def copy(table, where, **changes):
    """SQL that inserts a row again, with some columns changed."""
    patch = ", ".join(f"'{column}', {value}" for column, value in changes.items())
    return f"""
        INSERT INTO {table} SELECT (jsonb_populate_record(it, jsonb_build_object({patch}))).*
        FROM {table} it WHERE {{mine}} AND {where}
    """


PURCHASE, CREDIT = (f"event_id = 'pay:one' AND kind = '{it}'" for it in ("purchase", "payment"))
DELIVERY = "event_id = 'pay:one'"
SMS = "kind = 'sms_in'"
FREE_CODE = "(SELECT max(id) FROM codes WHERE {mine})"


@contextmanager
def without_constraints():
    with Installation() as running:
        running.up()
        running.sql("DROP TRIGGER append_only ON ledger")
        for index in (
            *("one_row_per_event_and_kind", "one_debit_per_event", "one_credit_per_payment"),
            *("one_purchase_per_order", "a_code_is_delivered_once", "one_delivery_per_slot"),
            *("one_allocation_per_transaction", "one_reversal_per_row", "one_charge_per_message"),
        ):
            running.sql(f"DROP INDEX {index}")
        yield running


def shop_with_history(installation):
    shop = Shop(installation)
    for key, transaction in (("one", "tx-1"), ("retold", "tx-1"), ("two", "tx-2")):
        shop.settled(shop.buy(transaction, key=key))
    shop.settled(shop.send(shop.notification("payment.cancelled", "waiting", transaction_id="x")))
    anna = shop.post("/customers", email=ANNA)["id"]
    shop.post("/numbers", number=OUR_NUMBER, connection="pay", customer=anna)
    shop.post("/rates", direction="in", prefix="+", price="0.1")
    sms = {"message_id": "m", "from": THEIR_NUMBER, "to": OUR_NUMBER}
    shop.settled(shop.send(shop.notification("sms.received", **sms)))
    eventually(lambda: len(shop.all("/timeline")) == 3)
    assert shop.audit() == []
    return shop
