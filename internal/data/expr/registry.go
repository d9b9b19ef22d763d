package expr

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/data/table"
)

// A Registry is a set of functions, of all kinds. It never changes.
type Registry struct {
	functions []*Function
	// byName has each function under its name and its aliases.
	byName map[string]*Function
}

// A subject is the built-in functions of one file, and one table of the reference page.
type subject struct {
	title     string
	functions []Function
}

func subjects() []subject {
	return []subject{
		{"Choices", choiceFunctions()},
		{"Arithmetic", arithmeticFunctions()},
		{"Rounding", roundingFunctions()},
		{"Powers and angles", mathFunctions()},
		{"Whole numbers and bits", wholeNumberFunctions()},
		{"Text", textFunctions()},
		{"Patterns", append(patternFunctions(), regexpFunctions()...)},
		{"Hashes and encodings", hashFunctions()},
		{"Dates and numbers as text", formatFunctions()},
		{"Dates and times", timeFunctions()},
		{"Intervals", intervalFunctions()},
		{"Lists", listFunctions()},
		{"Maps and structs", mapFunctions()},
		{"JSON", jsonFunctions()},
		{"Random values", randomFunctions()},
		{"Aggregates", aggregateFunctions()},
		{"Aggregates in an order", orderedAggregates()},
		{"Quantiles", quantileAggregates()},
		{"Regression", regressionAggregates()},
		{"Window functions", windowFunctions()},
	}
}

// builtins is set by init, since some of its functions are defined by calls of others.
var builtins *Registry

func init() {
	var all []Function
	for _, s := range subjects() {
		all = append(all, s.functions...)
	}
	registry, err := new(Registry).With(all...)
	if err != nil {
		panic(err)
	}
	for i, f := range registry.functions {
		f.builtin = i + 1
	}
	builtins = registry
}

// Builtins returns the functions that every query has.
func Builtins() *Registry { return builtins }

// With returns a registry that has some functions more. It refuses a name that is taken.
func (r *Registry) With(more ...Function) (*Registry, error) {
	extended := &Registry{functions: slices.Clone(r.functions), byName: map[string]*Function{}}
	maps.Copy(extended.byName, r.byName)
	for _, f := range more {
		f.builtin = 0 // it may be a changed copy of a built-in one
		extended.functions = append(extended.functions, &f)
		for _, name := range append([]string{f.Name}, f.Aliases...) {
			if extended.byName[name] != nil {
				return nil, fmt.Errorf("there is already a function %q", name)
			}
			extended.byName[name] = &f
		}
	}
	return extended, nil
}

// Lookup returns the function that a query calls by a name, or nil.
func (r *Registry) Lookup(name string) *Function {
	f := r.byName[name]
	if f == nil || f.Name == name && f.Visibility > Twin {
		return nil
	}
	return f
}

// Names lists, in order, those that Lookup knows.
func (r *Registry) Names() []string {
	names := slices.Sorted(maps.Keys(r.byName))
	return slices.DeleteFunc(names, func(name string) bool { return r.Lookup(name) == nil })
}

// Call applies a built-in function, operator or internal function. It is for names that the code chooses, and those in
// a query's text go through a Registry.
func Call(name string, args ...*Expr) (*Expr, error) {
	f := builtins.byName[name]
	if f == nil {
		return nil, table.NoSuch("function", name, builtins.Names())
	}
	return f.Call(time.Now().UTC(), args...)
}

// typedCall is a call of a built-in function whose result type the caller has chosen.
// The arguments have just the kinds of one signature.
func typedCall(name string, result table.Type, args ...*Expr) *Expr {
	f := builtins.byName[name]
	given := mapped(args, func(e *Expr) table.Kind { return e.Type.Kind })
	chosen := slices.IndexFunc(f.Signatures, func(s Signature) bool { return slices.Equal(s.Params, given) })
	return f.node(chosen, result, args)
}
