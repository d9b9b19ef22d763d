package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/dalang/dalang/internal/storage"
)

// List implements storage.Store.
func (s store) List(ctx context.Context, url string) ([]storage.File, error) {
	c, key, err := s.reach(ctx, url)
	if err != nil {
		return nil, err
	}
	var named *Object
	var refused error
	if key != "" && !storage.IsFolder(key) {
		// A refusal may only mean that this is a folder or a pattern, and a listing says more of its cause.
		if named, refused = c.stat(ctx, key); named != nil && named.Size > 0 {
			return []storage.File{c.file(*named)}, nil
		} else if refused != nil && !errors.Is(refused, fs.ErrPermission) {
			return nil, refused
		}
	}
	objects, err := c.committed(ctx, func() (listing, error) { return c.find(ctx, key) })
	switch {
	case len(objects) == 0 && named != nil:
		objects = []Object{*named}
	case err != nil:
		return nil, err
	case len(objects) == 0:
		if marker, _ := c.stat(ctx, folderOf(key)+storage.SuccessMarker); marker == nil {
			return nil, cmp.Or(refused, error(storage.NoMatch(url)))
		}
	}
	files := make([]storage.File, len(objects))
	for i, o := range objects {
		files[i] = c.file(o)
	}
	return files, nil
}

// folderOf returns the prefix of the keys in a folder.
func folderOf(key string) string {
	if key == "" || storage.IsFolder(key) {
		return key
	}
	return key + "/"
}

// A listing is objects, hidden ones too, and the test for the keys that were asked for.
type listing struct {
	objects []Object
	wanted  func(key string) bool
}

// find takes a key for a folder if there is one, and otherwise for a pattern.
func (c *client) find(ctx context.Context, key string) (listing, error) {
	folder := folderOf(key)
	page, err := c.list(ctx, folder, true)
	first := strings.IndexAny(key, storage.Wildcards)
	if err != nil || len(page.Objects) > 0 || first < 0 {
		return listing{page.Objects, func(key string) bool {
			below, within := strings.CutPrefix(key, folder)
			return within && !storage.Skipped(below, "")
		}}, err
	}
	base := key[:strings.LastIndex(key[:first], "/")+1]
	pattern := strings.TrimSuffix(key[len(base):], "/")
	if !doublestar.ValidatePattern(pattern) {
		return listing{}, fmt.Errorf("pattern %s: %w", c.url(key), doublestar.ErrBadPattern)
	}
	objects, err := c.glob(ctx, base, pattern)
	return listing{objects, func(key string) bool {
		below, within := strings.CutPrefix(key, base)
		return within && !storage.Skipped(below, pattern) && doublestar.MatchUnvalidated(pattern+"/**", below)
	}}, err
}

// glob lists what could match below a folder. It goes a level at a time, so as not to list a whole bucket.
func (c *client) glob(ctx context.Context, folder, pattern string) ([]Object, error) {
	name, rest, _ := strings.Cut(pattern, "/")
	literal := name[:strings.IndexAny(name+"*", storage.Wildcards+`\`)]
	deep := pattern == "" || strings.Contains(name, "**") || !doublestar.ValidatePattern(name)
	if literal == name && rest != "" {
		return c.glob(ctx, folder+name+"/", rest)
	}
	page, err := c.list(ctx, folder+literal, deep)
	if err != nil {
		return nil, err
	}
	folders := slices.DeleteFunc(page.Folders, func(found string) bool {
		found = strings.TrimSuffix(found[len(folder):], "/")
		return !doublestar.MatchUnvalidated(name, found) || storage.Skipped(found, name)
	})
	below, err := storage.Map(ctx, folders, func(ctx context.Context, folder string) ([]Object, error) { return c.glob(ctx, folder, rest) })
	return append(page.Objects, slices.Concat(below...)...), err
}
