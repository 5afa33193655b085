package change

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"dshkit/core"
)

// Store keeps changes, and what it takes to notice them, under HOME/changes/v1:
//
//	records/ID/     a finished change, which depends on nothing else
//	open/ID/        a run that is under way, or was killed
//	snapshots/KEY/  a workspace as last walked; a cache, but for packs that open runs use
//	working/ID      the folder of a run that is under way, locked by it
//	locks/          one lock for each first byte of a KEY; never removed, so never raced for
//
// A format that this one cannot be extended to gets a folder beside v1.
type Store struct {
	home   string
	limits limits
	vars   core.Vars
}

// MaxFileSize is the size of the largest file whose content is saved or read.
const MaxFileSize = 32 << 20

type limits struct {
	file, ignoredFile int64 // the largest content that is saved
	walk              int64 // how much content one walk saves
	entries           int   // how many files and folders the first walk lists
}

// NewStore returns the store in dshkit's home. It touches nothing yet.
func NewStore(home string) *Store {
	return &Store{home: home, limits: limits{file: MaxFileSize, ignoredFile: 1 << 20, walk: 512 << 20, entries: 250_000}}
}

// With returns the store with the environment that locates the user's git
// settings, for the changes that it records by itself.
func (s *Store) With(vars core.Vars) *Store {
	with := *s
	with.vars = vars
	return &with
}

const lockRetry = 5 * time.Millisecond

// The folders of the store, and the files in them.
const (
	recordsDir   = "records"
	openDir      = "open"
	snapshotsDir = "snapshots"
	locksDir     = "locks"
	workingDir   = "working"

	recordFile   = "change.json"
	packFile     = "pack"
	manifestFile = "manifest"
	logFile      = "log"
	journalFile  = "journal.json"
	inboxFile    = "inbox" // reports from other runs
	busyFile     = "busy"  // locked while a file tool writes, and not empty while a command is running
	lockFile     = "lock"
	gateFile     = "gate"
)

func (s *Store) path(names ...string) string {
	return filepath.Join(s.home, "changes", "v1", filepath.Join(names...))
}

// list gives the names in a folder of the store, which need not exist.
func (s *Store) list(folder ...string) []string { return namesIn(s.path(folder...)) }

func namesIn(folder string) []string {
	entries, _ := os.ReadDir(folder)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// shortHash makes a file name of any text.
func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

func newID() string {
	var id [8]byte
	_, _ = rand.Read(id[:]) // never fails
	return hex.EncodeToString(id[:])
}

func (s *Store) workspaceLock(key string) *flock.Flock {
	return flock.New(s.path(locksDir, key[:min(len(key), 2)]))
}

// locked runs work while nobody else writes the snapshot of dir or applies edits there.
func (s *Store) locked(ctx context.Context, dir string, work func() error) error {
	if err := os.MkdirAll(s.path(locksDir), core.PrivateDir); err != nil {
		return err
	}
	lock := s.workspaceLock(shortHash(dir))
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return err
	}
	defer lock.Close()
	return work()
}
