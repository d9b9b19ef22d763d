package expr

import (
	"fmt"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
)

// A Window is what makes a Function look at the other rows of a partition. Like an Aggregate, it asks for some
// primitives, and gives an expression of their results.
type Window struct {
	// Params describes each argument. All but the first Required may be left out.
	Params   []string
	Required int
	// Picks says that it gives the value of another row, and so takes IGNORE NULLS.
	// Framed says that it heeds the frame.
	Picks, Framed bool
	// Bind is given a number of arguments that CheckArgs allows. Its primitives have the names below.
	Bind func(p Planner, args []*Expr) (*Expr, error)
}

// The primitives of window functions. Any count that they take is a bigint.
const (
	RowNumber   = "row_number"
	Rank        = "rank"
	DenseRank   = "dense_rank"
	PercentRank = "percent_rank"
	CumeDist    = "cume_dist"
	Ntile       = "ntile"
	Lag         = "lag"
	Lead        = "lead"
	FirstValue  = "first_value"
	LastValue   = "last_value"
	NthValue    = "nth_value"
)

// CheckArgs refuses a wrong number of arguments.
func (w *Window) CheckArgs(name string, args []*Expr) ([]*Expr, error) {
	switch {
	case w.Required <= len(args) && len(args) <= len(w.Params):
		return args, nil
	case len(w.Params) == 0:
		return nil, fmt.Errorf("%s takes no argument", name)
	}
	return nil, fmt.Errorf("%s takes %s", name, strings.Join(w.Params, " and "))
}

func windowFunctions() []Function {
	value, shifted := []string{"any value"}, []string{"any value", "perhaps a number of rows", "perhaps a default"}
	return []Function{
		{
			Name: RowNumber, Usage: "row_number()",
			Doc:    "The position in the partition, from 1. Peers come in any order.",
			Window: ofPosition(RowNumber, integer),
		},
		{
			Name: Rank, Usage: "rank()",
			Doc:    "The position of the first peer, so there are gaps after ties.",
			Window: ofPosition(Rank, integer),
		},
		{
			Name: DenseRank, Usage: "dense_rank()",
			Doc:    "The number of the group of peers, from 1.",
			Window: ofPosition(DenseRank, integer),
		},
		{
			Name: PercentRank, Usage: "percent_rank()",
			Doc:    "The rank on a scale from 0 to 1.",
			Window: ofPosition(PercentRank, float),
		},
		{
			Name: CumeDist, Usage: "cume_dist()",
			Doc:    "The part of the rows that come earlier or are peers.",
			Window: ofPosition(CumeDist, float),
		},
		{
			Name: Ntile, Usage: "ntile(n)",
			Doc:    "Which of n runs of like length the row is in, from 1. The longer runs come first.",
			Window: &Window{Params: []string{"a number of runs"}, Required: 1, Bind: bindNtile},
		},
		{
			Name: Lag, Usage: "lag(x [, n [, default]])",
			Doc:    "The value n rows earlier, or 1. Outside the partition it is the default, or NULL.",
			Window: &Window{Params: shifted, Required: 1, Picks: true, Bind: bindShift(Lag)},
		},
		{
			Name: Lead, Usage: "lead(x [, n [, default]])",
			Doc:    "As `lag`, but n rows later.",
			Window: &Window{Params: shifted, Required: 1, Picks: true, Bind: bindShift(Lead)},
		},
		{
			Name: FirstValue, Usage: "first_value(x)",
			Doc:    "The value in the frame's first row.",
			Window: inFrame(FirstValue, value...),
		},
		{
			Name: LastValue, Usage: "last_value(x)",
			Doc:    "The value in the frame's last row, which by default is the last peer.",
			Window: inFrame(LastValue, value...),
		},
		{
			Name: NthValue, Usage: "nth_value(x, n)",
			Doc:    "The value in the frame's nth row, or NULL if it has fewer.",
			Window: inFrame(NthValue, "any value", "a number of rows"),
		},
	}
}

func ofPosition(primitive string, result table.Type) *Window {
	return &Window{Bind: func(p Planner, _ []*Expr) (*Expr, error) {
		return p.Accumulate(Primitive{Function: primitive, Type: result}), nil
	}}
}

func inFrame(primitive string, params ...string) *Window {
	bind := func(p Planner, args []*Expr) (*Expr, error) { return pickRow(p, primitive, args[0], args[1:]) }
	return &Window{Params: params, Required: len(params), Picks: true, Framed: true, Bind: bind}
}

func asCount(primitive string, n *Expr) (*Expr, error) {
	if !canCoerce(n, table.Int) {
		return nil, TypeErrorf([]table.Type{n.Type}, "%s counts by an integer, but this is %v", primitive, n.Type)
	}
	return Cast(n, integer)
}

func bindNtile(p Planner, args []*Expr) (*Expr, error) {
	runs, err := asCount(Ntile, args[0])
	if err != nil {
		return nil, err
	}
	return p.Accumulate(Primitive{Function: Ntile, Args: []*Expr{runs}, Type: integer}), nil
}

// pickRow asks for a value from another row. counts has at most one number.
func pickRow(p Planner, primitive string, value *Expr, counts []*Expr) (*Expr, error) {
	if value.Untyped {
		value = Constant(value.Value)
	}
	args := []*Expr{value}
	for _, n := range counts {
		count, err := asCount(primitive, n)
		if err != nil {
			return nil, err
		}
		args = append(args, count)
	}
	return p.Accumulate(Primitive{Function: primitive, Args: args, Type: value.Type}), nil
}

// bindShift tells a row that is missing from one whose value is NULL by fetching a constant from it too.
func bindShift(primitive string) func(Planner, []*Expr) (*Expr, error) {
	return func(p Planner, args []*Expr) (*Expr, error) {
		counts := args[1:min(len(args), 2)]
		value, err := pickRow(p, primitive, args[0], counts)
		if err != nil || len(args) < 3 {
			return value, err
		}
		exists := Must(pickRow(p, primitive, True, counts))
		isOutside := And(IsNull(exists), Not(IsNull(counts[0])))
		return Case([]*Expr{isOutside}, []*Expr{args[2], value})
	}
}
