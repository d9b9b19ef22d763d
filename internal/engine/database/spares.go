package database

import (
	"context"
	"slices"
	"sync"
	"time"
)

// A follower runs many small jobs, and to connect would take longer than all the rest of one. So while a ledger or
// a feed is open, a database keeps the connections that jobs are done with, outside any transaction.

// A Reusable is a Conn that can serve another job.
type Reusable interface {
	Conn
	// Rest ends the transaction, and frees its locks. It reports false if the connection can only be closed.
	Rest(ctx context.Context) bool
	// Resume begins a transaction, as Address.Connect does.
	Resume(ctx context.Context, writes bool) error
}

const (
	mostSpares = 4
	// sparePatience bounds the wait for a server that has gone without a word.
	sparePatience = 3 * time.Second
)

type spares struct {
	mu      sync.Mutex
	holders int
	resting []Reusable
}

func (s *spares) hold() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holders++
}

func (s *spares) letGo() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holders--
	if s.holders == 0 {
		s.closeAll()
	}
}

// closeAll is called with mu held.
func (s *spares) closeAll() {
	for _, c := range s.resting {
		c.Close()
	}
	s.resting = nil
}

// release takes the place of Close.
func (s *spares) release(c Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), sparePatience)
	defer cancel()
	reusable, isReusable := c.(Reusable)
	if isReusable && s.holders > 0 && len(s.resting) < mostSpares && reusable.Rest(ctx) {
		s.resting = append(s.resting, reusable)
	} else {
		c.Close()
	}
}

// take returns nil if there is none. If one has been cut, as by a restart of the server, so have the others.
func (s *spares) take(parent context.Context, writes bool) Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.resting) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(parent, sparePatience)
	defer cancel()
	c := s.resting[0]
	if c.Resume(ctx, writes) != nil {
		s.closeAll()
		return nil
	}
	s.resting = slices.Delete(s.resting, 0, 1)
	return c
}

// with calls use in a transaction, which is rolled back unless use commits it.
func (db *database) with(ctx context.Context, writes bool, use func(Conn) error) error {
	c, err := db.open(ctx, writes)
	if err != nil {
		return err
	}
	defer db.spares.release(c)
	return db.scrub(use(c))
}
