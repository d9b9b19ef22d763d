"""Repeats, in a sandbox, calls that a worker has recorded. The module comparing says who does that, and why."""

from __future__ import annotations

import functools
import pickle
import reprlib
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from . import likeness, snapshots, variation
from .attempts import Failure
from .comparing import Call

Function = Callable[..., Any]

# The processor time of one sandbox.
MOST_SECONDS = 0.04
_FEWEST_REPEATS, _MOST_REPEATS = 3, 16
# Two members of a set keep their order under so many salts once in 30,000 times.
SALTS = 16


class _NotRecorded(BaseException):
    """A function has asked for more elements than the recording has."""


def differs(function: Function, call: Call) -> bool:
    """Tell whether a function gives another result here. A call that raises has none to compare."""
    try:
        return _differ(_prepare(function, call)(), _recorded(call))
    except (Exception, SystemExit):
        return False


def steady_result(function: Function, calls: list[Call], agrees: bool, variants: Iterable[bytes] = ()) -> Iterator[str]:
    """Yield a description of the last call's result, if it is always the same and nothing says that it may vary.

    agrees is whether it must be the recorded result, or must not. The earlier calls are made first, since they may set
    something up. The result must also stay the same after each of the pickles in variants has been loaded.
    """
    watch, began = variation.Watch(), time.process_time()
    for call in calls:
        first = watch.call(_prepare(function, call))
    if watch.has_varied or _differ(first, _recorded(calls[-1])) == agrees:
        return
    for variant in variants:
        pickle.loads(variant)
    for repeat in range(_MOST_REPEATS):
        if repeat >= _FEWEST_REPEATS and time.process_time() - began > MOST_SECONDS / 2:
            break
        if _differ(_prepare(function, calls[-1])(), first):
            return
    results, _ = first
    yield describe(results if calls[-1].gives_many else results[0])


def varies_with_salt(function: Function, call: Call) -> bool:
    """Tell whether a call's result rests on the salt of hashes, by whatever way. This spoils the sandbox.

    Under a new salt, a new string is not found in an older dict. That may change the result too, but in the same way
    for every salt. So these results are compared with each other, and not with the recorded one.
    """

    def salted(salt: int, *arguments: Any) -> Any:
        with variation.other_salt(salt):
            given = function(*arguments)
            return list(islice(given, len(call.results) + 1)) if call.gives_many else given

    def results_under(salt: int) -> _Results:
        try:
            return _prepare(functools.partial(salted, salt), call)()
        except (Exception, SystemExit):
            return [], True

    _prepare(function, call)()  # what it imports or sets up needs the true salt
    first = results_under(0)
    return any(_differ(first, results_under(salt)) for salt in range(1, SALTS))


def describe(value: Any) -> str:
    brief = reprlib.Repr()
    brief.maxstring = brief.maxother = 80
    return " ".join(brief.repr(value).splitlines())[:200]


# The first results of a call, and whether they are all.
_Results = tuple[list[Any], bool]


def _recorded(call: Call) -> _Results:
    return [pickle.loads(result) for result in call.results], call.has_ended


def _differ(one: _Results, other: _Results) -> bool:
    (shorter, has_ended), (longer, _) = sorted((one, other), key=lambda results: len(results[0]))
    return has_ended and len(shorter) < len(longer) or any(map(likeness.differ, shorter, longer))


def _prepare(function: Function, call: Call) -> Callable[[], _Results]:
    """Return what makes a call, with fresh copies of its arguments."""
    arguments = list(pickle.loads(call.arguments))
    if call.fed is not None:
        arguments.append(_feed([pickle.loads(element) for element in call.fed], call.was_fed_all))

    def make() -> _Results:
        results: list[Any] = []
        try:
            given = function(*arguments)
            if isinstance(given, Failure):
                raise RuntimeError(given.error)  # noqa: TRY004 - the function has raised, and catch has caught it
            for result in islice(given if call.gives_many else [given], len(call.results) + 1):
                # The recorded one has been through a pickle too, and a function may go on to change this.
                results.append(pickle.loads(snapshots.take(result)))
        except _NotRecorded:
            return results, False
        return results, len(results) <= len(call.results) or not call.gives_many

    return make


def _feed(elements: list[Any], is_all: bool) -> Iterator[Any]:
    yield from elements
    if not is_all:
        raise _NotRecorded
