import threading

import pytest

from services.common.job_queue import Doorbell
from tests.support.waiting import eventually


def test_a_ringer_that_could_not_be_started_is_started_by_the_next_ring(monkeypatch):
    def no_room(_):
        raise RuntimeError("can't start new thread")

    doorbell, rung = Doorbell(""), []
    monkeypatch.setattr(doorbell, "enqueue", rung.append)
    with monkeypatch.context() as patched:
        patched.setattr(threading.Thread, "start", no_room)
        with pytest.raises(RuntimeError):
            doorbell.ring("settle")

    doorbell.ring("settle")

    assert eventually(lambda: rung) == ["settle"]
