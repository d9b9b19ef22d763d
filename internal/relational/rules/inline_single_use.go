package rules

import "github.com/dalang/dalang/internal/relational/rel"

// InlineSingleUse makes a shared table that is used once a part of the plan that uses it,
// so that the other rules can work across its edge.
//
//	Filter x > 1           Filter x > 1
//	  Ref totals     =>      Aggregate
//	                           Scan
//
// A table's first use has the table's own columns, so nothing is renamed.
var inlineSingleUse = newRule("InlineSingleUse", func(_ *Rewriter, ref *rel.Ref) rel.Node {
	if !ref.Shared.IsUsedOnly(1) {
		return nil
	}
	return ref.Shared.Table.Node
})
