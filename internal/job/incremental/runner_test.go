package incremental_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/csv"
	. "github.com/dalang/dalang/internal/testing/harness"
)

func TestARunReadsOnlyWhatIsNew(t *testing.T) {
	s := newSite(t)
	const query = "SELECT id, upper(name) AS name FROM '@in/' WHERE id <> 2"
	s.arrive("id,name;1,a;2,b")
	s.append(query)
	s.arrive("id,name;2,c")
	s.append(query)
	s.arrive("id,name;3,d")
	s.append(query)
	Is(t, s.Report().Position.Batch, 3)

	s.append(query)
	Is(t, len(s.Report().Operators), 0)
	Is(t, s.position(s.out()).Batch, 3)
	s.Want("FROM '@out/' ORDER BY id", `{"id":1,"name":"A"}`, `{"id":3,"name":"D"}`)

	WantError(t, s.ResetPosition(t.Context(), s.out(), "k"), `no job "k"`)
	Must(t, s.ResetPosition(t.Context(), s.out(), "j"))
	s.append(query)
	s.Want("SELECT count(*) AS n FROM '@out/'", `{"n":4}`)
}

func TestGoFunctionsAndLookups(t *testing.T) {
	type order struct{ ID, Customer int }
	type customer struct {
		ID   int
		Name string
	}
	type named struct {
		ID   int
		Name string
	}
	s := newSite(t)
	WriteFile(t, s.Dir+"/customers/a.csv", "id,name\n7,ann\n")
	orders := s.Read[order](csv.File(s.Dir + "/in/")).Filter(func(o order) bool { return o.ID > 0 })
	run := func(customers dalang.Source) error {
		joined := orders.Join(s.Read[customer](customers),
			func(o order) int { return o.Customer }, func(c customer) int { return c.ID })
		rows := joined.Map(func(p dalang.Pair[order, customer]) named { return named{p.Left.ID, p.Right.Name} })
		return rows.Write(t.Context(), s.out(), dalang.Append, dalang.Incremental("j"))
	}
	customers := csv.File(s.Dir + "/customers/")
	s.arrive("id,customer;1,7")
	WantError(t, run(customers), "Join", "only its first input may be followed")
	Must(t, run(dalang.Whole(customers)))
	s.arrive("id,customer;2,7;0,7")
	Must(t, run(dalang.Whole(customers)))
	s.Want("FROM '@out/' ORDER BY 1", `{"ID":1,"Name":"ann"}`, `{"ID":2,"Name":"ann"}`)

	largest := orders.Reduce(func(a, _ order) order { return a })
	err := largest.Write(t.Context(), s.out(), dalang.Append, dalang.Incremental("k"))
	WantError(t, err, "Reduce", "cannot run incrementally")
}

func TestLinesOfText(t *testing.T) {
	s := newSite(t)
	for _, lines := range []string{"a b", "c", ""} {
		if lines != "" {
			s.arrive(lines)
		}
		words := s.ReadText(s.Dir + "/in/").FlatMap(strings.Fields)
		Must(t, words.Write(t.Context(), dalang.TextFile(s.Dir+"/out/"), dalang.Append, dalang.Incremental("j")))
	}
	WantSet(t, s.ReadText(s.Dir+"/out/"), "a", "b", "c")
}

func TestAnEmptyFolderHasNothingNew(t *testing.T) {
	s := newSite(t)
	Must(t, os.Mkdir(s.Dir+"/in", 0o777))
	s.append("FROM '@in/'")
	s.WantWarnings("no row yet")
	s.arrive("id;1")
	s.append("FROM '@in/'")
	Must(t, os.Remove(s.Dir+"/in/0001.csv"))
	s.append("FROM '@in/'")
	s.Want("FROM '@out/'", `{"id":1}`)
	WantError(t, s.tryAppend("FROM '@ni/'"), "no such file")
}

