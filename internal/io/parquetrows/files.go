// Package parquetrows reads and writes Parquet as batches of columns: plain
// files and folders by the names of their columns, and a table format's files by field ID.
package parquetrows

// Files are those at a URL, with the options of connector/parquet.
type Files struct {
	URL               string
	PartitionBy       []string
	Truncate, Dataset bool
	Compression       string
}
