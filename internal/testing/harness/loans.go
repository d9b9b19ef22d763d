package harness

import (
	"testing"

	"github.com/dalang/dalang/internal/data/table"
)

// Every test that has the harness checks the rule of ownership, also in its workers.
func init() { table.CheckLoans = testing.Testing() }