func TestWhatCannotRunIncrementally(t *testing.T) {
	s := newSite(t)
	s.arrive("id,k,t;1,a,2026-01-01 00:00:00")
	WriteFile(t, s.Dir+"/one.csv", "id\n1\n")
	const windows = "tumble('@in/', t, '1 hour', lateness => '0 s')"
	for query, reason := range map[string]string{
		"FROM '@one.csv'": "nothing to follow",
		"FROM '@one.csv' d, LATERAL (FROM tumble((FROM '@in/' i WHERE i.id = d.id), t, '1 hour', lateness => '0 s'))": "outer query",
		"FROM whole('@in/')":                                    "nothing to follow",
		"FROM '@in/' LIMIT 5":                                   "LIMIT",
		"SELECT DISTINCT ON (k) * FROM '@in/'":                  "DISTINCT ON",
		"SELECT row_number() OVER (PARTITION BY k) FROM '@in/'": "OVER",
		"SELECT count(*) FROM '@in/'":                           "mode upsert",
		"SELECT k, count(*) FROM " + windows + " GROUP BY k":    "window_start",
		"SELECT k, count(*) FROM '@in/' GROUP BY ROLLUP (k)":    "ROLLUP",
		"SELECT a.id FROM '@in/' a JOIN '@in/' b USING (k)":     "both sides",
		"SELECT id FROM '@in/' WHERE id = (SELECT max(id) FROM whole('@in/')) AND k IN (SELECT k FROM '@in/')": "both sides",
		"FROM '@one.csv' LEFT JOIN '@in/' USING (id)":                                                          "outer join",
		"FROM '@one.csv' WHERE id NOT IN (SELECT id FROM '@in/')":                                              "incrementally",
		"SELECT id FROM '@in/' UNION ALL FROM '@one.csv'":                                                      "add its rows again",
		"SELECT id FROM '@in/' UNION SELECT id FROM '@in/'":                                                    "UNION without ALL",
		"SELECT id FROM '@in/' EXCEPT FROM '@one.csv'":                                                         "incrementally",
		"WITH i AS (FROM '@in/') FROM whole(i)":                                                                "followed already",
		"FROM tumble('@in/', t, '1 hour')":                                                                     "lateness =>",
		"WITH RECURSIVE r AS (SELECT id FROM '@in/' UNION ALL SELECT id + 1 FROM r WHERE id < 3) FROM r":       "recursive",
		"FROM tumble('@in/', t, '1 hour', lateness => '0 s', late => '@late.csv')":                             "folder",
	} {
		if err := s.tryAppend(query); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s: got %v, want an error with %q", query, err, reason)
		}
	}
	const counts = "SELECT k, count(*) AS n FROM '@in/' GROUP BY k"
	WantError(t, s.tryUpsert(counts+" HAVING count(*) < 3", dalang.Key("k")), "HAVING")
	WantError(t, s.tryUpsert("SELECT 1 AS k, sum(n) FROM ("+counts+")", dalang.Key("k")), "aggregate of groups")
	WantError(t, s.tryUpsert("SELECT k, id > 2 AS big, count(*) FROM '@in/' GROUP BY ALL", dalang.Key("k")), "key lacks id > 2")
	mapped := s.Query(counts).Filter(func(dalang.Record) bool { return true })
	err := mapped.Write(t.Context(), s.db.Table("t"), dalang.Upsert, dalang.Key("k"), dalang.Incremental("j"))
	WantError(t, err, "function on upserted groups")
	WantError(t, s.tryUpsert(counts, dalang.Key("k", "n")), `the key has the aggregate "n"`)

	rows := s.Query("FROM '@in/'")
	WantError(t, rows.Write(t.Context(), s.out(), dalang.Overwrite, dalang.Incremental("j")), "append or upsert")
	WantError(t, rows.Write(t.Context(), s.out(), dalang.Append, dalang.Incremental("")), "name of the job")
	WantError(t, rows.Write(t.Context(), s.out(), dalang.Append, dalang.Every(time.Second)), "follows")
	both := s.Run(t.Context(), rows.To(s.out(), dalang.Append, dalang.Incremental("j")), rows.Into(new([]dalang.Record)))
	WantError(t, both, "one output")
	if _, err := os.Stat(s.Dir + "/out/_SUCCESS"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a refused job has committed: %v", err)
	}
}

