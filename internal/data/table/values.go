package table

import (
	"maps"
	"slices"
	"time"
)

// This file goes between vectors and single values, as a Record holds them.

// Getter returns a function that gives a row of v. Each list, map or slice of bytes is a new one.
func Getter(v Vector, t Type) func(row int) any {
	v = v.Plain(nil)
	get := valueGetter(v, t)
	return func(row int) any {
		if v.IsNull(row) {
			return nil
		}
		return get(row)
	}
}

// valueGetter is for the rows that are not NULL.
func valueGetter(v Vector, t Type) func(row int) any {
	switch t.Kind {
	case List:
		return listGetter(v.Lists(), t)
	case Map:
		return mapGetter(v.Lists(), t)
	case Struct:
		return structGetter(v.Structs(), t)
	}
	c := typedColumnOf(v)
	return func(row int) any {
		switch t.Kind {
		case Bool:
			return c.bools[row]
		case Int:
			return c.ints[row]
		case Float:
			return c.floats[row]
		case Numeric:
			return t.DecimalOf(c.wides[row])
		case Text, UUID, JSON:
			return c.texts[row]
		case Bytes:
			return []byte(c.texts[row])
		case Date, Timestamp, Instant:
			return TimeOf(c.ints[row], t.Kind)
		case NanoTimestamp, NanoInstant:
			return MomentOfNanos(c.wides[row]).Time()
		case Time:
			return string(appendTimeOfDay(nil, c.ints[row]))
		case Interval:
			return Unpack(c.wides[row])
		}
		return nil
	}
}

func listGetter(l *Lists, t Type) func(row int) any {
	get := Getter(l.Elements, t.Element())
	return func(row int) any {
		span := l.Spans[row]
		list := make([]any, span.Len())
		for i := range list {
			list[i] = get(int(span.From) + i)
		}
		return list
	}
}

func mapGetter(l *Lists, t Type) func(row int) any {
	fields := l.Elements.Structs().Fields
	keys, get := fields[0].As[string](), Getter(fields[1], t.Fields[1].Type)
	return func(row int) any {
		span := l.Spans[row]
		entries := make(map[string]any, span.Len())
		for i := span.From; i < span.To; i++ {
			entries[keys[i]] = get(int(i))
		}
		return entries
	}
}

func structGetter(s *Structs, t Type) func(row int) any {
	getters := make([]func(int) any, len(s.Fields))
	for i, field := range s.Fields {
		getters[i] = Getter(field, t.Fields[i].Type)
	}
	return func(row int) any {
		fields := make(map[string]any, len(getters))
		for i, get := range getters {
			fields[t.Fields[i].Name] = get(row)
		}
		return fields
	}
}

// VectorOfValues makes a vector of values that fit a type.
func VectorOfValues(t Type, values ...any) Vector {
	v := NewVector(t, len(values))
	for row, value := range values {
		v.set(row, value, &t)
	}
	return v
}

// Setter returns a function that undoes Getter, for a new vector and values that fit its type.
func Setter(v *Vector, t Type) func(row int, value any) {
	return func(row int, value any) { v.set(row, value, &t) }
}

func (v *Vector) set(row int, value any, t *Type) {
	switch value := value.(type) {
	case nil:
		v.SetNull(row)
	case bool:
		v.As[bool]()[row] = value
	case int64:
		v.As[int64]()[row] = value
	case float64:
		v.As[float64]()[row] = value
	case Decimal:
		v.As[Wide]()[row], _ = t.rescale(value, false)
	case string:
		if t.Kind == Time {
			v.As[int64]()[row], _ = ReadTime(value)
		} else {
			v.As[string]()[row] = value
		}
	case Period:
		v.As[Wide]()[row], _ = Pack(value)
	case []byte:
		v.As[string]()[row] = string(value)
	case time.Time:
		if t.Kind.HasNanos() {
			v.As[Wide]()[row] = MomentOf(value).InNanos()
		} else {
			v.As[int64]()[row], _ = MomentOf(value).In(t.Kind)
		}
	case []any:
		lists := v.Lists()
		for _, element := range value {
			position := lists.Add(row)
			lists.Elements.set(position, element, &t.Fields[0].Type)
		}
	case map[string]any:
		v.setEntries(row, value, t)
	}
}

