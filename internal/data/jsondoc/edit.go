package jsondoc

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The changes here may write over the tree that they are given.

// Concatenate is jsonb's ||. It merges two objects, and takes any other value for an array.
func Concatenate(a, b Value) Value {
	if a.Kind == Object && b.Kind == Object {
		return ObjectOf(slices.Concat(a.Keys, b.Keys), slices.Concat(a.Items, b.Items))
	}
	return Value{Kind: Array, Items: slices.Concat(a.asElements(), b.asElements())}
}

// asElements returns those of an array, and any other value alone.
func (v Value) asElements() []Value {
	if v.Kind == Array {
		return v.Items
	}
	return []Value{v}
}

// ErrScalar is the error of a change to a document that has no parts.
var ErrScalar = errors.New("only an array or an object can be changed, but this JSON is neither")

// keeping returns an array or an object with the items that pass a test.
func (v Value) keeping(test func(position int) bool) Value {
	kept := Value{Kind: v.Kind}
	for i, item := range v.Items {
		if !test(i) {
			continue
		}
		kept.Items = append(kept.Items, item)
		if v.Kind == Object {
			kept.Keys = append(kept.Keys, v.Keys[i])
		}
	}
	return kept
}

// Without drops the members that have one of some keys, or the elements that are such strings.
func (v Value) Without(texts ...string) (Value, error) {
	if v.Kind < Array {
		return v, ErrScalar
	}
	return v.keeping(func(i int) bool {
		if v.Kind == Object {
			return !slices.Contains(texts, v.Keys[i])
		}
		return v.Items[i].Kind != String || !slices.Contains(texts, v.Items[i].Text)
	}), nil
}

// WithoutNulls drops, at any depth, the members whose value is null.
func (v Value) WithoutNulls() Value {
	for i, item := range v.Items {
		v.Items[i] = item.WithoutNulls()
	}
	if v.Kind != Object {
		return v
	}
	return v.keeping(func(i int) bool { return v.Items[i].Kind != Null })
}

// An Edit is what to do at the end of a path.
type Edit int

// The edits. Set adds a value that is missing, and Replace does not.
const (
	Delete Edit = iota
	Replace
	Set
	InsertBefore
	InsertAfter
)

// Edited changes the part that a path of keys and positions leads to. If an earlier step is missing, nothing changes.
func (v Value) Edited(path []string, edit Edit, value Value) (_ Value, err error) {
	if len(path) == 0 || v.Kind < Array {
		return v, nil
	}
	position, err := v.locate(path[0])
	exists := 0 <= position && position < len(v.Items)
	switch {
	case err != nil, !exists && (len(path) > 1 || edit <= Replace):
		return v, err
	case len(path) > 1:
		v.Items[position], err = v.Items[position].Edited(path[1:], edit, value)
	case edit == Delete:
		v = v.keeping(func(i int) bool { return i != position })
	case exists && edit <= Set:
		v.Items[position] = value
	case exists && v.Kind == Object:
		err = fmt.Errorf("the object has the key %q already; use jsonb_set", path[0])
	case v.Kind == Object:
		v = ObjectOf(append(v.Keys, path[0]), append(v.Items, value))
	default:
		if edit == InsertAfter {
			position++
		}
		v.Items = slices.Insert(v.Items, min(max(position, 0), len(v.Items)), value)
	}
	return v, err
}

// locate returns the position that one step of a path stands for, which may lie outside the items.
func (v Value) locate(step string) (int, error) {
	if v.Kind == Object {
		return v.Find(step), nil
	}
	position, err := strconv.ParseInt(strings.TrimLeft(step, " "), 10, 32)
	if err != nil {
		return 0, fmt.Errorf("the path has %q where an array needs a number", step)
	}
	if position < 0 {
		return int(position) + len(v.Items), nil
	}
	return int(position), nil
}
