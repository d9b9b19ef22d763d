package storage

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

type lockState int

const (
	lockTaken lockState = iota
	lockBusy
	lockUnsupported
)

// lockName is a hidden folder that exists while a writer holds it. The parent
// itself would not do, since other programs lock folders too.
const lockName = ".dalang-lock"

// waitForLock locks a folder against other writers. Where folders cannot be
// locked it goes on without: single writers are still all or nothing.
func waitForLock(ctx context.Context, parent string) (unlock func(), err error) {
	const retryAfter = 2 * time.Millisecond
	dir := filepath.Join(parent, lockName)
	for {
		if err := os.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
			return func() {}, nil // the write that follows will tell the cause
		}
		if unlock, state := tryLock(dir, os.O_RDONLY); state != lockBusy {
			return func() {
				_ = os.Remove(dir)
				unlock()
			}, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(retryAfter):
		}
	}
}
