// Package testing is the folder of all that only tests and benchmarks import.
//
// Start at conformance, which has the harness and the suite that every platform passes. breakage breaks each kind of
// output. oracle has DuckDB on its own, and random expressions. subprocess is a platform of workers without a cluster.
// The packages whose names start with test each set up one thing: a server, a database, a store, a broker, a browser,
// vectors in every encoding, the listings of the API, or the code in the docs.
package testing
