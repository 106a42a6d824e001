"""The age of a stored time, on a clock that can step back."""

from datetime import datetime, timedelta

# Processes that share a database can run on machines whose clocks differ slightly.
MAX_CLOCK_SKEW = timedelta(seconds=2)


def is_in_future(stored_at: datetime, now: datetime) -> bool:
    """Return True if the clock has stepped back since `stored_at` was read from it."""
    return stored_at - now > MAX_CLOCK_SKEW


def compute_age(stored_at: datetime, now: datetime) -> timedelta:
    """Return `now - stored_at`. A time in the future has an unknown age, so it is the maximum."""
    return timedelta.max if is_in_future(stored_at, now) else now - stored_at
