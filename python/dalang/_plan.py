"""The graph of calls, and its JSON."""

from __future__ import annotations

import base64
import copy
import datetime
import decimal
import inspect
import itertools
import json
import math
import numbers
import os
import re
import sys
import threading
import uuid
import weakref
import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from dalang_worker import infinity, sides, source, streams
from dalang_worker.attempts import Attempts, Policy
from dalang_worker.interval import Interval

if TYPE_CHECKING:
    from ._inputs import Input

V_co = TypeVar("V_co", covariant=True)
Function = Callable[..., Any]

# An error names an operator by the method that the program has called, which for these is not the op's own name.
_OF_SEVERAL_METHODS = {"collect", "from_arrow", "from_client", "from_pickles", "read", "statement", "write_statement"}

_serials = itertools.count()
_jobs = itertools.count()
_pickling = threading.local()


class Node:
    """One call. Its functions are pickled at once, so they keep the values that they captured then."""

    # For a cache: whether to_table has made it, and whether a job that the program asked for has used it.
    finds_types = was_used = False
    # For the cache of a catch's outcomes: the caches of to_table that were filled from what it now holds.
    tables: weakref.WeakSet[Node] | None = None
    # For a cache: frees what the engine holds under its name.
    free: Callable[[], object] | None = None
    # For a call that retry or catch has been applied to.
    attempts: Attempts | None = None
    # For a table that stays in this program.
    input: Input | None = None

    def __init__(
        self, op: str, inputs: Sequence[Node] = (), functions: Sequence[Function | None] = (), **fields: Any
    ) -> None:
        self.serial, self.op, self.inputs = next(_serials), op, inputs
        self.broadcasts: list[Broadcast[Any]] = []
        # The code, functions, classes and modules within its pickles, from which a job's state is found.
        self.found: list[Any] = []
        self.at, caller, method = _site()
        self.fields = {"op": op, "at": self.at, **{name: value for name, value in fields.items() if value is not None}}
        self.fields["method"] = method if op in _OF_SEVERAL_METHODS and not method.startswith("_") else op
        if functions:
            self.fields["functions"] = [_pickle(op, function, self.broadcasts, self.found) for function in functions]
            self.found += [found for broadcast in self.broadcasts for found in broadcast._found]
            self.fields["signature"] = " ".join([caller, *map(_signature, functions)])
        # The states of the loops whose turns change its result.
        self.loops: frozenset[int] = frozenset().union(*(node.loops for node in self.reads()))
        if op == "loop_state":
            self.loops |= {self.serial}
        elif op in ("repeat", "repeat_until"):
            self.loops -= {inputs[0].serial}

    def reads(self) -> list[Node]:
        return [*self.inputs, *(broadcast._node for broadcast in self.broadcasts)]

    def runs_python(self) -> bool:
        """Tell whether a worker calls its functions, or may call the methods of its elements."""
        return bool(self.found) or "functions" in self.fields or self.op == "from_pickles"

    def pickles(self) -> list[bytes]:
        """Return those of its functions, and of those that build its broadcasts."""
        texts = [self.attempts.pickled] if self.attempts else self.fields.get("functions", [])
        builders = [broadcast._fields["function"] for broadcast in self.broadcasts]
        return [base64.b64decode(text) for text in (*texts, *builders)]

    def copy(self, inputs: Sequence[Node]) -> Node:
        """Return a new node for the same call."""
        copied = copy.copy(self)
        copied.serial, copied.inputs = next(_serials), inputs
        return copied


def with_attempts(node: Node, method: str, **policy: Any) -> Node:
    """Return a map, a filter or a flat_map, and any hints after it, with its function under a changed policy."""
    if node.op == "hint":
        return node.copy([with_attempts(node.inputs[0], method, **policy)])
    is_caught = node.attempts is not None and node.attempts.policy.caught is not None
    if node.op not in ("map", "filter", "flat_map") or is_caught:
        raise ValueError(f"{method} must follow map, filter or flat_map, and not {node.op}")
    before = node.attempts or Attempts(node.op, node.fields["functions"][0], Policy())
    changed = node.copy(node.inputs)
    changed.attempts = Attempts(before.op, before.pickled, before.policy._replace(**policy))
    changed.op = before.op if changed.attempts.policy.caught is None else "map"
    changed.fields = {**node.fields, "op": changed.op, "functions": [text_of(source.dumps(changed.attempts))]}
    return changed


def _site() -> tuple[str, str, str]:
    """Return the place of the user's call, a name for it that outlasts edits, and the method that it has called."""
    frame: Any = inspect.currentframe()
    method = ""
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in ("dalang", "ibis", "pywy"):
        method = frame.f_code.co_name
        frame = frame.f_back
    file = os.path.basename(frame.f_code.co_filename)
    return f"{file}:{frame.f_lineno}", f"{file}:{frame.f_code.co_name}", method


