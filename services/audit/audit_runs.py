"""Runs the automatic audit, opens and closes its incidents, and pauses faulty connections."""

from collections.abc import Sequence
from dataclasses import asdict

from sqlalchemy import func, select

from models import Audit, Connection, User, db, query
from services.audit import audit_checks, duplicates
from services.audit.audit_checks import Finding
from services.audit.duplicates import Duplicate
from services.common.i18n import _
from services.common.job_queue import wake_after_commit
from services.common.phrases import Phrase
from services.common.refusals import Conflict
from services.connections import connection_store
from services.events import activity, incidents

NEW_ROWS_AT_A_TIME = 2000


def current_state() -> Audit:
    """Return the tenant's audit state, or an empty one if the audit has never run."""
    return db.session.scalar(select(Audit)) or Audit(repairs=0, findings=[])


def lock() -> Audit:
    """Lock and return the audit state. Whoever changes the findings or repairs one must hold it."""
    query.run("INSERT INTO audits DEFAULT VALUES ON CONFLICT DO NOTHING")
    locked = select(Audit).with_for_update(key_share=True)
    return db.session.scalars(locked.execution_options(populate_existing=True)).one()


def findings_of(state: Audit, *, without_consequences: bool = False) -> list[Finding]:
    """Return the stored findings, optionally without those that only follow from a duplicate."""
    return [
        Finding(
            stored["tenant"],
            stored["check"],
            stored["subject"],
            stored["detail"],
            tuple(stored["rows"]),
        )
        for stored in state.findings
        if not (without_consequences and stored["is_a_consequence"])
    ]


def is_full_run_pending(state: Audit) -> bool:
    """Say whether a full run was requested and has not ended."""
    return bool(state.wanted_at and (state.full_at is None or state.wanted_at > state.full_at))


def queue_full_run(state: Audit) -> None:
    """Mark the locked state as needing a full run, and wake the audit job after the commit."""
    state.wanted_at = db.session.scalar(select(func.clock_timestamp()))
    wake_after_commit("audit")


def request_full_run(user: User | None) -> None:
    """Request a full run, and record who asked for it."""
    queue_full_run(lock())
    activity.record(user, "audit.asked", Phrase("Asked for an audit of everything."))


def run(*, is_full: bool) -> None:
    """Audit the new rows or everything, unless another worker is. It commits as it goes."""
    more = True
    while more and query.try_lock_name("audit"):
        began, repairs = query.value("SELECT now()"), current_state().repairs
        new = query.rows(
            "SELECT seq, event_id, order_id FROM unaudited ORDER BY seq LIMIT :most",
            most=0 if is_full else NEW_ROWS_AT_A_TIME,
        )
        touched = [(row.event_id, row.order_id) for row in new]
        found = (
            audit_checks.findings()
            if is_full
            else audit_checks.findings_around(touched, every_wallet=False)
        )
        state = lock()
        if state.repairs == repairs:
            more = len(new) == NEW_ROWS_AT_A_TIME
            # Delete the listed rows and not a range: a lower `seq` may have committed meanwhile.
            query.run(
                "DELETE FROM unaudited WHERE seq = ANY (:seen)", seen=[row.seq for row in new]
            )
            state.ran_at = began
            if is_full:
                state.full_at = began
                record(state, found)
            elif found and record(state, [*findings_of(state, without_consequences=True), *found]):
                queue_full_run(state)
        db.session.commit()
    db.session.commit()


def record(state: Audit, found: Sequence[Finding]) -> bool:
    """Store these findings, open and close incidents to match, and say whether any is new.

    Duplicates are checked afresh. Whatever else is wrong around one, such as its wallet's balance,
    is its consequence, and has no incident of its own unless it outlasts the repair.
    """
    known = findings_of(state, without_consequences=True)
    known_duplicates = duplicates.from_findings(known)
    around = audit_checks.findings_around(
        duplicates.touched_by([*known_duplicates, *duplicates.from_findings(found)])
    )
    explained = (
        {_key(finding) for finding in around if not finding.rows}
        if any(finding.rows for finding in around)
        else ()
    )
    known_keys = set(map(_key, known))
    # A finding that had its incident before the duplicate came keeps it.
    others = {
        _key(finding): finding
        for finding in [*found, *around]
        if not finding.rows and (_key(finding) in known_keys or _key(finding) not in explained)
    }
    state.findings = [
        asdict(finding) | {"is_a_consequence": not finding.rows and _key(finding) not in others}
        for finding in [
            *(nearby for nearby in around if nearby.rows or _key(nearby) not in others),
            *others.values(),
        ]
    ]

    standing = duplicates.from_findings(around)
    reported = {(duplicate.kind, duplicate.extra.id) for duplicate in known_duplicates}
    new_duplicates = [
        duplicate for duplicate in standing if (duplicate.kind, duplicate.extra.id) not in reported
    ]
    new_others = [finding for key, finding in others.items() if key not in known_keys]
    for duplicate in new_duplicates:
        _report(duplicate)
    for first_new in new_others[:1]:
        incidents.report(
            "audit_finding",
            f"{first_new.check}, {first_new.subject}: {first_new.detail}.",
            event_id=None,
        )
    _close_incidents(standing, has_others=bool(others))
    return bool(new_duplicates or new_others)


def _key(finding: Finding) -> tuple[str, str]:
    return finding.check, finding.subject


def connection_to_pause(duplicate: Duplicate) -> str | None:
    return None if duplicate.kind == "second_credit" else duplicate.extra.connection


def _report(duplicate: Duplicate) -> None:
    what = "Delivery" if duplicate.is_a_delivery else "Ledger row"
    detail = f"{what} {duplicate.extra.id} repeats {duplicate.kept.id}."
    if name := connection_to_pause(duplicate):
        connection = connection_store.get(name, lock=True)
        if not connection.paused:
            connection.paused = connection.paused_by_audit = True
        detail += f" The connection {name} was paused."
    incidents.report(
        duplicate.kind, detail, event_id=duplicate.extra.event_id, order_id=duplicate.extra.order_id
    )


def _close_incidents(standing: Sequence[Duplicate], *, has_others: bool) -> None:
    incidents.resolve_where(
        """
        kind = ANY (:kinds)
           AND concat(kind, ' ', event_id, ' ', order_id) <> ALL (CAST(:standing AS text[]))
        """,
        kinds=[*set(duplicates.KINDS.values()), *([] if has_others else ["audit_finding"])],
        standing=[
            f"{duplicate.kind} {duplicate.extra.event_id} {duplicate.extra.order_id or ''}"
            for duplicate in standing
        ],
    )


def paused_connections() -> Sequence[str]:
    """Return the names of the connections that the audit has paused and nobody has resumed."""
    names = select(Connection.name).filter_by(paused_by_audit=True).order_by(Connection.seq)
    return db.session.scalars(names).all()


def resume(user: User, name: str) -> None:
    """Resume a connection that the audit paused, once its duplicates are repaired.

    This is for finance, who may undo no other pause.
    """
    standing = duplicates.from_findings(findings_of(lock()))
    connection = connection_store.get(name, lock=True)
    if not connection.paused:
        return
    if not connection.paused_by_audit:
        raise Conflict(_("The audit did not pause this connection. An owner can resume it."))
    if name in map(connection_to_pause, standing):
        raise Conflict(_("Repair this connection's faults first."))
    connection_store.set_paused(name, False)
    what = Phrase("Resumed the connection %(name)s.", name=name)
    activity.record(user, "connection.resumed", what, name)
