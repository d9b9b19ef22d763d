package state_test

import (
	"context"
	"os"
	"testing"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/state"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/storage"
	. "github.com/dalang/dalang/internal/testing/harness"
)

// segment is one as a sink and a source.
type segment struct {
	format.Sealed
	folder *state.Folder
	*state.Writer
}

func (s segment) WriteOp(codec.Type, storage.Mode) (plan.Op, error) { return s.Writer, nil }

func (s segment) ReadOp(t codec.Type) (plan.Op, error) {
	return format.ReadTable("", t, func(context.Context, *step.Job, table.Fields) (format.Table, error) {
		columns, err := s.folder.Columns(s.Segment)
		return s.folder.Scan("", columns, []state.Segment{s.Segment}), err
	})
}

func newSegment(t *testing.T) segment {
	folder, err := state.NewFolder(t.TempDir())
	Must(t, err)
	t.Cleanup(folder.Close)
	return segment{folder: folder, Writer: folder.NewWriter("", "segment", false)}
}

const everyType = `
	SELECT i, NULL AS nothing, i % 2 = 0 AS b, (i * -4611686018427387904)::bigint AS n, i::smallint AS small, i / 3::float AS f,
		'NaN'::real AS nan, i * -12345678901234567890.12 AS d, repeat('é', i) AS s, '\x00ff'::bytea AS bytes,
		DATE '2026-01-01' + i AS day, 'infinity'::timestamp AS ts, TIMESTAMPTZ '2026-01-01 00:00:00.123456789Z' AS nanos,
		TIME '09:30' AS clock, INTERVAL '1 month 2 days 3 s' * i AS period, '0a1b2c3d-0000-4000-8000-00000000abcd'::uuid AS id,
		'{"a": 1}'::jsonb AS doc, [[i, NULL], [], NULL] AS list, {'a': [i], 'b': {'c': 'x'}} AS struct, map(['k'], [i]) AS map
	FROM (VALUES (0), (1), (NULL), (2)) v(i)`

func TestEveryTypeComesBack(t *testing.T) {
	h, s := Configured(t, "dalang.testing.batch-size", "3"), newSegment(t)
	rows := h.SQL(everyType + " UNION ALL BY NAME SELECT 3 AS i")
	Must(t, rows.Write(t.Context(), s, dalang.Append))
	Is(t, s.Segment.Rows, 5)
	WantSet(t, h.Read[dalang.Record](s), Collect(t, rows)...)
}

// The fixture is everyType, as version 1 wrote it.
func TestVersion1(t *testing.T) {
	h, s := Configured(t), newSegment(t)
	stored, err := os.ReadFile("testdata/segment-v1")
	Must(t, err)
	s.Segment.Rows, s.Segment.Bytes = 4, int64(len(stored))
	WriteFile(t, s.folder.Path("segment"), string(stored))
	WantSet(t, h.Read[dalang.Record](s), Collect(t, h.SQL(everyType))...)

	WriteFile(t, s.folder.Path("segment"), string(stored[:len(stored)-1]))
	WantError(t, ErrorOf(t, h.Read[dalang.Record](s)), "state file segment", "damaged")
	stored[len(stored)-9]++
	WriteFile(t, s.folder.Path("segment"), string(stored))
	WantError(t, ErrorOf(t, h.Read[dalang.Record](s)), "damaged")
}

func TestALargeSegmentIsReadInShares(t *testing.T) {
	h, s := Configured(t), newSegment(t)
	Must(t, h.SQL("SELECT i FROM generate_series(1, 600000) g(i)").Write(t.Context(), s, dalang.Append))
	WantText(t, h.Read[dalang.Record](s).Select("count(DISTINCT i) AS d", "count(*) AS n"), `{"d":600000,"n":600000}`)
}
