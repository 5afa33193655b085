package tree

import (
	"os"
	"path/filepath"
	"strings"

	"dshkit/core"
)

// Repo locates a git checkout.
type Repo struct {
	Root      string // the top of the working tree
	GitDir    string // holds HEAD and the index
	CommonDir string // holds objects, refs and settings; differs from GitDir in a linked worktree
}

// ProjectRoot returns the nearest folder at or above dir that has a .git, or else dir.
// A shared folder such as /tmp, where anybody can leave a .git, is not the root of what is below it.
func ProjectRoot(dir string) string {
	for at := dir; ; at = filepath.Dir(at) {
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil && !isShared(at) {
			return at
		}
		if at == filepath.Dir(at) {
			return dir
		}
	}
}

func isShared(dir string) bool {
	const stickyAndOpen = os.ModeSticky | 0o002
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&stickyAndOpen == stickyAndOpen
}

// RepoAt returns the repository whose working tree starts at root, if there is one.
func RepoAt(root string) (Repo, bool) {
	gitDir := filepath.Join(root, ".git")
	info, err := os.Stat(gitDir)
	if err != nil {
		return Repo{}, false
	}
	if !info.IsDir() {
		target, ok := strings.CutPrefix(readLine(gitDir), "gitdir: ")
		if !ok {
			return Repo{}, false
		}
		gitDir = relativeTo(root, target)
	}
	gitDir = Resolve(gitDir)
	return Repo{Root: root, GitDir: gitDir, CommonDir: relativeTo(gitDir, readLine(filepath.Join(gitDir, "commondir")))}, true
}

// Head is what a checkout has checked out. What is unknown is empty.
type Head struct {
	Ref    string `json:"ref"`
	Commit string `json:"commit"`
}

// Head reads HEAD. It finds nothing in a repository that keeps its refs in a reftable.
func (r Repo) Head() Head {
	ref, symbolic := strings.CutPrefix(readLine(filepath.Join(r.GitDir, "HEAD")), "ref: ")
	if !symbolic {
		return Head{Commit: ref}
	}
	if ref == "refs/heads/.invalid" || !filepath.IsLocal(ref) {
		return Head{}
	}
	if commit := readLine(filepath.Join(r.CommonDir, ref)); commit != "" {
		return Head{Ref: ref, Commit: commit}
	}
	packed, _ := core.ReadFoundAt(filepath.Join(r.CommonDir, "packed-refs"), maxListSize)
	for line := range strings.Lines(string(packed)) {
		if commit, name, _ := strings.Cut(strings.TrimSpace(line), " "); name == ref {
			return Head{Ref: ref, Commit: commit}
		}
	}
	return Head{Ref: ref}
}

func relativeTo(dir, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}
