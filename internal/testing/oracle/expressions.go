package oracle

import (
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/dalang/dalang"
)

// Awkward has a column of each type.
type Awkward struct {
	ID int
	I  *int64
	N  *int32
	F  *float64
	R  *float32
	D  *dalang.Decimal `dalang:",decimal(12,3)"`
	W  *dalang.Decimal `dalang:",decimal(30,10)"`
	S  *string
	B  *bool
	A  *time.Time `dalang:",date"`
	T  *time.Time `dalang:",timestamp"`
	Z  *time.Time
}

// A letter in braces stands for an expression of that column's type. What follows => is how PostgreSQL says the same.
var forms = map[string]string{
	"I": `I; N; 0; -1; 7; 9223372036854775807; NULL::bigint => (SELECT NULL::bigint); {I} + {I}; {I} - {I}; {I} * {I}; {I} / {I}; {I} % {I}; - {I}; abs({I}); sign({I}) => sign({I}::numeric); sign({D});
		length({S}); octet_length({S}); strpos({S}, {S}); {F}::bigint; {D}::bigint; {I}::int; {D}::smallint; {B}::int; {A} - {A}; extract(year FROM {A});
		extract(week FROM {T}); extract(dow FROM {Z}); extract(isoyear FROM {A}); extract(doy FROM {T}); extract(hour FROM {Z}); extract(minute FROM {A}) => extract(minute FROM {A}::timestamp);
		extract(quarter FROM {A}); extract(isodow FROM {A}); round({I}) => {I};
		{I} & {I}; {I} | {I}; {I} # {I}; ~ {I}; {I} >> 3; gcd({I} / 2, {I} / 2); ascii({S}); regexp_count({S}, 'a|é'); extract(day FROM {V}); extract(hour FROM {C});
		cardinality({L}); ({L})[2]; array_position({L}, {I}); extract(century FROM {A})`,
	"F": `F; R::double; (R::real * R::real)::double; coalesce(R::real, 0.1)::double; 0::double; 'NaN'::double; 1e300; {F} + {F}; {F} - {F}; {F} * {F}; {F} / {F}; {F} / 2; {I} * {F}; - {F}; abs({F}); floor({F}); ceil({F});
		trunc({F}); round({F}); sqrt({F}); {I}::double; {D}::double; extract(epoch FROM {Z}); exp({F})`,
	"D": `D; W; 0.5; -2.25; {D} + {D}; {D} - {D}; {D} * {D}; {D} + {I}; {D} * {I}; {D} % {D};
		round({D} / {D}, 3) => round({D}::numeric(99,50) / {D}, 3);
		- {D}; abs({D}); round({D}); round({D}, 2); round({D}, 5); floor({D});
		ceil({D}); trunc({D}); {I}::decimal(20,1); {D}::decimal(8,1); {D}::decimal(38,12)`,
	"S": `S; ''; 'a'; 'É%'; 'x''; --'; {S} || {S}; {S} || {I}; upper({S}) => upper({S} COLLATE pg_c_utf8); lower({S}) => lower({S} COLLATE pg_c_utf8); trim({S}); ltrim({S}, {S}); rtrim({S}, {S}); btrim({S}, {S}); substring({S}, 2);
		substring({S}, 2, 2); substring({S}, {I}, 2) => substring({S}, {I}::int, 2); left({S}, 2); right({S}, 2); right({S}, 0); replace({S}, {S}, {S}); md5({S}); split_part({S}, 'a', 2);
		concat({S}, {I}); concat_ws({S}, {S}, {S}); D::text; (D * W)::text; {B}::text; {A}::text; {T}::text; {Z}::text; F::text; ({F} + 0e0::double)::text;
		{V}::text; {C}::text; {J}::text; {J} ->> 'k'; {J} #>> '{0,k}'; jsonb_typeof({J}); array_to_string({L}, {S}, '*'); to_json({L})::text; format('%L:%5s', {S}, {I});
		to_char({T}, 'IYYY-IW Dy FMMonth DDth HH12:MI:SS.MS am'); to_char({D}, 'FM999G999G990D00S'); regexp_replace({S}, '(a)|é', '<\1>', 'g'); (string_to_array({S}, 'a'))[2];
		encode(convert_to({S}, 'UTF8'), 'base64'); initcap({S}) => initcap({S} COLLATE pg_c_utf8)`,
	"B": `B; true; R = 0.1; R::real = '0.1'; R::real IN (0.1, 7); NULL::boolean => (SELECT NULL::boolean); NOT {B}; {B} AND {B}; {B} OR {B}; {I} = {I}; {I} < {D}; {F} >= {F}; {F} = {F}; {F} < {D}; {D} <> {D}; {D} > {D}; {S} < {S};
		{S} = {S}; {A} <= {T}; {T} = {Z}; {B} < {B}; {F} IS NOT DISTINCT FROM {F}; {S} IS NULL; {I} IN (0, 1, 7, 8, 9, 10, -7); {F} IN (0, 'NaN'); {S} IN ('a', NULL);
		{S} LIKE 'a%'; {S} LIKE '_'; {S} LIKE '%\%'; {S} LIKE {S}; {S} ILIKE 'A_%'; {S} ILIKE 'é%' => {S} COLLATE pg_c_utf8 ILIKE 'é%'; {S} ~ '^a.b'; starts_with({S}, {S}); ends_with({S}, {S}) => starts_with(reverse({S}), reverse({S})); {I}::boolean => {I} <> 0;
		{V} = {V}; {V} < {V}; {C} >= {C}; {L} < {L}; {L} @> {L}; {L} && {L}; {I} = ANY ({L}); {I} < ALL ({L}); {J} = {J}; {J} < {J}; {J} @> {J}; {J} ? 'k'; {S} SIMILAR TO '(a|é)%'`,
	"A": `A; DATE '2024-02-29'; {A} + {I} => {A} + {I}::int; {A} - {I} => {A} - {I}::int; {T}::date; {Z}::date`,
	"T": `T; {A}::timestamp; {Z}::timestamp; {T} + INTERVAL '1 month'; {A} - INTERVAL '1 year 3 hours'; {T} + {I} * INTERVAL '1 second' => {T} + ({I} || ' seconds')::interval; date_trunc('week', {T});
		date_trunc('quarter', {A}); date_trunc('second', {T}); {T} + {V}; {A} + {C}; {Z} AT TIME ZONE 'Europe/Berlin'`,
	"Z": `Z; {T}::timestamptz; {A}::timestamptz; {Z} - INTERVAL '13 months'; date_trunc('day', {Z}); {Z} - {V}; {T} AT TIME ZONE 'America/New_York'`,

	// No column has these types: an interval, a time of day, a list and jsonb.
	"V": `INTERVAL '1 day'; INTERVAL '24 hours'; INTERVAL '-1 month 30 days 0.5 seconds'; T - A; (N % 100) * INTERVAL '1 day 1 second'; {T} - {T}; {C} - {C}; {V} + {V};
		{V} - {V}; - {V}; {V} * 0.25; {V} / 7; age({T}, {T}); justify_interval({V}); date_trunc('hour', {V})`,
	"C": `T::time; TIME '09:30'; {T}::time; {C} + {V}; {C} - {V}`,
	"L": `ARRAY[I, N]; ARRAY[7, NULL, 0]; '{}'::bigint[]; ARRAY[{I}, {I}]; {L} || {L}; {L} || {I}; ({L})[2:3]; array_remove({L}, {I}); array_replace({L}, {I}, {I}); array_sort({L})`,
	"J": `to_jsonb(S); to_jsonb(D); '{"k": [1.0, null], "": true}'::jsonb; jsonb_build_object('k', {J}, 'n', {I}); jsonb_build_array({J}, {B}); to_jsonb({T}); {J} || {J};
		{J} -> 'k'; {J} -> 0; jsonb_strip_nulls({J})`,
}

