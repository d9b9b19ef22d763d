"""Between Python's elements and Arrow's columns."""

from __future__ import annotations

import datetime
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count
from typing import Any, NamedTuple

import pyarrow as pa

from . import cells, values
from .row import Row, class_of
from .runs import Run

# The engine needs the labels of an enum in a schema, where Arrow has none. So its field lists them under this key.
_LABELS = b"dalang.labels"
_ROWS_AT_ONCE = 512


def decode(payload: bytes) -> pa.Table:
    return pa.ipc.open_stream(payload).read_all()


def encode(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table, max_chunksize=1 << 16)
    return bytes(sink.getvalue().to_pybytes())


def rows(table: pa.Table | pa.RecordBatch) -> Iterable[Row]:
    """Convert a few rows at a time, so that their objects are gone before the garbage collector would visit them."""
    runs = (table.slice(start, _ROWS_AT_ONCE) for start in range(0, table.num_rows, _ROWS_AT_ONCE))
    tuples = chain.from_iterable(zip(*map(values.of, run.columns)) for run in runs)
    return map(class_of(tuple(table.column_names)), tuples)


def to_pandas(table: pa.Table) -> Any:
    """Return a data frame in which no integer has become a float, as pyarrow's do when they stand beside a NULL."""
    import pandas as pd

    masked = {i: c for i, c in enumerate(table.columns) if pa.types.is_integer(c.type) and c.null_count}
    for i, column in masked.items():
        table = table.set_column(i, table.field(i).name, column.fill_null(0))
    own = {i: series for i, column in enumerate(table.columns) if (series := _own_series(column)) is not None}
    for i in own:
        table = table.set_column(i, table.field(i).name, pa.nulls(table.num_rows))
    frame = table.to_pandas(integer_object_nulls=True)
    for i, series in own.items():
        frame.isetitem(i, series)
    for i, column in masked.items():
        integers = table.column(i).to_numpy().copy()
        frame.isetitem(i, pd.arrays.IntegerArray(integers, column.is_null().to_numpy().copy()))
    return frame


def _own_series(column: pa.ChunkedArray) -> Any:
    """Return a column that pyarrow would refuse, or give as bytes or DateOffsets. For any other, return None."""
    import pandas as pd

    t = column.type
    if isinstance(t, pa.JsonType):
        return column.cast(t.storage_type).to_pandas()
    if not (isinstance(t, pa.UuidType) or pa.types.is_interval(t) or _has_infinite_date(column)):
        return None
    found = values.of(column)
    if pa.types.is_interval(t) and {*map(type, found)} <= {datetime.timedelta, type(None)}:
        return pa.array(found, pa.duration("us")).to_pandas()
    return pd.Series(found, dtype=object)


def _has_infinite_date(column: pa.ChunkedArray) -> bool:
    if not values.has(column.type, pa.types.is_date32):
        return False
    if pa.types.is_struct(column.type):
        return any(map(_has_infinite_date, column.flatten()))
    if pa.types.is_nested(column.type):
        return any(_has_infinite_date(pa.chunked_array([chunk.values])) for chunk in column.chunks)
    return bool((abs(column.cast(pa.int32()).fill_null(0).to_numpy()) == values.INFINITE_DAYS).any())


def supported(schema: pa.Schema) -> pa.Schema:
    """Return the schema with the nearest types that the engine has. An enum is text whose field has its labels."""
    return pa.schema([_labelled(f.name, _supported(f.type, f.name), _labels_of(f)) for f in schema])


def _labels_of(field: pa.Field) -> bytes | None:
    return field.metadata.get(_LABELS) if field.metadata else None


def _labelled(name: str, t: pa.DataType, labels: bytes | None) -> pa.Field:
    return pa.field(name, t, metadata={_LABELS: labels} if labels and t == pa.string() else None)


def _field_of(name: str, column: pa.Array | pa.ChunkedArray) -> pa.Field:
    """Return the field for a column. An ordered dictionary is an enum if all its chunks have the same labels."""
    t, labels = _supported(column.type, name), None
    if pa.types.is_dictionary(column.type) and column.type.ordered and t == pa.string():
        chunks = getattr(column, "chunks", [column])
        if chunks and all(chunk.dictionary.equals(chunks[0].dictionary) for chunk in chunks):
            labels = json.dumps([x for x in chunks[0].dictionary.to_pylist() if x is not None]).encode()
    return _labelled(name, t, labels)


