"""Starts the full drill, and shows its results."""

from flask import flash, render_template, request
from flask.typing import ResponseReturnValue

from blueprints.pages import forms
from blueprints.pages.answers import done
from blueprints.pages.areas import OPERATOR, operator
from blueprints.pages.lists import paged
from blueprints.pages.polling import unless_seen
from blueprints.pages.visitors import signed_in
from services.common.i18n import _, lazy
from services.drills import full_drill, full_drill_queue

DRILLS_PER_PAGE = 5


class NewDrill(forms.Form):
    seed = forms.Count(
        lazy("Seed"),
        0,
        full_drill.MAX_SEED,
        required=False,
        hint=lazy("To send an earlier drill's storm again. Leave it empty for a new one."),
    )


@operator.page("/drills", OPERATOR, "GET POST")
def drills() -> ResponseReturnValue:
    form = NewDrill.posted()
    if form.accepted():
        if not full_drill_queue.enqueue(signed_in(), form.seed.data):
            flash(_("A drill is already under way."), "plain")
        return done(None, request.path)
    page = paged(full_drill_queue.newest_first(), DRILLS_PER_PAGE)
    state = "".join(
        f"{drill.slug}{drill.status}{bool(drill.started_at)}" for drill in page.rows[:1]
    )
    return render_template(
        "operator/drills.html",
        form=form,
        page=page,
        state=unless_seen(state),
        result_of=full_drill_queue.result_of,
    )
