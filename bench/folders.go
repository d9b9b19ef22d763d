package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dalang/dalang"
	_ "github.com/dalang/dalang/connector/csv" // for the files
	"github.com/dalang/dalang/connector/parquet"
	"github.com/dalang/dalang/internal/system/storage"
)

func idleFolder(t *table) {
	idle := ownJob("dalang", "load-new-files", 10)
	idle.runOnce() // which reads them all
	m := measure(idle, ownJob("listing", "list-files", 10))
	t.atMost("idle-folder", m[0], "the listing", m[1], 2)
}

// manyFiles returns a folder of 100,000, with a row in each.
func manyFiles() string {
	folder := filepath.Join(*dataDir, "many-files")
	return generate(folder, func() error {
		err := os.MkdirAll(folder, 0o777)
		for i := 0; i < 100_000 && err == nil; i++ {
			err = os.WriteFile(fmt.Sprintf("%s/events-%06d.csv", folder, i), fmt.Appendf(nil, "n\n%d\n", i), 0o666)
		}
		return err
	}) + "/"
}

func loadNewFiles(s *dalang.Session, _ int) func() func() string {
	rows, target := s.SQL("FROM '"+manyFiles()+"'"), parquet.File(filepath.Join(*dataDir, "many-files-loaded")+"/")
	return func() func() string {
		check(rows.Write(context.Background(), target, dalang.Append, dalang.Incremental("bench")))
		return func() string { return "" }
	}
}

func listFiles(*dalang.Session, int) func() func() string {
	folder := manyFiles()
	return func() func() string {
		_, err := storage.Find(context.Background(), storage.DefaultSettings(), folder)
		check(err)
		return func() string { return "" }
	}
}
