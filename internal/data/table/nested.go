package table

import (
	"slices"
	"sort"
)

// Nested values are columns too. A list is a span of rows in one vector of elements, and a struct is the same row of
// a vector for each field. A map is a list of structs of a key and a value, whose keys are texts that ascend.
// The vectors inside a nested one are plain, and are lent with it.

// A Span is the rows from From up to To.
type Span struct{ From, To int32 }

// Len counts the rows.
func (s Span) Len() int { return int(s.To - s.From) }

// Lists is the Values of lists or maps. Spans may come in any order, repeat, and leave elements out. So choosing rows
// copies no element, however often a join repeats a long list. The span of a NULL is empty.
type Lists struct {
	Spans    []Span
	Elements Vector

	// isGrowing says that no other vector has the elements, and that those from used on are room for more.
	isGrowing bool
	used      int
}

// Structs is the Values of structs. The fields of a NULL may be anything, so they are read through Vector.Field.
type Structs struct {
	Rows   int
	Fields []Vector
}

// ListVector wraps lists or maps.
func ListVector(spans []Span, elements Vector, nulls []bool) Vector {
	return Vector{Values: &Lists{Spans: spans, Elements: elements}, Nulls: nulls}
}

// StructVector wraps the fields of so many structs.
func StructVector(rows int, fields []Vector, nulls []bool) Vector {
	return Vector{Values: &Structs{Rows: rows, Fields: fields}, Nulls: nulls}
}

// Lists returns the values of a flat vector of lists or maps.
func (v Vector) Lists() *Lists { return v.Values.(*Lists) }

// Structs returns the values of a flat vector of structs.
func (v Vector) Structs() *Structs { return v.Values.(*Structs) }

// Element returns the type of what a List or Map holds. For a map that is a struct of the key and the value.
func (t Type) Element() Type {
	if t.Kind == Map {
		return Type{Kind: Struct, Fields: t.Fields}
	}
	return t.Fields[0].Type
}

// Field returns one field of a flat vector of structs. It is NULL where the struct is.
func (v Vector) Field(i int) Vector {
	field := v.Structs().Fields[i]
	isMasked := true
	for row, null := range v.Nulls {
		isMasked = isMasked && (!null || field.IsNull(row))
	}
	if isMasked {
		return field
	}
	rows := slices.Clone(Every(v.Len()))
	for row, null := range v.Nulls {
		if null {
			rows[row] = -1
		}
	}
	return field.TakeOrNull(rows)
}

// repeats reports whether the lists are longer together than their elements, so that a copy of each may be very large.
func (l *Lists) repeats() bool {
	total := 0
	for _, span := range l.Spans {
		total += span.Len()
	}
	return total > l.Elements.Len()
}

// repeatsElements reports whether a flat vector has lists that repeat, perhaps as fields.
func (v Vector) repeatsElements() bool {
	switch values := v.Values.(type) {
	case *Lists:
		return values.repeats()
	case *Structs:
		return slices.ContainsFunc(values.Fields, Vector.repeatsElements)
	}
	return false
}

// withSpansAsNumbers puts for each list of a flat vector a number that only the same span has.
func (v Vector) withSpansAsNumbers() Vector {
	switch values := v.Values.(type) {
	case *Lists:
		numbers := make([]int64, len(values.Spans))
		for row, span := range values.Spans {
			numbers[row] = int64(span.From)<<32 | int64(span.To)
		}
		return VectorOf(numbers, v.Nulls)
	case *Structs:
		return Vector{Values: values.each(values.Rows, Vector.withSpansAsNumbers), Nulls: v.Nulls}
	}
	return v
}

// arenaForCopies returns none for lists that repeat. A batch of those is copied in many pieces, and an arena would
// keep them all.
func (l *Lists) arenaForCopies(a *Arena) *Arena {
	if l.repeats() {
		return nil
	}
	return a
}

// Flatten returns the same lists with just their own elements, in their order. So the spans follow each other from 0.
func (l *Lists) Flatten(a *Arena) *Lists {
	spans := a.Make[Span](len(l.Spans))
	var first, total int32
	areInOrder := true
	for row, span := range l.Spans {
		if total == 0 {
			first = span.From
		}
		areInOrder = areInOrder && (span.Len() == 0 || span.From == first+total)
		spans[row] = Span{total, total + span.To - span.From}
		total = spans[row].To
	}
	if areInOrder {
		return &Lists{Spans: spans, Elements: l.Elements.Slice(int(first), int(first+total))}
	}
	a = l.arenaForCopies(a)
	positions := a.Make[int32](int(total))[:0]
	for _, span := range l.Spans {
		for position := span.From; position < span.To; position++ {
			positions = append(positions, position)
		}
	}
	return &Lists{Spans: spans, Elements: l.Elements.Gather(a, positions)}
}

// gatherLists makes lists of runs in a source of elements. If those are many, it gathers a run only once however many
// rows have it, since nothing has yet cut the batch to a size that can be copied.
func gatherLists(a *Arena, starts, ends []int64, elements Source, nulls []bool) Vector {
	const many = 1 << 16
	spans := a.Make[Span](len(starts))
	var earlier map[int64]Span
	var total int32
	for row, start := range starts {
		length := int32(ends[row] - start)
		span, isRepeat := earlier[start]
		if !isRepeat || length == 0 {
			span = Span{total, total + length}
			total += length
		}
		spans[row] = span
		if total > many && length > 0 {
			if earlier == nil {
				earlier = map[int64]Span{}
			}
			earlier[start] = span
		}
	}
	positions := a.Make[int32](int(total))[:0]
	for row, span := range spans {
		if int(span.From) != len(positions) {
			continue
		}
		for position := starts[row]; position < ends[row]; position++ {
			positions = append(positions, int32(position))
		}
	}
	return ListVector(spans, elements.Gather(a, positions).Plain(a), nulls)
}

