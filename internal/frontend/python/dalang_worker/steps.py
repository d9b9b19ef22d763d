"""The steps that are not fused. Each takes an iterator and gives one; a failure is blamed on its argument step."""

from __future__ import annotations

import base64
import pickle
import struct
from collections.abc import Callable, Iterator
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

from . import keys
from .wire import dump

Elements = Iterator[Any]
_second = itemgetter(1)


class Step:
    def __init__(self, spec: dict[str, Any]) -> None:
        self.kind: str = spec["kind"]
        self.label: str = spec["label"]
        # The number of the client's call that it is, or is a half of.
        self.call: int = spec.get("call", 0)
        self.tag: int = spec.get("tag", 0)
        # For a function that SQL calls: an Arrow stream in base64, with the type of its result.
        self.schema: str = spec.get("schema", "")
        # The arguments for which such a function has raised.
        self.failed_for = ""
        self.functions: list[Callable[..., Any]] = []
        # The key of each function in a sample, or an empty one for the identity.
        self.keys: list[str] = []
        # If it is fused: the globals of the loop, and the names that its functions have there.
        self.scope: dict[str, Any] = {}
        self.names: list[str] = []

    def replace(self, position: int, function: Callable[..., Any]) -> None:
        """Change a function, even while the step runs."""
        self.functions[position] = function
        self.scope.update(zip(self.names, self.functions))


def load(step: Step, pickles: list[str | None]) -> Step:
    step.functions = [pickle.loads(base64.b64decode(text)) if text else lambda x: x for text in pickles]
    return step


def map_partitions(step: Step, elements: Elements) -> Elements:
    yield from step.functions[0](elements)


def map_batches(step: Step, arrow_tables: Elements) -> Elements:
    from . import tables

    for table in arrow_tables:
        for batch in table.combine_chunks().to_batches():
            if (result := tables.as_table(given := step.functions[0](batch))) is None:
                raise TypeError(f"it returned a {type(given).__name__}, and no RecordBatch, Table or DataFrame")
            yield result


def call_by_row(step: Step, arrow_tables: Elements) -> Elements:
    """Call a function for SQL. The tag says that it takes None. Otherwise a NULL gives NULL without a call."""
    from . import calls

    functions, takes_none = step.functions, bool(step.tag)
    for table in arrow_tables:
        results = []
        for arguments in calls.rows_of(table):
            try:
                results.append(functions[0](*arguments) if takes_none or None not in arguments else None)
            except Exception:
                step.failed_for = calls.describe(arguments)
                raise
        yield calls.table_of_values(results, step.schema)


def call_by_batch(step: Step, arrow_tables: Elements) -> Elements:
    from . import calls

    for table in arrow_tables:
        given = step.functions[0](*calls.arrays_of(table))
        yield calls.table_of_array(given, table.num_rows, step.schema)


def fold(step: Step, elements: Elements) -> Elements:
    for first in elements:
        # The function may change its first argument, which an earlier step may still hold.
        total = pickle.loads(dump(first))
        for element in elements:
            total = step.functions[0](total, element)
        yield total


def gather(step: Step, elements: Elements) -> Elements:
    if found := list(elements):
        yield found


def key(step: Step, elements: Elements) -> Elements:
    functions, encode = step.functions, keys.encode
    for element in elements:
        yield encode(functions[0](element)), element


def sort_key(step: Step, elements: Elements) -> Elements:
    functions, encode = step.functions, keys.descending if step.tag else keys.encode
    for first in elements:
        # The keys of one sort are alike, so the first stands for all.
        keys.check_order(found := functions[0](first))
        yield encode(found), first
        for element in elements:
            yield encode(functions[0](element)), element


def key_for_groups(step: Step, elements: Elements) -> Elements:
    """Keep the key and the input's number beside each element. A second function gives its place in the group."""
    functions, has_order = step.functions, len(step.functions) > 1
    for number, element in enumerate(elements):
        encoded = keys.encode(found := functions[0](element))
        if has_order:
            place = functions[1](element)
            if number == 0:
                keys.check_order(place)
            encoded = struct.pack("<I", len(encoded)) + encoded + keys.encode(place)
        yield encoded, (found, element, step.tag)


def _groups(numbered: Elements) -> Iterator[tuple[Any, Elements]]:
    """Yield the first element of each group, and the others."""
    for _, group in groupby(numbered, itemgetter(0)):
        elements = map(_second, group)
        yield next(elements), elements


def reduce_groups(step: Step, numbered: Elements) -> Elements:
    functions = step.functions
    for total, others in _groups(numbered):
        for element in others:
            total = functions[0](total, element)
        yield total


def merge_groups(step: Step, numbered: Elements) -> Elements:
    functions = step.functions
    for (found, total), others in _groups(numbered):
        for _, value in others:
            total = functions[0](total, value)
        yield found, total


def list_groups(step: Step, numbered: Elements) -> Elements:
    """The tag counts the inputs."""
    for first, others in _groups(numbered):
        lists: list[list[Any]] = [[] for _ in range(step.tag)]
        for _, element, side in chain([first], others):
            lists[side].append(element)
        yield first[0], *lists


def map_groups(step: Step, numbered: Elements) -> Elements:
    for first, others in _groups(numbered):
        yield from step.functions[0](first[0], chain([first[1]], map(_second, others)))


def until(step: Step, elements: Elements) -> Elements:
    yield str(int(bool(step.functions[0](next(elements), list(elements)))))


def estimate(step: Step, elements: Elements) -> Elements:
    yield str(int(step.functions[0](list(elements))))


def wayang_pair(step: Step, pairs: Elements) -> Elements:
    for left, right in pairs:
        yield f"({left},{right})"


def to_text(step: Step, elements: Elements) -> Elements:
    for element in elements:
        yield str(element)


def unfuse(step: Step, requests: Elements) -> Elements:
    from . import wayang

    for request in requests:
        yield wayang.unfuse(request)
