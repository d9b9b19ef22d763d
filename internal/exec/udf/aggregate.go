package udf

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// Aggregate returns the aggregate that folds values of type V into states of type S, and makes results of those.
// If V is a struct of columns, a call has an argument for each of its fields.
func Aggregate[V, S, R any](
	name string, zero func() S, add func(S, V) S, merge func(a, b S) S, result func(S) R,
) (expr.Function, error) {
	if add == nil || merge == nil || result == nil {
		return expr.Function{}, errors.New("add, merge and result must not be nil")
	}
	if err := codec.Check(reflect.TypeFor[S]()); err != nil {
		return expr.Function{}, fmt.Errorf("its state cannot be stored: %w", err)
	}
	r := &reducer[V, S, R]{strings.ToLower(name), zero, add, merge, result}
	params, _, err := r.shapes()
	return expr.NewReduction(name, len(params.fields), r), err
}

// A reducer is an expr.Reducer.
type reducer[V, S, R any] struct {
	name   string
	zero   func() S
	add    func(S, V) S
	merge  func(a, b S) S
	result func(S) R
}

func (r *reducer[V, S, R]) shapes() (params, result shape, err error) {
	params.goType = reflect.TypeFor[V]()
	params.fields, _, err = table.FieldsOf(params.goType)
	if err != nil {
		params, err = shapeOf(params.goType)
	}
	if err != nil {
		return params, result, err
	}
	result, err = resultShapeOf(reflect.TypeFor[R]())
	return params, result, err
}

// Bind implements expr.Reducer.
func (r *reducer[V, S, R]) Bind(args []*expr.Expr) ([]*expr.Expr, table.Type, error) {
	params, result, _ := r.shapes() // Aggregate has checked them
	args, err := params.accept(r.name, args)
	return args, result.fields[0].Type, err
}

// NewStates implements expr.Reducer.
func (r *reducer[V, S, R]) NewStates(args table.Type) expr.States {
	s := &states[V, S, R]{reducer: r, args: args.Fields, decode: codec.Of[S]().NewPortableReader(1)}
	s.params, s.results, _ = r.shapes() // Aggregate has checked them
	return s
}

type states[V, S, R any] struct {
	*reducer[V, S, R]
	args            table.Schema
	params, results shape
	decode          codec.BlockReader

	all     []S
	hasRows []bool
	// meanBytes is the size of some states, as it was when measuredAt rows had been taken. rows counts those until now.
	meanBytes, measuredAt, rows int
}

func (s *states[V, S, R]) Resize(groups int) {
	if groups == 0 {
		clear(s.all)
		s.all, s.hasRows, s.measuredAt, s.rows = s.all[:0], s.hasRows[:0], 0, 0
	}
	s.all = append(s.all, make([]S, groups-len(s.all))...)
	s.hasRows = append(s.hasRows, make([]bool, groups-len(s.hasRows))...)
}

// Bytes measures a few states anew each time that a quarter more rows have come, since that walks all their parts.
func (s *states[V, S, R]) Bytes() int {
	const samples = 32
	if s.rows > s.measuredAt+s.measuredAt/4 {
		sizer, bytes, count := codec.Of[S]().(codec.Sizer), 0, min(len(s.all), samples)
		for i := range count {
			bytes += sizer.SizeOf(s.all, i*len(s.all)/count)
		}
		s.meanBytes, s.measuredAt = bytes/count, s.rows
	}
	return len(s.all) * (s.meanBytes + 1)
}

// blame must be deferred before recoverAs is.
func (s *states[V, S, R]) blame(err *error) {
	if *err != nil {
		*err = fmt.Errorf("the aggregate %s: %w", s.name, *err)
	}
}

func (s *states[V, S, R]) Add(groups []int32, args table.Vector) (err error) {
	defer s.blame(&err)
	defer recoverAs(&err)
	all := &table.Batch{Rows: len(groups), Columns: args.Structs().Fields}
	rows := slices.DeleteFunc(s.params.rowsThatFit(all), func(row int32) bool { return args.IsNull(int(row)) })
	values, err := s.valuesOf(all.Take(rows))
	if err != nil {
		return err
	}
	for i, row := range rows {
		group := groups[row]
		if !s.hasRows[group] && s.zero != nil {
			s.all[group] = s.zero()
		}
		s.all[group], s.hasRows[group] = s.add(s.all[group], values[i]), true
	}
	s.rows += len(rows)
	return nil
}

func (s *states[V, S, R]) valuesOf(b *table.Batch) ([]V, error) {
	structs, err := s.params.structsOf(b, s.args)
	values, areStructs := structs.Interface().([]V)
	if err != nil || areStructs {
		return values, err
	}
	values = make([]V, b.Rows)
	for i := range values {
		values[i] = *structs.Index(i).Field(0).Addr().Interface().(*V)
	}
	return values, nil
}

// Encode starts each with a byte, since a state itself may take none.
func (s *states[V, S, R]) Encode(from, to int) (_ []string, err error) {
	defer s.blame(&err)
	encoded := make([]string, to-from)
	var buf []byte
	for group := from; group < to && err == nil; group++ {
		if s.hasRows[group] {
			buf, _, _, err = codec.Of[S]().AppendPortable(append(buf[:0], 1), s.all[group:group+1], 0, math.MaxInt)
			encoded[group-from] = string(buf)
		}
	}
	return encoded, err
}

func (s *states[V, S, R]) Merge(groups []int32, encoded []string) (err error) {
	defer s.blame(&err)
	defer recoverAs(&err)
	var group int32
	take := func(b codec.Batch) error {
		decoded := b.([]S)
		state := decoded[0]
		clear(decoded) // the reader would use its slices and maps again
		if s.hasRows[group] {
			state = s.merge(s.all[group], state)
		}
		s.all[group], s.hasRows[group] = state, true
		s.rows++
		return nil
	}
	for row := 0; row < len(groups) && err == nil; row++ {
		if encoded[row] != "" {
			group = groups[row]
			err = s.decode(codec.Block{Data: []byte(encoded[row][1:]), Rows: 1}, take)
		}
	}
	return err
}

func (s *states[V, S, R]) Results(from, to int) (_ table.Vector, err error) {
	defer s.blame(&err)
	defer recoverAs(&err)
	var rows []int32
	structs := s.results.newSlice(to - from)
	for group := from; group < to; group++ {
		if s.hasRows[group] {
			*structs.Index(len(rows)).Field(0).Addr().Interface().(*R) = s.result(s.all[group])
			rows = append(rows, int32(group-from))
		}
	}
	results, err := s.results.columnOf(structs.Slice(0, len(rows)))
	if err != nil {
		return table.Vector{}, err
	}
	return spread(results, rows, to-from), nil
}
