package main

import (
	"os"
	"strings"
	"testing"

	"github.com/dalang/dalang/internal/testing/harness"
)

func TestNoEarlierPictureOutlastsAFailure(t *testing.T) {
	dir := t.TempDir()
	harness.Must(t, os.WriteFile(dir+"/plan.json", []byte("{"), 0o666))
	for _, try := range []struct{ verb, file, job, want string }{
		{"sql", "a.html", "SELEC 1", "<pre>SELEC 1</pre>"},
		{"sql", "a.html", "SELECT 1; DROP VIEW missing", "failed: "},
		{"sql", "a.mmd", "SELEC 1", "flowchart"},
		{"submit", "a.html", dir + "/plan.json", "the plan cannot be read"},
		{"submit", "a.html", "false", "ran no job"},
	} {
		path := dir + "/" + try.file
		harness.Must(t, os.WriteFile(path, []byte("earlier"), 0o666))
		check(t, 1, []string{try.verb, "--platforms", "local", "--report", path, try.job})
		if drawn, _ := os.ReadFile(path); !strings.Contains(string(drawn), try.want) {
			t.Errorf("%s left %s", try.job, drawn)
		}
	}
}
