from datetime import timedelta

import pytest

from services.sms import sms_sender_lookup


@pytest.fixture
def without_waiting_for_senders(monkeypatch):
    """Apply a message with a shortened sender at once, where no list will bring the whole one."""
    monkeypatch.setattr(sms_sender_lookup, "PATIENCE", timedelta())
