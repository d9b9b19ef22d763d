// Package expr is typed expressions over columns, with PostgreSQL's meaning.
//
// An Expr is a column, a constant, a special form such as CASE, or a call of a Function. The constructors in build.go
// check and coerce types, and fold what is constant. Compile, in eval.go, gives a closure that computes a whole batch
// at a time.
//
// A Function has all that is known of it in one value: its signatures with their kernels, whether it is volatile or
// can fail, its spelling in each dialect of SQL, and its line in docs/functions.md. A Registry holds them. To add one,
// put it in the list of the builtin_*.go file on its subject; builtin_hashes.go is the shortest. Then renew the
// reference page:
//
//	go test ./internal/data/expr -run Reference -rewrite
package expr

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
)

// An ID names a column: uniquely while a plan is rewritten, and afterwards by its position in the input.
type ID int

// The special forms, which are not functions since they take any type or do not compute all their arguments. So are
// the comparisons, such as "<=". The Op of a call is the name of its Function.
const (
	OpColumn   = "column"
	OpConstant = "constant"
	OpCast     = "cast"
	// OpConvert is a cast that fails rather than round.
	OpConvert = "convert"
	// OpCase has pairs of a condition and a result, and then the default.
	OpCase     = "case"
	OpCoalesce = "coalesce"
	OpAnd      = "and"
	OpOr       = "or"
	OpNot      = "not"
	OpIsNull   = "is null"
	// OpSame is IS NOT DISTINCT FROM.
	OpSame = "same"
	// OpIn has a value, and then constants that are not NULL.
	OpIn = "in"
)

// An Expr never changes, and can be shipped.
type Expr struct {
	Op   string
	Type table.Type
	Args []*Expr
	ID   ID
	// Name is a column's, or that of the column which an OpConvert converts.
	Name string
	// Value is a constant, as a Record holds it.
	Value any
	// Untyped says that a constant is text which takes the type of what it meets.
	Untyped bool
	// Body is what a call computes for each element of a list. Its columns are positions: first the element, and then
	// the call's further arguments.
	Body *Expr

	callee      callee
	volatile    bool
	external    bool
	size, depth int
	// isGuarded is set by Guarded.
	isGuarded bool
	// argsHash is of the operands, for an Index.
	argsHash uint64
}

// Size counts the operations below e, a shared one as often as it is used.
func (e *Expr) Size() int { return e.size }

// Depth is the longest path down from e.
func (e *Expr) Depth() int { return e.depth }

// Column refers to a column.
func Column(id ID, name string, t table.Type) *Expr {
	return &Expr{Op: OpColumn, ID: id, Name: name, Type: t}
}

// Constant returns a value as a Record holds it.
func Constant(value any) *Expr {
	return Typed(value, table.TypeOf(value))
}

// Typed returns a constant of a type that it fits.
func Typed(value any, t table.Type) *Expr { return &Expr{Op: OpConstant, Value: value, Type: t} }

// Literal returns text whose type its use decides.
func Literal(text string) *Expr {
	return &Expr{Op: OpConstant, Value: text, Type: table.Of(table.Text), Untyped: true}
}

// True is the condition that always holds.
var True = Constant(true)

// IsConstant reports whether e is one.
func (e *Expr) IsConstant() bool { return e.Op == OpConstant }

// IsColumn reports whether e is nothing but a column.
func (e *Expr) IsColumn() bool { return e.Op == OpColumn }

// IsTrue reports whether e is the constant true.
func (e *Expr) IsTrue() bool { return e.IsConstant() && e.Value == true }

// node returns a special form.
func node(op string, t table.Type, args ...*Expr) *Expr {
	return (&Expr{Op: op, Type: t}).With(args...)
}

// With returns the same operation on other arguments of the same types. If all are constant, it is folded to a
// constant, unless it is volatile. Nor is it folded if it fails or is long, since no row may ever need it.
func (e *Expr) With(args ...*Expr) *Expr {
	changed := &Expr{Op: e.Op, Type: e.Type, Name: e.Name, Args: args, Body: e.Body, callee: e.callee}
	changed.volatile, changed.isGuarded = e.callsVolatile(), e.isGuarded
	changed.external = e.isExternal() || e.Body != nil && e.Body.external
	foldable := !changed.volatile && !changed.external
	for _, arg := range args {
		changed.size += arg.size + 1
		changed.depth = max(changed.depth, arg.depth+1)
		changed.argsHash = mix(changed.argsHash, arg.hash())
		changed.volatile = changed.volatile || arg.volatile
		changed.external = changed.external || arg.external
		foldable = foldable && arg.IsConstant()
	}
	if !foldable {
		return changed
	}
	folded, err := changed.fold(foldBytes)
	if err != nil {
		return changed
	}
	return folded
}

// fold computes an expression of constants, unless that would make more than so many bytes of text.
func (e *Expr) fold(mostBytes int64) (*Expr, error) {
	a := &allowance{forOneRow: mostBytes}
	v, err := a.evaluator(e)(&table.Batch{Rows: 1})
	if err != nil {
		return nil, err
	}
	return Typed(table.Getter(v, e.Type)(0), e.Type), nil
}

// Replace returns e with the parts for which replacement is not nil replaced.
func (e *Expr) Replace(replacement func(*Expr) *Expr) *Expr {
	if other := replacement(e); other != nil {
		return other
	}
	args := make([]*Expr, len(e.Args))
	for i, arg := range e.Args {
		args[i] = arg.Replace(replacement)
	}
	if slices.Equal(args, e.Args) {
		return e
	}
	return e.With(args...)
}

