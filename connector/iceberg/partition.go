package iceberg

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	ice "github.com/apache/iceberg-go"

	"github.com/dalang/dalang/internal/data/table"
)

var (
	// termsPattern cuts a list at the commas that are outside parentheses.
	termsPattern = regexp.MustCompile(`[^,(]+(\([^)]*\))?`)
	callPattern  = regexp.MustCompile(
		`^(?i:(year|month|day|hour)s?|(bucket|truncate))\s*\((?:\s*(\d+)\s*,)?\s*(.+?)\s*\)$`)
)

// newSpec reads the terms of PartitionBy.
func newSpec(terms []string, schema *ice.Schema) (ice.PartitionSpec, error) {
	const firstFieldID = 1000
	names := columnNames(schema)
	var fields []ice.PartitionField
	for i, term := range terms {
		source, kind, suffix := strings.TrimSpace(term), "identity", ""
		if call := callPattern.FindStringSubmatch(source); call != nil && !slices.Contains(names, source) {
			source, kind = call[4], strings.ToLower(call[1]+call[2])
			suffix = "_" + strings.TrimSuffix(kind, "ate")
			if width, _ := strconv.ParseInt(call[3], 10, 32); (call[2] == "") != (call[3] == "") || call[3] != "" && width == 0 {
				return ice.PartitionSpec{}, fmt.Errorf("partition_by: %q must be like day(column) or bucket(16, column)", term)
			}
			if call[3] != "" {
				kind += "[" + call[3] + "]"
			}
		}
		position, err := table.FindField(source, names)
		transform, invalid := ice.ParseTransform(kind)
		err = errors.Join(err, invalid)
		if err != nil {
			return ice.PartitionSpec{}, fmt.Errorf("partition_by: %w", err)
		}
		c := schema.Field(position)
		if !transform.CanTransform(c.Type) {
			const text = "partition_by: %s does not take column %q, whose type is %v"
			return ice.PartitionSpec{}, fmt.Errorf(text, kind, c.Name, c.Type)
		}
		name := c.Name + suffix
		hasName := func(f ice.PartitionField) bool { return f.Name == name }
		if suffix != "" && slices.Contains(names, name) || slices.ContainsFunc(fields, hasName) {
			return ice.PartitionSpec{}, fmt.Errorf("partition_by: the name %q would be taken twice", name)
		}
		fields = append(fields, ice.PartitionField{
			SourceIDs: []int{c.ID},
			FieldID:   firstFieldID + i,
			Name:      name,
			Transform: transform,
		})
	}
	return ice.NewPartitionSpec(fields...), nil
}

// describe lists the fields of a spec that divide rows.
func describe(spec *ice.PartitionSpec, schema *ice.Schema) (terms []string) {
	for _, f := range spec.Fields() {
		if _, void := f.Transform.(ice.VoidTransform); !void {
			name, _ := schema.FindColumnName(f.SourceID())
			terms = append(terms, fmt.Sprintf("%v(%s)", f.Transform, name))
		}
	}
	return terms
}

// A divider computes one field of the partitions of rows. It can be shipped.
type divider struct {
	id        int
	transform string
	// source is a position among the columns that are written.
	source   int
	from, to table.Type
}

func (d divider) apply(v table.Vector, rows int) (table.Vector, error) {
	transform, _ := ice.ParseTransform(d.transform) // it was written by one
	if _, identity := transform.(ice.IdentityTransform); identity {
		return v, nil
	}
	if _, isOfTime := transform.(ice.TimeTransform); isOfTime {
		counts, _ := table.ToCounts(nil, v, d.from) // the writer meets any error again
		if slices.ContainsFunc(counts, func(n int64) bool { return table.IsInfinite(n, d.from.Kind) }) {
			return v, fmt.Errorf("an infinite %v has no %s to be its partition", d.from, d.transform)
		}
	}
	values := table.NewVector(d.to, rows)
	set := table.Setter(&values, d.to)
	for row := range rows {
		if result := transform.Apply(literalAt(v, d.from, row)); !result.Valid {
			set(row, nil)
		} else if n, isNumber := result.Val.(ice.Int32Literal); isNumber {
			values.As[int64]()[row] = int64(n)
		} else {
			set(row, fromStored(result.Val.Any(), d.to))
		}
	}
	return values, nil
}

var notInAvroName = regexp.MustCompile(`^\d|\W`)

// forAvro returns a spec whose names a manifest can have, spelled as Iceberg's own library does. Readers go by IDs.
func forAvro(spec *ice.PartitionSpec) ice.PartitionSpec {
	var fields []ice.PartitionField
	for _, f := range spec.Fields() {
		f.Name = notInAvroName.ReplaceAllStringFunc(f.Name, func(c string) string {
			if '0' <= c[0] && c[0] <= '9' {
				return "_" + c
			}
			return fmt.Sprintf("_x%X", []rune(c)[0])
		})
		fields = append(fields, f)
	}
	return ice.NewPartitionSpecID(spec.ID(), fields...)
}
