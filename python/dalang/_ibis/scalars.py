"""Ibis's operations on single values as dalang's SQL. Those that are one fixed pattern are in spellings.py."""

from __future__ import annotations

import decimal
import string
from collections.abc import Callable
from typing import Any

import ibis.expr.datatypes as dt
import ibis.expr.operations as ops
import sqlglot as sg
import sqlglot.expressions as sge
from ibis.backends.sql.compilers.base import AggGen, SQLGlotCompiler
from ibis.backends.sql.datatypes import PostgresType
from ibis.common.exceptions import UnsupportedOperationError

from .._plan import quoted
from . import spellings, types
from .dialect import Dalang, listed, spelled, verbatim

_EPOCH = "TIMESTAMP '1970-01-01'"


class _Calls:
    """Makes a call of the function of any name, as it is."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return lambda *arguments: spelled(name + "({})", listed(arguments))

    __getitem__ = __getattr__

    def exists(self, query: Any) -> Any:
        return sge.Exists(this=query)

    def array(self, *elements: Any) -> Any:
        return spelled("ARRAY[{}]", listed(elements))


def _by_name(pattern: str, /, **arguments: Any) -> Any:
    """Return SQL by a pattern whose fields have names. A tuple fills one with a list."""
    used = sorted({name for _, name, _, _ in string.Formatter().parse(pattern) if name})
    numbered = pattern.format(**{name: f"{{{i}}}" for i, name in enumerate(used)})
    return spelled(numbered, *(listed(v) if isinstance(v, tuple) else v for v in map(arguments.__getitem__, used)))


def _zone(t: Any) -> str | None:
    zone: str | None = getattr(t, "timezone", None)
    # SQL would take an offset for one to the west, and an abbreviation for one without summer time.
    if zone and zone != "UTC" and "/" not in zone:
        raise UnsupportedOperationError(f"dalang needs the time zone {zone} by its place, such as Europe/Berlin")
    return zone


def _on_the_clock(value: Any, t: Any) -> Any:
    """Return what the clocks of a type's zone show at an instant. Any other value stays as it is."""
    zone = _zone(t)
    return spelled("timezone({}, {})", zone, value) if zone else value


def _struct(fields: Any) -> Any:
    return spelled("{{{}}}", listed(spelled("{}: {}", verbatim(quoted(name)), value) for name, value in fields))


