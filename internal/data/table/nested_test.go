package table

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dalang/dalang/internal/data/codec"
)

func init() { CheckLoans = true }

func drawType(t *rapid.T, depth int) Type {
	scalars := []Type{Of(Int), Of(Text), Of(Bool), Of(Float), NumericOf(30, 2)}
	if depth == 0 {
		return rapid.SampledFrom(scalars).Draw(t, "scalar")
	}
	part := func() Type { return drawType(t, rapid.IntRange(0, depth-1).Draw(t, "depth")) }
	switch rapid.SampledFrom([]Kind{List, Map, Struct}).Draw(t, "kind") {
	case List:
		return ListOf(part())
	case Map:
		return MapOf(Of(Text), part())
	}
	return Type{Kind: Struct, Fields: Schema{{Name: "z", Type: part()}, {Name: "a", Type: part()}}}
}

func drawValue(t *rapid.T, typ Type) any {
	n := rapid.IntRange(-1, 3).Draw(t, "n")
	if n < 0 {
		return nil
	}
	list, entries := []any{}, map[string]any{}
	switch typ.Kind {
	case List:
		for range n {
			list = append(list, drawValue(t, typ.Element()))
		}
		return list
	case Map:
		for range n {
			entries[rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "key")] = drawValue(t, typ.Fields[1].Type)
		}
		return entries
	case Struct:
		for _, field := range typ.Fields {
			entries[field.Name] = drawValue(t, field.Type)
		}
		return entries
	}
	return map[Kind]any{
		Int: int64(n * 1000), Text: strings.Repeat("x\x00", n), Bool: n > 1, Float: float64(n) - 1.5,
		Numeric: NewDecimal(Wide{Lo: 1, Hi: int64(n / 3)}, 2),
	}[typ.Kind]
}

// drawRows returns some values, and a vector of them whose spans repeat and are in no order.
func drawRows(t *rapid.T, typ Type) ([]any, Vector) {
	var all, chosen []any
	for range rapid.IntRange(1, 6).Draw(t, "values") {
		all = append(all, drawValue(t, typ))
	}
	rows := rapid.SliceOfN(rapid.Int32Range(0, int32(len(all)-1)), 1, 8).Draw(t, "rows")
	for _, row := range rows {
		chosen = append(chosen, all[row])
	}
	return chosen, VectorOfValues(typ, all...).Take(rows)
}

func valuesOf(v Vector, typ Type) (values []any) {
	get := Getter(v, typ)
	for row := range v.Len() {
		values = append(values, get(row))
	}
	return values
}

func TestNestedValuesSurviveEveryWayOfKeeping(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		typ := drawType(t, 3)
		first, v := drawRows(t, typ)
		second, w := drawRows(t, typ)
		both := slices.Concat(first, second)
		want := func(way string, got Vector, values []any) {
			if got := valuesOf(got, typ); !reflect.DeepEqual(got, values) {
				t.Fatalf("%s gave %v, want %v", way, got, values)
			}
		}
		var a Arena
		var appended Vector
		var buffer Buffer
		for _, part := range []Vector{v, w} {
			appended.Append(part)
			buffer.Append(&a, part.Len(), []Vector{part})
		}
		a.Reset()
		want("appending", appended, both)
		want("what was appended", v, first)
		want("slicing", appended.Slice(len(first), len(both)), second)

		last := int32(len(both) - 1)
		rows, chosen := []int32{last, 0, last}, []any{both[last], both[0], both[last]}
		want("a buffer", buffer.Select(rows).Columns[0].Flat(&a), chosen)
		layout := Schema{{Type: typ}}.BatchType().(codec.Encoded).Codec.(Layout)
		encoded := appendChunk(&a, nil, buffer.Slice(&a, 0, buffer.Rows))
		chunk, _ := layout.readChunk(encoded)
		want("a chunk", chunk.Select(&a, rows).Columns[0].Flat(&a), chosen)

		var owned Vector
		_ = chunk.Own(&a, MostBatchRows, func(b any) error {
			owned = b.(*Batch).Columns[0]
			return nil
		})
		a.Reset()
		buffer.Reset()
		Poison(encoded)
		want("owning", owned, both)
	})
}

// compareValues is the order of SQL, on values as a Record holds them.
func compareValues(a, b any, typ Type) int {
	if a == nil || b == nil {
		return cmp.Compare(IntOf(a == nil), IntOf(b == nil))
	}
	switch x := a.(type) {
	case []any:
		return slices.CompareFunc(x, b.([]any), func(a, b any) int { return compareValues(a, b, typ.Element()) })
	case map[string]any:
		y := b.(map[string]any)
		these, those := typ.Fields.Names(), typ.Fields.Names()
		if typ.Kind == Map {
			these, those = slices.Sorted(maps.Keys(x)), slices.Sorted(maps.Keys(y))
		}
		return slices.CompareFunc(these, those, func(this, that string) int {
			return cmp.Or(strings.Compare(this, that), compareValues(x[this], y[that], typ.FieldType(this)))
		})
	case float64:
		return cmp.Compare(x, b.(float64))
	}
	// All others are drawn so that their texts have their order.
	return strings.Compare(fmt.Sprint(a), fmt.Sprint(b))
}

func TestKeysOfNestedValuesHaveTheirOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		typ := drawType(t, 3)
		values, v := drawRows(t, typ)
		keys := new(Keys).Of([]Vector{v}, v.Len())
		for i, a := range values {
			for j, b := range values {
				if got, want := strings.Compare(keys[i], keys[j]), compareValues(a, b, typ); got != want {
					t.Fatalf("%v and %v compare as %d, want %d", a, b, got, want)
				}
			}
		}
	})
}

func TestARepeatedListIsGatheredOnce(t *testing.T) {
	const length = 100_000
	var buffer Buffer
	buffer.Append(nil, 1, []Vector{ListVector([]Span{{0, length}}, NewVector(Of(Int), length), nil)})
	v := buffer.Select(make([]int32, MostBatchRows)).Columns[0].Flat(nil)
	if held, copied := v.Lists().Elements.Len(), v.Bytes(); held != length || copied < 8*length*MostBatchRows {
		t.Errorf("it holds %d elements, and a copy would take %d bytes", held, copied)
	}
}

func TestARepeatedListIsCopiedOnce(t *testing.T) {
	const length, rows = 100_000, 1000
	lists := ListVector([]Span{{0, length}, {0, 1}}, NewVector(Of(Int), length), nil)
	lists = lists.Take(slices.Repeat([]int32{0, 1}, rows/2))
	for name, v := range map[string]Vector{"list": lists, "struct": StructVector(rows, []Vector{lists}, nil)} {
		var encoder Keys
		keys := encoder.Of([]Vector{v}, rows)
		if len(encoder.buf) > 3*length || keys[0] != keys[2] || keys[1] != keys[3] || keys[0] <= keys[1] {
			t.Errorf("%s: the keys take %d bytes, or compare wrongly", name, len(encoder.buf))
		}
	}

	var both Vector
	both.Append(lists)
	both.Append(lists)
	if held := both.Lists().Elements.Len(); held > 2*length || both.Bytes() != 2*lists.Bytes() {
		t.Errorf("two such vectors hold %d elements, for %d bytes", held, both.Bytes())
	}

	var a Arena
	for row := 0; row < 100; row += 10 {
		new(Buffer).Append(&a, 10, []Vector{lists.Slice(row, row+10)})
	}
	if kept := len(a.words.memory); kept > length {
		t.Errorf("the arena keeps %d words of the pieces", kept)
	}
}

func TestConvertingNestedValues(t *testing.T) {
	texts, numbers := ListOf(Of(Text)), ListOf(Of(Int))
	v := VectorOfValues(texts, []any{"1"}, []any{}, []any{"2", "x"})
	if _, err := Convert(v, texts, numbers, true); err == nil || !strings.Contains(err.Error(), `2\",\"x`) {
		t.Errorf("a list with a word gave %v", err)
	}
	converted, err := Convert(v.Take([]int32{1, 0}), texts, numbers, true)
	if got := fmt.Sprint(valuesOf(converted, numbers)); err != nil || got != "[[] [1]]" {
		t.Errorf("without that row it gave %s, %v", got, err)
	}

	from := Type{Kind: Struct, Fields: Schema{{Name: "N", Type: Of(Text)}}}
	to := Type{Kind: Struct, Fields: Schema{{Name: "more", Type: texts}, {Name: "n", Type: Of(Int)}}}
	v = StructVector(2, []Vector{VectorOf([]string{"7", "under a NULL"}, nil)}, []bool{false, true})
	converted, err = Convert(v, from, to, true)
	if got := fmt.Sprint(valuesOf(converted, to)); err != nil || got != "[map[more:<nil> n:7] <nil>]" {
		t.Errorf("structs gave %s, %v", got, err)
	}
}

func TestAConstantKeepsValuesOfSeveralTypes(t *testing.T) {
	for want, value := range map[string]any{
		`[1.0,2.5,null]`:         []any{int64(1), 2.5, nil},
		`[9007199254740993,2.5]`: []any{int64(1<<53 + 1), 2.5},
		`[1,"1",[true]]`:         []any{int64(1), "1", []any{true}},
		`{"a":1,"b":"x"}`:        map[string]any{"a": int64(1), "b": "x"},
		`{"a":[1],"b":[]}`:       map[string]any{"a": []any{int64(1)}, "b": []any{}},
	} {
		v, typ := Scalar(value)
		if got := Format(v, typ, 0); got != want {
			t.Errorf("got %s of type %v, want %s", got, typ, want)
		}
	}
}
