// Package testapi holds what users may rely on to the listings in api/.
package testapi

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// addVariable is how make api has new lines listed. Python's tests read it too.
const addVariable = "DALANG_TEST_ADD_API"

// Check compares what is offered, one promise to a line, with the listing of that name.
func Check(t *testing.T, name string, offered []string) {
	t.Helper()
	if err := compare(filepath.Join(Root(t), "api", name), offered, os.Getenv(addVariable) != ""); err != nil {
		t.Error(err)
	}
}

func compare(path string, offered []string, add bool) error {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	listed := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(listed, offered))))
	missing := func(from []string, meaning string) error {
		lines := slices.DeleteFunc(slices.Clone(all), func(line string) bool { return slices.Contains(from, line) })
		if len(lines) == 0 {
			return nil
		}
		return fmt.Errorf("api/%s: %s:\n\t%s", filepath.Base(path), meaning, strings.Join(lines, "\n\t"))
	}
	if broken := missing(offered, "removing or changing these breaks users, so bring them back"); broken != nil || !add {
		return errors.Join(broken, missing(listed, "these are new; if they are to stay for good, run make api"))
	}
	return os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o666)
}
