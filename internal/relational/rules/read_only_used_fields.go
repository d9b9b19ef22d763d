package rules

import (
	"cmp"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/relational/rel"
)

// ReadOnlyUsedFields has a source give a field of a struct as a column of its own. If nothing is left that uses the
// whole struct, pruning then drops it, and its other fields are never read. A condition on the field can skip rows.
//
//	Filter s.a > 1          Filter "s.a" > 1
//	  Scan s          =>      Scan s, "s.a"
//
// A list of structs is taken apart likewise, into a list for each field that is used.
//
//	Compute item.price              Compute price
//	  Unnest item of items    =>      Unnest item of items, price of "items.price"
//	    Scan items                      Scan items, "items.price"
//
// And a column that is cast to a struct of fewer fields, as it is for a Go struct, is read with only those.
var readOnlyUsedFields = newRule("ReadOnlyUsedFields", func(r *Rewriter, n rel.Node) rel.Node {
	if !slices.ContainsFunc(n.Exprs(), func(e *expr.Expr) bool { return e.Any(usesFewFields) }) {
		return nil
	}
	s := fieldSplitter{r, n}
	rewritten := rel.MapExprs(n, s.rewrite)
	if s.node == n {
		return nil
	}
	return rewritten.WithInputs(s.node.Inputs()...)
})

func usesFewFields(e *expr.Expr) bool {
	return e.Op == expr.OpField || countsStructs(e) || dropsFields(e)
}

func isCast(e *expr.Expr) bool { return e.Op == expr.OpCast || e.Op == expr.OpConvert }

func dropsFields(e *expr.Expr) bool {
	return isCast(e) && e.Type.Kind.IsNested() && !e.Args[0].Type.NarrowedFor(e.Type).Equal(e.Args[0].Type)
}

// countsStructs holds for the length of a list of structs, which any one field shows.
func countsStructs(e *expr.Expr) bool {
	isLength := e.Op == "cardinality" || e.Op == "length"
	return isLength && e.Args[0].Type.Kind == table.List && e.Args[0].Type.Element().Kind == table.Struct
}

// A fieldSplitter rewrites expressions over the inputs of a node, and adds to those the columns that it needs.
type fieldSplitter struct {
	*Rewriter
	node rel.Node
}

func (s *fieldSplitter) rewrite(e *expr.Expr) *expr.Expr {
	return e.Replace(func(part *expr.Expr) *expr.Expr {
		if !usesFewFields(part) {
			return nil
		}
		args := slices.Clone(part.Args)
		args[0] = s.rewriteOperand(args[0])
		if part.Op == expr.OpField {
			return cmp.Or(s.field(args[0], args[1].Value.(string)), part.With(args...))
		}
		if isCast(part) {
			return part.With(cmp.Or(s.narrowed(args[0], part.Type), args[0]))
		}
		shortest := slices.MinFunc(args[0].Type.Element().Fields, func(a, b table.Column) int {
			return cmp.Compare(table.Schema{a}.RowBytes(), table.Schema{b}.RowBytes())
		})
		if !shortest.Type.Kind.IsNested() {
			args[0] = cmp.Or(s.field(args[0], shortest.Name), args[0])
		}
		return part.With(args...)
	})
}

// rewriteOperand is for a value of which only a part is wanted, so that narrowing it as a whole would be in vain.
func (s *fieldSplitter) rewriteOperand(e *expr.Expr) *expr.Expr {
	if isCast(e) {
		return e.With(s.rewriteOperand(e.Args[0]))
	}
	return s.rewrite(e)
}

// field returns that of a struct, or for a list of structs the list of that field. It is nil if no source gives it.
func (s *fieldSplitter) field(e *expr.Expr, name string) *expr.Expr {
	switch {
	case e.IsColumn():
		return s.partOf(e, format.FieldPart(table.Column{Name: e.Name, Type: e.Type}, name))
	case isCast(e) && e.Type.Kind == table.Struct && e.Args[0].Type.Kind == table.Struct:
		return s.fieldOfCast(e, name)
	case e.Op == "subscript" && e.Type.Kind == table.Struct && e.Args[0].Type.Kind == table.List && !e.IsVolatile():
		if list := s.field(e.Args[0], name); list != nil {
			return expr.Must(expr.Call(e.Op, list, e.Args[1]))
		}
	}
	return nil
}

