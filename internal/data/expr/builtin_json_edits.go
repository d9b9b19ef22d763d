package expr

import (
	"errors"

	"github.com/dalang/dalang/internal/data/jsondoc"
	"github.com/dalang/dalang/internal/data/table"
)

// editing is a signature that changes a document. It gives jsonb.
func editing(
	edit func(doc jsondoc.Value, args []table.Vector, row int) (jsondoc.Value, error), params ...table.Kind,
) Signature {
	kernel := func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		return rowwise(a, args, func(row int) (string, error) {
			edited, err := edit(jsondoc.Parse(textAt(args, 0, row)), args, row)
			if err != nil {
				return "", err
			}
			return edited.String(), nil
		})
	}
	s := failing(kernelOnly(table.JSONB, kernel, params...))
	s.size = copiesArguments
	return s
}

// strictly keeps a text from being taken for JSON, by an operator that is mostly used on other types.
func strictly(s Signature) Signature {
	s.isStrict = true
	return s
}

func joiningJSON() Signature {
	return strictly(editing(func(doc jsondoc.Value, args []table.Vector, row int) (jsondoc.Value, error) {
		return jsondoc.Concatenate(doc, jsondoc.Parse(textAt(args, 1, row))), nil
	}, table.JSON, table.JSON))
}

// jsonDifferences are the signatures of - that take a key, a position or some keys from a document.
func jsonDifferences() []Signature {
	withoutKey := func(doc jsondoc.Value, args []table.Vector, row int) (jsondoc.Value, error) {
		return doc.Without(textAt(args, 1, row))
	}
	withoutKeys := func(doc jsondoc.Value, args []table.Vector, row int) (jsondoc.Value, error) {
		keys, _ := textsAt(args[1], row)
		return doc.Without(keys...)
	}
	withoutElement := func(doc jsondoc.Value, args []table.Vector, row int) (jsondoc.Value, error) {
		if doc.Kind != jsondoc.Array {
			return doc, errors.New("a position can only be taken from a JSON array")
		}
		return doc.Edited([]string{table.Format(args[1], integer, row)}, jsondoc.Delete, jsondoc.Value{})
	}
	return []Signature{
		strictly(editing(withoutKey, table.JSON, table.Text)),
		strictly(editing(withoutElement, table.JSON, table.Int)),
		strictly(withTexts(editing(withoutKeys, table.JSON, table.List))),
	}
}

// atPath is a signature that edits the end of a path. Its last argument, if it has a value, chooses between two edits.
func atPath(ifFalse, ifTrue jsondoc.Edit, params ...table.Kind) []Signature {
	edit := func(doc jsondoc.Value, args []table.Vector, row int) (jsondoc.Value, error) {
		path, hasNull := textsAt(args[1], row)
		switch {
		case doc.Kind < jsondoc.Array:
			return doc, jsondoc.ErrScalar
		case hasNull:
			return doc, errors.New("a step of the path is NULL")
		case len(args) == 2:
			return doc.Edited(path, ifFalse, jsondoc.Value{})
		case args[3].As[bool]()[row]:
			return doc.Edited(path, ifTrue, jsondoc.Parse(textAt(args, 2, row)))
		}
		return doc.Edited(path, ifFalse, jsondoc.Parse(textAt(args, 2, row)))
	}
	return []Signature{withTexts(editing(edit, params...))}
}

func jsonEdits() []Function {
	withValue := kinds(table.JSON, table.List, table.JSON, table.Bool)
	withoutNulls := func(doc jsondoc.Value, _ []table.Vector, _ int) (jsondoc.Value, error) {
		return doc.WithoutNulls(), nil
	}
	pretty := func(doc string) string { return jsondoc.Parse(doc).Pretty() }
	return []Function{
		{
			Name: "jsonb_set", Usage: "jsonb_set(j, '{key,0}', value [, create])", Bind: withDefaults(true),
			Doc: "The document with another value at a path. A last step that is missing is added, " +
				"unless create is false.",
			Signatures: atPath(jsondoc.Replace, jsondoc.Set, withValue...),
		},
		{
			Name: "jsonb_insert", Usage: "jsonb_insert(j, '{key,0}', value [, after])", Bind: withDefaults(false),
			Doc:        "The document with a new member, or a new element before or after another.",
			Signatures: atPath(jsondoc.InsertBefore, jsondoc.InsertAfter, withValue...),
		},
		{
			Name: "#-", Aliases: []string{"jsonb_delete_path"}, Visibility: Operator, Usage: "j #- '{key,0}'",
			Doc: "The document without the part at a path. `j - key` takes out a key, " +
				"a position or a list of keys.",
			Signatures: atPath(jsondoc.Delete, jsondoc.Delete, table.JSON, table.List),
		},
		{
			Name: "jsonb_strip_nulls", Usage: "jsonb_strip_nulls(j)",
			Doc:        "The document without the members, at any depth, whose value is null.",
			Signatures: []Signature{editing(withoutNulls, table.JSON)},
		},
		{
			Name: "jsonb_pretty", Usage: "jsonb_pretty(j)",
			Doc:        "The document as text, with each item on a line of its own.",
			Signatures: []Signature{kernelOnly(text, total(pretty), table.JSON)},
		},
	}
}
