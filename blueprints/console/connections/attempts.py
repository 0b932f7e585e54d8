"""Lists a connection's attempts, shows one with its evidence, and rechecks refused ones."""

from flask import abort, flash, render_template, request, url_for
from flask.typing import ResponseReturnValue

from blueprints.pages.answers import done
from blueprints.pages.areas import OWNER, console
from blueprints.pages.lists import paged, query_arg
from blueprints.pages.visitors import signed_in
from models.events import VERDICTS
from providers.fields import storable
from services.common import formats
from services.common.i18n import _
from services.common.phrases import Phrase
from services.connections import connection_store
from services.events import activity
from services.gate import attempts, recheck
from services.gate.diagnosis import Diagnosis


@console.page("/connections/<name>/attempts", OWNER)
def connection_attempts(name: str) -> str:
    connection = connection_store.get_with_hook(name)
    verdict = query_arg("verdict") if query_arg("verdict") in VERDICTS else ""
    page = paged(attempts.LIST, name=name, verdict=verdict)
    diagnosis = Diagnosis(connection)
    return render_template(
        "console/connections/attempts.html",
        connection=connection,
        page=page,
        attempts=[(attempt, diagnosis.cause(attempt)) for attempt in page.rows],
        verdicts=VERDICTS,
        verdict=verdict,
    )


@console.page("/connections/<name>/attempts/<attempt_id>", OWNER)
def connection_attempt(name: str, attempt_id: str) -> str:
    connection = connection_store.get_with_hook(name)
    attempt = attempts.find(name, attempt_id) or abort(404)
    diagnosis = Diagnosis(connection)
    return render_template(
        "console/connections/attempt.html",
        connection=connection,
        attempt=attempt,
        cause=diagnosis.cause(attempt),
        evidence=attempts.evidence(attempt, diagnosis.adapters),
    )


@console.page("/connections/<name>/recheck", OWNER, "POST")
def recheck_attempts(name: str) -> ResponseReturnValue:
    connection_store.get_with_hook(name)
    result = recheck.run(name, storable(request.form.get("older_than", "")) or None)
    back = url_for(".connection", name=name, stopped_at=result.stopped_at)
    let_in, new = result.verdicts.total(), result.verdicts["accepted"]
    if not let_in:
        if not result.stopped_at:
            # This is no error: the second request of a double click also ends here.
            flash(_("No further attempt passes the check."), "plain")
        return done(None, back)
    what = Phrase(
        "Checked the refused attempts of %(name)s again. Let in: %(let_in)s. New events: %(new)s.",
        name=name,
        let_in=let_in,
        new=new,
    )
    activity.record(signed_in(), "connection.rechecked", what, name)
    message = _(
        "Attempts let in: %(let_in)s. New events among them: %(new)s. Each is applied once.",
        let_in=formats.number(let_in),
        new=formats.number(new),
    )
    return done(message, back)
