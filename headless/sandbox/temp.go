package sandbox

import (
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"

	"dshkit/core"
)

// tempFolder is the temporary folder of a run. While it exists, the run holds the lock of a
// record in dshkit's home that names it. A record that nobody holds is that of a killed run.
type tempFolder struct {
	path, home string

	once   sync.Once
	record *flock.Flock
}

func (t *tempFolder) make() error {
	t.once.Do(func() {
		if t.home != "" {
			t.claim()
		}
	})
	return os.MkdirAll(t.path, core.PrivateDir)
}

// claim ignores failure: without a record, the folder only stays if the run is killed.
func (t *tempFolder) claim() {
	records := filepath.Join(t.home, "temp-folders")
	for _, record := range children(records) {
		removeIfAbandoned(record)
	}
	record := flock.New(filepath.Join(records, recordName(t.path)), flock.SetPermissions(core.PrivateFile))
	if os.MkdirAll(records, core.PrivateDir) == nil && record.Lock() == nil {
		t.record = record
		_ = os.WriteFile(record.Path(), []byte(t.path), core.PrivateFile)
	}
}

func (t *tempFolder) remove() error {
	t.once.Do(func() {})
	err := removeTree(t.path)
	if t.record != nil {
		if _ = t.record.Unlock(); err == nil {
			_ = os.Remove(t.record.Path())
		}
	}
	return err
}

// recordName depends on the path, so that a record which is empty or cut short names nothing.
func recordName(path string) string {
	sum := sha256.Sum256([]byte(path))
	return hex.EncodeToString(sum[:16])
}

func removeIfAbandoned(record string) {
	path := readText(record) // it is written under the lock, so from here on a free lock means that the run is over
	if recordName(path) != filepath.Base(record) {
		return
	}
	lock := flock.New(record, flock.SetFlag(os.O_RDWR))
	if free, _ := lock.TryLock(); !free {
		return
	}
	defer lock.Close()
	if removeTree(path) == nil {
		_ = os.Remove(record)
	}
}

// removeTree also removes read-only folders, such as those of Go's module cache.
func removeTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, core.PrivateDir)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
