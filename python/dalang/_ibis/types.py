"""Between Ibis's types and dalang's, and a job's results in the types that Ibis has promised."""

from __future__ import annotations

import uuid
from typing import Any

import ibis
import ibis.expr.datatypes as dt
import pyarrow as pa
import pyarrow.compute as pc
from ibis.common.exceptions import UnsupportedBackendType
from ibis.formats.pyarrow import PyArrowType

from dalang_worker import values

from .._plan import quoted

_PLAIN = {
    dt.Boolean: "boolean",
    dt.Int8: "smallint",
    dt.Int16: "smallint",
    dt.Int32: "integer",
    dt.Int64: "bigint",
    dt.UInt8: "smallint",
    dt.UInt16: "integer",
    dt.UInt32: "bigint",
    dt.UInt64: "bigint",
    dt.Float16: "real",
    dt.Float32: "real",
    dt.Float64: "double precision",
    dt.String: "text",
    dt.Binary: "bytea",
    dt.Date: "date",
    dt.Time: "time",
    dt.Interval: "interval",
    dt.UUID: "uuid",
    # Ibis has no operation on these that text lacks.
    dt.INET: "text",
    dt.MACADDR: "text",
}
_MOST_DIGITS, _MICROSECONDS = 38, 6
_NANOSECONDS_IN_A_DAY = 86_400 * 10**9
_LARGEST_EXACT_FLOAT = 2**53


def sql_of(t: Any) -> str:
    """Return the narrowest type of SQL that holds a type of Ibis."""
    if type(t) in _PLAIN:
        return _PLAIN[type(t)]
    if t.is_decimal() and t.precision is None:
        return "decimal"
    if t.is_decimal() and t.precision <= _MOST_DIGITS:
        return f"decimal({t.precision}, {t.scale or 0})"
    if t.is_timestamp():
        return ("timestamptz" if t.timezone else "timestamp") + ("_ns" if (t.scale or 0) > _MICROSECONDS else "")
    if t.is_json():
        return "jsonb" if t.binary else "json"
    if t.is_array():
        return f"{sql_of(t.value_type)}[]"
    if t.is_map() and t.key_type.is_string():
        return f"map(text, {sql_of(t.value_type)})"
    if t.is_struct():
        return f"struct({', '.join(f'{quoted(name)} {sql_of(field)}' for name, field in t.items())})"
    if t.is_null():
        return "text"
    raise UnsupportedBackendType(f"dalang has no type for {t}" + ("; the keys of a map are text" if t.is_map() else ""))


def check(schema: Any) -> None:
    """Refuse a column that the engine would change, as it would a map's keys to text."""
    for t in schema.types:
        sql_of(t)


def has(t: Any, *kinds: type) -> bool:
    """Tell whether a type, or one within it, is of some kinds."""
    if t.is_struct():
        return isinstance(t, kinds) or any(has(field, *kinds) for field in t.types)
    return isinstance(t, kinds) or (t.is_array() or t.is_map()) and has(t.value_type, *kinds)


def _ibis_type(t: pa.DataType) -> Any:
    if isinstance(t, pa.UuidType):
        return dt.uuid
    if isinstance(t, pa.JsonType):
        return dt.json
    if pa.types.is_interval(t):
        return dt.Interval("us")
    if pa.types.is_map(t):
        return dt.Map(dt.string, _ibis_type(t.item_type))
    if pa.types.is_list(t):
        return dt.Array(_ibis_type(t.value_type))
    if pa.types.is_struct(t):
        return dt.Struct({field.name: _ibis_type(field.type) for field in t})
    return PyArrowType.to_ibis(t)


def schema_of(schema: pa.Schema) -> Any:
    return ibis.Schema.from_tuples([(field.name, _ibis_type(field.type)) for field in schema])


