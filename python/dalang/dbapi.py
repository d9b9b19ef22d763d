"""A connection as PEP 249 describes it, for programs and libraries that expect one, such as pandas.read_sql."""

from __future__ import annotations

import builtins
import datetime
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, count, islice
from typing import Any

import pyarrow

from dalang_worker import tables
from dalang_worker.row import Row

from ._engine import JobError
from ._script import Script
from ._session import Session

apilevel = "2.0"
# Threads may share a connection, but not a cursor.
threadsafety = 2
paramstyle = "qmark"


class Warning(builtins.Warning):
    """Nothing raises it. A job's warnings go to the module warnings."""


class Error(Exception):
    """The base of the errors of this module."""


class InterfaceError(Error):
    """A connection or a cursor was used after it was closed."""


class DatabaseError(Error):
    """A statement failed."""


class DataError(DatabaseError):
    """Nothing raises it."""


class OperationalError(DatabaseError):
    """Nothing raises it."""


class IntegrityError(DatabaseError):
    """Nothing raises it."""


class InternalError(DatabaseError):
    """Nothing raises it."""


class ProgrammingError(DatabaseError):
    """A statement does not parse or has the wrong parameters, or there is no result to fetch."""


class NotSupportedError(DatabaseError):
    """A change cannot be rolled back."""


class _Kinds:
    """Equals the type code of each column of some kinds."""

    def __init__(self, *kinds: str) -> None:
        self._tests = [getattr(pyarrow.types, f"is_{kind}") for kind in kinds]

    def __eq__(self, code: object) -> bool:
        return isinstance(code, _TypeCode) and any(test(code.arrow) for test in self._tests)

    def __hash__(self) -> int:
        return id(self)


class _TypeCode(str):
    """The name of a type of pyarrow."""

    arrow: pyarrow.DataType


STRING = _Kinds("string", "dictionary")
BINARY = _Kinds("binary")
NUMBER = _Kinds("integer", "floating", "decimal")
DATETIME = _Kinds("temporal")
ROWID = _Kinds()


def Date(year: int, month: int, day: int) -> datetime.date:
    return datetime.date(year, month, day)


def Time(hour: int, minute: int, second: int) -> datetime.time:
    return datetime.time(hour, minute, second)


def Timestamp(year: int, month: int, day: int, hour: int, minute: int, second: int) -> datetime.datetime:
    return datetime.datetime.combine(Date(year, month, day), Time(hour, minute, second))


def TimestampFromTicks(ticks: float) -> datetime.datetime:
    return datetime.datetime.fromtimestamp(ticks)


def DateFromTicks(ticks: float) -> datetime.date:
    return TimestampFromTicks(ticks).date()


def TimeFromTicks(ticks: float) -> datetime.time:
    return TimestampFromTicks(ticks).time()


def Binary(data: bytes) -> bytes:
    return bytes(data)


# What may hold a question mark that is no parameter, or else a parameter.
_TOKEN = re.compile(
    r"""(?<!\w)[eE]'(?:[^'\\]|\\.|'')*' | '[^']*' | "[^"]*" | --[^\n]* | /\*.*?\*/
    | (?<!\w)\$(?P<tag>(?:[^\W\d]\w*)?)\$.*?\$(?P=tag)\$ | (?P<numbered>(?<!\w)\$\d+) | (?P<mark>\?)""",
    re.VERBOSE | re.DOTALL,
)
_PLAIN_INSERT = re.compile(r"(\s*INSERT\s+INTO\s[^?;]*\bVALUES\s*)(\(\s*\?(?:\s*,\s*\?)*\s*\))[\s;]*", re.IGNORECASE)


def _numbered(sql: str, values: Sequence[object]) -> str:
    """Return the SQL with $1, $2 and so on. In SQL that has those, or has no values, ? is JSON's operator."""
    tokens = list(_TOKEN.finditer(sql))
    if not values or any(token["numbered"] for token in tokens):
        return sql
    _check_count(sum(bool(token["mark"]) for token in tokens), values)
    numbers = count(1)
    return _TOKEN.sub(lambda token: f" ${next(numbers)} " if token["mark"] else token[0], sql)


def _check_count(marks: int, values: Sequence[object]) -> None:
    if marks != len(values):
        raise ProgrammingError(f"the statement has {marks} question marks, but was given {len(values)} parameters")


def _values(parameters: Sequence[object] | None) -> Sequence[object]:
    if isinstance(parameters, (str, bytes, Mapping)):
        raise ProgrammingError(f"the parameters are a {type(parameters).__name__}, but must be a tuple or a list")
    return () if parameters is None else tuple(parameters)


@contextmanager
def _raising(kind: type[Error]) -> Iterator[None]:
    try:
        yield
    except JobError as error:
        raise kind(str(error)) from None


