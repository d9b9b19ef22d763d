"""A worker's loop: it takes a task, pulls its input and sends its output, until the engine closes the pipe."""

from __future__ import annotations

import base64
import faulthandler
import gc
import json
import os
import pickle
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from types import ModuleType
from typing import IO, Any

from . import (
    attempts,
    caches,
    comparing,
    counters,
    fuse,
    options,
    outputs,
    printing,
    running,
    settings,
    sides,
    state,
    steps,
    streams,
    wire,
    work,
    writes,
)

# A batch of nested rows has thousands of objects. At the usual 700, the garbage collector would visit them all.
_YOUNG_OBJECTS = 20_000


class Program:
    """The steps of a stage, loaded."""

    def __init__(self, spec: dict[str, Any]) -> None:
        self.spec = spec
        self.steps = [steps.load(steps.Step(step), step.get("functions", [])) for step in spec.get("steps", [])]
        self.seeds: str = next((step["seeds"] for step in spec.get("steps", []) if "seeds" in step), "")
        self.watch: writes.Watch | None = None
        self.sampler: comparing.Sampler | None = None
        for step, given in zip(self.steps, spec.get("steps", [])):
            step.keys = [text and comparing.key_of(step.call, text) for text in given.get("functions", [])]
        runs: list[list[steps.Step]] = []
        for step in self.steps:
            if step.kind == "filter" and isinstance(step.functions[0], attempts.Attempts):
                step.kind = "flat_map"  # what passes is the copy that the last attempt was given
            if runs and len(runs[-1]) < fuse.MOST_STEPS and all(fuse.is_fusable(s.kind) for s in (runs[-1][0], step)):
                runs[-1].append(step)
            else:
                runs.append([step])
        self.runs = [(run[0], fuse.fuse(run) if fuse.is_fusable(run[0].kind) else None) for run in runs]

    def check(self) -> None:
        """Raise if a function has done what would give another answer than it has in the client."""
        settings.check()
        options.check()
        if self.watch:
            self.watch.check()

    def run(
        self, frames: Iterator[tuple[bytes, bytes]], memory: int, profiler: work.Profiler
    ) -> Iterator[tuple[bytes, bytes]]:
        batches: Iterable[Iterable[Any]] = (profiler.counting(_arrivals(*frame)) for frame in frames)
        if self.steps and self.steps[0].kind in ("map_batches", "call_by_row", "call_by_batch"):
            batches = ([_table_in(payload, profiler)] for _, payload in frames)
        for first, fused in self.runs:
            if fused:
                batches = _in_runs(fused(batches, memory))
            else:
                batches = _in_runs(getattr(steps, first.kind)(first, chain.from_iterable(batches)))
        return outputs.frames(chain.from_iterable(batches), self.spec["output"], self.spec.get("schema", ""))


def _arrivals(kind: bytes, payload: bytes) -> Iterable[Any]:
    elements = wire.elements(kind, payload)
    return elements if kind in (wire.LINES, wire.ARROW) else caches.note_arrivals(elements, payload)


def _table_in(payload: bytes, profiler: work.Profiler) -> Any:
    from . import tables

    table = tables.decode(payload)
    profiler.count_rows(table.num_rows)
    return table


def _in_runs(elements: Iterator[Any]) -> Iterator[Iterable[Any]]:
    """Cut elements into lazy batches, between which a later step can look at its memory."""
    for first in elements:
        yield chain((first,), islice(elements, 4096))


