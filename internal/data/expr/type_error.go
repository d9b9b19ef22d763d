package expr

import (
	"fmt"
	"slices"

	"github.com/dalang/dalang/internal/data/table"
)

// A TypeError says that values of some types do not suit their use.
type TypeError struct {
	// Types lists those that were given, and not those that would have suited.
	Types   []table.Type
	message string
}

// TypeErrorf returns a *TypeError.
func TypeErrorf(given []table.Type, format string, args ...any) error {
	return &TypeError{Types: given, message: fmt.Sprintf(format, args...)}
}

func (e *TypeError) Error() string { return e.message }

// Involves reports whether one of the types, or a part of a nested one, is of a kind.
func (e *TypeError) Involves(kind table.Kind) bool {
	return slices.ContainsFunc(e.Types, func(t table.Type) bool { return hasKind(t, kind) })
}

func hasKind(t table.Type, kind table.Kind) bool {
	return t.Has(func(part table.Type) bool { return part.Kind == kind })
}
