"""The rows of a table. Object files refer to make by this module's name."""

from __future__ import annotations

from functools import cache
from operator import itemgetter
from typing import Any, ClassVar


class Row(tuple[Any, ...]):
    """A tuple whose values also have names: row["city"], row.city and row[0]. dict(row) works too.

    As for a dict, "city" in row asks for a column. Anything but a string is looked for among the values.
    """

    __slots__ = ()
    _fields: tuple[str, ...] = ()
    _positions: ClassVar[dict[str, int]] = {}

    def keys(self) -> tuple[str, ...]:
        """Return the names of the columns."""
        return self._fields

    def __getitem__(self, column: Any) -> Any:
        if isinstance(column, str):
            try:
                column = self._positions[column]
            except KeyError:
                raise KeyError(self._lacks(column)) from None
        return tuple.__getitem__(self, column)

    def __contains__(self, item: object) -> bool:
        return item in self._positions if isinstance(item, str) else tuple.__contains__(self, item)

    def get(self, column: str, default: Any = None) -> Any:
        """Return the value of a column, or the default if there is no such column."""
        return self[column] if column in self._positions else default

    def __getattr__(self, column: str) -> Any:
        raise AttributeError(self._lacks(column))

    def _lacks(self, column: str) -> str:
        return f"the row has no column {column!r}; its columns are {', '.join(self._fields)}"

    def __repr__(self) -> str:
        return f"Row({', '.join(f'{name}={value!r}' for name, value in zip(self._fields, self))})"

    def __reduce__(self) -> tuple[Any, ...]:
        return make, (self._fields, tuple(self))


@cache
def class_of(columns: tuple[str, ...]) -> type[Row]:
    positions = {name: columns.index(name) for name in columns}
    attributes = {name: property(itemgetter(i)) for name, i in positions.items() if name != "keys" and name[:1] != "_"}
    return type("Row", (Row,), {**attributes, "__slots__": (), "_fields": columns, "_positions": positions})


def make(columns: tuple[str, ...], values: tuple[Any, ...]) -> Row:
    return class_of(columns)(values)
