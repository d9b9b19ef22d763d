"""The operators."""

from __future__ import annotations

import datetime
import operator
import os
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, overload

from dalang_worker import attempts, wire
from dalang_worker.attempts import Errors, Failure
from dalang_worker.row import Row

from . import _drawing, _looking, _named, _plan
from ._plan import Broadcast, Function, Node

if TYPE_CHECKING:
    from typing import TypeAlias

    import pandas
    import pyarrow
    from typing_extensions import Self

    from ._report import Report
    from ._session import Session

    Schema: TypeAlias = pyarrow.Schema | Mapping[str, Any] | Sequence[str] | None

T = TypeVar("T")
U = TypeVar("U")
K = TypeVar("K")
D = TypeVar("D", bound="Data[Any]")
Mode = Literal["create", "overwrite", "append", "upsert", "replace_partitions"]
_SHOWN_ROWS = 10


def _has_types(schema: Schema) -> bool:
    return isinstance(schema, Mapping) or hasattr(schema, "types")


def _seconds(time: float | datetime.timedelta) -> float:
    return time.total_seconds() if isinstance(time, datetime.timedelta) else time


def _count(n: int) -> int:
    if operator.index(n) < 0:
        raise ValueError(f"n is {n}, but must not be negative")
    return operator.index(n)


def _at_hand(session: Session, rows: pyarrow.Table) -> Table:
    table = session.from_arrow(rows) if rows.num_columns else session.from_iterable([]).to_table()
    table._drawn = _drawing.of_rows(rows, rows.num_rows)
    return table


def _errors(on: Errors) -> Errors:
    kinds = on if isinstance(on, tuple) else (on,)
    if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in kinds):
        raise TypeError(f"on takes a class of exceptions or a tuple of them, not {on!r:.80}")
    return on


class Output:
    """A result for Session.run to produce."""

    __module__ = "dalang"
    _on_batch: Callable[[_named.Position], object] | None = None

    def __init__(self, session: Session, node: Node, into: list[Any] | None = None) -> None:
        self._session, self._node, self._into = session, node, into


