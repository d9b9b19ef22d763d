package expr

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dalang/dalang/internal/data/table"
)

// inCharacters makes characters of an argument for MySQL, where text is binary within a statement.
const inCharacters = "CONVERT(%v USING utf8mb4)"

// unbounded is for functions whose text grows by a number in the data.
var unbounded = Spellings{Others: declined("it does not limit how long a text gets")}

func textFunctions() []Function {
	concatenation := Spellings{
		DuckDB | Postgres: spelled("(%v || %v)"),
		MySQL:             unproven,
		Spark:             spelled("concat(%v, %v)"),
	}
	concatenating := func(kind table.Kind) Signature {
		return Signature{
			Params: kinds(kind, kind), Result: returns(table.Of(kind)), Kernel: stateless(totalBinary(concatenate)),
			SQL: concatenation, size: concatenatedSize, growth: concatenatedGrowth,
		}
	}
	countingBytes := func(params []table.Kind, sql Spellings) Signature {
		return Signature{Params: params, Result: returns(integer), Kernel: stateless(total(byteLength)), SQL: sql}
	}
	return slices.Concat([]Function{
		{
			Name: "||", Visibility: Operator, Usage: "a || b", Bind: bindConcatenation,
			Doc: "One after the other. Any other value beside a text is cast to text. Two JSON objects are merged.",
			Signatures: []Signature{
				concatenating(table.Text), concatenating(table.Bytes), joiningJSON(),
				joiningLists(table.List, table.List), joiningLists(table.List, anyKind),
				joiningLists(anyKind, table.List),
			},
		},
		{
			Name: "concat", Usage: "concat(a, ...)", Bind: bindConcat,
			Doc: "The values that are not NULL, as one text.",
		},
		{
			Name: "concat_ws", Usage: "concat_ws(separator, a, ...)", Bind: bindConcatWithSeparator,
			Doc: "The values that are not NULL, as one text with a separator between them.",
			Signatures: []Signature{{
				Variadic: true, Kernel: stateless(joinTexts), size: joinedSize, growth: joinedGrowth,
				SQL: Spellings{MySQL: unproven, Others: spelled("concat_ws(%s)").when(areSeveral)},
			}},
		},
		{
			Name: "length", Aliases: []string{"char_length", "character_length", "len"}, Usage: "length(s)",
			Doc: "The number of characters, of a bytea's bytes, or of a list's elements.",
			Signatures: []Signature{
				{
					Params: oneText, Result: returns(integer), Kernel: stateless(total(length)),
					SQL: Spellings{MySQL: spelled("char_length(" + inCharacters + ")"), Others: spelled("length(%v)")},
				},
				countingBytes(oneBytes, Spellings{DuckDB: spelled("octet_length(%v)"), Others: spelled("length(%v)")}),
				listLength(table.List),
			},
		},
		{
			Name: "octet_length", Usage: "octet_length(s)",
			Doc: "The number of bytes.",
			Signatures: []Signature{
				countingBytes(oneText, Spellings{
					DuckDB:           spelled("strlen(%v)"),
					Postgres | Spark: spelled("octet_length(%v)"),
					MySQL:            spelled("length(%v)"),
				}),
				countingBytes(oneBytes, Spellings{MySQL: spelled("length(%v)"), Others: spelled("octet_length(%v)")}),
			},
		},
		substringFunction(),
		{
			Name: "left", Usage: "left(s, n)",
			Doc: "The first n characters, or all but the last -n.",
			Signatures: []Signature{{
				Params: textAndInt, Result: returns(text), Kernel: stateless(totalBinary(leftPart)),
				SQL: Spellings{
					DuckDB:   spelled("left(%v, %v)").when(atLeast(0)),
					Postgres: spelled("left(%v, CAST(%v AS integer))").when(atLeast(0)),
					MySQL:    spelled("CAST(left(" + inCharacters + ", %v) AS BINARY)").when(atLeast(0)),
					Spark:    spelled("left(%v, CAST(%v AS INT))").when(atLeast(0)),
				},
			}},
		},
		{
			Name: "right", Usage: "right(s, n)",
			Doc: "The last n characters, or all but the first -n.",
			Signatures: []Signature{{
				Params: textAndInt, Result: returns(text), Kernel: stateless(totalBinary(rightPart)),
				SQL: Spellings{
					DuckDB:   spelled("right(%v, %v)").when(atLeast(0)),
					Postgres: spelled("right(%v, CAST(%v AS integer))").when(atLeast(0)),
					Others:   unproven,
				},
			}},
		},
		{
			Name: "strpos", Aliases: []string{"instr"}, Usage: "strpos(s, part)",
			Doc: "Where a part first starts, counted from 1, or else 0. So is `position(part IN s)`.",
			Signatures: []Signature{{
				Params: twoTexts, Result: returns(integer), Kernel: stateless(totalBinary(position)),
				SQL: Spellings{DuckDB | Postgres: spelled("strpos(%v, %v)"), Others: unproven},
			}, kernelOnly(integer, totalBinary(bytePosition), table.Bytes, table.Bytes)},
		},
		{
			Name: "starts_with", Usage: "starts_with(s, prefix)",
			Doc: "Whether the text starts so.",
			Signatures: []Signature{{
				Params: twoTexts, Result: returns(boolean), Kernel: stateless(totalBinary(strings.HasPrefix)),
				SQL: Spellings{
					DuckDB | Postgres: spelled("starts_with(%v, %v)"),
					MySQL:             spelled("(left(%[1]v, length(%[2]v)) = %[2]v)"),
					Spark:             spelled("startswith(%v, %v)"),
				},
			}},
		},
		{
			Name: "ends_with", Usage: "ends_with(s, suffix)",
			Doc: "Whether the text ends so.",
			Signatures: []Signature{{
				Params: twoTexts, Result: returns(boolean), Kernel: stateless(totalBinary(strings.HasSuffix)),
				SQL: Spellings{
					DuckDB:           spelled("ends_with(%v, %v)"),
					Postgres | MySQL: spelled("(right(%[1]v, length(%[2]v)) = %[2]v)"),
					Spark:            spelled("endswith(%v, %v)"),
				},
			}},
		},
		{
			Name: "btrim", Aliases: []string{"trim"}, Usage: "btrim(s [, characters])",
			Doc:        "The text without spaces, or some other characters, at either end.",
			Signatures: trimming(strings.Trim, "btrim", "trim"),
		},
		{
			Name: "ltrim", Usage: "ltrim(s [, characters])",
			Doc:        "The text without spaces, or some other characters, at its start.",
			Signatures: trimming(strings.TrimLeft, "ltrim", "ltrim"),
		},
		{
			Name: "rtrim", Usage: "rtrim(s [, characters])",
			Doc:        "The text without spaces, or some other characters, at its end.",
			Signatures: trimming(strings.TrimRight, "rtrim", "rtrim"),
		},
		{
			Name: "lpad", Usage: "lpad(s, n [, fill])",
			Doc:        "The text cut to n characters, or filled up at its start. The usual fill is a space.",
			Signatures: padding(func(s, fill string) string { return fill + s }),
		},
		{
			Name: "rpad", Usage: "rpad(s, n [, fill])",
			Doc:        "The text cut to n characters, or filled up at its end.",
			Signatures: padding(concatenate),
		},
		{
			Name: "replace", Usage: "replace(s, old, new)",
			Doc: "The text with each occurrence of a part replaced.",
			Signatures: []Signature{{
				Params: threeTexts, Result: returns(text), Kernel: stateless(ternary(replace)),
				SQL:  Spellings{DuckDB | Postgres: spelled("replace(%v, %v, %v)"), Others: unproven},
				size: sizeByRow(replacedLength), growth: replacedGrowth,
			}},
		},
		{
			Name: "translate", Usage: "translate(s, from, to)",
			Doc: "The text with each character of from replaced by its counterpart in to, or dropped if it has none.",
			Signatures: []Signature{
				{Params: threeTexts, Result: returns(text), Kernel: stateless(ternary(translate)), SQL: nowhere},
			},
		},
		{
			Name: "reverse", Usage: "reverse(s)",
			Doc: "The characters in reverse order.",
			Signatures: []Signature{{
				Params: oneText, Result: returns(text), Kernel: stateless(total(reverse)),
				SQL: Spellings{Postgres: spelled("reverse(%v)"), Others: unproven},
			}},
		},
		{
			Name: "repeat", Usage: "repeat(s, n)",
			Doc: "The text n times.",
			Signatures: []Signature{{
				Params: textAndInt, Result: returns(text), Kernel: stateless(totalBinary(repeat)), CanFail: always,
				SQL: unbounded, size: sizeByRow(repeatedLength),
			}},
		},
		{
			Name: "split_part", Usage: "split_part(s, separator, n)",
			Doc: "The nth part, counted from 1 or back from -1, or else the empty text.",
			Signatures: []Signature{{
				Params: kinds(table.Text, table.Text, table.Int), Result: returns(text),
				Kernel: stateless(ternary(splitPart)), CanFail: always,
				SQL: Spellings{
					DuckDB: spelled("CASE WHEN %[1]v IS NOT NULL THEN split_part(%[1]v, %[2]v, %[3]v) END").
						when(isPlainSplit),
					Postgres: spelled("split_part(%v, %v, CAST(%v AS integer))").when(atLeast(1)),
					Others:   unproven,
				},
			}},
		},
	}, caseFunctions(), characterFunctions(), quotingFunctions())
}

