package sql_test

import (
	"testing"

	. "github.com/dalang/dalang/internal/testing/harness"
)

// This is not among the shared cases, since those must also hold with no rewriting.
func TestAConditionGuardsASetThatCanFail(t *testing.T) {
	const query = `
		SELECT x::text AS x
		FROM (VALUES ('{"v": 1, "a": [7, 8]}'::jsonb), ('{"v": 2, "a": 9}')) t(j), jsonb_array_elements(j -> 'a') x
		WHERE (j ->> 'v')::int = 1 ORDER BY 1`
	WantText(t, NewHarness(t, nil).SQL(query), `{"x":"7"}`, `{"x":"8"}`)
}
