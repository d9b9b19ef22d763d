"""Some rows as a table of text for a terminal, or of HTML for a notebook. In both a value stays text."""

from __future__ import annotations

import html
import shutil
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pyarrow

_WIDEST_IN_TEXT, _WIDEST_IN_HTML = 40, 200
_GAP = "  "


class Column(NamedTuple):
    name: str
    type: str
    # None is NULL.
    cells: list[str | None]
    is_number: bool = False


class Drawing(NamedTuple):
    columns: list[Column]
    # Whether there are rows beyond those that are drawn.
    has_more: bool

    def _footer(self) -> str:
        count = len(self.columns[0].cells) if self.columns else 0
        rows = "1 row" if count == 1 else f"{count:,} rows"
        return f"the first {rows.removeprefix('1 ')}" if self.has_more else rows

    def text(self) -> str:
        """Columns that do not fit the terminal continue in a further block."""
        room = shutil.get_terminal_size((120, 24)).columns
        blocks: list[list[str]] = []
        for lines in map(_lines, self.columns):
            if blocks and _width(blocks[-1][0] + _GAP + lines[0]) <= room:
                blocks[-1] = [left + _GAP + right for left, right in zip(blocks[-1], lines)]
            else:
                blocks.append(lines)
        drawn = "\n\n".join("\n".join(line.rstrip() for line in block) for block in blocks)
        return f"{drawn}\n({self._footer()})".lstrip("\n")

    def html(self) -> str:
        names = "".join(f"<th>{_escaped(c.name)}<br><small>{_escaped(c.type)}</small></th>" for c in self.columns)
        rows = "".join(f"<tr>{''.join(cells)}</tr>" for cells in zip(*map(_html_cells, self.columns)))
        table = f"<table><thead><tr>{names}</tr></thead><tbody>{rows}</tbody></table>"
        # These classes keep a notebook from taking dollar signs for mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}<small>{self._footer()}</small></div>'


def of_rows(rows: pyarrow.Table, n: int) -> Drawing:
    """Draw up to n of them."""
    import pyarrow

    from dalang_worker import values

    columns = []
    for name, column in zip(rows.column_names, rows.slice(0, n).columns):
        t, types = column.type, pyarrow.types
        # Python's own types cannot hold nanoseconds.
        shown = column.cast(pyarrow.string()) if t == pyarrow.time64("ns") else column
        cells = [None if value is None else str(value) for value in values.of(shown)]
        columns.append(Column(name, str(t), cells, types.is_integer(t) or types.is_floating(t) or types.is_decimal(t)))
    return Drawing(columns, rows.num_rows > n)


def of_elements(elements: Sequence[Any], n: int) -> Drawing:
    """Draw up to n of them. Dicts or named tuples that all have the same names get a column for each."""
    shown = elements[:n]
    names = {tuple(e) if isinstance(e, dict) else getattr(e, "_fields", ()) for e in shown}
    columns: dict[Any, Sequence[Any]] = {"element": shown}
    if len(names) == 1 and all(names) and all(isinstance(e, (dict, tuple)) for e in shown):
        columns = dict(zip(names.pop(), zip(*(e.values() if isinstance(e, dict) else e for e in shown))))
    return Drawing([_column_of(str(name), values) for name, values in columns.items()], len(elements) > n)


def _column_of(name: str, values: Sequence[Any]) -> Column:
    kinds = sorted({type(value).__name__ for value in values if value is not None})
    return Column(name, " | ".join(kinds), [*map(repr, values)], {*kinds} <= {"int", "float", "Decimal"})


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _printable(text: str, widest: int) -> str:
    """Spell out what a terminal would obey or hide, and cut what is too long."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[: widest + 1])
    if len(text) <= widest:
        return text
    return text[: widest - 1] + "…"


def _lines(column: Column) -> list[str]:
    cells = ["NULL" if cell is None else cell for cell in column.cells]
    # A number that is cut would be another number.
    widest = _WIDEST_IN_HTML if column.is_number else _WIDEST_IN_TEXT
    lines = [_printable(text, widest) for text in (column.name, column.type, *cells)]
    width = max(map(_width, lines))
    lines.insert(2, "-" * width)
    paddings = [" " * (width - _width(line)) for line in lines]
    return [padding + line if column.is_number else line + padding for line, padding in zip(lines, paddings)]


def _escaped(text: str) -> str:
    # JupyterLab looks for dollar signs whatever the class, but not across elements.
    return html.escape(_printable(text, _WIDEST_IN_HTML)).replace("$", "<span>$</span>")


def _html_cells(column: Column) -> list[str]:
    style = f"text-align: {'right' if column.is_number else 'left'}; white-space: pre-wrap"
    return [f'<td style="{style}">{"<i>NULL</i>" if cell is None else _escaped(cell)}</td>' for cell in column.cells]
