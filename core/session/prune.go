package session

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"dshkit/core"
)

// Pruning says which of dshkit's own sessions to remove.
type Pruning struct {
	Before time.Time       // those last updated before then
	Dir    string          // if set, only those that ran there
	Held   map[string]bool // the ids of the sessions that have a held change
	DryRun bool
}

// Pruned is a session that was old enough to go.
type Pruned struct {
	Entry
	Kept string // why it stays all the same, or ""
}

// Prune removes old sessions from dshkit's home. Logs that cannot be read are left alone.
func (h Homes) Prune(ctx context.Context, p Pruning) (old []Pruned, skipped []Skipped, err error) {
	entries, skipped, err := h.Catalog(ctx, Scope{Source: FromDshkit}) // a subagent's parent may be of another directory
	if err != nil {
		return nil, nil, err
	}
	// Parents come before their subagents, which stay with them.
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Header.DelegationDepth, b.Header.DelegationDepth) })
	stays := map[string]bool{}
	// Holding the notes keeps a pin from arriving between the look and the removal.
	err = h.editNotes(ctx, func(notes map[string]Notes) (err error) {
		for _, entry := range entries {
			id := entry.Header.ID
			if ctx.Err() != nil || !entry.Updated().Before(p.Before) || !(Scope{Dir: p.Dir}).covers(entry.Header) {
				stays[id] = true
				continue
			}
			kept := h.reasonToKeep(entry, notes[id], p)
			if kept == "" && entry.Header.IsSubagent() && stays[entry.Header.ParentSession] {
				kept = "subagent"
			}
			if kept == "" && !p.DryRun {
				if kept, err = remove(entry); err != nil {
					return err
				} else if kept == "" {
					delete(notes, id)
				}
			}
			old, stays[id] = append(old, Pruned{entry, kept}), stays[id] || kept != ""
		}
		return context.Cause(ctx)
	})
	if !p.DryRun && len(old) > 0 {
		h.forgetMissing()
	}
	return old, skipped, err
}

func (h Homes) reasonToKeep(entry Entry, notes Notes, p Pruning) string {
	folder := filepath.Dir(entry.Path)
	switch {
	case notes.Pinned:
		return "pinned"
	case p.Held[entry.Header.ID]:
		return "held"
	case checkIdle(folder) != nil:
		return string(Running)
	case !within(folder, filepath.Join(h.Own, sessionsDir)) || within(folder, filepath.Join(h.Dsh, sessionsDir)):
		return "linked"
	}
	return ""
}

// PruneRepaired removes the mended copies that were made before p.Before, except those of pinned sessions.
func (h Homes) PruneRepaired(p Pruning) (removed []string, size int64, err error) {
	notes, err := h.readNotes()
	if err != nil {
		return nil, 0, err
	}
	root := filepath.Join(h.Own, repairedDir)
	for _, folder := range namesIn(root) {
		path := logIn(filepath.Join(root, folder))
		info, err := os.Lstat(path)
		if err != nil || !info.Mode().IsRegular() || !info.ModTime().Before(p.Before) || !within(path, h.Own) {
			continue
		}
		if header := headerOf(path); header.ID == "" || notes[header.ID].Pinned || p.Dir != "" && !sameFolder(header.Cwd, p.Dir) {
			continue
		}
		if !p.DryRun {
			if err := os.RemoveAll(filepath.Join(root, folder)); err != nil {
				return removed, size, cannotRemove(path, err)
			}
		}
		removed, size = append(removed, path), size+info.Size()
	}
	return removed, size, nil
}

func cannotRemove(path string, err error) error {
	return core.Errorf(core.IO, "cannot remove %s: %w", path, err).WithHint("check that you may write there")
}

// within follows links.
func within(path, folder string) bool {
	path, errPath := filepath.EvalSymlinks(path)
	folder, errFolder := filepath.EvalSymlinks(folder)
	return errPath == nil && errFolder == nil && strings.HasPrefix(path, folder+string(filepath.Separator))
}

// remove deletes a session's folder, unless a run has taken the session up since it was read.
func remove(entry Entry) (kept string, err error) {
	folder := filepath.Dir(entry.Path)
	lock, err := lockSession(folder)
	if core.HasCode(err, core.Locked) {
		return string(Running), nil
	} else if err != nil {
		return "", err
	}
	defer lock.Close()
	if info, err := os.Stat(entry.Path); err == nil && (info.Size() != entry.Size || !info.ModTime().Equal(entry.Written)) {
		return string(Running), nil
	}
	if err = os.Remove(entry.Path); err == nil { // first, so that nobody can resume it once the lock is gone
		_ = lock.Close()
		err = os.RemoveAll(folder)
	}
	if err != nil {
		return "", cannotRemove(folder, err)
	}
	return "", nil
}

// forgetMissing takes the titles and figures of removed sessions out of the cache.
func (h Homes) forgetMissing() {
	cached := h.loadCache()
	maps.DeleteFunc(cached, func(path string, _ *reading) bool {
		_, err := os.Stat(path)
		return err != nil
	})
	h.saveCache(cached)
}
