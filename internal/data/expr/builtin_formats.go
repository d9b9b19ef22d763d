package expr

import (
	"errors"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
)

func formatFunctions() []Function {
	return []Function{
		{
			Name: "to_char", Usage: "to_char(x, pattern)", Bind: bindWriting,
			Doc: "A time, an interval or a number as text, " +
				"by a [pattern](types.md#patterns) such as `YYYY-MM-DD` or `9,990.00`.",
			Signatures: slices.Concat(writing(compileTemplate), numberWriting(), []Signature{
				{
					Params: kinds(table.Interval, table.Text), Result: checking(compileTemplate, text),
					Kernel: formatPeriods, SQL: nowhere,
				},
			}),
		},
		{
			Name: "to_date", Usage: "to_date(s, pattern)",
			Doc:        "The date that a text spells by a pattern such as `DD.MM.YYYY`.",
			Signatures: []Signature{reading(compileTemplate, date, false)},
		},
		{
			Name: "to_timestamp", Usage: "to_timestamp(s, pattern)", Bind: bindToTimestamp,
			Doc: "The timestamptz that a text spells by a pattern. Given a number, that of so many seconds since 1970.",
			Signatures: []Signature{
				failing(kernelOnly(instant, unary(fromEpoch), table.Float)),
				inSessionZone(reading(compileTemplate, instant, false)),
			},
		},
		{
			Name: "to_number", Usage: "to_number(s, pattern)",
			Doc: "The decimal that a text spells by a constant pattern such as `9G999D99`.",
			Signatures: []Signature{
				{
					Params: twoTexts, Result: readNumberType, Kernel: readNumbers, ReadsConstants: true,
					CanFail: always, SQL: nowhere,
				},
			},
		},
		{
			Name: "strftime", Usage: "strftime(t, pattern)", Bind: bindWriting,
			Doc:        "A date or time as text, by a pattern such as `%Y-%m-%d %H:%M`.",
			Signatures: writing(compilePercents),
		},
		{
			Name: "strptime", Usage: "strptime(s, pattern)", Bind: bindStrptime,
			Doc:        "The timestamp that a text spells by such a pattern. With `%z` or `%Z` it is a timestamptz.",
			Signatures: []Signature{reading(compilePercents, timestamp, false)},
		},
		{
			Name: "try_strptime", Usage: "try_strptime(s, pattern)", Bind: bindStrptime,
			Doc:        "The same, but NULL for a text that does not match.",
			Signatures: []Signature{reading(compilePercents, timestamp, true)},
		},
		nameFunction("dayname", "The English name of the weekday.", "%A"),
		nameFunction("monthname", "The English name of the month.", "%B"),
	}
}

func nameFunction(name, doc, pattern string) Function {
	bind := standingFor(1, func(args []*Expr) (*Expr, error) { return Call("strftime", args[0], Constant(pattern)) })
	return Function{Name: name, Usage: name + "(t)", Doc: doc, Bind: bind}
}

type templateCompiler = func(string) ([]templatePiece, error)

// checking is the Result of a signature that checks a constant pattern while the query is bound.
func checking[T any](compile func(string) (T, error), t table.Type) func([]*Expr) (table.Type, error) {
	return func(args []*Expr) (table.Type, error) {
		pattern, _ := args[1].Value.(string)
		_, err := compile(pattern)
		return t, err
	}
}

// inSessionZone adds a last parameter, which the function's Bind fills with the session's time zone.
func inSessionZone(s Signature) Signature {
	s.Params = append(slices.Clone(s.Params), table.Text)
	s.ReadsConstants = true
	return s
}

func writing(compile templateCompiler) []Signature {
	kernel := func(call *Expr) Kernel { return formatTimes(call, compile) }
	timestamps := kinds(table.Timestamp, table.Instant, table.NanoTimestamp, table.NanoInstant)
	return mapped(timestamps, func(kind table.Kind) Signature {
		s := Signature{Params: kinds(kind, table.Text), Result: checking(compile, text), Kernel: kernel, SQL: nowhere}
		if kind.IsZoned() {
			return inSessionZone(s)
		}
		return s
	})
}

func bindWriting(s Site) (*Expr, error) {
	if len(s.Args) != 2 {
		return nil, s.Function.mismatch(s.Args)
	}
	switch value := s.Args[0]; {
	case value.Type.Kind.IsZoned():
		return s.Function.Resolve(value, s.Args[1], Constant(value.Type.Zone))
	case value.Type.Kind == table.Date && s.Function.Name == "to_char":
		return s.Function.Resolve(Must(Cast(value, s.instantType())), s.Args[1], Constant(ZoneOf(s.Now)))
	case value.Type.Kind == table.Time:
		return s.Function.Resolve(Must(Cast(value, period)), s.Args[1])
	}
	return s.Function.Resolve(s.Args...)
}

func reading(compile templateCompiler, result table.Type, isLenient bool) Signature {
	kernel := func(call *Expr) Kernel { return parseTimes(call, compile, isLenient) }
	return Signature{Params: twoTexts, Result: checking(compile, result), Kernel: kernel, CanFail: always, SQL: nowhere}
}

func bindToTimestamp(s Site) (*Expr, error) {
	if len(s.Args) == 2 {
		return s.Function.Resolve(s.Args[0], s.Args[1], Constant(ZoneOf(s.Now)))
	}
	return s.Function.Resolve(s.Args...)
}

func bindStrptime(s Site) (*Expr, error) {
	if len(s.Args) != 2 || !s.Args[1].IsConstant() {
		return nil, errors.New("strptime takes a text and a constant pattern")
	}
	clock, err := s.Function.Resolve(s.Args...)
	pattern, _ := s.Args[1].Value.(string)
	if err != nil || !strings.Contains(strings.ToLower(strings.ReplaceAll(pattern, "%%", "")), "%z") {
		return clock, err
	}
	return Cast(clock, instant) // it has been brought to UTC
}
