package main

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"

	"github.com/dalang/dalang/internal/testing/oracle"
)

// openTPCDS takes what bench/tpcds.py has written.
func openTPCDS() suite {
	files := oracle.Files{Dir: dataPath("tpcds-1")}
	var queries []string
	check(json.Unmarshal(must(os.ReadFile(filepath.Join(files.Dir, "queries.json"))), &queries))
	for _, path := range must(filepath.Glob(files.Path("*"))) {
		files.Names = append(files.Names, strings.TrimSuffix(filepath.Base(path), ".parquet"))
	}
	o := must(oracle.Open())
	check(o.Save(files))

	return newSuite(o, files, queries, flag.Args()[2:])
}

func tpcds(run runner) func() string {
	all := openTPCDS()
	for _, name := range all.files.Names { // so that each side has seen each file
		run(all.oracle, all.files, "SELECT count(*) FROM "+name)
	}
	return func() string { return all.run(run, *each) }
}
