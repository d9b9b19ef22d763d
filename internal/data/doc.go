// Package data is the folder of values.
//
// Start at table, which has the types of columns and batches of them. expr computes on those, and has the functions
// of SQL, with jsondoc for those of JSON.
// codec turns any Go value into bytes, for spills, object files and other processes.
package data
