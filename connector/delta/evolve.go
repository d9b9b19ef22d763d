package delta

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/dalang/dalang/internal/data/table"
)

// An evolution makes the schema that a table needs for some rows.
type evolution struct {
	protocol protocol
	metadata metadata
	// isMapped says that each new field gets an ID after lastID, and a physical name that no field has ever had.
	isMapped bool
	lastID   int
	mayWiden bool
}

// evolve starts from a definition, or from nothing if that is nil.
func (d *definition) evolve() *evolution {
	if d == nil {
		e := &evolution{protocol: usualProtocol, metadata: metadata{ID: uuid.NewString(), Created: time.Now().UnixMilli()}}
		e.metadata.Format.Provider = "parquet"
		return e
	}
	e := &evolution{protocol: d.protocol, metadata: d.metadata, isMapped: d.mapping != ""}
	e.metadata.Configuration = maps.Clone(d.metadata.Configuration)
	e.mayWiden = d.protocol.has(typeWidening) && d.isOn("enableTypeWidening")
	e.lastID, _ = strconv.Atoi(d.property(lastIDProperty)) // the fields say it too, but for dropped ones
	d.schema.find(func(f field) bool {
		e.lastID = max(e.lastID, d.idOf(f))
		return false
	})
	return e
}

const lastIDProperty = "columnMapping.maxColumnId"

// replaced returns a definition with just the given columns. Of an old one, which may be nil, it keeps the ID and the
// properties, but not the constraints.
func (d *definition) replaced(given table.Schema, partitionBy []string) (*definition, error) {
	if d != nil && d.protocol.has("clustering") {
		return nil, unsupported("replacing the columns of a table with the feature clustering")
	}
	e := d.evolve()
	maps.DeleteFunc(e.metadata.Configuration, func(key, _ string) bool {
		return strings.HasPrefix(key, constraintPrefix) || key == "delta."+statisticsColumnsProperty
	})
	e.metadata.PartitionColumns = nil
	for _, name := range partitionBy {
		position, err := table.FindField(name, given.Names())
		if err != nil {
			return nil, fmt.Errorf("partition_by: %w", err)
		}
		if slices.Contains(e.metadata.PartitionColumns, given[position].Name) {
			return nil, fmt.Errorf("partition_by: column %q is named twice", name)
		}
		e.metadata.PartitionColumns = append(e.metadata.PartitionColumns, given[position].Name)
	}
	schema, err := e.newType(table.Type{Kind: table.Struct, Fields: given})
	if err != nil {
		return nil, err
	}
	return e.finish(schema)
}

// extended returns a definition with the columns and the fields of structs that it lacks, and wider types if the table
// allows them. If nothing is to change, that is the same one.
func (d *definition) extended(given table.Schema) (*definition, error) {
	e := d.evolve()
	whole, err := e.merge(field{Type: d.schema}, table.Type{Kind: table.Struct, Fields: given})
	if err != nil || encode(whole.Type) == encode(d.schema) {
		return d, err
	}
	return e.finish(whole.Type)
}

func (e *evolution) finish(schema dataType) (*definition, error) {
	if schema.find(func(f field) bool { return f.Type.name == ntzType }) != nil {
		e.protocol = e.protocol.with(timestampNtz)
	}
	if e.isMapped {
		e.metadata.Configuration["delta."+lastIDProperty] = strconv.Itoa(e.lastID)
	}
	e.metadata.Schema = encode(schema)
	return newDefinition(e.protocol, e.metadata)
}

func (e *evolution) newType(t table.Type) (made dataType, err error) {
	switch {
	case t.Kind == table.Null:
		return made, errors.New("it has no type, since it holds only NULL; cast it to one")
	case !t.Kind.IsNested():
		return dataType{name: primitiveName(t)}, nil
	case t.Kind == table.Struct:
		made.name = structType
		for _, c := range t.Fields {
			made.parts, err = e.appendField(made.parts, c)
			if err != nil {
				return made, err
			}
		}
		return made, nil
	}
	value, err := e.newType(t.Fields[len(t.Fields)-1].Type)
	if t.Kind == table.List {
		return dataType{name: arrayType, parts: []field{{Name: "element", Type: value, Nullable: true}}}, err
	}
	key := field{Name: "key", Type: dataType{name: "string"}}
	return dataType{name: mapType, parts: []field{key, {Name: "value", Type: value, Nullable: true}}}, err
}

