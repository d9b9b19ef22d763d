package expr

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
)

// canCoerce reports whether there is an implicit cast. Those go from bigint to decimal to double, and from date to
// timestamp to timestamptz. NULL suits any kind, and untyped text any that it can be read as.
func canCoerce(arg *Expr, wanted table.Kind) bool {
	kind := arg.Type.Kind
	switch {
	case wanted == anyKind:
		return true
	case arg.Untyped && wanted.IsNested():
		return wanted == table.List && strings.HasPrefix(strings.TrimSpace(arg.Value.(string)), "{")
	case arg.Untyped:
		_, err := coerce(arg, wanted)
		return err == nil
	case kind.IsMoment() && wanted.IsMoment():
		return kind <= wanted && (wanted.IsZoned() || !kind.IsZoned())
	case kind == table.Int:
		return wanted.IsNumber()
	case kind == table.Numeric:
		return wanted == table.Numeric || wanted == table.Float
	}
	return kind == wanted || kind == table.Null
}

// canCoerceLeniently is for a call that no signature suits otherwise. A timestamp then loses its nanoseconds, a text
// or a nested value is taken for JSON, and JSON or a UUID for its text.
func canCoerceLeniently(arg *Expr, wanted table.Kind) bool {
	switch kind := arg.Type.Kind; {
	case canCoerce(arg, wanted):
		return true
	case kind.HasNanos():
		return wanted == table.Instant || wanted == table.Timestamp && !kind.IsZoned()
	case wanted == table.JSON:
		return kind == table.Text || kind.IsNested()
	default:
		return wanted == table.Text && (kind == table.JSON || kind == table.UUID)
	}
}

func coerce(e *Expr, kind table.Kind) (*Expr, error) { return coerceIn("", e, kind) }

// coerceIn takes the time zone of the other arguments.
func coerceIn(zone string, e *Expr, kind table.Kind) (*Expr, error) {
	to := table.Of(kind)
	switch {
	case kind == anyKind && e.Untyped:
		return Constant(e.Value), nil
	case kind == anyKind, e.Type.Kind == kind && !e.Untyped:
		return e, nil
	case kind.IsZoned():
		to.Zone = zone
	case kind == table.List:
		to = table.ListOf(e.Type)
	case kind == table.Map:
		to = table.MapOf(text, e.Type)
	case kind == table.Numeric && !e.Untyped:
		to = asNumeric(e)
	}
	if !e.Untyped {
		return Cast(e, to)
	}
	moment, isMoment := table.ReadMoment(e.Value.(string))
	if isMoment && (kind.IsTime() && moment.Kind > kind || kind == table.Time) {
		return nil, fmt.Errorf("%v is not a %v", e, kind)
	}
	return settled(e, to)
}

// zoneAmong returns that of the instants among some values.
func zoneAmong(values []*Expr) (zone string) {
	for _, e := range values {
		zone = cmp.Or(zone, e.Type.Zone)
	}
	return zone
}

// InZone returns the same expression, but with its instants as a query in some time zone sees them.
func InZone(e *Expr, zone string) *Expr {
	if !e.Type.Has(func(t table.Type) bool { return t.Kind.IsZoned() && t.Zone != zone }) {
		return e
	}
	seen := *e
	seen.Type = e.Type.InZone(zone)
	return &seen
}
