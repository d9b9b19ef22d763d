package storage

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A claim is a locked file beside a temporary folder. A file, since NFS shares no locks on folders between machines.
const claimEnding = ".claim"

const tempPrefix = "dalang-tmp-"

// Claim has a later run remove path, and all whose name starts with it, if this process is killed before it calls release.
// That removes path alone. If no claim can be written, it is left to the writes that follow to tell the cause.
func Claim(path string) (release func()) {
	for {
		unlock, state := tryLock(path+claimEnding, os.O_RDWR|os.O_CREATE)
		if state != lockBusy {
			return func() {
				if os.RemoveAll(path) == nil {
					_ = os.Remove(path + claimEnding)
				}
				unlock()
			}
		}
	}
}

// removeAbandoned clears what killed processes have claimed in a folder, since their locks died with them.
func removeAbandoned(parent, prefix string) {
	entries, _ := os.ReadDir(parent)
	for _, claim := range entries {
		name, isClaim := strings.CutSuffix(claim.Name(), claimEnding)
		if !isClaim || !strings.HasPrefix(name, prefix) || len(name) < len(prefix)+len(rand.Text()) || !claim.Type().IsRegular() {
			continue
		}
		unlock, state := tryLock(filepath.Join(parent, claim.Name()), os.O_RDWR)
		gone := state == lockTaken
		for _, entry := range entries {
			if gone && entry.Name() != claim.Name() && strings.HasPrefix(entry.Name(), name) {
				gone = os.RemoveAll(filepath.Join(parent, entry.Name())) == nil
			}
		}
		if gone {
			_ = os.Remove(filepath.Join(parent, claim.Name()))
		}
		unlock()
	}
}

// TempPath returns a new name in dir, for Claim.
func TempPath(dir, purpose string) string {
	return filepath.Join(dir, tempPrefix+purpose+"-"+rand.Text())
}

// ClearTemp removes the temporary files of killed processes.
func ClearTemp(dir string) { removeAbandoned(dir, tempPrefix) }

// TempFolder makes a private, claimed folder in dir, and returns its absolute path.
func TempFolder(dir, purpose string) (path string, remove func(), err error) {
	if path, err = filepath.Abs(TempPath(dir, purpose)); err == nil {
		err = os.MkdirAll(dir, 0o777)
	}
	if err == nil {
		ClearTemp(dir)
		remove = Claim(path)
		if err = os.Mkdir(path, 0o700); err == nil {
			return path, remove, nil
		}
		remove()
	}
	return "", nil, fmt.Errorf("making a temporary folder: %w", err)
}
