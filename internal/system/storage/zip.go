package storage

import (
	"archive/zip"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/zstd"

	"github.com/dalang/dalang/internal/system/plugin"
)

// A zip archive reads like a folder: a.zip is all its members, and a.zip/2026/*.csv some of them. Each member is
// unpacked to a copy when it is first opened, which also verifies its checksum before any row is read.

const zipEnding = ".zip"

// An archive may expand to freeExpansion bytes, or else to mostExpansion times its size. Tables seldom pass 20 times.
const freeExpansion, mostExpansion = 1 << 30, 200

// cutArchive returns the URL of the archives that a URL names or leads into, and the path or pattern within those.
func cutArchive(url string) (archive, inner string, found bool) {
	url, query := CutQuery(url)
	start := 0
	if scheme := schemePattern.FindString(url); scheme != "" {
		host, _, _ := strings.Cut(url[len(scheme):], "/")
		start = len(scheme) + len(host)
	}
	end := start
	for name := range strings.SplitSeq(url[start:], "/") {
		end += len(name)
		if isArchive(name) {
			return url[:end] + query, strings.TrimPrefix(url[end:], "/"), true
		}
		end++
	}
	return "", "", false
}

func isArchive(name string) bool { return strings.EqualFold(path.Ext(name), zipEnding) }

// CheckWritable refuses a file whose name says that it is an archive, which it would not be.
func CheckWritable(url string) error {
	if IsFolder(url) || !isArchive(url) {
		return nil
	}
	return fmt.Errorf("%s cannot be written, since zip archives are only read; to compress, end it in .gz", Redact(url))
}

// findArchives lists those that a URL leads into. found is false if it names something else, such as a folder a.zip.
func findArchives(ctx context.Context, store Store, url string) (_ Listing, found bool, _ error) {
	archiveURL, inner, named := cutArchive(url)
	if !named {
		return Listing{}, false, nil
	}
	archives, err := store.List(ctx, archiveURL)
	if err != nil {
		// A server may refuse the first part of a path, and have the whole.
		mayBeOther := errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
		return Listing{}, inner == "" || !mayBeOther, err
	}
	isOther := func(f File) bool { return !isArchive(f.URL) }
	archives.AreArchives = len(archives.Files) > 0 && !slices.ContainsFunc(archives.Files, isOther)
	return archives, archives.AreArchives, nil
}

// Unpacked returns a listing of FindStored as Find would: with the members of its archives in their place.
func Unpacked(ctx context.Context, s Settings, archives Listing, url string) (_ Listing, err error) {
	if !archives.AreArchives || len(archives.Files) == 0 {
		return archives, nil
	}
	archiveURL, inner, _ := cutArchive(url)
	archives.Files, err = Unpiped(ctx, s, archives.Files)
	if err != nil {
		return Listing{}, err
	}
	byArchive, err := Map(ctx, archives.Files, func(ctx context.Context, archive File) ([]File, error) {
		key := fmt.Sprint(archiveURL, "\x00", archive.URL, "\x00", inner)
		return s.Copies.Once(key, func() ([]File, error) { return listMembers(ctx, s, archive, inner) })
	})
	if err != nil {
		return Listing{}, err
	}
	listing := Listing{Files: slices.Concat(byArchive...), Base: archives.Base}
	if len(listing.Files) == 0 {
		return Listing{}, NoMatch(Redact(url))
	}
	listing.Pattern = strings.ContainsAny(inner, Wildcards)
	if listing.Base == "" {
		listing.Base = archives.Files[0].URL + "/"
	}
	return listing, nil
}

// OpenZip reads the list of an archive's members.
func OpenZip(archive io.ReaderAt, size int64) (*zip.Reader, error) {
	r, err := zip.NewReader(archive, size)
	// No member's name is used as a path.
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, err
	}
	const bzip2Method = 12
	r.RegisterDecompressor(bzip2Method, func(r io.Reader) io.ReadCloser { return io.NopCloser(bzip2.NewReader(r)) })
	r.RegisterDecompressor(zstd.ZipMethodWinZip, func(r io.Reader) io.ReadCloser { return zstd.ZipDecompressor()(r) })
	return r, nil
}

// CheckExpansion refuses members that would unpack to far more than the size of their archive.
// Their readers fail if they give more than they declare.
func CheckExpansion(members []*zip.File, archiveBytes int64) error {
	var total float64
	for _, m := range members {
		total += float64(m.UncompressedSize64)
	}
	if total <= max(freeExpansion, mostExpansion*float64(archiveBytes)) {
		return nil
	}
	const text = "it would unpack to %s, which is past the limit of %s, or %d times its size if that is more"
	return fmt.Errorf(text, humanize.IBytes(uint64(min(total, 1<<62))), humanize.IBytes(freeExpansion), mostExpansion)
}

