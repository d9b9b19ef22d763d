"""Runs of Python's rows, on their way into a table.

Without a schema, the rows wait in a cache until the types of all are known. To pickle each row, and then to load and
convert it once for its types and once for the table, would take longer than most functions do. So a run is converted
at once, to the types that its own values show. Those are nearly always the table's. A column for which they are not
goes back to Python's values, so that it is converted by the same rules as if the schema had been given.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain
from typing import Any

import pyarrow as pa

from . import cells, values

# A packed run is one element, and the size of an element has a limit.
_MOST_PACKED_BYTES = 4 << 20


@dataclass
class Run:
    """Rows by their columns. It has the attributes of a pyarrow table that tell its shape."""

    num_rows: int
    # Each is a list of plain values, or an array that holds the same.
    columns: dict[str, Any]

    @classmethod
    def of(cls, rows: list[dict[str, Any]]) -> Run:
        names = dict.fromkeys(chain.from_iterable(rows))
        return cls(len(rows), {name: [row.get(name) for row in rows] for name in names})

    @property
    def column_names(self) -> list[str]:
        return list(self.columns)

    def __getitem__(self, name: str) -> Any:
        return self.columns[name]

    def packed(self) -> list[Any]:
        """Return the run with arrays in place of its lists, or else its rows, if those are large."""
        arrays = {name: cells.column(name, given) for name, given in self.columns.items()}
        if sum(array.get_total_buffer_size() for array in arrays.values()) > _MOST_PACKED_BYTES:
            return [dict(zip(self.columns, row)) for row in zip(*self.columns.values())]
        # A NaN has become NULL, but must stay if the column turns out to be one of floats.
        with_nan = {name: given for name, given in self.columns.items() if arrays[name].null_count > given.count(None)}
        return [Run(self.num_rows, {**arrays, **with_nan})]

    def values_for(self, field: pa.Field) -> Any:
        """Return a column as an array of the field's type, or as a list."""
        given = self.columns[field.name]
        return given if isinstance(given, list) or given.type == field.type else values.of(given)
