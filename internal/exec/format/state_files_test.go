package format

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dalang/dalang/internal/system/storage"
)

func TestStateFilesStayWhileAPositionMayNeedThem(t *testing.T) {
	folder := storage.File{URL: filepath.ToSlash(t.TempDir()) + "/job/"}
	advance := func(batch int64, from, to, added string, kept ...string) *Advance {
		name, path := StateFilePrefix(batch)+added, filepath.Join(t.TempDir(), added)
		if err := os.WriteFile(path, []byte(added), 0o600); err != nil {
			t.Fatal(err)
		}
		return &Advance{
			Job: "job", From: []byte(from), To: []byte(to), Batch: batch,
			Added: []StateFile{{name, path}}, Kept: append(kept, name),
		}
	}
	store := func(files *StateFiles, a *Advance) *Advance {
		if err := files.Store(t.Context(), folder, a); err != nil {
			t.Fatal(err)
		}
		return a
	}
	expect := func(want ...string) {
		t.Helper()
		got, _ := filepath.Glob(folder.URL + "*")
		for i := range got {
			got[i] = filepath.Base(got[i])[len(StateFilePrefix(0)):]
		}
		if !slices.Equal(got, want) {
			t.Fatalf("the folder has %q, want %q", got, want)
		}
	}

	var files StateFiles
	store(new(StateFiles), advance(1, "", "1", "killed"))
	first := store(&files, advance(1, "", "1", "a"))
	files.Tidy(t.Context(), folder, store(&files, first))
	expect("a")

	second := store(&files, advance(2, "1", "2", "b", first.Kept...))
	store(new(StateFiles), advance(3, "2", "3", "rival"))
	files.Tidy(t.Context(), folder, second)
	expect("a", "b", "rival")

	var content strings.Builder
	if err := CopyStateFile(t.Context(), folder, first.Kept[0], &content); err != nil || content.String() != "a" {
		t.Errorf("copied %q, %v", content.String(), err)
	}
	if err := CopyStateFile(t.Context(), folder, StateFilePrefix(1), &content); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}

	files.Tidy(t.Context(), folder, store(&files, advance(4, "3", "4", "c")))
	expect("c")
	files.Tidy(t.Context(), folder, store(&files, &Advance{Job: "job", From: []byte("4"), Batch: 5}))
	expect()
}
