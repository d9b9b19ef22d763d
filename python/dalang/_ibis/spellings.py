"""The operations of Ibis whose SQL is one fixed pattern. A field is an argument of the operation, or its type."""

from __future__ import annotations

import ibis.expr.operations as ops

_SPACES = r"E' \t\n\r\x0b\f'"
_JSON_TEXT = "({arg} #>> ARRAY[]::text[])"


def _call(function: str, *arguments: str) -> str:
    return f"{function}({', '.join(f'{{{argument}}}' for argument in arguments or ['arg'])})"


def _unless_null(argument: str, value: str) -> str:
    return f"CASE WHEN {{{argument}}} IS NOT NULL THEN {value} END"


def _json_of(kind: str, value: str) -> str:
    return f"CASE WHEN json_typeof({{arg}}) = '{kind}' THEN {value} END"


def _distinct(elements: str) -> str:
    """Keep the first of each, and one NULL if there is any."""
    return f"(list_distinct({elements}) || list_filter({elements}, __x -> __x IS NULL)[1:1])"


def _url(pattern: str) -> str:
    return f"regexp_extract({{arg}}, '{pattern}', 1)"


_FIRST_WORD = " | ".join(f"(get_byte(__h, {i}) << {8 * i})" for i in range(8))
_AUTHORITY = "^(?:[^:/?#]+:)?//"
_BEFORE_PATH = "^(?:[^:/?#]+:)?(?://[^/?#]*)?"

NUMBERS = {
    **{op: _call(op.__name__.lower()) for op in (ops.Abs, ops.Acos, ops.Asin, ops.Atan, ops.Cos, ops.Sin, ops.Tan)},
    **{op: _call(op.__name__.lower()) for op in (ops.Degrees, ops.Radians, ops.Sign, ops.Sqrt, ops.Exp)},
    **{op: _call(op.__name__.lower()) for op in (ops.Ln, ops.Log2, ops.Log10, ops.IsNan)},
    ops.Atan2: _call("atan2", "left", "right"),
    ops.Cot: "(1 / tan({arg}))",
    ops.Pi: "pi()",
    ops.E: "exp(1)",
    ops.Power: "power({left}, {right})",
    ops.IsInf: "(abs({arg}) = 'Infinity'::double precision)",
    ops.Ceil: "CAST(ceil({arg}) AS {type})",
    ops.Floor: "CAST(floor({arg}) AS {type})",
    ops.BitwiseXor: "({left} # {right})",
    ops.BitwiseNot: "(~ {arg})",
    ops.Xor: "({left} <> {right})",
    ops.RandomScalar: "random()",
    ops.RandomUUID: "gen_random_uuid()",
    ops.Hash: f"list_transform(ARRAY[sha256(convert_to({{arg}}::text, 'UTF8'))], __h -> {_FIRST_WORD})[1]",
    ops.NullIf: _call("nullif", "arg", "null_if_expr"),
    ops.IfElse: "CASE WHEN {bool_expr} THEN {true_expr} ELSE {false_null_expr} END",
    ops.Greatest: _call("greatest"),
    ops.Least: _call("least"),
    ops.Coalesce: _call("coalesce"),
    ops.Between: "({arg} BETWEEN {lower_bound} AND {upper_bound})",
    ops.InValues: "({value} IN ({options}))",
    ops.IdenticalTo: "({left} IS NOT DISTINCT FROM {right})",
    ops.IsNull: "({arg} IS NULL)",
    ops.NotNull: "({arg} IS NOT NULL)",
    ops.Not: "(NOT {arg})",
}

