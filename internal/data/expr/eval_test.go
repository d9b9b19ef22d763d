package expr

import (
	"errors"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/dalang/dalang/internal/data/table"
)

// These tests are of the evaluator. What each function gives is tested by the SQL cases of package conformance.

func vectorOf(t table.Type, values ...any) table.Vector {
	v := table.NewVector(t, len(values))
	set := table.Setter(&v, t)
	for row, value := range values {
		set(row, value)
	}
	return v
}

func batchOf(columns ...table.Vector) *table.Batch {
	return &table.Batch{Rows: columns[0].Len(), Columns: columns}
}

func evaluate(t *testing.T, e *Expr, b *table.Batch) []any {
	t.Helper()
	v, err := Compile(e)(b)
	if err != nil {
		t.Fatalf("%v: %v", e, err)
	}
	get := table.Getter(v, e.Type)
	values := make([]any, b.Rows)
	for row := range values {
		values[row] = get(row)
	}
	return values
}

func wantValues(t *testing.T, e *Expr, b *table.Batch, want ...any) {
	t.Helper()
	if got := evaluate(t, e, b); !reflect.DeepEqual(got, want) {
		t.Errorf("%v gives %v, want %v", e, got, want)
	}
}

func TestLogicHasThreeValues(t *testing.T) {
	a, b := Column(0, "a", boolean), Column(1, "b", boolean)
	pairs := batchOf(
		vectorOf(boolean, true, true, true, false, false, false, nil, nil, nil),
		vectorOf(boolean, true, false, nil, true, false, nil, true, false, nil))
	wantValues(t, And(a, b), pairs, true, false, nil, false, false, false, nil, false, nil)
	wantValues(t, Or(a, b), pairs, true, true, true, true, false, nil, true, nil, nil)
	wantValues(t, Not(b), pairs, false, true, nil, false, true, nil, false, true, nil)
	wantValues(t, Must(Compare(OpSame, a, b)), pairs, true, false, false, false, true, false, false, false, true)
}

func TestRowsDoNotMeetThePartsThatTheySkip(t *testing.T) {
	n, zero := Column(0, "n", integer), Constant(int64(0))
	rows := batchOf(vectorOf(integer, int64(0), int64(5), nil, int64(-5)))
	quotient := Must(Call("/", Constant(int64(10)), n))
	isZero, isPositive := Must(Compare("=", n, zero)), Must(Compare(">", quotient, zero))

	wantValues(t, Or(isZero, isPositive), rows, true, true, nil, false)
	wantValues(t, Must(Case([]*Expr{isZero, isPositive}, []*Expr{n, quotient, zero})), rows,
		int64(0), int64(2), int64(0), int64(0))
	wantValues(t, Must(Coalesce(n, quotient)), rows, int64(0), int64(5), nil, int64(-5))
	kept, err := CompileCondition(nil, And(Not(isZero), isPositive), 0)(rows)
	if err != nil || !slices.Equal(kept, []int32{1}) {
		t.Errorf("the rows %v pass, want [1]: %v", kept, err)
	}
	if _, err := Compile(quotient)(rows); !errors.Is(err, ErrDivisionByZero) {
		t.Errorf("unguarded, it gives %v", err)
	}
}

func TestAConstantThatFailsWaitsForARow(t *testing.T) {
	failing := Must(Call("/", Constant(int64(1)), Constant(int64(0))))
	if _, err := Evaluate(failing); failing.IsConstant() || !errors.Is(err, ErrDivisionByZero) {
		t.Errorf("%v gives %v", failing, err)
	}
}

func TestIntegersAgreeWithBigOnes(t *testing.T) {
	edges := []int64{
		math.MinInt64, math.MinInt64 + 1, -1 << 32, -3037000500, -2, -1, 0, 1, 2, 3037000499, 1 << 31, math.MaxInt64,
	}
	for op, exact := range map[string]func(z, a, b *big.Int) *big.Int{
		"+": (*big.Int).Add, "-": (*big.Int).Sub, "*": (*big.Int).Mul, "/": (*big.Int).Quo, "%": (*big.Int).Rem,
	} {
		for _, a := range edges {
			for _, b := range edges {
				got, err := Evaluate(Must(Call(op, Constant(a), Constant(b))))
				isRight := errors.Is(err, ErrDivisionByZero)
				if b != 0 || op != "/" && op != "%" {
					want := exact(new(big.Int), big.NewInt(a), big.NewInt(b))
					isRight = errors.Is(err, ErrIntOverflow)
					if want.IsInt64() {
						isRight = err == nil && got.Value == want.Int64()
					}
				}
				if !isRight {
					t.Errorf("%d %s %d gives %v, %v", a, op, b, got, err)
				}
			}
		}
	}
}

func TestTextIsCountedBeforeItIsMade(t *testing.T) {
	repeated := Compile(Must(Call("repeat", Constant(strings.Repeat("x", 1<<10)), Column(0, "n", integer))))
	const tooMany = int64(1 << 40)
	if _, err := repeated(batchOf(vectorOf(integer, tooMany, tooMany))); !errors.Is(err, ErrTooManyRows) {
		t.Errorf("two rows give %v", err)
	}
	if _, err := repeated(batchOf(vectorOf(integer, tooMany))); !errors.Is(err, ErrTextTooLong) {
		t.Errorf("one row gives %v", err)
	}
}

// Of each range of small numbers, MayHold must not deny what holds for a member. For a comparison it is exact.
func TestMayHoldAgreesWithTheRows(t *testing.T) {
	n := Column(0, "n", integer)
	for _, op := range []string{"=", "<", "<=", ">", ">="} {
		condition := Must(Compare(op, n, Constant(int64(2))))
		for least := range int64(5) {
			var members []any
			for most := least; most < 5; most++ {
				members = append(members, most)
				want := slices.Contains(evaluate(t, condition, batchOf(vectorOf(integer, members...))), any(true))
				got := MayHold(condition, func(ID) Range { return Range{Least: least, Most: most, NoNulls: true} })
				if got != want {
					t.Errorf("%v may hold from %d to %d: %t, want %t", condition, least, most, got, want)
				}
			}
		}
	}
}
