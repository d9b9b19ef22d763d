package expr

import (
	"cmp"
	"errors"
	"math"

	"github.com/dalang/dalang/internal/data/table"
)

const (
	opTryCast      = "try_cast"
	opCastInZone   = "cast in zone"
	opRoundSeconds = "round seconds"
	opStandIn      = "sort key"
	opUUIDSpelling = "as uuid"
)

func castFunctions() []Function {
	valueAndZone := kinds(anyKind, table.Text)
	return []Function{
		{
			Name: opTryCast, Visibility: Operator, Usage: "TRY_CAST(x AS type)",
			Doc: "As `CAST`, but NULL for a value that does not fit.",
			Signatures: []Signature{{
				Params: valueAndZone, Result: typeOfFirst, Kernel: castInZone, ReadsConstants: true, SQL: nowhere,
			}},
		},
		{
			Name: opCastInZone, Visibility: Internal,
			Doc: "A cast from or to an instant, in a time zone that is not UTC.",
			Signatures: []Signature{{
				Params: valueAndZone, Result: typeOfFirst, Kernel: castInZone, ReadsConstants: true, SQL: nowhere,
				CanFail: func(call *Expr) bool { return !table.Widens(call.Args[0].Type, call.Type) },
			}},
		},
		{
			Name: opRoundSeconds, Visibility: Internal,
			Doc: "A timestamp with some places of a second, for a cast such as timestamp(0).",
			Signatures: mapped(kinds(table.Timestamp, table.Instant), func(kind table.Kind) Signature {
				return Signature{
					Params: kinds(kind, table.Int), Result: typeOfFirst, Kernel: stateless(binary(roundSeconds)),
					CanFail: always, SQL: nowhere,
				}
			}),
		},
		{
			Name: opStandIn, Visibility: Internal,
			Doc: "What is compared in place of a value. See table.StandIns.",
			Signatures: []Signature{{
				Params: kinds(anyKind), Kernel: standIns, SQL: nowhere,
				Result: func(args []*Expr) (table.Type, error) { return args[0].Type.StandInType(), nil },
			}},
		},
		{
			Name: opUUIDSpelling, Visibility: Internal,
			Doc: "A text as the UUID is written that it stands for, if any.",
			Signatures: []Signature{
				{Params: oneText, Result: returns(text), Kernel: stateless(total(uuidSpelling)), SQL: nowhere},
			},
		},
	}
}

// TryCast is Cast with NULL for each value that does not fit.
func TryCast(e *Expr, to table.Type) (*Expr, error) {
	if !table.Convertible(e.Type, to) || table.Widens(e.Type, to) {
		return Cast(e, to)
	}
	return builtins.byName[opTryCast].node(0, to, []*Expr{e, Constant(zoneOfCast(e.Type, to))}), nil
}

// zoneOfCast returns the time zone that a cast depends on, unless that is UTC.
func zoneOfCast(from, to table.Type) string {
	if from.Kind.IsZoned() && to.Kind.IsZoned() || from.Kind == table.Null {
		return ""
	}
	return cmp.Or(from.ZoneWithin(), to.ZoneWithin())
}

func castInZone(call *Expr) Kernel {
	zone, err := table.LoadZone(call.Args[1].Value.(string))
	return func(_ *table.Arena, args []table.Vector) (table.Vector, error) {
		switch {
		case err != nil:
			return table.Vector{}, err
		case call.Op == opTryCast:
			return table.TryCast(args[0], call.Args[0].Type, call.Type, zone), nil
		}
		return table.Cast(args[0], call.Args[0].Type, call.Type, zone)
	}
}

// RoundSeconds rounds a timestamp or an instant to at most 6 places of a second.
func RoundSeconds(e *Expr, places int64) (*Expr, error) {
	return Call(opRoundSeconds, e, Constant(int64(math.Pow10(int(6-places)))))
}

// roundSeconds rounds a half away from the year 2000, from which PostgreSQL counts.
func roundSeconds(micros, unit int64) (int64, error) {
	const startOf2000 = 10_957 * table.MicrosPerDay
	if table.IsInfinite(micros, table.Timestamp) {
		return micros, nil
	}
	half := unit / 2
	if micros < startOf2000 {
		half = (unit - 1) / 2
	}
	rounded := table.FloorDiv(micros+half, unit) * unit
	if rounded >= (table.LastDay+1)*table.MicrosPerDay {
		return 0, errors.New("the rounded timestamp is after the year 9999")
	}
	return rounded, nil
}

// OrderKey returns what kernels must sort by, to have e in its order. For most types that is e.
func OrderKey(e *Expr) *Expr { return standIn(e, true) }

// EqualityKey returns what they must group or match by.
func EqualityKey(e *Expr) *Expr { return standIn(e, false) }

func standIn(e *Expr, forOrder bool) *Expr {
	if !e.Type.NeedsStandIn(forOrder) {
		return e
	}
	return Must(Call(opStandIn, e))
}

func standIns(call *Expr) Kernel {
	return func(_ *table.Arena, args []table.Vector) (table.Vector, error) {
		return table.StandIns(args[0], call.Args[0].Type), nil
	}
}

func uuidSpelling(s string) string {
	spelled, _ := table.ParseUUID(s)
	return spelled
}

// meetText prepares a text for a comparison with a UUID, with JSON or with an enum. The two would otherwise meet as
// texts, and be compared by their letters.
func meetText(a, b *Expr, isOrdering bool) (_, _ *Expr, err error) {
	meet := func(own, other *Expr) (*Expr, error) {
		switch {
		case own.Type.Kind != table.Text:
			return own, nil
		case other.Type.Kind == table.UUID && !own.Untyped:
			return Call(opUUIDSpelling, own)
		case other.Type.Kind == table.JSON, other.Type.Enum != nil && isOrdering:
			return Cast(own, other.Type)
		}
		return own, nil
	}
	a, err = meet(a, b)
	if err == nil {
		b, err = meet(b, a)
	}
	return a, b, err
}
