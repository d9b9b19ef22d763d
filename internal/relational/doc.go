// Package relational is the folder of queries, from their text to operators.
//
// A query goes through its packages in this order. sql parses it, and binds its names into a tree of rel. rules
// rewrites the tree. expand drives those two for a whole job, and turns the trees into operators. Start at rel.
// change plans the writes that change a part of a table, and streaming the batches of a named job.
package relational
