package duckdb_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode"

	"github.com/dalang/dalang"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/oracle"
)

const samples = `CREATE TABLE samples AS SELECT i AS id, nullif(i % 4, 3) AS n,
	['12', 'a,b,,é', '', NULL, ' 7 ', '2024-02-30', '{"k": [1, {"x": "y"}]}'][i % 7 + 1] AS s,
	TIMESTAMP '2023-12-28 11:59:58.123456' + i * INTERVAL '37 hours' AS t, (DATE '1999-12-25' + (i * i * 9)::int) AS d,
	[[3, 1, NULL, 3], [], NULL, [i]][i % 4 + 1]::bigint[] AS l, CASE WHEN i % 5 > 0 THEN {'a': i, 'b': {'c': s}} END AS r,
	MAP {'k': i, 'j': NULL} AS m FROM range(30) t(i)`

// PostgreSQL lacks these, so DuckDB says what they mean.
func TestFunctionsThatOnlyDuckDBHas(t *testing.T) {
	expressions := strings.Split(`TRY_CAST(s AS int); TRY_CAST(s AS date); if(n > 0, s, 'none'); contains(s, ',')
		r.a; r.b.c; r['b']['c']; samples.r.a + 1; m['k']; map_contains(m, 'j'); {'x': n, 'y': [id]}.y[1]; struct_pack(x := s).x
		len(l); list_extract(l, -1); list_contains(l, 3); list_sum(l)::bigint; list_min(l); list_max(l); len(list_distinct(l))
		list_slice(l, 2, -1)[1]; flatten([l, [n]])[2]; list_sort(map_keys(m))[1]; map(['a', s || 'z'], [n, id])['a'] WHERE s <> ''
		list_transform(l, lambda x: x * n + id)[2]; len(list_filter(l, lambda x: x > n))
		list_transform([r], lambda x: list_filter(l, lambda y: y > x.a))[1][1]
		string_split(s, ',')[3]; len(string_split(s, '')); regexp_extract(s, '(\d)(\d)', 2); regexp_extract_all(s, '\w')[2]
		json_valid(s); json_extract_string(s, '$.k[#-1].x') WHERE s LIKE '{%'; json_keys(s)[1] WHERE s LIKE '{%'
		strftime(t, '%Y-%m-%d %H:%M:%S.%f %-d %j %a %B %y %I%p %u %w %U %W %V %G %g %%'); dayname(d); monthname(d)
		strptime(strftime(t, '%d/%b/%y %I:%M %p'), '%d/%b/%y %I:%M %p'); try_strptime(s, '%d'); try_strptime(s, '%Y-%m-%d')
		date_diff('month', d, t); date_diff('week', d, t); date_diff('hour', t, d); date_diff('century', d, t); last_day(t)
		time_bucket(INTERVAL '2 weeks', t); time_bucket(INTERVAL '5 months', d); epoch_ms(t); epoch_ms(id * 999); dayofweek(d)
		t + INTERVAL (n) DAY; t - INTERVAL 90 MINUTES; xor(id, n); to_base64('ab'::blob)`, "\n")
	o := newOracle(t, samples)
	files := oracle.Files{Dir: t.TempDir(), Names: []string{"samples"}}
	Must(t, o.Save(files))
	h := NewHarness(t, dalang.Config{"dalang.testing.batch-size": "7"})
	for expression := range strings.SplitSeq(strings.Join(expressions, "; "), "; ") {
		value, condition, _ := strings.Cut(expression, " WHERE ")
		query := "SELECT id, " + value + " FROM samples"
		if condition != "" {
			query += " WHERE " + condition
		}
		want, err := o.Rows(query)
		if err != nil {
			t.Errorf("%s: %v", query, err)
			continue
		}
		checkQuery(t, h, files, query, want, false)
	}
}

// DuckDB has its own tables of Unicode, of another version.
func TestCaseOfEveryLetter(t *testing.T) {
	type letter struct{ S string }
	var letters []letter
	var want []string
	for r := range rune(0x1F000) {
		if unicode.IsGraphic(r) && !unicode.In(r, unicode.Lo) {
			letters = append(letters, letter{string(r)})
			want = append(want, fmt.Sprintf("%c%c", unicode.ToLower(r), unicode.ToUpper(r)))
		}
	}
	for name, h := range placements(t) {
		got := Collect(t, h.FromSlice(letters).Select("lower(s) || upper(s) AS s").As[letter]())
		for i, l := range got {
			if l.S != want[i] {
				t.Errorf("%s: %+q gives %+q, want %+q", name, letters[i].S, l.S, want[i])
			}
		}
		Is(t, len(got), len(want))
	}
}
