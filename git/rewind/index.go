package rewind

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"dshkit/core"
	"dshkit/core/gitexec"
)

// The flags of an index entry that a user sets.
const (
	assumeUnchanged = 1 << 15
	intentToAdd     = 1 << 29
	skipWorktree    = 1 << 30
)

const (
	gitlink     = "160000"
	hiddenFlags = "40000000" // skipWorktree, as entries spell it
)

func indexOf(repo *gitexec.Repo) string { return filepath.Join(repo.GitDir, "index") }

func onIndex(repo *gitexec.Repo, file string) plumbing { return on(repo, "GIT_INDEX_FILE="+file) }

// copyIndex leaves reading it to an undo, which keeps an execution cheap. An absent index is an empty one.
func (p *Point) copyIndex(ctx context.Context, name string) error {
	err := gitexec.CopyFile(indexOf(p.repo), p.path(name), core.PrivateFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil || len(filesIn(p.repo.GitDir, "sharedindex.")) == 0 {
		return err
	}
	// Git expires the shared part of a split index.
	_, err = onIndex(p.repo, p.path(name)).run(ctx, "-c", "core.splitIndex=false", "update-index", "--no-split-index")
	return errors.Join(err, os.Chmod(p.path(name), core.PrivateFile))
}

func sameContent(a, b string) bool {
	first, errFirst := os.ReadFile(a)
	second, errSecond := os.ReadFile(b)
	return errFirst == nil && errSecond == nil && bytes.Equal(first, second)
}

// entries holds, for each path of an index, a line "MODE ID STAGE FLAGS" for each of its stages.
type entries map[string]string

type stage struct {
	mode, id, number string
	flags            uint64
}

func (e entries) stages(path string) (stages []stage) {
	for line := range strings.Lines(e[path]) {
		fields := strings.Fields(line)
		flags, _ := strconv.ParseUint(fields[3], 16, 32) // readEntries wrote it
		stages = append(stages, stage{fields[0], fields[1], fields[2], flags})
	}
	return stages
}

func (e entries) unmerged() (paths []string) {
	for path, lines := range e {
		if !strings.Contains(lines, " 0 ") { // no entry of stage 0
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

func (e entries) blobs(paths []string) (ids []string) {
	for _, path := range paths {
		for _, s := range e.stages(path) {
			if s.mode != gitlink {
				ids = append(ids, s.id)
			}
		}
	}
	return ids
}

// readEntries needs --debug, since nothing else shows that an entry is only meant to be added.
func readEntries(ctx context.Context, repo *gitexec.Repo, file string) (entries, error) {
	out, err := onIndex(repo, file).run(ctx, "-c", "sparse.expectFilesOutsideOfPatterns=true", "ls-files", "-z", "--stage", "--debug")
	found := make(entries, strings.Count(out, "\x00"))
	for out != "" && err == nil {
		entry, rest, _ := strings.Cut(out, "\x00")
		_, rest, _ = strings.Cut(rest, "\tflags: ")
		hex, rest, _ := strings.Cut(rest, "\n")
		info, path, _ := strings.Cut(entry, "\t")
		flags, errFlags := strconv.ParseUint(hex, 16, 32)
		if errFlags != nil || strings.Count(info, " ") != 2 {
			return nil, core.Errorf(core.GitFailed, "git lists the index in a form that is not known")
		}
		found[path] += info + " " + strconv.FormatUint(flags&(assumeUnchanged|intentToAdd|skipWorktree), 16) + "\n"
		out = rest
	}
	return found, err
}

// writeEntries gives some paths the entries in want, and leaves the rest. The caller holds the index's lock.
func (p *Point) writeEntries(ctx context.Context, paths []string, now, want entries) error {
	draft := p.path("index.draft")
	_ = errors.Join(os.Remove(draft), os.Remove(draft+".lock")) // of an undo that was killed
	defer os.Remove(draft)
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(indexOf(p.repo)); err == nil {
		mode = info.Mode()
		if err := gitexec.CopyFile(indexOf(p.repo), draft, core.PrivateFile); err != nil {
			return err
		}
	}
	for _, edit := range p.indexEdits(paths, now, want) {
		if len(edit.lines) > 0 {
			if _, err := onIndex(p.repo, draft).feed(ctx, terminated(edit.lines, "\x00"), edit.args...); err != nil {
				return err
			}
		}
	}
	// It only saves git from reading the files again, and fails where they differ.
	_, _ = onIndex(p.repo, draft).run(ctx, "update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")
	return gitexec.CopyFile(draft, indexOf(p.repo), mode)
}

type indexEdit struct{ args, lines []string }

func (p *Point) indexEdits(paths []string, now, want entries) []indexEdit {
	var removed, added []string
	flagged := map[uint64][]string{}
	for _, path := range paths {
		if old := now.stages(path); len(old) > 0 {
			removed = append(removed, "0 "+old[0].id+"\t"+path)
		}
		for _, s := range want.stages(path) {
			if s.flags&intentToAdd == 0 {
				added = append(added, s.mode+" "+s.id+" "+s.number+"\t"+path)
			} else if info, err := os.Lstat(filepath.Join(p.repo.Root, path)); err != nil || info.IsDir() {
				continue // git can only mean to add a file that is there
			}
			for _, flag := range []uint64{intentToAdd, assumeUnchanged, skipWorktree} {
				if s.flags&flag != 0 {
					flagged[flag] = append(flagged[flag], path)
				}
			}
		}
	}
	return []indexEdit{
		{strings.Fields("update-index -z --index-info"), append(removed, added...)},
		{strings.Fields("--literal-pathspecs add --intent-to-add --force --pathspec-from-file=- --pathspec-file-nul"), flagged[intentToAdd]},
		{strings.Fields("update-index -z --assume-unchanged --stdin"), flagged[assumeUnchanged]},
		{strings.Fields("update-index -z --skip-worktree --stdin"), flagged[skipWorktree]},
	}
}

// lockIndex keeps git out of the checkout. After a kill the lock stays, for the same undo to take over.
func lockIndex(repo *gitexec.Repo, id string) (unlock func(), err error) {
	name, sign := indexOf(repo)+".lock", "run `dshkit git undo "+id+"` to finish\n"
	unlock = func() { _ = os.Remove(name) }
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, core.PrivateFile)
	if errors.Is(err, fs.ErrExist) {
		if held, _ := os.ReadFile(name); string(held) == sign {
			return unlock, nil
		}
		return nil, core.Errorf(core.Locked, "another git is working here: %s exists", name).
			WithHint("nothing was changed; if none is running, remove that file")
	} else if err != nil {
		return nil, err
	}
	_, err = file.WriteString(sign)
	if err = errors.Join(err, file.Close()); err != nil {
		unlock()
	}
	return unlock, err
}
