package ship

import (
	"reflect"
	"unsafe"
)

// A Func is a function value of any type.
type Func struct{ descriptor unsafe.Pointer }

// FuncAt returns the function value whose descriptor is at p.
func FuncAt(p unsafe.Pointer) Func { return Func{p} }

// Descriptor is what the function value points to: the address of its code, and then any captured variables.
func (f Func) Descriptor() unsafe.Pointer { return f.descriptor }

// Pointer is the Descriptor, with its object.
func (f Func) Pointer() Pointer { return Locate(f.descriptor) }

// Code is the address of its first instruction.
func (f Func) Code() uintptr { return *(*uintptr)(f.descriptor) }

// IsClosure reports whether it was made at run time, to capture variables.
func (f Func) IsClosure() bool {
	_, isStatic := Offset(f.descriptor)
	return !isStatic
}

// A Callable is code that a value holds: a function, or else the methods of what is in an interface.
type Callable struct {
	// Type is that of the function or of the interface.
	Type reflect.Type
	Func Func
	// Concrete is the type in the interface, and words are the interface itself.
	Concrete reflect.Type
	words    [2]unsafe.Pointer
}

// Methods returns the table of an interface, and the receiver that they get.
func (c Callable) Methods() (Table, Pointer) {
	return (*itab)(c.words[0]).describe(), Locate(c.words[1])
}

// Value returns what is in an interface, or nil for a function.
func (c Callable) Value() any {
	if c.Concrete == nil {
		return nil
	}
	return reflect.NewAt(c.Type, unsafe.Pointer(&c.words)).Elem().Interface()
}

// Callables finds the code in a value. It does not look at what closures have captured.
// Unless deep is set, it looks neither behind pointers nor into slices and maps.
func Callables(value any, deep bool) []Callable {
	s := search{deep: deep, seen: map[unsafe.Pointer]bool{}, codeless: map[reflect.Type]bool{}}
	s.visitCopy(reflect.ValueOf(value))
	return s.found
}

type search struct {
	deep     bool
	seen     map[unsafe.Pointer]bool
	codeless map[reflect.Type]bool
	found    []Callable
}

// isCodeless reports whether no value of a type can hold a function or an interface.
func (s *search) isCodeless(t reflect.Type) bool {
	codeless, known := s.codeless[t]
	if known {
		return codeless
	}
	s.codeless[t] = false // which is the safe answer for a type that refers to itself
	switch t.Kind() {
	case reflect.Func, reflect.Interface:
	case reflect.Pointer, reflect.Slice, reflect.Array:
		codeless = s.isCodeless(t.Elem())
	case reflect.Map:
		codeless = s.isCodeless(t.Key()) && s.isCodeless(t.Elem())
	case reflect.Struct:
		codeless = true
		for field := range t.Fields() {
			codeless = codeless && (IsLeftBehind(t) || s.isCodeless(field.Type))
		}
	default:
		codeless = true
	}
	s.codeless[t] = codeless
	return codeless
}

func (s *search) visitCopy(v reflect.Value) {
	if v.IsValid() && !s.isCodeless(v.Type()) {
		addressable := reflect.New(v.Type()).Elem()
		addressable.Set(v)
		s.visit(addressable)
	}
}

func (s *search) visit(v reflect.Value) {
	if s.isCodeless(v.Type()) {
		return
	}
	at := v.Addr().UnsafePointer()
	v = Open(v)
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		for i := range v.NumField() {
			s.visit(v.Field(i))
		}
	case kind == reflect.Array || kind == reflect.Slice && s.deep:
		for i := range v.Len() {
			s.visit(v.Index(i))
		}
	case v.IsNil():
	case kind == reflect.Func:
		s.found = append(s.found, Callable{Type: v.Type(), Func: Func{*(*unsafe.Pointer)(at)}})
	case kind == reflect.Interface:
		if v.NumMethod() > 0 {
			words := *(*[2]unsafe.Pointer)(at)
			s.found = append(s.found, Callable{Type: v.Type(), Concrete: v.Elem().Type(), words: words})
		}
		s.visitCopy(v.Elem())
	case !s.deep:
	case kind == reflect.Pointer && !s.seen[v.UnsafePointer()]:
		s.seen[v.UnsafePointer()] = true
		s.visit(v.Elem())
	case kind == reflect.Map:
		for key, entry := range v.Seq2() {
			s.visitCopy(key)
			s.visitCopy(entry)
		}
	}
}

// Func returns the function value that p is the descriptor of, if it starts with the address of code.
//
//go:nocheckptr
func (p Pointer) Func() (Func, bool) {
	if !IsEntry(p.Word(p.Address)) {
		return Func{}, false
	}
	return Func{unsafe.Add(p.base, p.Address-p.Start())}, true
}

// Open returns an addressable value in a form that can be read and set, even if it is an unexported field.
func Open(v reflect.Value) reflect.Value {
	return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()
}

// A LeftBehind struct is not shipped, so another process gets its zero value. It is for what can be read again there.
type LeftBehind interface{ LeftBehind() }

// IsLeftBehind reports whether a type is such a struct.
func IsLeftBehind(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.Implements(reflect.TypeFor[LeftBehind]())
}
