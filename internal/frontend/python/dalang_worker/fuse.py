"""Neighbouring steps as one loop, so that an element costs little more than the calls of its functions."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from . import keys, wire

# A step's functions are f, g and h. A line that ends in a colon holds all later steps.
_ELEMENTWISE = {"map": "x = {f}(x)", "filter": "if not {f}(x): continue", "flat_map": "for x in {f}(x):"}

# Each has the lines that find the key, the first value of a key, a later one, and what it gives for a key.
_COMBINERS = {
    "combine": ("key = {f}(x)", "own(x)", "{g}(old, x)", "value"),
    "combine_pairs": ("key, x = x", "own(x)", "{f}(old, x)", "(key, value)"),
    "accumulate": ("key = {f}(x)", "{h}({g}(), x)", "{h}(old, x)", "(key, value)"),
    "deduplicate": ("key = {f}(x)", "own(x)", "old", "value"),
}

_COMBINE = """{key}
try: old = table[key]
except KeyError: old = table
except TypeError: old = table.get(key := Unhashable(key), table)
if old is not table: table[key] = {later}; continue
table[key] = {first}
if len(table) > most_keys: yield from flush(table, most_keys // 2)"""

# The oldest keys are those that stay, since common ones come early.
_FLUSH = """def flush(table, staying=0):
 while len(table) > staying:
  key, value = table.popitem()
  if type(key) is Unhashable: key = key.value
  yield encode(key), {result}"""

FILE = "<dalang>"
# Python nests at most 20 blocks.
MOST_STEPS = 12
_ATOMS = frozenset({str, int, float, bool, bytes, type(None)})

Run = Callable[[Iterable[Iterable[Any]], int], Iterator[Any]]


def is_fusable(kind: str) -> bool:
    return kind in _ELEMENTWISE or kind in _COMBINERS


class Unhashable:
    def __init__(self, value: object) -> None:
        self.value, self.encoded = value, keys.encode(value)

    def __hash__(self) -> int:
        return hash(self.encoded)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Unhashable) and self.encoded == other.encoded


def _own(value: Any) -> Any:
    """Copy a value, since a reducer may change its first argument."""
    if type(value) in _ATOMS or type(value) is tuple and _ATOMS.issuperset(map(type, value)):
        return value
    return pickle.loads(wire.dump(value))


def _table_bytes(table: dict[Any, Any]) -> int:
    """Guess the memory of a table from its oldest and newest entries. Objects take more than their pickles."""
    sample = [*islice(table.values(), 4), *islice(reversed(table.values()), 4)]
    return len(table) * (100 + 3 * sum(len(wire.dump(value)) for value in sample) // max(len(sample), 1))


def fuse(steps: list[Any]) -> Run:
    """Compile steps into a generator that takes batches of elements, and the bytes that it may hold."""
    scope: dict[str, Any] = {"own": _own, "Unhashable": Unhashable, "encode": keys.encode, "table_bytes": _table_bytes}
    lines: list[tuple[str, Any]] = []

    def add(depth: int, text: str, step: object = None) -> None:
        lines.extend((" " * depth + line, step) for line in text.split("\n"))

    add(0, "def run(batches, memory):\n table = {}; most_keys = memory // 200")
    add(1, "for number, batch in enumerate(batches):\n for x in batch:")
    depth = 3
    for i, step in enumerate(steps):
        names = {letter: f"{letter}{i}" for letter in "fgh"}
        step.scope, step.names = scope, list(names.values())
        scope.update(zip(step.names, step.functions))
        if step.kind in _ELEMENTWISE:
            add(depth, _ELEMENTWISE[step.kind].format(**names), step)
            depth += step.kind == "flat_map"
            continue
        key, first, later, result = (part.format(**names) for part in _COMBINERS[step.kind])
        add(depth, _COMBINE.format(key=key, first=first, later=later), step)
        add(2, "if number % 16 == 15 and table_bytes(table) > memory: yield from flush(table)", step)
        add(1, "yield from flush(table)", step)
        add(0, _FLUSH.format(result=result), step)
        break
    else:
        add(depth, "yield x")
    scope["steps_by_line"] = [None, *(step for _, step in lines)]
    exec(compile("\n".join(line for line, _ in lines), FILE, "exec"), scope)
    run: Run = scope["run"]
    return run
