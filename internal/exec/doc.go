// Package exec is the folder of the operators, and of running them in one process.
//
// Start at step. An operator of package plan's graph is turned into a few kinds of step, such as a scan or a shuffle,
// which the local engine, Spark and Flink can all schedule. kernel has the operators on Go values, and columnar those
// on batches of columns. format has the sources and sinks, with what a connector must offer. spill is the memory
// budget, and state what a named job keeps between its batches.
package exec
