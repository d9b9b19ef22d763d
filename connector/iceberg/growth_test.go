package iceberg

import (
	"testing"
	"time"
)

func TestThePaceFollowsTheRetention(t *testing.T) {
	for _, c := range []struct {
		snapshots int
		age       string
		want      time.Duration
	}{
		{999, "", time.Second},
		{1000, "", time.Minute},
		{1000, "86400000", 9 * time.Second},
		{1000, "3600000", time.Second},
		{1000, "9223372036854775807", time.Minute},
	} {
		m := metadata{Snapshots: make([]snapshot, c.snapshots)}
		if c.age != "" {
			m.Properties = map[string]string{"history.expire.max-snapshot-age-ms": c.age}
		}
		if got := m.pace().Round(time.Second); got != c.want {
			t.Errorf("%v: got %v", c, got)
		}
	}
}
