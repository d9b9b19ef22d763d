package bitpack

import "golang.org/x/sys/cpu"

// AVX2 unpacks a group at once. Each half of a register is loaded with the bytes of four integers. A shuffle gives
// each integer the four bytes from its first on, a shift drops the bits before it, and a mask those after it.

// widestInLane is the most bits that lie within four bytes wherever they start.
const widestInLane = 25

// A layout has those operands for one width.
type layout struct {
	shuffle [4 * GroupSize]byte
	shifts  [GroupSize]uint32
	mask    uint32
}

var layouts = func() (layouts [widestInLane + 1]layout) {
	for width := range layouts {
		l := &layouts[width]
		l.mask = 1<<width - 1
		for i := range GroupSize {
			bit, startOfHalf := i*width, i/4*(width/2)
			l.shifts[i] = uint32(bit % 8)
			for j := range 4 {
				l.shuffle[4*i+j] = byte(bit/8 - startOfHalf + j)
			}
		}
	}
	return layouts
}()

// unpackGroups does as many whole groups as it can.
func unpackGroups(to []uint32, packed []byte, width int) (done int, most uint32) {
	groups := len(to) / GroupSize
	if groups == 0 || width > widestInLane || !cpu.X86.HasAVX2 {
		return 0, 0
	}
	const halfBytes = 16
	read := packed[:groups*width+halfBytes]
	return groups * GroupSize, unpackAVX2(&to[0], &read[0], groups, width, &layouts[width])
}

//go:noescape
func unpackAVX2(to *uint32, packed *byte, groups, width int, l *layout) (most uint32)