func TestAChangedQuery(t *testing.T) {
	s := newSite(t)
	s.arrive("k,c,v;a,x,1")
	key := dalang.Key("k")
	Must(t, s.tryUpsert("SELECT k, sum(v) AS n FROM '@in/' GROUP BY k", key))
	s.arrive("k,c,v;a,x,2")
	for _, query := range []string{
		"SELECT k, max(v) AS n FROM '@in/' GROUP BY k",
		"SELECT k, sum(v * 100) AS n FROM '@in/' GROUP BY k",
		"SELECT c AS k, sum(v) AS n FROM '@in/' GROUP BY c",
		"SELECT k, v AS n FROM '@in/'",
	} {
		WantError(t, s.tryUpsert(query, key), "the query has changed", "sum(v) by (k)")
	}
	WriteFile(t, s.Dir+"/other/a.csv", "k,c,v\na,x,1\n")
	WantError(t, s.tryUpsert("SELECT k, sum(v) AS n FROM '@other/' GROUP BY k", key), "has followed", "instead")
	Must(t, s.tryUpsert("SELECT k, 10 * sum(v) AS n FROM '@in/' WHERE v > 0 GROUP BY k", key))
	s.Want("FROM db.t", `{"k":"a","n":30}`)
}

func TestStateThatWouldMeanSomethingElse(t *testing.T) {
	const sessions = "SELECT window_end k, count(*) FROM session((SELECT t, v %s FROM '@in/'), t, '1 s', lateness => '0 s') GROUP BY 1"
	for before, after := range map[string]string{
		"SELECT 1 k, sum(v) FILTER (WHERE v > 2) a, sum(v) FILTER (WHERE v < 2) b FROM '@in/'": "SELECT 1 k, sum(v) FILTER (WHERE v < 2) b, sum(v) FILTER (WHERE v > 2) a FROM '@in/'",
		"SELECT v % 2 k, count(*) FROM '@in/' GROUP BY 1":                                      "SELECT v % 3 k, count(*) FROM '@in/' GROUP BY 1",
		fmt.Sprintf(sessions, "amount"):                                                        fmt.Sprintf(sessions, "amt"),
	} {
		s := newSite(t)
		s.arrive("v,t;1,2026-01-01")
		Must(t, s.tryUpsert(before, dalang.Key("k")))
		WantError(t, s.tryUpsert(after, dalang.Key("k")), "the query has changed")
	}
}

func TestABatchWhoseRowsAreAllLeftOutChangesNoTotal(t *testing.T) {
	s := newSite(t)
	for _, lines := range []string{"v;1;3;3", "v;-1"} {
		s.arrive(lines)
		Must(t, s.tryUpsert("SELECT 1 AS id, count(DISTINCT v) AS n FROM '@in/' WHERE v > 0", dalang.Key("id")))
	}
	s.Want("SELECT n FROM db.t", `{"n":2}`)
}

func TestSourcesOfOneNameKeepTheirPlaces(t *testing.T) {
	s := newSite(t)
	for i, region := range []string{"eu", "us", "asia"} {
		WriteFile(t, fmt.Sprintf("%s/%s/in/%[2]s.csv", s.Dir, region), fmt.Sprintf("n\n%d\n", 1<<i))
	}
	s.append("FROM '@eu/in/'")
	WantError(t, s.tryAppend("FROM '@us/in/' UNION ALL FROM '@eu/in/'"), "put the new one last")
	s.append("FROM '@eu/in/' UNION ALL FROM '@us/in/'")
	s.append("FROM '@us/in/' UNION ALL FROM '@eu/in/'")
	s.append("FROM '@us/in/'")
	WantError(t, s.tryAppend("FROM '@asia/in/'"), "has followed")
	s.append("FROM '@asia/in/' UNION ALL FROM '@us/in/' UNION ALL FROM '@eu/in/'")
	s.Want("SELECT sum(n) AS n FROM '@out/'", `{"n":7}`)
}

func TestEachBatchDrawsAnew(t *testing.T) {
	s := newSite(t)
	for i := range 16 {
		s.arrive(fmt.Sprint("id;", i))
		s.append("FROM '@in/' TABLESAMPLE BERNOULLI (50) REPEATABLE (3)")
	}
	s.Want("SELECT count(*) BETWEEN 1 AND 15 AS some FROM '@out/'", `{"some":true}`)
}

