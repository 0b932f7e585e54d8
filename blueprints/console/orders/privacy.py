"""Exports a customer's data, and anonymises a customer."""

from flask import Response, abort, render_template, url_for
from flask.typing import ResponseReturnValue

from blueprints.files import streamed
from blueprints.pages import forms
from blueprints.pages.answers import done
from blueprints.pages.areas import OWNER, console
from blueprints.pages.visitors import signed_in
from providers.fields import lowered
from services.common.i18n import _, lazy
from services.common.refusals import Invalid
from services.ledger import customer_lookup, data_subjects
from services.privacy import anonymising, anonymising_checks, personal_export


class Confirmation(forms.Form):
    email = forms.Line(lazy("Type their e-mail address to confirm"), longest=320)


@console.page("/customers/<customer_id>/export.json", OWNER, "POST")
def export_customer(customer_id: str) -> Response:
    customer = customer_lookup.find(customer_id) or abort(404)
    return streamed(personal_export.for_the_shop(signed_in(), customer), f"{customer.id}.json")


@console.page("/customers/<customer_id>/anonymise", OWNER, "GET POST")
def anonymise_customer(customer_id: str) -> ResponseReturnValue:
    customer, form = customer_lookup.find(customer_id) or abort(404), Confirmation.posted()
    if not customer.anonymised_at and form.accepted():
        with form.refusals():
            if lowered(form.email.data) != customer.email:
                raise Invalid(_("This is not this customer's address."), field="email")
            anonymising.anonymise(signed_in(), customer)
    if customer.anonymised_at:
        return done(None, url_for(".customer", customer_id=customer_id))
    return render_template(
        "console/anonymise.html",
        customer=customer,
        form=form,
        extent=data_subjects.count_records(customer.email),
        obstacles=anonymising_checks.obstacles(customer.email),
        warnings=anonymising_checks.warnings(customer.email),
    )
