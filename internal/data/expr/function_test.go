package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
)

func TestBuiltinsAreComplete(t *testing.T) {
	for _, f := range builtins.functions {
		if f.Doc == "" || f.Usage == "" && f.Visibility != Internal {
			t.Errorf("%s lacks its Doc or Usage", f.Name)
		}
		isScalar := f.Signatures != nil || f.Bind != nil
		isAggregate := f.Aggregate != nil && f.Aggregate.Params != nil && f.Aggregate.Bind != nil
		isWindow := f.Window != nil && f.Window.Bind != nil
		if table.IntOf(isScalar)+table.IntOf(isAggregate)+table.IntOf(isWindow) != 1 {
			t.Errorf("%s must have either a signature or Bind, or else a whole Aggregate or Window", f.Name)
		}
		for _, s := range f.Signatures {
			name := f.Name + parenthesized(s.Params)
			if s.Kernel == nil || s.Result == nil && !s.Variadic {
				t.Errorf("%s lacks its Kernel or Result", name)
			}
			for dialect, dialectName := range dialectNames {
				if err := checkSpelling(s, dialect); err != nil {
					t.Errorf("%s in %s: %v", name, dialectName, err)
				}
			}
		}
	}
}

func checkSpelling(s Signature, dialect Dialects) error {
	entries := 0
	for dialects := range s.SQL {
		if dialects&dialect != 0 {
			entries++
		}
	}
	_, hasOthers := s.SQL[Others]
	if entries > 1 || entries == 0 && !hasOthers {
		return fmt.Errorf("there are %d spellings or reasons to decline, want 1", entries)
	}
	spelling := s.SQL.In(dialect)
	if spelling.Declined != "" || spelling.Generated {
		return nil
	}
	count := len(s.Params)
	if s.Variadic {
		count = 1
	}
	filled := fmt.Sprintf(spelling.Template, slices.Repeat([]any{"x"}, count)...)
	if spelling.Template == "" || strings.Contains(filled, "%!") {
		return fmt.Errorf("the template does not take its arguments: %s", filled)
	}
	return nil
}

func TestLookupKnowsWhatAQueryMayName(t *testing.T) {
	for name, want := range map[string]string{
		"lower": "lower", "substr": "substring", "mod": "%", "%": "", "negate": "", "extract year": "", "nothing": "",
	} {
		got := ""
		if f := Builtins().Lookup(name); f != nil {
			got = f.Name
		}
		if got != want {
			t.Errorf("%q names %q, want %q", name, got, want)
		}
	}
}

func TestWithLeavesTheRegistryAsItWas(t *testing.T) {
	extended, err := Builtins().With(ticket)
	if err != nil || extended.Lookup("ticket") == nil || extended.Lookup("lower") == nil {
		t.Fatalf("the new registry lacks a function: %v", err)
	}
	if Builtins().Lookup("ticket") != nil {
		t.Error("the built-in functions have changed")
	}
	for _, taken := range []Function{{Name: "ticket"}, {Name: "other", Aliases: []string{"substr"}}} {
		if _, err := extended.With(taken); err == nil {
			t.Errorf("%s is accepted, though a name of it is taken", taken.Name)
		}
	}
}

var lastTicket atomic.Int64

// ticket gives another number for each row.
var ticket = Function{
	Name: "ticket", Volatility: Volatile,
	Signatures: []Signature{
		{Result: ticketType, Kernel: drawTickets},
		{Params: oneInt, Result: ticketType, Kernel: drawTickets},
	},
}

func ticketType([]*Expr) (table.Type, error) { return integer, nil }

func drawTickets(*Expr) Kernel {
	return func(_ *table.Arena, args []table.Vector) (table.Vector, error) {
		tickets := make([]int64, args[0].Len())
		for i := range tickets {
			tickets[i] = lastTicket.Add(1)
		}
		return table.VectorOf(tickets, nil), nil
	}
}

