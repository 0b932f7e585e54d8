"""Reading a buyer's documents, and setting the tax that they show."""

from decimal import Decimal

from services.orders import receipts


def set_tax(owner, rate, falls_on, company="Seller Ltd"):
    page = owner.get("/console/settings/tax")
    assert "Saved" in page.submit("Save", company=company, tax_rate=rate, tax_on=falls_on)


def documents(shop, *paid_for):
    with shop.scope():
        return receipts.list_for(*paid_for)


def amounts(shop, paid_for):
    """Each document's kind, goods, money paid and tax."""
    return [
        (receipt.kind, receipt.sold, receipt.paid, str(receipt.tax.quantize(Decimal("0.01"))))
        for receipt in documents(shop, paid_for)
    ]


def sheet(visitor, receipt_id, area=""):
    """The words of the document itself, without the page around it."""
    [words] = visitor.get(f"{area}/receipts/{receipt_id}").texts("article")
    return words
