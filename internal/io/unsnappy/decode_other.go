//go:build !amd64

package unsnappy

import "github.com/klauspost/compress/s2"

func decode(to, block []byte, _ int) error {
	if _, err := s2.Decode(to, block); err != nil {
		return errCorrupt
	}
	return nil
}
