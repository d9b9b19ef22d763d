package shell

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/relational/sql"
)

// patience bounds the wait for a slow database or store, since no key is read meanwhile.
const patience = 3 * time.Second

const (
	firstWords = "select with from values insert update delete merge create drop copy describe summarize explain " +
		"show pivot unpivot"
	// otherWords are the common keywords that are not reserved.
	otherWords = "analyze asof by conflict exclude filter first following interval last matched nulls over partition " +
		"pivot preceding recursive replace rows set table tables unbounded unpivot values view"
)

// Complete implements terminal.Language.
func (s *shell) Complete(text string, cursor int) (offset int, candidates []string) {
	ctx, cancel := context.WithTimeout(s.life, patience)
	defer cancel()
	before := text[:cursor]
	parts := partsOf(before)
	start := cursor - len(parts[len(parts)-1].text)
	if start == cursor && len(parts) > 1 {
		typed, candidates := s.completeCommand(ctx, parts[len(parts)-2].text)
		return cursor - len(typed), candidates
	}

	stub := sql.ReadDraft(before[start:]).Stub()
	switch stub.Wanted {
	case sql.WantsNothing:
	case sql.WantsStatement:
		candidates = keywords(strings.Fields(firstWords), stub.Text)
	case sql.WantsPath:
		candidates = quotedPaths(stub.Text, strings.HasPrefix(text[cursor:], "'"))
	case sql.WantsTable:
		candidates = s.completeTable(ctx, stub)
	case sql.WantsTerm:
		candidates = s.completeTerm(ctx, stub, sql.ReadDraft(text[start:]).Mentions(cursor-start))
	}
	return start + stub.Offset, withoutRepeats(candidates)
}

func (s *shell) completeCommand(ctx context.Context, line string) (typed string, candidates []string) {
	name, argument, hasArgument := strings.Cut(strings.TrimLeft(line, " \t"), " ")
	c, _ := commandNamed(name)
	switch {
	case !hasArgument:
		return name, startingWith(commandNames(), name)
	case c.argument == "FILE":
		return argument, paths(argument)
	case c.name == ".schema":
		return argument, startingWith(s.knownTables(ctx), argument)
	}
	return argument, startingWith(c.choices, argument)
}

// completeTable goes one name at a time, so it offers a database before its tables.
func (s *shell) completeTable(ctx context.Context, stub sql.Stub) (candidates []string) {
	depth := len(stub.Qualifiers)
	for _, whole := range s.knownTables(ctx) {
		names := s.namesOf(whole)
		if len(names) <= depth || !slices.EqualFunc(names[:depth], stub.Qualifiers, strings.EqualFold) {
			continue
		}
		if !startsWith(names[depth], stub.Text) {
			continue
		}
		candidate := sql.QuotedName(names[depth])
		if depth < len(names)-1 {
			candidate += "."
		}
		candidates = append(candidates, candidate)
	}
	return candidates
}

// completeTerm offers functions and keywords only if no column fits, since there are hundreds of them.
func (s *shell) completeTerm(ctx context.Context, stub sql.Stub, mentions []sql.Mention) (candidates []string) {
	if mentions == nil {
		mentions = sql.ReadDraft(s.lastRead).Mentions(0) // FROM is yet to be typed, and likely the same
	}
	if stub.Qualifiers != nil {
		name := stub.Qualifiers[len(stub.Qualifiers)-1]
		isOther := func(m sql.Mention) bool { return !strings.EqualFold(m.Name, name) }
		mentions = slices.DeleteFunc(mentions, isOther)
	}
	for _, m := range mentions {
		if _, isKnown := s.columns[m.Query]; !isKnown {
			s.columns[m.Query], _ = s.columnsOf(ctx, m.Query) // what cannot be read offers nothing
		}
		for _, name := range startingWith(s.columns[m.Query].Names(), stub.Text) {
			candidates = append(candidates, sql.QuotedName(name))
		}
	}
	if candidates != nil || stub.Qualifiers != nil || stub.Text == "" {
		return candidates
	}
	candidates = keywords(append(sql.Keywords(), strings.Fields(otherWords)...), stub.Text)
	for _, name := range startingWith(expr.Builtins().Names(), stub.Text) {
		candidates = append(candidates, inCaseOf(stub.Text, name)+"(")
	}
	return candidates
}

