package sqlite

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"

	"modernc.org/sqlite"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// A callback is Go code that a statement calls by its number.
type callback func(args []driver.Value) (driver.Value, error)

// callbacks grows only with the different operations and columns of a program, and not with their values.
var callbacks struct {
	sync.RWMutex
	numbers map[string]int
	all     []callback
}

// call returns SQL that calls the one callback for a key.
func call(key string, f callback, args ...string) string {
	callbacks.Lock()
	defer callbacks.Unlock()
	if _, known := callbacks.numbers[key]; !known {
		callbacks.numbers[key], callbacks.all = len(callbacks.all), append(callbacks.all, f)
	}
	return fmt.Sprintf("dalang(%d, %s)", callbacks.numbers[key], strings.Join(args, ", "))
}

// callKernel runs one operation on a batch of one row.
func callKernel(e *expr.Expr, args []string) string {
	key := fmt.Sprintf("%q %q %#v", e.Op, e.Name, e.Type)
	columns := make([]*expr.Expr, len(e.Args))
	for i, arg := range e.Args {
		columns[i] = expr.Column(expr.ID(i), "", arg.Type)
		key += fmt.Sprintf(" %#v", arg.Type)
	}
	operation := e.With(columns...)
	type runner struct {
		evaluate func(*table.Batch) (table.Vector, error)
		row      *table.Batch
	}
	runners := &sync.Pool{New: func() any {
		r := &runner{expr.Compile(operation), &table.Batch{Rows: 1}}
		for _, arg := range operation.Args {
			r.row.Columns = append(r.row.Columns, table.NewVector(arg.Type, 1))
		}
		return r
	}}
	return call(key, func(args []driver.Value) (driver.Value, error) {
		r := runners.Get().(*runner)
		defer runners.Put(r)
		for i, arg := range args {
			if v := &r.row.Columns[i]; arg == nil {
				v.Clear()
				v.SetNull(0)
			} else {
				v.Nulls = nil
				store(*v, 0, arg)
			}
		}
		result, err := r.evaluate(r.row)
		if err != nil || result.IsNull(0) {
			return nil, err
		}
		return held(result, operation.Type)(0), nil
	}, args...)
}

// A sum is exact until its end, so that only the total can overflow.
type sum struct {
	kind   table.Kind
	count  int64
	digits table.Wide
	float  float64
}

func (s *sum) Step(_ *sqlite.FunctionContext, args []driver.Value) (err error) {
	fits := true
	s.count += table.IntOf(args[0] != nil)
	if args[0] != nil && s.kind == table.Float {
		s.float, err = expr.AddFloats(s.float, floatOf(args[0]))
	} else if args[0] != nil {
		s.digits, fits = s.digits.Add(wideOf(args[0]))
	}
	if !fits {
		return expr.ErrDigitsOverflow
	}
	return err
}

func (s *sum) WindowValue(*sqlite.FunctionContext) (driver.Value, error) {
	switch _, small := s.digits.Int64(); {
	case s.count == 0:
		return nil, nil
	case s.kind == table.Float:
		return heldFloat(s.float), nil
	case s.kind == table.Int && !small:
		return nil, expr.ErrIntOverflow
	case !s.digits.Fits(table.MaxPrecision):
		return nil, expr.ErrDigitsOverflow
	}
	return heldWide(s.digits), nil
}

// WindowInverse takes out a value that has left a frame. That would not be exact for a float.
func (s *sum) WindowInverse(_ *sqlite.FunctionContext, args []driver.Value) error {
	if s.kind == table.Float {
		return errors.ErrUnsupported
	}
	if args[0] == nil {
		return nil
	}
	rest, fits := s.digits.Add(wideOf(args[0]).Neg())
	if !fits {
		return expr.ErrDigitsOverflow
	}
	s.digits = rest
	s.count--
	return nil
}

func (*sum) Final(*sqlite.FunctionContext) {}

// withFunctions is a driver of this package's own, so that a program's other connections do not get them.
var withFunctions = new(sqlite.Driver)

func init() {
	callbacks.numbers = map[string]int{}
	callBack := func(_ *sqlite.FunctionContext, args []driver.Value) (_ driver.Value, err error) {
		// A view in the file could call it too, with anything.
		defer func() {
			if value := recover(); value != nil {
				err = fmt.Errorf("the function dalang was misused: %v", value)
			}
		}()
		return callbackOf(args[0].(int64))(args[1:])
	}
	// Were it deterministic, SQLite would compute it ahead for constants, and fail where no row needs it.
	withFunctions.MustRegisterScalarFunction("dalang", -1, callBack)
	fromBits := func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		bits, _ := args[0].(int64)
		return math.Float64frombits(uint64(bits)), nil
	}
	withFunctions.MustRegisterDeterministicScalarFunction("dalang_float", 1, fromBits)
	for name, kind := range map[string]table.Kind{"ints": table.Int, "decimals": table.Numeric, "floats": table.Float} {
		newSum := func(sqlite.FunctionContext) (sqlite.AggregateFunction, error) { return &sum{kind: kind}, nil }
		withFunctions.MustRegisterFunction("dalang_sum_"+name, &sqlite.FunctionImpl{NArgs: 1, MakeAggregate: newSum})
	}
}

func callbackOf(number int64) callback {
	callbacks.RLock()
	defer callbacks.RUnlock()
	return callbacks.all[number]
}
