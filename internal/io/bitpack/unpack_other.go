//go:build !amd64

package bitpack

// unpackGroups leaves all to the portable loop.
func unpackGroups([]uint32, []byte, int) (done int, most uint32) { return 0, 0 }
