package expr

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dalang/dalang/internal/data/table"
)

func encodingFunctions() []Function {
	inBase64 := func(name, doc, function string) Function {
		bind := standingFor(1, func(args []*Expr) (*Expr, error) {
			return Call(function, args[0], Constant("base64 unbroken"))
		})
		return Function{Name: name, Usage: name + "(x)", Doc: doc, Bind: bind}
	}
	encoding := failing(kernelOnly(text, binary(encode), table.Bytes, table.Text))
	encoding.size = sizeByRow(func(args []table.Vector, row int) int64 { return 4 * bytesAt(args, 0, row) })
	return []Function{
		{
			Name: "encode", Usage: "encode(bytes, format)",
			Doc: "The bytes as text, in the format `hex`, `escape` or `base64`, " +
				"which has lines of 76 characters.",
			Signatures: []Signature{encoding},
		},
		{
			Name: "decode", Usage: "decode(s, format)",
			Doc:        "The bytes that such a text stands for.",
			Signatures: []Signature{failing(kernelOnly(bytea, binary(decode), twoTexts...))},
		},
		inBase64("to_base64", "Bytes in Base64, on one line.", "encode"),
		inBase64("from_base64", "The bytes of such a text.", "decode"),
		{
			Name: "convert_to", Usage: "convert_to(s, 'UTF8')",
			Doc:        "The bytes of a text.",
			Signatures: []Signature{failing(kernelOnly(bytea, binary(asUTF8), twoTexts...))},
		},
		{
			Name: "convert_from", Usage: "convert_from(bytes, 'UTF8')",
			Doc:        "The text of some bytes, which must be valid.",
			Signatures: []Signature{failing(kernelOnly(text, binary(asUTF8), table.Bytes, table.Text))},
		},
		{
			Name: "get_byte", Usage: "get_byte(bytes, n)",
			Doc:        "The byte at a position, counted from 0.",
			Signatures: []Signature{failing(kernelOnly(integer, binary(byteAt), table.Bytes, table.Int))},
		},
	}
}

func unknownEncoding(format string) error {
	return table.NoSuch("format", format, []string{"base64", "escape", "hex"})
}

func encode(bytes, format string) (string, error) {
	const lineLength = 76
	switch strings.ToLower(format) {
	case "hex":
		return hex.EncodeToString([]byte(bytes)), nil
	case "base64 unbroken":
		return base64.StdEncoding.EncodeToString([]byte(bytes)), nil
	case "base64":
		var lines []byte
		for line := range slices.Chunk([]byte(bytes), lineLength/4*3) {
			lines = base64.StdEncoding.AppendEncode(lines, line)
			if len(line) == lineLength/4*3 {
				lines = append(lines, '\n')
			}
		}
		return string(lines), nil
	case "escape":
		return escapeBytes(bytes), nil
	}
	return "", unknownEncoding(format)
}

func escapeBytes(bytes string) string {
	var escaped []byte
	for _, b := range []byte(bytes) {
		switch {
		case b == 0 || b >= utf8.RuneSelf:
			escaped = fmt.Appendf(escaped, `\%03o`, b)
		case b == '\\':
			escaped = append(escaped, b, b)
		default:
			escaped = append(escaped, b)
		}
	}
	return string(escaped)
}

func decode(s, format string) (_ string, err error) {
	var bytes []byte
	switch name, _, _ := strings.Cut(strings.ToLower(format), " unbroken"); name {
	case "hex":
		bytes, err = hex.DecodeString(strings.Join(strings.Fields(s), ""))
	case "base64":
		bytes, err = base64.StdEncoding.DecodeString(strings.Join(strings.Fields(s), ""))
	case "escape":
		unescaped, isValid := table.UnescapeBytes(s)
		if !isValid {
			return "", fmt.Errorf("%s has a backslash that starts no escape", table.Quote(s))
		}
		return unescaped, nil
	default:
		return "", unknownEncoding(format)
	}
	if err != nil {
		return "", fmt.Errorf("%s cannot be decoded: %w", table.Quote(s), err)
	}
	return string(bytes), nil
}

func asUTF8(s, encoding string) (string, error) {
	switch {
	case table.Bare(encoding) != "utf8":
		return "", fmt.Errorf("the encoding %s is not supported, only UTF8", table.Quote(encoding))
	case !utf8.ValidString(s):
		return "", fmt.Errorf("%s is not valid UTF-8", table.Quote(s))
	}
	return s, nil
}

func byteAt(bytes string, position int64) (int64, error) {
	if position < 0 || position >= int64(len(bytes)) {
		return 0, fmt.Errorf("there is no byte %d among %d", position, len(bytes))
	}
	return int64(bytes[position]), nil
}
