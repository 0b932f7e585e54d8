"""Decides when a provider is asked about a checkout. Ages count from the opening of its page."""

from datetime import timedelta
from typing import Literal

Stage = Literal["open", "closed", "pending", "paid"]
"""A checkout's stage. `closed` is expired, cancelled or failed, though its pay page may live on."""

FIRST_AFTER = timedelta(seconds=15)
WHILE_A_BUYER_WAITS = timedelta(seconds=50)
HOUR = timedelta(hours=1)
FOLLOWED_FOR: dict[Stage, timedelta] = {"closed": timedelta(days=7), "paid": timedelta(days=30)}


def gap(stage: Stage, age: timedelta) -> timedelta:
    """Return the time from this poll to the next."""
    if stage == "paid":
        return max(age / 3, HOUR)
    if stage == "closed":
        return max(age / 4, timedelta(minutes=5))
    if stage == "pending" and age > HOUR:
        return min(age / 10, HOUR if age < timedelta(days=30) else 24 * HOUR)
    return min(max(age, FIRST_AFTER), WHILE_A_BUYER_WAITS)


def is_too_soon(stage: Stage, age: timedelta) -> bool:
    """Return whether to skip this poll, because the payment has only just been reported."""
    return stage == "paid" and age < HOUR


def is_over(stage: Stage, answered_at_age: timedelta | None) -> bool:
    """Return whether the polling of a checkout can end.

    Only an answer ends it, so neither an outage nor a pause can hide a payment.
    """
    return (answered_at_age or timedelta()) > FOLLOWED_FOR.get(stage, timedelta.max)
