package shell

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/relational/sql"
	"github.com/dalang/dalang/internal/system/state"
)

// historyFile is a list of texts in JSON, the oldest first. Only its owner can read it.
const historyFile = "shell-history-1.json"

// The file is written whole for each entry, so it is kept small.
const mostEntries, mostEntryBytes, mostHistoryBytes = 1000, 64 << 10, 1 << 20

type history struct {
	// folder is empty if nothing is to be stored.
	folder string
	// entries also has those of this run that are not stored.
	entries []string
}

func openHistory(folder string) *history {
	h := &history{folder: folder}
	if folder != "" {
		state.Read(folder, historyFile, &h.entries)
	}
	return h
}

// add fails at most once, and then stores no more.
func (h *history) add(typed string) error {
	entry := strings.TrimSpace(typed)
	if entry == "" {
		return nil
	}
	h.entries = withLatest(h.entries, entry)
	if h.folder == "" || len(entry) > mostEntryBytes || mayHoldSecret(entry) {
		return nil
	}
	stored := openHistory(h.folder).entries // another shell may have added to it
	err := state.Write(h.folder, historyFile, newest(withLatest(stored, entry)))
	if err != nil {
		h.folder = ""
	}
	return err
}

func withLatest(entries []string, latest string) []string {
	return append(slices.DeleteFunc(entries, func(entry string) bool { return entry == latest }), latest)
}

func newest(entries []string) []string {
	bytes := 0
	for i, entry := range slices.Backward(entries) {
		bytes += len(entry)
		if bytes > mostHistoryBytes || len(entries)-i > mostEntries {
			return entries[i+1:]
		}
	}
	return entries
}

// mayHoldSecret goes by the bare text, since a mistyped statement holds its password all the same.
// Words that are also common names of columns count only where they are given a value.
func mayHoldSecret(text string) bool {
	signs := regexp.MustCompile(`(?i)passw|passphrase|secret|bearer\s|private key|https?://[^/\s']*@` +
		`|identified\s+(by|with)|authorization` +
		`|(pwd|pass|token|cookie|credentials?|(api|access|account|private)[_-]?key)["'\s]*[=:]` +
		`|(_token|(api|access|account|private)[_-]?key)\s+(to\s+)?'`)
	return signs.MatchString(text) || sql.Masked(text) != text
}
