package bucket

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dalang/dalang/internal/storage"
)

// A folder is written by runs. Each has a marker there while it works, and names its parts after itself.
// It commits by replacing the manifest, _SUCCESS, on the condition that this has not changed.
// docs/stores.md gives the layout.
const (
	markerPrefix    = "_dalang-run-"
	manifestVersion = 1
)

// ownPartPattern captures a part's run, and how many folders lie between it and the manifest.
var ownPartPattern = regexp.MustCompile(`^part-\d{5,}-([A-Z2-7]{16})-(\d+)-[A-Z2-7]{8}`)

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

func parentOf(key string) string {
	parent, _ := path.Split(strings.TrimSuffix(key, "/"))
	return parent
}

type manifest struct {
	// Version is 0 if another system wrote the file.
	Version int      `json:"dalang"`
	Parts   []string `json:"parts"`
}

// A folderState says which of a folder's parts count.
type folderState struct {
	root string
	// success is nil if there is no such file.
	success *Object
	manifest
	positions map[string]int
	// markers has the runs that have not ended.
	markers map[string]Object
}

func (c *client) readManifest(ctx context.Context, root string) (f folderState, err error) {
	for attempt := 1; ; attempt++ {
		f = folderState{root: root, positions: map[string]int{}}
		if f.success, err = c.stat(ctx, root+storage.SuccessMarker); f.success == nil {
			return f, err
		}
		text := make([]byte, f.success.Size)
		if err := c.read(ctx, *f.success, 0, text); errors.Is(err, ErrConflict) && attempt < mostConflicts {
			continue
		} else if err != nil {
			return f, err
		}
		if err := json.Unmarshal(text, &f.manifest); err != nil && strings.HasPrefix(string(text), `{"dalang"`) {
			return f, c.explain(f.success.Key, fmt.Errorf("the list of parts is damaged: %w", err))
		} else if f.Version > manifestVersion {
			return f, c.explain(f.success.Key, fmt.Errorf("it has format version %d, and this dalang reads version %d", f.Version, manifestVersion))
		}
		for i, part := range f.Parts {
			f.positions[root+part] = i
		}
		return f, nil
	}
}

func (c *client) readMarkers(ctx context.Context, root string) (map[string]Object, error) {
	page, err := c.list(ctx, root+markerPrefix, false)
	markers := map[string]Object{}
	for _, o := range page.Objects {
		markers[strings.TrimPrefix(o.Key, root+markerPrefix)] = o
	}
	return markers, err
}

// readState is for a reader. A run commits before it removes its marker, so the manifest is read last.
func (c *client) readState(ctx context.Context, root string) (folderState, error) {
	if f, err := c.readManifest(ctx, root); err != nil || f.Version > 0 {
		return f, err
	}
	markers, err := c.readMarkers(ctx, root)
	if err != nil {
		return folderState{}, err
	}
	f, err := c.readManifest(ctx, root)
	f.markers = markers
	return f, err
}

// counts reports whether a part in the folder is committed. Without a manifest, so is any that no run is writing: a copy, say.
func (f folderState) counts(key string) bool {
	if _, listed := f.positions[key]; f.Version > 0 {
		return listed
	}
	run, _, _ := originOf(key)
	_, running := f.markers[run]
	return !running
}

// committed returns the wanted objects, in order, without the parts that no commit has named.
func (c *client) committed(ctx context.Context, list func() (listing, error)) ([]Object, error) {
	// A commit during the listing names parts that it missed. If a second listing misses them too, they are gone.
	lastMissing := ""
	for attempt := 1; ; attempt++ {
		l, err := list()
		if err != nil {
			return nil, err
		}
		states, err := c.statesOf(ctx, l)
		if err != nil {
			return nil, err
		}
		objects, missing, root := choose(l, states)
		if missing == "" {
			return objects, nil
		} else if missing == lastMissing || attempt == mostConflicts {
			return nil, c.explain(root+storage.SuccessMarker, fmt.Errorf("it lists %s, which is missing; restore that, or empty this file to read what is left", missing[len(root):]))
		}
		lastMissing = missing
	}
}

func (c *client) statesOf(ctx context.Context, l listing) (map[string]folderState, error) {
	roots := map[string]bool{}
	for _, o := range l.objects {
		if _, root, ours := originOf(o.Key); ours && l.wanted(o.Key) {
			roots[root] = true
		} else if path.Base(o.Key) == storage.SuccessMarker && o.Size > 0 {
			roots[parentOf(o.Key)] = true
		}
	}
	list, err := storage.Map(ctx, slices.Collect(maps.Keys(roots)), c.readState)
	states := map[string]folderState{}
	for _, f := range list {
		states[f.root] = f
	}
	return states, err
}

// choose also returns a wanted part that a manifest names and the listing lacks, with that manifest's folder.
func choose(l listing, states map[string]folderState) (objects []Object, missing, root string) {
	order := map[string]string{}
	for _, o := range l.objects {
		if _, seen := order[o.Key]; seen || !l.wanted(o.Key) {
			continue
		}
		f, rank := governing(o.Key, states), o.Key
		if position, listed := f.positions[o.Key]; listed {
			rank = fmt.Sprintf("%spart-%012d", parentOf(o.Key), position)
		}
		if f.counts(o.Key) {
			objects, order[o.Key] = append(objects, o), rank
		}
	}
	slices.SortFunc(objects, func(a, b Object) int { return strings.Compare(order[a.Key], order[b.Key]) })
	for _, root := range slices.Sorted(maps.Keys(states)) {
		for _, part := range states[root].Parts {
			if _, found := order[root+part]; !found && l.wanted(root+part) {
				return nil, root + part, root
			}
		}
	}
	return objects, "", ""
}

// governing returns the state of the output that a key is a part of, or the zero state.
func governing(key string, states map[string]folderState) folderState {
	if !storage.IsPart(path.Base(key)) {
		return folderState{}
	}
	_, own, ours := originOf(key)
	for folder := parentOf(key); ; folder = parentOf(folder) {
		f, known := states[folder]
		if _, adopted := f.positions[key]; adopted || known && (!ours || folder == own) {
			return f
		} else if !strings.Contains(path.Base(folder), "=") {
			return folderState{}
		}
	}
}