func substringFunction() Function {
	return Function{
		Name: "substring", Aliases: []string{"substr"}, Usage: "substring(s, start [, count])",
		Doc: "The characters from a position on, counted from 1. " +
			"Given a regular expression, its first group or its match.",
		Signatures: []Signature{
			{Params: twoTexts, Result: returns(text), Kernel: firstMatch, CanFail: unlessLastIsConstant, SQL: nowhere},
			{
				Params: textAndInt, Result: returns(text), Kernel: stateless(totalBinary(textFrom)),
				CanFail: unlessLastIsConstant,
				SQL: Spellings{
					DuckDB:   spelled("substring(%v, %v)").when(atLeast(1)),
					Postgres: spelled("substr(%v, CAST(%v AS integer))").when(atLeast(0)),
					MySQL:    spelled("CAST(substring(" + inCharacters + ", %v) AS BINARY)").when(atLeast(1)),
					Spark:    spelled("substring(%v, CAST(%v AS INT))").when(atLeast(1)),
				},
			},
			{
				Params: kinds(table.Text, table.Int, table.Int), Result: returns(text),
				Kernel: stateless(ternary(substring)), CanFail: unlessLastIsConstant,
				SQL: Spellings{
					DuckDB:   spelled("substring(%v, %v, %v)").when(atLeast(1, 0)),
					Postgres: spelled("substr(%v, CAST(%v AS integer), CAST(%v AS integer))").when(atLeast(0, 0)),
					MySQL:    spelled("CAST(substring(" + inCharacters + ", %v, %v) AS BINARY)").when(atLeast(1, 0)),
					Spark:    spelled("substring(%v, CAST(%v AS INT), CAST(%v AS INT))").when(atLeast(1, 0)),
				},
			},
			kernelOnly(bytea, totalBinary(bytesFrom), table.Bytes, table.Int),
			failing(kernelOnly(bytea, ternary(someBytes), table.Bytes, table.Int, table.Int)),
		},
	}
}

