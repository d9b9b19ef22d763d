package rules

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/relational/rel"
)

// PushFilterIntoScan tells a source the conditions, so that it can skip files, row groups or rows.
// A source need not test them exactly, so the filter stays.
//
//	Filter x > 1          Filter x > 1
//	  Scan          =>      Scan where x > 1
var pushFilterIntoScan = overInput("PushFilterIntoScan", func(filter *rel.Filter, scan *rel.Scan) rel.Node {
	mustNotRepeat := func(e *expr.Expr) bool { return e.IsVolatile() || e.CallsExternal() }
	conditions := slices.DeleteFunc(filter.Exprs(), mustNotRepeat)
	if slices.Equal(scan.Conditions, conditions) {
		return nil
	}
	return filter.WithInputs(&rel.Scan{Leaf: scan.Leaf, Source: scan.Source, Conditions: conditions})
})
