"""Jobs that only look: at the first elements, or at a summary of each column. They use up no source."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from dalang_worker import wire

from . import _plan
from ._plan import Node

if TYPE_CHECKING:
    import pyarrow

    from ._data import Data, Table

# These give one element for each that they take, so a limit may go before them and spare their functions the rest.
_ONE_FOR_ONE = ("map", "hint")


def _limited(node: Node, n: int) -> Node:
    above = []
    while node.op in _ONE_FOR_ONE:
        above.append(node)
        node = node.inputs[0]
    while above and above[-1].op == "hint":  # these belong to the operator before the maps
        node = above.pop()
    node = Node("limit", [node], n=n)
    for later in reversed(above):
        node = later.copy([node])
    return node


def may_use_up(node: Node) -> bool:
    """Tell whether it may read a pipe. A cache takes all its input, so a look through one loses nothing."""
    waiting, seen = [node], set()
    while waiting:
        node = waiting.pop()
        if node.op == "cache" or node.serial in seen:
            continue
        if node.op == "read" or "sql" in node.fields and _may_name_files(node):
            return True
        seen.add(node.serial)
        waiting += node.reads()
    return False


def _may_name_files(node: Node) -> bool:
    sql = node.fields["sql"]
    if node.op == "where" and not re.search(r"\b(from|table)\b", sql, re.IGNORECASE):
        return False
    return "'" in sql or "$" in sql or "storedViews" in node.fields


def _frames(data: Data[Any], n: int) -> list[tuple[bytes, bytes]]:
    first = type(data)(data._session, _limited(data._node, n))
    frames = data._session._frames(first.into([]), looks=may_use_up(data._node))
    return [(kind, payload) for _, kind, payload in frames]


def first_elements(data: Data[Any], n: int) -> list[Any]:
    return [element for frame in _frames(data, n) for element in wire.elements(*frame)]


def first_rows(table: Table, n: int) -> pyarrow.Table:
    import pyarrow

    from dalang_worker import tables

    return pyarrow.concat_tables([tables.decode(payload) for _, payload in _frames(table, n)])


def _figures(column: str, t: pyarrow.DataType) -> list[str]:
    import pyarrow

    types = pyarrow.types
    is_number = types.is_integer(t) or types.is_floating(t) or types.is_decimal(t)
    number = f"{column}::double precision"
    return [
        f"count({column})",
        f"count(*) - count({column})",
        f"approx_count_distinct({column})",
        f"min({column})::text",
        f"max({column})::text",
        f"avg({number})" if is_number else "NULL",
        f"stddev_samp({number})" if is_number else "NULL",
    ]


def summary(table: Table) -> pyarrow.Table:
    """Return a row for each column, from one pass over the table."""
    import pyarrow

    text, count, number = pyarrow.string(), pyarrow.int64(), pyarrow.float64()
    figures = {"count": count, "nulls": count, "distinct": count, "min": text, "max": text, "mean": number}
    figures["stddev"] = number
    schema = table.schema
    values: list[Any] = []
    if schema.names:
        # Two columns may have one name, so the query names them by their positions.
        columns = [_plan.quoted(f"column {i + 1}") for i in range(len(schema))]
        items = [item for column, t in zip(columns, schema.types) for item in _figures(column, t)]
        query = f"SELECT {', '.join(items)} FROM described t({', '.join(columns)})"
        values = list(first_elements(table._session.sql(query, described=table), 1)[0])
    found = {name: pyarrow.array(values[i :: len(figures)], t) for i, (name, t) in enumerate(figures.items())}
    type_names = pyarrow.array([*map(str, schema.types)], text)
    return pyarrow.table({"column": pyarrow.array(schema.names, text), "type": type_names, **found})
