package table

import (
	"strings"

	"github.com/dalang/dalang/internal/data/jsondoc"
)

// toJSON reads a text as a document. Any other value is written as one.
func (c conversion) toJSON(v Vector) (_ Vector, failed int) {
	if c.from.Kind != Text && c.from.Kind != JSON {
		get, texts := Getter(v, c.from), make([]string, v.Len())
		for row := range texts {
			if !v.IsNull(row) {
				texts[row] = string(AppendJSON(nil, get(row), c.from))
			}
		}
		v = VectorOf(texts, v.Nulls)
	}
	var checker jsondoc.Checker
	return convert(v, func(text string) (string, bool) {
		isValid := c.from.Kind == JSON || checker.IsValid(text)
		if !isValid && c.from.JSON {
			text, isValid = jsondoc.Quote(text), true
		}
		if isValid && c.to.Canonical {
			return jsondoc.Canonical(text)
		}
		return text, isValid
	})
}

// fromJSON takes a string for the text in it, and null for NULL.
func (c conversion) fromJSON(v Vector) (_ Vector, failed int) {
	return c.eachText(v, func(text string) (any, bool) { return c.valueOfJSON(text, c.to) })
}

// eachText makes a vector of what a function gives for each text, as a Record holds it.
func (c conversion) eachText(v Vector, read func(text string) (any, bool)) (_ Vector, failed int) {
	converted := NewVector(c.to, v.Len())
	for row, text := range v.As[string]() {
		var value any
		ok := true
		if !v.IsNull(row) {
			value, ok = read(text)
		}
		if !ok {
			return Vector{}, row
		}
		converted.set(row, value, &c.to)
	}
	return converted, -1
}

func (c conversion) valueOfJSON(doc string, to Type) (_ any, ok bool) {
	doc = jsondoc.Trim(doc)
	switch kind := jsondoc.KindOf(doc); {
	case to.Kind == JSON:
		return c.valueOf(doc, to)
	case kind == jsondoc.Null:
		return nil, true
	case kind == jsondoc.Array && to.Kind == List:
		return c.listOfJSON(doc, to)
	case kind == jsondoc.Object && (to.Kind == Map || to.Kind == Struct):
		return c.entriesOfJSON(doc, to)
	case to.Kind.IsNested():
		return nil, false
	case kind == jsondoc.Number && to.Kind == Int:
		// A fraction is rounded, which that of a text is not.
		number, isDecimal := parseDecimal(doc)
		value, fits := c.valueOf(number, to)
		return value, isDecimal && fits
	}
	return c.valueOf(jsondoc.Text(doc), to)
}

func (c conversion) listOfJSON(doc string, to Type) (_ any, ok bool) {
	list := []any{}
	for element := range jsondoc.Elements(doc) {
		value, ok := c.valueOfJSON(element, to.Element())
		if !ok {
			return nil, false
		}
		list = append(list, value)
	}
	return list, true
}

// entriesOfJSON passes over the members that a struct has no field for.
func (c conversion) entriesOfJSON(doc string, to Type) (_ any, ok bool) {
	entries, names := map[string]any{}, to.Fields.Names()
	for key, member := range jsondoc.Members(doc) {
		if to.Kind == Struct {
			position := positionOf(key, names)
			if position < 0 {
				continue
			}
			key = names[position]
		}
		entries[key], ok = c.valueOfJSON(member, to.FieldType(key))
		if !ok {
			return nil, false
		}
	}
	return entries, true
}

// valueOf converts one value that is not nested.
func (c conversion) valueOf(value any, to Type) (_ any, ok bool) {
	v, from := Scalar(value)
	if !Convertible(from, to) {
		return nil, false
	}
	v, failed := c.between(from, to).apply(v)
	if failed >= 0 {
		return nil, false
	}
	return Getter(v, to)(0), true
}

// readNested takes JSON, or for a list also PostgreSQL's own spelling, such as {1,"a b",NULL}.
func (c conversion) readNested(text string) (_ any, ok bool) {
	text = strings.TrimSpace(text)
	if c.to.Kind == List && strings.HasPrefix(text, "{") {
		list, rest, ok := c.cutArray(text, c.to)
		return list, ok && rest == ""
	}
	if !new(jsondoc.Checker).IsValid(text) {
		return nil, false
	}
	return c.valueOfJSON(text, c.to)
}

// cutArray takes a list off the start of a text, which is its opening brace.
func (c conversion) cutArray(text string, to Type) (list []any, rest string, ok bool) {
	list = []any{}
	if rest, isEmpty := strings.CutPrefix(strings.TrimSpace(text[1:]), "}"); isEmpty {
		return list, strings.TrimSpace(rest), true
	}
	for {
		var element any
		text = strings.TrimSpace(text[1:])
		if strings.HasPrefix(text, "{") && to.Element().Kind == List {
			var inner []any
			inner, text, ok = c.cutArray(text, to.Element())
			element, ok = inner, ok && len(inner) > 0 // PostgreSQL would make one empty list of them all
		} else {
			element, text, ok = c.cutElement(text, to.Element())
		}
		list = append(list, element)
		if !ok || !strings.HasPrefix(text, ",") {
			rest, isClosed := strings.CutPrefix(text, "}")
			return list, strings.TrimSpace(rest), ok && isClosed
		}
	}
}

// cutElement reads up to the next comma or brace, or else the closing quote. A backslash protects any character.
func (c conversion) cutElement(text string, to Type) (_ any, rest string, ok bool) {
	text, isQuoted := strings.CutPrefix(text, `"`)
	ends := `,{}"`
	if isQuoted {
		ends = `"`
	}
	var element []byte
	// protected is the length up to which the element keeps its spaces.
	protected, i := 0, 0
	for ; i < len(text) && strings.IndexByte(ends, text[i]) < 0; i++ {
		if text[i] == '\\' && i+1 < len(text) {
			i++
			protected = len(element) + 1
		}
		element = append(element, text[i])
	}
	if isQuoted && i < len(text) {
		value, ok := c.valueOf(string(element), to)
		return value, strings.TrimSpace(text[i+1:]), ok
	}
	bare := string(element[:protected]) + strings.TrimRight(string(element[protected:]), " \t\r\n")
	if protected == 0 && strings.EqualFold(bare, "null") {
		return nil, text[i:], true
	}
	value, ok := c.valueOf(bare, to)
	return value, text[i:], ok && bare != ""
}
