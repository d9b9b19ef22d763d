//go:build !linux

package storage

// IsOpenForWriting cannot tell on this system.
func IsOpenForWriting(string) (isOpen, isKnown bool) { return false, false }
