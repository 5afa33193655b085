package agent

import "path/filepath"

// Worktree is a task's own checkout and branch.
type Worktree struct {
	Path    string `json:"path"`
	Branch  string `json:"branch"`
	Base    string `json:"base"`    // the commit that the branch started from
	Commits int    `json:"commits"` // on the branch since then
}

// InWorktree returns t moved to another checkout of the project at original.
func (t Task) InWorktree(original string, worktree Worktree) Task {
	t.Original, t.Worktree = original, &worktree
	t.Dir, t.Files.Project = filepath.Join(worktree.Path, t.Files.Dir), projectFS(worktree.Path)
	return t
}