def _signature(function: Function | None) -> str:
    code = getattr(function, "__code__", None)
    name = getattr(function, "__qualname__", type(function).__qualname__)
    return f"{name}:{zlib.crc32(code.co_code + repr(code.co_names).encode())}" if code else name


def _pickle(op: str, function: Function | None, broadcasts: list[Broadcast[Any]], found: list[Any]) -> str:
    if function is None:
        return ""
    if not callable(function):
        raise TypeError(f"{op} takes a function, not {function!r:.80}")
    _pickling.broadcasts = broadcasts
    try:
        return text_of(source.dumps(function, found))
    except Exception as error:
        raise TypeError(
            f"the function of {op} cannot be sent to a worker: {error}. "
            "What cannot be pickled, such as a connection, can be made inside map_partitions"
        ) from error
    finally:
        _pickling.broadcasts = None


class Broadcast(Generic[V_co]):
    """A value that is built from all of some data. A function that refers to this object reads it as value."""

    __module__ = "dalang"

    def __init__(self, node: Node, build: Function) -> None:
        inner: list[Broadcast[Any]] = []
        self._node = node
        self._found: list[Any] = []
        function = _pickle("broadcast", build, inner, self._found)
        self._fields = {"name": uuid.uuid4().hex, "at": _site()[0], "function": function}
        if inner:
            raise TypeError("the function that builds a broadcast cannot use another")

    @property
    def value(self) -> V_co:
        """The built value. Workers share it, so a function must not change it."""
        if "dalang_worker.serve" in sys.modules:
            raise RuntimeError("a worker imports a module anew, without its broadcasts; pass this one in a closure")
        raise RuntimeError("a broadcast has its value only inside a function of a job; here, use collect()")

    def __reduce__(self) -> tuple[Any, ...]:
        if (found := getattr(_pickling, "broadcasts", None)) is None:
            raise TypeError("a broadcast cannot be an element; refer to it in a function")
        found.append(self)
        return sides.named, (self._fields["name"],)


def leading_to(outputs: Iterable[Node]) -> list[Node]:
    """Return the outputs and all that they read, in the order of their calls."""
    found: dict[int, Node] = {}
    waiting = list(outputs)
    while waiting:
        if (node := waiting.pop()).serial not in found:
            found[node.serial] = node
            waiting += node.reads()
    return [found[serial] for serial in sorted(found)]


def _stale_caches(nodes: Sequence[Node]) -> set[int]:
    """Return the caches that a job of to_table has filled with rows of a table which this job overwrites.

    Others may have written to the table since. Only a job that reads the table itself can keep them out until it
    commits. The engine refuses a cache that the program has filled on purpose.
    """
    writes = [n.fields for n in nodes if n.op == "write" and n.fields["mode"] == "overwrite"]
    tables = [fields["url"].rpartition(".")[2] for fields in writes if fields.get("format") == "table"]
    if not tables:
        return set()
    mention = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, tables))})(?!\w)", re.IGNORECASE)
    derived: set[int] = set()
    for node in nodes:
        names_table = node.op == "sql" or node.op == "read" and node.fields.get("format") == "table"
        text = node.fields.get("sql") or node.fields.get("url", "")
        if names_table and mention.search(text) or any(earlier.serial in derived for earlier in node.reads()):
            derived.add(node.serial)
    typed = leading_to(node for node in nodes if node.finds_types)
    caches = [node for node in typed if node.op == "cache" and node.serial in derived]
    return {node.serial for node in caches if node.finds_types or node.tables is not None or not node.was_used}


def share_outcomes(nodes: Sequence[Node]) -> list[Node]:
    """Note that a job of to_table reads the outcomes of each catch before it. Return the caches that it must refill.

    The tables that are made for one job must see the same outcomes. Once a job has used them, the outcomes are old.
    """
    new_tables = [node for node in nodes if node.finds_types][-1:]
    outdated = []
    for node in nodes:
        if node.tables is None:
            continue
        is_awaited = bool(node.tables) and not any(table.was_used for table in node.tables)
        if not is_awaited and node.tables.isdisjoint(nodes):
            node.tables.clear()
            outdated.append(node)
        node.tables.update(new_tables)
    return outdated


def operators(nodes: Sequence[Node], asked_for: bool) -> list[dict[str, Any]]:
    """Return the operators of a job. It is not asked for if it is only explained, or only finds types."""
    # A catch keeps its outcomes only for the jobs that use a table which was made from them.
    unshared = {node.serial for node in nodes if node.tables is not None and node.tables.isdisjoint(nodes)}
    left_out = _stale_caches(nodes) | unshared
    job, seeds = next(_jobs), " ".join(streams.global_seeds())
    positions: dict[int, int] = {}
    listed: list[dict[str, Any]] = []
    for node in nodes:
        if node.serial in left_out:
            positions[node.serial] = positions[node.inputs[0].serial]
            continue
        positions[node.serial] = len(listed)
        node.was_used |= asked_for
        operator = {
            **node.fields,
            "inputs": [positions[earlier.serial] for earlier in node.inputs],
            "broadcasts": [{**b._fields, "input": positions[b._node.serial]} for b in node.broadcasts],
        }
        if "functions" in operator:
            operator["call"] = node.serial
            operator["seeds"] = f"{job}.{len(listed)} {seeds}"
        listed.append(operator)
    return listed


