"""Finance's lists find a row by any number that a page shows."""

from services.orders import order_links
from tests.support import banking
from tests.support.banking import confirm, reference_of
from tests.support.buying import order_id
from tests.support.inbox import listed, ordered
from tests.support.receipts import documents
from tests.support.refunding import ask
from tests.support.shop import ANNA, BEN
from tests.support.visitors import staff

LONG = "cs_live_" + "a1B2" * 12


def test_each_number_finds_its_payment_and_its_ledger_rows(shop):
    finance = staff(shop, "finance")
    shop.top_up("7", BEN)
    sale = shop.settled(shop.buy(LONG))
    shop.settled(shop.refund(LONG, "5.00", "re_77"))
    [payment] = shop.all("/payments", transaction_id=LONG)
    disputes = finance.get(f"/console/payments/{payment['id']}").follow("Disputes")
    disputes.submit("Record the chargeback", reference="cb 2026/14", amount="10")
    shown = finance.get("/console/payments").texts("td:first-child a")[0]
    numbers = (
        *(LONG, shown, payment["id"], f"#{order_links.number(payment['id'])}"),
        *(order_links.number(payment["order"]), "CB202614", "cb 2026/14", "re_77"),
    )

    for number in (*numbers, sale["id"], sale["ledger_ids"][0], "ANNA@"):
        found = finance.get("/console/payments", params={"q": number})
        assert found.texts("td:first-child a") == [shown], number
    for number in numbers:
        found = finance.get("/console/ledger", params={"event_id": number})
        assert found.texts("#rows .strong") == [
            *("Paid back", "Paid back", "Returned to the wallet", "Purchase", "Payment")
        ], number
    for nothing in ("%", "...", "CB202615", "'"):
        assert "Nothing was found" in finance.get("/console/payments", params={"q": nothing})


def test_the_number_of_a_payment_or_a_document_finds_its_order_in_every_search(shop):
    (page, _), owner = ordered(shop), staff(shop)
    ordered(shop, BEN)
    order = order_id(page)
    page.visitor.get(f"/orders/{order}/receipt").submit("Save", company="Buyer Ltd")
    ask(shop, order=order, to="wallet", amount="5")
    [payment] = [row["id"] for row in shop.all("/payments") if row["order"] == order]
    ids = [payment, *(document.id for document in documents(shop, order))]
    assert sorted(row_id[:3] for row_id in ids) == ["led", "ord", "pay", "rec"]

    def found(path, **query):
        text = " ".join(owner.get(f"/console/{path}", params=query).texts("tbody"))
        return [email for email in (ANNA, BEN) if email in text]

    for public_id in ids:
        number = order_links.number(public_id)
        assert found("orders", q=number) == found("payments", q=number) == [ANNA], public_id
        assert found("ledger", event_id=number) == listed(owner, q=number) == [ANNA], public_id


def test_a_transfer_is_found_by_the_banks_reference_and_by_the_customers(shop):
    banking.connect(shop)
    finance, annas = staff(shop, "finance"), reference_of(shop)
    reference_of(shop, BEN)
    confirm(finance, ANNA, reference="FT 26/005"), confirm(finance, BEN, reference="77")
    number = order_links.number(shop.all("/payments")[0]["id"])

    def found(path, **query):
        text = " ".join(finance.get(f"/console/{path}", params=query).texts("tbody"))
        return [email for email in (ANNA, BEN) if email in text]

    for typed in ("ft 26/005", number):
        assert found("transfers", q=typed) == found("payments", q=typed) == [ANNA], typed
        assert found("ledger", event_id=typed) == [ANNA], typed
    for typed in (annas, annas.lower().replace("-", " ")):
        for path in ("transfers", "payments", "customers"):
            assert found(path, q=typed) == [ANNA], path
        assert found("ledger", customer=typed) == [ANNA]