def _supported(t: pa.DataType, column: str) -> pa.DataType:
    types = pa.types
    if types.is_dictionary(t):
        return _supported(t.value_type, column)
    if types.is_string(t) or types.is_large_string(t) or types.is_string_view(t):
        return pa.string()
    if types.is_binary(t) or types.is_large_binary(t) or types.is_binary_view(t) or types.is_fixed_size_binary(t):
        return pa.binary()
    if types.is_timestamp(t):
        return pa.timestamp("ns" if t.unit == "ns" else "us", t.tz and "UTC")
    if types.is_time(t):
        return pa.time64("ns" if t.unit == "ns" else "us")
    if types.is_duration(t) or types.is_interval(t) or isinstance(t, pa.UuidType):
        return t
    if isinstance(t, pa.JsonType):
        return pa.json_()
    if types.is_decimal(t) and 0 <= t.scale <= t.precision <= 38:
        return pa.decimal128(t.precision, t.scale)
    if types.is_map(t):
        return pa.map_(pa.string(), _supported(t.item_type, column))
    if types.is_list(t) or types.is_large_list(t) or types.is_fixed_size_list(t):
        return pa.list_(_supported(t.value_type, column))
    if types.is_struct(t):
        return pa.struct([(field.name, _supported(field.type, column)) for field in t])
    if types.is_null(t) or types.is_boolean(t) or types.is_integer(t) or types.is_floating(t) or types.is_date(t):
        return {pa.uint64(): pa.int64(), pa.float16(): pa.float32(), pa.date64(): pa.date32()}.get(t, t)
    raise TypeError(f"column {column!r} has the type {t}, which a table cannot hold; convert it to a number or to text")


def as_table(element: Any) -> pa.Table | None:
    """Return a batch, a table or a data frame as a table, and None for what is one row."""
    if isinstance(element, pa.RecordBatch):
        return pa.Table.from_batches([element])
    if (pandas := sys.modules.get("pandas")) and isinstance(element, pandas.DataFrame):
        return _from_pandas(element)
    return element if isinstance(element, pa.Table) else None


def _from_pandas(frame: Any) -> pa.Table:
    own = {}
    for i, dtype in enumerate(frame.dtypes):
        if dtype.name == "object" and not cells.SPECIAL.isdisjoint(map(type, frame.iloc[:, i].tolist())):
            own[i] = cells.column(str(frame.columns[i]), cells.plain(frame.iloc[:, i].tolist()))
    frame = frame.copy(deep=False)
    for i in own:
        frame.isetitem(i, None)
    # An index with a name holds data. One without only numbers the rows.
    table = pa.Table.from_pandas(frame, preserve_index=any(name is not None for name in frame.index.names))
    for i, column in own.items():
        table = table.set_column(i, table.field(i).name, column)
    return table


def _named_values(element: Any, names: Sequence[str] | None) -> dict[str, Any]:
    if isinstance(parts := cells.plain(element), dict):
        return parts
    parts = parts if isinstance(parts, list) else [parts]
    if names is None:
        raise TypeError(
            f"{element!r:.80} has no names for its columns; give them, as in to_table(['word', 'count']), "
            "or for lines use write_text"
        )
    if len(parts) != len(names):
        raise ValueError(f"{element!r:.80} has {len(parts)} values, but the columns are {', '.join(names)}")
    return dict(zip(names, parts))


def named(names: Sequence[str], element: Any) -> Any:
    """Give a row the names by position, unless it has its own."""
    return element if as_table(element) is not None else _named_values(element, names)


def with_name(element: Any) -> Any:
    """Make a row of a single value, such as a number or a line."""
    return {"element": element} if type(element) in cells.ATOMS else element


def renamed(names: Sequence[str], element: Any) -> Any:
    """Give a row or a batch the names by position, unless it has only those already."""
    if (table := as_table(element)) is not None:
        return table if {*table.column_names} <= {*names} else table.rename_columns(names)
    if (own := getattr(element, "_fields", None)) and not {*own} <= {*names}:
        element = tuple(element)
    row = _named_values(element, names)
    _check_known(row, names)
    return {name: row.get(name) for name in names}


def _check_known(columns: Iterable[str], names: Sequence[str]) -> None:
    if unknown := [name for name in columns if name not in names]:
        raise ValueError(f"an element has the column {unknown[0]!r}, which is not among {', '.join(names)}")


