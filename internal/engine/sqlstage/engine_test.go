package sqlstage

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/engine/sqlgen"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

var numbers = table.Schema{{Name: "n", Type: table.Of(table.Int)}}

// A server is a Backend that has one table, and only records what it is asked.
type server struct{ events []string }

func (*server) Dialect() *sqlgen.Dialect             { return &sqlgen.Dialect{KeepsOrder: true} }
func (*server) Runs(*plan.View, *plan.Operator) bool { return true }

func (*server) Scan(plan.Op) (Query, error) {
	return Query{Relation: sqlgen.Stored("numbers", numbers)}, nil
}

func (s *server) Load(context.Context, *step.Scope, step.Arg, table.Schema, *step.Meter) (*Need, error) {
	s.events = append(s.events, "load")
	return &Need{Name: "loaded"}, nil
}

func (s *server) Run(context.Context, *step.Scope, Relation) (*step.Step, error) {
	s.events = append(s.events, "run")
	return &step.Step{}, nil
}

// An embedded is a server that is a Keeper too.
type embedded struct {
	*server
	storeFailure error
}

func (e embedded) Store(context.Context, *step.Scope, Relation) (string, int64, error) {
	e.events = append(e.events, "store")
	return "stored", 7, e.storeFailure
}

func (e embedded) Read(context.Context, *step.Scope, Relation) (*step.Step, error) {
	e.events = append(e.events, "read")
	return &step.Step{}, nil
}

func (embedded) StoresInput(*plan.Operator, Relation) bool { return false }

// below records its calls among the server's.
type below struct {
	platform.Steps
	*server
}

func (b below) Apply(context.Context, platform.Call) (platform.Channel, error) {
	b.events = append(b.events, "apply below")
	return &step.Step{}, nil
}

func (b below) Keep(_ context.Context, _ *step.Scope, c platform.Channel, _ *step.Meter) (platform.Channel, error) {
	b.events = append(b.events, "keep below")
	return c, nil
}

// A chain drives a stage as the executor would, through operators that each read the one before.
type chain struct {
	*testing.T
	*server
	stage   Engine
	scope   *step.Scope
	last    *plan.Operator
	channel platform.Channel
	meters  []*step.Meter
}

func newChain(t *testing.T, backend func(*server) Backend) *chain {
	s := new(server)
	stage := Engine{Below: below{server: s}, Backend: backend(s), Beside: "ran below"}
	return &chain{T: t, server: s, stage: stage, scope: new(step.Scope)}
}

func asServer(s *server) Backend { return s }
func asKeeper(s *server) Backend { return embedded{server: s} }

func (c *chain) apply(op plan.Op) {
	c.Helper()
	meter := step.NewMeter(func() string { return "an operator" })
	call := platform.Call{Operator: &plan.Operator{Op: op, Columns: numbers}, Op: op, Scope: c.scope, Meter: meter}
	call.View = plan.NewView(new(plan.Graph))
	if c.last != nil {
		call.Operator.Inputs = []*plan.Operator{c.last}
		call.Inputs = []platform.Input{{Channel: c.channel}}
	}
	channel, err := c.stage.Apply(c.Context(), call)
	if err != nil {
		c.Fatal(err)
	}
	c.last = call.Operator
	c.channel = c.stage.Count(channel, meter)
	c.meters = append(c.meters, meter)
}

func (c *chain) scan() { c.apply(columnar.Values{}) }

func (c *chain) limit(times int) {
	for range times {
		c.apply(columnar.Limit{Count: 5, Columns: []int{0}})
	}
}

// startBelow begins with rows that the engine below has made.
func (c *chain) startBelow() {
	c.last = &plan.Operator{Op: columnar.Values{}, Columns: numbers}
	c.channel = &step.Step{}
}

func (c *chain) lastMeter() *step.Meter { return c.meters[len(c.meters)-1] }

func (c *chain) keep() {
	c.Helper()
	_, err := c.stage.Keep(c.Context(), c.scope, c.channel, c.lastMeter())
	if err != nil {
		c.Fatal(err)
	}
}

func (c *chain) want(events ...string) {
	c.Helper()
	if !slices.Equal(c.events, events) {
		c.Errorf("the events are %q, want %q", c.events, events)
	}
}

func TestOperatorsBecomeOneStatement(t *testing.T) {
	c := newChain(t, asServer)
	c.scan()
	c.limit(2)
	c.want()
	if _, err := c.stage.toStep(t.Context(), c.scope, c.channel); err != nil {
		t.Fatal(err)
	}
	c.want("run")
	if text := *c.lastMeter().SQL.Load(); strings.Count(text, "LIMIT") != 2 {
		t.Errorf("the statement is %s", text)
	}
	c.lastMeter().Nanos.Store(3000)
	times := step.Times(c.meters)
	for i, meter := range c.meters {
		if meter.Uncounted.Load() == (meter == c.lastMeter()) {
			t.Errorf("operator %d: only the last is to be counted", i)
		}
		// Their estimates are the same.
		if share := times[meter]; share < 999 || share > 1000 {
			t.Errorf("operator %d has %v of 3µs", i, share)
		}
	}
}

func TestADeepStatementIsCut(t *testing.T) {
	c := newChain(t, asServer)
	c.scan()
	c.limit(deepest + 1)
	c.want("run", "apply below")

	c = newChain(t, asKeeper)
	c.scan()
	c.limit(2*deepest + 1)
	c.want("store", "store")
}

func TestOnlyAKeeperLoadsWhatMeetsNoneOfItsData(t *testing.T) {
	c := newChain(t, asServer)
	c.startBelow()
	c.limit(1)
	c.want("apply below")

	c = newChain(t, asKeeper)
	c.startBelow()
	c.limit(1)
	c.want("load")
}

func TestAStoredResultIsCounted(t *testing.T) {
	c := newChain(t, asKeeper)
	c.scan()
	c.keep()
	c.want("store")
	if meter := c.lastMeter(); meter.Uncounted.Load() || meter.Rows.Load() != 7 {
		t.Errorf("the rows are %d", meter.Rows.Load())
	}
}

func TestAFailedStatementIsRecomputedFromItsTables(t *testing.T) {
	c := newChain(t, func(s *server) Backend { return embedded{s, Unfit{Reason: errors.New("it is full")}} })
	c.startBelow()
	c.limit(2)
	c.keep()
	c.want("load", "store", "read", "apply below", "apply below", "keep below")
	if notes := c.lastMeter().Notes(); !slices.Equal(notes, []string{"ran below, since it is full"}) {
		t.Errorf("the notes are %q", notes)
	}
}
