"""The infinite dates and timestamps, which Python lacks.

Each is the last or the first value that Python has, as in psycopg2 and DuckDB. But it has a class of its own. So it
goes back into a table as infinity, while a plain 9999-12-31 stays that day.
"""

from __future__ import annotations

import datetime
from typing import Any


class InfiniteDate(datetime.date):
    __slots__ = ()


class InfiniteTimestamp(datetime.datetime):
    __slots__ = ()


def date(sign: int) -> datetime.date:
    return InfiniteDate.fromordinal((datetime.date.max if sign > 0 else datetime.date.min).toordinal())


def timestamp(sign: int, is_zoned: bool) -> datetime.datetime:
    end = datetime.datetime.max if sign > 0 else datetime.datetime.min
    return InfiniteTimestamp.combine(end.date(), end.time(), datetime.timezone.utc if is_zoned else None)


def sign_of(value: Any) -> int:
    """Return 1 for infinity, -1 for its negative, and 0 for anything else. Arithmetic keeps the class of a value."""
    if type(value) is InfiniteDate:
        return (value == datetime.date.max) - (value == datetime.date.min)
    if type(value) is InfiniteTimestamp:
        clock = value.replace(tzinfo=None)
        return (clock == datetime.datetime.max) - (clock == datetime.datetime.min)
    return 0


INFINITY = timestamp(1, is_zoned=True)
NEGATIVE_INFINITY = timestamp(-1, is_zoned=True)
