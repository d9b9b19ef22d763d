"""A session as a backend of Ibis."""

from __future__ import annotations

import importlib.metadata
import os
import re
import uuid
import weakref
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import ibis
import ibis.backends.sql.compilers
import ibis.expr.datatypes as dt
import ibis.expr.operations as ops
import pyarrow as pa
from ibis.backends import CanListDatabase, DirectExampleLoader, HasCurrentDatabase, NoUrl
from ibis.backends.sql import SQLBackend
from ibis.common.exceptions import IbisError, IbisInputError, IbisTypeError, IntegrityError, TableNotFound

from .. import _inputs, dbapi
from .._data import Mode, Table
from .._engine import JobError
from .._plan import quoted
from .._session import Session
from . import compiler, functions, types

# What Ibis calls the database of the tables that belong to the connection.
_OWN = "session"

Path = Any
Database = Any

# ibis.to_sql looks for a dialect there.
ibis.backends.sql.compilers.dalang = compiler


class _Own(NamedTuple):
    """A table of the connection. A view has an expression in place of its rows, which each use compiles anew."""

    schema: Any
    rows: Table | None = None
    view: Any = None
    is_writable: bool = False


def backend_of(session: Session) -> Backend:
    if session._ibis is None:
        Backend().connect(session)
    backend: Backend = session._ibis
    return backend


def _place(database: Database) -> list[str]:
    """Return the parts of a database's name, or none for the connection's own."""
    parts = database.split(".") if isinstance(database, str) else [part for part in database or () if part]
    return [] if parts == [_OWN] else parts


def _qualified(name: str, database: Database) -> str:
    return ".".join(map(quoted, [*_place(database), name]))


