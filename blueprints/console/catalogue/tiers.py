"""Lists, adds, edits and removes dealers' tiers."""

from flask import abort, render_template, url_for
from flask.typing import ResponseReturnValue

from blueprints.pages import forms
from blueprints.pages.answers import done
from blueprints.pages.areas import OWNER, console
from blueprints.pages.lists import paged
from blueprints.pages.visitors import signed_in
from services.catalogue import tiers as rules
from services.common.i18n import _, lazy
from services.common.phrases import Phrase
from services.events import activity


class TierForm(forms.Form):
    name = forms.Line(lazy("Name"), longest=60)
    percent_off = forms.Percent(
        lazy("Percent off"),
        hint=lazy("Off the list price, unless a product has its own price for this tier."),
    )

    def values(self) -> dict[str, str]:
        """Return the values for a `Phrase` as text, since it would show a Decimal as money."""
        return {"name": self.name.data, "percent": f"{self.percent_off.data.normalize():f}"}


@console.page("/tiers", OWNER, "GET POST")
def tiers() -> ResponseReturnValue:
    form = TierForm.posted()
    if form.accepted():
        with form.refusals():
            added = rules.create(form.name.data, form.percent_off.data)
            what = Phrase("Added the tier %(name)s, with %(percent)s%% off.", **form.values())
            activity.record(signed_in(), "tier.added", what, added.id)
            return done(_("The tier is added."), url_for(".tiers"))
    return render_template("console/catalogue/tiers.html", form=form, tiers=rules.with_counts())


@console.page("/tiers/<tier_id>", OWNER, "GET POST")
def tier(tier_id: str) -> ResponseReturnValue:
    found = rules.find(tier_id) or abort(404)
    form = TierForm.posted(obj=found)
    if form.accepted():
        with form.refusals():
            rules.change(tier_id, form.name.data, form.percent_off.data)
            what = Phrase("Changed the tier %(name)s: it has %(percent)s%% off.", **form.values())
            activity.record(signed_in(), "tier.changed", what, tier_id)
            return done(_("The tier is saved."), url_for(".tiers"))
    return render_template(
        "console/catalogue/tier.html",
        form=form,
        tier=rules.find(tier_id) or abort(404),
        dealers=rules.count_dealers(tier_id),
        page=paged(rules.OWN_PRICES, id=tier_id),
    )


@console.page("/tiers/<tier_id>/remove", OWNER, "POST")
def remove_tier(tier_id: str) -> ResponseReturnValue:
    if rules.find(tier_id) is None:
        abort(404)
    if name := rules.remove(tier_id):
        what = Phrase("Removed the tier %(name)s.", name=name)
        activity.record(signed_in(), "tier.removed", what, tier_id)
    return done(_("The tier is removed."), url_for(".tiers"))
