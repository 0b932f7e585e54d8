"""Handles the buttons that call a provider and wait for its answer."""

from flask import abort, url_for
from flask.typing import ResponseReturnValue

from blueprints.console.connections.connection_pages import connection_url
from blueprints.pages.answers import done, not_done, refusal_shown_at
from blueprints.pages.areas import FINANCE, OWNER, console
from services.common import throttle
from services.common.i18n import _, ngettext
from services.connections import credential_checks
from services.payments import payment_lookup
from services.provider_calls import payment_polling


@console.page("/connections/<name>/test", OWNER, "POST")
def test_connection(name: str) -> ResponseReturnValue:
    with refusal_shown_at(connection_url(name)):
        result = credential_checks.run(name)
    return (done if result.ok else not_done)(result.detail, connection_url(name))


@console.page("/payments/<payment_id>/ask", FINANCE, "POST")
def ask_about_payment(payment_id: str) -> ResponseReturnValue:
    payment = payment_lookup.find(payment_id) or abort(404)
    page = url_for(".payment", payment_id=payment_id)
    with refusal_shown_at(page):
        throttle.spend("asking a provider", payment_id)
        new_events = payment_polling.ask_now(payment.paid_for, payment.transaction_id)
    if not new_events:
        return done(_("The provider knows nothing new about this payment."), page)
    message = ngettext(
        "The provider told of %(num)s new event. It is being applied.",
        "The provider told of %(num)s new events. They are being applied.",
        new_events,
    )
    return done(message, page)
