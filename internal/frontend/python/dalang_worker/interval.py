"""The intervals that a timedelta cannot hold."""

from typing import NamedTuple


class Interval(NamedTuple):
    """One that has months or nanoseconds. The parts are kept apart, since months and days differ in length."""

    months: int = 0
    days: int = 0
    nanoseconds: int = 0
