package pgcatalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/relational/sql"
)

// EverySchema, in a search path, stands for all of them, in the order in which the server was given their sources.
const EverySchema = "*"

// A Session is a connection, as it is when a statement starts.
type Session struct {
	User, Database string
	ProcessID      uint32
	// Settings has each by its name in lower case.
	Settings   map[string]string
	SearchPath []string
	Views      sql.Views
	// Warn tells the client of tables that are left out.
	Warn func(string)
}

// names serves one statement.
type names struct {
	*Catalog
	Session
	// wantsIndexes says that pg_class must have those too, for which every table of a database is opened.
	wantsIndexes bool
	// describesViews is set while that is done, since a view may itself read the catalog.
	describesViews bool
}

// Names returns those of a statement.
func (c *Catalog) Names(s Session, statement string) sql.Names {
	lower := strings.ToLower(statement)
	wantsIndexes := strings.Contains(lower, "pg_index") || strings.Contains(lower, "pg_constraint")
	return &names{Catalog: c, Session: s, wantsIndexes: wantsIndexes}
}

// Table implements sql.Names.
func (n *names) Table(b sql.Binding, name string) (sql.Found, error) {
	lower := strings.TrimPrefix(strings.ToLower(name), systemSchema+".")
	if view := systemViews()[lower]; view != "" {
		return sql.Found{Name: lower, View: view}, nil
	}
	if base, isBase := baseTables[lower]; isBase {
		return base.found(n, b)
	}
	r, err := n.find(b, name)
	switch {
	case err != nil:
		return sql.Found{}, err
	case r.url != "":
		return sql.Found{URL: r.url}, nil
	case r.schema == publicSchema:
		return sql.Found{Name: r.name, View: n.Views[r.name]}, nil
	}
	return sql.Found{Name: r.schema + "." + r.name}, nil
}

// find takes a name with or without its schema, and then perhaps the database's.
func (n *names) find(b sql.Binding, name string) (relation, error) {
	var known []string
	for _, wantsNew := range []bool{false, true} {
		found, others, err := n.search(b, name, wantsNew)
		switch {
		case err != nil:
			return relation{}, err
		case len(found) == 1:
			return found[0], nil
		case len(found) > 1:
			return relation{}, fmt.Errorf("%q could be the table %q or %q", name, found[0].name, found[1].name)
		}
		known = others
	}
	if strings.Contains(name, ".") && known == nil {
		first, _, _ := strings.Cut(name, ".")
		if n.sourceOf(first) == nil && !slices.Contains([]string{publicSchema, informationSchema}, first) {
			return relation{}, table.NoSuch("schema", first, n.sourceNames())
		}
	}
	return relation{}, table.NoSuch("table", name, known)
}

// search returns the first table that has exactly a name, since that is the one that the catalog shows as visible.
// Without one, it returns those of the first schema in which the name differs only in spelling, as in case.
func (n *names) search(b sql.Binding, name string, wantsNew bool) (found []relation, known []string, _ error) {
	for _, candidate := range n.candidates(name) {
		relations, err := n.listOf(b, candidate[0], wantsNew)
		if err != nil {
			return nil, nil, err
		}
		var own []string
		for _, r := range relations {
			if r.name == candidate[1] {
				return []relation{r}, nil, nil
			}
			own, known = append(own, r.name), append(known, r.schema+"."+r.name)
		}
		if found != nil {
			continue
		}
		for _, i := range table.Match(candidate[1], own) {
			found = append(found, relations[i])
		}
	}
	return found, known, nil
}

// candidates lists the schemas and the names that one may stand for. The schema "shop.*" is shop and all within it.
func (n *names) candidates(name string) (pairs [][2]string) {
	if rest, isOfDatabase := strings.CutPrefix(name, n.Database+"."); isOfDatabase && strings.Contains(rest, ".") {
		pairs = n.candidates(rest)
	}
	if first, rest, isQualified := strings.Cut(name, "."); isQualified {
		schema, own := cutLast(name)
		return append(pairs, [2]string{schema, own}, [2]string{first, rest}) // the name of a file may have dots
	}
	for _, schema := range n.expandedPath() {
		pairs = append(pairs, [2]string{schema, name})
	}
	return pairs
}

