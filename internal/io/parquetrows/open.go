package parquetrows

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/system/storage"
)

// A member is what the footer and the path of one file say.
type member struct {
	storage.File
	// schema has the columns, and then the fields of structs. parents says whose field each of those is.
	schema      table.Schema
	parents     []int
	ids         []int
	footerBytes int64
	// storedColumns counts those at the start of the schema that have pages.
	storedColumns int
	// unusual says, for each column, that another reader may give other values,
	// and misleading that it would be led astray by the statistics.
	unusual, misleading []bool
	// uncounted says that the footer leaves the count of all rows at zero.
	uncounted bool
	// lostGroups says that a condition has ruled some out.
	lostGroups bool
	// annotated says that the footer's entries change what the stored values mean.
	annotated bool
	byDalang  bool
	groups    []groupFacts
	// folderTypes is set if this module wrote the file.
	folderTypes table.Schema
	partitions  []format.Partition
	// footer is kept for the tasks of this process, unless there are too many.
	footer *parsedFooter
	// sources has one for each column of the whole table.
	sources []columnSource
}

type groupFacts struct {
	index int
	// start is where in the file it does, and firstRow counts the rows before it.
	start, firstRow, rows int64
	// columns has one for each of the file's.
	columns []columnFacts
}

type columnFacts struct {
	statistics
	span storage.Span
	// bytes estimates the size of its values, and pages the number of its data pages, which is 0 if it is not known.
	bytes, pages int64
	isNested     bool
	indexes      indexSpans
}

// spansOf says where some columns are stored.
func (g groupFacts) spansOf(sources []columnSource) (spans []storage.Span) {
	for _, source := range sources {
		if source.position >= 0 {
			spans = append(spans, g.columns[source.position].span)
		}
	}
	return spans
}

func (l Files) inspect(ctx context.Context, f storage.File) (m *member, err error) {
	if f.Pipe {
		return nil, fmt.Errorf("%s is a pipe, but Parquet is read from its end; save it to a file", f.URL)
	}
	err = format.WithFile(ctx, f, func(contents storage.Reader) error {
		footer, err := parseFooter(f, contents, l.Truncate, true)
		if err != nil {
			return err
		}
		return guard(func() error {
			m, err = newMember(f, footer.FileMetaData, footer.nodes, func(int) bool { return true })
			if err == nil {
				m.footer = footer
			}
			return err
		})
	}, format.Tail(f))
	return m, err
}

// newMember has the facts of the wanted columns only.
func newMember(
	f storage.File, footer *metadata.FileMetaData, nodes []*node, wanted func(position int) bool,
) (*member, error) {
	if err := checkCounts(footer); err != nil {
		return nil, err
	}
	m := &member{File: f, footerBytes: int64(footer.Size() + lengthBytes + len(magic))}
	m.byDalang = isByDalang(footer)
	m.misleading = make([]bool, len(nodes))
	for _, n := range nodes {
		m.ids = append(m.ids, n.id)
		m.schema = append(m.schema, n.Column)
		m.unusual = append(m.unusual, n.children != nil || n.leaf.unusual ||
			n.err != nil || n.index != nil || n.isField)
		if n.isField {
			m.parents = append(m.parents, n.parent)
			continue
		}
		m.storedColumns += int(table.IntOf(n.index == nil))
		m.annotated = m.annotated || n.index != nil || slices.ContainsFunc(n.leafNodes(), isAnnotated)
	}
	if err := m.readFolders(footer); err != nil {
		return nil, err
	}
	var rows int64
	for i, group := range footer.RowGroups {
		if group.NumRows == 0 {
			continue
		}
		facts := groupFacts{index: i, firstRow: rows, rows: group.NumRows, columns: make([]columnFacts, len(nodes))}
		for j, n := range nodes {
			if j > 0 && !wanted(j) {
				continue
			}
			column, err := factsOf(footer, i, n)
			if err != nil {
				return nil, err
			}
			if n.index != nil {
				column.Range = n.index.rangeOf(rows, group.NumRows)
			}
			facts.columns[j] = column
			m.misleading[j] = m.misleading[j] || column.misleading
			m.unusual[j] = m.unusual[j] || n.Type.Kind.IsTime() && column.mayBeFar()
		}
		if len(nodes) > 0 {
			facts.start = facts.columns[0].span.Start
		}
		m.groups = append(m.groups, facts)
		rows += facts.rows
	}
	m.uncounted = rows != footer.NumRows
	return m, nil
}

