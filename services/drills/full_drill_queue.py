"""Queues the full drills that an operator asks for, and runs them in a worker one at a time.

It works in the scope of the operators' own tenant.
"""

from datetime import timedelta

from pydantic import TypeAdapter
from sqlalchemy import Select, func, select, update
from sqlalchemy.dialects.postgresql import insert

from models import FullDrill, User, db
from services.common import restore_hold
from services.common.job_queue import wake_after_commit
from services.common.phrases import Phrase
from services.drills import full_drill
from services.drills.full_drill import Result
from services.events import activity
from settings import current_settings

ABANDONED_AFTER = timedelta(minutes=5)

_RESULT = TypeAdapter(Result)


def enqueue(operator: User, seed: int | None) -> bool:
    """Queue a full drill, or return False if one is already under way."""
    restore_hold.refuse_early()
    seed = full_drill.new_seed() if seed is None else seed
    new = insert(FullDrill).values(slug=full_drill.new_slug(), seed=seed, actor=operator.email)
    if not db.session.scalar(new.on_conflict_do_nothing().returning(FullDrill.slug)):
        return False
    what = Phrase("Started a full drill with the seed %(seed)s.", seed=seed)
    activity.record(operator, "drill.started", what)
    wake_after_commit("drill")
    return True


def run_next() -> bool:
    """Run the drill that is waiting, or return False if none is. It runs several transactions."""
    still_open = update(FullDrill).filter_by(status="open")
    abandoned = still_open.where(FullDrill.started_at < func.now() - ABANDONED_AFTER)
    if slug := db.session.scalar(abandoned.values(status="failed").returning(FullDrill.slug)):
        full_drill.suspend(slug)
    claim = still_open.filter_by(started_at=None).values(started_at=func.now())
    claimed = db.session.execute(claim.returning(FullDrill.slug, FullDrill.seed)).first()
    db.session.commit()
    if claimed is None:
        return False
    ending: dict[str, object] = {"status": "failed"}
    try:
        result = full_drill.run(current_settings().own_url, claimed.seed, claimed.slug)
        status = "passed" if result.ok else "failed"
        ending = {"status": status, "result": _RESULT.dump_python(result, mode="json")}
    finally:
        db.session.execute(update(FullDrill).filter_by(slug=claimed.slug).values(ending))
        db.session.commit()
    return True


def result_of(asked: FullDrill) -> Result | None:
    return _RESULT.validate_python(asked.result) if asked.result else None


def newest_first() -> Select[FullDrill]:
    """Select the full drills that were asked for, the newest first."""
    return select(FullDrill).order_by(FullDrill.seq.desc())
