package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"

	"github.com/dalang/dalang/internal/frontend/python"
)

// inputs is the state of a job's requests for pieces of its client's own tables. They go among the results, and each
// is answered by a request of the client's. They have numbers, since a task may be stopped while its answer comes.
type inputs struct {
	// asking is held for reading while a request is sent.
	asking sync.RWMutex
	// isOver says that no more are sent.
	isOver bool

	mu   sync.Mutex
	last int
	// awaited takes the answer to each open request.
	awaited map[int]chan []byte
}

// Supply implements jsonplan.Supplier.
func (j *job) Supply(ctx context.Context, request []byte) ([]byte, error) {
	number, answer := j.inputs.open()
	defer j.inputs.close(number)
	if err := j.askForInput(ctx, fmt.Appendf(nil, "%d %s", number, request)); err != nil {
		return nil, err
	}
	defer j.client.await()()
	select {
	case piece := <-answer:
		return piece, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (j *job) askForInput(ctx context.Context, payload []byte) error {
	j.inputs.asking.RLock()
	defer j.inputs.asking.RUnlock()
	if j.inputs.isOver {
		return errors.New("the job has ended")
	}
	return j.Deliver(ctx, python.AppendFrame(nil, python.InputFrame, payload))
}

func (in *inputs) open() (number int, answer chan []byte) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.awaited == nil {
		in.awaited = map[int]chan []byte{}
	}
	in.last++
	in.awaited[in.last] = make(chan []byte, 1)
	return in.last, in.awaited[in.last]
}

// close returns nil if the request is closed already.
func (in *inputs) close(number int) chan []byte {
	in.mu.Lock()
	defer in.mu.Unlock()
	answer := in.awaited[number]
	delete(in.awaited, number)
	return answer
}

// end must precede the closing of the results, since a task on a cluster may outlast its job.
func (in *inputs) end() {
	in.asking.Lock()
	defer in.asking.Unlock()
	in.isOver = true
}

// takeInput drops an answer that no task waits for any more.
func (s *Server) takeInput(w http.ResponseWriter, r *http.Request, j *job) error {
	number, err := strconv.Atoi(r.URL.Query().Get("request"))
	if err != nil {
		return errors.New("the parameter request must be the number of the frame that is answered")
	}
	answer := j.inputs.close(number)
	body := http.MaxBytesReader(w, r.Body, s.options.RequestBytes)
	if answer == nil {
		_, _ = io.Copy(io.Discard, body) // a client that is still sending would miss the reply
		return reply(w, http.StatusAccepted, j.current())
	}
	piece, err := io.ReadAll(body)
	if err != nil {
		err = fmt.Errorf("a piece of the client's table cannot be read: %w", err)
		j.cancel(err)
		return err
	}
	answer <- piece
	return reply(w, http.StatusAccepted, j.current())
}
