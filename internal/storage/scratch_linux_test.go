package storage

import (
	"errors"
	"io"
	"os"
	"testing"
	"time"
)

// A name that came and went would change the folder's time, and a kill in between would leave it.
func TestAScratchNeverHasAName(t *testing.T) {
	dir, before := t.TempDir(), time.Unix(1e9, 0)
	if err := os.Chtimes(dir, before, before); err != nil {
		t.Fatal(err)
	}
	s, err := NewScratch(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	read := make([]byte, 4)
	_, err = io.WriteString(s.WriterAt(t.Context(), 3), "rows")
	if err = errors.Join(err, s.ReadAt(t.Context(), read, 3)); err != nil || string(read) != "rows" {
		t.Errorf("read %q, %v", read, err)
	}
	if folder, err := os.Stat(dir); err != nil || !folder.ModTime().Equal(before) {
		t.Errorf("the folder has changed: %v", err)
	}
}
