package jsonrows

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/io/textrows"
)

// An objectReader has the library decode one row after another, and says where one is wrong.
type objectReader struct {
	layout  layout
	decoder jsontext.Decoder
	text    bytes.Buffer
}

const valueStart = `{"` + valueColumn + `":`

// asObject returns the object that a row stands for.
func (l layout) asObject(row string) string {
	switch {
	case l.ofValues:
		return valueStart + row + "}"
	case row == "null" && l.framing == inArray:
		return "{}"
	}
	return row
}

// check returns the problem of a row that is no JSON object.
func (r *objectReader) check(object string) *textrows.Problem {
	if strings.HasPrefix(object, "{") && jsontext.Value(object).IsValid() {
		return nil
	}
	problem := r.read(object, (*jsontext.Decoder).SkipValue)
	if problem != nil && r.layout.framing != inLines {
		// What has the syntax of JSON has been cut at its true end, whatever else is wrong with it.
		d := newLenientDecoder(strings.NewReader(quoteFloatWords(object)))
		problem.Fatal = d.SkipValue() != nil
	}
	return problem
}

// read has a function take the object of a row.
func (r *objectReader) read(object string, take func(*jsontext.Decoder) error) *textrows.Problem {
	problem := r.readStrictly(object, take)
	if problem != nil && hasFloatWords(object) {
		return r.readStrictly(quoteFloatWords(object), take)
	}
	return problem
}

func hasFloatWords(text string) bool {
	return strings.Contains(text, "NaN") || strings.Contains(text, "Infinity")
}

// floatWordOrString matches strings too, so that words inside them are not found.
var floatWordOrString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

// quoteFloatWords makes JSON of NaN and Infinity as Python writes them.
func quoteFloatWords(text string) string {
	return floatWordOrString.ReplaceAllStringFunc(text, func(found string) string {
		if found[0] == '"' {
			return found
		}
		return `"` + found + `"`
	})
}

func (r *objectReader) readStrictly(object string, take func(*jsontext.Decoder) error) *textrows.Problem {
	r.text.Reset()
	r.text.WriteString(object)
	r.decoder.Reset(&r.text)
	err := r.takeAll(object, take)
	if err == nil {
		return nil
	}
	offset := int(r.decoder.InputOffset())
	if syntax, malformed := errors.AsType[*jsontext.SyntacticError](err); malformed {
		offset, err = int(syntax.ByteOffset), syntax.Err
	}
	offset = min(offset, len(object))
	if r.layout.ofValues {
		object, offset = object[len(valueStart):], max(offset-len(valueStart), 0)
	}
	isOpen := errors.Is(err, io.ErrUnexpectedEOF)
	switch {
	case r.layout.framing != inLines && isOpen:
		return &textrows.Problem{At: new(0), Err: errCutShort}
	case r.layout.framing != inLines:
		return &textrows.Problem{At: &offset, Err: err}
	case isOpen && r.layout.ofMessages:
		err = errors.New("the object is cut short")
	case isOpen:
		err = errors.New("the object does not end on its line, as those before it do")
	}
	return &textrows.Problem{Column: fmt.Sprint(utf8.RuneCountInString(object[:offset]) + 1), Err: err}
}

func (r *objectReader) takeAll(object string, take func(*jsontext.Decoder) error) error {
	text := strings.TrimSpace(object)
	switch {
	case strings.HasPrefix(text, "["):
		return errors.New("a row must be one JSON object, but this is a JSON array")
	case !strings.HasPrefix(text, "{"):
		return fmt.Errorf("a row must be one JSON object, but this is %s", table.Quote(text))
	}
	if err := take(&r.decoder); err != nil {
		return err
	}
	rest := strings.TrimSpace(object[r.decoder.InputOffset():])
	switch {
	case rest == "":
		return nil
	case r.layout.ofMessages:
		return fmt.Errorf("%s follows the object", table.Quote(rest))
	}
	return fmt.Errorf("%s follows the object, but the first lines have just one each", table.Quote(rest))
}