class ScalarCompiler(SQLGlotCompiler):
    dialect = Dalang
    type_mapper = PostgresType
    agg = AggGen(supports_filter=True)

    SIMPLE_OPS = {  # noqa: RUF012 - Ibis declares it
        ops.ApproxCountDistinct: "approx_count_distinct",
        ops.Arbitrary: "any_value",
        ops.BitAnd: "bit_and",
        ops.BitOr: "bit_or",
        ops.BitXor: "bit_xor",
        ops.Mode: "mode",
    }

    def __init__(self) -> None:
        super().__init__()
        self.f = _Calls()

    def cast(self, arg: Any, to: Any) -> Any:
        return spelled("CAST({} AS {})", arg, verbatim(types.sql_of(to)))

    def _by_spelling(self, op: Any, **arguments: Any) -> Any:
        pattern = spellings.SCALARS[type(op)]
        if type(op) in spellings.CLOCKS or isinstance(op, ops.Strftime) and op.arg.dtype.is_timestamp():
            arguments["arg"] = self._for_clock(op, arguments["arg"])
        if "{type}" in pattern:
            arguments["type"] = verbatim(types.sql_of(op.dtype))
        return _by_name(pattern, **arguments)

    def _for_clock(self, op: Any, arg: Any) -> Any:
        wants_zone = isinstance(op, ops.Strftime) and "%z" in str(getattr(op.format_str, "value", "%z")).lower()
        if wants_zone and _zone(op.arg.dtype) not in (None, "UTC"):
            raise UnsupportedOperationError("dalang can write the zone of a timestamp only if that is UTC")
        return arg if wants_zone else _on_the_clock(arg, op.arg.dtype)

    # Constants and casts

    def visit_NonNullLiteral(self, op: Any, *, value: Any, dtype: Any) -> Any:
        def literal(part: Any, t: Any) -> Any:
            return self.visit_Literal(None, value=part, dtype=t.copy(nullable=True))

        if dtype.is_boolean() or dtype.is_integer() or dtype.is_string():
            return None
        if dtype.is_array():
            return self.cast(self.f.array(*(literal(element, dtype.value_type) for element in value)), dtype)
        if dtype.is_map():
            keys = literal(tuple(value), dt.Array(dtype.key_type))
            return self.cast(self.f.map(keys, literal(tuple(value.values()), dt.Array(dtype.value_type))), dtype)
        if dtype.is_struct():
            return _struct((name, literal(value[name], t)) for name, t in dtype.items())
        if dtype.is_interval():
            return self._make_interval(value, dtype.unit)
        if dtype.is_binary():
            return self.f.decode(value.hex(), "hex")
        if dtype.is_decimal() and dtype.precision is None and value.is_finite():
            return verbatim(f"{value:f}" if value.as_tuple().exponent < 0 else f"{value:f}::decimal")
        return self.cast(value.isoformat() if dtype.is_temporal() else str(value), dtype)

    def visit_Cast(self, op: Any, *, arg: Any, to: Any) -> Any:
        return self._converted(arg, op.arg.dtype, to, "CAST")

    def visit_TryCast(self, op: Any, *, arg: Any, to: Any) -> Any:
        return self._converted(arg, op.arg.dtype, to, "TRY_CAST")

    def _converted(self, arg: Any, given: Any, to: Any, cast: str) -> Any:
        if to.is_null():
            return sge.Null()
        if given.is_integer() and to.is_interval():
            return self._make_interval(arg, to.unit)
        if given.is_interval() and to.is_integer():
            raise UnsupportedOperationError("dalang cannot cast an interval to an integer; use delta")
        if given.is_string() and to.is_binary():
            return self.f.convert_to(arg, "UTF8")
        if given.is_binary() and to.is_string():
            return self.f.convert_from(arg, "UTF8")
        if given.is_boolean() and to.is_numeric() and not to.is_boolean():
            arg = self.cast(arg, dt.int32)
        elif given.is_numeric() and not given.is_boolean() and to.is_boolean():
            return spelled("({} <> 0)", arg)
        elif given.is_timestamp() and to.is_numeric():
            arg = spelled("floor(extract(epoch FROM {}))" if to.is_integer() else "extract(epoch FROM {})", arg)
        elif given.is_numeric() and to.is_timestamp():
            arg, given = self.f.to_timestamp(arg), dt.Timestamp("UTC")
        # Whatever the session's zone is, a timestamp without one is in UTC beside an instant.
        if given.is_timestamp() and to.is_timestamp() and bool(given.timezone) != bool(to.timezone):
            arg = self.f.timezone("UTC", arg)
        elif to.is_date() or to.is_time():
            arg = _on_the_clock(arg, given)
        converted = spelled(cast + "({} AS {})", arg, verbatim(types.sql_of(to)))
        return self._within_bounds(converted, to) if cast == "TRY_CAST" else self._cut_to_scale(converted, to)

    def _within_bounds(self, value: Any, t: Any) -> Any:
        """Return NULL for an integer that fits the type of SQL, but not the narrower one of Ibis."""
        if not (t.is_int8() or t.is_unsigned_integer()):
            return self._cut_to_scale(value, t)
        return spelled("CASE WHEN {0} BETWEEN {1} AND {2} THEN {0} END", value, *t.bounds)

    def _cut_to_scale(self, value: Any, t: Any) -> Any:
        unit = (
            {"s": "second", "ms": "millisecond"}.get(t.unit.short) if t.is_timestamp() and t.scale is not None else None
        )
        return self.f.date_trunc(unit, value) if unit else value

    def visit_TypeOf(self, op: Any, *, arg: Any) -> Any:
        return sge.convert("null" if op.arg.dtype.is_null() else types.sql_of(op.arg.dtype))

    # Numbers

    def _operands(self, op: Any, left: Any, right: Any) -> list[Any]:
        """Count truth as 1, and keep a constant such as 1.19 from making a float of a decimal."""
        operands = []
        for given, value in (op.left, left), (op.right, right):
            if given.dtype.is_boolean():
                value = self.cast(value, dt.int32)
            elif op.dtype.is_decimal() and given.dtype.is_floating() and isinstance(given, ops.Literal) and given.value:
                value = verbatim(f"{decimal.Decimal(repr(given.value)):f}")
            operands.append(value)
        return operands

    def visit_Add(self, op: Any, *, left: Any, right: Any) -> Any:
        return self.binop(self.BINARY_INFIX_OPS[type(op)], *self._operands(op, left, right))

    visit_Subtract = visit_Multiply = visit_Add

    def visit_Modulus(self, op: Any, *, left: Any, right: Any) -> Any:
        return spelled("({} % {})", *self._operands(op, left, right))

    def visit_Divide(self, op: Any, *, left: Any, right: Any) -> Any:
        left, right = self._operands(op, left, right)
        return spelled("({} / {})", left if op.dtype.is_decimal() else self.cast(left, dt.float64), right)

    def visit_FloorDivide(self, op: Any, *, left: Any, right: Any) -> Any:
        left, right = self._operands(op, left, right)
        if op.left.dtype.is_integer() and op.right.dtype.is_integer():
            # SQL rounds towards zero, and a float would lose the last digits.
            return spelled("({0} / {1} - ({0} % {1} <> 0 AND ({0} < 0) <> ({1} < 0))::integer)", left, right)
        return self.cast(spelled("floor({} / {})", left, right), op.dtype)

    def visit_Negate(self, op: Any, *, arg: Any) -> Any:
        return spelled("(NOT {})" if op.arg.dtype.is_boolean() else "(- {})", arg)

    def visit_Log(self, op: Any, *, arg: Any, base: Any) -> Any:
        return self.f.ln(arg) if base is None else self.f.log(base, self.cast(arg, dt.float64))

    def visit_Round(self, op: Any, *, arg: Any, digits: Any) -> Any:
        has_places = not (isinstance(op.digits, ops.Literal) and op.digits.value == 0)
        rounded = self.f.round(arg, digits) if has_places else self.f.round(arg)
        return rounded if op.dtype.is_decimal() else self.cast(rounded, op.dtype)

    # Text

    def visit_StringConcat(self, op: Any, *, arg: Any) -> Any:
        return spelled("({})", listed(arg, " || "))

    def visit_StringSQLLike(self, op: Any, *, arg: Any, pattern: Any, escape: str | None) -> Any:
        operator = "ILIKE" if isinstance(op, ops.StringSQLILike) else "LIKE"
        if escape is None:
            return spelled(f"({{}} {operator} {{}})", arg, pattern)
        return spelled(f"({{}} {operator} {{}} ESCAPE {{}})", arg, pattern, escape)

    visit_StringSQLILike = visit_StringSQLLike

    def visit_ExtractQuery(self, op: Any, *, arg: Any, key: Any) -> Any:
        query = self.f.regexp_extract(arg, r"^[^?#]*\?([^#]*)", 1)
        if key is None:
            return query
        pair = spelled("list_filter(string_split({}, '&'), __x -> starts_with(__x, {} || '='))[1]", query, key)
        return spelled("substring({}, length({}) + 2)", pair, key)

    def visit_HashBytes(self, op: Any, *, arg: Any, how: str) -> Any:
        data = self.f.convert_to(arg, "UTF8") if op.arg.dtype.is_string() else arg
        if how not in ("md5", "sha256", "sha512"):
            raise UnsupportedOperationError(f"dalang has no hash {how}")
        return self.f.decode(self.f.md5(data), "hex") if how == "md5" else self.f[how](data)

    def visit_HexDigest(self, op: Any, *, arg: Any, how: str) -> Any:
        return self.f.encode(self.visit_HashBytes(op, arg=arg, how=how), "hex")

    # Times

    def _make_interval(self, arg: Any, unit: Any) -> Any:
        if unit.singular == "nanosecond":
            raise UnsupportedOperationError("dalang cannot make an interval of nanoseconds")
        length = "3 months" if unit.singular == "quarter" else f"1 {unit.singular}"
        return spelled("({} * INTERVAL {})", arg, length)

    def visit_TimestampFromUNIX(self, op: Any, *, arg: Any, unit: Any) -> Any:
        return spelled("({} + {})", self.cast("1970-01-01", op.dtype), self._make_interval(arg, unit))

    def visit_TimestampTruncate(self, op: Any, *, arg: Any, unit: Any) -> Any:
        if unit.singular == "nanosecond":
            return arg
        zone = _zone(op.arg.dtype)
        return self.f.date_trunc(unit.singular, arg, *([zone] if zone else []))

    def visit_DateTruncate(self, op: Any, *, arg: Any, unit: Any) -> Any:
        return self.cast(self.f.date_trunc(unit.singular, arg), dt.date)

    def visit_TimeTruncate(self, op: Any, *, arg: Any, unit: Any) -> Any:
        return self.cast(self.f.date_trunc(unit.singular, spelled("(DATE '2000-01-01' + {})", arg)), dt.time)

    def visit_TimestampBucket(self, op: Any, *, arg: Any, interval: Any, offset: Any) -> Any:
        origin = verbatim(_EPOCH) if offset is None else spelled(f"({_EPOCH} + {{}})", offset)
        zone = _zone(op.arg.dtype)
        start = self.f.time_bucket(interval, _on_the_clock(arg, op.arg.dtype), origin)
        return self.f.timezone(zone, start) if zone else start

    # Lists and structs

    def visit_Array(self, op: Any, *, exprs: Any) -> Any:
        return self.cast(self.f.array(*exprs), op.dtype)

    def visit_ArrayConcat(self, op: Any, *, arg: Any) -> Any:
        are_known = listed((spelled("{} IS NOT NULL", part) for part in arg), " AND ")
        return self.if_(are_known, listed((self.cast(part, op.dtype) for part in arg), " || "))

    def visit_ArraySlice(self, op: Any, *, arg: Any, start: Any, stop: Any) -> Any:
        def from_start(position: Any) -> Any:
            return spelled("CASE WHEN {0} < 0 THEN greatest(length({1}) + {0}, 0) ELSE {0} END", position, arg)

        first = 1 if start is None else spelled("{} + 1", from_start(start))
        return spelled("({})[{}:{}]", arg, first, self.f.length(arg) if stop is None else from_start(stop))

    def visit_ArraySum(self, op: Any, *, arg: Any) -> Any:
        is_of_booleans = op.arg.dtype.value_type.is_boolean()
        return self.f.list_sum(self.cast(arg, dt.Array(dt.int32)) if is_of_booleans else arg)

    def visit_ArrayMean(self, op: Any, *, arg: Any) -> Any:
        total = self.visit_ArraySum(op, arg=arg)
        total = total if op.dtype.is_decimal() else self.cast(total, dt.float64)
        return spelled("({} / nullif(length(array_remove({}, NULL)), 0))", total, arg)

    def _positions(self, count: Any) -> Any:
        """Return the list from 1 to a count."""
        return spelled("list_range(1, {} + 1, 1)", count)

    def _with_positions(self, arg: Any, param: Any, index: Any, body: Any) -> Any:
        """Return a lambda's body for the position index, with param as the element there."""
        return spelled("list_transform(ARRAY[({})[{}]], {} -> {})[1]", arg, index, param, body)

    def visit_ArrayMap(self, op: Any, *, arg: Any, body: Any, param: Any, index: Any) -> Any:
        if index is None:
            return spelled("list_transform({}, {} -> {})", arg, param, body)
        value = self._with_positions(arg, param, index, body)
        return spelled("list_transform({}, {} -> {})", self._positions(self.f.length(arg)), index, value)

    def visit_ArrayFilter(self, op: Any, *, arg: Any, body: Any, param: Any, index: Any) -> Any:
        if index is None:
            return spelled("list_filter({}, {} -> {})", arg, param, body)
        is_kept = self._with_positions(arg, param, index, body)
        kept = spelled("list_filter({}, {} -> {})", self._positions(self.f.length(arg)), index, is_kept)
        return spelled("list_transform({}, __i -> ({})[__i])", kept, arg)

    def visit_Argument(self, op: Any, **_: Any) -> Any:
        return sg.to_identifier(op.param, quoted=True)

    def visit_ArrayZip(self, op: Any, *, arg: Any) -> Any:
        are_known = listed((spelled("{} IS NOT NULL", part) for part in arg), " AND ")
        positions = self._positions(self.f.greatest(*map(self.f.length, arg)))
        entry = _struct(zip(op.dtype.value_type.names, (spelled("({})[__i]", part) for part in arg)))
        return self.if_(are_known, spelled("list_transform({}, __i -> {})", positions, entry))

    def visit_TimestampRange(self, op: Any, *, start: Any, stop: Any, step: Any) -> Any:
        series = "SELECT __x FROM generate_series({0}, {1}, nullif({2}, INTERVAL '0')) WITH ORDINALITY __u(__x, __i)"
        return spelled(f"ARRAY({series} WHERE __x <> {{1}} ORDER BY __i)", start, stop, step)

    def visit_MapGet(self, op: Any, *, arg: Any, key: Any, default: Any) -> Any:
        found = sge.Null() if op.arg.dtype.value_type.is_null() else spelled("({})[{}]", arg, key)
        value = self.if_(self.f.map_contains(arg, key), found, default)
        return self.if_(spelled("{} IS NOT NULL", arg), value)

    def visit_StructColumn(self, op: Any, *, names: Any, values: Any) -> Any:
        return _struct(zip(names, values))

    def visit_StructField(self, op: Any, *, arg: Any, field: str) -> Any:
        return self.f.struct_extract(arg, field)

    def __sql_name__(self, op: Any) -> str:
        return function_name(op)


def function_name(op: Any) -> str:
    """Return what SQL calls a user's function. Ibis gives each definition a class of its own name."""
    if op.__input_type__.name == "BUILTIN":
        return str(op.__func_name__)
    return "ibis_" + "".join(c if c.isascii() and c.isalnum() else "_" for c in type(op).__name__).lower()


for _operation in spellings.SCALARS:
    setattr(ScalarCompiler, f"visit_{_operation.__name__}", ScalarCompiler._by_spelling)