// Substitute replaces the columns that have an entry.
func (e *Expr) Substitute(columns map[ID]*Expr) *Expr {
	return e.Replace(func(part *Expr) *Expr {
		if part.IsColumn() {
			return columns[part.ID]
		}
		return nil
	})
}

// Any reports whether e or some part of it passes a test.
func (e *Expr) Any(test func(*Expr) bool) bool {
	return test(e) || slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Any(test) })
}

// Columns lists, once each, the columns that the expressions use.
func Columns(exprs ...*Expr) (columns []*Expr) {
	seen := map[ID]bool{}
	for _, e := range exprs {
		e.Any(func(part *Expr) bool {
			if part.IsColumn() && !seen[part.ID] {
				seen[part.ID] = true
				columns = append(columns, part)
			}
			return false
		})
	}
	return columns
}

// Equal reports whether two expressions are the same.
func (e *Expr) Equal(other *Expr) bool {
	isSameOperation := e.Op == other.Op && e.callee.other == other.callee.other
	return isSameOperation && e.ID == other.ID && (e.IsColumn() || e.Type.Equal(other.Type)) &&
		reflect.DeepEqual(e.Value, other.Value) && slices.EqualFunc(e.Args, other.Args, (*Expr).Equal) &&
		(e.Body == nil || e.Body.Equal(other.Body))
}

// CanFail reports whether e or a part of it fails for ordinary values, as a division does. Such an expression must not
// meet the rows that a guard was to keep from it. Overflow does not count.
func (e *Expr) CanFail() bool { return e.Any((*Expr).operationCanFail) }

func (e *Expr) operationCanFail() bool {
	switch e.Op {
	case OpCast:
		return !table.Widens(e.Args[0].Type, e.Type)
	case OpConvert:
		return true
	}
	s := e.Signature()
	return e.isGuarded || s != nil && s.CanFail != nil && s.CanFail(e)
}

// IsVolatile reports whether e may give another value each time that it is computed. Such an expression must not be
// folded, copied, merged with its like, or moved to where it meets other rows.
func (e *Expr) IsVolatile() bool { return e.volatile }

func (e *Expr) callsVolatile() bool {
	f := e.Function()
	return f != nil && f.Volatility == Volatile
}

// Conjuncts lists what an AND joins, or e alone.
func Conjuncts(e *Expr) []*Expr { return terms(OpAnd, e) }

// Disjuncts lists what an OR joins, or e alone.
func Disjuncts(e *Expr) []*Expr { return terms(OpOr, e) }

func terms(op string, e *Expr) []*Expr {
	switch {
	case e.Op == op:
		return e.Args
	case e.IsConstant() && e.Value == (op == OpAnd):
		return nil
	}
	return []*Expr{e}
}

var infix = strings.Fields("and or like = <> < <= > >= + - * / % ||")

// shownLiteral spells a text as SQL does, but cuts a long one short.
func shownLiteral(text string) string {
	const longest = 60
	shown, rest := text, ""
	if len(text) > longest {
		shown, rest = strings.ToValidUTF8(text[:longest], ""), "…"
	}
	shown = strings.ReplaceAll(shown, "'", "''")
	quoted := strconv.Quote(shown)
	escaped := strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
	if escaped == strings.ReplaceAll(shown, `\`, `\\`) {
		return "'" + shown + "'" + rest
	}
	return "E'" + escaped + "'" + rest // it has a character that does not show
}

// String is for plans. It need not parse.
func (e *Expr) String() string {
	switch {
	case e.IsColumn():
		return e.Name
	case e.IsConstant():
		text := table.Format(e.vector(), e.Type, 0)
		if e.Value != nil && e.Type.Kind >= table.Text {
			return shownLiteral(text)
		}
		return text
	}
	args := make([]string, len(e.Args))
	for i, arg := range e.Args {
		args[i] = arg.String()
		areInfix := slices.Contains(infix, arg.Op) && slices.Contains(infix, e.Op)
		if areInfix && (e.Op != OpAnd || arg.Op == OpOr) {
			args[i] = "(" + args[i] + ")"
		}
	}
	switch {
	case e.Op == OpCast || e.Op == OpConvert:
		return fmt.Sprintf("cast(%s as %v)", args[0], e.Type)
	case e.Op == OpField:
		return fmt.Sprint(args[0], ".", e.Args[1].Value)
	case e.Body != nil:
		return fmt.Sprintf("%s(%s, %v)", e.Op, args[0], e.Body)
	case e.Op == OpIsNull:
		return args[0] + " is null"
	case e.Op == OpIn:
		return fmt.Sprintf("%s in (%s)", args[0], strings.Join(args[1:], ", "))
	case slices.Contains(infix, e.Op):
		return strings.Join(args, " "+e.Op+" ")
	}
	return fmt.Sprintf("%s(%s)", e.Op, strings.Join(args, ", "))
}

func (e *Expr) vector() table.Vector { return table.Constant(e.Value, e.Type) }

// Evaluate returns the value of an expression that uses no column.
func Evaluate(e *Expr) (*Expr, error) {
	if e.IsConstant() {
		return e, nil
	}
	return e.fold(table.MaxRowBytes)
}
