package proposal

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"dshkit/core"
	"dshkit/core/gitexec"
	"dshkit/git/policy"
)

const (
	format = 1

	maxAge  = 30 * 24 * time.Hour
	maxKept = 1000

	idPrefix = "g-"
	idLength = 12

	lockPatience = 30 * time.Second
	lockRetry    = 10 * time.Millisecond
)

// Store keeps proposals under dshkit's home, a file each.
type Store struct{ Home string }

type record struct {
	Format   int       `json:"format"`
	Proposal *Proposal `json:"proposal"`
	Premises premises  `json:"premises"`
	Outputs  []string  `json:"outputs"`
}

func newID() string { return idPrefix + strings.ToLower(rand.Text()[:idLength]) }

func isID(id string) bool {
	random, ok := strings.CutPrefix(id, idPrefix)
	return ok && len(random) == idLength && strings.Trim(random, "abcdefghijklmnopqrstuvwxyz234567") == ""
}

func (s Store) dir() string           { return filepath.Join(s.Home, "git", "proposals") }
func (s Store) path(id string) string { return filepath.Join(s.dir(), id+".json") }

// presence is locked for as long as a process executes the proposal.
func (s Store) presence(id string) *flock.Flock {
	return flock.New(filepath.Join(s.dir(), id+".lock"), flock.SetPermissions(core.PrivateFile))
}

// Find returns the proposal with that id.
func (s Store) Find(id string) (*Proposal, error) {
	p, err := s.read(id)
	if err != nil || p.State != Running {
		return p, err
	}
	presence := s.presence(id)
	if abandoned, err := presence.TryRLock(); !abandoned {
		return p, err
	}
	defer presence.Close()
	if p, err = s.read(id); err == nil && p.State == Running { // it may have ended just now
		p.State = Unknown
	}
	return p, err
}

func (s Store) read(id string) (*Proposal, error) {
	const hint = "`dshkit git propose` makes one, and prints its id"
	if !isID(id) {
		return nil, core.Errorf(core.NotFound, "that is not the id of a proposal, which starts with %s", idPrefix).WithHint(hint)
	}
	data, err := os.ReadFile(s.path(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, core.Errorf(core.NotFound, "there is no proposal %s", id).WithHint(hint)
	} else if err != nil {
		return nil, err
	}
	var stored record
	err = json.Unmarshal(data, &stored)
	switch {
	case stored.Format > format:
		return nil, core.Errorf(core.Usage, "proposal %s was made by a newer dshkit", id).WithHint("upgrade, or propose it again")
	case err != nil || stored.Proposal == nil || stored.Proposal.ID != id:
		return nil, core.Errorf(core.Usage, "%s is damaged", s.path(id)).WithHint("propose it again")
	}
	stored.Proposal.premises, stored.Proposal.outputs = stored.Premises, stored.Outputs
	return stored.Proposal, nil
}

func (s Store) save(p *Proposal) error {
	data, err := json.Marshal(record{format, p, p.premises, p.outputs}, core.LenientJSON())
	if err == nil {
		err = os.MkdirAll(s.dir(), core.PrivateDir)
	}
	if err == nil {
		err = core.WriteFile(s.path(p.ID), core.PrivateFile, data)
	}
	if err != nil {
		return core.Errorf(core.IO, "cannot store the proposal: %w", err).WithHint("check DSHKIT_HOME and the free space")
	}
	return nil
}

// LastExecuted returns the newest execution in repo's checkout that can have changed something and is not undone.
func (s Store) LastExecuted(repo *gitexec.Repo) (*Proposal, error) {
	var last *Proposal
	for _, file := range s.newestFirst() {
		if last != nil && file.written.Before(last.ExecutedAt.Add(-time.Minute)) { // an execution writes its file
			break
		}
		p, err := s.Find(file.id)
		if err != nil || p.Root != repo.Root || p.ExecutedAt == nil || p.State == Undone || p.Risk == policy.Safe {
			continue
		}
		if last == nil || p.ExecutedAt.After(*last.ExecutedAt) {
			last = p
		}
	}
	if last == nil {
		return nil, core.Errorf(core.NotFound, "no execution is left to undo in %s", repo.Root).WithHint("only what `dshkit git execute` ran can be undone")
	}
	return last, nil
}

// MarkUndone notes that an execution was taken back. The caller holds the repository's Lock.
func (s Store) MarkUndone(id string) error {
	p, err := s.read(id)
	if err != nil {
		return err
	}
	p.State = Undone
	return s.save(p)
}

// Lock waits for its turn to change repo, in any of its checkouts.
func (s Store) Lock(ctx context.Context, repo *gitexec.Repo) (unlock func(), err error) {
	path := filepath.Join(s.Home, "git", "locks", fmt.Sprintf("%.8x", sha256.Sum256([]byte(repo.CommonDir))))
	if err := os.MkdirAll(filepath.Dir(path), core.PrivateDir); err != nil {
		return nil, err
	}
	busy := core.Errorf(core.Locked, "another dshkit is changing this repository").WithHint("try again when it has finished")
	ctx, cancel := context.WithTimeoutCause(ctx, lockPatience, busy)
	defer cancel()
	return hold(ctx, flock.New(path, flock.SetPermissions(core.PrivateFile)))
}

func hold(ctx context.Context, lock *flock.Flock) (unlock func(), err error) {
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, err
	}
	return func() { _ = lock.Close() }, nil
}

type storedFile struct {
	id      string
	written time.Time
}

func (s Store) newestFirst() []storedFile {
	entries, _ := os.ReadDir(s.dir()) // absent before the first proposal
	var files []storedFile
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), ".json"); ok && isID(id) {
			if info, err := entry.Info(); err == nil {
				files = append(files, storedFile{id, info.ModTime()})
			}
		}
	}
	slices.SortFunc(files, func(a, b storedFile) int { return b.written.Compare(a.written) })
	return files
}

// prune leaves to its next call what it cannot remove.
func (s Store) prune(now time.Time) {
	unfinished, _ := fs.Glob(os.DirFS(s.dir()), core.TempPattern) // of processes that were killed
	for _, name := range unfinished {
		if info, err := os.Lstat(filepath.Join(s.dir(), name)); err == nil && now.Sub(info.ModTime()) > time.Hour {
			_ = os.Remove(filepath.Join(s.dir(), name))
		}
	}
	for i, file := range s.newestFirst() {
		if i < maxKept && now.Sub(file.written) < maxAge {
			continue
		}
		presence := s.presence(file.id)
		if idle, _ := presence.TryLock(); idle {
			_ = os.Remove(s.path(file.id))
			_ = presence.Close()
			_ = os.Remove(presence.Path())
		}
	}
}
