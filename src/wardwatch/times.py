"""Lengths of time in seconds, and times as people give them."""

import time
from datetime import UTC, datetime

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86_400, 7 * 86_400
FIRST_POSSIBLE = 3652 * DAY  # 1980


def as_utc(time: datetime) -> datetime:
    """A time without a zone is in UTC, whatever the machine's is."""
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def possible_seconds() -> tuple[int, int]:
    """The first and last second that a right clock can have given. One that was never set starts in 1970."""
    return FIRST_POSSIBLE, int(time.time()) + 365 * DAY