const anyForms = `; coalesce({X}, {X}); CASE WHEN {B} THEN {X} ELSE {X} END; nullif({X}, {X}); greatest({X}, {X}); least({X}, {X})`

var hole = regexp.MustCompile(`\{.}`)

// A Picker gives a random number below n.
type Picker func(n int) int

var widest = map[string]string{"I": "bigint", "F": "float8", "D": "numeric", "S": `text COLLATE "C"`, "B": "boolean",
	"A": "date", "T": "timestamp", "Z": "timestamptz",
	"V": "interval", "C": "time", "L": "bigint[]", "J": "jsonb"}

// An Expression is one over the columns of Awkward.
type Expression struct {
	Kind string
	// Own is its text for dalang. In that for PostgreSQL, each part is cast to its widest type.
	Own, Postgres string
	// Limits has those that some part of it could pass, and HasDecimals says that a part is a decimal.
	Limits      []Limit
	HasDecimals bool
}

// A Limit is one that docs/sql.md sets, and that PostgreSQL lacks.
type Limit struct {
	// IsPast is a condition for PostgreSQL, which holds in the rows for which dalang may fail with the Error.
	IsPast, Error string
}

var betweenForms = regexp.MustCompile(`;\s+`)

// form picks one with holes, or a leaf.
func (pick Picker) form(kind string, hasHoles bool) string {
	all := strings.ReplaceAll(forms[kind], "'; --", "';--") + strings.ReplaceAll(anyForms, "{X}", "{"+kind+"}")
	var choices []string
	for _, form := range betweenForms.Split(all, -1) {
		if hole.MatchString(form) == hasHoles {
			choices = append(choices, form)
		}
	}
	return choices[pick(len(choices))]
}

