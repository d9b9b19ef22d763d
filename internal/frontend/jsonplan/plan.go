// Package jsonplan turns the plans that other processes send, in our own form and in Wayang's, into jobs.
package jsonplan

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/frontend/python"
	"github.com/dalang/dalang/internal/plan"
)

// MostOperators bounds a plan, so that placing it takes little time.
const MostOperators = 2000

// A Plan is one job. The server's OpenAPI file describes its fields.
type Plan struct {
	Name        string   `json:"name"`
	Platforms   []string `json:"platforms"`
	Explain     bool     `json:"explain"`
	Preliminary bool     `json:"preliminary"`
	// Looks says that the job must use up no source.
	Looks bool `json:"looks"`
	// Frames asks for results in the form that Python reads, and not as JSON.
	Frames bool `json:"frames"`
	// Compares says that the reader of those frames answers each sample among them.
	Compares  bool          `json:"compares"`
	Python    python.Client `json:"python"`
	Operators []Operator    `json:"operators"`
}

// An Operator is one call of a client's API. Which of its fields count depends on Op.
type Operator struct {
	Op string `json:"op"`
	// Inputs are positions of earlier operators.
	Inputs []int `json:"inputs"`
	// At is the place of the call, and Signature stands for its functions in the history of runs.
	At        string `json:"at"`
	Signature string `json:"signature"`
	// Method is what the client's program has called, and what errors call the operator.
	Method string `json:"method"`

	// Call is a number that the client gives the call in every plan that has it, so that it is counted once.
	Call int64 `json:"call"`

	Functions  []string    `json:"functions"`
	Broadcasts []Broadcast `json:"broadcasts"`
	// Seeds is for the global random generators that Python functions may use.
	Seeds string `json:"seeds"`

	URL     string           `json:"url"`
	Format  string           `json:"format"`
	Mode    string           `json:"mode"`
	Options map[string]Value `json:"options"`
	Data    []byte           `json:"data"`
	Rows    int64            `json:"rows"`
	// These are those of a sql.WriteOptions.
	Key        []string `json:"key"`
	LatestBy   []string `json:"latestBy"`
	Where      *string  `json:"where"`
	NewColumns bool     `json:"newColumns"`
	// Job names an incremental write. Every is in seconds.
	Job       *string `json:"job"`
	Follows   bool    `json:"follows"`
	BatchRows int64   `json:"batchRows"`
	Every     float64 `json:"every"`
	// These say how such a job takes a source.
	Whole  bool    `json:"whole"`
	Cursor *string `json:"cursor"`

	SQL     string   `json:"sql"`
	Views   []string `json:"views"`
	Columns []string `json:"columns"`
	Values  []Value  `json:"values"`
	// StoredViews are those that the client's statements have created.
	StoredViews map[string]string `json:"storedViews"`
	// Definitions has one for each of the Functions, if those are for its SQL to call.
	Definitions []Definition `json:"definitions"`

	Name       string  `json:"name"`
	N          *int    `json:"n"`
	Fraction   float64 `json:"fraction"`
	Seed       uint64  `json:"seed"`
	Descending bool    `json:"descending"`
	// Stream says that the client may stop reading early.
	Stream bool `json:"stream"`

	Platforms   []string  `json:"platforms"`
	Selectivity []float64 `json:"selectivity"`
	Confidence  float64   `json:"confidence"`
	Seconds     *float64  `json:"seconds"`
}

// A Definition says how SQL calls a function.
type Definition struct {
	Name string `json:"name"`
	// Result is an Arrow stream whose one column has the type of the result.
	Result    []byte `json:"result"`
	Batches   bool   `json:"batches"`
	TakesNone bool   `json:"takesNone"`
}

// A Broadcast gives an operator's functions what another function builds from all of an input.
type Broadcast struct {
	Name     string `json:"name"`
	Input    int    `json:"input"`
	At       string `json:"at"`
	Function string `json:"function"`
}

func (o Operator) site() plan.Site { return plan.SiteAt(o.At, o.Signature).Calling(o.Method) }

// uses lists the operators that it reads.
func (o Operator) uses() []int {
	all := append([]int(nil), o.Inputs...)
	for _, b := range o.Broadcasts {
		all = append(all, b.Input)
	}
	return all
}

// Decode reads a plan, and checks its shape.
func Decode(text []byte) (*Plan, error) {
	var p Plan
	if err := decodeWhole(text, &p); err != nil {
		return nil, err
	}
	return &p, p.check()
}

