package pgwire

import (
	"testing"

	. "github.com/dalang/dalang/internal/testing/harness"
)

func TestAClientThatOnlyReadsMaySummarize(t *testing.T) {
	c := serve(t, setup{}).connect()
	c.want("1 2 3", "SELECT min, q50, max FROM (SUMMARIZE people) WHERE column_name = 'id'")
	c.want("a 7", "SELECT column_name, avg FROM (SUMMARIZE SELECT $1::bigint AS a)", 7)
	_, err := c.ask("SUMMARIZE people")
	Must(t, err)
}