// Expression draws one of some kind, with at most so many levels of operations.
func (pick Picker) Expression(kind string, depth int) Expression {
	own, postgres, differs := strings.Cut(pick.form(kind, depth > 0), " => ")
	if !differs {
		postgres = own
	}
	e := Expression{Kind: kind, HasDecimals: kind == "D" || strings.Contains(own, "D * W")}
	var parts []string
	e.Own = hole.ReplaceAllStringFunc(own, func(found string) string {
		part := pick.Expression(found[1:2], pick(depth))
		parts = append(parts, part.Postgres)
		e.Limits = append(e.Limits, part.Limits...)
		e.HasDecimals = e.HasDecimals || part.HasDecimals
		return "(" + part.Own + ")"
	})
	filled := 0
	postgres = hole.ReplaceAllStringFunc(postgres, func(string) string {
		filled++
		return parts[filled-1]
	})
	e.Postgres = "((" + strings.ReplaceAll(postgres, "::double", "::float8") + ")::" + widest[kind] + ")"
	switch {
	case strings.Contains("ATZ", kind) && strings.ContainsAny(own, "+-/") && depth > 0:
		e.Limits = append(e.Limits, withinYears(e.Postgres))
		if strings.HasSuffix(own, " {V}") && len(parts) == 2 {
			// An interval is added in steps, first its months and then its days, and each must stay within the years.
			sign := strings.Fields(own)[1]
			for _, unit := range []string{"month", "day"} {
				step := parts[0] + sign + "date_trunc('" + unit + "', " + parts[1] + ")"
				e.Limits = append(e.Limits, withinYears(step))
			}
		}
	case own == "{S} LIKE {S}":
		e.Limits = append(e.Limits, Limit{"right(" + parts[1] + `, 1) = '\'`, "must not end with its escape"})
	}
	return e
}

func withinYears(moment string) Limit {
	return Limit{"extract(year FROM " + moment + ") NOT BETWEEN 1 AND 9999", "years 1 to 9999"}
}

// Kind returns a letter for Expression.
func (pick Picker) Kind() string { return string("IFDSBATZIFDSB"[pick(13)]) }

func (pick Picker) value[T any](values ...T) *T {
	if i := pick(len(values) + 1); i < len(values) {
		return &values[i]
	}
	return nil
}

// Row returns random values.
func (pick Picker) Row() Awkward {
	decimals := func(texts string) (all []dalang.Decimal) {
		for text := range strings.FieldsSeq(texts) {
			d, _ := dalang.ParseDecimal(text)
			all = append(all, d)
		}
		return all
	}
	day := func(year, month, day int) time.Time {
		return time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	}
	days := []time.Time{day(1, 1, 1), day(1600, 1, 1), day(1969, 12, 31), day(2021, 1, 3), day(2024, 1, 31), day(2024, 12, 30), day(9999, 12, 31)}
	times := []time.Time{days[0], days[2].Add(23*time.Hour + 500*time.Millisecond), days[4], days[4].Add(time.Microsecond), days[6].Add(24*time.Hour - time.Second)}
	return Awkward{
		I: pick.value[int64](0, 1, -1, 2, 7, -7, 1<<53+1, math.MaxInt64, math.MinInt64, 1<<31),
		N: pick.value[int32](0, 3, -2, math.MaxInt32, math.MinInt32),
		F: pick.value(0, math.Copysign(0, -1), 0.5, 2.5, -1.5, 0.1, 1e308, -1e308, 5e-324, 1<<63, math.NaN(), math.Inf(1), math.Inf(-1)),
		R: pick.value[float32](0.1, -2.5, math.MaxFloat32),
		D: pick.value(decimals("0 0.5 -0.5 2.5 -0.001 1.005 999999999.999 -999999999.999")...),
		W: pick.value(decimals("0 0.1 -2.0000000005 99999999999999999999.9999999999 9007199254740993.5")...),
		S: pick.value("", "a", "A", "a ", " ba\u00a0", "é", "É%", "e\u0301a", "a\nb", "a\x00b", "日本語のabc", "👩‍🎨", `\`, "a long text, which is not held inline"),
		B: pick.value(true, false),
		A: pick.value(days...), T: pick.value(times...), Z: pick.value(times...),
	}
}