func (v *Vector) setEntries(row int, entries map[string]any, t *Type) {
	if t.Kind == Struct {
		for i := range t.Fields {
			v.Structs().Fields[i].set(row, entries[t.Fields[i].Name], &t.Fields[i].Type)
		}
		return
	}
	lists := v.Lists()
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		position := lists.Add(row)
		fields := lists.Elements.Structs().Fields
		fields[0].As[string]()[position] = key
		fields[1].set(position, entries[key], &t.Fields[1].Type)
	}
}

// Scalar returns a vector of one value, and the narrowest type for it.
func Scalar(value any) (Vector, Type) {
	t := TypeOf(value)
	return Constant(value, t), t
}

// Constant returns a vector of one value. Those within a nested one may be narrower than their type.
func Constant(value any, t Type) Vector {
	if t.Kind.IsNested() {
		value = widened(value, t)
	}
	return VectorOfValues(t, value)
}

// anyJSON is the type of values that have none in common.
var anyJSON = Type{Kind: Text, JSON: true}

// TypeOf returns the narrowest type for a value.
func TypeOf(value any) Type {
	switch value := value.(type) {
	case bool:
		return Of(Bool)
	case int64:
		return Of(Int)
	case float64:
		return Of(Float)
	case Decimal:
		return NumericOf(value.digits.Digits(), int(value.scale))
	case string:
		return Of(Text)
	case []byte:
		return Of(Bytes)
	case time.Time:
		return Of(TimestampKind(true, MomentOf(value).Finer))
	case Period:
		return Of(Interval)
	case []any:
		element, haveOne := commonTypeOf(value)
		if !haveOne {
			element = anyJSON
		}
		return ListOf(element)
	case map[string]any:
		return typeOfEntries(value)
	}
	return Type{}
}

// typeOfEntries is a map if the values have a type in common, and otherwise a struct.
func typeOfEntries(entries map[string]any) Type {
	var fields Schema
	var values []any
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		fields = append(fields, Column{Name: key, Type: TypeOf(entries[key])})
		values = append(values, entries[key])
	}
	if common, haveOne := commonTypeOf(values); haveOne {
		return MapOf(Of(Text), common)
	}
	return Type{Kind: Struct, Fields: fields}
}

// commonTypeOf refuses a type that would change one of the values, as a float would a large integer.
func commonTypeOf(values []any) (common Type, haveOne bool) {
	areAlike := true
	for _, value := range values {
		own := TypeOf(value)
		areAlike = areAlike && (own.Kind == Null || common.Kind == Null || own.Equal(common))
		common, haveOne = Common(common, own)
		if !haveOne {
			return common, false
		}
	}
	if areAlike {
		return common, true
	}
	_, haveOne = convertNested(values, ListOf(common), true)
	return common, haveOne
}

// widened gives a value the type that TypeOf has found for it and its neighbours.
func widened(value any, t Type) any {
	if t.JSON && value != nil {
		return string(AppendJSON(nil, value, Type{}))
	}
	switch value := value.(type) {
	case []any:
		list := make([]any, len(value))
		for i, element := range value {
			list[i] = widened(element, t.Element())
		}
		return list
	case map[string]any:
		entries := make(map[string]any, len(value))
		for key, entry := range value {
			entries[key] = widened(entry, t.FieldType(key))
		}
		return entries
	case string:
		if t.Kind != Text {
			return value // only a column gives it such a type, so it has that already
		}
	case time.Time:
		return value
	}
	converted, _ := convertNested(value, t, false)
	return converted
}
