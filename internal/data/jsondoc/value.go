package jsondoc

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
)

// A Value is a document as a tree.
type Value struct {
	Kind Kind
	// Text is what a string says, or how any other scalar is written.
	Text string
	// Items are the elements of an array, or the values of an object. That has a key for each, in the order of jsonb.
	Items []Value
	Keys  []string
}

// Parse makes a tree of a document.
func Parse(doc string) Value {
	v, _ := parse(skipSpace(doc))
	return v
}

func parse(text string) (v Value, rest string) {
	v.Kind = KindOf(text)
	if v.Kind < Array {
		scalar, rest := cut(text)
		v.Text = Text(scalar)
		return v, rest
	}
	for rest = inside(text); rest[0] != ']' && rest[0] != '}'; {
		var item Value
		if v.Kind == Object {
			var key string
			key, rest = cut(rest)
			v.Keys = append(v.Keys, Text(key))
		}
		item, rest = parse(rest)
		v.Items = append(v.Items, item)
	}
	if v.Kind == Object {
		v = ObjectOf(v.Keys, v.Items)
	}
	return v, skipSpace(strings.TrimPrefix(skipSpace(rest[1:]), ","))
}

// compareKeys puts shorter keys first.
func compareKeys(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }

// ObjectOf takes members in any order. Of those with one key, the last stays.
func ObjectOf(keys []string, items []Value) Value {
	order := make([]int, len(keys))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int { return compareKeys(keys[i], keys[j]) })
	object := Value{Kind: Object}
	for i, member := range order {
		if i+1 == len(order) || keys[order[i+1]] != keys[member] {
			object.Keys = append(object.Keys, keys[member])
			object.Items = append(object.Items, items[member])
		}
	}
	return object
}

// Find returns the position of a key among the members, or -1.
func (v Value) Find(key string) int {
	position, found := slices.BinarySearchFunc(v.Keys, key, compareKeys)
	if !found {
		return -1
	}
	return position
}

// Canonical returns a document as jsonb spells it. It reports false for a number that would be too long so.
func Canonical(doc string) (string, bool) {
	v := Parse(doc)
	return v.String(), v.hasShortNumbers()
}

func (v Value) hasShortNumbers() bool {
	if v.Kind == Number {
		return numberOf(v.Text).isShort()
	}
	return !slices.ContainsFunc(v.Items, func(item Value) bool { return !item.hasShortNumbers() })
}

// String spells the value as jsonb does.
func (v Value) String() string { return string(v.append(nil, "")) }

// Pretty has each item on a line of its own.
func (v Value) Pretty() string { return string(v.append(nil, "\n")) }

// append starts each line, if there are to be lines, with a text.
func (v Value) append(buf []byte, newline string) []byte {
	switch v.Kind {
	case String:
		return appendQuoted(buf, v.Text)
	case Number:
		return append(buf, spellNumber(v.Text)...)
	case Null, Boolean:
		return append(buf, v.Text...)
	}
	brackets, indented := "[]", newline
	if v.Kind == Object {
		brackets = "{}"
	}
	if newline != "" {
		indented += "    "
	}
	buf = append(buf, brackets[0])
	for i, item := range v.Items {
		if i > 0 {
			buf = append(append(buf, ','), cmp.Or(indented, " ")...)
		} else {
			buf = append(buf, indented...)
		}
		if v.Kind == Object {
			buf = append(appendQuoted(buf, v.Keys[i]), ": "...)
		}
		buf = item.append(buf, indented)
	}
	return append(append(buf, newline...), brackets[1])
}

// A number is 0.digits times ten to the power of its exponent. Its digits do not start with a zero.
type number struct {
	isNegative bool
	digits     string
	exponent   int
}

