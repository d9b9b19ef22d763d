package stream

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/job/handle"
	"github.com/dalang/dalang/internal/plan"
)

// A Batch is one job of Follow, while it is being built.
type Batch struct {
	session *dalang.Session
	state   *state
	names   []string
	outputs []dalang.Output
	// changes gives the records of the state, once the job has run.
	changes []func() ([]kgo.Record, error)
	// partial has the names of the results of Totals, which lack the keys of earlier batches.
	partial map[*plan.Identity]string
	err     error
}

func newBatch(s *state) *Batch { return &Batch{state: s, partial: map[*plan.Identity]string{}} }

// Totals is ReduceByKey over this batch and all earlier ones. It gives the new total of each key that this batch has.
// The totals are stored under the name, so a later run must use the same types, which are plain data as for
// dalang.ObjectFile. They count against the driver's memory and spill to its disk, and never expire. Its local
// platform adds the batch to them.
//
// Since it lacks the other keys, its result cannot be written with Overwrite. Use AllTotals for that.
func (b *Batch) Totals[T any, K comparable](
	name string, d dalang.Data[T], key func(T) K, f func(a, b T) T,
) dalang.Data[T] {
	var changed []T
	prefix := []byte(totalsPrefix(name))
	totals := d.ReduceByKey(key, f).TryMap(func(added T) (T, error) {
		stored, err := codec.AppendKey(slices.Clip(prefix), key(added))
		if err != nil {
			return added, err
		}
		text, known, err := b.state.get(stored)
		if !known {
			return added, err
		}
		total, err := decodeValue[T](text)
		return f(total, added), err
	}).Named(name)
	types, err := b.checkTypes(name, reflect.TypeFor[dalang.Pair[K, T]]())
	b.err, b.outputs = cmp.Or(b.err, err), append(b.outputs, totals.Into(&changed))
	b.changes = append(b.changes, func() (records []kgo.Record, _ error) {
		for _, total := range changed {
			stored, keyErr := codec.AppendKey(slices.Clip(prefix), key(total))
			value, err := encodeValue(total)
			records = append(records, b.state.record(stored, value))
			if cmp.Or(keyErr, err) != nil {
				return nil, cmp.Or(keyErr, err)
			}
		}
		return append(records, types...), nil
	})
	if node, err := handle.Unwrap(totals); err == nil {
		b.partial[node.Identity] = name
	}
	return totals
}

// AllTotals is Totals, but gives the total of every key that any batch has had. It is for an output that each batch
// overwrites, and takes time and memory in proportion to all the keys.
func (b *Batch) AllTotals[T any, K comparable](
	name string, d dalang.Data[T], key func(T) K, f func(a, b T) T,
) dalang.Data[T] {
	added := d.ReduceByKey(key, f)
	b.Totals(name, added, key, f)
	var earlier []T
	stored, err := b.state.withPrefix(totalsPrefix(name))
	b.err = cmp.Or(b.err, err)
	for _, text := range stored {
		if b.err == nil {
			var total T
			total, b.err = decodeValue[T](text)
			earlier = append(earlier, total)
		}
	}
	return b.session.FromSlice(earlier).Union(added).ReduceByKey(key, f)
}

// changedState returns the records that the batch adds, once its job has run.
func (b *Batch) changedState() (all []kgo.Record, _ error) {
	for _, encode := range b.changes {
		records, err := encode()
		if err != nil {
			return nil, err
		}
		all = append(all, records...)
	}
	return all, nil
}

func totalsPrefix(name string) string { return "total/" + name + "/" }

// checkOverwrites refuses an output that would replace the totals of all keys by those of this batch's.
func (b *Batch) checkOverwrites(outputs []dalang.Output) error {
	var waiting []*plan.Node
	for _, output := range outputs {
		if node, err := handle.Unwrap(output); err == nil && node != nil && node.Overwrites {
			waiting = append(waiting, node)
		}
	}
	seen := map[*plan.Node]bool{}
	for len(waiting) > 0 {
		node := waiting[0]
		waiting = waiting[1:]
		if name, isPartial := b.partial[node.Identity]; isPartial {
			return fmt.Errorf("the totals %q have only the keys of one batch, "+
				"so Overwrite would lose the others; use AllTotals", name)
		}
		if !seen[node] {
			seen[node] = true
			waiting = append(waiting, node.Inputs...)
		}
	}
	return nil
}

// checkTypes returns the record of a name's types, unless that is stored.
func (b *Batch) checkTypes(name string, t reflect.Type) ([]kgo.Record, error) {
	if !namePattern.MatchString(name) || slices.Contains(b.names, name) {
		const text = "each call of Totals needs its own name of letters, digits, dots, dashes and underscores, unlike %q"
		return nil, fmt.Errorf(text, name)
	}
	if err := codec.CheckPortable(t); err != nil {
		return nil, fmt.Errorf("the totals %q: %w", name, err)
	}
	b.names = append(b.names, name)
	text, stored, err := b.state.get([]byte("types/" + name))
	if err != nil {
		return nil, err
	}
	if !stored {
		value, err := json.Marshal(codec.SchemaOf(t))
		return []kgo.Record{b.state.record([]byte("types/"+name), value)}, err
	}
	var schema codec.Schema
	err = json.Unmarshal([]byte(text), &schema)
	if err == nil {
		err = schema.Match(t)
	}
	if err != nil {
		const text = "the totals %q were stored with other types (Left is the key, and Right the total): %w"
		return nil, fmt.Errorf(text, name, err)
	}
	return nil, nil
}

// encodeValue never gives nil, which would delete a key.
func encodeValue[V any](v V) ([]byte, error) {
	buf, _, _, err := codec.Of[V]().AppendPortable([]byte{}, []V{v}, 0, 1)
	return buf, err
}

func decodeValue[V any](text string) (v V, _ error) {
	data := codec.AlignedBytes(len(text))
	copy(data, text)
	err := codec.Of[V]().NewPortableReader(1)(codec.Block{Data: data, Rows: 1}, func(b codec.Batch) error {
		v = b.([]V)[0]
		return nil
	})
	return v, err
}
