"""Reads what a function with functools.cache holds in the client. The module caches hands that to a worker's function.

Nothing tells whether the program has changed a result since the function returned it, or what the result was computed
from. So each is sent if it can be. Of any other, such as a connection or a large model, a digest is sent, with which
a worker compares its own.
"""

from __future__ import annotations

import copy
import datetime
import decimal
import enum
import fractions
import functools
import gc
import os
import pathlib
import re
import sys
import uuid
from collections.abc import Callable
from itertools import chain
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from . import connections, fingerprints, identities
from .fingerprints import CACHED
from .plain import ATOMS

# A larger value would slow every job that uses it, though it is mostly what a worker would make anyway.
MOST_BYTES = 32 << 20

_IMMUTABLE = ATOMS | {type, range, re.Pattern, uuid.UUID, decimal.Decimal, fractions.Fraction}
_IMMUTABLE |= {datetime.date, datetime.time, datetime.datetime, datetime.timedelta, pathlib.PosixPath}


class Expected(NamedTuple):
    """A result that a worker must compute, and the reason."""

    key: Any
    digest: bytes
    obstacle: str
    # What the digest leaves out and can be sent, by the positions of the instances within the result.
    lazy_data: dict[int, dict[str, Any]]
    databases: connections.States = ()


class Unsent(NamedTuple):
    """In lazy data, a cached property that a worker must compute, and the reason."""

    digest: bytes
    left_out: set[str]
    obstacle: str


class Results(NamedTuple):
    name: str
    # Pairs of a key and a result.
    sent: list[tuple[Any, Any]]
    expected: list[Expected]
    # The positions within keys of arguments, such as self, that no copy is equal to.
    by_identity: list[tuple[int, ...]]
    # The attributes that digests leave out.
    set_up_names: set[str]
    # The names of the classes of those arguments.
    argument_classes: set[str]
    # A worker's look-up among these takes frames of its own, so a recursive function needs a higher limit there.
    least_recursion_limit: int = 0

    def is_empty(self) -> bool:
        return not self.sent and not self.expected


class _Keywords:
    """In a key, this comes before the names and the values of the keyword arguments."""


def of(function: Any, find_set_up_names: Callable[[Any], set[str]]) -> Results:
    """Return a cached function's results. find_set_up_names gives the attributes that its code fills lazily."""
    module, name = function.__module__, getattr(function, "__qualname__", "a cached function")
    least_limit = 3 * sys.getrecursionlimit() if _is_recursive(function) else 0
    held = Results(f"{module}.{name}".removeprefix("__main__."), [], [], [], set(), set(), least_limit)
    entries = _entries_that_matter(function)
    obstacles = _obstacles([result for _, result in entries])
    all_positions = [_compared_by_identity(key) for key, _ in entries]
    held.by_identity.extend(sorted(set(filter(None, all_positions))))
    if held.by_identity or any(obstacles):
        held.set_up_names.update(find_set_up_names(function))
    known: dict[int, fingerprints.Portable] = {}

    def portable(value: Any) -> fingerprints.Portable:
        if id(value) not in known:
            known[id(value)] = fingerprints.portable(value, held.set_up_names)
        return known[id(value)]

    for (key, result), obstacle, positions in zip(entries, obstacles, all_positions):
        if positions:
            # A worker may get the object without its token, as an element, and then knows it only by what it holds.
            kind = type(key[positions[0]]).__name__
            doubt = f"a worker cannot tell whether its argument is the same {kind} or only one like it"
            alike = with_digests(key, positions, lambda argument: portable(argument).digest)
            held.expected.append(Expected(alike, portable(result).digest, doubt, {}))
            for earlier in identities.digests_of_copies(key[positions[0]]):
                as_copied = (*alike[: positions[0]], earlier, *alike[positions[0] + 1 :])
                held.expected.append(Expected(as_copied, portable(result).digest, doubt, {}))
            for position in positions:
                identities.give_token(key[position])
                held.argument_classes.add(type(key[position]).__name__)
            key = with_tokens(key, positions)
            if key is None:
                continue
        if obstacle:
            digest, instances, opaque = portable(result)
            lazy = lazy_data(instances, held.set_up_names, True)
            held.expected.append(Expected(key, digest, obstacle, lazy, connections.states_of(opaque)))
        else:
            held.sent.append((key, result))
    return held


def note_copies(kind: type, find_set_up_names: Callable[[Any], set[str]]) -> None:
    """Note what the objects in a class's caches hold as elements are pickled. They may change before the job."""
    for method in identities.cached_methods(kind):
        selves = [key[0] for key in entries_of(method)[0] if _compared_by_identity(key)[:1] == (0,)]
        set_up_names = find_set_up_names(method) if selves else set()
        for instance in {id(instance): instance for instance in selves}.values():
            identities.note_copy(instance, fingerprints.portable(instance, set_up_names).digest)


def lazy_data(instances: list[Any], set_up_names: set[str], with_set_up: bool) -> dict[int, dict[str, Any]]:
    """Return by the instances' positions their cached properties, and perhaps what can be sent of their lazy set-up.

    Of the latter, flags do not count. One may stand for a connection that a worker has yet to make.
    """
    data = {}
    for position, instance in enumerate(instances):
        attributes = getattr(instance, "__dict__", {})
        computed = fingerprints.cached_properties(type(instance)) & attributes.keys()  # type: ignore[arg-type]
        set_up = {name for name in set_up_names if with_set_up and type(attributes.get(name)) not in (type(None), bool)}
        held = {}
        for name in sorted(computed | set_up):
            _, obstacle = _measure(attributes[name], MOST_BYTES)
            if not obstacle:
                held[name] = attributes[name]
            elif name in computed:
                held[name] = Unsent(
                    fingerprints.portable(attributes[name], set_up_names).digest, set_up_names, obstacle
                )
        if held:
            data[position] = held
    return data


