//go:build !linux

package ship

import "errors"

type frozenCopy struct{}

func freeze() (*frozenCopy, error) { return nil, errors.ErrUnsupported }

func (*frozenCopy) page(uintptr) ([]byte, error) { return nil, errors.ErrUnsupported }