def _pieces(elements: Iterable[Any], names: Sequence[str] | None) -> Iterator[Run | pa.Table]:
    """Yield the elements that are tables, and runs of the others."""
    waiting: list[dict[str, Any]] = []

    def flush() -> Iterator[Run]:
        if waiting:
            yield Run.of(waiting)
            waiting.clear()

    size = 16
    for element in elements:
        if type(element) is Run:
            yield from flush()
            yield element
            continue
        table = None if type(element) is dict else as_table(element)
        if table is not None:
            yield from flush()
            _check_distinct(table.column_names)
            yield table
            continue
        waiting.append(_named_values(element, names))
        if len(waiting) == size:
            size = min(2 * size, 2048)
            yield from flush()
    yield from flush()


def pack(elements: Iterable[Any]) -> Iterator[Any]:
    """Yield the elements in the form that is cheapest to cache until their schema is known."""
    for piece in _pieces(elements, None):
        yield from piece.packed() if isinstance(piece, Run) else [piece]


class Survey(NamedTuple):
    """What some packed elements are like."""

    # The different ones that runs of them have.
    schemas: list[pa.Schema]
    elements: int
    rows: int


def survey(elements: Iterable[Any]) -> list[Survey]:
    found, rows, taken = {}, 0, count()
    for piece in _pieces((element for element, _ in zip(elements, taken)), None):
        schema = pa.schema([_field_of(name, cells.column(name, piece[name])) for name in piece.column_names])
        found[schema, tuple(map(_labels_of, schema))] = schema
        rows += piece.num_rows
    return [Survey(list(found.values()), next(taken), rows)]


class NoElements(ValueError):
    """There is nothing to take the columns from."""

    # The client's empty cache. Only a job that reads it moves on the group of a topic before it.
    cache: Any


def unify(found: Sequence[pa.Schema], names: Sequence[str] | None) -> pa.Schema:
    """Return the schema that holds the values of all the others."""
    if not found and not names:
        raise NoElements("there are no elements to take the columns from; call to_table with a schema or with names")
    if not found:
        return pa.schema(dict.fromkeys(names or (), pa.null()))
    fields: dict[str, list[pa.Field]] = {}
    for schema in found:
        for field in schema:
            fields.setdefault(field.name, []).append(field)
    try:
        return pa.schema([*map(_common_field, fields.values())])
    except pa.ArrowException as error:
        raise ValueError(f"the elements do not agree on a column's type: {error}") from None


def _common_field(fields: list[pa.Field]) -> pa.Field:
    fields = [field for field in fields if field.type != pa.null()] or fields
    if any(pa.types.is_interval(field.type) for field in fields):
        fields = [field for field in fields if not pa.types.is_duration(field.type)]
    common = pa.unify_schemas([pa.schema([field]) for field in fields], promote_options="permissive").field(0)
    labels = {*map(_labels_of, fields)}
    return _labelled(common.name, common.type, labels.pop() if len(labels) == 1 else None)


def schema_of(table: pa.Table) -> pa.Schema:
    """Return the schema that the engine gives a table."""
    if not table.num_columns:
        raise ValueError("a table needs a column")
    _check_distinct(table.column_names)
    return pa.schema([*map(_field_of, table.column_names, table.columns)])


def _check_distinct(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        raise ValueError(f"two of the columns {', '.join(names)} have one name")


def convert(table: pa.Table) -> pa.Table:
    """Return the table in types that the engine has. No value is rounded or cut."""
    return next(conform([table], schema_of(table)))


def conform(elements: Iterable[Any], schema: pa.Schema) -> Iterator[pa.Table]:
    """Yield the elements as tables of the schema. A column that an element lacks is NULL."""
    for piece in _pieces(elements, schema.names):
        _check_known(piece.column_names, schema.names)
        given = {*piece.column_names}
        arrays = [_column_of(piece, f) if f.name in given else _nulls(f, piece.num_rows) for f in schema]
        yield pa.table(arrays, schema=schema)


def _column_of(piece: Run | pa.Table, field: pa.Field) -> pa.Array:
    given = piece.values_for(field) if isinstance(piece, Run) else piece[field.name]
    return cells.column(field.name, given, field.type)


def _nulls(field: pa.Field, rows: int) -> pa.Array:
    return cells.column(field.name, pa.nulls(rows), field.type)