TEXT = {
    ops.Lowercase: _call("lower"),
    ops.Uppercase: _call("upper"),
    ops.Reverse: _call("reverse"),
    ops.StringAscii: _call("ascii"),
    ops.StringLength: _call("length"),
    ops.Strip: f"btrim({{arg}}, {_SPACES})",
    ops.LStrip: f"ltrim({{arg}}, {_SPACES})",
    ops.RStrip: f"rtrim({{arg}}, {_SPACES})",
    ops.Repeat: _call("repeat", "arg", "times"),
    ops.StrRight: _call("right", "arg", "nchars"),
    ops.StartsWith: _call("starts_with", "arg", "start"),
    ops.EndsWith: _call("ends_with", "arg", "end"),
    ops.StringContains: _call("contains", "haystack", "needle"),
    ops.StringReplace: _call("replace", "arg", "pattern", "replacement"),
    ops.StringSplit: _call("string_split", "arg", "delimiter"),
    ops.StringJoin: _call("concat_ws", "sep", "arg"),
    ops.Translate: _call("translate", "arg", "from_str", "to_str"),
    ops.Levenshtein: _call("levenshtein", "left", "right"),
    ops.FindInSet: (
        "CASE contains({needle}, ',') WHEN true THEN 0 "
        "WHEN false THEN coalesce(array_position(ARRAY[{values}], {needle}), 0) END"
    ),
    ops.RegexSearch: _call("regexp_like", "arg", "pattern"),
    ops.RegexSplit: _call("regexp_split_to_array", "arg", "pattern"),
    ops.RegexExtract: _call("regexp_extract", "arg", "pattern", "index"),
    ops.RegexReplace: "regexp_replace({arg}, {pattern}, {replacement}, 'g')",
    ops.ExtractProtocol: _url("^([^:/?#]+):"),
    ops.ExtractAuthority: _url(_AUTHORITY + "([^/?#]*)"),
    ops.ExtractUserInfo: _url(_AUTHORITY + "([^/?#]*)@"),
    ops.ExtractHost: _url(_AUTHORITY + r"(?:[^/?#]*@)?(\[[^\]]*\]|[^:/?#]*)"),
    ops.ExtractPath: _url(_BEFORE_PATH + "([^?#]*)"),
    ops.ExtractFile: _url(_BEFORE_PATH + "([^#]*)"),
    ops.ExtractFragment: _url("#(.*)"),
}

# The argument of these is what the clocks of its type's zone show.
CLOCKS = {
    ops.ExtractYear: "extract(year FROM {arg})",
    ops.ExtractIsoYear: "extract(isoyear FROM {arg})",
    ops.ExtractQuarter: "extract(quarter FROM {arg})",
    ops.ExtractMonth: "extract(month FROM {arg})",
    ops.ExtractWeekOfYear: "extract(week FROM {arg})",
    ops.ExtractDay: "extract(day FROM {arg})",
    ops.ExtractDayOfYear: "extract(doy FROM {arg})",
    ops.ExtractHour: "extract(hour FROM {arg})",
    ops.ExtractMinute: "extract(minute FROM {arg})",
    ops.ExtractSecond: "floor(extract(second FROM {arg}))::bigint",
    ops.ExtractMillisecond: "(extract(microsecond FROM {arg})::bigint / 1000 % 1000)",
    ops.ExtractMicrosecond: "(extract(microsecond FROM {arg})::bigint % 1000000)",
    ops.DayOfWeekIndex: "(extract(isodow FROM {arg}) - 1)",
    ops.DayOfWeekName: _call("dayname"),
    ops.Date: "CAST({arg} AS date)",
    ops.Time: "CAST({arg} AS time)",
}

