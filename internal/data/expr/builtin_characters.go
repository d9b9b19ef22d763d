package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"github.com/dalang/dalang/internal/data/table"
)

func characterFunctions() []Function {
	splitting := Signature{
		Params: threeTexts, Result: returns(table.ListOf(text)), Kernel: stateless(splitTexts), SQL: nowhere,
		size: partsSize,
	}
	return []Function{
		{
			Name: "contains", Usage: "contains(s, part)",
			Doc:        "Whether the text has a part.",
			Signatures: []Signature{kernelOnly(boolean, totalBinary(strings.Contains), twoTexts...)},
		},
		{
			Name: "levenshtein", Usage: "levenshtein(a, b)",
			Doc:        "The fewest insertions, deletions and replacements of characters that make one text of the other.",
			Signatures: []Signature{failing(kernelOnly(integer, binary(editDistance), twoTexts...))},
		},
		{
			Name: "overlay", Usage: "overlay(s PLACING new FROM start [FOR count])", Bind: bindOverlay,
			Doc: "The text with some characters replaced, by default as many as the new text has.",
		},
		{
			Name: "ascii", Aliases: []string{"unicode"}, Usage: "ascii(s)",
			Doc:        "The code point of the first character, or 0.",
			Signatures: []Signature{kernelOnly(integer, total(firstCodePoint), table.Text)},
		},
		{
			Name: "chr", Usage: "chr(n)",
			Doc:        "The character of a code point.",
			Signatures: []Signature{failing(kernelOnly(text, unary(character), table.Int))},
		},
		{
			Name: "bit_length", Usage: "bit_length(s)",
			Doc: "Eight times the number of bytes.",
			Bind: standingFor(1, func(args []*Expr) (*Expr, error) {
				bytes, err := Call("octet_length", args...)
				if err != nil {
					return nil, err
				}
				return Call("*", bytes, Constant(int64(8)))
			}),
		},
		{
			Name: "string_to_array", Usage: "string_to_array(s, separator [, null])", Bind: withDefaults(nil),
			Doc: "The parts as a list, which is empty for an empty text. " +
				"A separator of NULL parts all characters.",
			Signatures: []Signature{splitting},
		},
		{
			Name: "string_to_table", Usage: "string_to_table(s, separator [, null])", Set: &Set{},
			Doc:  "A row for each of those parts.",
			Bind: func(s Site) (*Expr, error) { return Call("string_to_array", s.Args...) },
		},
		{
			Name: "string_split", Aliases: []string{"str_split", "split"}, Usage: "string_split(s, separator)",
			Doc: "The parts as a list, of at least one. An empty separator parts all characters.",
			Signatures: []Signature{{
				Params: twoTexts, Result: splitting.Result, Kernel: stateless(splitAsDuckDB),
				SQL: nowhere, size: partsSize,
			}},
		},
	}
}

func editDistance(a, b string) (int64, error) {
	// Its time grows with the product of the lengths.
	const longest = 10_000
	if max(utf8.RuneCountInString(a), utf8.RuneCountInString(b)) > longest {
		return 0, fmt.Errorf("a text has more than %d characters", longest)
	}
	return int64(levenshtein.ComputeDistance(a, b)), nil
}

func bindOverlay(s Site) (*Expr, error) {
	if len(s.Args) != 3 && len(s.Args) != 4 {
		return nil, s.Function.mismatch(s.Args)
	}
	var failure error
	call := func(name string, args ...*Expr) *Expr {
		e, err := Call(name, args...)
		if err != nil {
			failure = errors.Join(failure, err)
			return Constant(nil)
		}
		return e
	}
	whole, part, start, one := s.Args[0], s.Args[1], s.Args[2], Constant(int64(1))
	count := append(slices.Clone(s.Args[3:]), call("length", part))[0]
	before := call("substring", whole, one, call("-", start, one))
	after := call("substring", whole, call("+", start, count))
	joined := call("||", call("||", before, part), after)
	return joined, failure
}

func firstCodePoint(s string) int64 {
	for _, r := range s {
		return int64(r)
	}
	return 0
}

func character(n int64) (string, error) {
	if n < 1 || n > utf8.MaxRune || !utf8.ValidRune(rune(n)) {
		return "", fmt.Errorf("%d is the code point of no character", n)
	}
	return string(rune(n)), nil
}

// partsSize allows for a part at each byte.
func partsSize() sizer {
	const bytesOfPart = 16
	return func(args []table.Vector) int64 { return min(args[0].TextBytes()*bytesOfPart, maxText) }
}

func splitTexts(a *table.Arena, args []table.Vector) (table.Vector, error) {
	return textLists(a, args[:1], func(row int, parts []optional) ([]optional, error) {
		s, separator := textAt(args, 0, row), textAt(args, 1, row)
		add := func(part string) {
			if !args[2].IsNull(row) && part == textAt(args, 2, row) {
				parts = append(parts, optional{})
			} else {
				parts = append(parts, present(part))
			}
		}
		switch {
		case s == "":
		case separator == "" && !args[1].IsNull(row):
			add(s)
		default:
			for part := range strings.SplitSeq(s, separator) {
				add(part)
			}
		}
		return parts, nil
	})
}

func splitAsDuckDB(a *table.Arena, args []table.Vector) (table.Vector, error) {
	spans, parts, nulls, err := listwise(a, args[:1], func(row int, parts []string) ([]string, error) {
		s := textAt(args, 0, row)
		if s == "" || args[1].IsNull(row) {
			return append(parts, s), nil
		}
		return slices.AppendSeq(parts, strings.SplitSeq(s, textAt(args, 1, row))), nil
	})
	return table.ListVector(spans, table.VectorOf(parts, nil), nulls), err
}
