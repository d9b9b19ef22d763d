"""The client's part in comparing a worker's calls with its own. dalang_worker.comparing describes the whole."""

from __future__ import annotations

import base64
import collections
import json
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from dalang_worker import comparing, identities
from dalang_worker.comparing import Call, Verdict

from . import _plan
from ._engine import JobError

# No sandbox is started once those of a job have taken so much processor time.
_SECONDS_FOR_A_JOB = 0.12
# From this time on, the rest is kept for the functions that have not been compared yet.
_SECONDS_FOR_MORE_CALLS = 0.06
# A function's calls are compared until so many have agreed, on whichever workers.
_ENOUGH_CALLS = 2 * comparing.MOST_CALLS


class Judge:
    """Gives the verdicts on the samples of one job."""

    def __init__(self, nodes: list[_plan.Node], classes: Iterable[str], is_current: Callable[[], bool]) -> None:
        """classes has the pickles of the script's. is_current tells whether the program is as the job has got it."""
        # Only workers have the value of a broadcast.
        self._functions = {node.serial: node.fields.get("functions", []) for node in nodes if not node.broadcasts}
        self._classes, self._is_current = classes, is_current
        self._agreed: collections.Counter[str] = collections.Counter()
        # The functions that have differed, or have stopped a sandbox and would do so again.
        self._given_up: set[str] = set()
        self._seconds = 0.0
        self._has_doubted = False

    def wants_more(self) -> bool:
        """A worker that has been given a verdict may yet confirm it."""
        return self._seconds < _SECONDS_FOR_A_JOB or self._has_doubted

    def verdicts(self, sample: bytes) -> bytes:
        """Raise JobError if a worker has confirmed one."""
        calls: dict[str, list[Call]] | str = pickle.loads(sample)
        if isinstance(calls, str):
            raise JobError(calls)
        waiting = collections.deque(filter(self._wants_calls_of, calls))
        verdicts: list[Verdict] = []
        while waiting and self._seconds < _SECONDS_FOR_A_JOB:
            # One sandbox takes the functions in turn, until one of them stops it.
            positions = self._run(lambda: self._first_differences(waiting, calls))
            for position in positions:
                key = waiting.popleft()
                if position is None:
                    self._agreed[key] += len(calls[key])
                else:
                    self._given_up.add(key)
                    verdicts += self._verdict(key, calls[key][: position + 1])
            if waiting:
                self._given_up.add(waiting.popleft())
        # Another thread, or the body of a loop over the results, may have changed a variable since the job started.
        if verdicts and not self._is_current():
            verdicts.clear()
        self._has_doubted |= bool(verdicts)
        return json.dumps(verdicts).encode()

    def _wants_calls_of(self, key: str) -> bool:
        enough = _ENOUGH_CALLS if self._seconds < _SECONDS_FOR_MORE_CALLS else 1
        return key not in self._given_up and self._agreed[key] < enough and self._pickle_of(key) is not None

    def _pickle_of(self, key: str) -> str | None:
        call = int(key.split()[0])
        return next((text for text in self._functions.get(call, []) if comparing.key_of(call, text) == key), None)

    def _function(self, key: str) -> Any:
        """The function is loaded as in a worker, since it keeps the values that it had captured when it was passed."""
        return pickle.loads(base64.b64decode(self._pickle_of(key) or ""))

    def _run(self, work: Callable[[], Iterable[Any]]) -> list[Any]:
        try:
            from dalang_worker import replay, sandbox
        except ImportError:  # this Python was built without ctypes
            return []
        outcome = sandbox.run(work, replay.MOST_SECONDS)
        self._seconds += outcome.processor_seconds
        return outcome.messages

    def _first_differences(self, keys: Iterable[str], calls: dict[str, list[Call]]) -> Iterator[int | None]:
        """Yield for each function the position of the first call that has another result here, if any."""
        from dalang_worker import replay

        for key in keys:
            function = self._function(key)
            yield next((i for i, call in enumerate(calls[key]) if replay.differs(function, call)), None)

    def _verdict(self, key: str, calls: list[Call]) -> list[Verdict]:
        """Look closely at the last call, in a new sandbox, where the function has set nothing up yet."""

        def repeat() -> Iterator[str]:
            from dalang_worker import replay

            tokens_before = identities.count_tokens()
            function = self._function(key)
            if identities.count_tokens() > tokens_before:
                return  # it has captured a copy of an object, and only a worker's caches take that for the original
            # A worker has a class of the script either as it was when the function was passed, or as it is now.
            classes = map(base64.b64decode, self._classes)
            yield from replay.steady_result(function, calls, agrees=False, variants=classes)

        return [Verdict(key, len(calls) - 1, result) for result in self._run(repeat)]
