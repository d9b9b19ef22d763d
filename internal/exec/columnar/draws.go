package columnar

import (
	cryptorand "crypto/rand"
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
)

// A drawingProject is a Project with random columns. Its seed is chosen when it is lowered, and so anew for each job
// and each turn of a loop. The values depend on that and on the places of the rows, so a retried task gives the same.
type drawingProject struct {
	borrower
	// others has a constant in place of each draw.
	others Project
	// draws has the number of the draw at each such position.
	draws map[int]int64
	seed  [16]byte
}

// withDraws returns the kernel of a Project.
func withDraws(p Project) step.Kernel {
	if !slices.ContainsFunc(p.Exprs, (*expr.Expr).IsVolatile) {
		return p
	}
	d := drawingProject{others: Project{Exprs: slices.Clone(p.Exprs)}, draws: map[int]int64{}}
	for position, e := range p.Exprs {
		if e.Op == expr.OpDraw {
			d.draws[position], d.others.Exprs[position] = e.Args[0].Value.(int64), e.Args[0]
		}
	}
	_, _ = cryptorand.Read(d.seed[:]) // it never fails
	return d
}

func (d drawingProject) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	streams := map[int]*rand.ChaCha8{}
	for position, number := range d.draws {
		key := binary.LittleEndian.AppendUint64(d.seed[:], uint64(number))
		key = binary.LittleEndian.AppendUint64(key, uint64(t.Partition))
		streams[position] = rand.NewChaCha8([32]byte(key))
	}
	var arena table.Arena
	return d.others.Run(t, in, func(batch any) error {
		b := batch.(*table.Batch)
		arena.Reset()
		for position, stream := range streams {
			values := arena.Make[int64](b.Rows)
			for row := range values {
				values[row] = int64(stream.Uint64())
			}
			b.Columns[position] = table.VectorOf(values, nil)
		}
		return emit(b)
	})
}
