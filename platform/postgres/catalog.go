package postgres

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/database"
	"github.com/dalang/dalang/internal/engine/sqlgen"
)

func oidOf(t *database.Table) string { return "CAST(" + dialect.Quote(t.Quoted) + " AS regclass)" }

// An attribute is a column, with the type that lies below any domains.
type attribute struct {
	Name, Declared string
	// Builtin is empty for a type that is not PostgreSQL's own.
	Builtin, Base string
	Modifier      int
	// Collation is empty for the database's own and for C.
	Collation string
	Indexed   bool
	// Labels is a JSON array of those of an enum, or of an array's. It is empty for any other type.
	Labels     string
	Dimensions int
}

const attributes = `WITH RECURSIVE a AS (
	SELECT attnum, attname, attcollation, attndims, atttypid AS type, atttypmod AS modifier
		FROM %[2]s WHERE attrelid = %[1]s AND attnum > 0 AND NOT attisdropped
	UNION ALL SELECT attnum, attname, attcollation, attndims, typbasetype, greatest(modifier, typtypmod)
		FROM a JOIN pg_type t ON t.oid = type AND typtype = 'd')
SELECT attname::text, format_type(type, modifier),
	CASE WHEN typnamespace = 'pg_catalog'::regnamespace THEN typname::text ELSE '' END,
		format('%%s.%%I', typnamespace::regnamespace, typname), modifier,
	coalesce((SELECT format('%%s.%%I', collnamespace::regnamespace, collname)
		FROM pg_collation c WHERE c.oid = attcollation AND collname NOT IN ('default', 'C')), ''),
		EXISTS (SELECT FROM pg_index WHERE indrelid = %[1]s AND indkey[0] = attnum AND indisvalid AND indpred IS NULL),
		coalesce((SELECT json_agg(enumlabel ORDER BY enumsortorder)::text FROM pg_enum
			WHERE enumtypid IN (t.oid, t.typelem)), ''), attndims
	FROM a JOIN pg_type t ON t.oid = type AND typtype <> 'd' ORDER BY attnum`

// Deleting from a table also deletes from its partitions, and a key may refer to any table above or below it.
const obstacles = `WITH RECURSIVE below AS (SELECT %[1]s::oid AS id
	UNION SELECT inhrelid FROM pg_inherits JOIN below ON inhparent = id)
SELECT coalesce((SELECT min(CASE relkind WHEN 'f' THEN 'a foreign table' ELSE 'a view' END)
		FROM pg_class JOIN below ON oid = id WHERE relkind NOT IN ('r', 'p')), ''),
	coalesce((SELECT min(conrelid::regclass::text)
		FROM pg_constraint JOIN below ON confrelid = id WHERE contype = 'f'), ''),
		EXISTS (SELECT FROM pg_class JOIN below ON oid = id WHERE relhasrules)
			OR EXISTS (SELECT FROM pg_trigger JOIN below ON tgrelid = id WHERE NOT tgisinternal),
		EXISTS (SELECT FROM pg_inherits WHERE %[1]s IN (inhrelid, inhparent)),
		has_table_privilege(%[1]s, 'SELECT')
			AND NOT EXISTS (SELECT FROM pg_class WHERE oid = %[1]s AND relkind IN ('m', 'f'))`

// describeColumns takes those of a relation from pg_attribute, or from rows like those.
func describeColumns(ctx context.Context, c database.Conn, t *database.Table, relation, catalog string) error {
	all, err := database.Select[attribute](ctx, c, fmt.Sprintf(attributes, relation, catalog))
	if err != nil {
		return err
	}
	places := placesInC
	if slices.ContainsFunc(all, func(a attribute) bool { return a.Builtin == "money" || a.Builtin == "_money" }) {
		places, err = moneyPlaces(ctx, c)
	}
	if err != nil {
		return err
	}
	for _, a := range all {
		t.Columns = append(t.Columns, a.column(places))
	}
	return nil
}

func describe(ctx context.Context, c database.Conn, t *database.Table) error {
	if err := describeColumns(ctx, c, t, oidOf(t), "pg_attribute"); err != nil {
		return err
	}
	found, err := database.SelectOne[struct {
		Unwritable, ReferredBy          string
		MayKeepRows, Inherits, Lockable bool
	}](ctx, c, fmt.Sprintf(obstacles, oidOf(t)))
	if err != nil {
		return err
	}
	t.Unwritable, t.ReferredBy, t.MayKeepRows = found.Unwritable, found.ReferredBy, found.MayKeepRows
	t.Inherits, t.Lockable = found.Inherits, found.Lockable
	return nil
}

