package pgcatalog

import (
	_ "embed" // for views.sql
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/dalang/dalang/internal/relational/sql"
)

//go:embed views.sql
var viewsText string

// systemViews has each by its name, which has a schema only if that is information_schema.
var systemViews = sync.OnceValue(func() (views sql.Views) {
	statements, err := sql.Split(viewsText)
	if err != nil {
		panic(err)
	}
	views = sql.Views{}
	for _, s := range statements {
		name := s.Words[2] // after CREATE VIEW
		views[name.Text] = s.Text[name.Offset:]
	}
	return views
})

// A baseTable is one that is made in Go.
type baseTable struct {
	// columns is as for sql.ParseColumns, but that a name alone is a bigint.
	columns string
	// rows is nil for a table of things that dalang does not have.
	rows func(*names, sql.Binding) ([][]any, error)
}

func (t baseTable) found(n *names, b sql.Binding) (found sql.Found, err error) {
	columns := strings.Split(t.columns, ",")
	for i, c := range columns {
		if len(strings.Fields(c)) == 1 {
			columns[i] += " bigint"
		}
	}
	found.Columns, err = sql.ParseColumns(strings.Join(columns, ","))
	if err == nil && t.rows != nil {
		found.Rows, err = t.rows(n, b)
	}
	return found, err
}

var baseTables = map[string]baseTable{
	"dalang_schemas": {"oid, name text", (*names).schemaRows},
	"dalang_tables":  {"oid, schema_oid, schema_name text, name text, kind text, may_have_key bool", (*names).tableRows},
	"dalang_columns": {
		`table_oid, schema_name text, table_name text, place, name text, type_oid, size, modifier, required bool`,
		(*names).columnRows,
	},
	"dalang_keys": {
		"oid, table_oid, schema_oid, schema_name text, table_name text, name text, places bigint[]", (*names).keyRows,
	},
	"dalang_types":    {"oid, name text, category text, size, element, array_oid", (*names).typeRows},
	"dalang_settings": {"name text, setting text", (*names).settingRows},
	"pg_get_keywords": {"word text, catcode text", (*names).keywordRows},

	"pg_attrdef":           {columns: "oid, adrelid, adnum, adbin text"},
	"pg_auth_members":      {columns: "oid, roleid, member, grantor, admin_option bool"},
	"pg_collation":         {columns: "oid, collname text, collnamespace, collowner, collprovider text, collencoding"},
	"pg_depend":            {columns: "classid, objid, objsubid, refclassid, refobjid, refobjsubid, deptype text"},
	"pg_description":       {columns: "objoid, classoid, objsubid, description text"},
	"pg_enum":              {columns: "oid, enumtypid, enumsortorder real, enumlabel text"},
	"pg_extension":         {columns: "oid, extname text, extowner, extnamespace, extversion text"},
	"pg_inherits":          {columns: "inhrelid, inhparent, inhseqno, inhdetachpending bool"},
	"pg_language":          {columns: "oid, lanname text"},
	"pg_matviews":          {columns: "schemaname text, matviewname text, matviewowner text, definition text"},
	"pg_opclass":           {columns: "oid, opcmethod, opcname text, opcnamespace, opcintype, opcdefault bool"},
	"pg_partitioned_table": {columns: "partrelid, partstrat text, partnatts, partattrs bigint[]"},
	"pg_policy": {columns: `oid, polname text, polrelid, polcmd text, polpermissive bool, polroles bigint[],
		polqual text, polwithcheck text`},
	"pg_proc": {columns: `oid, proname text, pronamespace, proowner, prolang, prokind text, proretset bool, prorettype,
		pronargs, proargtypes bigint[], proallargtypes bigint[], proargmodes text[], proargnames text[], prosrc text,
		provolatile text, proacl text[]`},
	"pg_publication":           {columns: "oid, pubname text, puballtables bool"},
	"pg_publication_namespace": {columns: "oid, pnpubid, pnnspid"},
	"pg_publication_rel":       {columns: "oid, prpubid, prrelid, prqual text, prattrs bigint[]"},
	"pg_range":                 {columns: "rngtypid, rngsubtype, rngmultitypid"},
	"pg_rewrite":               {columns: "oid, rulename text, ev_class, ev_type text, ev_enabled text"},
	"pg_sequence": {columns: `seqrelid, seqtypid, seqstart, seqincrement, seqmax, seqmin, seqcache,
		seqcycle bool`},
	"pg_shdescription": {columns: "objoid, classoid, description text"},
	"pg_statistic_ext": {columns: "oid, stxrelid, stxname text, stxnamespace, stxstattarget, stxkind text[]"},
	"pg_tablespace":    {columns: "oid, spcname text, spcowner, spcacl text[], spcoptions text[]"},
	"pg_trigger": {columns: `oid, tgrelid, tgparentid, tgname text, tgfoid, tgtype, tgenabled text, tgisinternal bool,
		tgconstraint`},

	"information_schema.referential_constraints": {columns: `constraint_catalog text, constraint_schema text,
		constraint_name text, unique_constraint_catalog text, unique_constraint_schema text, unique_constraint_name text,
		match_option text, update_rule text, delete_rule text`},
	"information_schema.routines": {columns: `specific_name text, routine_catalog text, routine_schema text,
		routine_name text, routine_type text, data_type text`},
}

