package pgcatalog

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/relational/sql"
)

// fixedMacros has the expression that some functions stand for.
var fixedMacros = map[string]string{
	"array_upper":            "array_length($1, $2)",
	"array_lower":            "CASE WHEN cardinality($1) > 0 THEN 1 END",
	"_pg_expandarray":        "{x: unnest($1), n: generate_subscripts($1, 1)}",
	"regproc":                "replace($1::text, 'pg_catalog.', '')",
	"pg_partition_ancestors": "$1::bigint",
	"pg_get_userbyid":        "current_user",
	"session_user":           "current_user",
	"current_role":           "current_user",
	"current_catalog":        "current_database()",
	"current_schema":         "current_schemas(false)[1]",
	"version":                "'PostgreSQL ' || current_setting('server_version')",
	"pg_encoding_to_char":    "'UTF8'",
	"pg_is_in_recovery":      "false",

	"pg_relation_is_publishable": "false",
	"pg_type_is_visible":         "true",
	"pg_function_is_visible":     "true",
	"pg_collation_is_visible":    "true",

	"pg_relation_size":       "NULL::bigint",
	"pg_table_size":          "NULL::bigint",
	"pg_total_relation_size": "NULL::bigint",
	"pg_database_size":       "NULL::bigint",
	"pg_size_pretty":         "$1::text || ' bytes'",
}

// absentTexts give NULL, since they describe things that dalang does not have.
var absentTexts = strings.Fields(`obj_description col_description shobj_description pg_get_expr pg_get_serial_sequence
	pg_get_function_result pg_get_function_arguments pg_get_function_identity_arguments pg_get_statisticsobjdef_columns
	pg_get_partkeydef pg_get_ruledef pg_get_triggerdef`)

var privilegeTest = regexp.MustCompile(`^has_(table|column|any_column|schema|database)_privilege$`)

var errOneArgument = errors.New("this function takes one argument")

// A call is that of a macro whose expression depends on the session, or on its arguments.
type call struct {
	*names
	binding sql.Binding
	args    []*expr.Expr
}

var computedMacros = map[string]func(call) (string, error){
	"current_user":     func(c call) (string, error) { return literal(c.User), nil },
	"current_database": func(c call) (string, error) { return literal(c.Database), nil },
	"pg_backend_pid":   func(c call) (string, error) { return fmt.Sprint(c.ProcessID), nil },
	"current_schemas":  call.currentSchemas,
	"current_setting":  call.currentSetting,
	"format_type":      call.formatType,
	"pg_typeof":        call.typeOfArgument,

	"regclass":     func(c call) (string, error) { return c.reference("table", c.tableChoices, true) },
	"regtype":      func(c call) (string, error) { return c.reference("type", typeChoices, true) },
	"regnamespace": func(c call) (string, error) { return c.reference("schema", c.schemaChoices, true) },
	"to_regclass":  func(c call) (string, error) { return c.reference("table", c.tableChoices, false) },
	"to_regtype":   func(c call) (string, error) { return c.reference("type", typeChoices, false) },

	"pg_table_is_visible":  call.tableIsVisible,
	"pg_get_viewdef":       call.viewDefinition,
	"pg_get_constraintdef": call.constraintDefinition,
	"pg_get_indexdef":      call.indexDefinition,
}

// HasMacro implements sql.Names.
func (*names) HasMacro(function string) bool {
	isFixed := fixedMacros[function] != "" || slices.Contains(absentTexts, function)
	return isFixed || computedMacros[function] != nil || privilegeTest.MatchString(function)
}

// Macro implements sql.Names.
func (n *names) Macro(b sql.Binding, function string, args []*expr.Expr) (string, error) {
	switch {
	case fixedMacros[function] != "":
		return fixedMacros[function], nil
	case computedMacros[function] != nil:
		return computedMacros[function](call{n, b, args})
	case privilegeTest.MatchString(function):
		isOnlyReading := n.Settings["transaction_read_only"] == "on"
		return fmt.Sprintf("$%d ~* 'select|usage|connect' OR NOT %t", max(len(args), 1), isOnlyReading), nil
	}
	return "NULL::text", nil
}

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

var plainName = regexp.MustCompile(`^[a-z_][a-z\d_]*$`)