func decodeWhole(text []byte, into any) error {
	d := json.NewDecoder(bytes.NewReader(text))
	d.DisallowUnknownFields()
	if err := d.Decode(into); err != nil {
		return explainJSON(err, text)
	}
	if _, err := d.Token(); !errors.Is(err, io.EOF) {
		return errors.New("something follows the plan")
	}
	return nil
}

func explainJSON(err error, text []byte) error {
	if syntax, is := errors.AsType[*json.SyntaxError](err); is {
		before := text[:min(max(syntax.Offset, 0), int64(len(text)))]
		return fmt.Errorf("the plan is not JSON: line %d: %w", 1+bytes.Count(before, []byte("\n")), err)
	}
	if wrong, is := errors.AsType[*json.UnmarshalTypeError](err); is && wrong.Field != "" {
		return fmt.Errorf("the plan's field %s cannot hold this %s", wrong.Field, wrong.Value)
	}
	return fmt.Errorf("the plan cannot be read: %s", strings.TrimPrefix(err.Error(), "json: "))
}

func checkSize(operators int) error {
	if operators > MostOperators {
		const text = "the plan has %d operators, and the limit is %d; write a loop with repeat"
		return fmt.Errorf(text, operators, MostOperators)
	}
	return nil
}

func (p *Plan) check() error {
	if err := checkSize(len(p.Operators)); err != nil {
		return err
	}
	outputs := 0
	for i, o := range p.Operators {
		if o.At == "" {
			p.Operators[i].At = fmt.Sprint("operator ", i)
		}
		if err := p.checkOperator(i, o); err != nil {
			return fmt.Errorf("operator %d: %w", i, err)
		}
		if kinds[o.Op].isOutput {
			outputs++
		}
	}
	if outputs == 0 {
		return errors.New("the plan has no output; end it in collect or write")
	}
	return nil
}

func (p *Plan) checkOperator(position int, o Operator) error {
	k, err := lookUp(kinds, "op", o.Op)
	if err != nil {
		return err
	}
	if !k.inputs.has(len(o.Inputs)) {
		return fmt.Errorf("%s takes %v inputs, not %d", o.Op, k.inputs, len(o.Inputs))
	}
	if !k.functions.has(len(o.Functions)) {
		return fmt.Errorf("%s takes %v functions, not %d", o.Op, k.functions, len(o.Functions))
	}
	if err := checkSize(len(o.Broadcasts)); err != nil {
		return err
	}
	for _, input := range o.uses() {
		if input < 0 || input >= position || kinds[p.Operators[input].Op].isOutput {
			return fmt.Errorf("its input %d is not an earlier operator that gives elements", input)
		}
	}
	return nil
}

// A Value is an option or a parameter of SQL. What JSON lacks is an object with one field, such as {"decimal": "1.5"}.
type Value struct{ any }

// UnmarshalJSON implements json.Unmarshaler.
func (v *Value) UnmarshalJSON(text []byte) (err error) {
	switch first := text[0]; {
	case first == '[':
		var elements []Value
		err = json.Unmarshal(text, &elements)
		v.any = plain(elements)
	case first == '{':
		v.any, err = tagged(text)
	case (first == '-' || '0' <= first && first <= '9') && !bytes.ContainsAny(text, ".eE"):
		v.any, err = strconv.ParseInt(string(text), 10, 64)
		if err != nil {
			v.any, err = table.ParseDecimal(string(text))
		}
	default:
		err = json.Unmarshal(text, &v.any)
	}
	return err
}

func tagged(text []byte) (any, error) {
	var fields map[string]string
	if json.Unmarshal(text, &fields) == nil && len(fields) == 1 {
		for tag, value := range fields {
			switch tag {
			case "timestamp":
				if m, isWord := table.MomentOfWord(value); isWord {
					return m.Time(), nil
				}
				return time.Parse(time.RFC3339Nano, value)
			case "time":
				return table.TimeOfDay(value), nil
			case "interval":
				var p table.Period
				err := p.UnmarshalText([]byte(value))
				return p, err
			case "uuid":
				return uuid.Parse(value)
			case "json":
				return json.RawMessage(value), nil
			case "decimal":
				return table.ParseDecimal(value)
			case "float":
				return strconv.ParseFloat(value, 64)
			case "bytes":
				return base64.StdEncoding.DecodeString(value)
			}
		}
	}
	return nil, errors.New("an object that is a value has one field, which holds text: " +
		"timestamp, time, interval, decimal, float, uuid, json or bytes")
}

func plain(values []Value) []any {
	all := make([]any, len(values))
	for i, v := range values {
		all[i] = v.any
	}
	return all
}
