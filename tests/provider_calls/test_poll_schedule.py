from datetime import timedelta

import pytest

from services.provider_calls import poll_schedule

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


def turns(stage, start=poll_schedule.FIRST_AFTER, until=365 * DAY):
    """The ages at which a provider that always answers is called."""
    age, asked = start, [None]
    while age < until and not poll_schedule.is_over(stage, asked[-1]):
        asked += [] if poll_schedule.is_too_soon(stage, age) else [age]
        age += poll_schedule.gap(stage, age)
    return asked[1:]


@pytest.mark.parametrize(("stage", "until"), [("open", 30 * MINUTE), ("pending", HOUR)])
def test_a_buyer_who_waits_does_so_for_less_than_a_minute(stage, until):
    ages = turns(stage, until=until)

    assert [age.seconds for age in ages[:5]] == [15, 30, 60, 110, 160]
    assert max(later - age for age, later in zip(ages, [*ages[1:], until], strict=True)) < MINUTE


@pytest.mark.parametrize(
    ("stage", "start", "calls", "days"),
    [("closed", 30 * MINUTE, 28, 7), ("paid", poll_schedule.FIRST_AFTER, 23, 30)],
)
def test_what_has_ended_is_asked_about_ever_more_rarely(stage, start, calls, days):
    ages = turns(stage, start)

    assert len(ages) == calls
    assert ages[-2] <= days * DAY < ages[-1]


def test_a_pending_payment_is_never_given_up():
    assert turns("pending")[-1] > 364 * DAY
    assert poll_schedule.gap("pending", 14 * DAY) == HOUR
