"""Python's values as one Arrow column, with none of them cut."""

from __future__ import annotations

import dataclasses
import datetime
import decimal
import json
import uuid
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from . import infinity
from . import values as python_values
from .interval import Interval
from .keys import is_missing

ATOMS = frozenset(
    {type(None), bool, int, float, str, bytes, decimal.Decimal, uuid.UUID, Interval, pa.MonthDayNano}
    | {datetime.date, datetime.datetime, datetime.time, datetime.timedelta}
)
# pyarrow takes these for something else.
SPECIAL = frozenset({uuid.UUID, Interval, pa.MonthDayNano, infinity.InfiniteDate, infinity.InfiniteTimestamp})


def plain(value: Any) -> Any:
    """Return a copy in which all that has named parts is a dict."""
    # Most values are of these three kinds, and a call for each atom would cost more than all the rest.
    kind = type(value)
    if kind is dict:
        copied = value.copy()
        for name, part in value.items():
            if type(part) not in ATOMS:
                copied[name] = plain(part)
        return copied
    if kind is list:
        return [part if type(part) in ATOMS else plain(part) for part in value]
    if kind in ATOMS:
        return value
    if isinstance(value, Mapping):
        return {name: plain(part) for name, part in value.items()}
    if isinstance(value, (list, tuple)):
        parts = [*map(plain, value)]
        return dict(zip(names, parts)) if (names := getattr(value, "_fields", None)) else parts
    if dataclasses.is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if getattr(value, "ndim", 0):
        return value.tolist()
    return None if is_missing(type(value)) else value


def column(name: str, values: Any, t: pa.DataType | None = None) -> pa.Array:
    """Return a list of plain values, or an array, with the type t or with the one that they show."""
    try:
        if isinstance(values, list):
            return _from_list(values, t)
        if t is None or values.type == t:
            return values
        if pa.types.is_interval(t) or isinstance(t, pa.BaseExtensionType):
            return _from_list(python_values.of(values), t)  # pyarrow has few casts to these
        # Polars has such dictionaries, which pyarrow cannot decode.
        if pa.types.is_dictionary(values.type) and pa.types.is_string_view(values.type.value_type):
            values = values.cast(pa.dictionary(values.type.index_type, pa.string()))
        return values.cast(t)
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"column {name!r}{f' of type {t}' if t else ''}: {error}") from None


def _from_list(values: list[Any], t: pa.DataType | None) -> pa.Array:
    kinds = {*map(type, values)} - {type(None)}
    if float in kinds and not (t and pa.types.is_floating(t)):
        values = [None if value != value else value for value in values]  # noqa: PLR0124 - pandas marks gaps with NaN
    t = t or _type_of(values, kinds)
    if kinds == {str} and (pa.types.is_integer(t) or pa.types.is_temporal(t)):
        array = pa.array(values).cast(t)
    else:
        if pa.types.is_timestamp(t) and datetime.date in kinds:
            values = [datetime.datetime.combine(v, datetime.time()) if type(v) is datetime.date else v for v in values]
        is_as_stored = kinds <= ATOMS and not python_values.has(t, _has_other_form)
        if is_as_stored or not python_values.has(t, lambda part: _has_other_form(part) or pa.types.is_temporal(part)):
            array = pa.array(values, t)
        else:
            array = pa.array([_stored(value, t) for value in values], _storage(t)).cast(t)
    # pyarrow drops a fraction, a time of day, a zone or a field without a word.
    if kinds - {int, str, bytes, bool} and not pa.types.is_floating(array.type):
        _check_whole(values, python_values.of(array))
    return array


def _check_whole(values: list[Any], stored: list[Any]) -> None:
    if values == stored:
        return
    for given, kept in zip(values, stored):
        if not _is_whole(given, kept):
            raise ValueError(f"{given!r:.80} would become {kept!r:.80}")


def _type_of(values: list[Any], kinds: set[type]) -> pa.DataType:
    if uuid.UUID in kinds:
        return pa.uuid()
    if Interval in kinds or pa.MonthDayNano in kinds:
        return pa.month_day_nano_interval()
    t = pa.infer_type(values) if kinds else pa.null()
    if kinds <= ATOMS:
        return t
    if pa.types.is_timestamp(t) and any(getattr(value, "nanosecond", 0) for value in values):
        return pa.timestamp("ns", t.tz)
    if pa.types.is_duration(t) and any(getattr(value, "nanoseconds", 0) for value in values):
        return pa.duration("ns")
    return t


def _has_other_form(t: pa.DataType) -> bool:
    return isinstance(t, pa.BaseExtensionType) or bool(pa.types.is_interval(t))


def _storage(t: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(t):
        return pa.struct([(field.name, _storage(field.type)) for field in t])
    if pa.types.is_map(t):
        return pa.map_(t.key_type, _storage(t.item_type))
    if pa.types.is_list(t):
        return pa.list_(_storage(t.value_type))
    return t.storage_type if isinstance(t, pa.BaseExtensionType) else t


def _stored(value: Any, t: pa.DataType) -> Any:
    """Return a value as pyarrow takes it for the storage of a type."""
    if sign := infinity.sign_of(value):
        return sign * (python_values.INFINITE_DAYS if pa.types.is_date(t) else python_values.INFINITE_COUNT)
    if value is None:
        return None
    if isinstance(t, pa.JsonType):
        return value if isinstance(value, str) else json.dumps(value, allow_nan=False)
    if isinstance(t, pa.UuidType):
        return value if isinstance(value, bytes) else uuid.UUID(str(value)).bytes
    if isinstance(value, Interval):
        return pa.MonthDayNano(value)
    if pa.types.is_interval(t) and isinstance(value, datetime.timedelta):
        # Both parts get the sign of the whole.
        sign, length = (-1, -value) if value.days < 0 else (1, value)
        nanoseconds = (length.seconds * 10**6 + length.microseconds) * 1000 + getattr(length, "nanoseconds", 0)
        return pa.MonthDayNano([0, sign * length.days, sign * nanoseconds])
    if pa.types.is_struct(t) and isinstance(value, dict):
        return {field.name: _stored(value.get(field.name), field.type) for field in t}
    if pa.types.is_map(t) and isinstance(value, dict):
        return {key: _stored(item, t.item_type) for key, item in value.items()}
    if pa.types.is_list(t) and isinstance(value, list):
        return [_stored(element, t.value_type) for element in value]
    return value


def _is_whole(given: Any, kept: Any) -> bool:
    if given == kept or isinstance(kept, (float, bytes)) or (isinstance(kept, str) and isinstance(given, float)):
        return True
    if infinity.sign_of(given):
        return infinity.sign_of(given) == infinity.sign_of(kept)
    if isinstance(given, (datetime.time, datetime.timedelta)):
        return isinstance(kept, Interval)
    if isinstance(given, dict) and isinstance(kept, dict):
        return all(_is_whole(part, kept.get(name)) for name, part in given.items())
    if isinstance(given, list) and isinstance(kept, list):
        return all(map(_is_whole, given, kept))
    if isinstance(given, datetime.datetime) and kept is not None:
        if not isinstance(kept, datetime.datetime):
            return given == datetime.datetime.combine(kept, datetime.time())
        # An hour that a zone repeats is equal to none in another zone.
        return bool(
            given.tzinfo and kept.tzinfo and given - kept.astimezone(datetime.timezone.utc) == datetime.timedelta()
        )
    return kept is not None and not isinstance(given, (float, decimal.Decimal))
