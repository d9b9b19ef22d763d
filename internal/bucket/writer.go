package bucket

import (
	"context"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dalang/dalang/internal/storage"
)

// pieceBytes is the size of piece n. S3 takes 10,000 pieces, so they grow, to make room for 2.4 TiB.
func pieceBytes(n int) int {
	const first, perDoubling, mostDoublings = 8 << 20, 1000, 6
	return first << min(n/perDoubling, mostDoublings)
}

// A writer uploads an object while it is written. Nobody sees it before finish.
type writer struct {
	ctx    context.Context
	client *client
	key    string
	only   Condition

	piece Piece
	// upload is nil while the object fits one piece.
	upload  Upload
	senders *errgroup.Group
	sending context.Context
}

func (c *client) newWriter(ctx context.Context, key string, only Condition) *writer {
	const piecesAtOnce = 3
	w := &writer{ctx: ctx, client: c, key: key, only: only}
	w.senders, w.sending = errgroup.WithContext(ctx)
	if w.senders.SetLimit(piecesAtOnce); c.service.InOrder {
		w.senders.SetLimit(1)
	}
	return w
}

func (w *writer) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		room := pieceBytes(w.piece.Number) - len(w.piece.Data)
		if room == 0 {
			if err := w.send(); err != nil {
				return 0, err
			}
		}
		n := min(room, len(rest))
		w.piece.Data, rest = append(w.piece.Data, rest[:n]...), rest[n:]
	}
	return len(p), context.Cause(w.sending)
}

func (w *writer) send() error {
	if w.upload == nil {
		err := w.client.do(w.ctx, w.key, func() (err error) {
			w.upload, err = w.client.bucket.Begin(w.ctx, w.key, w.only)
			return err
		})
		if err != nil {
			return err
		}
	}
	full := w.piece
	w.senders.Go(func() error {
		return w.client.do(w.sending, w.key, func() error {
			if err := w.sending.Err(); err != nil {
				return err
			}
			return w.upload.Send(w.sending, full)
		})
	})
	w.piece = Piece{full.Number + 1, full.Offset + int64(len(full.Data)), make([]byte, 0, pieceBytes(full.Number+1))}
	return context.Cause(w.sending)
}

// Close waits for the pieces that are on their way. The last is held back.
func (w *writer) Close() error {
	if err := w.senders.Wait(); err != nil {
		return err
	}
	return w.ctx.Err()
}

// finish follows Close. request is the client's do or publish.
func (w *writer) finish(ctx context.Context, request func(context.Context, string, func() error) error) error {
	err := request(ctx, w.key, func() error {
		if w.upload == nil {
			return w.client.bucket.Put(ctx, w.key, w.piece.Data, w.only)
		}
		return w.upload.Finish(ctx, w.piece)
	})
	if err == nil {
		w.upload = nil
	}
	return err
}

// abandon follows Close, and does nothing after a finish that succeeded.
func (w *writer) abandon() {
	if upload := w.upload; upload != nil {
		tidy(w.ctx, func(ctx context.Context) error {
			return w.client.do(ctx, w.key, func() error { return upload.Abort(ctx) })
		})
	}
	w.upload = nil
}

// A plainWriter makes its object appear when it is closed.
type plainWriter struct{ *writer }

func (w plainWriter) Close() error {
	defer w.abandon()
	if err := w.writer.Close(); err != nil {
		return err
	}
	// A request that was given up could still land, after whoever cleans up has looked.
	ctx, cancel := context.WithCancel(context.WithoutCancel(w.ctx))
	defer cancel()
	defer context.AfterFunc(w.ctx, func() { time.AfterFunc(tidyTime/2, cancel) })()
	return w.finish(ctx, w.client.do)
}

// Create implements storage.Store.
func (s store) Create(ctx context.Context, f storage.File) (io.WriteCloser, error) {
	c, key, err := s.connect(ctx, f)
	if err != nil {
		return nil, err
	}
	return plainWriter{c.newWriter(ctx, key, Condition{})}, nil
}
