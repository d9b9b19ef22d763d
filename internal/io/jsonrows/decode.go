package jsonrows

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/io/textrows"
)

// A lineReader decodes one line after another.
type lineReader struct {
	decoder jsontext.Decoder
	line    bytes.Buffer
}

// object has read take the one object of a line. A problem's column is that of a character.
func (r *lineReader) object(line string, read func(*jsontext.Decoder) error) *textrows.Problem {
	problem := r.strictObject(line, read)
	if problem != nil && (strings.Contains(line, "NaN") || strings.Contains(line, "Infinity")) {
		return r.strictObject(quoteFloatWords(line), read)
	}
	return problem
}

// floatWordOrString matches strings too, so that words inside them are not found.
var floatWordOrString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

// quoteFloatWords makes JSON of NaN and Infinity as Python writes them.
func quoteFloatWords(line string) string {
	return floatWordOrString.ReplaceAllStringFunc(line, func(found string) string {
		if found[0] == '"' {
			return found
		}
		return `"` + found + `"`
	})
}

func (r *lineReader) strictObject(line string, read func(*jsontext.Decoder) error) *textrows.Problem {
	r.line.Reset()
	r.line.WriteString(line)
	r.decoder.Reset(&r.line)
	var err error
	switch text := strings.TrimSpace(line); {
	case text[0] == '[':
		err = errors.New("this is a JSON array, but JSON Lines has one object on each line; jq -c '.[]' converts it")
	case text[0] != '{':
		err = fmt.Errorf("a line must be one JSON object, but this is %s", table.Quote(text))
	default:
		err = read(&r.decoder)
		if err != nil {
			break
		}
		if rest := strings.TrimSpace(line[r.decoder.InputOffset():]); strings.Contains(text, "\r{") {
			err = errors.New("its lines end in CR alone; save the file with LF or CRLF")
		} else if rest != "" {
			err = fmt.Errorf("%s follows the object, but JSON Lines has just one on each line", table.Quote(rest))
		}
	}
	if err == nil {
		return nil
	}
	offset := r.decoder.InputOffset()
	if syntax, malformed := errors.AsType[*jsontext.SyntacticError](err); malformed {
		offset, err = syntax.ByteOffset, syntax.Err
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the object does not end on its line, as it must in JSON Lines")
	}
	return &textrows.Problem{Column: fmt.Sprint(utf8.RuneCountInString(line[:min(int(offset), len(line))]) + 1), Err: err}
}

// NewLayout returns that of one object on each line.
func NewLayout(ofStructs bool) textrows.Layout { return layout{ofStructs} }

type layout struct{ ofStructs bool }

func (layout) Newline() byte                { return '\n' }
func (layout) EndsQuoted(string, bool) bool { return false }

// The slots of keys that fill no column.
const unwanted, unknown = -1, -2

type decoder struct {
	layout
	lineReader
	names  []string
	wanted []int
	// slots has the filler of each key that has been met, by its JSON text.
	slots   map[string]int
	fillers []*textrows.Filler
	// filled says which of them the keys of the pattern fill.
	filled  []bool
	pattern pattern
}

func (l layout) NewDecoder(all []textrows.Column, wanted []int) func(*textrows.Block) {
	d := &decoder{
		layout:  l,
		wanted:  wanted,
		slots:   map[string]int{},
		fillers: make([]*textrows.Filler, len(wanted)),
		filled:  make([]bool, len(wanted)),
	}
	for _, c := range all {
		d.names = append(d.names, c.Name)
	}
	return func(b *textrows.Block) {
		for line := range strings.Lines(b.Text) {
			if b.Used >= b.Limit || len(b.Rows) == b.Most {
				break
			}
			b.Used += len(line)
			if strings.TrimSpace(line) != "" {
				b.Rows = append(b.Rows, textrows.Row{Start: int32(b.Used - len(line)), End: int32(b.Used)})
			}
		}
		b.Prepare(d.fillers, all, wanted)
		for i, row := range b.Rows {
			line := b.Text[row.Start:row.End]
			if d.readFlat(i, line) {
				continue
			}
			problem := d.object(line, func(in *jsontext.Decoder) error { return d.readRow(i, in) })
			if problem != nil {
				// A line that is no JSON had no say in the types, so that is the cause to name.
				problem = cmp.Or(d.object(line, (*jsontext.Decoder).SkipValue), problem)
			}
			b.Rows[i].Problem = problem
		}
		for _, f := range d.fillers {
			b.Columns = append(b.Columns, f.Vector)
		}
	}
}

func (d *decoder) slot(quoted jsontext.Value) int {
	slot, met := d.slots[string(quoted)]
	if met {
		return slot
	}
	key, _ := jsontext.AppendUnquote(nil, quoted) // the decoder has checked it
	column := slices.Index(d.names, string(key))
	if found := table.MatchField(string(key), d.names); d.ofStructs && len(found) == 1 {
		column = found[0]
	}
	// A job that reads every column of Records would lose a new one.
	slot = slices.Index(d.wanted, column)
	if column < 0 && !d.ofStructs && len(d.wanted) == len(d.names) {
		slot = unknown
	}
	if len(d.slots) < mostKeys {
		d.slots[string(quoted)] = slot
	}
	return slot
}

func (d *decoder) readRow(row int, in *jsontext.Decoder) error {
	clear(d.filled)
	d.pattern.forget()
	_, err := in.ReadToken()
	for err == nil && in.PeekKind() != '}' {
		var key jsontext.Value
		key, err = in.ReadValue()
		if err != nil {
			return err
		}
		slot := d.slot(key)
		d.pattern.add(key, slot)
		switch {
		case slot == unknown:
			const text = "the key %s is not in the first rows, so it has no column; add one with %s"
			return fmt.Errorf(text, key, textrows.TypesOption)
		case slot == unwanted:
			err = in.SkipValue()
		case d.filled[slot]:
			return fmt.Errorf("two keys are for the field %s", d.fillers[slot].Name)
		default:
			d.filled[slot], err = true, d.fillers[slot].ReadJSON(row, in)
			if err != nil {
				return fmt.Errorf("key %q: %w", d.fillers[slot].Name, err)
			}
		}
	}
	if err == nil {
		_, err = in.ReadToken()
	}
	if err != nil {
		return err
	}
	d.pattern.isKnown = true
	return d.fillMissing(row)
}

// fillMissing gives NULL to the columns for which the line has no key.
func (d *decoder) fillMissing(row int) error {
	for i, isFilled := range d.filled {
		if isFilled {
			continue
		}
		if err := d.fillers[i].SetNull(row); err != nil {
			return fmt.Errorf("key %q: %w", d.fillers[i].Name, err)
		}
	}
	return nil
}