func isAnnotated(n *node) bool { return n.leaf.rebased || n.leaf.ofPandas }

// factsOf returns those of a column in one row group.
func factsOf(footer *metadata.FileMetaData, group int, n *node) (columnFacts, error) {
	facts := columnFacts{statistics: statistics{nulls: -1}, isNested: n.children != nil}
	for leaf := n.first; leaf < n.end; leaf++ {
		span, err := chunkSpan(footer, group, leaf)
		if err != nil {
			return facts, err
		}
		if leaf == n.first {
			facts.span.Start = span.Start
		}
		facts.span.End = span.End
		facts.bytes += decodedBytes(footer, group, leaf)
	}
	if n.children == nil && n.err == nil && n.index == nil {
		facts.statistics = statisticsOf(footer, group, n)
		facts.indexes, facts.pages = indexesOf(footer, group, n.first), countPages(footer, group, n.first)
	}
	return facts, nil
}

// Open reads every footer.
func (l Files) Open(ctx context.Context, job *step.Job, _ table.Fields) (format.Table, error) {
	// Hive gives its files no ending.
	files, err := format.ListTable(ctx, job, l.URL, []string{".parquet", ".parq", ".pq", ""})
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, errors.New(storage.Redact(l.URL) + " has no files, so its columns are not known")
	}
	s := scan{url: l.URL, dataset: l.Dataset, truncate: l.Truncate, condition: expr.True}
	s.members, err = storage.Map(ctx, files, func(ctx context.Context, f storage.File) (*member, error) {
		// A parsed footer takes about ten times its bytes.
		const keptFooterBytes = 4 << 20
		m, err := l.inspect(ctx, f)
		if err == nil && m.footerBytes > keptFooterBytes/int64(len(files)) && len(files) > 1 {
			m.footer = nil
		}
		return m, err
	})
	if err != nil {
		return nil, err
	}
	s.all = format.KnownColumns(ctx, l.FileColumn, l.RowColumn)
	if err := s.unite(); err != nil {
		return nil, err
	}
	if err := s.addOrigin(l); err != nil {
		return nil, err
	}
	for i := range s.all {
		s.positions = append(s.positions, i)
	}
	return s, nil
}

// addOrigin adds the columns for a row's file and for its number there, if they are wanted.
func (s *scan) addOrigin(l Files) error {
	for _, m := range s.members {
		if err := l.CheckOrigin(m.File, m.columns().Names(), l.RowColumn); err != nil {
			return err
		}
		if l.FileColumn != "" {
			m.sources = append(m.sources, columnSource{position: -1, constant: storage.Redact(m.URL)})
		}
		if l.RowColumn != "" {
			m.sources = append(m.sources, columnSource{position: len(m.schema) - 1})
		}
	}
	if l.FileColumn != "" {
		s.all = append(s.all, table.Column{Name: l.FileColumn, Type: table.Of(table.Text)})
	}
	if l.RowColumn != "" {
		s.all = append(s.all, table.Column{Name: l.RowColumn, Type: table.Of(table.Int)})
	}
	return nil
}

