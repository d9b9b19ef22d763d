"""The arguments and the results of a function that SQL calls."""

from __future__ import annotations

import base64
from collections.abc import Iterable
from itertools import repeat
from typing import Any

import pyarrow as pa

from . import cells, tables


def _arguments(table: pa.Table) -> pa.Table:
    """A call without arguments gets a column that only counts its rows."""
    return table.select([name for name in table.column_names if name != "rows"])


def rows_of(table: pa.Table) -> Iterable[tuple[Any, ...]]:
    arguments = _arguments(table)
    return map(tuple, tables.rows(arguments)) if arguments.num_columns else repeat((), table.num_rows)


def arrays_of(table: pa.Table) -> list[pa.Array]:
    return [column.combine_chunks() for column in _arguments(table).columns]


def describe(arguments: tuple[Any, ...]) -> str:
    return "(" + ", ".join(f"{argument!r:.100}" for argument in arguments) + ")"


def _table_of(values: Any, schema: str) -> pa.Table:
    wanted = tables.decode(base64.b64decode(schema)).schema
    return pa.table([cells.column("result", values, wanted.field(0).type)], schema=wanted)


def table_of_values(values: list[Any], schema: str) -> pa.Table:
    are_plain = cells.ATOMS.issuperset(map(type, values))
    return _table_of(values if are_plain else [*map(cells.plain, values)], schema)


def table_of_array(given: Any, rows: int, schema: str) -> pa.Table:
    """Take an array of Arrow, NumPy or pandas, or a list."""
    if isinstance(given, (str, bytes, dict)) or not hasattr(given, "__len__"):
        raise TypeError(f"it returned a {type(given).__name__}, and no array")
    if len(given) != rows:
        raise ValueError(f"it returned {len(given)} values for {rows} rows")
    if isinstance(given, (list, tuple)):
        return table_of_values(list(given), schema)
    return _table_of(given if isinstance(given, (pa.Array, pa.ChunkedArray)) else pa.array(given), schema)