func TestLookupsByASubqueryAndByTime(t *testing.T) {
	s := newSite(t)
	WriteFile(t, s.Dir+"/rates.csv", "k,since,rate\na,1,10\na,5,20\nb,1,30\n")
	for _, lines := range []string{"a,4", "a,5;c,9"} {
		s.arrive("k,t;" + lines)
		s.append(`SELECT t, rate, (SELECT max(rate) FROM '@rates.csv' m WHERE m.k = o.k) AS most
			FROM '@in/' o ASOF LEFT JOIN '@rates.csv' r ON r.k = o.k AND o.t >= r.since`)
	}
	s.Want("FROM '@out/' ORDER BY t",
		`{"t":4,"rate":10,"most":20}`, `{"t":5,"rate":20,"most":20}`, `{"t":9,"rate":null,"most":null}`)
}

func TestColumnsThatChangeBetweenFiles(t *testing.T) {
	s := newSite(t)
	run := func(lines string) error {
		s.arrive(lines)
		return s.Query("SELECT DISTINCT * FROM '@in/'").Write(t.Context(), s.db.Table("t"), dalang.Append, dalang.NewColumns(), dalang.Incremental("j"))
	}
	Must(t, run("x;5"))
	Must(t, run("x,y;5,;5,a"))
	s.Want("SELECT count(*) AS n FROM db.t", `{"n":2}`)
	WantError(t, run("x;007"), `column "x" of in/ was`, "now text")
}

func TestStateWidensWithItsSource(t *testing.T) {
	s := newSite(t)
	_, err := s.Exec(t.Context(), "CREATE TABLE db.t (k text, total double precision, most double precision)")
	Must(t, err)
	for _, lines := range []string{"k,v;a,", "k,v;a,1", "k,v;a,0.5", "k,v;a,2"} {
		s.arrive(lines)
		Must(t, s.tryUpsert("SELECT k, sum(v) AS total, max(v) AS most FROM '@in/' GROUP BY k", dalang.Key("k")))
	}
	s.Want("FROM db.t", `{"k":"a","total":3.5,"most":2.0}`)
}

func TestTheLatestRowWinsWhicheverBatchItIsIn(t *testing.T) {
	s := newSite(t)
	for _, lines := range []string{"1,5,1,new;2,1,1,old;3,,1,old;4,2,2,new", "1,4,9,old;2,1,2,new;3,0,0,new;4,,9,old;5,1,1,new"} {
		s.arrive("id,major,minor,state;" + lines)
		Must(t, s.tryUpsert("FROM '@in/'", dalang.Key("id"), dalang.LatestBy("major", "minor")))
	}
	s.Want("SELECT state, count(*) AS n FROM db.t GROUP BY state", `{"state":"new","n":5}`)
}

func TestRejectsArriveOnceEvenIfTheyHaveToWait(t *testing.T) {
	s := newSite(t)
	const query = "FROM csv('@in/', types => 'id bigint', rejects => '@bad.csv/')"
	s.arrive("id;1;x")
	s.append(query)
	Is(t, s.Report().Rejected, 1)
	s.WantWarnings("1 row was rejected")

	// The second output fails after the batch has been committed.
	s.arrive("id;y;2")
	breakIt := func(r dalang.Record) bool {
		Must(t, os.Rename(s.Dir+"/bad.csv", s.Dir+"/away"))
		WriteFile(t, s.Dir+"/bad.csv", "in the way")
		return true
	}
	err := s.Query(query).Filter(breakIt).Write(t.Context(), s.out(), dalang.Append, dalang.Incremental("j"))
	WantError(t, err, "its batch is committed")
	Must(t, os.Remove(s.Dir+"/bad.csv"))
	Must(t, os.Rename(s.Dir+"/away", s.Dir+"/bad.csv"))
	s.append(query)
	s.append(query)
	s.arrive("id;3")
	s.append(query)
	s.Want("SELECT text FROM '@bad.csv/' ORDER BY 1", `{"text":"x"}`, `{"text":"y"}`)
	s.Want("SELECT sum(id) AS n FROM '@out/'", `{"n":6}`)
	Is(t, s.position(s.out()).Rejected, 2)
}

