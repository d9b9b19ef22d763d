"""What a task has done so far: how many elements it has taken, and in which of its steps the time has gone.

Fused steps are one loop, and a clock around each call would cost more than most calls do. So this is a sampling
profiler: a thread wakes now and then, looks at which step the task's stack is in, and gives that step the time since
its last look. The same thread tells the engine, so that a job shows progress while a slow function gives nothing.
"""

from __future__ import annotations

import _thread
import json
import operator
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import compress, repeat
from types import FrameType
from typing import Any

from . import running, wire
from .steps import Step

_LOOK_SECONDS = 0.01
_LOOKS_PER_MESSAGE = 10


class Profiler:
    """That of the thread which makes it. send takes a message for the engine."""

    def __init__(self, send: Callable[[bytes], None]) -> None:
        self._send = send
        self._watched = threading.get_ident()
        self._has_task = threading.Event()
        self._lock = threading.Lock()
        self._nanoseconds: dict[Step, int] = {}
        # Each element takes one of these, so what is left of them counts the elements, with no Python code run for it.
        self._tickets: Iterator[bool] = repeat(True, sys.maxsize)
        self._tickets_at_last_message = sys.maxsize
        self._rows_in_batches = 0
        # A thread of the module threading would show among those of the user's functions.
        _thread.start_new_thread(self._watch, ())

    def counting(self, elements: Iterable[Any]) -> Iterator[Any]:
        return compress(elements, self._tickets)

    def count_rows(self, rows: int) -> None:
        with self._lock:
            self._rows_in_batches += rows

    @contextmanager
    def task(self, steps: list[Step]) -> Iterator[None]:
        with self._lock:
            self._nanoseconds = dict.fromkeys(steps, 0)
            self._has_task.set()
        try:
            yield
        finally:
            with self._lock:
                self._has_task.clear()
                self._tell()

    def _watch(self) -> None:
        with suppress(OSError):  # the engine has gone
            while self._has_task.wait():
                for _ in range(_LOOKS_PER_MESSAGE):
                    self._look()
                with self._lock:
                    if self._has_task.is_set():
                        self._tell()

    def _look(self) -> None:
        began = time.monotonic_ns()
        time.sleep(_LOOK_SECONDS)
        step = _step_at(sys._current_frames().get(self._watched))
        with self._lock:
            if step and step in self._nanoseconds:
                self._nanoseconds[step] += time.monotonic_ns() - began

    def _tell(self) -> None:
        left = operator.length_hint(self._tickets)
        taken = self._tickets_at_last_message - left + self._rows_in_batches
        nanoseconds = list(self._nanoseconds.values())
        if taken or any(nanoseconds):
            self._send(json.dumps({"taken": taken, "nanoseconds": nanoseconds}).encode())
        self._tickets_at_last_message, self._rows_in_batches = left, 0
        self._nanoseconds = dict.fromkeys(self._nanoseconds, 0)


def _step_at(frame: FrameType | None) -> Step | None:
    """Return the innermost step of a stack, or None if that is only waiting for its input or decoding it."""
    while frame and frame.f_globals is not vars(wire):
        step = running.step_of(frame, frame.f_lineno or 0)
        if step:
            return step
        frame = frame.f_back
    return None
