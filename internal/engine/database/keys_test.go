package database_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dalang/dalang"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/platform/local"
)

func TestAJoinInTheKernelsHandsItsKeysToTheDatabase(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		var values []string
		for i := range 3000 {
			values = append(values, fmt.Sprintf("(%d, %d, 'n%[2]d')", i%2, i))
		}
		s.exec(t, "CREATE TABLE sifted (odd integer, id integer, name varchar(9))")
		s.exec(t, "INSERT INTO sifted VALUES "+strings.Join(values, ", "))
		s.exec(t, s.by("ANALYZE sifted", "ANALYZE sifted", "ANALYZE TABLE sifted"))
		h := NewHarness(t, dalang.Config{"dalang.platforms": "local"}, local.New(), s.owner())
		sifted := h.Read[dalang.Record](s.owner().Table("sifted")).View("sifted")
		const few = "SELECT id FROM sifted JOIN (VALUES ('n7'), ('N9'), ('n8'), (NULL)) v(name) USING (name) WHERE odd = 1"
		WantText(t, h.SQL(few, sifted), `{"id":7}`)
		Is(t, h.Operator(t, "Read").Rows, 1)
		near := h.FromSlice(Range(300)).Map(func(i int) struct{ ID int } { return struct{ ID int }{1000 + i} })
		Is(t, len(Collect(t, h.SQL("SELECT name FROM sifted JOIN near USING (id)", sifted, near.View("near")))), 300)
		Is(t, h.Operator(t, "Read").Rows, 300)
	})
}
