// Package job is the folder of one job's course, from its graph to its report.
//
// Start at executor, which has a Session plan a job, run it and commit it. optimizer estimates the operators and
// places them on engines. history remembers earlier runs for that, and report tells what happened.
// incremental runs a named job in batches.
// handle is the way from the typed API's values to the executor's.
package job