class Backend(NoUrl, SQLBackend, CanListDatabase, HasCurrentDatabase, DirectExampleLoader):
    """Tables without a database belong to the connection, and end with it."""

    name = "dalang"
    compiler = compiler.compiler
    supports_temporary_tables = supports_python_udfs = True

    def do_connect(self, session: Session | None = None, **options: Any) -> None:
        """Use a session, or start one with the options of dalang.Session, such as databases, config or server."""
        self.con = dbapi.connect(session, **options)
        self.session: Session = self.con.session
        # The connections of one session are one backend, so their tables can be joined.
        first = self.session._ibis
        self._own: dict[str, _Own] = {} if first is None else first._own
        self.session._ibis = self if first is None else first

    @classmethod
    def from_connection(cls, con: dbapi.Connection | Session, /) -> Backend:
        backend: Backend = cls().connect(con if isinstance(con, Session) else con.session)
        return backend

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Backend) and vars(self).get("session") is vars(other).get("session")

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def version(self) -> str:
        return importlib.metadata.version("dalang")

    # Between expressions and plans

    def _has_tables_of(self, expr: object) -> bool:
        return isinstance(expr, ibis.Table) and all(backend == self for backend in expr._find_backends()[0])

    def _from_data(self, rows: Table) -> Any:
        name = f"data_{uuid.uuid4().hex}"
        table = self._add(name, _Own(types.schema_of(rows.schema), rows))
        weakref.finalize(table.op(), self._own.pop, name, None)
        return table

    def _to_data(self, expr: Any, **options: Any) -> Table:
        """Return an expression's rows, with its numbers no wider than Ibis says, as far as SQL has such types."""
        table = expr.as_table()
        narrow = (dt.Int16, dt.Int32, dt.Float32, dt.Decimal)
        casts = {name: ops.Cast(table[name], t).to_expr() for name, t in table.schema().items() if type(t) in narrow}
        return self._plan(table.mutate(**casts) if casts else table, **options)

    def _plan(self, expr: Any, within: tuple[str, ...] = (), **options: Any) -> Table:
        """within has the views that it is a part of. A column may have such a name, and must not lead back there."""
        table = expr.as_table()
        if not self._has_tables_of(table):
            raise IbisError("the expression has tables of another backend or session; pass those to from_arrow")
        self._run_pre_execute_hooks(table)
        sql = self.compile(table, **options)
        return self.session.sql(sql, **self._named_in(sql, within))

    def _named_in(self, sql: str, within: tuple[str, ...] = ()) -> dict[str, Table]:
        """Return the connection's tables that some SQL may name."""
        lowered = sql.lower()
        found = {}
        for name, own in self._own.copy().items():
            if name not in within and re.search(rf"(?<!\w){re.escape(quoted(name.lower())[1:-1])}(?!\w)", lowered):
                found[name] = self._plan(own.view, (*within, name)) if own.rows is None else own.rows
        return found

    def _register_in_memory_tables(self, expr: Any) -> None:
        for op in self._verify_in_memory_tables_are_unique(expr):
            if op not in self._memtables or op.name not in self._own:
                self._register_in_memory_table(op)
                self._memtables.add(op)

    def _register_in_memory_table(self, op: Any) -> None:
        types.check(op.schema)
        is_dataset = hasattr(op.data, "to_pyarrow_dataset")
        given = op.data.to_pyarrow_dataset(op.schema) if is_dataset else op.data.to_pyarrow(op.schema)
        rows = self.session.from_arrow(given)
        # Arrow has these as text, or without a type.
        retyped = {name: t for name, t in op.schema.items() if types.has(t, dt.JSON, dt.UUID)}
        retyped |= {name: op.schema[name] for name in given.schema.names if given.schema.field(name).type == pa.null()}
        casts = [f"CAST({quoted(name)} AS {types.sql_of(t)}) AS {quoted(name)}" for name, t in retyped.items()]
        self._own[op.name] = _Own(op.schema, rows.select(f"* REPLACE ({', '.join(casts)})") if casts else rows)
        weakref.finalize(op, self._own.pop, op.name, None)

    def _make_memtable_finalizer(self, name: str) -> None:
        """It goes with its expression."""

    def _register_udfs(self, expr: Any) -> None:
        for op in expr.op().find(ops.ScalarUDF):
            functions.register(self.session, op)

    # Running

    def execute(
        self, expr: Any, /, *, params: Mapping[Any, Any] | None = None, limit: int | str | None = None, **kwargs: Any
    ) -> Any:
        rows = self._plan(expr, params=params, limit=limit).to_arrow()
        return expr.__pandas_result__(types.to_pandas(rows, expr.as_table().schema()))

    def to_pyarrow_batches(
        self,
        expr: Any,
        /,
        *,
        params: Mapping[Any, Any] | None = None,
        limit: int | str | None = None,
        chunk_size: int = 1_000_000,
        **kwargs: Any,
    ) -> pa.RecordBatchReader:
        schema = expr.as_table().schema().to_pyarrow()
        reader = self._plan(expr, params=params, limit=limit).to_batches()

        def batches() -> Iterator[pa.RecordBatch]:
            for batch in reader:
                columns = [types.conformed(column, t) for column, t in zip(batch.columns, schema.types)]
                yield from pa.table(columns, schema=schema).to_batches(chunk_size)

        return pa.RecordBatchReader.from_batches(schema, batches())

    def raw_sql(self, query: Any, **kwargs: Any) -> dbapi.Cursor:
        """Run statements, which may read the connection's tables, and return the cursor."""
        sql = query if isinstance(query, str) else query.sql(self.dialect)
        connection = dbapi.connect(self.session)
        for name, rows in self._named_in(sql).items():
            connection.register(name, rows)
        return connection.execute(sql, **kwargs)

    # Names and schemas

    @property
    def current_database(self) -> str:
        return _OWN

    def list_databases(self, *, like: str | None = None, catalog: str | None = None) -> list[str]:
        names = {name.rpartition(".")[0] or _OWN for name in self.session.tables(catalog)}
        names = {name.partition(".")[2] for name in names} - {""} if catalog else {*names, _OWN}
        return list(self._filter_with_like(names, like))

    def list_tables(self, *, like: str | None = None, database: Database = None) -> list[str]:
        place = _place(database)
        if not place:
            return list(self._filter_with_like({*self._own, *self.session._views}, like))
        prefix = ".".join(place) + "."
        names = [name[len(prefix) :] for name in self.session.tables(place[0]) if name.startswith(prefix)]
        return list(self._filter_with_like([name for name in names if "." not in name], like))

    def table(self, name: str, /, *, database: Database = None) -> Any:
        catalog, _, last = ".".join(_place(database)).rpartition(".")
        namespace = ops.Namespace(catalog=catalog or None, database=last or None)
        schema = self.get_schema(name, database=database)
        return ops.DatabaseTable(name, schema=schema, source=self, namespace=namespace).to_expr()

    def get_schema(self, table_name: str, *, catalog: str | None = None, database: Database = None) -> Any:
        place = [*_place(catalog), *_place(database)]
        if not place and table_name in self._own:
            return self._own[table_name].schema
        try:
            return self._get_schema_using_query(f"FROM {_qualified(table_name, place)}")
        except JobError as error:
            if table_name in self.list_tables(database=place):
                raise
            raise TableNotFound(f"{table_name}: {error}") from None

    def _get_schema_using_query(self, query: str) -> Any:
        return types.schema_of(self.session.sql(query, **self._named_in(query)).schema)

    def _get_sql_string_view_schema(self, *, name: str, table: Any, query: str) -> Any:
        self._run_pre_execute_hooks(table)
        return super()._get_sql_string_view_schema(name=name, table=table, query=query)

    def _add(self, name: str, own: _Own) -> Any:
        self._own[name] = own
        return self.table(name)

    # Files

    def read(self, path: Path, /, format: str | None = None, *, table_name: str | None = None, **options: Any) -> Any:
        """Return a table of what Session.read takes, or of a list of such paths."""
        paths = [path] if isinstance(path, (str, os.PathLike)) else path
        parts = {f"part{i}": self.session.read(_absolute(url), format, **options) for i, url in enumerate(paths)}
        rows = self.session.sql(" UNION ALL BY NAME ".join(f"FROM {name}" for name in parts), **parts)
        return self._add(table_name or f"read_{uuid.uuid4().hex}", _Own(types.schema_of(rows.schema), rows))

    def read_csv(self, path: Path, /, *, table_name: str | None = None, **kwargs: Any) -> Any:
        return self.read(path, "csv", table_name=table_name, **kwargs)

    def read_json(self, path: Path, /, *, table_name: str | None = None, **kwargs: Any) -> Any:
        return self.read(path, "json", table_name=table_name, **kwargs)

    def read_parquet(self, path: Path, /, *, table_name: str | None = None, **kwargs: Any) -> Any:
        return self.read(path, "parquet", table_name=table_name, **kwargs)

    def read_delta(self, path: Path, /, *, table_name: str | None = None, **kwargs: Any) -> Any:
        return self.read(path, "delta", table_name=table_name, **kwargs)

    def _write(self, expr: Any, path: Path, format: str, params: Any, mode: Mode = "overwrite", **options: Any) -> None:
        self._to_data(expr, params=params).write(path, format, mode, **options)

    def to_csv(self, expr: Any, /, path: Path, *, params: Mapping[Any, Any] | None = None, **kwargs: Any) -> None:
        self._write(expr, path, "csv", params, **kwargs)

    def to_json(self, expr: Any, /, path: Path, **kwargs: Any) -> None:
        self._write(expr, path, "json", None, **kwargs)

    def to_parquet(self, expr: Any, /, path: Path, *, params: Mapping[Any, Any] | None = None, **kwargs: Any) -> None:
        target = os.path.join(path, "") if kwargs.get("partition_by") else path
        self._write(expr, target, "parquet", params, **kwargs)

    def to_parquet_dir(
        self, expr: Any, /, directory: Path, *, params: Mapping[Any, Any] | None = None, **kwargs: Any
    ) -> None:
        self._write(expr, os.path.join(directory, ""), "parquet", params, **{"mode": "create", **kwargs})

    def to_delta(self, expr: Any, /, path: Path, *, params: Mapping[Any, Any] | None = None, **kwargs: Any) -> None:
        self._write(expr, path, "delta", params, **{"mode": "create", **kwargs})

    # Changes

    def _store(self, name: str, table: Any) -> Any:
        """Run an expression, and keep its rows in this process or its temporary files."""
        return self._keep(name, table.schema(), self._to_data(table).to_batches())

    def _keep(self, name: str, schema: Any, reader: pa.RecordBatchReader) -> Any:
        stream = _inputs.Stream(reader)
        stream.finish()
        return self._add(name, _Own(schema, self.session.from_arrow(stream), is_writable=True))

    def _change(self, statement: str, source: Any) -> None:
        self.session.execute(statement, source=self._to_data(source))

    def _check_free(self, name: str, overwrite: bool) -> None:
        if name in self.list_tables() and not overwrite:
            raise IbisError(f"the table {name} exists; give overwrite=True to replace it")

    def _writable(self, name: str) -> Any:
        table = self.table(name)
        if name not in self._own or not self._own[name].is_writable:
            raise IbisError(f"{name} is a view, a file or a frame; only a table from create_table can be changed")
        return table

    def create_table(
        self,
        name: str,
        /,
        obj: Any = None,
        *,
        schema: Any = None,
        database: Database = None,
        temp: bool = False,
        overwrite: bool = False,
    ) -> Any:
        if obj is None and schema is None:
            raise ValueError("Either `obj` or `schema` must be specified")
        schema = None if schema is None else ibis.schema(schema)
        table = _expression(schema.to_pyarrow().empty_table() if obj is None else obj)
        if schema is not None:
            table = _as(table, schema).select(*schema.names)
        if table.schema().null_fields:
            raise IbisTypeError(
                f"the columns {', '.join(table.schema().null_fields)} are NULL typed columns; cast them to a type"
            )
        if not _place(database):
            self._check_free(name, overwrite)
            return self._store(name, table)
        if temp:
            raise IbisInputError("a temporary table belongs to the connection, so it takes no database")
        self._change(f"CREATE {'OR REPLACE ' * overwrite}TABLE {_qualified(name, database)} AS FROM source", table)
        return self.table(name, database=database)

    def create_view(self, name: str, /, obj: Any, *, database: Database = None, overwrite: bool = False) -> Any:
        if _place(database):
            raise IbisInputError("a view belongs to the connection, so it takes no database")
        self._check_free(name, overwrite)
        self._run_pre_execute_hooks(obj)
        return self._add(name, _Own(obj.schema(), view=obj))

    def insert(self, name: str, /, obj: Any, *, database: Database = None, overwrite: bool = False) -> None:
        if _place(database):
            source = _named_as(_expression(obj), self.get_schema(name, database=database))
            replacing = "REPLACE WHERE true " * overwrite
            self._change(f"INSERT INTO {_qualified(name, database)} BY NAME {replacing}SELECT * FROM source", source)
            return
        target = self._writable(name)
        source = _filled(_named_as(_expression(obj), target.schema()), target.schema())
        self._append(name, target.limit(0) if overwrite else target, source)

    def _append(self, name: str, kept: Any, added: Any) -> None:
        """Store the rows of one expression and then those of another, which a union would give in any order."""
        first = self._to_data(kept).to_batches()

        def batches() -> Iterator[pa.RecordBatch]:
            yield from first
            yield from (batch.cast(first.schema) for batch in self._to_data(added).to_batches())

        self._keep(name, self._own[name].schema, pa.RecordBatchReader.from_batches(first.schema, batches()))

    def upsert(self, name: str, /, obj: Any, on: str, *, database: Database = None) -> None:
        source = _named_as(_expression(obj), self.get_schema(name, database=database))
        if _place(database):
            merge = f"MERGE INTO {_qualified(name, database)} t USING source s ON t.{quoted(on)} = s.{quoted(on)}"
            self._change(f"{merge} WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *", source)
            return
        target = self._writable(name)
        source = self._cached_table(_as(source, target.schema()))
        if self.execute(source[on].count() != source[on].nunique()):
            raise IntegrityError(f"two of the new rows have the same {on}")
        unchanged = [column for column in target.columns if column not in source.columns]
        changed = source.left_join(target.select(on, *unchanged), on).select(*target.columns)
        self._append(name, target.anti_join(source, on), changed)

    def truncate_table(self, name: str, /, *, database: Database = None) -> None:
        if _place(database):
            self.session.execute(f"DELETE FROM {_qualified(name, database)}")
        else:
            self._store(name, self._writable(name).limit(0))

    def rename_table(self, old_name: str, new_name: str) -> None:
        self._check_free(new_name, overwrite=False)
        if old_name not in self._own:
            raise TableNotFound(old_name)
        self._own[new_name] = self._own.pop(old_name)

    def drop_table(self, name: str, /, *, database: Database = None, force: bool = False) -> None:
        if _place(database):
            self.session.execute(f"DROP TABLE {'IF EXISTS ' * force}{_qualified(name, database)}")
        elif self._own.pop(name, None) is None and not force:
            raise TableNotFound(name)

    def drop_view(self, name: str, /, *, database: Database = None, force: bool = False) -> None:
        if _place(database):
            raise IbisInputError("a view belongs to the connection, so it takes no database")
        if name in self._own:
            del self._own[name]
        else:
            self.session.execute(f"DROP VIEW {'IF EXISTS ' * force}{quoted(name)}")


def _absolute(path: Path) -> str:
    """A table keeps its files when the program changes its folder."""
    url = os.fspath(path)
    return str(url if "://" in url or url == "-" else os.path.join(os.getcwd(), url))


def _expression(obj: Any) -> Any:
    if isinstance(obj, ibis.Table):
        return obj
    return ibis.memtable(obj.read_all() if isinstance(obj, pa.RecordBatchReader) else obj)


def _named_as(source: Any, target: Any) -> Any:
    """Give new rows the target's names by position, unless they have only such names already. That is Ibis's rule."""
    if {*source.columns} <= {*target.names}:
        return source
    if len(source.columns) != len(target):
        raise IbisInputError(f"the new rows have the columns {source.columns}, but the table has {target.names}")
    return source.select(**{name: source[old] for name, old in zip(target.names, source.columns)})


def _as(table: Any, schema: Any) -> Any:
    return table.cast({name: t for name, t in schema.items() if name in table.columns})


def _filled(source: Any, schema: Any) -> Any:
    """Return rows with all the columns of a schema, in its types and its order."""
    missing = {name: ibis.null(t.copy(nullable=True)) for name, t in schema.items() if name not in source.columns}
    return _as(source, schema).mutate(**missing).select(*schema.names)
