"""A job's rows as a stream of Arrow batches, which arrive as they are computed."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

import pyarrow as pa

from dalang_worker import tables

from ._engine import JobError

if TYPE_CHECKING:
    from ._data import Table


def _pieces(table: Table) -> Generator[pa.Table, None, None]:
    """Run the job. The first piece has no rows, and closing the generator stops the job."""
    with closing(table._stream()) as frames:
        for _, _, payload in frames:
            yield tables.decode(payload)


def _batches(pieces: Generator[pa.Table, None, None]) -> Iterator[pa.RecordBatch]:
    with closing(pieces):
        for piece in pieces:
            yield from (batch for batch in piece.to_batches() if batch.num_rows)


def started(table: Table) -> pa.RecordBatchReader:
    """Start the job, and return a reader with the types that its first rows have."""
    pieces = _pieces(table)
    return pa.RecordBatchReader.from_batches(next(pieces).schema, _batches(pieces))


def deferred(table: Table) -> pa.RecordBatchReader:
    """Return a reader that starts the job when it is first read. DuckDB opens streams only to see their types."""
    promised = table.schema

    def batches() -> Iterator[pa.RecordBatch]:
        reader = started(table)
        if reader.schema != promised:
            raise JobError(
                f"the columns were planned as ({_listed(promised)}), but have turned out as ({_listed(reader.schema)}) "
                "since the stream was opened; pass to_batches() in place of the table, or give read the types"
            )
        yield from reader

    return pa.RecordBatchReader.from_batches(promised, batches())


def _listed(schema: pa.Schema) -> str:
    return ", ".join(f"{field.name} {field.type}" for field in schema)
