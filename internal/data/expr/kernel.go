package expr

import "github.com/dalang/dalang/internal/data/table"

// A Kernel computes an operation for a whole batch, from the plain values of its arguments. Those are lent, so it
// neither changes nor keeps them, though its result may share their memory. It takes any more from the arena.
// If there are no arguments, it is given one vector of NULLs, whose length is the number of rows.
type Kernel func(a *table.Arena, args []table.Vector) (table.Vector, error)

// The functions below make a kernel of a function on single values. Such a kernel is strict: it gives NULL, without
// a call, for each row in which an argument is NULL.

func rowwise[R any](a *table.Arena, args []table.Vector, f func(row int) (R, error)) (_ table.Vector, err error) {
	results := a.Zeros[R](args[0].Len())
	nulls := anyNull(a, args)
	for i := range results {
		if nulls != nil && nulls[i] {
			continue
		}
		results[i], err = f(i)
		if err != nil {
			return table.Vector{}, err
		}
	}
	return table.VectorOf(results, nulls), nil
}

func unary[X, R any](f func(X) (R, error)) Kernel {
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		x := args[0].As[X]()
		return rowwise(a, args, func(i int) (R, error) { return f(x[i]) })
	}
}

// total is unary for a function that cannot fail.
func total[X, R any](f func(X) R) Kernel {
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		x := args[0].As[X]()
		results := a.Zeros[R](len(x))
		nulls := args[0].Nulls
		for i := range results {
			if nulls == nil || !nulls[i] {
				results[i] = f(x[i])
			}
		}
		return table.VectorOf(results, nulls), nil
	}
}

// binary has a loop of its own, which spares one call a row.
func binary[X, Y, R any](f func(X, Y) (R, error)) Kernel {
	return func(a *table.Arena, args []table.Vector) (_ table.Vector, err error) {
		x, y := args[0].As[X](), args[1].As[Y]()
		results := a.Zeros[R](len(x))
		nulls := anyNull(a, args)
		for i := range results {
			if nulls != nil && nulls[i] {
				continue
			}
			results[i], err = f(x[i], y[i])
			if err != nil {
				return table.Vector{}, err
			}
		}
		return table.VectorOf(results, nulls), nil
	}
}

func totalBinary[X, Y, R any](f func(X, Y) R) Kernel {
	return binary(func(x X, y Y) (R, error) { return f(x, y), nil })
}

func ternary[X, Y, Z, R any](f func(X, Y, Z) (R, error)) Kernel {
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		x, y, z := args[0].As[X](), args[1].As[Y](), args[2].As[Z]()
		return rowwise(a, args, func(i int) (R, error) { return f(x[i], y[i], z[i]) })
	}
}

// anyNull marks the rows in which some vector is NULL, or returns nil.
func anyNull(a *table.Arena, vectors []table.Vector) (nulls []bool) {
	for _, v := range vectors {
		if nulls == nil {
			nulls = v.Nulls
		} else if v.Nulls != nil {
			either := a.Make[bool](len(nulls))
			these, those := table.View[byte](nulls), table.View[byte](v.Nulls)
			for i := range either {
				either[i] = these[i]|those[i] != 0
			}
			nulls = either
		}
	}
	return nulls
}

func mapped[A, B any](values []A, f func(A) B) []B {
	results := make([]B, len(values))
	for i, value := range values {
		results[i] = f(value)
	}
	return results
}
