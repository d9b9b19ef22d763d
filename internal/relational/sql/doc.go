// Package sql reads SELECT, as PostgreSQL writes it, into relational trees. Start at Query, in ops.go.
//
// A text is parsed when its call is made, so a mistake of syntax needs no file. Its names are bound later, when a job
// is planned and the columns of its sources are known.
//
//	text -> tokens      lexer.go
//	     -> syntax      parser.go and parse_*.go, a recursive descent that gives the types of syntax.go
//	     -> a rel.Node  query.go, which takes the clauses in the order in which SQL evaluates them:
//
//	WITH                with.go, which also binds recursions
//	FROM and joins      from.go and join.go, which give a scope of names (scope.go); pivot.go reshapes that
//	WHERE, subqueries   subquery.go, which makes a join of each, under the guards of guards.go
//	GROUP BY            group.go, with the keys in group_keys.go and the aggregates in aggregates.go
//	windows             window.go, with the frames in window_frame.go
//	the select list     select.go, with ORDER BY and DISTINCT; sets.go has unnest, and limit.go LIMIT
//	each expression     term.go, which looks functions up in a registry of package expr
//
// client.go has what differs for the statement of a SQL client, and confinement.go what a confined job may not do.
//
// The parser and the binder stop at the first mistake by a panic, which catch turns into an error that shows its place
// in the text (mistake.go). So fail, refuse and check do not return if something is wrong.
package sql
