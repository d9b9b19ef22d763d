"""An Arrow column as Python's values. pyarrow does most of that, but not infinity, nanoseconds and intervals."""

from __future__ import annotations

import datetime
import importlib.util
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from . import infinity
from .interval import Interval

INFINITE_DAYS = 2**31 - 1
INFINITE_COUNT = 2**63 - 1


def has(t: pa.DataType, test: Callable[[pa.DataType], bool]) -> bool:
    """Tell whether the type, or one within it, passes a test."""
    return test(t) or any(has(t.field(i).type, test) for i in range(t.num_fields))


def of(array: pa.Array | pa.ChunkedArray) -> list[Any]:
    """Return the values of a column."""
    t = array.type
    # With its option for maps as dicts, pyarrow takes five times as long, so maps are made here too.
    if not has(t, lambda part: pa.types.is_temporal(part) or pa.types.is_map(part)):
        return list(array.to_pylist())
    if isinstance(array, pa.ChunkedArray):
        return [value for chunk in array.chunks for value in of(chunk)]
    if pa.types.is_nested(t):
        found = _nested(array)
        if not array.null_count:
            return found
        return [value if is_valid else None for value, is_valid in zip(found, array.is_valid().to_pylist())]
    if pa.types.is_interval(t):
        return [*map(_interval, array.to_pylist())]
    if getattr(t, "unit", None) == "ns":
        return _of_nanoseconds(array)
    try:
        return list(array.to_pylist())
    except OverflowError:
        return [*map(_perhaps_infinite, array)]


def _nested(array: pa.Array) -> list[Any]:
    if pa.types.is_struct(array.type):
        names = [field.name for field in array.type]
        return [dict(zip(names, fields)) for fields in zip(*map(of, array.flatten()))]
    offsets = array.offsets.to_pylist()
    first = offsets[0]
    inner = array.values.slice(first, offsets[-1] - first)
    is_map = pa.types.is_map(array.type)
    elements = list(zip(*map(of, inner.flatten()))) if is_map else of(inner)
    lists = [elements[start - first : end - first] for start, end in zip(offsets, offsets[1:])]
    return [*map(_dict_of, lists)] if is_map else lists


def _dict_of(entries: list[tuple[Any, Any]]) -> dict[Any, Any]:
    found = dict(entries)
    if len(found) < len(entries):
        raise ValueError(f"a key is repeated in the map {entries!r:.80}")
    return found


def _interval(value: Any) -> Any:
    """Return a timedelta if that holds it."""
    if value is None:
        return None
    if value.months or value.nanoseconds % 1000 or abs(value.days) > datetime.timedelta.max.days // 2:
        return Interval(*value)
    return datetime.timedelta(days=value.days, microseconds=value.nanoseconds // 1000)


def _perhaps_infinite(scalar: pa.Scalar) -> Any:
    t, count = scalar.type, scalar.value or 0
    if pa.types.is_date32(t) and abs(count) == INFINITE_DAYS:
        return infinity.date(count)
    if pa.types.is_timestamp(t) and abs(count) == INFINITE_COUNT:
        return infinity.timestamp(count, is_zoned=bool(t.tz))
    return scalar.as_py()


def _of_nanoseconds(array: pa.Array) -> list[Any]:
    """Give what is finer than a microsecond as a value of pandas. Where there is none, that is an error."""
    t, counts = array.type, array.cast(pa.int64()).to_pylist()
    if pa.types.is_timestamp(t):
        coarse = pa.timestamp("us", t.tz)
        kept = {None, INFINITE_COUNT, -INFINITE_COUNT}
    else:
        coarse = pa.duration("us") if pa.types.is_duration(t) else pa.time64("us")
        kept = {None}
    found = of(pa.array([count if count in kept else count // 1000 for count in counts], coarse))
    finer = [row for row, count in enumerate(counts) if count not in kept and count % 1000]
    if finer and (pa.types.is_time(t) or not importlib.util.find_spec("pandas")):
        way = "use it through Arrow" if pa.types.is_time(t) else "install pandas"
        raise ValueError(
            f"the value {found[finer[0]]} has {counts[finer[0]] % 1000} nanoseconds more, which Python's own types "
            f"cannot hold; {way}, or cast it in SQL to a type of microseconds, such as time or timestamptz"
        )
    for row in finer:
        found[row] = array[row].as_py()
    return found
