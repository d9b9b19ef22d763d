package sqlstage

import (
	"context"
	"errors"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/sqlgen"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// A Backend is the system that runs the statements.
type Backend interface {
	Dialect() *sqlgen.Dialect
	// Runs says whether a placed operator is meant to be SQL.
	Runs(v *plan.View, o *plan.Operator) bool
	// Scan returns the query of an op that has no inputs, or ErrForeign.
	Scan(op plan.Op) (Query, error)
	// Load makes rows a table, for at least as long as the scope is open. It may fail with Unfit.
	// The rows can be read many times, unless the backend is a Keeper.
	Load(ctx context.Context, scope *step.Scope, rows step.Arg, schema table.Schema, meter *step.Meter) (*Need, error)
	// Run returns the step that gives the rows of a relation.
	Run(ctx context.Context, scope *step.Scope, r Relation) (*step.Step, error)
}

// A Keeper is a Backend that keeps results in working tables of its own, as an embedded system can.
//
// Any other backend is worth using for the data that is already there, so the stage loads only what is small beside
// that, and has the engine below keep the results. A Keeper is worth using for its speed. So the stage streams every
// input into it, and stores there what is read twice, or what would make a statement too deep.
type Keeper interface {
	Backend
	// Store runs a relation into a table that lasts as long as the scope.
	// If it fails with Unfit, the engine below computes the relation instead.
	Store(ctx context.Context, scope *step.Scope, r Relation) (name string, rows int64, err error)
	// Read is Run for a relation that only reads a table, where the engine below cannot stand in.
	Read(ctx context.Context, scope *step.Scope, r Relation) (*step.Step, error)
	// StoresInput reports whether an input is to be a table, and no part of its reader's statement.
	StoresInput(reader *plan.Operator, input Relation) bool
}

// ErrForeign says that a source is not one of the system's.
var ErrForeign = errors.New("the source is another system's")

// Unfit says why the system cannot take some rows or finish a statement, though the engine below can.
type Unfit struct {
	Reason error
	// Rows gives all the rows again, if a Load has used them up.
	Rows *step.Step
}

func (u Unfit) Error() string { return u.Reason.Error() }
