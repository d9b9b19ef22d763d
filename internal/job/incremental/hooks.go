package incremental

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/dalang/dalang/internal/exec/format"
)

// tellFeeds gives those that want it the places which have been committed.
func (r *runner) tellFeeds() {
	for _, s := range r.sources {
		if listener, listens := s.feed.(format.CommitListener); listens {
			listener.Committed(format.Place{Mark: r.at.Sources[s.name].Mark})
		}
	}
}

// PositionAt returns that of a job which has read one source up to a mark, and has no state.
func PositionAt(source string, mark json.RawMessage) ([]byte, error) {
	return json.Marshal(position{Version: positionVersion, Sources: map[string]place{source: {Mark: mark}}})
}

// SourcesOf names those of a position. One that cannot be decoded has none.
func SourcesOf(text []byte) []string {
	p, _ := decodePosition("", text)
	return slices.Sorted(maps.Keys(p.Sources))
}