class Worker:
    def __init__(self, host: IO[bytes]) -> None:
        self.host, self.out = host, os.fdopen(4, "wb")
        self.programs: dict[str, Program] = {}
        self.side_values: dict[str, Any] = {}
        self.sending = threading.Lock()
        self.profiler = work.Profiler(lambda message: self.send(wire.WORK, message))

    def send(self, kind: bytes, payload: bytes = b"") -> None:
        with self.sending:
            wire.write(self.out, kind, payload)

    def pull(self) -> Iterator[tuple[bytes, bytes]]:
        while True:
            self.send(wire.PULL)
            frame = wire.read(self.host)
            if frame[0] == wire.END:
                return
            yield frame

    def ask(self, sample: bytes) -> bytes:
        self.send(wire.SAMPLE, sample)
        return wire.read(self.host)[1]

    def run(self, task: dict[str, Any]) -> counters.Tally:
        streams.stop()
        counters.tally, counters.refusing = None, False
        settings.inspects, settings.refusal = task["inspects"], None
        if task["forget"]:
            for known in (self.programs, self.side_values, sides.by_name):
                known.clear()
            streams.forget()
        # All that was sent is read before any of it can fail.
        unknown = [key for key in task["sides"] if key not in self.side_values]
        sent = {key: wire.read(self.host)[1] for key in unknown}
        if task["state"] is not None:
            state.take_over(task["state"], task["localState"])
            for known_program in self.programs.values():
                known_program.watch = None
        if task["program"] is not None:
            with options.importing():
                self.programs[task["id"]] = Program(task["program"])
        options.check()
        program = self.programs[task["id"]]
        counters.refusing = True
        for key, side in zip(task["sides"], program.spec.get("sides", [])):
            if key in sent:
                elements = pickle.loads(sent.pop(key))
                self.side_values[key] = _build(steps.Step(side), side["functions"], elements, program.seeds)
                program.watch = None
            sides.named(side["name"]).value = self.side_values[key]
        if task["place"]:
            streams.start(task["place"], program.seeds)
        if settings.inspects and not program.watch:
            program.watch = writes.Watch(program.steps)
        counters.tally = counters.Tally(program.steps[-1].call if program.steps else 0)
        counters.refusing = not task["place"]
        program.sampler = program.sampler or comparing.Sampler(program.steps if task["compares"] else [], self.ask)
        with program.sampler.recording(), self.profiler.task(program.steps):
            for frame in program.run(self.pull(), task["memory"], self.profiler):
                program.check()  # now, since the engine may have enough before the task has ended
                program.sampler.check(ends_task=False)
                self.send(*frame)
            program.check()
            program.sampler.check(ends_task=True)
        return counters.tally


def _build(step: steps.Step, pickles: list[str | None], elements: list[Any], seeds: str) -> Any:
    build = steps.load(step, pickles).functions[0]
    streams.start_broadcast(step.label, seeds)
    value = build(elements)
    streams.stop()
    streams.find_in_broadcast(value)
    return value


def _describe(error: BaseException) -> str:
    """Name the step that failed, and give the traceback without the worker's own frames."""
    import traceback

    if isinstance(error, (writes.Changed, settings.Unavailable)):
        return str(error)
    if isinstance(error.__cause__, StopIteration) and type(error) is RuntimeError:
        error = error.__cause__  # a generator has wrapped it
    label = "it"
    for frame, line in traceback.walk_tb(error.__traceback__):
        if step := running.step_of(frame, line):
            label = step.label + step.failed_for
    shown = traceback.TracebackException.from_exception(error)
    shown.stack[:] = [frame for frame in shown.stack if not frame.filename.startswith(("dalang_worker/", fuse.FILE))]
    summary = "".join(shown.format_exception_only()).strip()
    return f"{label} raised {summary}" + ("\n\n" + "".join(shown.format()).rstrip() if shown.stack else "")


def _client_main(classes: dict[str, str]) -> ModuleType:
    """Stand in for the client's script, so that elements can name its classes."""

    class Main(ModuleType):
        def __repr__(self) -> str:  # pickle puts this in its message
            return "the script, of which workers have only the classes that can be pickled and use no broadcast"

        def __getattr__(self, name: str) -> Any:
            if name not in classes:
                raise AttributeError(name)
            setattr(self, name, found := pickle.loads(base64.b64decode(classes[name])))
            return found

    return Main("__main__")


def serve(host: IO[bytes], classes: dict[str, str]) -> None:
    faulthandler.enable(all_threads=False)
    gc.set_threshold(_YOUNG_OBJECTS)
    for descriptor in (3, 4):
        os.set_inheritable(descriptor, False)
    sys.modules["dalang_worker.boot"], sys.modules["__main__"] = sys.modules["__main__"], _client_main(classes)
    sys.modules["dalang_worker.boot"].SentSource.around_import = options.importing
    sys.meta_path.insert(1, options.Finder())  # after the finder of the modules that were sent
    caches.install()
    worker = Worker(host)
    printing.install()
    with suppress(EOFError, BrokenPipeError):
        while True:
            task = json.loads(wire.read(host)[1])
            try:
                last = wire.END, json.dumps(worker.run(task).as_json()).encode()
            except BaseException as error:
                last = wire.FAILED, _describe(settings.refusal or error).encode(errors="backslashreplace")
            with suppress(OSError):
                printing.flush()
            worker.send(*last)
