"""Lists payments, and shows one with its events and refunds."""

from flask import abort, render_template

from blueprints.pages.areas import FINANCE, console
from blueprints.pages.lists import paged, query_arg
from services.events import activity
from services.finance import event_timeline, payment_lists
from services.ledger import customer_lookup
from services.payments import payment_lookup, refund_lookup, review_holds
from services.provider_calls import payment_polling

ENTRIES_LISTED = 50


@console.page("/payments", FINANCE)
def payments() -> str:
    sql = payment_lists.SEARCH if query_arg("q") else payment_lists.NEWEST
    page = paged(sql, **payment_lists.search_parameters(query_arg("q")))
    return render_template("console/payments/list.html", page=page)


@console.page("/payments/<payment_id>", FINANCE)
def payment(payment_id: str) -> str:
    payment = payment_lookup.find_with_status(payment_id) or abort(404)
    return render_template(
        "console/payments/payment.html",
        payment=payment,
        timelines=event_timeline.for_payment(payment),
        in_review=review_holds.is_in_review(payment.id),
        can_ask=payment_polling.can_ask(payment.paid_for),
        payer=customer_lookup.find(payment.customer_id),
        refunds=refund_lookup.of_order_or_payment(
            payment.order_id, payment.id, limit=ENTRIES_LISTED
        ),
        actions=activity.about(payment.id, ENTRIES_LISTED),
    )