func quoteName(name string) string {
	if plainName.MatchString(name) && !slices.Contains(sql.Keywords(), name) {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// A choice is an OID, and the expression of its text.
type choice struct {
	oid  int64
	text string
}

// byOID returns the expression that picks among some by the first argument.
func byOID(choices []choice) string {
	var text strings.Builder
	for _, c := range choices {
		fmt.Fprintf(&text, " WHEN %d THEN %s", c.oid, c.text)
	}
	return "CASE $1::bigint WHEN 0 THEN NULL::text" + text.String() + " END"
}

// constantText returns the first argument.
func (c call) constantText() (text string, isNull bool, _ error) {
	if len(c.args) == 0 || c.args[0].Any((*expr.Expr).IsColumn) {
		return "", false, errors.New("this function takes a constant")
	}
	e, err := expr.Evaluate(c.args[0])
	if err != nil {
		return "", false, err
	}
	text, _ = e.Value.(string)
	return text, e.Value == nil, nil
}

func (c call) currentSchemas() (string, error) {
	var schemas []string
	for _, schema := range c.expandedPath() {
		if schema == publicSchema || c.sourceOf(schema) != nil && !strings.HasSuffix(schema, EverySchema) {
			schemas = append(schemas, literal(schema))
		}
	}
	own := "ARRAY[" + strings.Join(schemas, ", ") + "]::text[]"
	return fmt.Sprintf("CASE WHEN $1 THEN array_prepend('pg_catalog', %s) ELSE %[1]s END", own), nil
}

func (c call) currentSetting() (string, error) {
	name, isNull, err := c.constantText()
	value, exists := c.Settings[strings.ToLower(name)]
	mayBeMissing := len(c.args) > 1 && c.args[1].IsTrue()
	switch {
	case err != nil:
		return "", err
	case exists:
		return literal(value) + "::text", nil
	case isNull || mayBeMissing:
		return "NULL::text", nil
	}
	return "", table.NoSuch("setting", name, nil)
}

func (call) formatType() (string, error) {
	const digits = "CASE WHEN $2 >= 4 THEN '(' || (($2 - 4) / 65536) || ',' || (($2 - 4) % 65536) || ')' ELSE '' END"
	var choices []choice
	for _, t := range scalarTypes {
		text := literal(t.spelling)
		if t.own.Kind == table.Numeric {
			text += " || " + digits
		}
		choices = append(choices, choice{int64(t.oid), text}, choice{int64(t.arrayOID), text + " || '[]'"})
	}
	return byOID(choices), nil
}

func (c call) typeOfArgument() (string, error) {
	if len(c.args) != 1 {
		return "", errOneArgument
	}
	return fmt.Sprintf("format_type(%d, -1)", OID(c.args[0].Type)), nil
}

// A referent is something with an OID. The first of its names is the one to show.
type referent struct {
	oid   int64
	names []string
}

// reference is a cast to a type such as regclass. Those values compare as numbers and show as names, which no type
// here does. So a name gives its number, to be compared, and a number gives its name, to be shown.
func (c call) reference(what string, list func() ([]referent, error), mustExist bool) (string, error) {
	if len(c.args) != 1 {
		return "", errOneArgument
	}
	all, err := list()
	if err != nil {
		return "", err
	}
	isName := c.args[0].Type.Kind != table.Int
	if isName && !c.args[0].Any((*expr.Expr).IsColumn) {
		return c.oidOfName(what, all, mustExist)
	}
	var choices []choice
	var reverse strings.Builder
	for _, r := range all {
		choices = append(choices, choice{r.oid, literal(r.names[0])})
		for _, name := range r.names {
			fmt.Fprintf(&reverse, " WHEN %s THEN %d", literal(name), r.oid)
		}
	}
	if isName {
		return "CASE $1 WHEN '' THEN NULL::bigint" + reverse.String() + " END", nil
	}
	return byOID(choices), nil
}

func (c call) oidOfName(what string, all []referent, mustExist bool) (string, error) {
	name, isNull, err := c.constantText()
	if err != nil || isNull {
		return "NULL::bigint", err
	}
	if oid, err := strconv.ParseUint(name, 10, 32); err == nil {
		return fmt.Sprint(oid), nil
	}
	bare := func(name string) string { return strings.ReplaceAll(name, `"`, "") }
	var names []string
	var oids []int64
	for _, r := range all {
		for _, own := range r.names {
			names, oids = append(names, bare(own)), append(oids, r.oid)
		}
	}
	if found := table.Match(strings.TrimPrefix(bare(name), systemSchema+"."), names); found != nil {
		return fmt.Sprint(oids[found[0]]), nil
	}
	if mustExist {
		return "", table.NoSuch(what, name, nil)
	}
	return "NULL::bigint", nil
}

func typeChoices() (all []referent, _ error) {
	for _, t := range scalarTypes {
		all = append(all,
			referent{int64(t.oid), []string{t.spelling, t.name}},
			referent{int64(t.arrayOID), []string{t.spelling + "[]", t.name + "[]", "_" + t.name}})
	}
	return all, nil
}

func (c call) schemaChoices() (all []referent, _ error) {
	schemas, err := c.schemas(c.binding)
	for _, schema := range schemas {
		all = append(all, referent{c.oid(schema, ""), []string{quoteName(schema)}})
	}
	return all, err
}

// describedClasses are the tables of the catalog by which pg_description tells kinds of things apart.
var describedClasses = strings.Fields("pg_class pg_constraint pg_namespace pg_proc pg_type pg_database pg_extension")

func (c call) tableChoices() (all []referent, _ error) {
	for _, name := range describedClasses {
		all = append(all, referent{c.oid(systemSchema, name), []string{name}})
	}
	relations, err := c.listed(c.binding)
	visible := c.visible(relations)
	for _, r := range relations {
		names := []string{r.quoted()}
		if visible[[2]string{r.schema, r.name}] {
			names = []string{quoteName(r.name), r.quoted()}
		}
		all = append(all, referent{c.oid(r.schema, r.name), names})
	}
	return all, err
}

func (r relation) quoted() string { return quoteName(r.schema) + "." + quoteName(r.name) }

func (c call) tableIsVisible() (string, error) {
	relations, err := c.listed(c.binding)
	visible := c.visible(relations)
	hidden := []string{"0"}
	for _, r := range relations {
		if !visible[[2]string{r.schema, r.name}] {
			hidden = append(hidden, fmt.Sprint(c.oid(r.schema, r.name)), fmt.Sprint(c.keyOID(r)))
		}
	}
	return "$1::bigint NOT IN (" + strings.Join(hidden, ", ") + ")", err
}

func (c call) viewDefinition() (string, error) {
	var choices []choice
	for name, text := range c.Views {
		pieces, err := sql.Split(text)
		if err != nil {
			return "", err
		}
		words := pieces[0].Words
		if as := slices.IndexFunc(words, func(w sql.Word) bool { return w.Key == "as" }); as >= 0 {
			text = strings.TrimSpace(text[words[as].Offset+len("as"):])
		}
		choices = append(choices, choice{c.oid(publicSchema, name), literal(text)})
	}
	return byOID(choices), nil
}

// ofKeys picks among texts of the primary keys, which are made of the names of their columns.
func (c call) ofKeys(text func(r relation, columns []string) string) (string, error) {
	relations, err := c.keyed(c.binding)
	var choices []choice
	for _, r := range relations {
		var columns []string
		for _, position := range r.key {
			columns = append(columns, quoteName(r.columns[position].Name))
		}
		choices = append(choices, choice{c.keyOID(r), text(r, columns)})
	}
	return byOID(choices), err
}

func (c call) constraintDefinition() (string, error) {
	return c.ofKeys(func(_ relation, columns []string) string {
		return literal("PRIMARY KEY (" + strings.Join(columns, ", ") + ")")
	})
}

// indexDefinition gives the whole, or the column that a second argument counts from 1.
func (c call) indexDefinition() (string, error) {
	return c.ofKeys(func(r relation, columns []string) string {
		const form = "CREATE UNIQUE INDEX %s ON %s USING btree (%s)"
		texts := []string{literal(fmt.Sprintf(form, quoteName(r.keyName()), r.quoted(), strings.Join(columns, ", ")))}
		if len(c.args) < 2 {
			return texts[0]
		}
		for _, column := range columns {
			texts = append(texts, literal(column))
		}
		return "(ARRAY[" + strings.Join(texts, ", ") + "])[$2 + 1]"
	})
}
