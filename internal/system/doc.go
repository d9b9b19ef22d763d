// Package system is the folder of what the process has around it: settings, disks, memory, child processes and its
// own binary. Nothing in it knows of jobs.
//
// Start at config, which reads keys, and storage, which opens URLs and writes output that is all or nothing.
// state keeps the files under dalang.state. memory allocates and prefetches for hash tables, child starts
// a process with pipes, and ship finds functions, types and objects in the running binary. plugin knows which
// connectors, stores and platforms there are. buffers reuses large slices of bytes.
package system