// Add gives a row of a new vector one more element, whose value is zero, and returns its position.
// A row is finished before the next one is begun.
func (l *Lists) Add(row int) int {
	if l.used == l.Elements.Len() {
		const fewest = 16
		l.Elements = l.Elements.extended(max(l.used, fewest))
	}
	span := &l.Spans[row]
	if span.Len() == 0 {
		span.From = int32(l.used)
	}
	l.used++
	span.To = int32(l.used)
	return l.used - 1
}

// SortEntries makes a map of a row whose entries were added in any order. Of those with one key, the last stays.
func (l *Lists) SortEntries(row int) {
	span := &l.Spans[row]
	keys := l.Elements.Structs().Fields[0].As[string]()[span.From:span.To]
	ascends := true
	for i := 1; i < len(keys) && ascends; i++ {
		ascends = keys[i-1] < keys[i]
	}
	if ascends {
		return
	}
	entries := entrySorter{keys, int(span.From), l.Elements}
	sort.Stable(entries)
	kept := 0
	for i, key := range keys {
		if i+1 == len(keys) || key != keys[i+1] {
			entries.Swap(kept, i)
			kept++
		}
	}
	span.To = span.From + int32(kept)
}

// An entrySorter has the keys of one map, which are those of the entries from first on.
type entrySorter struct {
	keys    []string
	first   int
	entries Vector
}

func (s entrySorter) Len() int           { return len(s.keys) }
func (s entrySorter) Less(i, j int) bool { return s.keys[i] < s.keys[j] }
func (s entrySorter) Swap(i, j int)      { s.entries.swap(s.first+i, s.first+j) }

func (l *Lists) len() int            { return len(l.Spans) }
func (l *Lists) swap(i, j int)       { l.Spans[i], l.Spans[j] = l.Spans[j], l.Spans[i] }
func (l *Lists) repeat(n int) Values { return l.take(make([]int32, n)) }
func (l *Lists) clear(from, to int)  { clear(l.Spans[from:to]) }

func (l *Lists) take(rows []int32) Values {
	return &Lists{Spans: Slice[Span](l.Spans).take(rows).(Slice[Span]), Elements: l.Elements}
}

func (l *Lists) slice(from, to int) Values {
	return &Lists{Spans: l.Spans[from:to:to], Elements: l.Elements}
}

func (l *Lists) extended(n int) Values {
	extended := *l
	extended.Spans = append(l.Spans, make([]Span, n)...)
	return &extended
}

func (l *Lists) append(more Values) Values {
	all := *l
	if !l.isGrowing || l.used < l.Elements.Len() {
		all = Lists{isGrowing: true}
		all.addAll(l)
	}
	all.addAll(more.(*Lists))
	return &all
}

func (l *Lists) addAll(more *Lists) {
	if !more.repeats() {
		more = more.Flatten(nil)
	}
	for _, span := range more.Spans {
		l.Spans = append(l.Spans, Span{span.From + int32(l.used), span.To + int32(l.used)})
	}
	l.Elements.Append(more.Elements)
	l.used = l.Elements.Len()
}

// bytesIn counts an element each time that a row has it.
func (l *Lists) bytesIn(from, to int) (bytes int) {
	const spanBytes = 8
	var previous Span
	var ofPrevious int
	for _, span := range l.Spans[from:to] {
		if span != previous {
			previous, ofPrevious = span, l.Elements.bytesIn(int(span.From), int(span.To))
		}
		bytes += spanBytes + ofPrevious
	}
	return bytes
}

// each returns so many structs, whose fields are changed ones of these.
func (s *Structs) each(rows int, change func(Vector) Vector) *Structs {
	changed := &Structs{Rows: rows, Fields: make([]Vector, len(s.Fields))}
	for i, field := range s.Fields {
		changed.Fields[i] = change(field)
	}
	return changed
}

func (s *Structs) len() int            { return s.Rows }
func (s *Structs) repeat(n int) Values { return s.take(make([]int32, n)) }

func (s *Structs) take(rows []int32) Values {
	return s.each(len(rows), func(field Vector) Vector { return field.Take(rows) })
}

func (s *Structs) slice(from, to int) Values {
	return s.each(to-from, func(field Vector) Vector { return field.Slice(from, to) })
}

func (s *Structs) extended(n int) Values {
	return s.each(s.Rows+n, func(field Vector) Vector { return field.extended(n) })
}

func (s *Structs) append(more Values) Values {
	all := &Structs{Rows: s.Rows + more.len(), Fields: slices.Clone(s.Fields)}
	for i, field := range more.(*Structs).Fields {
		all.Fields[i].Append(field)
	}
	return all
}

func (s *Structs) swap(i, j int) {
	for _, field := range s.Fields {
		field.swap(i, j)
	}
}

func (s *Structs) clear(from, to int) {
	for _, field := range s.Fields {
		field.Values.clear(from, to)
		if field.Nulls != nil {
			clear(field.Nulls[from:to])
		}
	}
}

func (s *Structs) bytesIn(from, to int) (bytes int) {
	for _, field := range s.Fields {
		bytes += field.bytesIn(from, to)
	}
	return bytes
}