func trimming(trim func(s, characters string) string, inPostgres, elsewhere string) []Signature {
	trimSpaces := func(s string) string { return trim(s, " ") }
	return []Signature{
		{
			Params: oneText, Result: returns(text), Kernel: stateless(total(trimSpaces)),
			SQL: Spellings{
				DuckDB:   spelled(elsewhere + "(%v, ' ')"),
				Postgres: spelled(inPostgres + "(%v)"),
				MySQL:    unproven,
				Spark:    spelled(elsewhere + "(%v)"),
			},
		},
		{
			Params: twoTexts, Result: returns(text), Kernel: stateless(totalBinary(trim)),
			SQL: Spellings{
				DuckDB:   spelled(elsewhere + "(%v, %v)"),
				Postgres: spelled(inPostgres + "(%v, %v)"),
				Others:   unproven,
			},
		},
	}
}

// padding takes how a text is joined to what fills it up.
func padding(join func(s, fill string) string) []Signature {
	withFill := func(s string, n int64, fill string) (string, error) { return pad(s, n, fill, join), nil }
	withSpaces := func(s string, n int64) (string, error) { return pad(s, n, " ", join), nil }
	return []Signature{
		{
			Params: textAndInt, Result: returns(text), Kernel: stateless(binary(withSpaces)),
			CanFail: always, SQL: unbounded, size: sizeByRow(paddedLength),
		},
		{
			Params: kinds(table.Text, table.Int, table.Text), Result: returns(text),
			Kernel:  stateless(ternary(withFill)),
			CanFail: always, SQL: unbounded, size: sizeByRow(paddedLength),
		},
	}
}