func (n *names) schemas(b sql.Binding) ([]string, error) {
	schemas := append([]string{systemSchema, informationSchema, publicSchema}, n.sourceNames()...)
	relations, err := n.listed(b)
	for _, r := range relations {
		schemas = append(schemas, r.schema)
	}
	slices.Sort(schemas)
	return slices.Compact(schemas), err
}

func (n *names) schemaRows(b sql.Binding) (rows [][]any, _ error) {
	schemas, err := n.schemas(b)
	for _, schema := range schemas {
		rows = append(rows, []any{n.oid(schema, ""), schema})
	}
	return rows, err
}

func (n *names) tableRows(b sql.Binding) (rows [][]any, _ error) {
	relations, err := n.listed(b)
	for _, r := range relations {
		kind := "r"
		if r.schema == publicSchema {
			kind = "v"
		}
		rows = append(rows, []any{n.oid(r.schema, r.name), n.oid(r.schema, ""), r.schema, r.name, kind, r.mayHaveKey})
	}
	if err != nil || !n.wantsIndexes {
		return rows, err
	}
	relations, err = n.keyed(b)
	for _, r := range relations {
		rows = append(rows, []any{n.keyOID(r), n.oid(r.schema, ""), r.schema, r.keyName(), "i", false})
	}
	return rows, err
}

func (n *names) columnRows(b sql.Binding) (rows [][]any, _ error) {
	relations, err := n.described(b, false)
	for _, r := range relations {
		oid := n.oid(r.schema, r.name)
		for i, c := range r.columns {
			rows = append(rows, []any{
				oid, r.schema, r.name, int64(i + 1), c.Name,
				int64(OID(c.Type)), int64(Size(c.Type)), int64(Modifier(c.Type)), c.Required || slices.Contains(r.key, i),
			})
		}
	}
	return rows, err
}

// keyed returns the tables that have a primary key.
func (n *names) keyed(b sql.Binding) ([]relation, error) {
	relations, err := n.described(b, true)
	return slices.DeleteFunc(relations, func(r relation) bool { return len(r.key) == 0 }), err
}

// keyOID is that of a key's constraint, and also of its index.
func (n *names) keyOID(r relation) int64 { return n.oid(r.schema, r.name) + 1 }

func (r relation) keyName() string { return r.name + "_pkey" }

func (n *names) keyRows(b sql.Binding) (rows [][]any, _ error) {
	relations, err := n.keyed(b)
	for _, r := range relations {
		var places []any
		for _, position := range r.key {
			places = append(places, int64(position+1))
		}
		rows = append(rows, []any{
			n.keyOID(r), n.oid(r.schema, r.name), n.oid(r.schema, ""), r.schema, r.name, r.keyName(), places,
		})
	}
	return rows, err
}

func (*names) typeRows(sql.Binding) (rows [][]any, _ error) {
	const none, varying = int64(0), int64(-1)
	for _, t := range scalarTypes {
		rows = append(rows,
			[]any{int64(t.oid), t.name, t.category, int64(t.size), none, int64(t.arrayOID)},
			[]any{int64(t.arrayOID), "_" + t.name, "A", varying, int64(t.oid), none})
	}
	return rows, nil
}

func (n *names) settingRows(sql.Binding) (rows [][]any, _ error) {
	for _, name := range slices.Sorted(maps.Keys(n.Settings)) {
		rows = append(rows, []any{name, n.Settings[name]})
	}
	return rows, nil
}

func (*names) keywordRows(sql.Binding) (rows [][]any, _ error) {
	for _, word := range sql.Keywords() {
		rows = append(rows, []any{word, "R"})
	}
	return rows, nil
}
