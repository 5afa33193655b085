package git

import (
	"context"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/gitexec"
)

// Shown is a commit with what it changed in its first parent. Its diff holds no credential.
type Shown struct {
	Commit
	Files  []change.FileDetail `json:"files"`
	Totals Totals              `json:"totals"`
}

// Totals counts files and lines.
type Totals struct {
	Files   int `json:"files"`
	Added   int `json:"added"`
	Removed int `json:"removed"`
}

// Show reads the commit that revision names.
func Show(ctx context.Context, repo *gitexec.Repo, revision string) (Shown, error) {
	id, err := repo.Read(ctx, "rev-parse", "--verify", "--end-of-options", revision)
	if err != nil {
		return Shown{}, revisionError(err, revision)
	}
	commits, err := listCommits(ctx, repo, id, "--max-count=1", "--stdin")
	if err != nil {
		return Shown{}, revisionError(err, revision)
	} else if len(commits) == 0 {
		return Shown{}, noCommit(revision)
	}
	shown := Shown{Commit: commits[0]}
	shown.Files, err = changedFiles(ctx, repo, shown.Commit)
	if err != nil && strings.Contains(err.Error(), "promisor") {
		return Shown{}, core.Errorf(core.NotFound, "this partial clone lacks files of %s, and reading never fetches", revision).
			WithHint("`git show %s` fetches them", shown.ID)
	}
	for _, file := range shown.Files {
		shown.Totals = Totals{len(shown.Files), shown.Totals.Added + file.Added, shown.Totals.Removed + file.Removed}
	}
	return shown, err
}

// A side is a file before or after a commit.
type side struct {
	path, id string
	mode     filemode.FileMode
}

func (s side) isBlob() bool { return s.mode.IsFile() }

type pair struct{ before, after side }

// maxShownSize bounds the content that is read for one commit.
const maxShownSize = 256 << 20

func changedFiles(ctx context.Context, repo *gitexec.Repo, commit Commit) ([]change.FileDetail, error) {
	args := []string{"diff-tree", "-r", "-z", "--root", "--no-commit-id", "--find-renames", "--ignore-submodules=none"}
	out, err := repo.Read(ctx, slices.Concat(args, commit.Parents[:min(len(commit.Parents), 1)], []string{commit.ID, "--"})...)
	if err != nil {
		return nil, err
	}
	pairs := parsePairs(string(out))
	var ids []string
	for _, p := range pairs {
		for _, s := range []side{p.before, p.after} {
			if s.isBlob() {
				ids = append(ids, s.id)
			}
		}
	}
	blobs, err := repo.Blobs(ctx, ids, change.MaxFileSize, maxShownSize)
	if err != nil {
		return nil, err
	}
	files := make([]change.FileDetail, 0, len(pairs))
	for _, p := range pairs {
		files = append(files, redacted(repo, p.describe(blobs)))
	}
	return files, nil
}

// parsePairs reads entries of the form ":mode mode id id status", path, and for a rename another path.
func parsePairs(raw string) (pairs []pair) {
	for words := strings.Split(raw, "\x00"); len(words) > 2; {
		f, paths := strings.Fields(words[0][1:]), 1
		if f[4][0] == 'R' {
			paths = 2
		}
		before, _ := filemode.New(f[0])
		after, _ := filemode.New(f[1])
		pairs = append(pairs, pair{side{words[1], f[2], before}, side{words[paths], f[3], after}})
		words = words[paths+1:]
	}
	return pairs
}

func (p pair) describe(blobs map[string][]byte) change.FileDetail {
	edit := change.Edit{Path: p.after.path, Before: p.before.version(blobs), After: p.after.version(blobs)}
	if p.before.isBlob() && edit.Before.Data == nil || p.after.isBlob() && edit.After.Data == nil {
		edit = change.Edit{Path: edit.Path, Before: p.before.version(nil), After: p.after.version(nil), Omitted: change.TooLarge}
	}
	file := change.Describe([]change.Edit{edit})[0]
	if p.before.path != p.after.path {
		file.Status, file.OldPath = change.Renamed, p.before.path
	}
	return file
}

func (s side) version(blobs map[string][]byte) *change.Version {
	switch s.mode {
	case filemode.Empty:
		return nil
	case filemode.Submodule:
		return &change.Version{Mode: 0o644, Data: []byte("Subproject commit " + s.id + "\n")}
	default:
		mode, _ := s.mode.ToOSFileMode()
		return &change.Version{Mode: mode, Data: blobs[s.id]}
	}
}

// redacted takes each line of the diff from a whole redacted version, since a key can span hunks.
// The versions were compared before, so a secret that changed still counts as a change.
func redacted(repo *gitexec.Repo, file change.FileDetail) change.FileDetail {
	if len(file.Hunks) == 0 {
		return file
	}
	if hadSecret, hasSecret := redactVersion(repo, file.Before), redactVersion(repo, file.After); !hadSecret && !hasSecret {
		return file
	}
	before, after := linesOf(file.Before), linesOf(file.After)
	var hunks []change.Hunk
	for _, hunk := range file.Hunks {
		old, updated := before[max(hunk.OldStart-1, 0):], after[max(hunk.NewStart-1, 0):]
		for i, line := range hunk.Lines {
			switch line[0] {
			case '-':
				hunk.Lines[i], old = "-"+old[0], old[1:]
			case '+':
				hunk.Lines[i], updated = "+"+updated[0], updated[1:]
			case ' ':
				hunk.Lines[i], old, updated = " "+updated[0], old[1:], updated[1:]
			}
		}
		hunks = append(hunks, hunk.Hunk)
	}
	file.Hunks = change.NameHunks(file.Path, hunks)
	return file
}

func redactVersion(repo *gitexec.Repo, version *change.Version) (changed bool) {
	if version == nil {
		return false
	}
	text := string(version.Data)
	safe := repo.Redact(text)
	if safe != text {
		version.Data = []byte(safe)
	}
	return safe != text
}

func linesOf(version *change.Version) []string {
	if version == nil {
		return nil
	}
	return strings.Split(string(version.Data), "\n")
}
