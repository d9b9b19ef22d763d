package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/testing/oracle"
	"github.com/dalang/dalang/platform/local"
)

// openTPCDS takes what bench/tpcds.py has written, and leaves out the queries that dalang refuses.
func openTPCDS() suite {
	files := oracle.Files{Dir: dataPath("tpcds-1")}
	var queries []string
	check(json.Unmarshal(must(os.ReadFile(filepath.Join(files.Dir, "queries.json"))), &queries))
	for _, path := range must(filepath.Glob(files.Path("*"))) {
		files.Names = append(files.Names, strings.TrimSuffix(filepath.Base(path), ".parquet"))
	}
	o := must(oracle.Open())
	check(o.Save(files))

	all, s := newSuite(o, files, queries, flag.Args()[2:]), newSession(nil, local.New())
	all.numbers = slices.DeleteFunc(all.numbers, func(number int) bool {
		query := queries[number-1]
		_, err := s.SQL(query, files.Views(s, query)...).Explain(context.Background())
		if err != nil && *explain {
			log.Printf("%d is refused: %v", number, err)
		}
		return err != nil
	})
	return all
}

func tpcds(run runner) func() string {
	all := openTPCDS()
	for _, name := range all.files.Names { // so that each side has seen each file
		run(all.oracle, all.files, "SELECT count(*) FROM "+name)
	}
	return func() string { return all.run(run, *each) }
}
