"""Tells whether the results of two processes differ. Where it cannot be sure, they do not."""

from __future__ import annotations

import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import math
import os
import re
import struct
import uuid
from types import SimpleNamespace
from typing import Any

from .fingerprints import has_own_class

_VALUES = (type(None), int, bytes, bytearray, range, enum.Enum, uuid.UUID, fractions.Fraction)
_TIMES = (datetime.date, datetime.time, datetime.timedelta)
# The default repr of an object has its address.
_ADDRESS = re.compile(r" at 0x[0-9a-f]+", re.IGNORECASE)


def differ(one: Any, other: Any) -> bool:
    if type(one).__name__ != type(other).__name__:
        return True
    if isinstance(one, float):
        return not _are_close(one, other)
    if isinstance(one, str):
        # An absolute path may belong to one node.
        are_paths = os.path.isabs(one) and os.path.isabs(other)
        return not are_paths and _ADDRESS.sub("", one) != _ADDRESS.sub("", other)
    if isinstance(one, (decimal.Decimal, *_TIMES)):
        return str(one) != str(other)  # a NaN or a NaT does not equal itself
    if isinstance(one, _VALUES):
        return bool(one != other)
    if isinstance(one, (list, tuple, collections.deque)):
        return len(one) != len(other) or any(map(differ, one, other))
    if isinstance(one, (set, frozenset, dict)):
        return _differ_in_any_order(one, other)
    contents = _contents(one), _contents(other)
    return not any(part is None for part in contents) and differ(*contents)


def _differ_in_any_order(one: Any, other: Any) -> bool:
    if len(one) != len(other):
        return True
    if any(_is_same_everywhere(key) and key not in other for key in one):
        return True
    return isinstance(one, dict) and any(differ(one[key], other[key]) for key in one if key in other)


def _is_same_everywhere(key: Any) -> bool:
    if type(key) is str:
        return not os.path.isabs(key) and not _ADDRESS.search(key)
    return type(key) in (int, bytes) or type(key) is tuple and all(map(_is_same_everywhere, key))


def _contents(value: Any) -> Any:
    """Return an object's data in built-in containers, or None if that is not known."""
    kind = type(value)
    package = kind.__module__.partition(".")[0]
    if package == "numpy" and hasattr(kind, "tolist"):
        cells = value.tolist()
        return None if type(cells) is kind else cells  # Python has no long double
    if package == "pandas" and kind.__name__ == "DataFrame":
        return value.to_dict("split")
    if package == "pandas" and kind.__name__ == "Series":
        return value.index.tolist(), value.tolist()
    if package == "pyarrow" and hasattr(kind, "to_pylist"):
        return value.to_pylist()
    if dataclasses.is_dataclass(kind):
        return [getattr(value, field.name, None) for field in dataclasses.fields(kind) if field.compare]
    if kind is SimpleNamespace or has_own_class(value):
        return getattr(value, "__dict__", None)
    return None


def _are_close(one: float, other: float) -> bool:
    """Another processor, or another number of threads, rounds a sum in another way."""
    if math.isnan(one) or math.isnan(other):
        return math.isnan(one) and math.isnan(other)
    if _may_be_single(one) and _may_be_single(other) and not (one.is_integer() and other.is_integer()):
        return math.isclose(one, other, rel_tol=1e-3, abs_tol=1e-5)
    return math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-12)


def _may_be_single(number: float) -> bool:
    largest = 3e38
    return abs(number) < largest and struct.unpack("f", struct.pack("f", number)) == (number,)