var types = map[string]table.Type{
	"bool": table.Of(table.Bool),
	"int2": {Kind: table.Int, Bits: 16}, "int4": {Kind: table.Int, Bits: 32}, "int8": table.Of(table.Int),
	"float4": {Kind: table.Float, Bits: 32}, "float8": table.Of(table.Float), "bytea": table.Of(table.Bytes),
	"date": table.Of(table.Date), "timestamp": table.Of(table.Timestamp), "timestamptz": table.Of(table.Instant),
}

func (a attribute) column(moneyPlaces int) database.Column {
	c := database.Column{
		Column:   table.Column{Name: a.Name, Type: table.Of(table.Text)},
		Declared: a.Declared,
		Indexed:  a.Indexed,
	}
	if t, plain := types[a.Builtin]; plain {
		c.Type = t
	} else {
		c.Read = a.asText
	}
	c.Stored = c.Type
	switch a.Builtin {
	case "numeric":
		c.Type, c.Stored, c.Read = table.AnyNumeric, table.Type{}, nil
		if a.Modifier >= header {
			precision, scale := a.digits()
			c.Type = database.DecimalType(precision, scale)
			if c.Type.Trimmed || scale < 0 {
				c.Fits = a.fits()
			} else {
				c.Stored = c.Type
			}
		}
	case "money":
		asMoney(&c, moneyPlaces)
	default:
		c.Fits = a.fits()
		if c.Type.Kind == table.Text {
			c.Type = a.spelledType()
		}
	}
	c.IsJSON = a.Builtin == "json" || a.Builtin == "jsonb"
	if declared, isArray := strings.CutSuffix(a.Declared, "[]"); isArray {
		a.Declared, a.Builtin = declared, strings.TrimPrefix(a.Builtin, "_")
		c.Element = new(a.column(moneyPlaces))
		c.Type = a.listType(c.Element.Type, c.Type)
	}
	return c
}

const header = 4 // a modifier counts the header of a value

// digits gives those of a numeric. The scale has 11 bits, and a sign.
func (a attribute) digits() (precision, scale int) {
	return (a.Modifier - header) >> 16, ((a.Modifier-header)&0x7ff ^ 0x400) - 0x400
}

var (
	clock = regexp.MustCompile(`(?i)^\s*[\d:.]+\s*([ap]m)?\s*$`)
	// tooFine is by the last field of an interval's declaration.
	tooFine = map[string]*regexp.Regexp{
		"year":   regexp.MustCompile(`(?i)\d\s*[mwdhs.-]|:`),
		"month":  regexp.MustCompile(`(?i)\d\s*([wdhs.]|m($|[^o]))|:`),
		"day":    regexp.MustCompile(`(?i)\d\s*([hs.]|m($|[^o]))|:`),
		"hour":   regexp.MustCompile(`(?i)\d\s*([s.]|m($|[^o]))|:0*[1-9]`),
		"minute": regexp.MustCompile(`(?i)\d\s*([s.]|m(s|illis|icro))|:\d+:0*[1-9]`),
	}
)

// fits is Column.Fits.
func (a attribute) fits() func(string) bool {
	const microDigits = 6
	fraction := database.AtMostFraction(min(a.Modifier&0xffff, microDigits))
	if element, isArray := strings.CutPrefix(a.Builtin, "_"); isArray && a.Modifier >= 0 {
		a.Builtin = element
		return database.EachFits(a.fits(), `{},"`)
	}
	switch a.Builtin {
	case "numeric":
		_, scale := a.digits()
		return database.AtMostPlaces(scale)
	case "varchar", "bpchar":
		if a.Modifier >= header {
			return database.AtMostCharacters(a.Modifier-header, a.Builtin == "bpchar")
		}
	case "name", "char":
		return func(text string) bool { return len(text) <= map[string]int{"name": 63, "char": 1}[a.Builtin] }
	case "timestamp", "timestamptz":
		if a.Modifier&0xffff < microDigits {
			return fraction
		}
	case "time":
		return func(text string) bool { return clock.MatchString(text) && fraction(text) }
	case "timetz", "interval":
		cut := tooFine[strings.TrimSuffix(a.Declared[strings.LastIndex(a.Declared, " ")+1:], "[]")]
		return func(text string) bool { return fraction(text) && (cut == nil || !cut.MatchString(text)) }
	}
	return nil
}

