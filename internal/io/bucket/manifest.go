package bucket

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/system/storage"
)

// A folder is written by runs. Each has a marker there while it works, and names its parts after itself.
// It commits by replacing the manifest, _SUCCESS, on the condition that this has not changed.
// docs/stores.md gives the layout.
const (
	markerPrefix    = "_dalang-run-"
	manifestVersion = 2
	// versionWithJobs keeps an earlier release from a folder whose positions it would drop.
	versionWithJobs = 3
)

// ownPartPattern captures a part's run, and how many folders lie between it and the manifest.
var ownPartPattern = regexp.MustCompile(`^part-\d{5,}-([A-Z2-7]{16})-(\d+)-[A-Z2-7]{8}`)

// A run's ID is random letters, and then a checksum of those and of its folder's URL. The checksum tells a part that
// was written for a folder, and counts only once it is committed, from one that was copied in from another.
const randomLetters, checksumLetters = 10, 6

func newRunID(folderURL string) string { return signRun(rand.Text()[:randomLetters], folderURL) }

func signRun(random, folderURL string) string {
	return random + checksumOf(random + folderURL)[:checksumLetters]
}

func checksumOf(text string) string {
	const letters = 16
	sum := sha256.Sum256([]byte(text))
	return base32.StdEncoding.EncodeToString(sum[:])[:letters]
}

// isSigned reports whether a part was written for this very folder.
func (f folderState) isSigned(part Object) bool {
	run, _, ours := originOf(part.Key)
	return ours && run == signRun(run[:randomLetters], f.url)
}

// originOf returns the run that wrote a key and the folder that it wrote, if it is named as our parts are.
func originOf(key string) (run, root string, ours bool) {
	root, name := path.Split(key)
	match := ownPartPattern.FindStringSubmatch(name)
	if match == nil {
		return "", "", false
	}
	for depth, _ := strconv.Atoi(match[2]); depth > 0 && root != ""; depth-- {
		root = parentOf(root)
	}
	return match[1], root, true
}

// taskOf returns the start of a part's key, which the other attempts of its task share.
func taskOf(key string) string { return key[:strings.LastIndex(key, "-")+1] }

func parentOf(key string) string {
	parent, _ := path.Split(strings.TrimSuffix(key, "/"))
	return parent
}

type manifest struct {
	// Version is 0 if another system wrote the file.
	Version int `json:"dalang"`
	// Folder is the checksum of the URL that the manifest was written for. Version 1 lacks it.
	Folder string   `json:"folder"`
	Parts  []string `json:"parts"`
	// Removed has the parts that the commit went on to delete, each with its stamp. Version 1 lacks it.
	Removed map[string]string `json:"removed,omitempty"`
	// After has revisions that this one descends from, the latest first. Version 1 lacks it.
	After []string `json:"after,omitempty"`
	// Jobs is that of version 3, or of a file that was copied from a disk.
	Jobs *storage.Jobs `json:"jobs,omitempty"`
}

// stampOf tells a listed object from a later one of its name. A version alone may be a mere digest of the content.
func stampOf(o Object) string {
	return fmt.Sprint(o.Modified.Unix(), " ", strings.Trim(o.Version, `"`))
}

// A folderState says which of a folder's parts count.
type folderState struct {
	root, url string
	// success is nil if there is no such file.
	success *Object
	manifest
	positions map[string]int
	// tasks has the taskOf each listed part.
	tasks map[string]bool
	runs
}

func (c *client) readManifest(ctx context.Context, root string) (f folderState, err error) {
	var text []byte
	for range mostConflicts {
		f = folderState{root: root, url: c.url(root), positions: map[string]int{}, tasks: map[string]bool{}}
		f.success, err = c.stat(ctx, root+storage.SuccessMarker)
		if f.success == nil {
			return f, err
		}
		text = make([]byte, f.success.Size)
		err = c.read(ctx, *f.success, 0, text)
		if !errors.Is(err, ErrConflict) {
			break
		}
	}
	if err != nil {
		return f, err
	}
	if err := json.Unmarshal(text, &f.manifest); err != nil && strings.HasPrefix(string(text), `{"dalang"`) {
		return f, c.explain(f.success.Key, fmt.Errorf("the list of parts is damaged: %w", err))
	}
	if f.Version > versionWithJobs {
		err := fmt.Errorf("it has format version %d, and this dalang reads up to version %d", f.Version, versionWithJobs)
		return f, c.explain(f.success.Key, err)
	}
	if f.Jobs != nil {
		f.Jobs, err = storage.JobsIn(text)
	}
	if err != nil {
		return f, c.explain(f.success.Key, err)
	}
	for i, part := range f.Parts {
		f.positions[root+part] = i
		f.tasks[taskOf(root+part)] = true
	}
	return f, nil
}