def _description(field: pyarrow.Field) -> tuple[Any, ...]:
    code = _TypeCode(field.type)
    code.arrow = field.type
    precision, scale = getattr(field.type, "precision", None), getattr(field.type, "scale", None)
    return field.name, code, None, None, precision, scale, True


class Cursor:
    """Runs statements, and fetches a query's rows while its job computes them."""

    # A statement does not tell how many rows it has changed.
    rowcount = -1

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.arraysize = 1
        self.description: list[tuple[Any, ...]] | None = None
        self._rows: Iterator[Row] | None = None
        self._is_closed = False

    def _check_open(self) -> None:
        self.connection._check_open()
        if self._is_closed:
            raise InterfaceError("the cursor is closed")

    def execute(self, operation: str, parameters: Sequence[object] | None = None) -> Cursor:
        """Run statements. The parameters are those of each ?, or of $1, $2 and so on."""
        self._check_open()
        self.description = self._rows = None  # which stops the last query
        values = _values(parameters)
        with _raising(ProgrammingError):
            script = Script(self.connection.session, _numbered(operation, values), values, self.connection._frames)
        self.connection._has_written |= script.writes
        with _raising(DatabaseError):
            result = script.run_to_result()
            if result is None:
                return self
            reader = result.to_batches()
        self.description = [*map(_description, reader.schema)]
        self._rows = chain.from_iterable(map(tables.rows, reader))
        return self

    def executemany(self, operation: str, seq_of_parameters: Iterable[Sequence[object]]) -> Cursor:
        """Run a statement for each row of parameters. An INSERT of only question marks is one job, and one commit."""
        self._check_open()
        self.description = self._rows = None
        rows = [*map(_values, seq_of_parameters)]
        insert = _PLAIN_INSERT.fullmatch(operation)
        if insert and rows:
            for row in rows:
                _check_count(insert[2].count("?"), row)
            return self.execute(insert[1] + ", ".join([insert[2]] * len(rows)), [*chain.from_iterable(rows)])
        for row in rows:
            self.execute(operation, row)
        return self

    def _fetch(self, size: int | None) -> list[Row]:
        self._check_open()
        if self._rows is None:
            raise ProgrammingError("there is no result to fetch, since the last statement was no query or has failed")
        rows, self._rows = self._rows, None  # after an error, the rest must not pass for an end
        with _raising(DatabaseError):
            fetched = list(islice(rows, size))
        self._rows = rows
        return fetched

    def fetchone(self) -> Row | None:
        return next(iter(self._fetch(1)), None)

    def fetchmany(self, size: int | None = None) -> list[Row]:
        return self._fetch(self.arraysize if size is None else size)

    def fetchall(self) -> list[Row]:
        return self._fetch(None)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.fetchone, None)

    def setinputsizes(self, sizes: object) -> None:
        """Do nothing."""

    def setoutputsize(self, size: int, column: int | None = None) -> None:
        """Do nothing."""

    def close(self) -> None:
        """Stop the query, if it has rows left."""
        self._rows, self._is_closed = None, True

    def __enter__(self) -> Cursor:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Connection:
    """A session's statements. Each commits as it ends."""

    def __init__(self, session: Session | None = None, **options: Any) -> None:
        if session and options:
            raise TypeError(f"a session has its options already, so it cannot take {', '.join(options)}")
        self.session = session or Session(**options)
        self._owns_session = session is None
        self._frames: dict[str, Any] = {}
        self._is_closed = self._has_written = False

    def _check_open(self) -> None:
        if self._is_closed:
            raise InterfaceError("the connection is closed")

    def cursor(self) -> Cursor:
        self._check_open()
        return Cursor(self)

    def execute(self, operation: str, parameters: Sequence[object] | None = None) -> Cursor:
        """Return a new cursor that has run the statements."""
        return self.cursor().execute(operation, parameters)

    def register(self, name: str, frame: Any) -> None:
        """Let later statements name a Data, or anything that Session.from_arrow takes."""
        self._frames = {**self._frames, name: self.session._table_of(frame)}

    def commit(self) -> None:
        """Do nothing, since each statement has committed."""
        self._check_open()
        self._has_written = False

    def rollback(self) -> None:
        """Raise if a statement has written since the last commit, since that cannot be undone."""
        self._check_open()
        has_written, self._has_written = self._has_written, False
        if has_written:
            raise NotSupportedError("each statement that succeeded has committed, and cannot be rolled back")

    def close(self) -> None:
        """Close the session too, unless it was given."""
        self._is_closed = True
        if self._owns_session:
            self.session.close()

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def connect(session: Session | None = None, **options: Any) -> Connection:
    """Return a connection to a session, or to a new one with the options of Session."""
    return Connection(session, **options)