// asText reads any other type as it prints. Where that differs from the column, an index still serves equal values.
func (a attribute) asText(column string) sqlgen.Column {
	c, plain := sqlgen.Column{Text: "CAST(" + column + " AS text)"}, a.Builtin == "text" || a.Builtin == "varchar"
	if a.Builtin == "inet" {
		c.Text = "abbrev(" + column + ")" // a cast would add /32
	}
	collate := ""
	if a.Collation != "" {
		c.Text, collate = "("+c.Text+` COLLATE "C")`, " COLLATE "+a.Collation
	}
	switch {
	case !a.Indexed || plain && a.Collation == "":
	case plain || a.Builtin == "bpchar" || strings.HasSuffix(a.Base, ".citext"):
		// A merge join takes one column under two collations for one key, unless it is computed.
		c.Text = "(CAST(" + column + ` AS text) COLLATE "C" || '')`
		c.Loose = &sqlgen.Loose{Column: column, Operand: func(text string) string {
			return "(CAST(" + text + " || '' AS " + a.Base + ")" + collate + ")"
		}}
	case a.Builtin == "uuid":
		c.Loose = &sqlgen.Loose{Column: column, Operand: func(text string) string {
			const isUUID = ` COLLATE "C" ~ '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$'`
			return "CASE WHEN " + text + isUUID + " THEN CAST(" + text + " AS uuid) END"
		}}
	}
	return c
}

const statistics = `SELECT s.attname::text, n_distinct::float8,
	coalesce(bounds[1], ''), coalesce(bounds[cardinality(bounds)], '')
	FROM pg_stats s JOIN pg_attribute a ON attrelid = %s AND a.attname = s.attname,
	LATERAL (SELECT CASE WHEN atttypid::regtype::text
		~ '^(smallint|integer|bigint|real|double precision|numeric|date|timestamp with(out)? time zone)$'
			THEN histogram_bounds::text::text[] END) AS h(bounds)
	WHERE schemaname = %s AND tablename = %s ORDER BY inherited`

func measure(ctx context.Context, c database.Conn, t *database.Table, fields table.Fields) error {
	rows, err := plannedRows(ctx, c, t)
	if err != nil {
		return err
	}
	// Before version 14 each range would scan the whole table.
	size, err := database.SelectOne[struct {
		Pages  int64
		IsView bool
	}](ctx, c, fmt.Sprintf(`SELECT CASE WHEN relkind IN ('r', 'm')
		AND current_setting('server_version_num')::int >= 140000 AND has_table_privilege(oid, 'SELECT')
		THEN pg_relation_size(oid) / current_setting('block_size')::int ELSE 0 END,
		relkind IN ('v', 'f') FROM pg_class WHERE oid = %s`, oidOf(t)))
	t.Rows, t.Pages = database.About(rows), size.Pages
	if err != nil {
		return err
	}
	all, err := database.Select[struct {
		Name        string
		Distinct    float64
		Least, Most string
	}](ctx, c, fmt.Sprintf(statistics, oidOf(t), dialect.Quote(t.Schema), dialect.Quote(t.Name.Name)))
	for _, s := range all {
		column := t.Column(s.Name)
		column.Bounds.Distinct = max(s.Distinct, -s.Distinct*rows) // a negative one is a part of the rows
		column.Between(s.Least, s.Most)
	}
	for i := 0; i < len(t.Columns) && err == nil; i++ {
		if t.Columns[i].Declared == "numeric" {
			err = chooseScale(ctx, c, t, &t.Columns[i], fields, size.IsView)
		}
	}
	return err
}

// chooseScale settles the type of a numeric without one. A value with more places is an error, and never rounded.
func chooseScale(
	ctx context.Context, c database.Conn, t *database.Table, column *database.Column, fields table.Fields, isView bool,
) error {
	// A quotient usually has 16 or 20 places.
	const placesOfQuotient, mostPlaces = 20, 28
	field, _ := t.Field(column.Name, fields)
	switch {
	case field.Type.Kind == table.Float:
		column.Type, column.Bounds.Least, column.Bounds.Most = table.Of(table.Float), nil, nil
		column.Read = func(column string) sqlgen.Column { return sqlgen.Column{Text: "CAST(" + column + " AS float8)"} }
	case field.Type.Kind == table.Numeric && !field.Open:
		column.Type.Scale = field.Type.Scale
	case isView:
		column.Type.Scale = placesOfQuotient
	default:
		query := fmt.Sprintf("SELECT has_column_privilege(%s, %s, 'SELECT')", oidOf(t), dialect.Quote(column.Name))
		allowed, err := database.SelectOne[database.Value[bool]](ctx, c, query)
		if err != nil || !allowed.V {
			return err
		}
		query = fmt.Sprintf("SELECT coalesce(max(scale(n)), 0) FROM (SELECT %s FROM %s LIMIT %d) AS s(n)",
			database.Quote(column.Name, mark), t.Quoted, database.SampleRows)
		sampled, err := database.SelectOne[database.Value[int]](ctx, c, query)
		if sampled.V > column.Type.Scale {
			column.Type.Scale = min(max(sampled.V, placesOfQuotient), mostPlaces)
		}
		return err
	}
	return nil
}
