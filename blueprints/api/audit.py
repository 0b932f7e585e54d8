"""Defines the API operations that read and run the audit, and void an extra delivery."""

from pydantic import Field

from blueprints.api.operations import operation
from blueprints.api.shapes import Output, Time
from services.audit import audit_runs, duplicates, repairs


class Finding(Output):
    check: str
    subject: str
    detail: str


class Fault(Output):
    kind: duplicates.Kind
    kept: str = Field(description="The ledger row or the delivery that stands.")
    extra: str = Field(description="The ledger row to reverse, or the delivery to void.")
    event_id: str
    order: str | None
    connection: str | None


class Audit(Output):
    ok: bool = Field(description="No run has found anything that still stands.")
    ran_at: Time | None = Field(description="Null before the first run.")
    full_at: Time | None = Field(description="Of the last run on everything.")
    running: bool = Field(description="A run on everything was asked for, and has not ended.")
    findings: list[Finding]
    faults: list[Fault] = Field(description="What can be repaired.")
    paused: list[str] = Field(description="The connections that the audit has paused.")


@operation("GET", "/audit")
def get_audit() -> Audit:
    """Read what the audit has found."""
    last = audit_runs.current_state()
    findings = audit_runs.findings_of(last)
    return Audit(
        ok=not findings,
        ran_at=last.ran_at,
        full_at=last.full_at,
        running=audit_runs.is_full_run_pending(last),
        findings=[Finding.model_validate(finding) for finding in findings],
        faults=[
            Fault(
                kind=duplicate.kind,
                kept=duplicate.kept.id,
                extra=duplicate.extra.id,
                event_id=duplicate.extra.event_id,
                order=duplicate.extra.order_id,
                connection=duplicate.extra.connection,
            )
            for duplicate in duplicates.from_findings(findings)
        ],
        paused=list(audit_runs.paused_connections()),
    )


@operation("POST", "/audit/run", status=202)
def run_audit() -> Audit:
    """Ask for a run on everything. It has ended when `running` is false."""
    audit_runs.request_full_run(None)
    return get_audit()


@operation("POST", "/deliveries/<id>/void", refusals=(409,))
def void_delivery(id: str, event_id: str) -> Audit:
    """Void a delivery that the audit names as extra. Its code stays off sale."""
    repairs.void(event_id, None, id)
    return get_audit()