TIMES = {
    ops.DateNow: "current_date",
    ops.TimestampNow: "timezone('UTC', now())",
    ops.ExtractEpochSeconds: "floor(extract(epoch FROM {arg}))::bigint",
    ops.DateFromYMD: _call("make_date", "year", "month", "day"),
    ops.TimeFromHMS: _call("make_time", "hours", "minutes", "seconds"),
    ops.TimestampFromYMDHMS: _call("make_timestamp", "year", "month", "day", "hours", "minutes", "seconds"),
    ops.Strftime: _call("strftime", "arg", "format_str"),
    ops.StringToDate: "CAST(strptime({arg}, {format_str}) AS date)",
    ops.StringToTime: "CAST(strptime({arg}, {format_str}) AS time)",
    ops.StringToTimestamp: _call("strptime", "arg", "format_str"),
    ops.DateAdd: "CAST({left} + {right} AS date)",
    ops.DateSub: "CAST({left} - {right} AS date)",
    ops.DateDiff: "make_interval(days => {left} - {right})",
    ops.DateDelta: _call("date_diff", "part", "right", "left"),
    ops.TimestampDelta: _call("date_diff", "part", "right", "left"),
    ops.TimeDelta: "date_diff({part}, DATE '2000-01-01' + {right}, DATE '2000-01-01' + {left})",
    ops.IntervalFloorDivide: "({left} / {right})",
}

NESTED = {
    ops.Unnest: _call("unnest"),
    ops.ArrayLength: _call("length"),
    ops.ArrayFlatten: _call("flatten"),
    ops.ArraySort: _call("list_sort"),
    ops.ArrayDistinct: _distinct("{arg}"),
    ops.ArrayUnion: _distinct("array_cat({left}, {right})"),
    ops.ArrayIntersect: _unless_null("right", "list_distinct(list_filter({left}, __x -> list_contains({right}, __x)))"),
    ops.ArrayContains: _call("list_contains", "arg", "other"),
    ops.ArrayRemove: _call("array_remove", "arg", "other"),
    ops.ArrayPosition: _unless_null("arg", _unless_null("other", "coalesce(array_position({arg}, {other}), 0)")),
    ops.ArrayIndex: "list_extract({arg}, CASE WHEN {index} < 0 THEN {index} ELSE {index} + 1 END)",
    ops.ArrayStringJoin: "CASE WHEN length({arg}) > 0 THEN array_to_string({arg}, {sep}) END",
    ops.ArrayRepeat: _unless_null("arg", "flatten(list_transform(list_range(0, {times}, 1), __x -> {arg}))"),
    ops.IntegerRange: _call("list_range", "start", "stop", "step"),
    ops.ArrayMin: _call("list_min"),
    ops.ArrayMax: _call("list_max"),
    ops.ArrayAny: _call("list_max"),
    ops.ArrayAll: _call("list_min"),
    ops.ArrayMode: "(SELECT mode(__x) FROM unnest({arg}) __u(__x))",
    ops.Map: _call("map", "keys", "values"),
    ops.MapLength: _call("cardinality"),
    ops.MapKeys: _call("map_keys"),
    ops.MapValues: _call("map_values"),
    ops.MapContains: _call("map_contains", "arg", "key"),
    ops.MapMerge: _unless_null(
        "left",
        _unless_null(
            "right",
            "map(list_filter(map_keys({left}), __k -> NOT map_contains({right}, __k)) || map_keys({right}), "
            "list_transform(list_filter(map_entries({left}), __e -> NOT map_contains({right}, __e.key)), "
            "__e -> __e.value) || map_values({right}))",
        ),
    ),
    ops.JSONGetItem: "({arg} -> {index})",
    ops.ToJSONArray: _json_of("array", "CAST({arg} AS json[])"),
    ops.ToJSONMap: _json_of("object", "CAST({arg} AS map(text, json))"),
    ops.UnwrapJSONString: _json_of("string", _JSON_TEXT),
    ops.UnwrapJSONInt64: _json_of("number", f"TRY_CAST({_JSON_TEXT} AS bigint)"),
    ops.UnwrapJSONFloat64: _json_of("number", f"CAST({_JSON_TEXT} AS double precision)"),
    ops.UnwrapJSONBoolean: _json_of("boolean", f"CAST({_JSON_TEXT} AS boolean)"),
}

SCALARS = {**NUMBERS, **TEXT, **CLOCKS, **TIMES, **NESTED}
