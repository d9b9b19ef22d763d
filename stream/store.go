package stream

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/exec/spill"
	"github.com/dalang/dalang/internal/system/storage"
)

// A store is a map of texts that keeps within a share of the memory's budget, as a log-structured merge tree.
//
// The latest values are in memory. When they outgrow their share, they are written to a sorted run on disk. A lookup
// tries memory, and then the runs from the newest. A run is merged with the one before once it is half as large,
// so there are only logarithmically many. Nothing here outlasts the process: the topic has the lasting copy.
//
// Lookups may be concurrent, but not with a change. The zero store is an empty one that cannot be changed.
type store struct {
	budget      *spill.Budget
	reservation *spill.Reservation
	recent      map[string]string
	recentBytes int64
	// runs has the oldest first. Their folder is made within tempDir, for the first.
	runs            []*run
	tempDir, folder string
	removeFolder    func()
	runsMade        int
}

func newStore(budget *spill.Budget, tempDir string) *store {
	return &store{budget: budget, reservation: budget.Reserve(), recent: map[string]string{}, tempDir: tempDir}
}

func (s *store) close() {
	for _, r := range s.runs {
		r.remove()
	}
	if s.removeFolder != nil {
		s.removeFolder()
	}
	s.reservation.Release()
}

func (s *store) get(key []byte) (value string, exists bool, err error) {
	value, exists = s.recent[string(key)]
	for i := len(s.runs) - 1; i >= 0 && !exists && err == nil; i-- {
		value, exists, err = s.runs[i].get(key)
	}
	return value, exists, err
}

// withPrefix returns the values of the keys that have one.
func (s *store) withPrefix(prefix string) (map[string]string, error) {
	found := map[string]string{}
	keep := func(key, value string) {
		if strings.HasPrefix(key, prefix) {
			found[key] = value
		}
	}
	for _, r := range s.runs {
		c := r.open()
		for c.next() {
			keep(c.key, c.value)
		}
		if c.err != nil {
			return nil, c.err
		}
	}
	for key, value := range s.recent {
		keep(key, value)
	}
	return found, nil
}

// entryBytes is about what a map takes for a key and a value, besides their bytes.
const entryBytes = 80

// set is followed by settle, after some calls.
func (s *store) set(key, value []byte) {
	old, exists := s.recent[string(key)]
	if !exists {
		s.recentBytes += int64(len(key)) + entryBytes
	}
	s.recentBytes += int64(len(value) - len(old))
	s.recent[string(key)] = string(value)
}

// settle spills if need be, and tells the budget what the store holds.
func (s *store) settle(ctx context.Context) error {
	const sharesOfBudget = 4 // the rest is for the batches
	if s.recentBytes > s.budget.Limit()/sharesOfBudget {
		if err := s.spill(); err != nil {
			return fmt.Errorf("spilling the totals: %w", err)
		}
	}
	held := s.recentBytes
	for _, r := range s.runs {
		held += r.indexBytes
	}
	_, err := s.reservation.Resize(ctx, held)
	return err
}

func (s *store) spill() error {
	err := s.addRun(func(w *runWriter) error {
		for _, key := range slices.Sorted(maps.Keys(s.recent)) {
			w.add(key, s.recent[key])
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.recent, s.recentBytes = map[string]string{}, 0
	for n := len(s.runs); n >= 2 && 2*s.runs[n-1].size >= s.runs[n-2].size; n-- {
		older, newer := s.runs[n-2], s.runs[n-1]
		if err := s.addRun(func(w *runWriter) error { return merge(w, older.open(), newer.open()) }); err != nil {
			return err
		}
		s.runs = slices.Delete(s.runs, n-2, n)
		older.remove()
		newer.remove()
	}
	return nil
}

func (s *store) addRun(fill func(*runWriter) error) (err error) {
	if s.folder == "" {
		s.folder, s.removeFolder, err = storage.TempFolder(s.tempDir, "totals")
	}
	if err != nil {
		return err
	}
	s.runsMade++
	r, err := writeRun(filepath.Join(s.folder, fmt.Sprint(s.runsMade)), fill)
	if err == nil {
		s.runs = append(s.runs, r)
	}
	return err
}
