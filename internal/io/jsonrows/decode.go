package jsonrows

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"slices"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/io/textrows"
)

// The slots of keys that fill no column.
const unwanted, unknown = -1, -2

type decoder struct {
	cutter
	reader objectReader
	names  []string
	// guess is any column, to say whether the table's are guessed.
	guess  textrows.Column
	wanted []int
	// slots has the filler of each key that has been met, by its JSON text.
	slots   map[string]int
	fillers []*textrows.Filler
	// filled says which of them the keys of the pattern fill.
	filled  []bool
	pattern pattern
}

func (l layout) newDecoder(all []textrows.Column, wanted []int) *decoder {
	d := &decoder{
		cutter:  cutter{layout: l},
		reader:  objectReader{layout: l},
		wanted:  wanted,
		slots:   map[string]int{},
		fillers: make([]*textrows.Filler, len(wanted)),
		filled:  make([]bool, len(wanted)),
	}
	for _, c := range all {
		d.names, d.guess = append(d.names, c.Name), c
	}
	return d
}

func (l layout) NewDecoder(all []textrows.Column, wanted []int) func(*textrows.Block) {
	d := l.newDecoder(all, wanted)
	return func(b *textrows.Block) {
		d.cut(b)
		b.Prepare(d.fillers, all, wanted)
		for i, row := range b.Rows {
			if row.Problem == nil {
				b.Rows[i].Problem = d.fill(i, l.asObject(b.Text[row.Start:row.End]))
			}
		}
		for _, f := range d.fillers {
			b.Columns = append(b.Columns, f.Vector)
		}
	}
}

func (d *decoder) fill(row int, object string) *textrows.Problem {
	if d.readFlat(row, object) {
		return nil
	}
	problem := d.reader.read(object, func(in *jsontext.Decoder) error { return d.readRow(row, in) })
	if problem == nil {
		return nil
	}
	// A row that is no JSON had no say in the types, so that is the cause to name.
	return cmp.Or(d.reader.check(object), problem)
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
	slot = slices.Index(d.wanted, column)
	if column < 0 && !d.ofStructs && d.wantsNew(string(key)) {
		slot = unknown
	}
	if len(d.slots) < mostKeys {
		d.slots[string(quoted)] = slot
	}
	return slot
}

// wantsNew reports whether a key without a column would change the job, as any would one that reads every column.
func (d *decoder) wantsNew(key string) bool {
	return len(d.wanted) == len(d.names) || d.guess.WantsOthers || table.Match(key, d.guess.WantedNames) != nil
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
			return d.guess.Misfit(fmt.Errorf(text, key, textrows.TypesOption))
		case slot == unwanted:
			err = in.SkipValue()
		case d.filled[slot]:
			return fmt.Errorf("two keys are for the field %s", d.fillers[slot].Name)
		default:
			d.filled[slot], err = true, d.fillers[slot].ReadJSON(row, in)
			if err != nil {
				return fmt.Errorf("key %q: %w", d.fillers[slot].Name, d.fillers[slot].Blame(err))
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

// fillMissing gives NULL to the columns for which the row has no key.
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