// readState is for a reader, who has listed these objects. It asks for the markers only if they matter.
// A run commits before it removes its marker, so the manifest is read last.
func (c *client) readState(ctx context.Context, root string, listed []Object) (folderState, error) {
	f, err := c.readManifest(ctx, root)
	if err != nil || !f.needsMarkers(listed) {
		return f, err
	}
	writers, err := c.readRuns(ctx, root)
	if err != nil {
		return folderState{}, err
	}
	f, err = c.readManifest(ctx, root)
	f.runs = writers
	return f, err
}

func (f folderState) needsMarkers(listed []Object) bool {
	for _, o := range listed {
		if f.names(o) {
			continue
		}
		if _, root, ours := originOf(unhide(o.Key)); ours && root == f.root {
			return true
		}
	}
	return false
}

// names reports whether the manifest has an object, as a part or as one that was removed.
func (f folderState) names(o Object) bool {
	_, listed := f.positions[o.Key]
	stamp, removed := f.Removed[strings.TrimPrefix(o.Key, f.root)]
	return listed || removed && stamp == stampOf(o)
}

// A standing says whether a part belongs to its folder's content.
type standing int

const (
	current  standing = iota // it was committed, or another program added it
	obsolete                 // it was replaced, or its run has not committed it
	unclear                  // it may be either, so it is neither read nor deleted
)

// standingOf calls a part obsolete only on evidence. That the manifest does not list it is none: a manifest that was
// copied in from another folder, or put back from a backup, says nothing of the commits whose list it has replaced.
func (f folderState) standingOf(part Object) standing {
	run, _, ours := originOf(part.Key)
	_, listed := f.positions[part.Key]
	_, running := f.markers[run]
	switch {
	case listed:
		return current
	case f.names(part), running && !f.mayHaveCommitted(run):
		return obsolete
	case f.Version == 0:
		return current
	case running:
		return unclear
	case f.Version == 1 && f.isSigned(part):
		// The part's commit would have written a later version. It made none, or this manifest was copied over it.
		return unclear
	case f.Version == 1:
		return standingByAge(part, ours, *f.success)
	case !f.isSigned(part) || f.Folder != checksumOf(f.url):
		return current
	case f.tasks[taskOf(part.Key)]:
		// Another attempt of its task was committed.
		return obsolete
	}
	// A failed job's task wrote it late, or it was committed, and then it or an earlier manifest was put back.
	return unclear
}

// standingByAge is for an unlisted part beside a manifest of version 1, which has no record of what it replaced.
// Such a commit dropped every earlier part with a name like ours. Another program's earlier part it may have replaced,
// or not seen. A later part was added since, though one with a name like ours may be a cancelled task's.
func standingByAge(part Object, ours bool, manifest Object) standing {
	// Listings and single requests give times to different precisions.
	age := manifest.Modified.Truncate(time.Second).Sub(part.Modified.Truncate(time.Second))
	switch {
	case ours && age >= 0:
		return obsolete
	case !ours && age <= 0:
		return current
	}
	return unclear
}

// isDoubtful reports whether a part may hold rows that an Append would lose or misjudge. That is more than the unclear
// ones: age suffices to pass over a part, but not to delete it, since a manifest that is copied in is new too.
func (f folderState) isDoubtful(part Object) bool {
	standing := f.standingOf(part)
	if f.Version != 1 || standing != obsolete {
		return standing == unclear
	}
	run, _, _ := originOf(part.Key)
	if _, running := f.markers[run]; running {
		return false
	}
	// It is a leftover if a listed run made it as a spare attempt, or was killed before it had tidied up.
	for _, listed := range f.Parts {
		committer, _, _ := originOf(listed)
		if _, killed := f.markers[committer]; killed || committer == run {
			return false
		}
	}
	return true
}

func (c *client) unclearError(f folderState, part Object) error {
	const text = "it does not list %s, which may be a leftover, or rows that were added or that a later list had; " +
		"delete that if it is not wanted, or else empty this file to read every part"
	return c.explain(f.success.Key, fmt.Errorf(text, part.Key[len(f.root):]))
}
