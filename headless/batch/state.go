package batch

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofrs/flock"

	"dshkit/core"
)

// keptFor is how long the state of a batch outlasts its last run.
const keptFor = 90 * 24 * time.Hour

// State remembers which tasks of a batch have completed, in a file for each.
type State struct {
	folder string
	lock   *flock.Flock
}

// A record is a task that completed.
type record struct {
	Inputs string         `json:"inputs"` // a digest of all that it was given
	Stamp  string         `json:"stamp"`  // new each time it runs, so that those who need it run again too
	Result jsontext.Value `json:"result"`
}

// OpenState claims one shard of the batch that file holds and that is run in dir.
func OpenState(home, file, dir, shard string) (*State, error) {
	folder := filepath.Join(home, "batches", digest(file, dir))
	now := time.Now()
	if err := errors.Join(os.MkdirAll(folder, core.PrivateDir), os.Chtimes(folder, now, now)); err != nil {
		return nil, fmt.Errorf("keep the state of the batch: %w", err)
	}
	prune(filepath.Dir(folder), now.Add(-keptFor))
	lock := flock.New(filepath.Join(folder, digest(shard)+".lock"), flock.SetPermissions(core.PrivateFile))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the state of the batch: %w", err)
	} else if !locked {
		return nil, core.Errorf(core.Locked, "%s is already being run here", file).WithHint("wait for that batch to end")
	}
	return &State{folder, lock}, nil
}

// prune removes the state of the batches that were last run before a time. What stays is tried again next time.
func prune(batches string, before time.Time) {
	entries, _ := os.ReadDir(batches)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.ModTime().Before(before) {
			_ = os.RemoveAll(filepath.Join(batches, entry.Name()))
		}
	}
}

// Close lets the batch be run again.
func (s *State) Close() { _ = s.lock.Close() }

func (s *State) path(task *Task) string { return filepath.Join(s.folder, digest(task.ID)+".json") }

// recall takes a record that cannot be read for none, which only runs the task again.
func (s *State) recall(task *Task) (found record, ok bool) {
	data, err := os.ReadFile(s.path(task))
	ok = err == nil && json.Unmarshal(data, &found, core.LenientJSON()) == nil
	return found, ok
}

func (s *State) keep(task *Task, done record) error {
	data, err := json.Marshal(done, core.LenientJSON())
	if err != nil {
		return err
	}
	return core.WriteFile(s.path(task), core.PrivateFile, data)
}

// Baseline names the file in which the attempts at a task hand on how its protected files were at first.
func (s *State) Baseline(task *Task) string {
	return filepath.Join(s.folder, digest(task.ID)+".protected.json")
}

func (s *State) forget(task *Task) error { return core.RemoveIfThere(s.path(task)) }

func digest(parts ...string) string {
	sum := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(sum, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
}