// unite gives the table every column that some file or folder has, in a type that holds all of them.
func (s *scan) unite() error {
	placed := make([][]int, len(s.members))
	for i, m := range s.members {
		for _, c := range m.columns() {
			placed[i] = append(placed[i], s.place(c.Name, placed[i]))
		}
	}
	// The columns that may give way to another type come later, and those without any value last.
	hasValues, isStored := make([]bool, len(s.all)), make([]bool, len(s.all))
	for position, c := range s.all {
		hasValues[position] = c.Type.Kind != table.Null // in an earlier batch
	}
	for _, turn := range []firmness{firm, givesWay, vacant} {
		for i, m := range s.members {
			for j, c := range m.columns() {
				position := placed[i][j]
				if s.firmnessOf(m, j) != turn {
					continue
				}
				isStored[position] = true
				if turn == vacant && !m.shapes(s.all[position].Type, c, hasValues[position]) {
					placed[i][j] = -1 // so it is read as NULL, like one that the file lacks
					continue
				}
				hasValues[position] = hasValues[position] || turn != vacant
				if err := m.widen(&s.all[position].Type, c); err != nil {
					return err
				}
			}
		}
	}
	s.addFolderColumns(isStored)
	for i, m := range s.members {
		for position := range s.all {
			m.sources = append(m.sources, columnSource{position: slices.Index(placed[i], position)})
		}
		if err := s.setFolderValues(m); err != nil {
			return err
		}
	}
	return nil
}

// A firmness says how much the type of a file's column counts for that of the table's.
type firmness int

const (
	firm firmness = iota
	givesWay
	// vacant is that of a column whose statistics show only NULLs. pandas makes a double of any such column.
	vacant
)

func (s *scan) firmnessOf(m *member, column int) firmness {
	hasValues := func(g groupFacts) bool { return !g.columns[column].NoValues }
	switch t := m.schema[column].Type; {
	case !s.takesTypesAsStored && !t.Kind.IsNested() && !slices.ContainsFunc(m.groups, hasValues):
		return vacant
	case m.mayGiveWay(t):
		return givesWay
	}
	return firm
}

// shapes reports whether a column without values is to count for the type that the table has so far.
// Where other files have values, it does so only if that changes nothing.
func (m *member) shapes(t table.Type, c table.Column, hasValues bool) bool {
	widened := t
	return m.widen(&widened, c) == nil && (!hasValues || c.Type.Equal(t))
}

// mayGiveWay reports whether a type may stand for one that the file cannot name. Without rows, an enum of Arrow has no
// labels. And dalang once wrote a time.Duration as a bigint, and a time of day as text.
func (m *member) mayGiveWay(t table.Type) bool {
	isText := t.Equal(table.Of(table.Text))
	return isText && len(m.groups) == 0 || m.byDalang && (isText || t.Equal(table.Of(table.Int)))
}

// widen makes a type hold the values of one of the file's columns too.
func (m *member) widen(t *table.Type, c table.Column) error {
	standsForText := t.Kind == table.Time || t.Enum != nil && len(m.groups) == 0
	standsFor := c.Type.Kind == table.Text && standsForText || c.Type.Kind == table.Int && t.Equal(table.Duration)
	if standsFor && m.mayGiveWay(c.Type) {
		return nil
	}
	common, ok := table.Common(*t, c.Type)
	// Impala and early versions of Hive and Spark do not mark their text as that.
	kinds := []table.Kind{t.Kind, c.Type.Kind}
	if slices.Contains(kinds, table.Text) && slices.Contains(kinds, table.Bytes) {
		common, ok = table.Of(table.Bytes), true
	}
	if !ok {
		return fmt.Errorf("column %q is %v in %s, but %v in other files", c.Name, c.Type, m.URL, *t)
	}
	*t = common
	return nil
}

// place finds or adds the column of a name, other than those that are taken.
func (s *scan) place(name string, taken []int) int {
	if next := len(taken); next < len(s.all) && s.all[next].Name == name && !slices.Contains(taken, next) {
		return next // as in most files
	}
	for _, position := range table.Match(name, s.all.Names()) {
		if !slices.Contains(taken, position) {
			return position
		}
	}
	s.all = append(s.all, table.Column{Name: name})
	return len(s.all) - 1
}
