package main

import (
	"context"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/dalang/dalang"
)

// scatter spreads numbers evenly but without pattern. The peers use the same formula.
func scatter(i int) int64 {
	const prime = 4294967291
	x := uint64(i) * 2654435761 % prime
	return int64(x * x % prime)
}

// generate writes a file unless an earlier run has.
func generate(path string, write func() error) string {
	if _, err := os.Stat(path); err != nil {
		check(write())
	}
	return path
}

func textPath(tenths int) string { return filepath.Join(*dataDir, fmt.Sprintf("words-%d.txt", tenths)) }

// textFile is 30 MB for each tenth. Words follow Zipf's law, frequent ones are
// short, and each line starts with a capital. The vocabulary is what Heaps' law
// gives for so much English.
func textFile(s *dalang.Session, tenths int) string {
	return generate(textPath(tenths), func() error {
		const bytesPerWord = 6
		size := tenths * 30_000_000
		random := rand.New(rand.NewPCG(1, 2))
		vocabulary := newVocabulary(random, int(44*math.Sqrt(float64(size/bytesPerWord))))
		zipf := rand.NewZipf(random, 1.05, 2.7, uint64(len(vocabulary)-1))
		lines := func(int) iter.Seq[string] {
			return func(yield func(string) bool) {
				for size > 0 {
					words := make([]string, 6+random.IntN(13))
					for i := range words {
						words[i] = vocabulary[zipf.Uint64()]
					}
					line := strings.Join(words, " ")
					size -= len(line) + 1
					if !yield(strings.ToUpper(line[:1]) + line[1:]) {
						return
					}
				}
			}
		}
		return s.FromSlice([]int{0}).FlatMapSeq(lines).Write(context.Background(), dalang.TextFile(textPath(tenths)), dalang.Create)
	})
}

// proseFile is 300 MB of English, by repetition. It has only lines of ASCII, with single spaces, so that every side
// finds the same words.
func proseFile() string {
	const size = 300_000_000
	path := filepath.Join(*dataDir, "prose.txt")
	return generate(path, func() error {
		s := dalang.New()
		defer s.Close()
		var text strings.Builder
		for _, line := range collect(s.ReadText(*prose)) {
			words := strings.Fields(line)
			if len(words) > 0 && !strings.ContainsFunc(line, func(r rune) bool { return r > '~' }) {
				text.WriteString(strings.Join(words, " ") + "\n")
			}
		}
		return os.WriteFile(path, []byte(strings.Repeat(text.String(), size/text.Len())), 0o666)
	})
}

func newVocabulary(random *rand.Rand, size int) []string {
	var words []string
	for seen := map[string]bool{}; len(words) < size; {
		letters := make([]byte, 1+int(math.Log(float64(len(words)+2))*(0.35+0.55*random.Float64())))
		for i := range letters {
			letters[i] = byte('a' + random.IntN(26))
		}
		if word := string(letters); !seen[word] {
			seen[word], words = true, append(words, word)
		}
	}
	return words
}

// Row is the element of the in-memory benchmarks.
type Row struct{ Key, Value int64 }

func rowKey(r Row) int64 { return r.Key }

func randomRow(i int, keys int64) Row { return Row{scatter(i) % keys, int64(i % 1000)} }
func uniqueRow(i, n int) Row          { return Row{int64(i) * 7919 % int64(n), int64(i % 1000)} }

// randomRows has keys below the given number.
func randomRows(n int, keys int64) []Row {
	rows := make([]Row, n)
	for i := range rows {
		rows[i] = randomRow(i, keys)
	}
	return rows
}

// uniqueRows has each key below n once, out of order.
func uniqueRows(n int) []Row {
	rows := make([]Row, n)
	for i := range rows {
		rows[i] = uniqueRow(i, n)
	}
	return rows
}

// Wide is the element of the spilling benchmarks: 64 bytes in a file.
type Wide struct {
	Key, Value int64
	Text       string
}

const wideBytes = 64

func wideKey(w Wide) int64 { return w.Key }

// wideFile holds n rows, with the given keys.
func wideFile(s *dalang.Session, name string, n int, key func(i int) int64) dalang.Data[Wide] {
	const perTask = 1 << 16
	path := filepath.Join(*dataDir, fmt.Sprintf("%s-%d.obj", name, n))
	generate(path, func() error {
		var starts []int
		for start := 0; start < n; start += perTask {
			starts = append(starts, start)
		}
		return s.FromSlice(starts).FlatMap(func(start int) (rows []Wide) {
			for i := start; i < min(start+perTask, n); i++ {
				rows = append(rows, Wide{key(i), int64(i % 1000), fmt.Sprintf("%047d", i)})
			}
			return rows
		}).Write(context.Background(), dalang.ObjectFile(path), dalang.Create)
	})
	return s.Read[Wide](dalang.ObjectFile(path))
}
