package sandbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core"
)

const maxWatchedSize = 256 << 20

// guard puts back, after the fact, what the backend could not make read-only.
// It cannot tell who made a change, so it sets things aside and deletes nothing.
type guard struct {
	layout *layout
	vars   core.Vars
	aside  string // where displaced files go

	saved    map[string]tree     // by watched path
	shielded map[string]bool     // watched paths that a layered backend makes read-only
	dirs     map[string]*os.File // git directories, held open to be found again if they move
	trusted  map[string]bool     // contents of the user's own hooks and settings
}

func newGuard(layout *layout, policy Policy) *guard {
	aside := filepath.Join(policy.Home, "set-aside", strings.ToLower(rand.Text()[:10]))
	return &guard{layout: layout, vars: policy.Vars, aside: aside, saved: map[string]tree{}, trusted: map[string]bool{}}
}

// remember takes the present state as the one to keep.
func (g *guard) remember(isolation isolation) error {
	g.release()
	g.shielded, g.dirs = map[string]bool{}, map[string]*os.File{}
	mountable := plainPaths{}
	for path := range g.layout.watched {
		cover := g.layout.ruleFor(path)
		g.shielded[path] = cover.Access == gitOwned && mountable.has(cover.Path)
		if g.shielded[path] && isolation == layered {
			continue
		}
		saved, err := readTree(path)
		if err != nil {
			return fmt.Errorf("cannot guard git's settings and hooks: %w", err)
		}
		g.saved[path] = saved
		for _, node := range saved {
			g.trusted[node.content] = true
		}
	}
	for path := range g.layout.gitDirs {
		if isolation != layered && g.layout.exposed(path) && isDir(path) {
			if dir, err := os.Open(path); err == nil {
				g.dirs[path] = dir
			}
		}
	}
	return nil
}

func (g *guard) release() {
	for _, dir := range g.dirs {
		_ = dir.Close()
	}
}

// putBack undoes changes to what is watched, and disarms a repository made at the top of a root.
func (g *guard) putBack(isolation isolation) ([]string, error) {
	var log ledger
	if isolation != layered {
		for _, dir := range slices.Sorted(maps.Keys(g.dirs)) {
			g.restoreGitDir(dir, &log)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(g.saved)) {
		if isolation != layered || !g.shielded[path] {
			g.restore(path, &log)
		}
	}
	for _, root := range g.layout.roots {
		g.disarm(filepath.Join(root, ".git"), &log)
	}
	return log.notes, log.err
}

// sweep disarms the repositories made anywhere else, and ends the guard's work.
func (g *guard) sweep() ([]string, error) {
	defer g.release()
	var log ledger
	for _, dotGit := range g.layout.findDotGits() {
		g.disarm(dotGit, &log)
	}
	return log.notes, log.err
}

// restoreGitDir brings back a git directory that was renamed, unless its whole repository moved.
func (g *guard) restoreGitDir(path string, log *ledger) {
	now, err := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", g.dirs[path].Fd()))
	if parent := filepath.Dir(path); err != nil || now == path || !isDir(parent) || resolved(parent) != parent {
		return
	}
	if !isDir(now) || within(now, path) {
		log.notes = append(log.notes, path+" was deleted or replaced, and its history cannot be put back")
		_ = g.dirs[path].Close()
		delete(g.dirs, path)
		return
	}
	kept, err := g.setAside(path)
	if err == nil {
		err = os.Rename(now, path)
	}
	log.add(path, kept, err)
}

func (g *guard) restore(path string, log *ledger) {
	saved := g.saved[path]
	now, _ := readTree(path) // what cannot be read differs, and is set aside
	if maps.Equal(now, saved) {
		return
	}
	if !g.clearWayTo(path, log) {
		return
	}
	now, _ = readTree(path)
	both := maps.Clone(now)
	maps.Copy(both, saved)
	var replaced []string
	for _, name := range slices.Sorted(maps.Keys(both)) {
		want, wanted := saved[name]
		inReplaced := slices.ContainsFunc(replaced, func(dir string) bool { return within(name, dir) })
		if now[name] == want && !inReplaced {
			continue
		}
		kept, err := g.setAside(name)
		if err == nil && wanted {
			err = want.write(name)
		}
		if replaced = append(replaced, name); !inReplaced || err != nil {
			log.add(name, kept, err)
		}
	}
}

// clearWayTo makes sure that no link above path can carry a write elsewhere.
// It is false if the repository that path belonged to is gone.
func (g *guard) clearWayTo(path string, log *ledger) bool {
	for _, dir := range slices.Backward(lineage(filepath.Dir(path))) {
		info, err := os.Lstat(dir)
		if err == nil && info.IsDir() {
			if g.layout.exposed(dir) {
				unlock(dir)
			}
			continue
		}
		if err != nil || !g.layout.exposed(dir) {
			return false
		}
		kept, err := g.setAside(dir)
		log.add(dir, kept, err)
		return false
	}
	return true
}

// setAside moves path out of git's way, and returns where to. It is "" if there was nothing.
func (g *guard) setAside(path string) (string, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	unlock(filepath.Dir(path))
	unlock(path)
	name := filepath.Base(path) + ".set-aside-" + strings.ToLower(rand.Text()[:6])
	if kept := filepath.Join(g.aside, name); os.MkdirAll(g.aside, core.PrivateDir) == nil && os.Rename(path, kept) == nil {
		return kept, nil
	}
	kept := filepath.Join(filepath.Dir(path), name) // Home is on another file system
	return kept, os.Rename(path, kept)
}

// unlock opens a folder to its owner. One closed with chmod would keep its planted hook.
func unlock(dir string) {
	if info, err := os.Lstat(dir); err == nil && info.IsDir() && info.Mode()&core.PrivateDir != core.PrivateDir {
		_ = os.Chmod(dir, info.Mode()|core.PrivateDir)
	}
}

// ledger gathers what the guard did and what it could not do.
type ledger struct {
	notes []string
	err   error
}

func (l *ledger) add(path, kept string, err error) {
	note := "put back " + path + ": tools may not change git's settings and hooks or dshkit's state"
	switch {
	case err != nil:
		l.err = errors.Join(l.err, fmt.Errorf("%s was changed and could not be put back: %w", path, err))
	case kept != "":
		l.notes = append(l.notes, note+" (what stood there is now "+kept+")")
	default:
		l.notes = append(l.notes, note)
	}
}
