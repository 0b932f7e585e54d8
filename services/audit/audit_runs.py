"""The audit that runs by itself: its runs, the incidents that they open, and what they pause."""

from collections.abc import Sequence
from dataclasses import asdict

from sqlalchemy import func, select

from models import Audit, Connection, User, db, query
from services.audit import audit_checks, duplicates
from services.audit.audit_checks import Finding
from services.audit.duplicates import Fault
from services.common.i18n import _
from services.common.job_queue import ring_after_commit
from services.common.phrases import Phrase
from services.common.refusals import Conflict
from services.connections import connection_store
from services.events import activity, incidents

NEW_ROWS_AT_A_TIME = 2000

_ALONE = "SELECT pg_try_advisory_xact_lock(hashtextextended('audit', current_tenant_id()))"


def last() -> Audit:
    return db.session.scalar(select(Audit)) or Audit(repairs=0, findings=[])


def lock() -> Audit:
    """Whoever changes the findings, or repairs one, holds this."""
    query.run("INSERT INTO audits DEFAULT VALUES ON CONFLICT DO NOTHING")
    locked = select(Audit).with_for_update(key_share=True)
    return db.session.scalars(locked.execution_options(populate_existing=True)).one()


def findings_of(state: Audit, *, but_for_consequences: bool = False) -> list[Finding]:
    return [
        Finding(it["tenant"], it["check"], it["subject"], it["detail"], tuple(it["rows"]))
        for it in state.findings
        if not (but_for_consequences and it["is_a_consequence"])
    ]


def is_wanted(state: Audit) -> bool:
    """Whether a run on everything was asked for, and has not ended."""
    return bool(state.wanted_at and (state.full_at is None or state.wanted_at > state.full_at))


def want_everything(state: Audit) -> None:
    state.wanted_at = db.session.scalar(select(func.clock_timestamp()))
    ring_after_commit("audit")


def ask(user: User | None) -> None:
    want_everything(lock())
    activity.record(user, "audit.asked", Phrase("Asked for an audit of everything."))


def run(*, is_full: bool) -> None:
    """On new rows or on everything, unless another worker is at it. It commits as it goes."""
    more = True
    while more and query.value(_ALONE):
        began, repairs = query.value("SELECT now()"), last().repairs
        new = query.rows(
            "SELECT seq, event_id, order_id FROM unaudited ORDER BY seq LIMIT :most",
            most=0 if is_full else NEW_ROWS_AT_A_TIME,
        )
        touched = [(it.event_id, it.order_id) for it in new]
        found = (
            audit_checks.findings()
            if is_full
            else audit_checks.findings_around(touched, every_wallet=False)
        )
        state = lock()
        if state.repairs == repairs:
            more = len(new) == NEW_ROWS_AT_A_TIME
            # By name and not by range: a lower `seq` may have committed meanwhile.
            query.run("DELETE FROM unaudited WHERE seq = ANY (:seen)", seen=[it.seq for it in new])
            state.ran_at = began
            if is_full:
                state.full_at = began
                record(state, found)
            elif found and record(state, [*findings_of(state, but_for_consequences=True), *found]):
                want_everything(state)
        db.session.commit()
    db.session.commit()


def record(state: Audit, found: Sequence[Finding]) -> bool:
    """Make these the findings, and open and close incidents to match. True if any is new.

    What happened twice is looked at afresh. Whatever else is wrong around it, such as its wallet's
    balance, is its consequence, and has no incident of its own unless it outlasts the repair.
    """
    known = findings_of(state, but_for_consequences=True)
    known_faults = duplicates.among(known)
    around = audit_checks.findings_around(
        duplicates.touched_by([*known_faults, *duplicates.among(found)])
    )
    explained = {_key(it) for it in around if not it.rows} if any(it.rows for it in around) else ()
    known_keys = set(map(_key, known))
    # A finding that had its incident before the fault came keeps it.
    others = {
        _key(it): it
        for it in [*found, *around]
        if not it.rows and (_key(it) in known_keys or _key(it) not in explained)
    }
    state.findings = [
        asdict(it) | {"is_a_consequence": not it.rows and _key(it) not in others}
        for it in [*(it for it in around if it.rows or _key(it) not in others), *others.values()]
    ]

    standing = duplicates.among(around)
    reported = {(it.kind, it.extra.id) for it in known_faults}
    new_faults = [it for it in standing if (it.kind, it.extra.id) not in reported]
    new_others = [it for key, it in others.items() if key not in known_keys]
    for fault in new_faults:
        _report(fault)
    for it in new_others[:1]:
        incidents.report("audit_finding", f"{it.check}, {it.subject}: {it.detail}.", event_id=None)
    _close_incidents(standing, has_others=bool(others))
    return bool(new_faults or new_others)


def _key(finding: Finding) -> tuple[str, str]:
    return finding.check, finding.subject


def connection_to_pause(fault: Fault) -> str | None:
    return None if fault.kind == "second_credit" else fault.extra.connection


def _report(fault: Fault) -> None:
    what = "Delivery" if fault.is_a_delivery else "Ledger row"
    detail = f"{what} {fault.extra.id} repeats {fault.kept.id}."
    if name := connection_to_pause(fault):
        connection = connection_store.get(name, lock=True)
        if not connection.paused:
            connection.paused = connection.paused_by_audit = True
        detail += f" The connection {name} was paused."
    incidents.report(
        fault.kind, detail, event_id=fault.extra.event_id, order_id=fault.extra.order_id
    )


def _close_incidents(standing: Sequence[Fault], *, has_others: bool) -> None:
    incidents.resolve_where(
        """
        kind = ANY (:kinds)
           AND concat(kind, ' ', event_id, ' ', order_id) <> ALL (CAST(:standing AS text[]))
        """,
        kinds=[*set(duplicates.KINDS.values()), *([] if has_others else ["audit_finding"])],
        standing=[f"{it.kind} {it.extra.event_id} {it.extra.order_id or ''}" for it in standing],
    )


def paused() -> Sequence[str]:
    """The connections that the audit has paused, and nobody has resumed."""
    names = select(Connection.name).filter_by(paused_by_audit=True).order_by(Connection.seq)
    return db.session.scalars(names).all()


def resume(user: User, name: str) -> None:
    """For finance, who may undo only the audit's pause, and only once its cause is gone."""
    standing = duplicates.among(findings_of(lock()))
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