func listMembers(ctx context.Context, s Settings, archive File, inner string) ([]File, error) {
	shared := &sharedArchive{listed: archive}
	var r *zip.Reader
	err := shared.with(ctx, func() (err error) {
		r, err = OpenZip(shared, archive.Size)
		return err
	})
	if errors.Is(err, zip.ErrFormat) {
		err = errors.New("this is not a zip archive, or it is truncated")
	}
	var members []*zip.File
	if err == nil {
		members, err = chooseMembers(r.File, inner)
	}
	if err == nil {
		err = CheckExpansion(members, archive.Size)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", archive.URL, err)
	}
	// The members share one temporary file, in which each has its place.
	scratch, err := s.newScratch(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", archive.URL, explainCopy(err))
	}
	var files []File
	var offset int64
	for _, entry := range members {
		m := &member{archive: shared, entry: entry, scratch: scratch, offset: offset}
		f := File{URL: m.url(), Size: int64(entry.UncompressedSize64), Modified: entry.Modified}
		f.Copy, f.Depth = s.Copies.add(m.open), strings.Count(memberName(entry), "/")+1
		files, offset = append(files, f), offset+f.Size
	}
	return files, nil
}

func memberName(entry *zip.File) string {
	name := strings.ReplaceAll(entry.Name, `\`, "/") // as some programs on Windows write it
	return strings.TrimPrefix(path.Clean("/"+name), "/")
}

// chooseMembers returns the files that a name, a folder or a pattern picks, in name order.
func chooseMembers(entries []*zip.File, inner string) (chosen []*zip.File, _ error) {
	inner = strings.TrimSuffix(inner, "/")
	isNamed := func(entry *zip.File) bool { return memberName(entry) == inner && entry.Mode().IsRegular() }
	namesOne := slices.ContainsFunc(entries, isNamed)
	for _, entry := range entries {
		name := memberName(entry)
		matches := doublestar.MatchUnvalidated(inner, name) || doublestar.MatchUnvalidated(path.Join(inner, "**"), name)
		isFile := entry.Mode().IsRegular() && !strings.HasSuffix(entry.Name, `\`)
		if isNamed(entry) || !namesOne && matches && isFile && !Skipped(name, inner) {
			chosen = append(chosen, entry)
		}
	}
	slices.SortFunc(chosen, func(a, b *zip.File) int { return strings.Compare(memberName(a), memberName(b)) })
	for i, entry := range chosen {
		const encrypted = 1
		if entry.Flags&encrypted != 0 {
			return nil, fmt.Errorf("its member %s is encrypted; unpack it first", memberName(entry))
		}
		if i > 0 && memberName(chosen[i-1]) == memberName(entry) {
			return nil, fmt.Errorf("it has two members named %s", memberName(entry))
		}
	}
	return chosen, refuseTables(entries, chosen)
}

// refuseTables does for an archive what Find does for a folder: the files of a table with a log are not its rows.
func refuseTables(entries, chosen []*zip.File) error {
	if len(chosen) < 2 {
		return nil
	}
	formats := tableFormats()
	for _, entry := range entries {
		name := "/" + memberName(entry)
		isLog := func(log string) bool { return strings.Contains(name, "/"+log+"/") }
		isMetadata := func(m plugin.Manifest) bool { return isLog(m.Folder.Metadata) && strings.HasSuffix(name, m.Suffix) }
		if slices.ContainsFunc([]string{hudiLog, sparkLog}, isLog) || slices.ContainsFunc(formats, isMetadata) {
			return fmt.Errorf("it holds a table whose log, %s, says which of its files count; unpack it first", name[1:])
		}
	}
	return nil
}

// A member is one file in an archive.
type member struct {
	archive *sharedArchive
	entry   *zip.File
	scratch *Scratch
	offset  int64

	mu         sync.Mutex
	isUnpacked bool
}

func (m *member) url() string { return m.archive.listed.URL + "/" + memberName(m.entry) }

func (m *member) open(ctx context.Context) (io.ReaderAt, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.isUnpacked {
		if err := m.unpack(ctx); err != nil {
			return nil, &Error{fmt.Errorf("%s: %w", m.url(), err)}
		}
		m.isUnpacked = true
	}
	return io.NewSectionReader(m.scratch.file, m.offset, int64(m.entry.UncompressedSize64)), nil
}

func (m *member) unpack(ctx context.Context) error {
	return m.archive.with(ctx, func() error {
		content, err := m.entry.Open()
		if errors.Is(err, zip.ErrAlgorithm) {
			const text = "it is compressed by zip's method %d, which is none of deflate, bzip2 and zstd; unpack it first"
			return fmt.Errorf(text, m.entry.Method)
		}
		if err != nil {
			return err
		}
		defer content.Close()
		_, err = io.Copy(copyWriter{ctx, m.scratch.WriterAt(ctx, m.offset)}, content)
		return err
	})
}

// A sharedArchive is what the entries of a zip.Reader read from. They last for the job, but a Reader belongs to one
// task. So each task lends them its own, in turn.
type sharedArchive struct {
	Reader
	listed File
	turn   sync.Mutex
}

func (a *sharedArchive) with(ctx context.Context, use func() error) (err error) {
	a.turn.Lock()
	defer a.turn.Unlock()
	a.Reader, err = Open(ctx, a.listed, nil)
	if err != nil {
		return err
	}
	defer a.Close()
	return use()
}