func TestOfTwoRunsAtOnceOneIsFenced(t *testing.T) {
	s := newSite(t)
	s.arrive("id;1")
	overtake := func(dalang.Record) bool {
		s.append("FROM '@in/'")
		return true
	}
	err := s.Query("FROM '@in/'").Filter(overtake).Write(t.Context(), s.out(), dalang.Append, dalang.Incremental("j"))
	if !errors.Is(err, dalang.ErrFenced) {
		t.Errorf("got %v", err)
	}
	s.Want("FROM '@out/'", `{"id":1}`)
}

func (s *site) follow(query string) (ended chan error, stop func()) {
	return s.followInto(query, s.db.Table("t"))
}

// followInto runs a job until it is stopped.
func (s *site) followInto(query string, target dalang.Sink) (ended chan error, stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	ended = make(chan error, 1)
	go func() { ended <- s.Query(query).Write(ctx, target, dalang.Append, dalang.Follow("j")) }()
	return ended, cancel
}

func (s *site) await(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("waited in vain for %s", what)
		}
	}
}

func (s *site) awaitRows(n int) {
	s.t.Helper()
	s.await("the rows", func() bool {
		rows, _ := s.Query("FROM db.t").Collect(s.t.Context()) // the table may not exist yet
		return len(rows) >= n
	})
}

func TestAFollowerThatStartsTakesOver(t *testing.T) {
	s := newSite(t)
	s.arrive("id;1")
	first, stopFirst := s.follow("FROM '@in/'")
	defer stopFirst()
	s.awaitRows(1)
	mistaken, stopMistaken := s.follow("SELECT di FROM '@in/'")
	defer stopMistaken()
	WantError(t, <-mistaken, `no column "di"`)
	Is(t, s.position(s.db.Table("t")).Batch, 1)

	second, stopSecond := s.follow("FROM '@in/'")
	s.await("the second copy", func() bool { return s.position(s.db.Table("t")).Batch == 2 })
	s.arrive("id;2")
	if err := <-first; !errors.Is(err, dalang.ErrFenced) {
		t.Errorf("the first copy ended with %v", err)
	}
	s.awaitRows(2)
	stopSecond()
	Must(t, <-second)
	s.Want("FROM db.t ORDER BY id", `{"id":1}`, `{"id":2}`)
}

func TestAFollowerEndsAtAFailureThatStays(t *testing.T) {
	s := newSite(t)
	s.arrive("id;1")
	ended, stop := s.follow("SELECT 1 / id AS n FROM '@in/'")
	defer stop()
	s.awaitRows(1)
	s.arrive("id;0")
	WantError(t, <-ended, "division by zero")
}

func TestExplainingCommitsNothing(t *testing.T) {
	s := newSite(t)
	s.arrive("k;a")
	counts := s.Query("SELECT k, count(*) FROM '@in/' GROUP BY k")
	plan, err := s.Explain(t.Context(), counts.To(s.db.Table("t"), dalang.Upsert, dalang.Key("k"), dalang.Follow("j")))
	Must(t, err)
	WantParts(t, plan.String(), "ReadState", "KeepState", "j is at batch 0")
	s.WantError("FROM db.t", "t")
}

// The fixture has run its query once, so two rows wait in a window, in a session, and as keys of duplicates.
func TestAPositionOfVersion1(t *testing.T) {
	s := newSite(t)
	Must(t, os.CopyFS(s.Dir, os.DirFS("testdata/v1")))
	query, err := os.ReadFile(s.Dir + "/query.sql")
	Must(t, err)
	s.arrive("k,t,v;a,2026-01-01 00:20:00,2;a,2026-01-01 00:30:00,4;b,2026-01-02 00:00:00,0")
	s.append(string(query))
	s.Want("FROM '@out/' ORDER BY kind",
		`{"kind":"session","start":"2026-01-01 00:10:00","k":"a","n":4,"total":9}`,
		`{"kind":"window","start":"2026-01-01 00:00:00","k":"a","n":3,"total":7}`)

	marker, err := os.ReadFile(s.Dir + "/out/_SUCCESS")
	Must(t, err)
	later := regexp.MustCompile(`(version\\?":)1`).ReplaceAllString(string(marker), "${1}2")
	WriteFile(t, s.Dir+"/out/_SUCCESS", later)
	WantError(t, s.tryAppend(string(query)), "format version 2")
}