def quoted(name: str) -> str:
    """Return a name as SQL writes it."""
    return '"' + name.replace('"', '""') + '"'


def text_of(data: bytes) -> str:
    return base64.b64encode(data).decode()


def value_of(value: Any) -> Any:
    """Return an option, or a parameter of SQL, as the engine reads it."""
    if type(value).__module__ == "numpy":
        if value.dtype.kind in "mM" and not value.ndim:
            return _numpy_time(value)
        value = list(value) if value.dtype.kind in "mM" else value.tolist()
    if value is None or isinstance(value, (bool, str)):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else {"float": repr(value)}
    if isinstance(value, decimal.Decimal):
        return {"decimal": f"{value:f}"}
    if isinstance(value, (datetime.date, datetime.time, datetime.timedelta)):
        return _time(value)
    if isinstance(value, Interval) or type(value).__name__ == "MonthDayNano":
        return _interval(*value)
    if isinstance(value, uuid.UUID):
        return {"uuid": str(value)}
    if isinstance(value, dict):
        return {"json": json.dumps(value, allow_nan=False)}
    if isinstance(value, (bytes, bytearray)):
        return {"bytes": text_of(bytes(value))}
    if isinstance(value, (list, tuple, set, frozenset, range)):
        return [value_of(element) for element in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"a {type(value).__name__} cannot be an option or a parameter; pass a table by name, as t=table")


def _time(value: datetime.date | datetime.time | datetime.timedelta) -> dict[str, str]:
    if sign := infinity.sign_of(value):
        return {"timestamp": "infinity" if sign > 0 else "-infinity"}
    if isinstance(value, datetime.datetime):
        return {"timestamp": value.isoformat() + ("Z" if value.utcoffset() is None else "")}
    if isinstance(value, datetime.date):
        return {"timestamp": f"{value.isoformat()}T00:00:00Z"}
    if isinstance(value, datetime.timedelta):
        microseconds = (value.days * 86400 + value.seconds) * 10**6 + value.microseconds
        return _interval(0, 0, microseconds * 1000 + getattr(value, "nanoseconds", 0))
    if value.tzinfo:
        raise ValueError(f"the time {value} has a zone, which a time of day in SQL cannot hold")
    return {"time": value.isoformat()}


def _numpy_time(value: Any) -> dict[str, str] | None:
    coarse = value.astype(f"{value.dtype.kind}8[us]")
    if coarse.item() is None:
        return None
    rest = (value - coarse).astype("m8[ns]").item()
    if value.dtype.kind == "m":
        return _interval(0, 0, int(coarse.astype("i8")) * 1000 + rest)
    return {"timestamp": f"{coarse}{rest:03}Z"}


def _interval(months: int, days: int, nanoseconds: int) -> dict[str, str]:
    seconds, fraction = divmod(abs(nanoseconds), 10**9)
    sign = "-" if nanoseconds < 0 else "+"
    return {"interval": f"{months:+} months {days:+} days {sign}{seconds}.{fraction:09} seconds"}


def options_of(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value_of(value) for name, value in options.items() if value is not None}


def change(options: dict[str, Any]) -> dict[str, Any]:
    """Take the options that change a part of a table out of a write's, and return their fields."""
    fields: dict[str, Any] = {}
    for option, field in ("key", "key"), ("latest_by", "latestBy"):
        columns = options.pop(option, None)
        if columns is not None:
            fields[field] = [columns] if isinstance(columns, str) else list(columns)
    if "where" in options:
        where = options.pop("where")
        condition, *values = where if isinstance(where, tuple) else [where]
        if not isinstance(condition, str):  # None must not come to mean all the rows
            raise TypeError(f"where is {where!r:.80}, but must be a SQL condition, or a tuple of one and its values")
        fields.update(where=condition, values=value_of(values))
    if options.pop("new_columns", False):
        fields["newColumns"] = True
    return fields


def reading(url: str | os.PathLike[str], format: str | None, options: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of a read."""
    others = dict(options)
    following = {"whole": bool(others.pop("whole", False)) or None, "cursor": others.pop("cursor", None)}
    return {**location(url, format, others), **following}


def location(url: str | os.PathLike[str], format: str | None, options: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of a read or a write."""
    if isinstance(options.get("partition_by"), (list, tuple)):
        options = {**options, "partition_by": ",".join(options["partition_by"])}
    columns = options.get("columns") if format == "table" else None
    others = {name: value for name, value in options.items() if format != "table" or name != "columns"}
    return {"url": os.fspath(url), "format": format, "options": options_of(others), "columns": columns}
