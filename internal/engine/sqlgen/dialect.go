package sqlgen

import (
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// A Dialect is how one engine spells things, and where it strays from the
// kernels. Its texts are templates for fmt. What has no entry is declined.
type Dialect struct {
	// WideType names the widest type of a kind. That of a decimal keeps the scale.
	WideType func(table.Type) string
	// HeldFloat, if set, takes the place of WideType for the floats of a temporary table.
	HeldFloat string
	// Text and Bytes take a parameter. Zone ends the constant of an instant.
	Text, Bytes, Zone string
	// Literal, if set, writes the other constants, in place of a CAST.
	Literal func(constant any, t table.Type) string
	// Holds, if set, says whether the engine can have a value, given as a Record holds it.
	Holds func(value any) bool
	// OthersAsText says that it holds the types that it lacks as text. See IsSpelled.
	OthersAsText bool
	// HasInfinity says that its dates and timestamps may be infinite.
	HasInfinity bool
	// MaxScale, if set, is the most places of a decimal.
	MaxScale int

	// Spellings picks the dialect's own from those that each function has. A dialect with a Kernel needs none.
	Spellings expr.Dialects
	// Casts is by two kinds, as in "bigint text". It takes the value and the wide type to cast to, and from.
	// "long double" is for a decimal whose digits are not all exact as a float.
	Casts map[string]string
	// Aggregates is by name and perhaps the kind of the result. It takes the value and the wide type of the result.
	// With Windows, it also takes an OVER clause.
	// "sum large" is for integers whose running sum could overflow.
	Aggregates map[string]string
	// Kernel, if set, has the engine call back for every operation but tests and logic. It is given the SQL of
	// each argument of e.
	Kernel func(e *expr.Expr, args []string) string

	// Fail takes a text and a type, and raises an error where a value of that type is needed.
	Fail string
	// Raise is Fail for an engine that can only report a constant text.
	Raise string
	// Raises lists what needs no Fail.
	Raises                         Faults
	IntegerDivision, FloatDivision string
	IsFinite, IsNaN                string
	Decimals                       Decimals
	// Quotient, if set, divides decimals and rounds half away from zero to a scale. Unless the engine has only Raise,
	// it fails for a divisor of zero and for a result of more than 38 digits.
	// It returns nothing for operands that it cannot divide so.
	Quotient func(Division) string

	// Same is IS NOT DISTINCT FROM, and SameKey a form of it that a join can hash.
	Same, SameKey string
	// NoSameKey says that a join can hash no form of it.
	NoSameKey bool
	// Bytewise takes a text that is to be ordered.
	Bytewise string
	// LongestSorted, if set, is the most characters by which the engine orders a text.
	LongestSorted float64
	// GroupKeys has what GROUP BY needs for floats and for longer texts, to tell exactly the different values apart.
	GroupKeys map[table.Kind]string
	// NoNullOrder says that there is no NULLS LAST. NoLimit is the LIMIT that an OFFSET needs.
	NoNullOrder bool
	NoLimit     string
	// Windows is nil for an engine that is given none.
	Windows *Windows
	// KeepsOrder says that rows leave a table or a subquery in their order.
	KeepsOrder bool

	// Joins has the words for each kind but the last three of columnar, which may also be Exists or In.
	Joins map[string]string
	// JoinsInOrder says that the engine joins tables as they are written.
	JoinsInOrder bool
	// Fence, if set, ends a subquery so that it is stored. The engine then indexes it, as it must to join it well.
	Fence string

	// LongestIn is the most constants in one IN.
	LongestIn int
}

// Faults is a set of errors.
type Faults int

// The faults. DecimalOverflow is that of a CAST.
const (
	IntDivisionByZero Faults = 1 << iota
	FloatDivisionByZero
	FloatOverflow
	FloatUnderflow
	DecimalOverflow
	// DecimalUnderflow is raised by a Quotient that heeds the Least of its Division.
	DecimalUnderflow
)

// Decimals says how an engine holds them.
type Decimals int

const (
	// FixedDecimals have the type of their column, of at most 38 digits.
	FixedDecimals Decimals = iota
	// ShortDecimals are fixed too, and those of up to 18 digits give results no longer than that.
	ShortDecimals
	// FreeDecimals take the digits that they need.
	FreeDecimals
	// ScaledDecimals are integers, which are in order only up to 18 digits.
	ScaledDecimals
)

// The ways to write a join as a condition.
const (
	Exists = "EXISTS"
	In     = "IN"
)

// Table gives each key of a list, such as "bigint text,date text", an entry of its own.
func Table(lists map[string]string) map[string]string {
	entries := map[string]string{}
	for list, template := range lists {
		for key := range strings.SplitSeq(list, ",") {
			entries[key] = template
		}
	}
	return entries
}