// isPlainSplit tests for a constant separator that is not empty, and a part that is counted from the start.
func isPlainSplit(args []*Expr) bool {
	separator, _ := args[1].Value.(string)
	return separator != "" && atLeast(1)(args)
}

func asText(e *Expr) *Expr { return Must(Cast(e, text)) }

// asOutput is asText, but for a boolean, which PostgreSQL prints as t or f.
func asOutput(e *Expr) *Expr {
	if e.Type.Kind == table.Bool {
		return Must(Call("left", asText(e), Constant(int64(1))))
	}
	return asText(e)
}

func bindConcatenation(s Site) (*Expr, error) {
	a, b := s.Args[0].Type.Kind, s.Args[1].Type.Kind
	isUntyped := s.Args[0].Untyped || s.Args[1].Untyped
	if a == table.List || b == table.List || (a == table.JSON || b == table.JSON) && isUntyped {
		return s.Function.Resolve(s.Args...)
	}
	if a == table.Text && b != table.Bytes || b == table.Text && a != table.Bytes {
		return s.Function.Resolve(mapped(s.Args, asText)...)
	}
	return s.Function.Resolve(s.Args...)
}

func bindConcat(s Site) (*Expr, error) {
	if len(s.Args) == 0 {
		return nil, s.Function.mismatch(s.Args)
	}
	return Call("concat_ws", append([]*Expr{Constant("")}, s.Args...)...)
}

func bindConcatWithSeparator(s Site) (*Expr, error) {
	return s.Function.Resolve(mapped(s.Args, asOutput)...)
}

// The rest bounds the results that can be much longer than their arguments.

func concatenatedSize() sizer {
	return func(args []table.Vector) int64 { return args[0].TextBytes() + args[1].TextBytes() }
}

func concatenatedGrowth(_ *Expr, ofArgs []float64) (sum float64) {
	for _, growth := range ofArgs {
		sum += growth
	}
	return sum
}

func joinedSize() sizer {
	return func(args []table.Vector) int64 {
		separators := int64(max(len(args)-2, 0))
		bytes := args[0].TextBytes() * separators
		for _, arg := range args[1:] {
			bytes += arg.TextBytes()
		}
		return bytes
	}
}

func joinedGrowth(call *Expr, ofArgs []float64) float64 {
	return concatenatedGrowth(call, ofArgs) + ofArgs[0]*float64(len(ofArgs))
}

func replacedLength(args []table.Vector, row int) int64 {
	s, old, with := textAt(args, 0, row), textAt(args, 1, row), textAt(args, 2, row)
	if old == "" || len(with) <= len(old) {
		return int64(len(s))
	}
	return int64(len(s)) + int64(strings.Count(s, old))*int64(len(with)-len(old))
}

func replacedGrowth(call *Expr, ofArgs []float64) float64 {
	with, isConstant := call.Args[2].Value.(string)
	if !isConstant {
		return math.Inf(1)
	}
	old, _ := call.Args[1].Value.(string)
	ratio := float64(len(with)) / float64(max(len(old), 1))
	return ofArgs[0] * max(ratio, 1)
}

func repeatedLength(args []table.Vector, row int) int64 {
	return bytesAt(args, 0, row) * countAt(args, 1, row)
}

func paddedLength(args []table.Vector, row int) int64 {
	hasWideFill := len(args) == 3 && bytesAt(args, 2, row) != length(textAt(args, 2, row))
	if hasWideFill {
		return countAt(args, 1, row) * utf8.UTFMax
	}
	return countAt(args, 1, row)
}
