package expr

import (
	"github.com/dalang/dalang/internal/data/table"
)

// partial is rowwise for a function that may also give NULL.
func partial[R any](a *table.Arena, args []table.Vector, f func(row int) (R, bool, error)) (table.Vector, error) {
	results, nulls := a.Zeros[R](args[0].Len()), a.Zeros[bool](args[0].Len())
	copy(nulls, anyNull(a, args))
	for row := range results {
		if nulls[row] {
			continue
		}
		result, exists, err := f(row)
		if err != nil {
			return table.Vector{}, err
		}
		if exists {
			results[row] = result
		}
		nulls[row] = !exists
	}
	if !table.AnyTrue(nulls) {
		nulls = nil
	}
	return table.VectorOf(results, nulls), nil
}

// listwise makes a list for each row in which no argument is NULL. add appends the elements of one.
func listwise[T any](a *table.Arena, args []table.Vector, add func(row int, elements []T) ([]T, error)) (
	spans []table.Span, elements []T, nulls []bool, err error,
) {
	spans, nulls = a.Zeros[table.Span](args[0].Len()), anyNull(a, args)
	for row := 0; row < len(spans) && err == nil; row++ {
		if nulls == nil || !nulls[row] {
			spans[row].From = int32(len(elements))
			elements, err = add(row, elements)
			spans[row].To = int32(len(elements))
		}
	}
	return spans, elements, nulls, err
}

// An optional is a text or NULL.
type optional struct {
	text   string
	exists bool
}

func present(s string) optional { return optional{s, true} }

func vectorOfOptionals(values []optional) table.Vector {
	v := table.VectorOf(make([]string, len(values)), nil)
	for i, value := range values {
		v.As[string]()[i] = value.text
		if !value.exists {
			v.SetNull(i)
		}
	}
	return v
}

// textLists is listwise for lists of texts or JSON.
func textLists(a *table.Arena, args []table.Vector, add func(row int, texts []optional) ([]optional, error)) (
	table.Vector, error,
) {
	spans, texts, nulls, err := listwise(a, args, add)
	return table.ListVector(spans, vectorOfOptionals(texts), nulls), err
}

// textsAt returns one row of a list of texts, and whether it has a NULL.
func textsAt(lists table.Vector, row int) (_ []string, hasNull bool) {
	span := lists.Lists().Spans[row]
	elements := lists.Lists().Elements.Slice(int(span.From), int(span.To))
	return elements.As[string](), table.AnyTrue(elements.Nulls)
}

// standingFor is the Bind of a function that is only another way to write an expression of so many arguments.
func standingFor(count int, write func(args []*Expr) (*Expr, error)) func(Site) (*Expr, error) {
	return func(s Site) (*Expr, error) {
		if len(s.Args) != count {
			return nil, s.Function.mismatch(s.Args)
		}
		return write(s.Args)
	}
}

// withDefaults is the Bind of a function whose last parameters may be left out. Its first signature has them all.
func withDefaults(defaults ...any) func(Site) (*Expr, error) {
	return func(s Site) (*Expr, error) {
		missing := len(s.Function.Signatures[0].Params) - len(s.Args)
		if missing < 0 || missing > len(defaults) {
			return s.Function.Resolve(s.Args...)
		}
		given := s.Args[:len(s.Args):len(s.Args)]
		return s.Function.Resolve(append(given, mapped(defaults[len(defaults)-missing:], Constant)...)...)
	}
}

// kernelOnly is a signature that no engine is given.
func kernelOnly(result table.Type, kernel Kernel, params ...table.Kind) Signature {
	return Signature{Params: params, Result: returns(result), Kernel: stateless(kernel), SQL: nowhere}
}

// failing marks a signature that fails for some values.
func failing(s Signature) Signature {
	s.CanFail = always
	return s
}
