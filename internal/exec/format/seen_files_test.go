package format

import (
	"maps"
	"slices"
	"testing"
	"time"
)

func TestFilesThatAreLongGoneAreForgotten(t *testing.T) {
	c := comparison{seen: seenFiles{
		"a/old": {gone: time.Now().Add(-rememberGone - time.Hour).Unix()}, "a/recent": {gone: time.Now().Unix()},
		"a/here": {size: 1, modified: -5, content: "\x00\xff"}, "b": {},
	}}
	c.noteGone(map[string]bool{"a/here": true})
	if paths := slices.Sorted(maps.Keys(c.seen)); !slices.Equal(paths, []string{"a/here", "a/recent", "b"}) {
		t.Errorf("it remembers %q", paths)
	}
	encoded := c.seen.encode()
	if decoded, err := decodeSeen(encoded); err != nil || !maps.Equal(decoded, c.seen) {
		t.Errorf("it comes back as %v, with the error %v", decoded, err)
	}
	for length := 1; length < len(encoded); length++ {
		if _, err := decodeSeen(encoded[:length]); err == nil {
			t.Errorf("its first %d bytes pass for all", length)
		}
	}
}
