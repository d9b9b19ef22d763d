package testapi

import (
	"fmt"
	"strings"
	"testing"
)

func TestListingsOnlyGrow(t *testing.T) {
	path := t.TempDir() + "/listing.txt"
	for _, step := range []struct {
		offered string
		add     bool
		want    string
	}{
		{"b a", true, "<nil>"},
		{"a b c", false, "run make api:\n\tc"},
		{"a c", true, "bring them back:\n\tb"},
		{"a b", false, "<nil>"},
		{"a b c", true, "<nil>"},
		{"a b", false, "bring them back:\n\tc"},
	} {
		if err := compare(path, strings.Fields(step.offered), step.add); !strings.Contains(fmt.Sprint(err), step.want) {
			t.Errorf("%+v: got %v", step, err)
		}
	}
}