func (e *evolution) appendField(fields []field, c table.Column) (_ []field, err error) {
	if i := slices.IndexFunc(fields, func(f field) bool { return strings.EqualFold(f.Name, c.Name) }); i >= 0 {
		return nil, fmt.Errorf("a Delta table takes %q and %q for one name; rename one with AS", fields[i].Name, c.Name)
	}
	f := field{Name: c.Name, Nullable: true}
	f.Type, err = e.newType(c.Type)
	if err != nil {
		return nil, fmt.Errorf("column %q: %w", c.Name, err)
	}
	if e.isMapped {
		e.lastID++
		f = f.noting(idKey, e.lastID).noting(physicalNameKey, "col-"+uuid.NewString())
	}
	value := c.Type
	for value.Kind == table.List || value.Kind == table.Map {
		value = value.Fields[len(value.Fields)-1].Type
	}
	if value.Trimmed && value.HasUndeclaredDigits() {
		f = f.noting(undeclaredKey, true)
	}
	return append(fields, f), nil
}

// noting returns the field with one more entry in its metadata.
func (f field) noting(key string, value any) field {
	entries := map[string]jsontext.Value{}
	maps.Copy(entries, f.Metadata)
	entries[key] = jsontext.Value(encode(value))
	f.Metadata = entries
	return f
}

// merge returns a field of a struct as it is once it can hold a type. It records each type that it widens.
func (e *evolution) merge(f field, given table.Type) (_ field, err error) {
	var changes []typeChange
	f.Type, changes, err = e.mergeType(f.Type, given, "")
	if changes == nil || err != nil {
		return f, err
	}
	var history []any
	_ = json.Unmarshal(f.Metadata[typeChangesKey], &history) // there may be none
	for _, change := range changes {
		history = append(history, change)
	}
	return f.noting(typeChangesKey, history), nil
}

// mergeType leaves a type that cannot hold the given one as it is. Whoever writes the rows then says so.
func (e *evolution) mergeType(t dataType, given table.Type, path string) (_ dataType, _ []typeChange, err error) {
	t.parts = slices.Clone(t.parts)
	isCollection := t.name == arrayType && given.Kind == table.List || t.name == mapType && given.Kind == table.Map
	switch {
	case given.Kind == table.Null || t.unknown != nil:
	case t.name == voidType:
		t, err = e.newType(given)
	case t.name == structType && given.Kind == table.Struct && !given.Positional:
		t.parts, err = e.mergeFields(t.parts, given.Fields)
	case isCollection:
		var changes []typeChange
		value := &t.parts[len(t.parts)-1]
		path = strings.TrimPrefix(path+"."+value.Name, ".")
		value.Type, changes, err = e.mergeType(value.Type, given.Fields[len(given.Fields)-1].Type, path)
		return t, changes, err
	case e.mayWiden && !given.Kind.IsNested():
		if wider := widerType(t.name, given); widens(t.name, wider) {
			return dataType{name: wider}, []typeChange{{t.name, wider, path}}, nil
		}
	}
	return t, nil, err
}

func (e *evolution) mergeFields(fields []field, given table.Schema) (_ []field, err error) {
	var names []string
	for _, f := range fields {
		names = append(names, f.Name)
	}
	for _, c := range given {
		if found := table.MatchField(c.Name, names); found != nil {
			fields[found[0]], err = e.merge(fields[found[0]], c.Type)
		} else {
			fields, err = e.appendField(fields, c)
		}
		if err != nil {
			return nil, err
		}
	}
	return fields, nil
}

// widerType returns the name of a type for the values of a column and for the given ones.
func widerType(name string, given table.Type) string {
	old, _ := primitiveType(name)
	if old.Kind == table.Int && given.Kind == table.Numeric {
		old = decimalFor(old)
	}
	if old.Kind == table.Numeric && given.Kind == table.Numeric {
		given, _ = table.Common(old, given) // two decimals always have one
	}
	return primitiveName(given)
}
