package table_test

import (
	"strings"
	"testing"

	"github.com/dalang/dalang/internal/data/table"
)

func TestOnlyANearMissIsSuggested(t *testing.T) {
	for _, c := range []struct{ name, names, want string }{
		{"upsert", "append overwrite", `there is no mode "upsert"; there are append, overwrite`},
		{"apend", "append overwrite", `there is no mode "apend"; the nearest is "append", of append, overwrite`},
		{"naem", "Name", `there is no mode "naem"; the nearest is "Name"`},
		{"x", "y", `there is no mode "x"; there is only y`},
		{"x", "", `there is no mode "x"`},
		{"median", strings.Repeat("min ", 31), `there is no mode "median"`},
	} {
		if got := table.NoSuch("mode", c.name, strings.Fields(c.names)).Error(); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
