package iceberg

import (
	"encoding/json"
	"fmt"

	ice "github.com/apache/iceberg-go"

	"github.com/dalang/dalang/internal/data/table"
)

// undeclaredKey is the table's property for the decimals whose scale nobody chose, which are stored as decimal(38,9).
// It has a JSON array of their field IDs, which outlast a change of name.
const undeclaredKey = "dalang.undeclared-decimals.v1"

func (m *metadata) undeclaredDecimals() (ids []int, _ error) {
	text := m.Properties.Get(undeclaredKey, "[]")
	if err := json.Unmarshal([]byte(text), &ids); err != nil {
		return nil, fmt.Errorf("its property %s is %q, but must list field IDs, as in [2,5]", undeclaredKey, text)
	}
	return ids, nil
}

// noteUndeclaredDecimals sets that property of a draft with the given columns. The catalog has chosen their IDs.
func (m *metadata) noteUndeclaredDecimals(given table.Schema) {
	ids := undeclaredIDs(given, m.schema(m.SchemaID).Fields())
	if ids == nil {
		return
	}
	if m.Properties == nil {
		m.Properties = ice.Properties{}
	}
	// Numbers and text always marshal.
	text, _ := json.Marshal(ids)
	m.Properties[undeclaredKey] = string(text)
	m.raw["properties"], _ = json.Marshal(m.Properties)
}

func undeclaredIDs(columns table.Schema, fields []ice.NestedField) (ids []int) {
	for i := range min(len(columns), len(fields)) {
		t := columns[i].Type
		if nested, isNested := fields[i].Type.(ice.NestedType); isNested {
			ids = append(ids, undeclaredIDs(t.Fields, nested.Fields())...)
		} else if t.Trimmed && t.HasUndeclaredDigits() {
			ids = append(ids, fields[i].ID)
		}
	}
	return ids
}
