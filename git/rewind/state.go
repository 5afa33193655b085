package rewind

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core/gitexec"
	"dshkit/git/policy"
)

const (
	head     = "HEAD"
	stashRef = "refs/stash"
	symbolic = "ref: " // starts the value of a ref that names another
)

// state is what a git directory holds, but for the index and objects.
type state struct {
	Refs      map[string]string // with HEAD, and without the stash
	Elsewhere []string          // branches that other worktrees have checked out
	Stashes   []Stash           // oldest first
	Settings  map[string]string // each value of a key ends in a NUL
	Operation map[string]string // the files of a merge, rebase or the like, by name
}

// scope says how far the steps reach.
type scope struct {
	Pushes       bool
	EditsRemotes bool // otherwise their settings are not read, since a URL may hold a password
}

func scopeOf(steps []policy.Verdict) (s scope) {
	for _, step := range steps {
		s.Pushes = s.Pushes || pushes(step)
		s.EditsRemotes = s.EditsRemotes || step.Subcommand == "remote" && step.Risk != policy.Safe
	}
	return s
}

func pushes(step policy.Verdict) bool { return step.Subcommand == "push" && !step.Has("dry-run") }

// beyondUndo says what the steps do that no undo reaches.
func beyondUndo(steps []policy.Verdict) (notes []string) {
	for _, step := range steps {
		switch {
		case pushes(step):
			notes = append(notes, "whatever `"+step.Line()+"` sent stays on the remote")
		case step.Subcommand == "reflog" && step.Risk != policy.Safe:
			notes = append(notes, "but for stashes, the entries that `"+step.Line()+"` removed stay out of the reflog")
		}
	}
	return notes
}

// branch is the ref that HEAD names, or "" if it is detached.
func (s state) branch() string {
	if name, ok := strings.CutPrefix(s.Refs[head], symbolic); ok {
		return name
	}
	return ""
}

// commit is HEAD's, or "" on an unborn branch.
func (s state) commit() string {
	value := s.Refs[head]
	for hops := 0; strings.HasPrefix(value, symbolic) && hops < len(s.Refs); hops++ {
		value = s.Refs[strings.TrimPrefix(value, symbolic)]
	}
	return value
}

func (s state) standsWith(other state) bool {
	return s.branch() == other.branch() && s.commit() == other.commit()
}

func readState(ctx context.Context, repo *gitexec.Repo, reach scope) (s state, err error) {
	if s, err = readRefs(ctx, repo); err != nil {
		return s, err
	}
	if s.Refs[stashRef] != "" {
		delete(s.Refs, stashRef)
		if s.Stashes, err = readStashes(ctx, repo); err != nil {
			return s, err
		}
	}
	if s.Settings, err = readSettings(ctx, repo, reach); err != nil {
		return s, err
	}
	s.Operation, err = readOperation(repo.GitDir)
	return s, err
}

func readRefs(ctx context.Context, repo *gitexec.Repo) (state, error) {
	s := state{Refs: map[string]string{}}
	out, err := on(repo).run(ctx, "for-each-ref", "--format=%(refname)%00%(objectname)%00%(symref)%00%(HEAD)%00%(worktreepath)%00")
	if err != nil {
		return s, err
	}
	for line := range strings.SplitSeq(out, "\x00\n") {
		fields := strings.Split(line, "\x00")
		if len(fields) != 5 {
			continue
		}
		name, id, target, current, worktree := fields[0], fields[1], fields[2], fields[3] == "*", fields[4]
		if s.Refs[name] = id; target != "" {
			s.Refs[name] = symbolic + target
		}
		if current {
			s.Refs[head] = symbolic + name
		} else if worktree != "" {
			s.Elsewhere = append(s.Elsewhere, name)
		}
	}
	if s.Refs[head] == "" {
		s.Refs[head], err = readLoneHead(ctx, repo)
	}
	return s, err
}

// readLoneHead reads a HEAD that is detached or unborn.
func readLoneHead(ctx context.Context, repo *gitexec.Repo) (string, error) {
	if branch, err := on(repo).run(ctx, "symbolic-ref", head); err == nil {
		return symbolic + strings.TrimSpace(branch), nil
	}
	id, err := on(repo).run(ctx, "rev-parse", "--verify", head)
	return strings.TrimSpace(id), err
}

func readSettings(ctx context.Context, repo *gitexec.Repo, reach scope) (map[string]string, error) {
	entries, err := repo.Settings(ctx, "--local")
	settings := map[string]string{}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Key, "branch.") || reach.EditsRemotes && strings.HasPrefix(entry.Key, "remote.") {
			settings[entry.Key] += entry.Value + "\x00"
		}
	}
	return settings, err
}

func operationFolders() []string { return []string{"rebase-merge", "rebase-apply", "sequencer"} }

func readOperation(gitDir string) (map[string]string, error) {
	names := []string{"MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "MERGE_AUTOSTASH", "SQUASH_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD"}
	for _, folder := range operationFolders() {
		for _, path := range filesIn(filepath.Join(gitDir, folder), "") {
			names = append(names, folder+"/"+filepath.Base(path))
		}
	}
	files := map[string]string{}
	for _, name := range names {
		if data, err := os.ReadFile(filepath.Join(gitDir, name)); err == nil {
			files[name] = string(data)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return files, nil
}

// RefMove is a ref, or HEAD, that goes from one value to another. A value is an
// object's id, or the name of another ref; nil is "no such ref".
type RefMove struct {
	Name string  `json:"name"`
	From *string `json:"from"`
	To   *string `json:"to"`
}

func refMoves(names []string, from, to state) []RefMove {
	shown := func(value string) *string {
		if value == "" {
			return nil
		}
		return new(strings.TrimPrefix(value, symbolic))
	}
	moves := []RefMove{}
	for _, name := range names {
		moves = append(moves, RefMove{name, shown(from.Refs[name]), shown(to.Refs[name])})
	}
	return moves
}

// movedRefs lists those that the execution moved. It cannot have moved another worktree's
// branch, and what a push did to a tracking ref is the truth about the remote.
func (r record) movedRefs() []string {
	return slices.DeleteFunc(differing(r.Before.Refs, r.After.Refs), func(name string) bool {
		pushed := r.Scope.Pushes && isTracking(name) && !r.Scope.EditsRemotes
		return pushed || slices.Contains(r.After.Elsewhere, name) && slices.Contains(r.Before.Elsewhere, name)
	})
}

func isTracking(ref string) bool { return strings.HasPrefix(ref, "refs/remotes/") }

// objectsOf lists the objects that some refs name.
func (s state) objectsOf(refs []string) (ids []string) {
	for _, name := range refs {
		if value := s.Refs[name]; value != "" && !strings.HasPrefix(value, symbolic) {
			ids = append(ids, value)
		}
	}
	return ids
}
