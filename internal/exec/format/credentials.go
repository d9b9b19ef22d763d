package format

import (
	"errors"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/storage"
)

// CredentialsOption is how a query names the credentials of one location.
const CredentialsOption = "credentials"

// WithCredentials returns a location that reaches its store with a file of credentials, if path is not empty.
func WithCredentials(l Location, path string) Location {
	if l == nil || path == "" {
		return l
	}
	if earlier, has := l.(credentialed); has {
		l = earlier.Location
	}
	return credentialed{l, path}
}

type credentialed struct {
	Location
	path string
}

func (c credentialed) ReadOp(t codec.Type) (plan.Op, error) { return c.apply(c.Location.ReadOp(t)) }

func (c credentialed) WriteOp(t codec.Type, mode storage.Mode) (plan.Op, error) {
	return c.apply(c.Location.WriteOp(t, mode))
}

func (c credentialed) apply(op plan.Op, err error) (plan.Op, error) {
	if err != nil {
		return nil, err
	}
	switch op := op.(type) {
	case readText:
		op.credentials = c.path
		return op, nil
	case readObjects:
		op.credentials = c.path
		return op, nil
	case tableSource:
		op.credentials = c.path
		return op, nil
	case fileSource:
		op.credentials = c.path
		return op, nil
	case tableSink:
		op.credentials = c.path
		return op, nil
	case writeFiles:
		op.credentials = c.path
		return op, nil
	}
	return nil, errors.New("WithCredentials takes a location of files")
}
