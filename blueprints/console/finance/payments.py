from flask import render_template
from sqlalchemy import select

from blueprints.pages.areas import FINANCE, console
from blueprints.pages.lists import asked, one, paged
from models import Activity, Customer, Payment, db
from services.finance import event_timeline, payment_lists, refunds
from services.payments import review_holds
from services.provider_calls import payment_polling

ENTRIES_LISTED = 50


@console.page("/payments", FINANCE)
def payments() -> str:
    sql = payment_lists.SEARCH if asked("q") else payment_lists.NEWEST
    page = paged(sql, **payment_lists.search_parameters(asked("q")))
    return render_template("console/payments/list.html", page=page)


@console.page("/payments/<payment_id>", FINANCE)
def payment(payment_id: str) -> str:
    it = one(select(Payment).filter_by(id=payment_id).where(Payment.status.is_not(None)))
    newest = {
        "refunds": refunds.of(it.order_id, it.id),
        "deeds": select(Activity).filter_by(subject=it.id).order_by(Activity.seq.desc()),
    }
    return render_template(
        "console/payments/payment.html",
        payment=it,
        stories=event_timeline.of_payment(it),
        in_review=review_holds.holds_up(it.id),
        can_ask=payment_polling.can_ask(it.paid_for),
        payer=db.session.scalar(select(Customer).filter_by(id=it.customer_id)),
        **{name: db.session.scalars(of.limit(ENTRIES_LISTED)).all() for name, of in newest.items()},
    )