func numberOf(text string) (n number) {
	text, n.isNegative = strings.CutPrefix(text, "-")
	mantissa, power, _ := strings.Cut(strings.ToLower(text), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	exponent, _ := strconv.ParseInt(power, 10, 30) // which gives the nearest that fits
	n.digits = strings.TrimLeft(whole+fraction, "0")
	n.exponent = int(exponent) + len(n.digits) - len(fraction)
	n.isNegative = n.isNegative && n.digits != ""
	return n
}

func (n number) isShort() bool {
	const mostZeros = 1000
	return -mostZeros <= n.exponent && n.exponent <= len(n.digits)+mostZeros
}

// spellNumber writes out an exponent, and keeps the zeros at the end of a fraction.
func spellNumber(text string) string {
	if !strings.ContainsAny(text, "eE-") {
		return text
	}
	n := numberOf(text)
	if !n.isShort() {
		return text
	}
	digits := strings.Repeat("0", max(-n.exponent, 0)) + n.digits +
		strings.Repeat("0", max(n.exponent-len(n.digits), 0))
	point := max(n.exponent, 0)
	spelled := cmp.Or(strings.TrimLeft(digits[:point], "0"), "0") + strings.TrimSuffix("."+digits[point:], ".")
	if n.isNegative {
		return "-" + spelled
	}
	return spelled
}

// SortKey returns bytes that are equal when the values are, and in their order. An array or an object with more items
// is the greater. PostgreSQL has a document that is an empty array before all others.
func (v Value) SortKey() string {
	if v.Kind == Array && len(v.Items) == 0 {
		return ""
	}
	return string(v.appendKey(nil))
}

func (v Value) appendKey(buf []byte) []byte {
	buf = append(buf, byte(v.Kind))
	switch v.Kind {
	case Number:
		return numberOf(v.Text).appendKey(buf)
	case Null, String, Boolean:
		return appendTextKey(buf, v.Text)
	}
	buf = binary.BigEndian.AppendUint32(buf, uint32(len(v.Items)))
	for i, item := range v.Items {
		if v.Kind == Object {
			buf = appendTextKey(buf, v.Keys[i])
		}
		buf = item.appendKey(buf)
	}
	return buf
}

// appendTextKey ends a text with two zeros, and marks any zero within it.
func appendTextKey(buf []byte, text string) []byte {
	return append(append(buf, strings.ReplaceAll(text, "\x00", "\x00\x01")...), 0, 0)
}

// appendKey has the sign, the exponent and the digits. For a negative number the last two are complemented.
func (n number) appendKey(buf []byte) []byte {
	const negative, zero, positive = 0, 1, 2
	if n.digits == "" {
		return append(buf, zero)
	}
	size := binary.BigEndian.AppendUint64(nil, uint64(n.exponent)^1<<63)
	size = append(append(size, strings.TrimRight(n.digits, "0")...), 0)
	if !n.isNegative {
		return append(append(buf, positive), size...)
	}
	buf = append(buf, negative)
	for _, b := range size {
		buf = append(buf, ^b)
	}
	return buf
}

// Contains is jsonb's @>. An object must have each member of the other, and an array each element, in any order.
// Only a whole document that is an array also contains a scalar.
func (v Value) Contains(other Value) bool {
	if v.Kind == Array && other.Kind < Array {
		other = Value{Kind: Array, Items: []Value{other}}
	}
	return v.contains(other)
}

func (v Value) contains(other Value) bool {
	if v.Kind != other.Kind {
		return false
	}
	if v.Kind < Array {
		return v.Text == other.Text || v.Kind == Number && v.SortKey() == other.SortKey()
	}
	for i, wanted := range other.Items {
		candidates := v.Items
		if v.Kind == Object {
			position := v.Find(other.Keys[i])
			candidates = v.Items[max(position, 0) : position+1]
		}
		if !slices.ContainsFunc(candidates, func(item Value) bool { return item.contains(wanted) }) {
			return false
		}
	}
	return true
}

// Has is jsonb's ?, which looks for a text among the keys, the elements, or in a string itself.
func (v Value) Has(text string) bool {
	return v.Find(text) >= 0 || v.Kind != Object && v.Contains(Value{Kind: String, Text: text})
}
