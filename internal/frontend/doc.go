// Package frontend is the folder of what is built on the public API, for the command.
//
// Start at server, which takes jobs over HTTP. jsonplan turns their plans into graphs, and python runs their Python
// functions. calibrate measures the platforms of a machine. shell is the SQL shell, which edits and draws with terminal.
package frontend