def key_of(arguments: tuple[Any, ...], keywords: dict[str, Any], is_typed: bool) -> Any:
    """Return the key of a call, as lru_cache builds it."""
    key = (*arguments, _Keywords, *chain.from_iterable(keywords.items())) if keywords else arguments
    if is_typed:
        return (*key, *map(type, arguments), *map(type, keywords.values()))
    return key[0] if len(key) == 1 and type(key[0]) in (int, str) else key


def with_tokens(key: tuple[Any, ...], positions: tuple[int, ...]) -> tuple[Any, ...] | None:
    """Return a key with tokens in place of some arguments, or None if one has no token."""
    has_tokens = all(identities.token_of(key[position]) for position in positions)
    return with_digests(key, positions, identities.token_of) if has_tokens else None


def with_digests(key: tuple[Any, ...], positions: tuple[int, ...], digest: Callable[[Any], Any]) -> tuple[Any, ...]:
    return tuple(digest(part) if position in positions else part for position, part in enumerate(key))


def entries_of(function: Any) -> tuple[list[Any], list[Any]]:
    """Return the keys and the results in a cache."""
    keys, values = _contents(function)
    return [_with_own_marker(key) for key in keys], list(values)


def _contents(function: Any) -> tuple[Any, Any]:
    """No public call lists a cache, but the garbage collector knows what it refers to.

    That is its type, then if it is bounded each key with its result and the type of their link, then a few more, among
    which is the dict of its keys. Python 3.9 leaves out the types.
    """
    parts = gc.get_referents(function)
    table = next(part for part in reversed(parts) if type(part) is dict and part is not vars(function))
    if function.cache_parameters()["maxsize"] is None:
        table = table.copy()  # another thread may add to it
        return table.keys(), table.values()
    first, step, others = (1, 3, 6) if parts[0] is CACHED else (0, 2, 4)
    return parts[first:-others:step], parts[first + 1 : -others : step]


@functools.cache
def _standard_marker() -> object:
    """Return the object that lru_cache has in place of _Keywords."""
    probe = functools.cache(lambda name: None)
    probe(name=None)
    (key,), _ = _contents(probe)
    return key[0]


def _with_own_marker(key: Any) -> Any:
    marker = _standard_marker()
    return tuple(_Keywords if part is marker else part for part in key) if type(key) is tuple else key


def _entries_that_matter(function: Any) -> list[tuple[Any, Any]]:
    """Leave out absolute paths, which differ from node to node."""
    return [(key, value) for key, value in zip(*entries_of(function)) if not _is_absolute_path(value)]


def _is_recursive(function: Any) -> bool:
    code = getattr(fingerprints.uncached(function), "__code__", None)
    return code is not None and code.co_name in code.co_names + code.co_freevars


def _is_absolute_path(value: Any) -> bool:
    return isinstance(value, (str, pathlib.PurePath)) and os.path.isabs(value)


def _are_immutable(level: Any) -> bool:
    """Go down through tuples a whole level at a time, which keeps the loops in C."""
    while True:
        kinds = set(map(type, level))
        others = {kind for kind in kinds - _IMMUTABLE if not issubclass(kind, enum.Enum)}
        if not others:
            return True
        if not all(issubclass(kind, (tuple, frozenset)) and not kind.__dictoffset__ for kind in others):
            return False
        containers = level if kinds == others else [value for value in level if type(value) in others]
        level = list(chain.from_iterable(containers))


def _compared_by_identity(key: Any) -> tuple[int, ...]:
    if type(key) is not tuple:
        return ()
    return tuple(position for position, part in enumerate(key) if not _equals_its_copy(part))


def _equals_its_copy(argument: Any) -> bool:
    """Tell whether an argument is equal to what a worker has in its place."""
    kind: Any = type(argument)
    if kind in ATOMS or isinstance(argument, (type, ModuleType)) or _are_immutable([argument]):
        return True
    if kind in (FunctionType, CACHED):
        return fingerprints.is_importable(argument)
    if identities.is_compared_by_identity(argument):
        return False
    # A deep copy shares its functions with the original, which a pickle does not.
    functions = [part for part in fingerprints.Fingerprint(argument).found if type(part) in (FunctionType, CACHED)]
    try:
        return all(map(fingerprints.is_importable, functions)) and bool(copy.deepcopy(argument) == argument)
    except Exception:
        return False


def _obstacles(values: list[Any]) -> list[str]:
    """Return for each value why it cannot be sent, or an empty string."""
    if len(values) > 1 and not _measure(values, MOST_BYTES)[1]:
        return [""] * len(values)
    obstacles = []
    room = MOST_BYTES
    for value in values:
        size, obstacle = _measure(value, room)
        obstacles.append(obstacle)
        room -= size
    return obstacles


def _measure(value: Any, most: int) -> tuple[int, str]:
    """Return the size of a value's pickle, or the obstacle to sending it."""
    meter = _Meter(most)
    try:
        _TrialPickler(meter).dump(value)
    except Exception as error:
        too_large = f"it would take what is sent to more than {MOST_BYTES >> 20} MiB"
        return 0, too_large if meter.size > most else f"it cannot be pickled: {error}"
    return meter.size, ""


class _Meter:
    """A file that only counts, and ends the pickling of a large model early."""

    def __init__(self, most: int) -> None:
        self.size, self._most = 0, most

    def write(self, data: Any) -> None:
        self.size += memoryview(data).nbytes
        if self.size > self._most:
            raise OverflowError


class _TrialPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if type(value).__name__ == "memmap":
            raise TypeError("it maps a file")
        if type(value) is CACHED:
            return str, ()  # its results are measured by themselves, and may lead back here
        return super().reducer_override(value)
