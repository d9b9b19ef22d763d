package lake

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/dalang/dalang/internal/exec/format"
)

// A job that follows a table first reads all the files of one commit, and then those that each later commit has added.
// The files of a commit have a fixed order, and a batch may end after any of them. So its place is a commit, and the
// number of that commit's files which are still to be read.

// A Backlog has the files that a Feed has found after the job's place. It outlives a batch, so that a job which is far
// behind reads each commit once. C names a commit, and is the same on every machine.
type Backlog[C comparable, F any] struct {
	// additions starts with that of the place.
	additions []addition[C, F]
}

type addition[C comparable, F any] struct {
	commit C
	files  []F
}

// Resume forgets what lies before a place. If it does not have that, it forgets all, and reports false.
func (b *Backlog[C, F]) Resume(commit C, left int) bool {
	i := slices.IndexFunc(b.additions, func(a addition[C, F]) bool { return a.commit == commit })
	if i < 0 || left < 0 || left > len(b.additions[i].files) {
		b.additions = nil
		return false
	}
	b.additions = slices.Delete(b.additions, 0, i)
	files := b.additions[0].files
	b.additions[0].files = files[len(files)-left:]
	return true
}

// Add takes the next commit, also one that has added nothing.
func (b *Backlog[C, F]) Add(commit C, files []F) {
	b.additions = append(b.additions, addition[C, F]{commit, files})
}

// Last returns the latest commit that it has.
func (b *Backlog[C, F]) Last() C { return b.additions[len(b.additions)-1].commit }

// A Portion is the files of one batch, and the place after them.
type Portion[C comparable, F any] struct {
	Files  []F
	Commit C
	Left   int
	// Behind counts the rows after that.
	Behind int64
}

// Take returns the first files that have mostRows at most, but at least one, or with 0 all. They stay until Resume.
func (b *Backlog[C, F]) Take(mostRows int64, rowsOf func(F) int64) (p Portion[C, F]) {
	var taken int64
	isFull := false
	for _, a := range b.additions {
		count := 0
		for _, f := range a.files {
			rows := rowsOf(f)
			isFull = isFull || mostRows > 0 && taken > 0 && taken+rows > mostRows
			if isFull {
				p.Behind += rows
			} else {
				taken, count = taken+rows, count+1
			}
		}
		if count > 0 || !isFull {
			p.Files = append(p.Files, a.files[:count]...)
			p.Commit, p.Left = a.commit, len(a.files)-count
		}
	}
	return p
}

// News returns those of the portion. mark is its place, as the format spells that.
func (p Portion[C, F]) News(mark, extent any) (format.News, error) {
	text, err := json.Marshal(mark)
	until := format.Place{Mark: text}
	return format.News{Until: until, IsEmpty: len(p.Files) == 0, Behind: p.Behind, Unit: "rows", Extent: extent}, err
}

// CannotFollow returns the error of a table whose changes are not just new rows. The text says what has happened.
func CannotFollow(text string, args ...any) error {
	const advice = "reset the job and empty its target, to read the table anew, or read it whole in each batch"
	return fmt.Errorf("%w: %s; %s", format.ErrCannotFollow, fmt.Sprintf(text, args...), advice)
}
