"""Sources, and the running of jobs."""

from __future__ import annotations

import json
import os
import pickle
import sys
import uuid
import warnings
import weakref
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from dalang_worker import wire
from dalang_worker.row import Row

from . import _comparing, _functions, _named, _plan, _script, _shipping, _state, _telemetry
from ._data import Data, Output, Table
from ._engine import Engine, JobError, Private, Server
from ._named import Position
from ._plan import Node
from ._report import Report

if TYPE_CHECKING:
    import pandas
    import pyarrow

    from ._inputs import Supply

T = TypeVar("T")


class Session:
    """Runs jobs. It owns a memory budget, caches and engines, and threads may share it.

    The engine starts with the first job, and ends with close or with the program.

    Args:
        platforms: Those that jobs may use, of local, duckdb, spark, flink and the databases. By default, all
            but spark and flink.
        config: Configuration keys, such as {"dalang.memory": "2GiB", "spark.master": "local[4]"}. See load_config.
        databases: URLs by name, such as {"shop": "postgres://ann@db/shop"}.
        name: What reports call the jobs.
        server: The URL of a dalang serve to use instead. It has its own configuration and databases.
        token: The server's. By default, the variable DALANG_TOKEN.
    """

    __module__ = "dalang"

    def __init__(
        self,
        platforms: Sequence[str] | None = None,
        *,
        config: Mapping[str, object] | None = None,
        databases: Mapping[str, str] | None = None,
        name: str | None = None,
        server: str | None = None,
        token: str | None = None,
    ) -> None:
        platforms = [platforms] if isinstance(platforms, str) else platforms
        self._fields: dict[str, Any] = {"frames": True, "name": name or os.path.basename((sys.argv or [""])[0])}
        self._engine: Engine
        if server is None:
            keys = {key: str(v).lower() if isinstance(v, bool) else str(v) for key, v in (config or {}).items()}
            if platforms:
                keys["dalang.platforms"] = ",".join(platforms)
            self._engine = Private(keys, databases or {})
        elif config or databases:
            raise ValueError("a server has its own configuration and databases; give them to dalang serve")
        else:
            self._engine = Server(server, token or os.environ.get("DALANG_TOKEN"))
            self._fields["platforms"] = list(platforms or [])
        self._closed = False
        self._functions = _functions.Functions()
        self._views: dict[str, str] = {}
        # The session as an Ibis backend, once it has been used as one.
        self._ibis: Any = None
        self._last_job: str | None = None
        self._caches: set[str] = set()
        # The garbage collector adds to this, at moments when no request can be made.
        self._dropped: list[str] = []

    def close(self) -> None:
        """End the engine with its jobs, or free what a server holds for this session."""
        self._closed = True
        if isinstance(self._engine, Server):
            self._dropped += self._caches.copy()
            with suppress(JobError):
                self._free_caches()
        self._engine.close()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise TypeError("it refers to a Session, and only the program itself can run jobs")

    def from_iterable(self, elements: Iterable[T]) -> Data[T]:
        """Return the elements, in order. They are pickled now."""
        pickles = wire.join_parts([*map(_shipping.element, elements)])
        node = Node("from_pickles", data=_plan.text_of(pickles))
        node.found = _shipping.classes_in(pickles)
        return Data(self, node)

    def from_arrow(self, table: Any) -> Table:
        """Return the rows of a table of pyarrow, pandas, Polars or DuckDB, or of anything with Arrow's stream protocol.

        Nothing is read now. A job takes the rows piece by piece, and only as far as it needs them. A lazy table runs
        anew for each job. Of a stream that can be read only once, what has been read is kept in a temporary file.
        """
        from . import _inputs

        return Table(self, _inputs.node_of(table))

    def from_ibis(self, expression: Any) -> Table:
        """Return the rows of an Ibis expression over this session's tables. It becomes a part of the plan."""
        from . import _ibis

        return _ibis.backend_of(self)._to_data(expression)

    def from_pandas(self, frame: pandas.DataFrame) -> Table:
        """Return the rows of a DataFrame. An index that has a name becomes a column."""
        return self.from_arrow(frame)

    def read_text(self, url: str | os.PathLike[str], **options: Any) -> Data[str]:
        """Return the lines of a file, a folder or a glob, in order, or the values of a kafka:// topic.

        The options are credentials for a store, or those of a topic.
        """
        return Data(self, Node("read", **_plan.reading(url, "text", options)))

    def read_objects(self, url: str | os.PathLike[str], *, credentials: str | None = None) -> Data[Any]:
        """Return what write stored in the format "object". It holds pickles, so read only files that you trust."""
        return Data(self, Node("read", **_plan.reading(url, "object", {"credentials": credentials})))

    def read(self, url: str | os.PathLike[str], format: str | None = None, **options: Any) -> Table:
        """Return the rows of a format such as csv, parquet, xlsx or iceberg, with the options of its function in SQL.

        With whole=True, a named job does not follow the source, but reads all of it in each batch.
        """
        if format in ("text", "object"):
            raise ValueError("read gives tables; use read_text or read_objects")
        return Table(self, Node("read", **_plan.reading(url, format, options)))

    def table(
        self, name: str, columns: Sequence[str] | None = None, *, cursor: str | None = None, whole: bool = False
    ) -> Table:
        """Return a table of a database, such as "shop.orders", or of an Iceberg catalog, such as "lake.db.events".

        A named job follows a database's table by a cursor, which is a column whose values grow. whole is as for read.
        """
        return self.read(name, "table", columns=columns, cursor=cursor, whole=whole)

    def tables(self, database: str | None = None) -> list[str]:
        """Return the names of the tables of one database or catalog, or else of all, and of the views."""
        return [row[0] for row in self.execute("SHOW TABLES" + (f" FROM {_plan.quoted(database)}" if database else ""))]

    def sql(self, query: str, /, *values: object, **views: Any) -> Table:
        """Return the result of a SELECT. values are those of $1, $2 and so on, and views its tables, by name.

        A view is a Data, an Ibis table, or anything that from_arrow takes.
        """
        inputs = [self._table_of(view)._node for view in views.values()]
        called = self._names_in(query)
        return Table(self, Node("sql", inputs, sql=query, values=_plan.value_of(values), views=list(views), **called))

    def execute(self, script: str, /, *values: object, **views: Any) -> list[Row]:
        """Run SQL statements, with semicolons between them, and return the rows of the last. The rest is as for sql.

        Unlike sql it may write. Nothing runs unless the whole script parses. Then each statement is one job and one
        commit, and the first that fails ends the script. A view that it creates lasts as long as the session.
        """
        return _script.Script(self, script, values, views).run()

    def _names_in(self, *texts: str, stored: Mapping[str, str] | None = None) -> dict[str, Any]:
        """Return a Node's arguments for the functions and the views that some SQL may use."""
        stored = self._views if stored is None else stored
        called = self._functions.called_in(*texts, *stored.values())
        return {**called, "storedViews": stored} if stored else called

    def register_function(
        self,
        name: str,
        function: Callable[..., Any],
        returns: type | pyarrow.DataType | None = None,
        *,
        batches: bool = False,
        takes_none: bool = False,
    ) -> None:
        """Let later calls of sql, select and where use a function by a name. It replaces an earlier one of that name.

        Args:
            returns: The type of the result, such as str, list[int] or pyarrow.decimal128(12, 2). By default, the
                function's annotation.
            batches: It takes an Arrow array for each argument, and returns an array of the same length.
            takes_none: It is called with None for NULL. Otherwise a row with a NULL gives NULL, without a call.
        """
        self._functions.add(name, function, returns, batches=batches, takes_none=takes_none)

    def run(self, *outputs: Output, name: str | None = None) -> None:
        """Compute several outputs in one job, in which shared work runs once. All are staged before any commits.

        name is what reports call this job, in place of the session's name.
        """
        lists = sorted({output for output in outputs if output._into is not None}, key=lambda o: o._node.serial)
        collected: list[list[Any]] = [[] for _ in lists]
        for number, kind, payload in self._frames(*outputs, name=name):
            collected[number] += wire.elements(kind, payload)
        for output, elements in zip(lists, collected):
            if output._into is not None:
                output._into[:] = elements

    def positions(self, url: str | os.PathLike[str], format: str | None = None, **options: Any) -> list[Position]:
        """Return how far the named jobs have come that write a target, which is given as to write."""
        return self._positions(_plan.location(url, format, options))

    def reset_position(self, job: str, url: str | os.PathLike[str], format: str | None = None, **options: Any) -> None:
        """Have a named job read its sources from their start. The rows that it has written to the target stay."""
        self._positions({**_plan.location(url, format, options), "reset": job})

    def _positions(self, fields: dict[str, Any]) -> list[Position]:
        self._check_open()
        fields.pop("columns")
        answer = self._engine.ask("POST", "/v1/positions", json.dumps(fields).encode())
        return [_named.position_of(found) for found in json.loads(answer)["positions"]]

    def explain(self, *outputs: Output) -> Report:
        """Return the plan that run would use. It runs none of the job's functions."""
        job, _ = self._submit(outputs, explain=True)
        list(self._results(job))
        return self._report(job)

    def last_report(self) -> Report:
        """Return the report of the last job that was started, with its actual rows and times."""
        if self._last_job is None:
            raise JobError("the session has run no job")
        return self._report(self._last_job)

    def _report(self, job: str) -> Report:
        self._check_open()
        return Report(lambda form: self._engine.ask("GET", f"{job}/report?format={form}"))

    def _check_open(self) -> None:
        if self._closed:
            raise JobError("the session is closed")

    def _own(self, data: Data[T]) -> Data[T]:
        if not isinstance(data, Data):
            raise TypeError(f"a {type(data).__name__} is no Data; see from_iterable, from_arrow and from_pandas")
        if data._session is not self:
            raise ValueError("the data belongs to another session")
        return data

    def _table_of(self, view: Any) -> Table:
        if isinstance(view, Data):
            return self._own(view).to_table()
        if self._ibis is not None and self._ibis._has_tables_of(view):
            return self.from_ibis(view)
        if not any(hasattr(view, way) for way in ("__arrow_c_stream__", "collect_batches", "to_batches", "iloc")):
            raise TypeError(f"a {type(view).__name__} is no Data and no frame; see from_iterable and from_arrow")
        return self.from_arrow(view)

    def _name_cache(self, node: Node) -> None:
        """Give a cache a new name, under which the engine holds nothing yet."""
        if node.free:
            node.free()
        name = node.fields["name"] = uuid.uuid4().hex
        self._caches.add(name)
        node.free = weakref.finalize(node, self._dropped.append, name)

    def _free_caches(self) -> None:
        with suppress(IndexError):
            while name := self._dropped.pop():
                self._caches.discard(name)
                self._engine.ask("DELETE", f"/v1/caches/{name}")

    def _submit(
        self, outputs: Sequence[Output], name: str | None = None, **fields: bool
    ) -> tuple[str, _comparing.Judge | None]:
        """Return the path of a new job, and what answers its samples if it has functions."""
        self._check_open()
        if not all(isinstance(output, Output) and output._session is self for output in outputs):
            raise TypeError("an output is what into or to returns, for data of this session")
        self._free_caches()
        asked_for = not fields.get("explain") and not fields.get("preliminary")
        nodes = _plan.leading_to(output._node for output in outputs)
        if fields.get("preliminary"):
            for outdated in _plan.share_outcomes(nodes):
                self._name_cache(outdated)
        operators = _plan.operators(nodes, asked_for)
        python = _shipping.environment()
        judge = None
        if any(node.runs_python() for node in nodes):
            python["state"], is_current = _state.of(nodes, python["modules"])
            judge = _comparing.Judge(nodes, python["classes"].values(), is_current)
            if isinstance(self._engine, Private):
                python["localState"] = _plan.text_of(pickle.dumps(self._engine.changed_variables()))
        plan = {**self._fields, **fields, "python": python, "operators": operators, "compares": judge is not None}
        plan["name"] = name or plan["name"]
        status = self._engine.ask("POST", "/v1/jobs", json.dumps(plan, allow_nan=False, default=_number).encode())
        return f"/v1/jobs/{json.loads(status)['id']}", judge

    def _frames(
        self, *outputs: Output, name: str | None = None, **fields: bool
    ) -> Generator[tuple[int, bytes, bytes], None, None]:
        """Run a job, and yield each frame of its results after the number of its output."""
        # dalang submit --explain sets this. A private engine learns it from the configuration.
        if isinstance(self._engine, Server) and os.environ.get("DALANG_SUBMIT_EXPLAIN"):
            print(self.explain(*outputs), end="")
            raise SystemExit(0)
        telemetry = _telemetry.start(name or self._fields["name"])
        outcome, job = "failed", None
        supply = None
        try:
            job, judge = self._submit(outputs, name, **fields)
            self._last_job = job
            supply = _supply_of(outputs)
            yield from self._results(job, judge, outputs[0]._on_batch if outputs else None, supply)
            outcome = "succeeded"
        except (GeneratorExit, KeyboardInterrupt):
            outcome, job = "cancelled", None
            raise
        finally:
            if supply:
                supply.close()
            if telemetry:
                telemetry.end(outcome, self._fields_of(job))

    def _fields_of(self, job: str | None) -> dict[str, Any] | None:
        """Return a job's report as JSON, if the engine still has it."""
        with suppress(JobError):
            return json.loads(self._engine.ask("GET", f"{job}/report?format=json")) if job else None
        return None

    def _results(
        self,
        job: str,
        judge: _comparing.Judge | None = None,
        on_batch: Callable[[Position], object] | None = None,
        supply: Supply | None = None,
    ) -> Generator[tuple[int, bytes, bytes], None, None]:
        number, has_batches = 0, False
        with closing(self._engine.frames(f"{job}/results")) as frames:
            while (frame := next(frames))[0] != wire.END:
                if frame[0] == wire.OUTPUT:
                    number = int(frame[1])
                elif frame[0] == wire.BATCH:
                    has_batches = True
                    _named.tell(frame[1], on_batch)
                elif frame[0] == wire.CONFIRM:
                    self._engine.ask("POST", f"{job}/confirm")
                elif frame[0] == wire.INPUT and supply:
                    request, _, wanted = frame[1].partition(b" ")
                    self._engine.ask("POST", f"{job}/input?request={int(request)}", supply.answer(wanted))
                elif frame[0] == wire.SAMPLE and judge:
                    verdicts = judge.verdicts(frame[1])
                    with suppress(JobError):  # the job may have gone on without them, and be forgotten by now
                        self._engine.ask("POST", f"{job}/verdict?last={json.dumps(not judge.wants_more())}", verdicts)
                else:
                    yield number, *frame
        status = json.loads(frame[1])
        for warning in [] if has_batches else status.get("warnings", []):
            warnings.warn(f"dalang: {warning}", stacklevel=1)
        if status["state"] != "succeeded":
            raise JobError(status["error"])


def _supply_of(outputs: Sequence[Output]) -> Supply | None:
    nodes = _plan.leading_to(output._node for output in outputs)
    if not any(node.input for node in nodes):
        return None
    from ._inputs import Supply  # which imports pyarrow

    return Supply(nodes)


def _number(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{value!r:.80} cannot be an argument of an operator")
