package shell

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
)

// savedHeader marks the files that .save may replace.
const savedHeader = "-- Views of dalang's shell. .read runs this file, and .save replaces it.\n"

func (s *shell) definition(view string) string {
	return "CREATE OR REPLACE VIEW " + s.views[view] + ";"
}

func (s *shell) saveViews(_ context.Context, path string) error {
	path = unquoted(path)
	if len(s.views) == 0 {
		return fmt.Errorf("there are no views, so %s was not written", path)
	}
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		start, _ := io.ReadAll(io.LimitReader(file, int64(len(savedHeader))))
		if string(start) != savedHeader {
			return fmt.Errorf("%s exists and was not written by .save; give another name", path)
		}
	}
	script := []string{savedHeader}
	for _, view := range s.views.InOrderOfUse() {
		script = append(script, s.definition(view)+"\n")
	}
	return os.WriteFile(path, []byte(strings.Join(script, "\n")), 0o600) // a view may hold a password
}
