package format

import (
	"cmp"
	"context"
	"errors"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
)

// One write plan serves every table that can change in part. The planner opens the table as a Target, and offers it the
// Change that the user asked for. A target that makes such a change itself, as a database does an upsert, is then given
// just the new rows. For any other the planner joins the new rows with the target's own, and gives it an Edit, which
// says of single rows that they are inserted, updated or deleted. Either way the target makes one commit, against the
// version that it was opened at.

// A Changeable is a Sink whose table can be changed in part.
type Changeable interface {
	// OpenTarget reads metadata, and changes nothing. A table that does not exist is no error.
	OpenTarget(ctx context.Context, job *step.Job) (Target, error)
}

// A Target is one version of a table, as one job finds it. It may also be a Keyed.
type Target interface {
	// Schema is nil for a table that does not exist.
	Schema() table.Schema
	// Evolved returns the target as it is once it can hold rows of the given columns, which it matches by name: with
	// those that it lacks at its end, and with wider types where its format allows them. For a table that does not
	// exist, that is an empty one of these columns. The commit of its Writer makes it so.
	Evolved(given table.Schema) (Target, error)
	// Rows returns a table of the columns of Schema, and after them those of an address, which tells each row from all
	// others. The first column of an address is never NULL. It may be narrowed several times.
	Rows() (Table, error)
	// Writer returns the sink that makes a change. If the target needs an Edit for that, the error is ErrNeedsEdit.
	Writer(change Change) (TableSink, error)
}

// A TypeGuesser is a Target whose types are only what its rows have suggested, so no new value is rounded to them.
type TypeGuesser interface{ GuessesType(column int) bool }

// A FolderNamer is a Target in which some columns name folders. Their new values are given the types of the old ones,
// which would otherwise change with the spelling.
type FolderNamer interface{ NamesFolders(column int) bool }

// A Log is a Target that is only added to. It has no Schema until it is Evolved, since its rows are never read.
type Log interface{ HidesRows() }

// A TimeRounder is a Target whose timestamps may have fewer than six places of a second.
type TimeRounder interface{ PlacesOfSeconds(column int) int }

// An InPlace is a Target that changes rows where they are, as a database does. The planner leaves more to it:
//
//   - Its Rows may be those from before Evolved.
//   - The values of an Edit have their own types, and an update has NULL in the columns that it does not set.
//   - It finds for itself the faults that the complaints below name, unless it has declined the change.
type InPlace interface{ ChangesInPlace() }

// The complaints about the rows of a change. Some values of a row follow each.
const (
	NullKey          = "the key of a row to write has a NULL"
	RepeatedKey      = "several rows to write have one key, and nothing says which of them wins"
	OutsideCondition = "a row to write is outside the condition of those that it replaces"
	RepeatedChange   = "several rows of the source would change one row of the table"
)

var (
	// ErrNeedsEdit is how a Target declines an Upsert or a ReplaceWhere.
	ErrNeedsEdit = errors.New("the target takes this change as an edit")
	// ErrConflict is wrapped by the error of a commit that has changed nothing, since it would undo another writer's.
	ErrConflict = errors.New("conflict: another writer changed the table after this job read it")
)

// A ChangeKind says what becomes of the rows that a table has.
type ChangeKind int

// The kinds of change. For all but Edit, the sink is given the new rows under their own names and types, and treats
// them as an append does.
const (
	// Add keeps them all, and ReplaceAll none.
	Add ChangeKind = iota
	ReplaceAll
	// Recreate also gives up the table's columns, for those of the new rows.
	Recreate
	// ReplaceWhere drops those for which Where is true. The planner has checked that it is for each new row.
	ReplaceWhere
	// ReplacePartitions drops those in any partition that a new row is in.
	ReplacePartitions
	// Upsert sets the given columns of those that have the Key of a new row, and adds the other new rows. The planner has
	// checked that the new rows differ in their keys, and that those have no NULL.
	Upsert
	// Edit changes single rows. The sink is given the columns of the target's Rows, with exactly their types, and then an
	// integer that says which of the Actions a row stands for. No address comes twice.
	Edit
)

// A Change is what one commit does to a Target. Its columns are positions in the target's Schema.
type Change struct {
	Kind ChangeKind
	// Operation is what the user has called it, for the table's log: MERGE, UPDATE, DELETE or WRITE.
	Operation string
	// Key is that of an Upsert, or one in which the inserts of an Edit must differ.
	Key []int
	// Where is that of ReplaceWhere. For an Edit it is true of every row of the target that the job depends on, so a
	// commit that has added or removed only other rows is no conflict.
	Where   *expr.Expr
	Actions []Action
	// MayRepeat says that an InPlace is to look for an address that comes twice, and then to show some columns.
	MayRepeat bool
	Shown     []int
}

// Title is what a plan calls it.
func (c Change) Title() string {
	titles := map[string]string{"MERGE": "Merge", "UPDATE": "Update", "DELETE": "Delete"}
	if c.Kind == Upsert {
		return "Upsert"
	}
	return cmp.Or(titles[c.Operation], "Write")
}

// An Action is what some rows of an Edit do.
type Action struct {
	Verb Verb
	// Columns are those that it sets. The others are NULL in an insert, and have their old values in an update.
	Columns []int
}

// A Verb is the kind of an Action. The address of an insert is NULL, and so are the values of a delete.
type Verb int

// The verbs.
const (
	Insert Verb = iota
	Update
	Delete
)

// A Dropper is a Sink whose table can be removed.
type Dropper interface {
	// Drop gives an error that wraps fs.ErrNotExist if there is no such table.
	Drop(ctx context.Context, job *step.Job) error
}

// A Lister is a Catalog that can tell its tables. A Location is one for the catalog that it is named after.
type Lister interface {
	// ListTables returns their names, as Catalog.Table takes them.
	ListTables(ctx context.Context, job *step.Job) ([]string, error)
}
