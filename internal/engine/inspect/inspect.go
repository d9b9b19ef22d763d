package inspect

import (
	"cmp"
	"fmt"
	"reflect"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/dalang/dalang/internal/system/ship"
)

// An inspection is the state that all activations share.
type inspection struct {
	since   *ship.Snapshot
	effects []effect
	// onlyAllocations says that no call is interpreted but those of the allocator.
	onlyAllocations bool
	// steps counts the operations that were run, and stepsInLibraries those of dependencies.
	steps, stepsInLibraries int
	blocks                  uint64
	// entry is the code of the function that was handed in.
	entry uintptr

	// These save work.
	functions     map[uintptr]*function
	summaries     map[summaryKey]*summary
	owners        map[uintptr]author
	frames        map[uintptr][]runtime.Frame
	effectsByName map[string]*effect
	contents      map[int64]*contents
	calledByName  map[uintptr]bool
	// escaped has each function and each variable on a stack that has escaped, with what it then held.
	escaped map[escapeKey]bool

	reads     map[readKey]*read
	readOrder []*read
	writes    []write
	// grown has the arrays that were given to append, and appendSites the places that use its result.
	grown       map[target]bool
	appendSites map[uintptr]bool
	// ownWords has the addresses of the shared words that each process sets up for itself, and lazyWords those
	// among them that sync.Once does. usedWords has those that are read outside sync.Once.
	ownWords, lazyWords, usedWords map[uintptr]bool
	// exposed has, by its root, each target that code which is not followed has got. See exposure.go.
	exposed      map[int64]*exposure
	exposedOrder []*exposure
	own          []target
	// hasDynamicValues says that the functions meet interfaces whose types are not known, and formats that they
	// print or encode something.
	hasDynamicValues, formats bool
	// checked is what has been compared with the snapshot.
	checked visited
	// namedVariables has the addresses of those that the code names.
	namedVariables           map[uintptr]bool
	takesLock, locksVariable bool
	environment              map[string]bool
	contextKeys              map[reflect.Type]bool
	files                    string
	varies                   bool
	objection                error
}

func newInspection(since *ship.Snapshot) *inspection {
	return &inspection{
		since:          since,
		effects:        effects(),
		functions:      map[uintptr]*function{},
		summaries:      map[summaryKey]*summary{},
		owners:         map[uintptr]author{},
		frames:         map[uintptr][]runtime.Frame{},
		effectsByName:  map[string]*effect{},
		contents:       map[int64]*contents{},
		escaped:        map[escapeKey]bool{},
		reads:          map[readKey]*read{},
		exposed:        map[int64]*exposure{},
		calledByName:   map[uintptr]bool{},
		grown:          map[target]bool{},
		ownWords:       map[uintptr]bool{},
		lazyWords:      map[uintptr]bool{},
		usedWords:      map[uintptr]bool{},
		appendSites:    map[uintptr]bool{},
		namedVariables: map[uintptr]bool{},
		environment:    map[string]bool{},
		contextKeys:    map[reflect.Type]bool{},
	}
}

// IsForeign reports whether code needs an inspection: all but dalang's own, unless that has captured something.
func IsForeign(c ship.Callable) bool {
	if c.Concrete != nil {
		return authorOfType(c.Concrete) > dalang
	}
	return c.Func.IsClosure() || authorAt(c.Func.Code()) != dalang
}

// Inspect interprets functions and methods. since has the package variables as each worker starts with them.
// It may be called only if Works allows.
func Inspect(callables []ship.Callable, since *ship.Snapshot) (findings *Findings) {
	// A mistake of the inspection must not end the program.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if failure := recover(); failure != nil {
			findings = &Findings{Objection: fmt.Errorf("dalang failed to inspect its code: %v", failure)}
		}
	}()
	in := newInspection(since)
	outside := &activation{inspection: in, function: new(function), allocations: map[uintptr]*block{}}
	parameters := map[reflect.Type]bool{}
	for _, c := range callables {
		outside.enter(c)
		outside.enterImplementations(c.Type, parameters)
	}
	if in.formats && in.hasDynamicValues {
		outside.callByName(isFormatter)
	}
	findings = in.findings()
	findings.Objection = cmp.Or(since.Err(), findings.Objection)
	return findings
}

// enter interprets a function, or each method of what is in an interface.
func (a *activation) enter(c ship.Callable) {
	captured := func(p ship.Pointer) value {
		return pointingTo(sharedTarget(p, &read{at: p, isCaptured: true, entry: a.entry}))
	}
	if c.Concrete == nil {
		a.entry = c.Func.Code()
		a.callBack(c.Func.Code(), captured(c.Func.Pointer()), value{})
		return
	}
	table, receiver := c.Methods()
	for _, method := range table.Methods {
		a.entry = method
		if isProcessor(c.Type) {
			a.callBack(method, value{}, captured(receiver))
		} else {
			// The function may never call this method. So its package variables count, but not its receiver.
			a.callBack(method, value{}, value{})
		}
	}
}

// isProcessor reports whether an interface is one by which an operator calls the user.
func isProcessor(t reflect.Type) bool { return authorOfType(t) == dalang }

// enterImplementations is for the interfaces among a function's parameters. What is in those depends on
// the data, so each method of each type of the user's that is ever put there is interpreted.
func (a *activation) enterImplementations(t reflect.Type, seen map[reflect.Type]bool) {
	types := []reflect.Type{t}
	for i := 0; t.Kind() == reflect.Interface && i < t.NumMethod(); i++ {
		types = append(types, t.Method(i).Type)
	}
	for _, t := range types {
		for part := range partsOf(t, seen) {
			a.callAll(implementationsOf(part, nil))
			a.callImplementers(part)
			a.hasDynamicValues = a.hasDynamicValues || isDynamic(part)
		}
	}
}

func (in *inspection) functionAt(pc uintptr) *function {
	f, known := in.functions[pc]
	if known {
		return f
	}
	compiled, found := ship.FunctionAt(pc)
	if found {
		f = &function{Function: compiled, author: authorOf(compiled.Name, compiled.File), effect: &noEffect}
		if f.isAssembly() && f.ArgsBytes == 0 {
			const likelyMost = 128 // it need not declare them
			f.ArgsBytes = likelyMost
		}
		if f.author == standardLibrary {
			f.effect = in.effectOf(f.Name)
		}
	}
	in.functions[pc] = f
	return f
}

func (f *function) isAssembly() bool { return strings.HasSuffix(f.File, ".s") }

func (in *inspection) framesAt(pc uintptr) []runtime.Frame {
	if in.frames[pc] == nil {
		in.frames[pc] = ship.Frames(pc)
	}
	return in.frames[pc]
}

func (in *inspection) owner(address uintptr) author {
	owner, known := in.owners[address]
	if !known {
		owner = ownerOf(address)
		in.owners[address] = owner
	}
	return owner
}

// object keeps the first reason why the functions must stay in the driver.
func (in *inspection) object(reason error) {
	if in.objection == nil {
		in.objection = reason
	}
}
