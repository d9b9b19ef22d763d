package expr

import (
	"errors"
	"fmt"

	"github.com/dalang/dalang/internal/data/table"
)

// A short query can ask for far more text than there is memory: replace(s, 'x', s) squares its size, and a batch
// multiplies that by its rows. So each operation that makes text says first how much, and draws that from an
// allowance. If a batch runs out, its caller tries again with fewer rows. If a single row does, the query fails.
const (
	// maxText is the longest value that a function makes.
	maxText = 256 << 20
	// foldBytes is the most that is computed while a query is bound, since the plan keeps it.
	foldBytes = 64 << 10
)

// ErrTooManyRows asks for a batch to be evaluated in smaller pieces. No single row gives it.
var ErrTooManyRows = errors.New("the batch makes too much text")

// ErrTextTooLong is the error of a value past the limit.
var ErrTextTooLong = fmt.Errorf("the result would be longer than the limit of %d MiB", maxText>>20)

// CheckLength refuses to make a text of so many bytes, if that is past the limit.
func CheckLength(bytes int64) error {
	if bytes > maxText {
		return ErrTextTooLong
	}
	return nil
}

// An allowance is the bytes of text that the evaluation of one batch may still make.
type allowance struct {
	// forOneRow is what a batch of a single row starts with.
	forOneRow int64
	left      int64
	rows      int
}

// newAllowance gives one row the memory that there is for it, within bounds.
func newAllowance(memory int64) *allowance {
	const leastForOneRow = 64 << 20
	return &allowance{forOneRow: min(max(memory, leastForOneRow), table.MaxRowBytes)}
}

func (a *allowance) reset(rows int) {
	a.left, a.rows = table.MaxBatchBytes, rows
	if rows <= 1 {
		a.left = a.forOneRow
	}
}

// draw takes the bytes of one operation's results.
func (a *allowance) draw(bytes int64) error {
	a.left -= bytes
	switch {
	case a.left < 0 && a.rows > 1:
		return ErrTooManyRows
	case bytes > maxText:
		return ErrTextTooLong
	case a.left < 0 && a.forOneRow < table.MaxRowBytes:
		const message = "one row would make more than the limit of %d MiB of text; raise dalang.memory"
		return fmt.Errorf(message, a.forOneRow>>20)
	case a.left < 0:
		return table.ErrRowTooLarge
	}
	return nil
}

// A sizer gives at least the bytes of text that a kernel would make of its arguments.
type sizer func(args []table.Vector) int64

// sizerOf returns nil for an operation that makes no text. Unless a signature says otherwise, its result is taken to
// be about as long as its first argument.
func sizerOf(e *Expr) sizer {
	signature := e.Signature()
	switch {
	case signature != nil && signature.size != nil:
		return signature.size()
	case e.Type.Kind != table.Text && e.Type.Kind != table.Bytes || len(e.Args) == 0:
		return nil
	case e.Args[0].Type.Kind.IsNested():
		return func(args []table.Vector) int64 { return min(int64(args[0].Bytes()), maxText) }
	}
	return func(args []table.Vector) int64 { return min(args[0].TextBytes(), maxText) }
}

// sharesArguments is the size of a result that is only a part of them.
func sharesArguments() sizer { return nil }

// copiesArguments is that of one which has them all.
func copiesArguments() sizer {
	return func(args []table.Vector) (bytes int64) {
		for _, arg := range args {
			bytes += int64(arg.Bytes())
		}
		return bytes
	}
}

// sizeByRow gives a signature's size by that of one result, for a row in which no argument is NULL.
func sizeByRow(size func(args []table.Vector, row int) int64) func() sizer {
	return func() sizer { return sumOverRows(size) }
}

func sumOverRows(size func(args []table.Vector, row int) int64) sizer {
	return func(args []table.Vector) (bytes int64) {
		nulls := anyNull(nil, args)
		for row := range args[0].Len() {
			if nulls == nil || !nulls[row] {
				bytes += min(size(args, row), maxText+1)
			}
		}
		return bytes
	}
}

func textAt(args []table.Vector, arg, row int) string { return args[arg].As[string]()[row] }

func bytesAt(args []table.Vector, arg, row int) int64 { return int64(len(textAt(args, arg, row))) }

// countAt returns an argument that says how many, cut to where any more would be as much too many.
func countAt(args []table.Vector, arg, row int) int64 {
	return min(max(args[arg].As[int64]()[row], 0), maxText+1)
}
