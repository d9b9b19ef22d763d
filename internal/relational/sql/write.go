package sql

import (
	"errors"
	"fmt"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/relational/change"
	"github.com/dalang/dalang/internal/relational/rel"
	"github.com/dalang/dalang/internal/relational/streaming"
	"github.com/dalang/dalang/internal/system/storage"
)

// WriteOptions say how a write from Go, Python or the command changes its target.
type WriteOptions struct {
	Mode change.Mode
	// Key and LatestBy are those of a change.Key.
	Key, LatestBy []string
	// Where, if set, is a condition, and Values those of its parameters.
	Where      *string
	Values     []any
	NewColumns bool
	// Job, if set, is the name of an incremental one, and Naming has the rest of what is said of it.
	Job    *string
	Naming format.Naming
}

// isPlain reports whether any sink can do it, without being opened.
func (o WriteOptions) isPlain() bool {
	return o.Mode == change.Create || o.Mode <= change.Append && o.Where == nil && !o.NewColumns
}

func (o WriteOptions) check() error {
	switch {
	case o.Mode < change.Create || o.Mode > change.ReplacePartitions:
		return fmt.Errorf("%v is not a mode", o.Mode)
	case o.Mode != change.Upsert && len(o.Key)+len(o.LatestBy) > 0:
		return fmt.Errorf("a key is for the mode upsert, and not for %v", o.Mode)
	case o.Mode != change.Overwrite && o.Where != nil:
		return fmt.Errorf("a condition is for the mode overwrite, and not for %v", o.Mode)
	case o.Job != nil && o.Mode != change.Append && o.Mode != change.Upsert:
		return fmt.Errorf("a named job adds to its target in each run, so its mode is append or upsert, and not %v", o.Mode)
	case !o.Naming.Follows && o.Naming != format.Naming{}:
		return errors.New("the size and the pace of batches are for a job that follows")
	case o.Naming.BatchRows < 0 || o.Naming.Pace < 0:
		return errors.New("the size and the pace of batches cannot be negative")
	case o.Job != nil:
		return format.CheckJobName(*o.Job)
	}
	return nil
}

// Write returns the op that writes elements of a type to a sink.
func Write(sink format.Sink, t codec.Type, o WriteOptions) (plan.Op, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	op, err := o.op(sink, t)
	if err != nil || o.Job == nil {
		return op, err
	}
	named := format.NamedWrite{Op: op, Naming: o.Naming, Upserts: o.Mode == change.Upsert}
	named.Name = *o.Job
	if appending, err := sink.WriteOp(t, storage.Append); err == nil {
		named.TargetName = appending.Profile().Detail
	}
	if source, isSource := sink.(format.Source); isSource {
		read, _ := source.ReadOp(t) // a target need not be readable
		if followable, isFollowable := read.(format.Followable); isFollowable {
			_, named.TargetAddress = followable.Followed()
		}
	}
	named.Target, err = format.KeeperOf(sink)
	return named, err
}

func (o WriteOptions) op(sink format.Sink, t codec.Type) (plan.Op, error) {
	if o.isPlain() {
		return sink.WriteOp(t, storage.Mode(o.Mode))
	}
	// This finds what is wrong with the sink itself.
	if _, err := sink.WriteOp(t, storage.Append); err != nil {
		return nil, err
	}
	if err := format.CheckRows(t); err != nil {
		return nil, fmt.Errorf("only rows with columns can change a part of a table: %w", err)
	}
	c := call{kind: "Write"}
	var where *term
	if o.Where != nil {
		var err error
		where, c.parameters, err = parse(*o.Where, o.Values, (*parser).term)
		if err != nil {
			return nil, err
		}
	}
	return writeOp{c, func(b *binder, inputs []*rel.Shared) rel.Write {
		return b.write(b.Use(inputs[0]), sink, o, where)
	}}, nil
}

func (b *binder) write(rows rel.Table, sink format.Sink, o WriteOptions, where *term) rel.Write {
	if len(rows.Columns) == 0 {
		outside.fail("the rows have no columns")
	}
	target := outside.check(change.Open(b.Builder, sink, "WRITE"))
	if o.NewColumns || target.Schema() == nil {
		outside.check(target, target.Evolve(rows.Schema()))
	}
	switch {
	case o.Mode == change.Upsert:
		return b.upsert(target, rows, o)
	case where != nil:
		return outside.check(target.ReplaceWhere(rows, b.conditionOn(target, where)))
	}
	kinds := map[change.Mode]format.ChangeKind{
		change.Overwrite: format.ReplaceAll, change.Append: format.Add, change.ReplacePartitions: format.ReplacePartitions,
	}
	return outside.check(target.Write(rows, kinds[o.Mode]))
}

func (b *binder) upsert(target *change.Target, rows rel.Table, o WriteOptions) rel.Write {
	key := change.Key{Columns: o.Key, LatestBy: o.LatestBy}
	if o.Job != nil {
		key.StoredCompete = true // or the result would depend on where the batches are cut
		outside.check(rows, streaming.Of(b.Builder).CheckKey(rows, outside.check(target.KeyNames(key))))
	}
	return outside.check(target.Upsert(rows, key))
}

// conditionOn binds that of the rows to replace. It must mean the same for the old rows and the new, and in each run.
func (b *binder) conditionOn(target *change.Target, condition *term) *expr.Expr {
	bound := b.plainCondition(target, condition, alias{})
	if bound == nil {
		condition.refuse("a subquery, a random value or a user's function in the condition of the rows to replace")
	}
	return bound
}

// plainCondition binds one on the Columns of a target. It returns nil if that takes more than each row's own values.
func (b *binder) plainCondition(target *change.Target, condition *term, as alias) *expr.Expr {
	if hasSubquery(condition, map[*term]bool{}) {
		return nil
	}
	s := b.scopeOf(rel.Table{Node: b.OneRow().Node, Columns: target.Columns()}, as, nil)
	s.clause = "WHERE"
	bound := s.condition(condition)
	if len(s.draws) > 0 || bound.CallsExternal() {
		return nil
	}
	return bound
}
