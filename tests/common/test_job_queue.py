import threading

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
