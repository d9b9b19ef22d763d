package sql

import (
	"slices"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
)

// A query is a SELECT, a VALUES, a set operation, or another query in parentheses.
type query struct {
	place
	with      []namedQuery
	recursive bool

	selection *selection
	rows      [][]*term
	// operation is "union", "intersect" or "except", or with a single operand empty.
	operation string
	all       bool
	byName    bool
	operands  []*query

	order         []ordering
	limit, offset *term
	withTies      bool
}

type namedQuery struct {
	alias
	query *query
}

// An alias renames a table, and perhaps its first columns.
type alias struct {
	place
	name    string
	columns []string
}

type selection struct {
	distinct   bool
	distinctOn []*term
	items      []item
	from       *source
	where      *term
	// groups has the sets of keys that GROUP BY comes to. Most often that is one. groupsByAll is GROUP BY ALL.
	groups      [][]*term
	groupsByAll bool
	having      *term
	windows     []namedWindow
	qualify     *term
}

// An item is one entry of a select list.
type item struct {
	*term
	alias   string
	written string
	// These are the EXCLUDE and the REPLACE of a star.
	excluded []*term
	replaced []item
}

type namedWindow struct {
	name token
	*window
}

// A window is what follows OVER.
type window struct {
	place
	// base, if it has a text, names the window that this one goes on from.
	// isReference says that this is just that name.
	base        token
	isReference bool
	partition   []*term
	order       []ordering
	frame       *frame
}

// terms lists those that may use the columns of the query.
func (w *window) terms() []*term {
	terms := slices.Clone(w.partition)
	for _, key := range w.order {
		terms = append(terms, key.term)
	}
	return terms
}

type frame struct {
	place
	// unit is "rows", "range" or "groups".
	unit       string
	start, end frameBound
	exclusion  columnar.Exclusion
}

type frameBound struct {
	// side is -1 for PRECEDING, 0 for CURRENT ROW and 1 for FOLLOWING. Unless it is 0, a nil offset is UNBOUNDED.
	side   int64
	offset *term
}

type ordering struct {
	*term
	direction table.Direction
}

// A source is an entry of FROM: a name, a file, a subquery, a function, a join or a reshaped source.
type source struct {
	place
	alias alias

	name string
	// function names the connector of url, if its ending is not to decide.
	function string
	url      *term
	options  map[string]*term
	query    *query
	lateral  bool
	// summarizes says that the source is the SUMMARIZE of query.
	summarizes bool
	// native is the text of a query for the database that name has.
	native *term
	// calls are table functions, whose rows go side by side.
	calls      []*term
	ordinality bool
	sample     *sample
	stream     *streamCall
	// pivot and unpivot reshape left.
	pivot   *pivot
	unpivot *unpivot

	// join is "inner", "left", "right" or "full".
	join        string
	left, right *source
	on          *term
	using       []token
	natural     bool
	asOf        bool
	// bareNames is the parser's, and so has those of the whole query.
	bareNames map[string]bool
}

// A sample is a TABLESAMPLE. Its seed may be nil.
type sample struct{ percent, seed *term }

// A pivot has a column for each aggregate, and each way to take one value of each axis.
type pivot struct {
	aggregates []item
	axes       []pivotAxis
	// keys, if not nil, are those of its GROUP BY.
	keys []*term
}

type pivotAxis struct {
	*term
	values []item
}

// An unpivot has a row for each entry, with the entry's label and the values of its columns.
type unpivot struct {
	label      string
	values     []token
	entries    []unpivotEntry
	keepsNulls bool
}

type unpivotEntry struct {
	label   string
	columns []*term
}

type termKind int

const (
	nameTerm termKind = iota // text, perhaps of the table qualifier
	starTerm
	numberTerm
	stringTerm
	parameterTerm
	wordTerm // true, false or null
	// intervalTerm counts a unit, which is its text, as in INTERVAL '3' DAY.
	intervalTerm
	castTerm // whose text is "try" for TRY_CAST, or names a macro such as regclass
	listTerm
	structTerm // with a name for each argument
	fieldTerm  // text, of its argument
	lambdaTerm // its argument, in which text names an element of a list
	// callTerm is a function, and operatorTerm is what has syntax of its own. text names either.
	callTerm
	operatorTerm
	subqueryTerm
	existsTerm
	// anyTerm compares its argument, by the operator in text, with each row of a query or else each further argument.
	anyTerm
	// anyElementTerm compares it with each element of a list.
	anyElementTerm
	rowTerm
)

// A term is an expression as it was written.
type term struct {
	place
	kind            termKind
	text, qualifier string
	args            []*term
	query           *query
	depth           int

	// The type of a cast, and the most characters of a varchar.
	typ    table.Type
	length int64
	// places, if set, is how many of a second a cast to a timestamp keeps.
	places *int64

	// isTable says that a name was written as t.*, and so is not that of a column.
	isTable bool

	distinct bool
	order    []ordering
	filter   *term
	// within says that the order is that of WITHIN GROUP.
	within bool
	// names, if set, has one for each argument, which is empty if that goes by its position.
	names []string

	over *window
	// nulls is "ignore", "respect" or empty.
	nulls string
}

// parts lists the terms within one, but for those of its subquery or of a window that it names. Some may be nil.
func (t *term) parts() []*term {
	parts := append(slices.Clone(t.args), t.filter)
	for _, key := range t.order {
		parts = append(parts, key.term)
	}
	if t.over != nil {
		parts = append(parts, t.over.terms()...)
	}
	return parts
}
