"""An Ibis expression as dalang's SQL. This has the relations and the aggregates, and scalars.py the other values."""

from __future__ import annotations

from typing import Any

import ibis.expr.datatypes as dt
import ibis.expr.operations as ops
import sqlglot as sg
import sqlglot.expressions as sge
from ibis.backends.sql.compilers.base import STAR
from ibis.backends.sql.rewrites import (
    lower_sample,
    split_select_distinct_with_order_by,
    subtract_one_from_array_map_filter_index,
)
from ibis.common.exceptions import UnsupportedOperationError

from .dialect import listed, spelled, verbatim
from .scalars import ScalarCompiler


def _name(name: str) -> Any:
    return sg.to_identifier(name, quoted=True)


def _everything_of(query: str) -> Any:
    """Return a user's query as it is written, since sqlglot does not know all that dalang does."""
    text = query.strip().rstrip(";")
    return sg.select(STAR).from_(sge.Subquery(this=verbatim(f"{text}\n"), alias=sge.TableAlias(this=_name("query"))))


class Compiler(ScalarCompiler):
    supports_qualify = True
    rewrites = (subtract_one_from_array_map_filter_index, *ScalarCompiler.rewrites)
    post_rewrites = (split_select_distinct_with_order_by,)

    LOWERED_OPS = {ops.Sample: lower_sample()}  # noqa: RUF012 - Ibis declares it
    UNSUPPORTED_OPS = (ops.RowID, ops.Kurtosis)

    # Relations

    def visit_SQLQueryResult(self, op: Any, *, query: str, **_: Any) -> Any:
        return _everything_of(query).subquery(copy=False)

    def visit_SQLStringView(self, op: Any, *, query: str, **_: Any) -> Any:
        return _everything_of(query)

    def add_query_to_expr(self, *, name: str, table: Any, query: str) -> str:
        view = ops.SQLStringView(parent=table.alias(name).op(), query=query, schema=table.schema())
        return str(self.to_sqlglot(view.to_expr()).sql(self.dialect))

    def visit_JoinLink(self, op: Any, *, how: str, table: Any, predicates: Any) -> Any:
        if how == "asof":
            return sge.Join(this=table, method="ASOF", side="LEFT", on=sg.and_(*predicates))
        if how in ("positional", "any_left", "any_inner"):
            raise UnsupportedOperationError(f"dalang has no {how} join")
        return super().visit_JoinLink(op, how=how, table=table, predicates=predicates)

    def visit_TableUnnest(
        self, op: Any, *, parent: Any, column: Any, column_name: str, offset: str | None, keep_empty: bool
    ) -> Any:
        # Within a struct of its own, an element that is a struct stays one column.
        source = spelled("unnest(list_transform({}, __x -> {{__x: __x}})) WITH ORDINALITY __u(__x, __i)", column)
        columns = {name: sg.column(name, table=parent.alias_or_name, quoted=True) for name in op.parent.schema}
        columns[column_name] = verbatim("__u.__x")
        if offset is not None:
            columns[offset] = verbatim("(__u.__i - 1)")
        join = sge.Join(this=source, side="LEFT", on=sge.true()) if keep_empty else sge.Join(this=source, kind="CROSS")
        return sg.select(*self._cleanup_names(columns)).from_(parent).join(join)

    # Aggregates

    def _aggregate(self, function: str, *arguments: Any, where: Any, order_by: Any = (), distinct: bool = False) -> Any:
        inside = spelled("DISTINCT {}" if distinct else "{}", listed(arguments))
        if order_by:
            inside = spelled("{} ORDER BY {}", inside, listed(order_by))
        call = spelled(function + "({})", inside)
        return call if where is None else spelled("{} FILTER (WHERE {})", call, where)

    def _known(self, value: Any, where: Any) -> Any:
        is_known = spelled("({} IS NOT NULL)", value)
        return is_known if where is None else spelled("({} AND {})", is_known, where)

    def _number(self, op: Any, value: Any) -> Any:
        return self.cast(value, dt.int32) if op.dtype.is_boolean() else value

    def _fraction(self, op: Any, value: Any) -> Any:
        """Return the argument of an aggregate that Ibis gives as a float, unless it is of decimals."""
        return (
            self.cast(self._number(op, value), dt.float64) if op.dtype.is_integer() or op.dtype.is_boolean() else value
        )

    def visit_Sum(self, op: Any, *, arg: Any, where: Any) -> Any:
        return self._aggregate("sum", self._number(op.arg, arg), where=where)

    def visit_Mean(self, op: Any, *, arg: Any, where: Any) -> Any:
        return self._aggregate("avg", self._fraction(op.arg, arg), where=where)

    def visit_CountDistinct(self, op: Any, *, arg: Any, where: Any) -> Any:
        return self._aggregate("count", arg, where=where, distinct=True)

    def visit_CountDistinctStar(self, op: Any, *, arg: Any, where: Any) -> Any:
        row = spelled("ROW({})", listed(map(_name, op.arg.schema)))
        return self._aggregate("count", row, where=where, distinct=True)

    def visit_Correlation(self, op: Any, *, left: Any, right: Any, how: str, where: Any) -> Any:
        # That of a sample is the same, since the corrections cancel.
        return self._aggregate("corr", self._number(op.left, left), self._number(op.right, right), where=where)

    def visit_Quantile(self, op: Any, *, arg: Any, quantile: Any, where: Any) -> Any:
        function = "quantile_cont" if op.arg.dtype.is_numeric() else "quantile_disc"
        return self._aggregate(function, self._fraction(op.arg, arg), quantile, where=where)

    visit_MultiQuantile = visit_ApproxQuantile = visit_ApproxMultiQuantile = visit_Quantile

    def visit_Median(self, op: Any, *, arg: Any, where: Any) -> Any:
        return self.visit_Quantile(op, arg=arg, quantile=0.5, where=where)

    def visit_ApproxMedian(self, op: Any, *, arg: Any, where: Any) -> Any:
        # Ibis gives it the type of its argument.
        return self._aggregate("quantile_disc", arg, 0.5, where=where)

    def visit_First(self, op: Any, *, arg: Any, where: Any, order_by: Any, include_null: bool) -> Any:
        where = where if include_null else self._known(arg, where)
        if order_by:
            return self._aggregate(type(op).__name__.lower(), arg, where=where, order_by=order_by)
        # The rows of a group have no order, but a list takes that of a sorted table.
        return self.f.list_extract(self._aggregate("array_agg", arg, where=where), 1 if type(op) is ops.First else -1)

    visit_Last = visit_First

    def visit_ArgMin(self, op: Any, *, arg: Any, key: Any, where: Any) -> Any:
        # Unlike arg_min, this gives NULL if that is what the row with the least key has.
        order = spelled("{}" if isinstance(op, ops.ArgMin) else "{} DESC", key)
        return self._aggregate("first", arg, where=self._known(key, where), order_by=[order])

    visit_ArgMax = visit_ArgMin

    def visit_ArrayCollect(
        self, op: Any, *, arg: Any, where: Any, order_by: Any, include_null: bool, distinct: bool
    ) -> Any:
        where = where if include_null else self._known(arg, where)
        return self._aggregate("array_agg", arg, where=where, order_by=order_by, distinct=distinct)

    def visit_GroupConcat(self, op: Any, *, arg: Any, sep: Any, where: Any, order_by: Any) -> Any:
        return self._aggregate("string_agg", self.cast(arg, dt.string), sep, where=where, order_by=order_by)

    # Windows

    def visit_WindowFunction(self, op: Any, *, func: Any, **frame: Any) -> Any:
        function = op.func
        if isinstance(function, (ops.RankBase, ops.NTile, ops.PercentRank, ops.CumeDist, ops.Lag, ops.Lead)):
            frame["order_by"] = [
                key for key, given in zip(frame["order_by"], op.order_by) if given.arg.shape.is_columnar()
            ]
        return super().visit_WindowFunction(op, func=func, **frame)

    def visit_WindowBoundary(self, op: Any, *, value: Any, preceding: bool) -> Any:
        if isinstance(op.value, ops.Literal) and op.value.dtype.is_numeric():
            value = sge.convert(op.value.value)
        return super().visit_WindowBoundary(op, value=value, preceding=preceding)


compiler = Compiler()
