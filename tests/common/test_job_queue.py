import threading
from types import SimpleNamespace

import pytest

from services.common.job_queue import JobQueue
from tests.support.waiting import eventually


def test_a_sender_thread_that_could_not_be_started_is_started_by_the_next_wake(monkeypatch):
    def no_room(_):
        raise RuntimeError("can't start new thread")

    job_queue, queued = JobQueue(""), []
    monkeypatch.setattr(job_queue, "enqueue", queued.append)
    with monkeypatch.context() as patched:
        patched.setattr(threading.Thread, "start", no_room)
        with pytest.raises(RuntimeError):
            job_queue.wake("settle")

    job_queue.wake("settle")

    assert eventually(lambda: queued) == ["settle"]


@pytest.mark.parametrize(
    ("wakes", "gaps_with_a_job"),
    [([1, 2], [0, 1]), ([9, 9, 0], [2]), ([9] + [1] * 12, [10, 11, 12]), ([30] * 4, [1, 3])],
)
def test_a_busy_queue_gets_a_job_now_and_then_and_once_the_rush_ends(
    monkeypatch, wakes, gaps_with_a_job
):
    job_queue, queued, gaps = JobQueue(""), [], []

    def next_gap(_=None):
        if len(gaps) == len(wakes):
            raise InterruptedError
        job_queue._wakes["settle"] += wakes[len(gaps)]
        gaps.append(len(gaps))

    clock = SimpleNamespace(monotonic=lambda: 0.051 * gaps[-1], sleep=next_gap)
    monkeypatch.setattr("services.common.job_queue.time", clock)
    monkeypatch.setattr(job_queue, "enqueue", lambda _: queued.append(gaps[-1]))
    next_gap()

    with pytest.raises(InterruptedError):
        job_queue._enqueue_for_ever()

    assert queued == gaps_with_a_job