func startsWith(name, typed string) bool {
	return strings.HasPrefix(strings.ToLower(name), strings.ToLower(typed))
}

func startingWith(names []string, typed string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !startsWith(name, typed) })
}

func inCaseOf(typed, word string) string {
	if typed == strings.ToLower(typed) {
		return word
	}
	return strings.ToUpper(word)
}

func keywords(words []string, typed string) (candidates []string) {
	for _, word := range startingWith(words, typed) {
		candidates = append(candidates, inCaseOf(typed, word))
	}
	return candidates
}

func withoutRepeats(candidates []string) []string {
	isSeen := map[string]bool{}
	return slices.DeleteFunc(candidates, func(candidate string) bool {
		isRepeat := isSeen[candidate]
		isSeen[candidate] = true
		return isRepeat
	})
}

// paths lists the local files that start with a text. A folder ends in a slash.
func paths(typed string) (found []string) {
	folder, start := filepath.Split(typed)
	entries, _ := os.ReadDir(folder + ".") // what is no folder offers nothing
	for _, entry := range entries {
		isHidden := start == "" && strings.HasPrefix(entry.Name(), ".")
		if isHidden || !strings.HasPrefix(entry.Name(), start) {
			continue
		}
		path := folder + entry.Name()
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			path += "/"
		}
		found = append(found, path)
	}
	return found
}

func quotedPaths(typed string, isClosed bool) (candidates []string) {
	for _, path := range paths(typed) {
		candidate := "'" + strings.ReplaceAll(path, "'", "''")
		if !isClosed && !strings.HasSuffix(path, "/") {
			candidate += "'"
		}
		candidates = append(candidates, candidate)
	}
	return candidates
}

// knownTables has the views even if a database does not answer.
func (s *shell) knownTables(ctx context.Context) []string {
	if s.tables == nil {
		names, _ := s.tableNames(ctx)
		s.tables = slices.AppendSeq(names, maps.Keys(s.views))
		slices.Sort(s.tables)
		s.tables = slices.Compact(s.tables)
	}
	return s.tables
}

// namesOf splits a name that SHOW TABLES gives. That of a view is one, even with a dot.
func (s *shell) namesOf(whole string) []string {
	if s.views[whole] != "" {
		return []string{whole}
	}
	return strings.Split(whole, ".")
}

// spelled returns a name that SHOW TABLES gives, as a query must write it.
func (s *shell) spelled(whole string) string {
	names := s.namesOf(whole)
	for i, name := range names {
		names[i] = sql.QuotedName(name)
	}
	return strings.Join(names, ".")
}

func (s *shell) tableNames(ctx context.Context) (names []string, _ error) {
	statement, err := sql.StatementAt("SHOW TABLES", 1, nil, nil)
	if err != nil {
		return nil, err
	}
	rows := &keptRows{most: allRows}
	if err := s.Session.Run(ctx, request(statement, s.views, rows)); err != nil {
		return nil, plainly(err)
	}
	return slices.Concat(append(rows.first, rows.last...)...), nil
}

// columnsOf plans a query. It runs nothing, and uses up no pipe.
func (s *shell) columnsOf(ctx context.Context, query string) (table.Schema, error) {
	op, err := sql.Query(query, nil, nil)
	if err != nil {
		return nil, err
	}
	rows := &keptRows{}
	look := request(sql.Statement{Kind: sql.Reading, Op: op}, s.views, rows)
	look.Looks = true
	if _, err := s.Session.Explain(ctx, look); err != nil {
		return nil, plainly(err)
	}
	return rows.schema, nil
}
