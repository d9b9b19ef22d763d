package database

import (
	"context"
	"slices"

	"github.com/dalang/dalang/internal/exec/step"
)

// PrimaryKey implements format.Keyed. It gives none if the scan leaves out a part of the key.
func (s scan) PrimaryKey(ctx context.Context, job *step.Job) (positions []int, _ error) {
	if s.table.IsQuery {
		return nil, nil
	}
	var names []Value[string]
	err := s.db.pool(ctx, job).inspect(ctx, func(c Conn) (err error) {
		names, err = Select[Value[string]](ctx, c, s.db.PrimaryKey(s.table))
		return err
	})
	for _, name := range names {
		positions = append(positions, slices.Index(s.Schema().Names(), name.V))
	}
	if slices.Contains(positions, -1) {
		return nil, nil
	}
	return positions, err
}
