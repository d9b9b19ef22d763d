"""The last check: some calls of each function are made again in the client, and their results are compared.

No search finds what a program has done inside a library. So a worker records the first calls of each function, and
sends them to the client before it sends their results on. The client repeats them in a sandbox, where they have its
state and can have no effect. If a result is steadily another one there, the worker repeats that call too:

    worker, first    client    worker, again
    A                B B B     A A A            the client has something that the worker lacks, so the job fails
    A                B B B     B B B            the clock has moved on, or the first call has changed something
    A                B A C                      the function is random
    A                B B B     A A A, C D E     the last are under other salts, so the function rests on hashes

A sample is the pickle of a dict of lists of Call, by each function's key. The answer is a list of Verdict, in JSON.
A worker that confirms one sends the pickle of the error's text in the same way.
"""

from __future__ import annotations

import json
import pickle
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, repeat
from typing import Any, NamedTuple

from . import settings, snapshots
from .attempts import Failure
from .steps import Step

MOST_CALLS = 32
# A function that takes an iterator may gather many elements before it gives one.
_MOST_FED = 1000

# The kinds of step whose first function returns an iterable, and those of them that also pass it an iterator.
_FEEDING = ("map_partitions", "map_groups")
_GIVING_MANY = ("flat_map", *_FEEDING)


class Verdict(NamedTuple):
    """The client steadily has another result for a call."""

    key: str
    position: int
    result: str


class Call:
    """What one call was given and has returned, as pickles."""

    def __init__(self, arguments: bytes, gives_many: bool, is_fed: bool) -> None:
        self.arguments, self.gives_many = arguments, gives_many
        # The first elements of the iterator that is its last argument, if it has one.
        self.fed: list[bytes] | None = [] if is_fed else None
        self.was_fed_all = False
        # Its result, or the first of them.
        self.results: list[bytes] = []
        self.has_ended = False


def key_of(call: int, pickled_function: str) -> str:
    return f"{call} {zlib.crc32(pickled_function.encode())}"


class _Recorder:
    """Takes the place of one of a step's functions, until it has seen enough calls."""

    def __init__(self, step: Step, position: int, key: str) -> None:
        self.step, self.key, self.function = step, key, step.functions[position]
        self.calls: list[Call] = []
        self._is_full = False
        self._position, self._room = position, snapshots.MOST_BYTES
        self._gives_many = position == 0 and step.kind in _GIVING_MANY
        self._is_fed = position == 0 and step.kind in _FEEDING
        # How often it has been sent, and what had been recorded then.
        self._times_sent = self._progress_sent = 0

    def set_recording(self, is_on: bool) -> None:
        self.step.replace(self._position, self if is_on and not self._is_full else self.function)

    def _stop(self) -> None:
        self._is_full = True
        self.set_recording(False)

    def __call__(self, *arguments: Any) -> Any:
        pickled = self._pickle(arguments[:-1] if self._is_fed else arguments)
        if pickled is None:
            return self.function(*arguments)
        call = Call(pickled, self._gives_many, self._is_fed)
        if self._is_fed:
            arguments = *arguments[:-1], chain.from_iterable(self._record_fed(call, arguments[-1]))
        given = self.function(*arguments)
        self.calls.append(call)
        if len(self.calls) == MOST_CALLS:
            self._stop()
        if self._gives_many:
            return chain.from_iterable(self._record_results(call, iter(given)))
        call.has_ended = type(given) is not Failure and self._add(given, call.results)
        return given

    def _record_fed(self, call: Call, elements: Iterator[Any]) -> Iterator[Iterable[Any]]:
        call.was_fed_all = yield from self._record(elements, call.fed, _MOST_FED)

    def _record_results(self, call: Call, results: Iterator[Any]) -> Iterator[Iterable[Any]]:
        call.has_ended = yield from self._record(results, call.results, MOST_CALLS)

    def _record(self, values: Iterator[Any], into: Any, most: int) -> Generator[Iterable[Any], None, bool]:
        """Yield the values in runs, and add the pickles of the first to a list. Return whether those were all.

        The iterator sees only next, and none after its end, as in a for loop. Its __iter__ may rewind it or be missing.
        """
        is_recording = True
        while is_recording and len(into) < most:
            try:
                value = next(values)
            except StopIteration:
                return True
            is_recording = self._add(value, into)
            yield (value,)
        yield map(next, repeat(values))
        return False

    def _add(self, value: Any, into: list[bytes]) -> bool:
        pickled = self._pickle(value)
        if pickled is not None:
            into.append(pickled)
        return pickled is not None

    def _pickle(self, value: Any) -> bytes | None:
        with suppress(Exception):
            pickled = snapshots.take(value, self._room)
            self._room -= len(pickled)
            return pickled
        self._stop()
        return None

    def is_due(self, ends_task: bool) -> bool:
        """Each sample costs the client a fork, so after the first two it waits until it is complete, or has doubled."""
        progress = sum(len(call.results) + call.has_ended for call in self.calls)
        has_doubled = ends_task and progress >= 2 * self._progress_sent
        if progress == self._progress_sent or not (self._times_sent < 2 or self._is_full or has_doubled):
            return False
        self._times_sent += 1
        self._progress_sent = progress
        return True


class Sampler:
    """Records the first calls that a worker makes for some steps. ask takes a sample to the client."""

    def __init__(self, steps: list[Step], ask: Callable[[bytes], bytes]) -> None:
        self._ask = ask
        self._recorders = [_Recorder(step, i, key) for step in steps for i, key in enumerate(step.keys) if key]

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Enclose a task. Between tasks the steps have their own functions."""
        for recorder in self._recorders:
            recorder.set_recording(True)
        try:
            yield
        finally:
            for recorder in self._recorders:
                recorder.set_recording(False)

    def check(self, ends_task: bool) -> None:
        """Raise if the client has another result for a call."""
        due = {recorder.key: recorder for recorder in self._recorders if recorder.is_due(ends_task)}
        answer = self._ask(pickle.dumps({key: recorder.calls for key, recorder in due.items()})) if due else b""
        for key, position, result in json.loads(answer) if answer else ():
            objection = _objection(due[key], position, result)
            if objection:
                # The client ends the job. A cluster would try the task again, perhaps where no sample is taken.
                self._ask(pickle.dumps(objection))
                raise settings.Unavailable(objection)


def _objection(recorder: _Recorder, position: int, in_client: str) -> str:
    """Repeat a call for which the client has another result. If the worker's own is steady too, say so."""
    try:
        from . import replay, sandbox  # most workers never need them
    except ImportError:  # this Python was built without ctypes
        return ""
    call = recorder.calls[position]

    def look_again() -> Iterator[tuple[str, str]]:
        given = pickle.loads(call.arguments) if call.fed is None else [pickle.loads(element) for element in call.fed]
        described = replay.describe(given[0] if call.fed is None and len(given) == 1 else given)
        for result in replay.steady_result(recorder.function, [call], agrees=True):
            yield described, result

    def try_salts() -> Iterator[bool]:
        yield replay.varies_with_salt(recorder.function, call)

    for given, result in sandbox.run(look_again, replay.MOST_SECONDS).messages:
        # Some libraries abort under another salt, as Arrow does, which says nothing about the function.
        if any(sandbox.run(try_salts, (1 + replay.SALTS) * replay.MOST_SECONDS).messages):
            return ""
        return (
            f"{recorder.step.label} gives {result} for {given} in a worker, but {in_client} in the program. It "
            "depends on something that is not sent to workers, such as a statement run on a connection, a library's "
            "setting or a file. Set that up when your module is imported, or inside the function. " + settings.SWITCH
        )
    return ""
