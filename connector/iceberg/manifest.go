package iceberg

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync"
	"unicode/utf8"

	ice "github.com/apache/iceberg-go"

	"github.com/dalang/dalang/internal/system/storage"
)

type manifest struct {
	ice.ManifestFile
	spec *ice.PartitionSpec
	// entries reads those of the files that are live, once.
	entries func() ([]ice.ManifestEntry, error)
}

func (m *manifest) isOfData() bool    { return m.ManifestContent() == ice.ManifestContentData }
func (m *manifest) isOfDeletes() bool { return !m.isOfData() }

// A listedEntry is a live file, with the manifest that lists it.
type listedEntry struct {
	ice.ManifestEntry
	in *manifest
}

// A fileID is the same in every manifest that lists a file. Deletion vectors share a path, and differ in their offsets.
type fileID struct {
	path   string
	offset int64
}

func idOf(f ice.DataFile) fileID {
	if offset := f.ContentOffset(); offset != nil {
		return fileID{f.FilePath(), *offset}
	}
	return fileID{path: f.FilePath()}
}

// those returns the items that pass a test.
func those[T any](items []T, passes func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !passes(item) })
}

// readList returns all the manifests of a snapshot, also those whose files it has deleted.
func readList(ctx context.Context, stores storage.Settings, s *snapshot) (files []ice.ManifestFile, err error) {
	if s.KeyID != "" {
		return nil, unsupported("encryption")
	}
	if s.ManifestList == "" {
		return nil, unsupported("a snapshot without a manifest list")
	}
	err = readFile(ctx, stores, s.ManifestList, 0, func(r io.Reader) (err error) {
		files, err = ice.ReadManifestList(r)
		return err
	})
	// A list that was cut between two blocks would look whole.
	if total := s.Summary["total-data-files"]; err == nil && len(files) == 0 && total != "" && total != "0" {
		err = fmt.Errorf("%s is truncated: it names no manifest", s.ManifestList)
	}
	return files, err
}

// manifests returns those of a snapshot, which may be nil, that have live files. It reads none of the known ones again.
func (m *metadata) manifests(
	ctx context.Context, stores storage.Settings, s *snapshot, known []*manifest,
) ([]*manifest, error) {
	if s == nil {
		return nil, nil
	}
	files, err := readList(ctx, stores, s)
	if err != nil {
		return nil, err
	}
	return m.opened(ctx, stores, files, known)
}

// opened returns those of some listed manifests that have live files.
func (m *metadata) opened(
	ctx context.Context, stores storage.Settings, files []ice.ManifestFile, known []*manifest,
) (manifests []*manifest, _ error) {
	byPath := map[string]*manifest{}
	for _, k := range known {
		byPath[k.FilePath()] = k
	}
	for _, f := range files {
		spec := m.spec(int(f.PartitionSpecID()))
		if spec == nil {
			return nil, fmt.Errorf("%s has the partition spec %d, which the table lacks", f.FilePath(), f.PartitionSpecID())
		}
		if len(f.KeyMetadata()) > 0 {
			return nil, unsupported("encryption")
		}
		if !f.HasAddedFiles() && !f.HasExistingFiles() {
			continue
		}
		read := func() ([]ice.ManifestEntry, error) { return readEntries(ctx, stores, f) }
		listed := &manifest{f, spec, sync.OnceValues(read)}
		// The first snapshot of format version 3 gives the rows of older manifests their IDs.
		if k := byPath[f.FilePath()]; k != nil && (k.FirstRowID() == nil) == (f.FirstRowID() == nil) {
			listed.entries = k.entries
		}
		manifests = append(manifests, listed)
	}
	return manifests, nil
}

func readEntries(
	ctx context.Context, stores storage.Settings, f ice.ManifestFile,
) (entries []ice.ManifestEntry, err error) {
	err = readFile(ctx, stores, f.FilePath(), f.Length(), func(r io.Reader) error {
		data, err := io.ReadAll(r)
		if err == nil {
			entries, err = ice.ReadManifest(f, bytes.NewReader(withPlainNames(data)), true)
		}
		return err
	})
	return entries, err
}

// withPlainNames changes the bytes of an Avro schema that are not ASCII to letters.
// Java writes a partition's name with them, which the library refuses. Readers go by IDs.
func withPlainNames(data []byte) []byte {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789_"
	_, rest, _ := bytes.Cut(data, []byte("avro.schema"))
	if length, n := binary.Varint(rest); n > 0 && 0 <= length && length <= int64(len(rest)-n) {
		for i, c := range rest[n:][:length] {
			if c >= utf8.RuneSelf {
				rest[n+i] = letters[int(c)%len(letters)]
			}
		}
	}
	return data
}

func readAll(ctx context.Context, manifests []*manifest) ([][]ice.ManifestEntry, error) {
	return storage.Map(ctx, manifests, func(_ context.Context, m *manifest) ([]ice.ManifestEntry, error) {
		return m.entries()
	})
}

// entriesOf returns the live files of some manifests.
func entriesOf(ctx context.Context, manifests []*manifest) (all []listedEntry, _ error) {
	entries, err := readAll(ctx, manifests)
	for i, m := range manifests {
		for _, e := range entries[i] {
			all = append(all, listedEntry{e, m})
		}
	}
	return all, err
}