func (n *names) expandedPath() (path []string) {
	for _, schema := range n.SearchPath {
		if schema != EverySchema {
			path = append(path, schema)
			continue
		}
		path = append(path, publicSchema)
		for _, s := range n.sources {
			path = append(path, s.name, s.name+"."+EverySchema)
		}
	}
	return path
}

// isIn takes a schema of expandedPath.
func (r relation) isIn(schema string) bool {
	if prefix, isPattern := strings.CutSuffix(schema, EverySchema); isPattern {
		return strings.HasPrefix(r.schema, prefix)
	}
	return strings.EqualFold(r.schema, schema)
}

func (n *names) sourceNames() (all []string) {
	for _, s := range n.sources {
		all = append(all, s.name)
	}
	return all
}

func (n *names) sourceOf(schema string) *source {
	first, _, _ := strings.Cut(schema, ".")
	if found := table.Match(first, n.sourceNames()); found != nil {
		return n.sources[found[0]]
	}
	return nil
}

func (n *names) listOf(b sql.Binding, schema string, wantsNew bool) ([]relation, error) {
	s := n.sourceOf(schema)
	switch {
	case s == nil && strings.EqualFold(schema, publicSchema):
		return n.ownViews(), nil
	case s == nil:
		return nil, nil
	}
	all, err := s.list(b.Context, b.Job, wantsNew)
	return slices.DeleteFunc(slices.Clone(all), func(r relation) bool { return !r.isIn(schema) }), err
}

func (n *names) ownViews() (views []relation) {
	for _, name := range slices.Sorted(maps.Keys(n.Views)) {
		views = append(views, relation{schema: publicSchema, name: name})
	}
	return views
}

// listed returns all the tables, without their columns. A source that does not answer is left out, with a warning.
func (n *names) listed(b sql.Binding) ([]relation, error) {
	all := n.ownViews()
	for _, s := range n.sources {
		relations, err := s.list(b.Context, b.Job, false)
		if err != nil {
			n.Warn(fmt.Sprintf("the tables of %s are left out: %v", s.name, err))
			continue
		}
		all = append(all, relations...)
	}
	return all, b.Context.Err()
}

// described is listed with the columns and the keys, of the databases alone or of all.
func (n *names) described(b sql.Binding, onlyDatabases bool) (all []relation, _ error) {
	if !onlyDatabases {
		all = n.describedViews(b)
	}
	for _, s := range n.sources {
		listed, err := s.list(b.Context, b.Job, false)
		if err == nil && (len(listed) == 0 || onlyDatabases && !listed[0].mayHaveKey) {
			continue
		}
		var relations []relation
		if err == nil {
			relations, err = s.describe(b.Context, b.Job, false)
		}
		isSame := func(a, b relation) bool { return a.schema == b.schema && a.name == b.name }
		if err == nil && !slices.EqualFunc(listed, relations, isSame) {
			relations, err = s.describe(b.Context, b.Job, true)
		}
		if err != nil {
			n.Warn(fmt.Sprintf("the tables of %s are left out: %v", s.name, err))
			continue
		}
		all = append(all, relations...)
	}
	for _, r := range all {
		if r.err != nil {
			n.Warn(fmt.Sprintf("the columns of %s.%s are left out: %v", r.schema, r.name, r.err))
		}
	}
	return all, b.Context.Err()
}

func (n *names) describedViews(b sql.Binding) []relation {
	if n.describesViews {
		return nil
	}
	n.describesViews = true
	defer func() { n.describesViews = false }()
	views := n.ownViews()
	for i, view := range views {
		views[i].columns, views[i].err = b.ColumnsOfView(view.name)
	}
	return views
}

// visible returns those of some tables that their own name stands for, without a schema.
func (n *names) visible(relations []relation) map[[2]string]bool {
	visible, taken := map[[2]string]bool{}, map[string]bool{}
	for _, schema := range n.expandedPath() {
		for _, r := range relations {
			if r.isIn(schema) && !taken[r.name] {
				visible[[2]string{r.schema, r.name}], taken[r.name] = true, true
			}
		}
	}
	return visible
}