func TestVolatileCallsAreNotFolded(t *testing.T) {
	one, n := Constant(int64(1)), Column(0, "n", integer)
	onColumn := Must(ticket.Resolve(n))
	for name, call := range map[string]*Expr{
		"no arguments":         Must(ticket.Resolve()),
		"a constant":           Must(ticket.Resolve(one)),
		"a replaced column":    onColumn.Substitute(map[ID]*Expr{n.ID: one}),
		"within another call":  Must(Call("+", Must(ticket.Resolve()), one)),
		"within a special one": Must(Coalesce(Must(ticket.Resolve()), one)),
	} {
		if !call.IsVolatile() {
			t.Errorf("%s: %v is not volatile", name, call)
		}
		got := evaluate(t, call, &table.Batch{Rows: 3})
		if len(slices.Compact(got)) != 3 {
			t.Errorf("%s: three rows have %v", name, got)
		}
	}
	if steady := Must(Call("+", one, one)); steady.IsVolatile() || steady.Value != int64(2) {
		t.Errorf("1 + 1 is %v", steady)
	}
	// Statistics that pin a column to one value tell nothing of a volatile function of it.
	isFirst := Must(Compare("<", onColumn, one))
	if !MayHold(isFirst, func(ID) Range { return Range{Least: int64(5), Most: int64(5), NoNulls: true} }) {
		t.Errorf("%v is decided from statistics", isFirst)
	}
}

func TestStableFunctionsTakeTheTimeOfTheStatement(t *testing.T) {
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2024, 3, 2, 1, 30, 0, 0, tokyo)
	for name, want := range map[string]string{
		"now": "'2024-03-01 16:30:00+00'", "localtimestamp": "'2024-03-02 01:30:00'", "current_date": "'2024-03-02'",
	} {
		if got := Must(Builtins().Lookup(name).Call(now)).String(); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}

func TestCallsCanBeShipped(t *testing.T) {
	builtin := Must(Call("lpad", Column(0, "s", text), Constant(int64(3))))
	isDrawn := Must(Compare(">", Must(ticket.Resolve()), Constant(int64(0))))
	sent := Must(Call("||", builtin, isDrawn))
	data, err := codec.Pack(sent, nil)
	if err != nil {
		t.Fatal(err)
	}
	received, err := codec.Unpack[*Expr](data, nil)
	if err != nil {
		t.Fatal(err)
	}
	wantValues(t, received, batchOf(vectorOf(text, "a")), "  atrue")
	if !received.IsVolatile() || !received.CanFail() {
		t.Error("the properties are lost")
	}
}

func TestCanFail(t *testing.T) {
	n, s, two := Column(0, "n", integer), Column(1, "s", text), Constant(int64(2))
	for e, want := range map[*Expr]bool{
		Must(Call("+", n, n)):                    false,
		Must(Call("/", n, two)):                  false,
		Must(Call("/", two, n)):                  true,
		Must(Call("abs", Must(Call("%", n, n)))): true,
		Must(Call("like", s, Literal("a%"))):     false,
		Must(Call("like", s, s)):                 true,
		Must(Call("sqrt", n)):                    true,
		Must(Cast(n, text)):                      false,
		Must(Cast(s, integer)):                   true,
	} {
		if e.CanFail() != want {
			t.Errorf("%v can fail: %t, want %t", e, !want, want)
		}
	}
}

func TestTypeErrorsListTheGivenTypes(t *testing.T) {
	n, s, list := Column(0, "n", integer), Column(1, "s", text), Column(2, "l", table.ListOf(text))
	errorOf := func(_ *Expr, err error) error { return err }
	for err, wantText := range map[error]bool{
		errorOf(Call("+", s, n)):    true,
		errorOf(Compare("=", n, s)): true,
		errorOf(Condition(s)):       true,
		errorOf(Cast(list, date)):   true,
		errorOf(Condition(n)):       false,
		errorOf(Call("lower", n)):   false, // though its message says that lower takes text
	} {
		mismatch, isOfTypes := errors.AsType[*TypeError](err)
		if !isOfTypes || mismatch.Involves(table.Text) != wantText {
			t.Errorf("%v: want a TypeError that involves text: %t", err, wantText)
		}
	}
}
