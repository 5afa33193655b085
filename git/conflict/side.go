package conflict

import (
	"context"
	"io/fs"
	"strings"
	"unicode/utf8"

	"dshkit/core/change"
	"dshkit/core/gitexec"
	"dshkit/git"
)

// Side is one version of a file.
type Side struct {
	Commit *Commit `json:"commit"` // nil if git does not say, as after `git stash pop`
	Mode   string  `json:"mode"`
	ID     string  `json:"id"`
	Binary bool    `json:"binary"`
	Text   *string `json:"text"` // only of UTF-8 up to 1 MiB

	content string
}

// Commit is where a side comes from.
type Commit struct {
	ID      string `json:"id"`
	Subject string `json:"subject"`
}

const (
	maxText  = 1 << 20
	maxSides = 512 << 20 // of all files together

	executableMode = "100755"
	linkMode       = "120000"
	submoduleMode  = "160000"
)

func readSides(ctx context.Context, repo *gitexec.Repo, files []File) error {
	commits := commitsOf(ctx, repo)
	var blobs []*Side
	for _, file := range files {
		for stage, side := range file.sides() {
			if side == nil {
				continue
			}
			if side.Commit = commits[stage]; side.Mode != submoduleMode {
				blobs = append(blobs, side)
			}
		}
	}
	return readBlobs(ctx, repo, blobs)
}

// commitsOf gives the commits of base, ours and theirs.
func commitsOf(ctx context.Context, repo *gitexec.Repo) [3]*Commit {
	var base, theirs *Commit
	ours, _ := commitAt(ctx, repo, "HEAD")
	switch git.ReadOperation(repo) {
	case git.Merge:
		base, theirs = merging(ctx, repo)
	case git.Rebase:
		if base, theirs = merging(ctx, repo); theirs == nil { // which --rebase-merges may be
			base, theirs = picking(ctx, repo, "REBASE_HEAD")
		}
	case git.CherryPick:
		base, theirs = picking(ctx, repo, "CHERRY_PICK_HEAD")
	case git.Revert:
		theirs, base = picking(ctx, repo, "REVERT_HEAD")
	default:
	}
	return [3]*Commit{base, ours, theirs}
}

func merging(ctx context.Context, repo *gitexec.Repo) (base, merged *Commit) {
	merged, _ = commitAt(ctx, repo, "MERGE_HEAD")
	out, _ := repo.Read(ctx, "merge-base", "--all", "HEAD", "MERGE_HEAD") // unrelated histories have none
	if bases := strings.Fields(string(out)); len(bases) == 1 {
		base, _ = commitAt(ctx, repo, bases[0])
	}
	return base, merged
}

// picking gives no parent of a merge: git does not keep which one it was told to use.
func picking(ctx context.Context, repo *gitexec.Repo, name string) (parent, picked *Commit) {
	picked, parents := commitAt(ctx, repo, name)
	if len(parents) == 1 {
		parent, _ = commitAt(ctx, repo, parents[0])
	}
	return parent, picked
}

func commitAt(ctx context.Context, repo *gitexec.Repo, name string) (commit *Commit, parents []string) {
	out, err := repo.Read(ctx, "rev-list", "-1", "--encoding=UTF-8", "--format=%H%n%P%n%s", name, "--")
	lines := strings.Split(string(out), "\n") // after a heading
	if err != nil || len(lines) < 4 {
		return nil, nil
	}
	return &Commit{ID: lines[1], Subject: lines[3]}, strings.Fields(lines[2])
}

// readBlobs passes over what is too large to be worked on here.
func readBlobs(ctx context.Context, repo *gitexec.Repo, sides []*Side) error {
	var ids []string
	for _, side := range sides {
		ids = append(ids, side.ID)
	}
	blobs, err := repo.Blobs(ctx, ids, change.MaxFileSize, maxSides)
	if err != nil {
		return err
	}
	for _, side := range sides {
		data, read := blobs[side.ID]
		if side.Binary = change.IsBinary(data); side.Binary || !read {
			continue
		}
		if side.content = string(data); len(data) <= maxText && utf8.Valid(data) {
			side.Text = &side.content
		}
	}
	return nil
}

// isText reports whether git can have merged the side line by line.
func (s *Side) isText() bool {
	return s != nil && !s.Binary && s.Mode != linkMode && s.Mode != submoduleMode
}

// text is empty if the side has none.
func (s *Side) text() string {
	if s == nil {
		return ""
	}
	return s.content
}

// checkOut gives the side as git would write it over a file: with the user's line ends and filters.
func (s *Side) checkOut(ctx context.Context, repo *gitexec.Repo, path string, over *change.Version) (*change.Version, error) {
	args, mode := []string{"-c", "core.fsmonitor=false", "cat-file", "--filters", "--path=" + path, s.ID}, permissionsOf(over)&^0o111
	switch s.Mode {
	case linkMode:
		args, mode = []string{"cat-file", "blob", s.ID}, fs.ModeSymlink|fs.ModePerm
	case executableMode:
		mode |= mode & 0o444 >> 2
	}
	data, err := repo.Output(ctx, gitexec.Call{Args: args})
	return &change.Version{Mode: mode, Data: data}, err
}

func permissionsOf(version *change.Version) fs.FileMode {
	if version == nil || !version.Mode.IsRegular() {
		return 0o644
	}
	return version.Mode
}
