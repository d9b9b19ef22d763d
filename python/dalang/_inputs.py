"""Tables that stay in this program. A job asks for them piece by piece, and only for the columns that it needs."""

from __future__ import annotations

import json
import sys
import tempfile
import threading
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from dalang_worker import cells, tables

from . import _plan
from ._engine import JobError
from ._plan import Node

# A smaller table travels within the plan.
_INLINE_BYTES = 1 << 20
_PIECE_BYTES = 4 << 20
# What is kept of a stream goes to a temporary file beyond this.
_KEPT_IN_MEMORY = 16 << 20


def _size(rows: pa.Table | pa.RecordBatch) -> int:
    try:
        return int(rows.nbytes)
    except pa.ArrowException:  # it does not know all types
        return int(rows.get_total_buffer_size())


def _rows_in_a_piece(rows: pa.Table | pa.RecordBatch) -> int:
    return max(1, int(rows.num_rows) * _PIECE_BYTES // max(_size(rows), 1))


def _small(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        step = _rows_in_a_piece(batch)
        yield from (batch.slice(start, step) for start in range(0, batch.num_rows, step))


class Input:
    """A table whose rows the engine asks for."""

    # Both are 0 where they are not known.
    pieces = rows = 0

    def __init__(self, sample: pa.Table) -> None:
        self.schema = tables.schema_of(sample)

    def piece(self, number: int) -> pa.Table | None:
        raise NotImplementedError


class Held(Input):
    """A table in memory, whose pieces are slices of it."""

    def __init__(self, table: pa.Table, owner: object = None) -> None:
        super().__init__(table)
        self._table, self._owner = table, owner
        self.rows = table.num_rows
        self._step = _rows_in_a_piece(table)
        self.pieces = -(-self.rows // self._step)

    def piece(self, number: int) -> pa.Table:
        return self._table.slice(number * self._step, self._step)


class _Pieces:
    """A stream cut into pieces, which double in size so that a limit reads little. It may keep them, to replay them."""

    def __init__(self, batches: Iterable[pa.RecordBatch], *, keeps: bool) -> None:
        self._batches = _small(batches)
        self._keeps = keeps
        self._lock = threading.Lock()
        self._file = tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY)  # noqa: SIM115 - it lasts as long as this does
        weakref.finalize(self, self._file.close)
        # The start and the size of each piece in the file, by its number.
        self._kept: dict[int, tuple[int, int]] = {}
        self.count = self.rows = self._bytes = 0
        self._failure = ""

    def get(self, number: int) -> pa.Table | None:
        """Return the next piece or one that was kept, or None after the last."""
        with self._lock:
            if number not in self._kept:
                return self._next()
            start, size = self._kept[number]
            self._file.seek(start)
            return tables.decode(self._file.read(size))

    def finish(self) -> None:
        """Read the rest now, and keep it."""
        with self._lock:
            self._keeps = True
            while self._next() is not None:
                pass

    def _next(self) -> pa.Table | None:
        # After an error a stream says that it has ended, and a later job would take a part for the whole.
        if self._failure:
            raise JobError(f"the stream cannot be read on, since an earlier job was stopped in it by {self._failure}")
        try:
            piece = self._gather()
            if piece is not None and self._keeps:
                start = self._file.seek(0, 2)
                self._kept[self.count] = start, self._file.write(tables.encode(piece))
        except BaseException as error:
            self._failure = f"{error!r:.200}"
            raise
        if piece is not None:
            self.count += 1
            self.rows += piece.num_rows
        return piece

    def _gather(self) -> pa.Table | None:
        wanted, size = min(self._bytes, _PIECE_BYTES), 0
        batches = []
        for batch in self._batches:
            batches.append(batch)
            size += _size(batch)
            if size >= wanted:
                break
        self._bytes += size
        return pa.Table.from_batches(batches) if batches else None


class Stream(Input):
    """A stream that can be read only once. What a job has read of it is kept, so every job sees the same rows."""

    def __init__(self, reader: pa.RecordBatchReader, sample: pa.Table | None = None) -> None:
        self._pieces = _Pieces(reader, keeps=True)
        # The labels of an enum come with the rows.
        if any(pa.types.is_dictionary(t) and t.ordered for t in reader.schema.types):
            sample = self._pieces.get(0)
        super().__init__(pa.Table.from_batches([], reader.schema) if sample is None else sample)

    def piece(self, number: int) -> pa.Table | None:
        return self._pieces.get(number)

    def finish(self) -> None:
        """Read all of it now, after which its size is known."""
        self._pieces.finish()
        self.pieces, self.rows = self._pieces.count, self._pieces.rows


class Query(Input):
    """Another library's lazy table. Each reading runs it anew, for some of its columns."""

    def __init__(
        self, sample: pa.Table, run: Callable[[list[str]], Iterable[pa.RecordBatch]], *, runs_alone: bool = False
    ) -> None:
        super().__init__(sample)
        self.run = run
        # A connection of DuckDB has one open result at a time.
        self.runs_alone = runs_alone


def _is(frame: object, module: str, name: str) -> bool:
    return isinstance(frame, getattr(sys.modules.get(module), name, ()))


def _major_version(module: str) -> int:
    return int(sys.modules[module].__version__.partition(".")[0])


def _sample_of_duckdb(relation: Any) -> pa.Table:
    """Return its columns without rows. DuckDB's stream does not say that the labels of an enum have an order."""
    sample = pa.table(relation.limit(0))
    for i, t in enumerate(relation.types):
        if t.id == "enum":
            labels = pa.array(dict(t.children)["values"], pa.string())
            empty = pa.DictionaryArray.from_arrays(pa.array([], pa.int32()), labels, ordered=True)
            sample = sample.set_column(i, sample.column_names[i], empty)
    return sample


def _of_duckdb(relation: Any) -> Input:
    sample = _sample_of_duckdb(relation)
    # Before version 2, another query on the connection ends an open result as if it were whole, and a query that reads
    # its own connection through us waits forever. So such a relation is read at once.
    if _major_version("duckdb") < 2:
        stream = Stream(pa.RecordBatchReader.from_stream(relation), sample)
        stream.finish()
        return stream

    def run(names: list[str]) -> Iterable[pa.RecordBatch]:
        picked = relation.project(", ".join(map(_plan.quoted, names)))
        batches: Iterable[pa.RecordBatch] = pa.RecordBatchReader.from_stream(picked)
        return batches

    return Query(sample, run, runs_alone=True)


def _of_polars(lazy: Any) -> Query:
    def run(names: list[str]) -> Iterator[pa.RecordBatch]:
        # A name could be taken for a pattern.
        positions = [*map(lazy.collect_schema().names().index, names)]
        for frame in lazy.select(sys.modules["polars"].nth(positions)).collect_batches():
            yield from pa.table(frame).to_batches()

    return Query(pa.table(lazy.clear(1).collect()), run)


def _input_of(frame: Any) -> Input | pa.Table:
    if _is(frame, "duckdb", "DuckDBPyRelation"):
        return _of_duckdb(frame)
    if _is(frame, "polars", "LazyFrame"):
        return _of_polars(frame)
    if _is(frame, "pyarrow.dataset", "Dataset"):
        return Query(pa.Table.from_batches([], frame.schema), lambda names: frame.to_batches(columns=names))
    if isinstance(frame, pa.RecordBatchReader):
        return Stream(frame)
    if _is(frame, "pandas", "DataFrame"):
        # Arrow shares the frame's memory. While a copy lives, pandas 3 writes a change elsewhere.
        frame = frame.copy(deep=_major_version("pandas") < 3)
    table = tables.as_table(frame)
    if table is None and hasattr(frame, "__arrow_c_stream__") and not _is(frame, "polars", "DataFrame"):
        return Stream(pa.RecordBatchReader.from_stream(frame))
    table = pa.table(frame) if table is None else table
    is_small = _size(table) <= _INLINE_BYTES or not table.num_rows
    return table if is_small else Held(table, frame)


def node_of(frame: Any) -> Node:
    """Return the source of a table, a frame or a stream."""
    found = frame if isinstance(frame, Input) else _input_of(frame)
    if not isinstance(found, Input):
        return Node("from_arrow", data=_plan.text_of(tables.encode(tables.convert(found))))
    schema = _plan.text_of(tables.encode(found.schema.empty_table()))
    node = Node("from_client", name=uuid.uuid4().hex, data=schema, n=found.pieces, rows=found.rows)
    node.input = found
    return node


class Supply:
    """Answers the requests of one job."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._inputs = {node.fields["name"]: node.input for node in nodes if node.input}
        self._readings: dict[str, _Pieces] = {}
        self._running_alone: _Pieces | None = None

    def answer(self, request: bytes) -> bytes:
        """Return a piece as an Arrow stream, or nothing if there is none."""
        asked = json.loads(request)
        source = self._inputs[asked["name"]]
        fields = [source.schema.field(position) for position in asked["columns"]]
        if isinstance(source, Query):
            piece = self._reading(asked["reading"], source, fields).get(asked["piece"])
        else:
            piece = source.piece(asked["piece"])
        if piece is None:
            return b""
        if not fields:
            return tables.encode(piece.select([]))
        columns = [cells.column(field.name, piece[field.name], field.type) for field in fields]
        return tables.encode(pa.table(columns, schema=pa.schema(fields)))

    def _reading(self, name: str, query: Query, fields: Sequence[pa.Field]) -> _Pieces:
        if name in self._readings:
            return self._readings[name]
        if query.runs_alone and self._running_alone:
            self._running_alone.finish()
        columns = list(dict.fromkeys(field.name for field in fields)) or query.schema.names[:1]
        reading = self._readings[name] = _Pieces(query.run(columns), keeps=False)
        if query.runs_alone:
            self._running_alone = reading
        return reading

    def close(self) -> None:
        """End the queries that the job has left unfinished."""
        self._readings.clear()
        self._running_alone = None
