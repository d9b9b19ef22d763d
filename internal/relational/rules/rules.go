// Package rules rewrites relational trees into ones that give the same rows for less work. Start at phases.
//
// A rule matches one node, and returns the node to put in its place. That must give at least the same columns, and the
// same rows. A condition that can fail, such as 10 / x > 1, may not overtake another condition, nor move to one input
// of a join. As in PostgreSQL, though, one between two tables may meet rows that a third would drop. A Rewriter
// applies the rules (driver.go).
//
// To add a rule, write its file and name it in phases. Give it cases in testdata where it fires and where it must not;
// a test insists on both. The random queries then run with it on and off.
package rules

import "slices"

// phases run in order, each over the whole tree.
var phases = []phase{
	{topDown, []rule{inlineSingleUse}},
	{topDown, pushDown},
	{bottomUp, []rule{dropEmptyBranches, deriveFilterFromOr, mergeTotals}},
	{topDown, append(slices.Clip(pushDown), carryAcrossEquality)}, // again, for what has been derived
	{bottomUp, []rule{pushFilterIntoShared}},
	{bottomUp, []rule{copyExpandingShared, rewriteShared}}, // the latter is in driver.go
	// By now each filter is where it will stay, so the sizes that these rules go by are final.
	{bottomUp, []rule{
		orderJoins,
		preaggregateUnion,
		preaggregateJoin,
		computeCommonOnce,
		keepTopRows,
		keepTopOfGroups,
		stopRecursion,
	}},
	{bottomUp, []rule{groupOnlyMatches, joinOnlyMatches}},
}

// pushDown moves each condition toward the sources, so that rows are dropped early.
var pushDown = []rule{
	readOnlyUsedFields,
	mergeFilters,
	factorOr,
	pushFilterThroughCompute,
	pushFilterThroughSort,
	pushFilterThroughAggregate,
	pushFilterThroughWindow,
	pushFilterThroughUnnest,
	pushFilterThroughUnion,
	simplifyOuterJoin,
	pushFilterThroughJoin,
	mergeFilterIntoJoin,
	pushJoinConditions,
	pushFilterIntoScan,
}

// Names lists the rules that can be switched off.
func Names() (names []string) {
	for _, p := range phases {
		for _, r := range p.rules {
			if r.name != "" && !slices.Contains(names, r.name) {
				names = append(names, r.name)
			}
		}
	}
	return names
}

// Optional lists those that dalang.testing.rewrites=false switches off.
// The others turn FROM a, b WHERE a.x = b.x into a join, which would otherwise try every pair of rows.
func Optional() []string {
	needed := []string{mergeFilters.name, factorOr.name, mergeFilterIntoJoin.name, pushJoinConditions.name}
	return slices.DeleteFunc(Names(), func(name string) bool { return slices.Contains(needed, name) })
}
