"""Shows the audit's last run and its findings, and repairs duplicates."""

from flask import render_template, url_for
from flask.typing import ResponseReturnValue

from blueprints.pages.answers import done, refusal_shown_at
from blueprints.pages.areas import FINANCE, console
from blueprints.pages.polling import unless_seen
from blueprints.pages.visitors import form_event_id, signed_in
from services.audit import audit_runs, duplicates, repairs
from services.common.i18n import _
from services.events import incidents

LISTED = 50


@console.page("/audit", FINANCE)
def audit() -> str:
    last = audit_runs.current_state()
    is_running = audit_runs.is_full_run_pending(last)
    state = unless_seen(f"{last.full_at} {is_running}")
    findings = audit_runs.findings_of(last)
    standing = duplicates.from_findings(findings)
    return render_template(
        "console/audit.html",
        last=last,
        is_running=is_running,
        state=state,
        faults=standing,
        others=[finding for finding in findings if not finding.rows],
        listed=LISTED,
        paused=audit_runs.paused_connections(),
        faulty=set(map(audit_runs.connection_to_pause, standing)),
        title_of=incidents.title,
    )


@console.page("/audit/run", FINANCE, "POST")
def run_audit() -> ResponseReturnValue:
    audit_runs.request_full_run(signed_in())
    return done(None, url_for(".audit"))


@console.page("/audit/ledger/<ledger_id>/reverse", FINANCE, "POST")
def reverse_extra_row(ledger_id: str) -> ResponseReturnValue:
    with refusal_shown_at(url_for(".audit")):
        repairs.reverse(form_event_id(), signed_in(), ledger_id)
    return done(_("The extra row is reversed."), url_for(".audit"))


@console.page("/audit/deliveries/<delivery_id>/void", FINANCE, "POST")
def void_extra_delivery(delivery_id: str) -> ResponseReturnValue:
    with refusal_shown_at(url_for(".audit")):
        repairs.void(form_event_id(), signed_in(), delivery_id)
    return done(_("The extra delivery is voided."), url_for(".audit"))


@console.page("/audit/connections/<name>/resume", FINANCE, "POST")
def resume_after_repair(name: str) -> ResponseReturnValue:
    with refusal_shown_at(url_for(".audit")):
        audit_runs.resume(signed_in(), name)
    return done(_("Resumed. What came meanwhile is being applied."), url_for(".audit"))
