// Package config reads properties and hands out checked values. Each part of
// the system asks for the keys it knows; a dalang key that nobody asked for is unknown.
package config

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"github.com/dustin/go-humanize"
	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dalang/dalang/internal/system/plugin"
)

// FileVariable names the environment variable whose file overrides a program's configuration.
const FileVariable = "DALANG_CONFIG"

const (
	prefix       = "dalang."
	wayangPrefix = "wayang."
)

// Load reads a Java-style properties file.
func Load(path string) (map[string]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	// The parser does not continue a line whose backslash is followed by CRLF.
	loaded, err := loader.LoadBytes(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return loaded.Map(), nil
}

// Save writes values as a properties file in UTF-8, which only its owner may read.
func Save(path string, values map[string]string) error {
	p := properties.NewProperties()
	p.DisableExpansion = true
	for key, value := range values {
		p.MustSet(key, value) // only expansion can fail
	}
	var text bytes.Buffer
	_, _ = p.Write(&text, properties.UTF8) // a buffer never fails
	return os.WriteFile(path, text.Bytes(), 0o600)
}

// Settings are layers of configuration, merged. The getters return their
// fallback for a key that is unset or malformed, and Err tells of the latter.
// They are called from one goroutine, while a session is being made.
type Settings struct {
	entries map[string]entry
	asked   []string
	err     error
}

type entry struct{ spelling, value string }

// Merge returns the settings of layers, of which later ones win. Within a layer
// dalang.X wins over wayang.X.
func Merge(layers ...map[string]string) *Settings {
	s := &Settings{entries: map[string]entry{}}
	for _, layer := range layers {
		for _, spelling := range slices.Backward(slices.Sorted(maps.Keys(layer))) {
			key := spelling
			if rest, ok := strings.CutPrefix(spelling, wayangPrefix); ok {
				key = prefix + rest
			}
			s.entries[key] = entry{spelling, layer[spelling]}
		}
	}
	return s
}

// Err describes the first malformed value.
func (s *Settings) Err() error { return s.err }

// Get parses the value of a key. want describes what parse accepts.
func (s *Settings) Get[V any](key string, fallback V, want string, parse func(string) (V, bool)) V {
	s.asked = append(s.asked, key)
	e, set := s.entries[key]
	if !set {
		return fallback
	}
	value, ok := parse(strings.TrimSpace(e.value))
	if ok {
		return value
	}
	if s.err == nil {
		s.err = fmt.Errorf("configuration key %s is %q, but must be %s", e.spelling, e.value, want)
	}
	return fallback
}

// String returns a value that is not empty.
func (s *Settings) String(key, fallback, want string) string {
	return s.Get(key, fallback, want, func(text string) (string, bool) { return text, text != "" })
}

// Int returns a whole number from 1 to most.
func (s *Settings) Int(key string, fallback, most int) int {
	return s.Get(key, fallback, fmt.Sprint("a whole number from 1 to ", most), func(text string) (int, bool) {
		n, err := strconv.Atoi(text)
		return n, err == nil && 1 <= n && n <= most
	})
}

// Float returns a finite number that is at least least.
func (s *Settings) Float(key string, fallback, least float64) float64 {
	return s.Get(key, fallback, fmt.Sprint("a number that is at least ", least), func(text string) (float64, bool) {
		x, err := strconv.ParseFloat(text, 64)
		return x, err == nil && least <= x && x < math.Inf(1)
	})
}

// Foreign returns the keys of another system, which start with its prefix.
func (s *Settings) Foreign(prefix string) map[string]string {
	found := map[string]string{}
	for key, e := range s.entries {
		if strings.HasPrefix(key, prefix) {
			found[key] = e.value
		}
	}
	return found
}

// KeysUnder returns the rest of each key that starts with a prefix, sorted.
func (s *Settings) KeysUnder(prefix string) []string {
	return slices.Sorted(maps.Keys(Under(prefix, s.Foreign(prefix))))
}

// Under returns the values whose keys start with a prefix, by the rest of their keys.
func Under(prefix string, values map[string]string) map[string]string {
	found := map[string]string{}
	for key, value := range values {
		if rest, has := strings.CutPrefix(key, prefix); has {
			found[rest] = value
		}
	}
	return found
}

// Spelled returns every value, under its key as that was written.
func (s *Settings) Spelled() map[string]string {
	values := map[string]string{}
	for _, e := range s.entries {
		values[e.spelling] = e.value
	}
	return values
}

// Bool returns true or false.
func (s *Settings) Bool(key string, fallback bool) bool {
	return s.Get(key, fallback, "true or false", func(text string) (bool, bool) {
		b, err := strconv.ParseBool(text)
		return b, err == nil
	})
}

// Bytes returns a size such as 256MiB.
func (s *Settings) Bytes(key string, fallback int64) int64 {
	return s.Get(key, fallback, "a size such as 256MiB or 4GB", func(text string) (int64, bool) {
		// The parser drops commas, which would turn 1,5GB into 15GB.
		n, err := humanize.ParseBytes(text)
		return int64(n), err == nil && 0 < n && n <= math.MaxInt64 && !strings.Contains(text, ",")
	})
}

// List returns names that are separated by commas, or nil.
func (s *Settings) List(key string) []string {
	return s.Get(key, nil, "names separated by commas", func(text string) ([]string, bool) {
		names := strings.Fields(strings.ReplaceAll(text, ",", " "))
		return names, len(names) > 0
	})
}

// Warnings names the dalang keys that nobody has asked for. Values are left out: they may be secrets.
func (s *Settings) Warnings() []string {
	var warnings []string
	warn := func(key, nearest string) {
		warning := "unknown configuration key " + s.entries[key].spelling
		if nearest != "" {
			warning += "; the nearest known one is " + nearest
		}
		warnings = append(warnings, warning)
	}
	for _, key := range slices.Sorted(maps.Keys(s.entries)) {
		if strings.HasPrefix(strings.ToLower(key), prefix) && !slices.Contains(s.asked, key) && !s.ofAbsentCluster(key) {
			warn(key, s.nearestKey(key))
		} else if slices.Contains(s.asked, prefix+key) && clusterOf(key) == "" {
			warn(key, prefix+key)
		}
	}
	return warnings
}

// nearestKey leaves the prefix out of the comparison, since it would make any two short keys seem alike.
func (s *Settings) nearestKey(key string) string {
	var names []string
	for _, asked := range s.asked {
		if name, isOurs := strings.CutPrefix(asked, prefix); isOurs {
			names = append(names, name)
		}
	}
	if nearest := Nearest(key[len(prefix):], names); nearest != "" {
		return prefix + nearest
	}
	return ""
}

// ofAbsentCluster lets one file configure programs that register different platforms.
func (s *Settings) ofAbsentCluster(key string) bool {
	rest, isOurs := strings.CutPrefix(key, prefix)
	cluster := clusterOf(rest)
	if !isOurs || cluster == "" {
		return false
	}
	isIts := func(asked string) bool { return strings.HasPrefix(asked, prefix+cluster+".") }
	return !slices.ContainsFunc(s.asked, isIts)
}

// clusterOf returns the first part of a key if that names a platform which is a cluster, or else nothing.
func clusterOf(key string) string {
	name, _, hasMore := strings.Cut(key, ".")
	platform, _ := plugin.Named(plugin.Platform, name)
	if !hasMore || !platform.IsCluster {
		return ""
	}
	return name
}

// Nearest returns the candidate that the fewest edits make of name, whatever their case. It returns "" unless that is
// a near miss, which a slip of the fingers could explain.
func Nearest(name string, candidates []string) string {
	if len(candidates) == 0 {
		return ""
	}
	letters := func(text string) string { return string(slices.Sorted(slices.Values([]rune(strings.ToLower(text))))) }
	distance := func(candidate string, form func(string) string) int {
		return levenshtein.ComputeDistance(form(name), form(candidate))
	}
	// Swapped letters count twice, so a tie goes to the one with the same letters.
	nearest := slices.MinFunc(candidates, func(a, b string) int {
		return cmp.Or(distance(a, strings.ToLower)-distance(b, strings.ToLower), distance(a, letters)-distance(b, letters))
	})
	const lettersPerEdit, mostEdits, editsOfSwap = 3, 3, 2
	allowed := min(max(utf8.RuneCountInString(name), utf8.RuneCountInString(nearest))/lettersPerEdit, mostEdits)
	if distance(nearest, letters) == 0 {
		allowed = max(allowed, editsOfSwap)
	}
	if distance(nearest, strings.ToLower) > allowed {
		return ""
	}
	return nearest
}
