package sandbox

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core"
)

// access is what a rule allows. Of two rules for one path the greater holds.
type access int

const (
	readOnly access = iota
	writable
	gitOwned
	ownState
	secret // a file that cannot be read either
)

// sealed is true of what no backend may leave writable. Changes to git's files can be put back instead.
func (a access) sealed() bool { return a != writable && a != gitOwned }

// rule covers a resolved path and all below it, up to the next rule.
type rule struct {
	Path   string
	Access access
}

// layout is a Policy as it falls on this machine's files.
type layout struct {
	mode      core.Permission
	workspace string
	ownGitDir string            // writable for commands, but for its settings and hooks
	roots     []string          // the workspace and the added folders, if they are writable
	rules     map[string]access // by resolved path
	gitDirs   map[string]bool   // those that were there from the start
	watched   map[string]bool   // writable but for a rule, and able to make git or dshkit run a program
}

func survey(policy Policy, secrets []string) (*layout, error) {
	l := &layout{
		mode: policy.Mode, workspace: resolved(policy.Workspace),
		rules: map[string]access{}, gitDirs: map[string]bool{}, watched: map[string]bool{},
	}
	l.add(cmp.Or(policy.Checkout, l.workspace), readOnly)
	l.add(policy.Original, readOnly)
	if policy.Mode == core.WorkspaceWrite {
		for _, root := range append([]string{policy.Workspace}, policy.AddDirs...) {
			l.roots = append(l.roots, resolved(root))
		}
		if policy.Checkout != "" { // git writes files anywhere in it
			l.roots[0] = resolved(policy.Checkout)
			l.ownGitDir = filepath.Join(l.roots[0], ".git")
		}
	}
	for _, dir := range append([]string{policy.Temp, policy.Cache, sharedMemory}, l.roots...) {
		l.add(dir, writable)
	}
	l.add(policy.Home, ownState)
	if l.rules[l.workspace] == ownState && policy.Mode == core.WorkspaceWrite {
		return nil, core.Errorf(core.Usage, "the workspace %s is dshkit's own state, which tools may not write", policy.Workspace).
			WithHint("run in another folder, or set DSHKIT_HOME to one")
	}
	for _, file := range secrets {
		l.add(file, secret)
	}
	_, links, _ := resolve(policy.Home)
	l.watch(links...)
	return l, l.protectGit(policy.Vars)
}

func (l *layout) add(path string, access access) {
	if path != "" {
		path = resolved(path)
		l.rules[path] = max(l.rules[path], access)
	}
}

// ruleFor returns the nearest rule over a resolved path.
func (l *layout) ruleFor(path string) rule {
	var nearest rule
	for dir, access := range l.rules {
		if within(path, dir) && len(dir) > len(nearest.Path) {
			nearest = rule{dir, access}
		}
	}
	return nearest
}

// exposed reports whether a backend that can only grant leaves path writable for good.
func (l *layout) exposed(path string) bool {
	return slices.ContainsFunc(l.roots, func(root string) bool { return within(path, root) }) && l.ruleFor(path).Access != ownState
}

func (l *layout) watch(paths ...string) {
	for _, path := range paths {
		if l.exposed(path) {
			l.watched[path] = true
		}
	}
}

func (l *layout) writable() (dirs []string) {
	for dir, access := range l.rules {
		if access == writable {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// mounts lists the rules for what exists, outermost first. A writable folder
// above another rule gets one too: a mount point cannot be swapped for a copy.
func (l *layout) mounts() (mounts []rule) {
	all, present := map[string]access{}, plainPaths{}
	for path, access := range l.rules {
		if !present.has(path) {
			continue
		}
		all[path] = access
		for _, dir := range lineage(path)[1:] {
			if l.ruleFor(dir).Access == writable {
				all[dir] = writable
			}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(all)) {
		mounts = append(mounts, rule{path, all[path]})
	}
	return mounts
}

// Refusal is the error for a write that the policy does not allow.
type Refusal struct {
	Path   string
	Reason string // completes a sentence that begins with the path
}

func (r *Refusal) Error() string { return r.Path + " " + r.Reason }

// CheckWrite applies the policy to a write by this process. It returns the path
// to write to, with every link resolved, or a *Refusal.
func (s *Sandbox) CheckWrite(absPath string) (resolved string, err error) {
	if !filepath.IsAbs(absPath) {
		return "", fmt.Errorf("%s is not an absolute path", absPath)
	}
	resolved, _, err = resolve(absPath)
	if err != nil || s.policy.Mode == core.FullAccess {
		return resolved, err
	}
	layout, err := s.layout()
	if err != nil {
		return "", err
	}
	reason := layout.objection(resolved)
	if reason == "" {
		return resolved, nil
	}
	if resolved != filepath.Clean(absPath) {
		reason = fmt.Sprintf("leads to %s, which %s", resolved, reason)
	}
	return "", &Refusal{Path: absPath, Reason: reason}
}

// objection says why a resolved path may not be written, or "" if it may.
func (l *layout) objection(path string) string {
	nearest := l.ruleFor(path)
	switch {
	case nearest.Access == secret:
		return holdsSecrets
	case nearest.Access == ownState:
		return "is part of dshkit's own state"
	case nearest.Access == gitOwned, nearest.Access == writable && slices.ContainsFunc(strings.Split(path[len(nearest.Path):], separator), isDotGit):
		return "is part of git's settings, hooks or data, which tools may not change"
	case nearest.Access == writable:
		return ""
	case l.mode == core.WorkspaceWrite:
		return "is outside the workspace and the other writable folders"
	default:
		return fmt.Sprintf("cannot be written in %s mode", core.ReadOnly)
	}
}

func isDotGit(name string) bool { return strings.EqualFold(name, ".git") }

// grants lists what to give a backend that cannot take anything back. A folder
// that holds something sealed is replaced by its other entries.
func (l *layout) grants() (grants []string, err error) {
	for queue := l.writable(); len(queue) > 0; queue = queue[1:] {
		path := queue[0]
		if l.ruleFor(path).Access.sealed() {
			continue
		}
		if !l.holdsSealed(path) {
			grants = append(grants, path)
			continue
		}
		if _, err := os.ReadDir(path); err != nil {
			return nil, err
		}
		queue = append(queue, children(path)...)
	}
	return grants, nil
}

func (l *layout) holdsSealed(dir string) bool {
	for path, access := range l.rules {
		if access.sealed() && within(path, dir) {
			return true
		}
	}
	return false
}
