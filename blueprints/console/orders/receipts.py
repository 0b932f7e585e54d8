"""Shows staff a buyer's document, as the buyer sees it."""

from flask import abort, render_template

from blueprints.pages.areas import FINANCE, console
from services.orders import receipt_parties, receipts


@console.page("/receipts/<receipt_id>", FINANCE)
def receipt(receipt_id: str) -> str:
    found = receipts.find(receipt_id) or abort(404)
    contents = receipt_parties.contents_of(found)
    return render_template("console/receipt.html", receipt=found, contents=contents)
