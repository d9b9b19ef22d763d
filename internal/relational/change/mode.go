package change

import (
	"fmt"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/system/storage"
)

// A Mode says what a write does to a target that exists.
type Mode int

// The modes. The first three are those that every sink has.
const (
	Create    = Mode(storage.Create)
	Overwrite = Mode(storage.Overwrite)
	Append    = Mode(storage.Append)
	Upsert    = Mode(iota)
	ReplacePartitions
)

var modeNames = []string{"create", "overwrite", "append", "upsert", "replace_partitions"}

func (m Mode) String() string {
	if m < Create || m > ReplacePartitions {
		return fmt.Sprintf("Mode(%d)", int(m))
	}
	return modeNames[m]
}

// ModeNamed takes a name as commands and plans spell it.
func ModeNamed(name string) (Mode, error) {
	found := table.Match(strings.ReplaceAll(name, "-", "_"), modeNames)
	if found == nil {
		return 0, table.NoSuch("mode", name, modeNames)
	}
	return Mode(found[0]), nil
}
