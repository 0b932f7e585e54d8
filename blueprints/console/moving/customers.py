"""Takes a sheet of customers, previews it, and imports exactly what was previewed."""

from flask import Response, g, render_template, request, url_for
from flask.typing import ResponseReturnValue
from wtforms import FileField

from blueprints.pages import table_previews
from blueprints.pages.answers import done, download
from blueprints.pages.areas import OWNER, console
from blueprints.pages.visitors import signed_in
from services.catalogue import tiers
from services.common import formats
from services.common.i18n import _, lazy
from services.moving import customer_import, customer_sheet
from services.moving.customer_sheet import Sheet
from services.tables.table_choices import Ambiguous

SHOWN = 20
_SAMPLE = (
    "E-mail,Name,Phone,Balance,Tier,Password hash\r\n"
    "anna@example.com,Anna Sample,+12025550143,125.50,,\r\n"
)


class CustomerSheet(table_previews.Upload):
    file = FileField(lazy("Sheet of customers"), render_kw={"accept": table_previews.ACCEPT})


@console.page("/moving-in/customers.csv", OWNER)
def sample_customers() -> Response:
    return download(_SAMPLE, "sample-customers.csv", "text/csv")


@console.page("/moving-in/customers", OWNER, "GET POST", max_mib=2 * customer_sheet.MAX_MIB)
def import_customers() -> ResponseReturnValue:
    form = CustomerSheet.posted().limited_to(customer_sheet.MAX_MIB, customer_sheet.MAX_ROWS)
    sheet = None
    if form.accepted():
        with form.refusals():
            read = form.read(customer_sheet.read)
            if not isinstance(read, Ambiguous) and not read.faults:
                return _preview_or_import(read, form.carried)
            g.form_status, sheet = 422, read
    return render_template("console/moving/customers.html", form=form, refused=sheet)


def _preview_or_import(sheet: Sheet, carried: str) -> ResponseReturnValue:
    confirmed, add_to_used = request.form.get("confirmed"), "add_to_used" in request.form
    if confirmed:
        customer_import.lock()
    plan = customer_import.plan(sheet, add_to_used=add_to_used)
    if confirmed and not plan.changes_something:
        return done(_("These customers have moved in already."), url_for(".moving_in"))
    if confirmed == plan.digest():
        customer_import.apply(signed_in(), plan)
        message = _(
            "Customers added: %(added)s. Opening balances: %(total)s.",
            added=formats.number(plan.added),
            total=formats.money(plan.opening_total),
        )
        return done(message, url_for(".moving_in"))
    if confirmed:
        g.form_status = 409
    return render_template(
        "console/moving/customers_preview.html",
        plan=plan,
        largest=sorted(sheet.people, key=lambda person: -person.balance)[:SHOWN],
        tier_names={tier.id: tier.name for tier in tiers.list_all()},
        carried=carried,
        add_to_used=add_to_used,
        is_outdated=bool(confirmed),
    )
