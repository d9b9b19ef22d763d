// Package codec turns Go values into bytes and back, and gives every type one
// key encoding and one hash. Each type is compiled once into a short program
// over field offsets, so that no reflection runs per element except for maps,
// pointers and interfaces.
package codec

import (
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dalang/dalang/internal/system/ship"
)

type opcode uint8

const (
	opRaw opcode = iota // size bytes, as they are in memory
	opString
	opSlice
	opArray
	opPointer
	opMap
	opInterface
	opFunc
	opTime
	opLocation
	opAddr
	opSentinel // only in data programs; as a key, an error is its text
	opType
	opFloat32 // only in key programs, which fold NaNs and zeros together
	opFloat64
	opRefuse
)

type op struct {
	code   opcode
	offset uintptr
	size   int // bytes for opRaw, elements for opArray
	typ    reflect.Type
	elem   *program
	mapKey *program
}

// A program encodes one type. Nested structs are flattened into it.
type program struct {
	typ  reflect.Type
	size int
	ops  []op
	// dense says that the encoding is exactly the value's memory.
	dense bool
	// flat says that the value holds no reference of any kind.
	flat bool
	// shallow says that the only references are strings and immutable values, directly in the value.
	shallow bool
	// bounded says that the type is not recursive and has no map or interface, so a plain walk covers a value.
	bounded bool
}

// A purpose selects between a type's two encodings.
type purpose uint8

const (
	forData purpose = iota // can be decoded
	forKey                 // equal values give equal bytes
)

var (
	timeType     = reflect.TypeFor[time.Time]()
	locationType = reflect.TypeFor[*time.Location]()
	addrType     = reflect.TypeFor[netip.Addr]()
)

var programs [2]sync.Map // by purpose: reflect.Type to *program

func programFor(t reflect.Type, why purpose) *program {
	if p, ok := programs[why].Load(t); ok {
		return p.(*program)
	}
	c := compiler{why: why, open: map[reflect.Type]*program{}}
	p, _ := programs[why].LoadOrStore(t, c.compile(t))
	return p.(*program)
}

type compiler struct {
	why  purpose
	open map[reflect.Type]*program // lets recursive types refer to themselves
}

func (c *compiler) compile(t reflect.Type) *program {
	if p := c.open[t]; p != nil {
		return p
	}
	p := &program{typ: t, size: int(t.Size()), flat: isFlat(t), shallow: true}
	c.open[t] = p
	c.add(p, t, 0)
	p.dense = p.size == 0 || len(p.ops) == 1 && p.ops[0].code == opRaw && p.ops[0].size == p.size
	for _, o := range p.ops {
		switch o.code {
		case opRaw, opString, opTime, opAddr, opFloat32, opFloat64:
		default:
			p.shallow = p.flat
		}
	}
	p.bounded = !slices.ContainsFunc(p.ops, op.unbounded)
	return p
}

// unbounded holds for an element whose program is still being compiled, which is one that refers to itself.
func (o op) unbounded() bool {
	switch o.code {
	case opArray, opSlice, opPointer:
		return !o.elem.bounded
	}
	return o.code == opMap || o.code == opInterface
}

func (c *compiler) add(p *program, t reflect.Type, offset uintptr) {
	o := op{offset: offset, typ: t}
	switch code, isSpecial := special(t); {
	case t.Size() == 0 || ship.IsLeftBehind(t):
		return
	case t == sentinelType && c.why == forData:
		o.code = opSentinel
	case isSpecial:
		o.code = code
		if code == opLocation {
			o.elem = c.compile(t.Elem())
		}
	case t.Kind() == reflect.Struct:
		for f := range t.Fields() {
			if f.Name != "_" || c.why == forData {
				c.add(p, f.Type, offset+f.Offset)
			}
		}
		return
	case t.Kind() == reflect.Array:
		o.code, o.size, o.elem = opArray, t.Len(), c.compile(t.Elem())
		if o.elem.dense {
			o.code, o.size = opRaw, int(t.Size())
		}
	case t.Kind() == reflect.Slice:
		o.code, o.elem = opSlice, c.compile(t.Elem())
	case t.Kind() == reflect.Pointer:
		o.code, o.elem = opPointer, c.compile(t.Elem())
	case t.Kind() == reflect.Map:
		o.code, o.mapKey, o.elem = opMap, c.compile(t.Key()), c.compile(t.Elem())
	default:
		o.code, o.size = c.scalar(t.Kind()), int(t.Size())
		if isComplex := t.Kind() == reflect.Complex64 || t.Kind() == reflect.Complex128; isComplex && c.why == forKey {
			p.ops = append(p.ops, o)
			o.offset += t.Size() / 2
		}
	}
	if n := len(p.ops); n > 0 && o.code == opRaw {
		if last := &p.ops[n-1]; last.code == opRaw && last.offset+uintptr(last.size) == offset {
			last.size += o.size
			return
		}
	}
	p.ops = append(p.ops, o)
}

func (c *compiler) scalar(kind reflect.Kind) opcode {
	switch {
	case kind == reflect.String:
		return opString
	case kind == reflect.Interface:
		return opInterface
	case kind == reflect.Func:
		return opFunc
	case c.why == forKey && (kind == reflect.Float32 || kind == reflect.Complex64):
		return opFloat32
	case c.why == forKey && (kind == reflect.Float64 || kind == reflect.Complex128):
		return opFloat64
	}
	return opRaw
}

// special picks out the types whose meaning rests on the identity of a pointer,
// which a field-by-field copy would lose.
func special(t reflect.Type) (opcode, bool) {
	switch kind := t.Kind(); {
	case kind == reflect.Struct && t.ConvertibleTo(timeType):
		return opTime, true
	case kind == reflect.Struct && t.ConvertibleTo(addrType):
		return opAddr, true
	case t == locationType:
		return opLocation, true
	case t == reflect.TypeOf(timeType):
		return opType, true
	case kind == reflect.Chan, kind == reflect.UnsafePointer,
		t.PkgPath() == "unique" && strings.HasPrefix(t.Name(), "Handle["):
		return opRefuse, true
	}
	return 0, false
}

func isFlat(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct:
		for f := range t.Fields() {
			if !isFlat(f.Type) {
				return false
			}
		}
		return true
	case reflect.Array:
		return isFlat(t.Elem())
	}
	return t.Kind() <= reflect.Complex128
}