class Data(Generic[T]):
    """A planned collection. It never changes, and nothing runs until an action such as collect or write."""

    __module__ = "dalang"
    _has_run = False
    # For the result of head or describe, whose rows are at hand.
    _drawn: _drawing.Drawing | None = None

    def __init__(self, session: Session, node: Node, like: Table | None = None) -> None:
        # like, if set, has the same columns as these rows.
        self._session, self._node, self._like = session, node, like

    def __repr__(self) -> str:
        if self._drawn:
            return self._drawn.text()
        made = f"{self._node.fields['method']} at {self._node.at}"
        return f"<dalang.{type(self).__name__} of {made}; show() or collect() runs it>"

    def _repr_html_(self) -> str | None:
        """A notebook draws the first rows. That is no job of the program's, so last_report stays as it is."""
        if self._node.loops:
            return None
        last_job = self._session._last_job
        try:
            return (self._drawn or self._draw(_SHOWN_ROWS)).html()
        finally:
            self._session._last_job = last_job

    def __reduce__(self) -> Any:
        raise TypeError("it refers to Data, which a function can read only as data.broadcast()")

    def _after(self, op: str, *functions: Function | None, others: Sequence[Data[Any]] = (), **fields: Any) -> Node:
        return Node(op, [self._node, *(self._session._own(other)._node for other in others)], functions, **fields)

    def _then(self, op: str, *functions: Function | None, **fields: Any) -> Data[Any]:
        return Data(self._session, self._after(op, *functions, **fields))

    def _some(self, op: str, *functions: Function | None, **fields: Any) -> Self:
        """Apply an operator that leaves a table one."""
        return type(self)(self._session, self._after(op, *functions, **fields), self._columns())

    def _columns(self) -> Table | None:
        return self._like or (self if isinstance(self, Table) else None)

    # One element at a time

    def map(self, f: Callable[[T], U]) -> Data[U]:
        """Return f of each element."""
        return self._then("map", f)

    def filter(self, keep: Callable[[T], object]) -> Self:
        """Return the elements that keep accepts."""
        return self._some("filter", keep)

    def flat_map(self, f: Callable[[T], Iterable[U]]) -> Data[U]:
        """Return the elements of f's result for each element. A generator's need not fit in memory."""
        return self._then("flat_map", f)

    def map_partitions(self, f: Callable[[Iterator[T]], Iterable[U]]) -> Data[U]:
        """Call f with runs of elements, so that it can set something up once for many of them."""
        return self._then("map_partitions", f)

    def retry(
        self,
        attempts: int,
        *,
        wait: float | datetime.timedelta = 0.1,
        max_wait: float | datetime.timedelta | None = None,
        on: Errors = Exception,
    ) -> Self:
        """After map, filter or flat_map, call its function up to attempts times for an element while it raises on.

        The first pause is wait seconds. Each further one is twice as long, up to max_wait, which by default is 30.
        Up to half of each pause is taken off at random.
        """
        first = _seconds(wait)
        longest = max(first, 30) if max_wait is None else _seconds(max_wait)
        if not (attempts >= 1 and first >= 0 and longest >= 0):
            raise ValueError("attempts must be at least 1, and wait and max_wait must not be negative")
        policy = {"attempts": attempts, "wait": first, "max_wait": longest, "retried": _errors(on)}
        return type(self)(self._session, _plan.with_attempts(self._node, "retry", **policy), self._like)

    def catch(self, on: Errors = Exception) -> tuple[Data[T], Data[Failure]]:
        """After map, filter or flat_map, and any retry or hint, return its results and its failures.

        An element for which the function raises on becomes a Failure, and does not fail the job. Give both to one
        Session.run, so that the function runs once.
        """
        caught = Data[Any](self._session, _plan.with_attempts(self._node, "catch", caught=_errors(on)))
        # Each of the two may run a job of its own to find its types, and must still see the same outcomes.
        outcomes = caught.cache()
        outcomes._node.tables = weakref.WeakSet()
        results: Data[T] = Data(self._session, outcomes._after("flat_map", attempts.results), self._like)
        return results, outcomes.flat_map(attempts.failures)

    def zip_with_id(self) -> Data[tuple[int, T]]:
        """Pair each element with a number from 0 to n-1, in order if the data has one."""
        return self._then("zip_with_id")

    def repartition(self, n: int) -> Self:
        """Deal the elements out to n tasks, which spreads few, slow elements over workers. It loses their order."""
        return self._some("repartition", n=operator.index(n))

    # Across elements

    def reduce_by_key(self, key: Callable[[T], object], f: Callable[[T, T], T]) -> Data[T]:
        """Reduce the elements of each key to one. f is associative and commutative, and may change its first."""
        return self._then("reduce_by_key", key, f)

    def reduce_pairs(self: Data[tuple[K, U]], f: Callable[[U, U], U]) -> Data[tuple[K, U]]:
        """Reduce the values of (key, value) pairs to one for each key. It is faster than reduce_by_key."""
        return self._then("reduce_pairs", f)

    def aggregate_by_key(
        self, key: Callable[[T], K], zero: Callable[[], U], add: Callable[[U, T], U], merge: Callable[[U, U], U]
    ) -> Data[tuple[K, U]]:
        """Fold the elements of each key with add, from zero(), and join partial results with merge."""
        return self._then("aggregate_by_key", key, zero, add, merge)

    def reduce(self, f: Callable[[T, T], T]) -> Data[T]:
        """Reduce all elements to one, or to none if there are none. f is as for reduce_by_key."""
        return self._then("reduce", f)

    def count(self) -> Data[int]:
        """Return one element, the number of elements. count().first() gives it to the program."""
        return self._then("count")

    def group_by_key(self, key: Callable[[T], K]) -> Data[tuple[K, list[T]]]:
        """Return each key with its elements. Each group must fit in memory; map_groups has no such limit."""
        return self._then("group_by_key", key)

    def map_groups(
        self, key: Callable[[T], K], f: Callable[[K, Iterator[T]], Iterable[U]], order: Callable[[T], Any] | None = None
    ) -> Data[U]:
        """Call f once for each key, with its elements sorted by order if that is given."""
        return self._then("map_groups", f, key, *([] if order is None else [order]))

    def group_all(self) -> Data[list[T]]:
        """Return one element, a list of all of them, or none if there are none."""
        return self._then("group_all")

    def sort(self, key: Callable[[T], Any] | None = None, *, reverse: bool = False) -> Data[T]:
        """Sort as sorted does. Ties come in any order."""
        return Data(self._session, self._after("sort", key, descending=bool(reverse)), self._columns())

    def distinct(self) -> Self:
        """Keep one of each set of equal elements."""
        return self._some("distinct")

    def distinct_by(self, key: Callable[[T], object]) -> Data[T]:
        """Keep one element for each key. Which one is unspecified."""
        return Data(self._session, self._after("distinct", key), self._columns())

    def limit(self, n: int) -> Self:
        """Return the first n elements, and stop reading there. After a sort it is a top-k."""
        return self._some("limit", n=operator.index(n))

    def sample(self, n: int, seed: int = 0) -> Self:
        """Return n elements, or all if there are fewer. For ordered data one seed gives one sample."""
        return self._some("sample", n=operator.index(n), seed=seed % 2**64)

    def sample_fraction(self, fraction: float, seed: int = 0) -> Self:
        """Keep each element with this probability."""
        return self._some("sample_fraction", fraction=fraction, seed=seed % 2**64)

    def cache(self) -> Self:
        """Keep the elements from the first job that computes them, for as long as the program refers to the result."""
        cached = self._some("cache")
        self._session._name_cache(cached._node)
        return cached

    # Several inputs

    def _with(self, op: str, others: Sequence[Data[Any]]) -> Self:
        if all(isinstance(other, Table) for other in others) and isinstance(self, Table):
            return self._some(op, others=others)  # type: ignore[return-value]
        return self._then(op, others=others)  # type: ignore[return-value]

    def union(self, *others: Self) -> Self:
        """Return the elements of all, duplicates included."""
        return self._with("union", others)

    def intersect(self, other: Self) -> Self:
        """Return, once, each element that both have."""
        return self._with("intersect", [other])

    def join(self, right: Data[U], left_key: Callable[[T], K], right_key: Callable[[U], K]) -> Data[tuple[T, U]]:
        """Pair each element with each of right that has an equal key."""
        return self._then("join", left_key, right_key, others=[right])

    def left_join(
        self, right: Data[U], left_key: Callable[[T], K], right_key: Callable[[U], K]
    ) -> Data[tuple[T, U | None]]:
        """Join, and also pair with None each element that has no match."""
        return self._then("left_join", left_key, right_key, others=[right])

    def co_group(
        self, right: Data[U], left_key: Callable[[T], K], right_key: Callable[[U], K]
    ) -> Data[tuple[K, list[T], list[U]]]:
        """Return each key of either input, with its elements from both."""
        return self._then("co_group", left_key, right_key, others=[right])

    def cartesian(self, right: Data[U]) -> Data[tuple[T, U]]:
        """Pair each element with each of right."""
        return self._then("cartesian", others=[right])

    @overload
    def broadcast(self) -> Broadcast[list[T]]: ...
    @overload
    def broadcast(self, build: Callable[[list[T]], U]) -> Broadcast[U]: ...
    def broadcast(self, build: Callable[[list[T]], Any] = list) -> Broadcast[Any]:
        """Return what build, such as dict, makes of all the elements, for functions to read in any process."""
        return Broadcast(self._node, build)

    # Loops

    def repeat(self, n: int, body: Callable[[Self], Data[T]]) -> Self:
        """Apply body n times, each to the result of the last. body is called once, now, to plan a turn."""
        state = self._some("loop_state")
        return state._some("repeat", others=[self._as_state(body(state))], n=n)

    def repeat_until(
        self,
        body: Callable[[Self], tuple[Data[T], Data[U]]],
        done: Callable[[int, list[U]], object],
        expected: int = 10,
    ) -> Self:
        """Repeat until done(turns, probe) is true, and at least once.

        body returns the next state and a probe, whose elements done gets after each turn. done runs in a worker.
        expected, the likely number of turns, only guides the optimizer.
        """
        state = self._some("loop_state")
        if not isinstance(result := body(state), tuple) or len(result) != 2:
            raise TypeError("the body must return two Data: the next state and the probe")
        return state._some("repeat_until", done, others=[self._as_state(result[0]), result[1]], n=expected)

    def _as_state(self, result: Data[Any]) -> Data[Any]:
        self._session._own(result)
        return result.to_table(self.schema) if isinstance(self, Table) and not isinstance(result, Table) else result

    # Hints, which never change a result

    def named(self, name: str) -> Self:
        """Name the last operator, in reports and errors."""
        return self._some("hint", name=name)

    def on(self, *platforms: str) -> Self:
        """Pin the last operator to one of the platforms. On a loop it also pins the body."""
        if self._has_run:
            raise ValueError("map_batches has run already, to find its columns; to pin it, give it a pyarrow schema")
        return self._some("hint", platforms=platforms)

    def selectivity(self, low: float, high: float, confidence: float = 0.9) -> Self:
        """Hint that the last operator gives from low to high elements for each that it takes."""
        return self._some("hint", selectivity=[low, high], confidence=confidence)

    def cardinality(self, estimate: Callable[[list[int]], float], confidence: float = 0.9) -> Self:
        """Hint how many elements the last operator gives, from the number in each of its inputs."""
        return self._some("hint", estimate, confidence=confidence)

    def cost(self, per_element: float | datetime.timedelta) -> Self:
        """Hint how many seconds the last operator takes for each element."""
        return self._some("hint", seconds=_seconds(per_element))

    # Columns

    def to_table(self, schema: Schema = None) -> Table:
        """Return dicts, dataclasses, tuples or single values as rows.

        schema is a pyarrow schema, a dict of pyarrow types, or only the columns' names. Without
        types, this runs a job now, which caches the elements and finds the types from all of them.
        If there are none, the table has no columns.
        """
        return self._to_table_or_empty(schema)

    def _to_table_or_empty(self, schema: Schema, *, looks: bool = False) -> Table:
        if schema is None and isinstance(self, Table):
            return self
        from dalang_worker import tables

        try:
            return self._to_table(schema, looks=looks)
        except tables.NoElements as empty:
            import pyarrow

            cache: Data[T] = empty.cache
            return cache._typed("to_table", pyarrow.schema([]))

    def _to_table(self, schema: Schema = None, *, looks: bool = False) -> Table:
        """Do as to_table, but raise NoElements if there is nothing to take the columns from."""
        if schema is None and isinstance(self, Table):
            return self
        if schema is None and self._like:
            schema = self._like.schema
        if _has_types(schema):
            return self._typed("to_table", schema)
        from dalang_worker import tables

        self._need_outside_loops()
        names = [schema] if isinstance(schema, str) else list(schema or ())
        named = self.map(partial(tables.renamed, names)).named("to_table") if names else self
        source = named.map_partitions(tables.pack).named("to_table").cache()
        source._node.finds_types = True
        surveyed = source.map_partitions(tables.survey).named("to_table").into([])
        frames = self._session._frames(surveyed, preliminary=True, looks=looks and _looking.may_use_up(self._node))
        surveys = [element for _, kind, payload in frames for element in wire.elements(kind, payload)]
        try:
            table = source._typed("to_table", tables.unify([s for part in surveys for s in part.schemas], names))
        except tables.NoElements as error:
            error.cache = source
            raise
        # The optimizer counts the cache's elements, each of which holds many rows.
        rows_in_each = sum(part.rows for part in surveys) / max(sum(part.elements for part in surveys), 1)
        table._node = table._after("hint", selectivity=[rows_in_each, rows_in_each], confidence=1)
        table._node.fields["method"] = "to_table"
        return table

    def _typed(self, op: str, schema: Schema, *functions: Function) -> Table:
        import pyarrow

        from dalang_worker import tables

        known = tables.supported(pyarrow.schema(schema))
        table = Table(
            self._session, self._after(op, *functions, data=_plan.text_of(tables.encode(known.empty_table())))
        )
        if not any(field.metadata for field in known):  # an enum comes back as a dictionary
            table._schema = known
        return table

    def _need_outside_loops(self) -> None:
        if self._node.loops:
            raise ValueError("in a loop's body no job can find the columns; call to_table with a pyarrow schema")

    def where(self, condition: str, *values: object) -> Table:
        """Return the rows for which a SQL condition is true. values are those of $1, $2 and so on."""
        called = self._session._names_in(condition)
        rows = self.to_table()
        if rows._schema is not None and not rows._schema.names:
            return rows
        node = Node("where", [rows._node], sql=condition, values=_plan.value_of(values), **called)
        return Table(self._session, node, rows._columns())

    def with_sql(self, condition: str, *values: object) -> Self:
        """After filter, give your word that a SQL condition is the same test, so that a table's source can do it."""
        node, hints = self._node, []
        while node.op == "hint":
            hints.append(node.fields)
            node = node.inputs[0]
        if node.op != "filter":
            raise ValueError(f"with_sql must follow filter, and not {node.op}")
        if not isinstance(self, Table):
            return self
        node = Table(self._session, node.inputs[0]).where(condition, *values)._node
        for fields in reversed(hints):
            node = Node("hint", [node])
            node.fields = fields
        return type(self)(self._session, node, self._like)  # type: ignore[return-value]

    def select(self, *expressions: str) -> Table:
        """Return a column for each SQL expression, such as "name", "price * 2 AS double" or "*"."""
        called = self._session._names_in(*expressions)
        return Table(self._session, Node("select", [self.to_table()._node], columns=expressions, **called))

    def map_batches(self, f: Callable[[pyarrow.RecordBatch], Any], schema: Schema = None) -> Table:
        """Call f with batches of rows. It returns a RecordBatch, a Table or a DataFrame. schema is as for to_table."""
        rows = self.to_table()
        if _has_types(schema):
            return rows._typed("map_batches", schema, f)
        import pyarrow

        from dalang_worker import tables

        try:
            table = rows._then("map_batches", f)._to_table(schema)
        except tables.NoElements as empty:
            none = pyarrow.RecordBatch.from_pylist([], rows.schema)
            try:
                found = self._session.from_arrow(f(none)).schema
            except Exception as error:
                raise ValueError("there are no rows to find the columns from; give map_batches a schema") from error
            table = empty.cache.to_table(found)
        table._has_run = True
        return table

    # Looking, which uses up no source

    def show(self, n: int = _SHOWN_ROWS) -> None:
        """Run the job as far as its first n elements, and print them as a table."""
        print(self._draw(_count(n)).text())

    def _draw(self, n: int) -> _drawing.Drawing:
        # One more tells whether these are all.
        return _drawing.of_elements(_looking.first_elements(self, n + 1), n)

    def head(self, n: int = _SHOWN_ROWS) -> Data[T]:
        """Run the job as far as its first n elements, and return those. They print as a table."""
        elements = _looking.first_elements(self, _count(n))
        first = self._session.from_iterable(elements)
        first._drawn = _drawing.of_elements(elements, n)
        return first

    def describe(self) -> Table:
        """Run the job, and return a row for each column, with its counts, its range, its mean and its deviation.

        The count of distinct values is exact up to 2,048, and otherwise usually within 2%.
        """
        from dalang_worker import tables

        rows = self if self._columns() else self.map(tables.with_name).named("describe")
        return _at_hand(self._session, _looking.summary(rows._to_table_or_empty(None, looks=True)))

    # Actions

    def into(self, destination: list[T]) -> Output:
        """Return collect as an output for Session.run. The list's content is replaced if the job succeeds."""
        return Output(self._session, self._after("collect"), destination)

    def collect(self) -> list[T]:
        """Run the job and return the elements, which must fit in memory."""
        elements: list[T] = []
        self._session.run(self.into(elements))
        return elements

    def first(self) -> T:
        """Run the job as far as its first element, and return that. It moves no Kafka group."""
        for element in self.limit(1).collect():
            return element
        raise LookupError("there are no elements")

    def __iter__(self) -> Iterator[T]:
        """Run the job and yield the elements as they arrive. Leaving the loop stops the job."""
        with closing(self._stream()) as frames:
            for _, kind, payload in frames:
                yield from wire.elements(kind, payload)

    def _stream(self) -> Generator[tuple[int, bytes, bytes], None, None]:
        return self._session._frames(Output(self._session, self._after("collect", stream=True)))

    def to_batches(self) -> pyarrow.RecordBatchReader:
        """Start the job, and return a reader of its rows as they arrive. Dropping the reader stops the job."""
        from . import _streaming

        return _streaming.started(self.to_table())

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Let pyarrow, pandas, Polars, DuckDB and others read the rows. The job starts when they ask for the first."""
        from . import _streaming

        return _streaming.deferred(self.to_table()).__arrow_c_stream__(requested_schema)

    def to_ibis(self) -> Any:
        """Return the rows as an Ibis table. Session.from_ibis leads back, and all of it is one plan."""
        from . import _ibis

        return _ibis.backend_of(self._session)._from_data(self.to_table())

    def to_arrow(self) -> pyarrow.Table:
        """Run the job and return its rows."""
        import pyarrow

        from dalang_worker import tables

        try:
            frames = self._session._frames(self._to_table().into([]))
        except tables.NoElements as empty:
            empty.cache.collect()
            return pyarrow.table({})
        return pyarrow.concat_tables([tables.decode(payload) for _, _, payload in frames])

    def to_pandas(self) -> pandas.DataFrame:
        """Run the job and return its rows. A column of integers that has a NULL gets a nullable type, such as Int64."""
        from dalang_worker import tables

        return tables.to_pandas(self.to_arrow())

    def to(
        self, url: str | os.PathLike[str], format: str | None = None, mode: Mode = "create", **options: Any
    ) -> Output:
        """Return write as an output for Session.run."""
        change, naming = _plan.change(options), _named.naming(options)
        on_batch = options.pop("on_batch", None)
        if on_batch and "job" not in naming:
            raise ValueError("on_batch is for a write with incremental or follow")
        if "job" in naming and format not in ("text", "object") and not self._columns():
            raise ValueError(
                "a named job cannot find the types of Python's values from all of them, since more will come; "
                'give them, as in to_table({"id": pyarrow.int64()})'
            )
        fields = _plan.location(url, format, options)
        source = self if format in ("text", "object") else self._rows_for(fields["columns"])
        output = Output(self._session, source._after("write", mode=mode, **change, **naming, **fields))
        output._on_batch = on_batch
        return output

    def _rows_for(self, columns: Sequence[str] | None) -> Table:
        """Return the rows for a database's columns, which also name the values of plain tuples."""
        if not columns or self._columns():
            return self.to_table()
        from dalang_worker import tables

        try:
            return self.map(partial(tables.named, columns)).named("to_table")._to_table()
        except tables.NoElements:
            return self.to_table(columns)

    def write(
        self, url: str | os.PathLike[str], format: str | None = None, mode: Mode = "create", **options: Any
    ) -> None:
        """Run the job and write the elements, all or nothing.

        format is one such as csv or xlsx (by default, as the URL ends), text for strings, object for any elements,
        table with a name such as "shop.orders" and perhaps columns, or iceberg with one such as "lake.db.events".
        A URL that ends in / is a folder of parts, and one that starts with kafka:// a topic.

        These options change a part of a table: key and latest_by, each a column or a list, for the mode upsert;
        where, a SQL condition or a tuple of one and its values, for overwrite; and new_columns.

        With incremental="name", an append or an upsert reads only what is new since the last run of that name. With
        follow="name" it goes on doing so, by batch_rows and every (in seconds) if those are given, until it is
        interrupted. on_batch is called with the Position after each batch, and what it raises ends the job.
        """
        self._session.run(self.to(url, format, mode, **options))

    def write_text(self, url: str | os.PathLike[str], format: Callable[[T], str] = str) -> None:
        """Run the job and overwrite a file, or a folder, with a line for each element."""
        (self._then("to_text") if format is str else self.map(format)).write(url, "text", "overwrite")

    def explain(self) -> Report:
        """Return the plan that collect would use."""
        return self._session.explain(self.into([]))


class Table(Data[Row]):
    """Rows with typed columns, which SQL and the optimizer can see into."""

    __module__ = "dalang"
    _schema: pyarrow.Schema | None = None

    @property
    def schema(self) -> pyarrow.Schema:
        """The columns' names and types. Planning finds them, and nothing runs."""
        if self._like:
            return self._like.schema
        if self._schema is None:
            from dalang_worker import tables

            self._need_outside_loops()
            job, _ = self._session._submit([self.into([])], explain=True, looks=True)
            ((_, _, empty),) = self._session._results(job)
            self._schema = tables.decode(empty).schema
        return self._schema

    @property
    def columns(self) -> list[str]:
        """The names of the columns. Planning finds them, and nothing runs."""
        return list(self.schema.names)

    def _draw(self, n: int) -> _drawing.Drawing:
        return _drawing.of_rows(_looking.first_rows(self, n + 1), n)

    def head(self, n: int = _SHOWN_ROWS) -> Table:
        """Run the job as far as its first n rows, and return those. They print as a table."""
        return _at_hand(self._session, _looking.first_rows(self, _count(n)))