// fieldOfCast casts only that field.
func (s *fieldSplitter) fieldOfCast(cast *expr.Expr, name string) *expr.Expr {
	from, to := cast.Args[0].Type.Fields, cast.Type.FieldType(name)
	found := table.MatchField(name, from.Names())
	if len(found) != 1 || !table.Convertible(from[found[0]].Type, to) {
		return nil
	}
	field := s.field(cast.Args[0], from[found[0]].Name)
	switch {
	case field == nil:
		return nil
	case cast.Op == expr.OpConvert:
		return expr.Must(expr.Convert(field, to, cast.Name))
	}
	return expr.Must(expr.Cast(field, to))
}

// narrowed returns a column with only the fields that a cast to a type keeps, or nil.
func (s *fieldSplitter) narrowed(e *expr.Expr, to table.Type) *expr.Expr {
	if !e.IsColumn() {
		return nil
	}
	return s.partOf(e, format.Part{Column: table.Column{Name: e.Name, Type: e.Type.NarrowedFor(to)}})
}

// partOf returns a column for a part of one that an input gives, or nil.
func (s *fieldSplitter) partOf(column *expr.Expr, part format.Part) *expr.Expr {
	inputs := slices.Clone(s.node.Inputs())
	for i, input := range inputs {
		if !rel.SetOf(input.Columns()).Has(column) {
			continue
		}
		widened, field := s.withPart(input, column, part)
		if field != nil {
			inputs[i] = widened
			s.node = s.node.WithInputs(inputs...)
		}
		return field
	}
	return nil
}

// withPart returns a node that also gives a part of one of its columns, and the column of that, which may be nil.
func (r *Rewriter) withPart(n rel.Node, column *expr.Expr, part format.Part) (rel.Node, *expr.Expr) {
	s := fieldSplitter{r, n}
	defined := slices.IndexFunc(n.Defined(), func(c *expr.Expr) bool { return c.ID == column.ID })
	if defined < 0 {
		field := s.partOf(column, part)
		if field == nil || !rel.SetOf(s.node.Columns()).Has(field) {
			return nil, nil
		}
		return s.node, field
	}
	if scan, isScan := n.(*rel.Scan); isScan {
		return r.ScanPart(scan, column, part)
	}
	if !part.IsField {
		return nil, nil
	}
	if compute, isCompute := n.(*rel.Compute); isCompute {
		return s.defineField(compute.Definitions[defined], part.Field)
	}
	if unnest, isUnnest := n.(*rel.Unnest); isUnnest && column.Type.Kind == table.Struct {
		return s.unnestField(unnest.Sets[defined][0], defined, part.Field)
	}
	return nil, nil
}

// defineField is withPart for a column of a Compute.
func (s *fieldSplitter) defineField(d rel.Definition, name string) (rel.Node, *expr.Expr) {
	field := s.field(s.rewriteOperand(d.Value), name)
	if field == nil || field.IsColumn() {
		return s.node, field
	}
	compute := new(*s.node.(*rel.Compute))
	added := rel.Definition{Column: s.NewColumn(d.Column.Name+"."+name, field.Type), Value: field}
	compute.Definitions = append(slices.Clip(compute.Definitions), added)
	return compute, added.Column
}

// unnestField is withPart for the elements of the list at a position among the sets of an Unnest.
func (s *fieldSplitter) unnestField(list *expr.Expr, position int, name string) (rel.Node, *expr.Expr) {
	fields := s.field(s.rewrite(list), name)
	if fields == nil {
		return nil, nil
	}
	unnest := s.node.(*rel.Unnest)
	for i, set := range unnest.Sets {
		if set[0].Equal(fields) {
			return unnest, unnest.Own[i]
		}
	}
	column := s.NewColumn(unnest.Own[position].Name+"."+name, fields.Type.Element())
	return unnest.WithTwin(position, fields, column), column
}