def conformed(array: pa.Array, to: pa.DataType) -> pa.Array:
    """Return an array in the type that Ibis has for it. Only a decimal is rounded; what does not fit is an error."""
    t = array.type
    if t == to:
        return array
    if pa.types.is_null(t) or pa.types.is_null(to):
        return pa.nulls(len(array), to)
    if isinstance(t, pa.UuidType):
        return pa.array([value and str(uuid.UUID(bytes=value)) for value in array.storage.to_pylist()], to)
    if isinstance(t, pa.JsonType):
        return array.storage.cast(to)
    if pa.types.is_interval(t) and pa.types.is_duration(to):
        return pa.array([*map(_nanoseconds, array.to_pylist())], pa.duration("ns")).cast(to)
    if pa.types.is_duration(t) and pa.types.is_interval(to):
        counts = array.cast(pa.duration("ns")).cast(pa.int64()).to_pylist()
        return pa.array([None if n is None else (0, *divmod(n, _NANOSECONDS_IN_A_DAY)) for n in counts], to)
    if pa.types.is_decimal(t) and pa.types.is_decimal(to) and to.scale < t.scale:
        roomy = array.cast(pa.decimal256(t.precision + 1, t.scale))
        return pc.round(roomy, to.scale, "half_towards_infinity").cast(to)
    if pa.types.is_decimal(t) and pa.types.is_floating(to):
        return array.cast(pa.string()).cast(to)  # the direct cast may miss the nearest float
    if pa.types.is_nested(t):
        return _conformed_nested(array, to)
    return array.cast(to, safe=not pa.types.is_floating(to))


def _conformed_nested(array: pa.Array, to: pa.DataType) -> pa.Array:
    nulls = array.is_null()
    if pa.types.is_struct(array.type):
        fields = [conformed(part, field.type) for part, field in zip(array.flatten(), to)]
        return pa.StructArray.from_arrays(fields, fields=list(to), mask=nulls)
    offsets = pa.array(array.offsets.to_numpy())  # pyarrow refuses a slice of them beside a mask
    if pa.types.is_map(array.type):
        return pa.MapArray.from_arrays(offsets, array.keys, conformed(array.items, to.item_type), mask=nulls).cast(to)
    return pa.ListArray.from_arrays(offsets, conformed(array.values, to.value_type), mask=nulls).cast(to)


def _nanoseconds(interval: Any) -> int | None:
    if interval is None:
        return None
    if interval.months:
        raise ValueError(f"an interval of {interval.months} months has no fixed length, which its type in Ibis has")
    return int(interval.days * _NANOSECONDS_IN_A_DAY + interval.nanoseconds)


def to_pandas(rows: pa.Table, schema: Any) -> Any:
    """Return the frame that Ibis then gives its own types."""
    import pandas as pd

    return pd.DataFrame({name: _series(column, t) for (name, t), column in zip(schema.items(), rows.columns)})


def _series(column: pa.ChunkedArray, t: Any) -> Any:
    import pandas as pd

    if t.is_decimal() or t.is_nested() or t.is_json() or t.is_uuid():
        return pd.Series(values.of(column), dtype=object)
    if t.is_interval() and t.unit.short in ("Y", "Q", "M") and pa.types.is_interval(column.type):
        return column.to_pandas()
    to = pa.duration("ns") if t.is_interval() and pa.types.is_interval(column.type) else PyArrowType.from_ibis(t)
    if t.is_interval() and pa.types.is_duration(column.type) or t.is_timestamp() and column.type == pa.timestamp("ns"):
        to = column.type
    column = pa.chunked_array([conformed(chunk, to) for chunk in column.chunks], to)
    if t.is_integer() and 0 < column.null_count < len(column):
        # Ibis has such a column as floats, unless that would change a value.
        extremes = pc.min_max(column).as_py().values()
        if max(map(abs, extremes)) > _LARGEST_EXACT_FLOAT:
            return pd.Series(column.to_pylist(), dtype=object)
    return column.to_pandas()
