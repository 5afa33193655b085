// Package git reads a repository: its state, history and refs. Reading starts
// no program that the repository configures, and writes nothing. Start with ReadState.
//
// It also gives tasks their worktrees: see InWorktree.
package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"dshkit/core/gitexec"
)

// State is where a checkout stands.
type State struct {
	Root      string    `json:"root"`
	Branch    string    `json:"branch"`   // empty if HEAD is detached
	Head      string    `json:"head"`     // empty before the first commit
	Upstream  *Upstream `json:"upstream"` // nil if the branch has none
	Operation Operation `json:"operation"`
	Clean     bool      `json:"clean"` // Files is empty
	Files     []File    `json:"files"`
	Stashes   []Stash   `json:"stashes"`
	Remotes   []Remote  `json:"remotes"`
}

// Upstream is the branch that another follows, as of the last fetch.
type Upstream struct {
	Name   string `json:"name"`
	Ahead  int    `json:"ahead"`
	Behind int    `json:"behind"`
	Gone   bool   `json:"gone"`
}

// Operation is a command that has stopped midway, by its name in git. It is empty if there is none.
type Operation string

// The operations.
const (
	Merge      Operation = "merge"
	Rebase     Operation = "rebase"
	CherryPick Operation = "cherry-pick"
	Revert     Operation = "revert"
	Am         Operation = "am"
	Bisect     Operation = "bisect"
)

// File is a path that differs between HEAD, the index and the working files.
type File struct {
	Path      string `json:"path"`               // from Root; an untracked folder is one entry, ending in "/"
	From      string `json:"from,omitempty"`     // before a rename or copy
	Staged    string `json:"staged,omitempty"`   // added, modified, deleted, renamed, copied or typechange
	Unstaged  string `json:"unstaged,omitempty"` // the same, or untracked
	Conflict  string `json:"conflict,omitempty"` // such as "both modified" or "deleted by them"
	Submodule bool   `json:"submodule,omitzero"`
}

// Untracked is File.Unstaged of a file that git does not know.
const Untracked = "untracked"

// Stash is an entry of the stash.
type Stash struct {
	Name    string `json:"name"` // such as stash@{0}
	ID      string `json:"id"`
	Message string `json:"message"`
}

// Remote is another repository. Its URL holds no credential.
type Remote struct {
	Name string `json:"name"`
	URL  string `json:"url"`
}

// ReadState reads the state of repo's checkout.
func ReadState(ctx context.Context, repo *gitexec.Repo) (State, error) {
	if err := repo.NeedCheckout(); err != nil {
		return State{}, err
	}
	state := State{Root: repo.Root, Operation: ReadOperation(repo)}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return state.readStatus(ctx, repo) })
	group.Go(func() (err error) { state.Stashes, err = readStashes(ctx, repo); return err })
	group.Go(func() (err error) { state.Remotes, err = readRemotes(ctx, repo); return err })
	err := group.Wait()
	return state, err
}

// ReadOperation tells which operation is under way, without starting git.
func ReadOperation(repo *gitexec.Repo) Operation {
	// A rebase comes first, because it can stop in a merge or a pick of its own.
	for _, sign := range []struct {
		file, opening string
		operation     Operation
	}{
		{"rebase-apply/applying", "", Am}, {"rebase-apply/next", "", Rebase}, {"rebase-merge/head-name", "", Rebase},
		{"MERGE_HEAD", "", Merge}, {"CHERRY_PICK_HEAD", "", CherryPick}, {"REVERT_HEAD", "", Revert},
		{"sequencer/todo", "revert", Revert}, {"sequencer/todo", "p", CherryPick}, {"BISECT_LOG", "", Bisect},
	} {
		if data, err := os.ReadFile(filepath.Join(repo.GitDir, sign.file)); err == nil && strings.HasPrefix(string(data), sign.opening) {
			return sign.operation
		}
	}
	return ""
}

func readStashes(ctx context.Context, repo *gitexec.Repo) ([]Stash, error) {
	if !exists(repo.CommonDir, "logs/refs/stash") && !exists(repo.CommonDir, "reftable") {
		return nil, nil // two processes fewer
	}
	out, err := repo.Read(ctx, "log", "--walk-reflogs", "--ignore-missing", "--encoding=UTF-8", "--format=%H %gs", "refs/stash", "--")
	var stashes []Stash
	for line := range strings.Lines(string(out)) {
		id, message, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		stashes = append(stashes, Stash{Name: "stash@{" + strconv.Itoa(len(stashes)) + "}", ID: id, Message: repo.Redact(message)})
	}
	return stashes, err
}

func exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

func readRemotes(ctx context.Context, repo *gitexec.Repo) ([]Remote, error) {
	settings, err := repo.Settings(ctx)
	var remotes []Remote
	for _, setting := range settings {
		name, isRemote := strings.CutPrefix(setting.Key, "remote.")
		if name, isURL := strings.CutSuffix(name, ".url"); isRemote && isURL {
			remotes = append(remotes, Remote{Name: name, URL: repo.Redact(setting.Value)})
		}
	}
	return remotes, err
}

func (s *State) readStatus(ctx context.Context, repo *gitexec.Repo) error {
	out, err := repo.Read(ctx, "status", "--porcelain=v2", "-z", "--branch", "--ahead-behind", "--untracked-files=normal")
	if err != nil {
		return err
	}
	for rest := string(out); rest != ""; {
		var entry string
		entry, rest, _ = strings.Cut(rest, "\x00")
		switch kind, text, _ := strings.Cut(entry, " "); kind {
		case "#":
			s.readHeader(text)
		case "?":
			s.Files = append(s.Files, File{Path: text, Unstaged: Untracked})
		case "1":
			s.Files = append(s.Files, trackedFile(text, 8))
		case "2":
			file := trackedFile(text, 9)
			file.From, rest, _ = strings.Cut(rest, "\x00")
			s.Files = append(s.Files, file)
		case "u":
			file := trackedFile(text, 10)
			s.Files = append(s.Files, File{Path: file.Path, Conflict: conflictName(text[:2]), Submodule: file.Submodule})
		}
	}
	s.Clean = len(s.Files) == 0
	return nil
}

func (s *State) readHeader(header string) {
	switch name, value, _ := strings.Cut(header, " "); {
	case name == "branch.oid" && value != "(initial)":
		s.Head = value
	case name == "branch.head" && value != "(detached)":
		s.Branch = value
	case name == "branch.upstream":
		s.Upstream = &Upstream{Name: value, Gone: true}
	case name == "branch.ab" && s.Upstream != nil:
		_, err := fmt.Sscanf(value, "+%d -%d", &s.Upstream.Ahead, &s.Upstream.Behind)
		s.Upstream.Gone = err != nil
	}
}

// trackedFile reads an entry of so many fields: two status letters, the submodule's state, and last the path.
func trackedFile(entry string, count int) File {
	fields := strings.SplitN(entry, " ", count)
	return File{Path: fields[len(fields)-1], Staged: changeName(entry[0]), Unstaged: changeName(entry[1]), Submodule: entry[3] == 'S'}
}

func changeName(letter byte) string {
	return map[byte]string{'A': "added", 'M': "modified", 'D': "deleted", 'R': "renamed", 'C': "copied", 'T': "typechange"}[letter]
}

func conflictName(letters string) string {
	return map[string]string{
		"UU": "both modified", "AA": "both added", "DD": "both deleted",
		"AU": "added by us", "UA": "added by them", "DU": "deleted by us", "UD": "deleted by them",
	}[letters]
}
