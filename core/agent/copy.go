package agent

import (
	"context"
	"path/filepath"
	"slices"

	"dshkit/core/change"
)

// InCopy returns t moved to a private copy of its workspace, which the caller
// removes. The copy lies beside store, and leaves out what skip names.
func (t Task) InCopy(ctx context.Context, store *change.Store, skip func(path string) bool) (Task, error) {
	options := change.CopyOptions{Vars: t.Grant.Vars, Home: t.Grant.Home, Skip: func(path string) bool {
		return skip != nil && skip(path) || IsBytecode(path)
	}}
	private, err := store.NewCopy(ctx, t.Root, t.Session.ID, options)
	if err == nil {
		t.Copy, t.Original, t.Dir, t.Files.Project = private, private.Original, private.Dir, projectFS(private.Root)
	}
	return t, err
}

// IsBytecode tells Python's caches, which no copy has: they hold the paths of
// the original files, and pytest would print and read those.
func IsBytecode(path string) bool { return filepath.Base(path) == "__pycache__" }

// Redirect gives the place in the private copy or worktree, if there is one, of an absolute path in the project.
func (t Task) Redirect(path string) string {
	if t.Original == "" {
		return path
	}
	if rel, err := filepath.Rel(t.Temp, path); err == nil && filepath.IsLocal(rel) { // which may lie in the project
		return path
	}
	if t.Worktree != nil {
		return change.Redirect(path, t.Original, t.Worktree.Path, t.Grant.Home)
	}
	return t.Copy.Redirect(path)
}

// OwnFiles are the Outputs, and their counterparts in the private copy.
func (t Task) OwnFiles() []string {
	own := slices.Clone(t.Outputs)
	for _, output := range t.Outputs {
		own = append(own, t.Redirect(output))
	}
	return own
}
