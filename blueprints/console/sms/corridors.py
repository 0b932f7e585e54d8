"""Lists and edits corridors, one at a time or as a sheet."""

from collections.abc import Sequence

from flask import Response, abort, flash, render_template, url_for
from flask.typing import ResponseReturnValue
from wtforms import SelectField

from blueprints.console.sms import second_routes
from blueprints.console.sms.fields import Prefix
from blueprints.pages import forms, price_sheets
from blueprints.pages.answers import done, download
from blueprints.pages.areas import FINANCE, OWNER, console
from blueprints.pages.lists import query_arg, sliced
from blueprints.pages.visitors import signed_in
from models import Tier
from services.catalogue import price_export, tiers
from services.catalogue.price_changes import Plan
from services.common import formats, phones
from services.common.i18n import _, lazy
from services.common.phrases import Phrase
from services.events import activity
from services.sms import corridor_sheet, corridors, numbers
from services.sms.corridor_sheet import CorridorChanges
from services.sms.corridors import Corridor
from services.tables import csv_writer
from services.tables.exports import XLSX_MIMETYPE
from tenants.scope import current_tenant


class Amounts(forms.Form):
    cost = forms.Money(
        lazy("Cost"), required=False, hint=lazy("What the provider charges you for a segment.")
    )
    price = forms.Money(lazy("List price"), hint=lazy("For each segment, with tax."))

    def corridor(self, direction: str, prefix: str, every_tier: Sequence[Tier]) -> Corridor:
        own = {tier.id: self[tier.id].data for tier in every_tier if self[tier.id].data is not None}
        return Corridor(direction, prefix, self.price.data, self.cost.data, own)


class NewCorridor(Amounts):
    direction = SelectField(
        lazy("Direction"), choices=lambda: {"out": _("Outgoing"), "in": _("Incoming")}
    )
    prefix = Prefix(
        lazy("Prefix"), hint=lazy("The start of the far number, such as +48, or + alone for all.")
    )


def _form(every_tier: Sequence[Tier], corridor: Corridor | None = None) -> Amounts:
    hint = _("If empty: the list price.")
    own = {tier.id: forms.Money(tier.name, required=False, hint=hint) for tier in every_tier}
    with_tiers: type[Amounts] = type("CorridorForm", (Amounts if corridor else NewCorridor,), own)
    return with_tiers.posted(obj=corridor, data=corridor and corridor.tier_prices)


def _corridor(corridor_id: str) -> Corridor:
    return corridors.every().get(corridor_id) or abort(404)


def _record(corridor: Corridor) -> None:
    what = (
        Phrase(
            "Priced SMS to %(prefix)s at %(price)s.", prefix=corridor.prefix, price=corridor.price
        )
        if corridor.direction == "out"
        else Phrase(
            "Priced SMS from %(prefix)s at %(price)s.", prefix=corridor.prefix, price=corridor.price
        )
    )
    activity.record(signed_in(), "corridor.priced", what, corridor.id)


def _saved(corridor: Corridor) -> ResponseReturnValue:
    if corridor.loses:
        flash(
            _("%(prefix)s is saved, with a price below its cost.", prefix=corridor.prefix), "warn"
        )
    return done(None if corridor.loses else _("The corridor is saved."), url_for(".sms_corridors"))


def _matches(corridor: Corridor, text: str) -> bool:
    """Return whether the text names the corridor's country, its prefix or a number under it."""
    digits = "+" + phones.bare(text).removeprefix("+")
    if digits[1:].isdecimal():
        return corridor.prefix.startswith(digits) or digits.startswith(corridor.prefix)
    return formats.folded(text) in formats.folded(corridors.place(corridor.prefix))


@console.page("/sms/corridors", FINANCE)
def sms_corridors() -> str:
    found = list(corridors.every().values())
    losing = [corridor for corridor in found if corridor.loses]
    if query_arg("losing"):
        found = losing
    if text := query_arg("q"):
        found = [corridor for corridor in found if _matches(corridor, text)]
    return render_template(
        "console/sms/corridors.html", page=sliced(found), losing=len(losing), tiers=tiers.list_all()
    )


@console.page("/sms/corridors/new", OWNER, "GET POST")
def new_corridor() -> ResponseReturnValue:
    every_tier = tiers.list_all()
    form = _form(every_tier)
    if form.accepted():
        with form.refusals():
            new = form.corridor(form["direction"].data, form["prefix"].data, every_tier)
            if corridors.add(new):
                _record(new)
            return _saved(new)
    return render_template("console/sms/corridor.html", form=form, corridor=None, tiers=every_tier)


@console.page("/sms/corridors/<corridor_id>", OWNER, "GET POST")
def sms_corridor(corridor_id: str) -> ResponseReturnValue:
    old, every_tier = _corridor(corridor_id), tiers.list_all()
    form = _form(every_tier, old)
    if form.accepted():
        if (new := form.corridor(old.direction, old.prefix, every_tier)) != old:
            corridors.save([new])
            _record(new)
        return _saved(new)
    routing = second_routes.form_for(numbers.find_rate(old.id)) if old.direction == "out" else None
    return render_template(
        "console/sms/corridor.html", form=form, corridor=old, tiers=every_tier, routing=routing
    )


@console.page("/sms/corridors/<corridor_id>/remove", OWNER, "POST")
def remove_corridor(corridor_id: str) -> ResponseReturnValue:
    corridor = _corridor(corridor_id)
    corridors.remove(corridor)
    what = (
        Phrase("Removed the corridor to %(prefix)s.", prefix=corridor.prefix)
        if corridor.direction == "out"
        else Phrase("Removed the corridor from %(prefix)s.", prefix=corridor.prefix)
    )
    activity.record(signed_in(), "corridor.removed", what, corridor.id)
    return done(_("The corridor is removed."), url_for(".sms_corridors"))


@console.page("/sms/corridors.csv", FINANCE)
def corridors_csv() -> Response:
    sheet = csv_writer.csv_of(corridor_sheet.rows())
    return download(sheet, f"{current_tenant().slug}-corridors.csv", "text/csv")


@console.page("/sms/corridors.xlsx", FINANCE)
def corridors_xlsx() -> Response:
    sheet = price_export.xlsx_of(corridor_sheet.rows())
    return download(sheet, f"{current_tenant().slug}-corridors.xlsx", XLSX_MIMETYPE)


@console.page("/sms/corridors/sheet", OWNER, "GET POST", max_mib=price_sheets.FORM_MIB)
def import_corridors() -> ResponseReturnValue:
    templates = "console/sms/sheet.html", "console/sms/sheet_preview.html"
    return price_sheets.import_sheet(
        corridor_sheet.plan, _apply, url_for(".sms_corridors"), *templates
    )


def _apply(plan: Plan[CorridorChanges]) -> None:
    corridors.save([row.corridor for row in plan.changed])
    what = Phrase(
        "Imported a sheet of corridors. Changed: %(changed)s. Added: %(added)s.",
        changed=len(plan.changed) - plan.added,
        added=plan.added,
    )
    activity.record(signed_in(), "corridors.imported", what)
