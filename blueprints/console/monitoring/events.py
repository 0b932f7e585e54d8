"""Shows events as they arrive, each event's timeline, and the warning about repeats."""

from typing import Any

from flask import abort, flash, g, render_template, request, url_for
from flask.typing import ResponseReturnValue

from blueprints.console.filters import GateFilter, choice, set_choices
from blueprints.pages import forms
from blueprints.pages.answers import done, not_done
from blueprints.pages.areas import FINANCE, STAFF, console
from blueprints.pages.lists import Paged, paged
from blueprints.pages.polling import is_a_poll, state_of, unless_seen
from blueprints.pages.visitors import signed_in
from services.common.i18n import _, lazy
from services.common.phrases import Phrase
from services.crm import crm_writes
from services.events import activity, event_lookup, incidents
from services.finance import event_timeline
from services.gate import event_log, repeat_counter
from services.settlement import event_queue


class EventFilter(GateFilter):
    status = choice(lazy("Status"))
    event_id = forms.Line(lazy("Event id"), required=False, longest=400)

    def __init__(self, formdata: Any) -> None:
        super().__init__(formdata)
        statuses = {
            "settled": _("Applied"),
            "pending": _("Not applied yet"),
            "waiting": _("Waiting"),
            "failed": _("Failed"),
            "ignored": _("Had no effect"),
            event_log.TOO_OFTEN: _("Came more than twice"),
        }
        set_choices(self.status, list(statuses.items()))

    def wanted(self) -> event_log.Filter:
        return event_log.Filter(
            verdicts=[self.verdict.data] if self.verdict.data else [],
            connection=self.connection.data,
            status=self.status.data,
            event_ids=event_log.ids_like(self.event_id.data),
            window=self.window,
        )


@console.page("/events", FINANCE)
def events() -> str:
    form, page = EventFilter.asked(), Paged([], 1, False)
    if not form.errors:
        wanted = form.wanted()
        page = paged(event_log.newest_first(wanted), **wanted.parameters)
    return render_template(
        "console/events/live.html" if is_a_poll() else "console/events/list.html",
        form=form,
        page=page,
        state=unless_seen(state_of(page.rows)),
        is_poll=is_a_poll(),
    )


@console.page("/events/<path:event_id>", STAFF)
def event(event_id: str) -> str:
    timeline = event_timeline.for_event(event_id, with_bodies=g.user.role in FINANCE) or abort(404)
    return render_template(
        "console/crm/event.html",
        timeline=timeline,
        payment_id=event_timeline.payment_id_of(timeline.event),
        is_held_up=event_timeline.is_held_up(timeline.event),
        title_of=incidents.title,
    )


@console.page("/events/<path:event_id>/repush", FINANCE, "POST")
def repush_event(event_id: str) -> ResponseReturnValue:
    event = event_lookup.find(event_id) or abort(404)
    payment_id = request.form.get("payment_id", "")[:100]
    back = url_for(".event", event_id=event.id)
    if payment_id:
        back = url_for(".payment", payment_id=payment_id)
    if event.status in ("failed", "pending"):
        event_queue.repush(event.id)
        message = _("The event is queued again, under the same id.")
        if payment_id and event_timeline.is_held_up(event):  # The event's own page says so anyway.
            flash(_("Its connection is paused. Nothing is applied until it is resumed."), "warn")
    elif crm_writes.retry_for_event(event.id):
        message = _("Its failed CRM writes are queued again. No money moves.")
    else:
        flash(_("Nothing of this event has failed, so nothing was done again."), "plain")
        return done(None, back)
    what = Phrase("Re-pushed the event %(id)s.", id=event.id)
    activity.record(signed_in(), "event.repushed", what, event.id)
    return done(message, back)


@console.page("/repeats", FINANCE)
def repeat_warning() -> str:
    """Render the warning about repeats, which the dashboard polls for."""
    warning = repeat_warning_parts()
    unless_seen(warning["repeats_state"], is_a_page=False)
    return render_template("console/events/repeats.html", **warning)


@console.page("/repeats/dismiss", FINANCE, "POST")
def dismiss_repeats() -> ResponseReturnValue:
    if found := repeat_counter.recent_repeats():
        if request.form.get("seen") != state_of(found):
            why = _("The repeats have changed meanwhile. Read the warning again.")
            return not_done(why, url_for(".home"))
        repeat_counter.dismiss(signed_in())
    return done(_("The warning comes back with the next repeat."), url_for(".home"))


def repeat_warning_parts() -> dict[str, Any]:
    """Return the template variables of the warning about repeats."""
    found = repeat_counter.recent_repeats()
    return {
        "repeats": found,
        "repeats_state": state_of(found),
        "most_repeats": repeat_counter.COUNTED,
    }
