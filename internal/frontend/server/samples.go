package server

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/dalang/dalang/internal/frontend/python"
)

// samples is the state of a job's questions to its client: whether a Python function gives there what it gave in a
// worker. They go among the results, one at a time, and each is answered by a request.
type samples struct {
	// verdicts has room for one.
	verdicts chan verdict
	mu       sync.Mutex
	// isOver says that no more are sent.
	isOver bool
}

type verdict struct {
	content []byte
	isLast  bool
}

// Compare implements jsonplan.Comparer.
func (j *job) Compare(ctx context.Context, sample []byte) []byte {
	// A client answers between two results, and may be busy with one for long.
	const patience = 5 * time.Second
	j.samples.mu.Lock()
	defer j.samples.mu.Unlock()
	if j.samples.isOver {
		return nil
	}
	j.samples.isOver = true // unless an answer comes, since a late one would be taken for that of the next
	if j.Deliver(ctx, python.AppendFrame(nil, python.SampleFrame, sample)) != nil {
		return nil
	}
	select {
	case v := <-j.samples.verdicts:
		j.samples.isOver = v.isLast
		return v.content
	case <-time.After(patience):
	case <-ctx.Done():
	}
	return nil
}

// end must precede the closing of the results, since a task on a cluster may outlast its job.
func (s *samples) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isOver = true
}

func takeVerdict(w http.ResponseWriter, r *http.Request, j *job) error {
	const largest = 1 << 20
	content, err := io.ReadAll(http.MaxBytesReader(w, r.Body, largest))
	if err != nil {
		return err
	}
	select {
	case j.samples.verdicts <- verdict{content, r.URL.Query().Get("last") == "true"}:
	default:
	}
	return reply(w, http.StatusAccepted, j.current())
}
