package rewind

import (
	"bytes"
	"context"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/gitexec"
	"dshkit/core/tree"
	"dshkit/git/policy"
)

// wholeCheckout is the path that stands for every file.
const wholeCheckout = "."

// A partialCopy is a private copy of some paths of a checkout. The tracked files that it lacks
// are hidden: marked skip-worktree, so that git takes them to be there and unchanged.
type partialCopy struct {
	original, repo *gitexec.Repo

	wanted  map[string]bool // each with all that is below it
	parents map[string]bool // the folders that lead to those
	start   entries         // the index before the first step
	index   entries         // and after the latest
	reached []string        // what the steps wrote, or would have seen, that is in the original and not here
}

func newPartialCopy(ctx context.Context, original *gitexec.Repo, scratch string, index entries, wanted []string) (*partialCopy, error) {
	c := &partialCopy{original: original, start: maps.Clone(index), wanted: map[string]bool{}, parents: map[string]bool{wholeCheckout: true}}
	for _, name := range wanted {
		c.wanted[path.Clean(name)] = true
		for dir := path.Dir(path.Clean(name)); !c.parents[dir]; dir = path.Dir(dir) {
			c.parents[dir] = true
		}
	}
	if err := c.copyFiles(ctx, scratch); err != nil {
		return nil, err
	}
	c.configure(ctx)
	return c, c.hideTheRest(ctx)
}

// holds reports whether the copy was given the original's path, and all that is below it.
func (c *partialCopy) holds(name string) bool {
	if base := path.Base(name); (base == ".gitignore" || base == ".gitattributes" || base == ".gitmodules") && c.parents[path.Dir(name)] {
		return true
	}
	for !c.wanted[name] {
		if name == wholeCheckout {
			return false
		}
		name = path.Dir(name)
	}
	return true
}

func (c *partialCopy) copyFiles(ctx context.Context, scratch string) error {
	skip := func(abs string) bool {
		name, inside := c.original.Relative(abs)
		ofGit := !inside || slices.Contains(strings.Split(name, "/"), ".git") || strings.HasPrefix(abs, c.original.CommonDir+string(filepath.Separator))
		return abs == scratch || !ofGit && !c.parents[name] && !c.holds(name)
	}
	dir, err := change.Copy(ctx, c.original.Root, filepath.Join(scratch, "copy"), change.CopyOptions{Vars: c.original.Vars(), Skip: skip})
	if err != nil {
		return err
	}
	if c.repo, err = gitexec.Open(ctx, dir, c.original.Vars()); err != nil {
		return err
	}
	if want := tree.Resolve(dir); c.repo.Root != want || c.repo.CommonDir != filepath.Join(want, ".git") {
		return core.Errorf(core.Usage, "the settings of %s tie a copy to the original", c.original.Root).WithHint("unset core.worktree, or work in a clone")
	}
	return nil
}

// configure gives the copy the identity that conditional settings give the original.
func (c *partialCopy) configure(ctx context.Context) {
	// A copy keeps the sizes and times of files, and nothing else that the index knows them by.
	settings := []gitexec.Setting{{Key: "core.checkStat", Value: "minimal"}, {Key: "core.trustCtime", Value: "false"}}
	identity, _ := on(c.original).list(ctx, "config", "--null", "--get-regexp", `^(user|author|committer)\.(name|email)$`) // it fails if there is none
	for _, setting := range identity {
		key, value, _ := strings.Cut(setting, "\n")
		settings = append(settings, gitexec.Setting{Key: key, Value: value})
	}
	c.repo = c.repo.WithSettings(settings...)
}

// hideTheRest counts on expectedPaths to have asked for every entry that has a flag or a conflict.
func (c *partialCopy) hideTheRest(ctx context.Context) error {
	var hidden []string
	for name, entry := range c.start {
		if !c.holds(name) {
			hidden, c.start[name] = append(hidden, name), strings.TrimSuffix(entry, "0\n")+hiddenFlags+"\n"
		}
	}
	slices.Sort(hidden)
	_, err := on(c.repo).feed(ctx, terminated(hidden, "\x00"), "update-index", "-z", "--skip-worktree", "--stdin")
	return err
}

// run also notes which paths of the original the step would have needed.
func (c *partialCopy) run(ctx context.Context, step policy.Verdict) (gitexec.Output, error) {
	passing, err := replayedPaths(ctx, c.repo, step)
	if err != nil {
		return gitexec.Output{}, err
	}
	if seesUntracked(step) && !c.wanted[wholeCheckout] && c.ignoreRulesChanged() {
		c.reached = append(c.reached, wholeCheckout) // what was left out as ignored may no longer be
	}
	out, err := c.repo.Run(ctx, gitexec.Call{Args: step.Args, Inert: true, Ends: maxShownOutput})
	if err != nil {
		return out, err
	}
	if c.index, err = readEntries(ctx, c.repo, indexOf(c.repo)); err != nil {
		return out, err
	}
	// It looks after each step, since the next may act on a restaged file, and put its entry back.
	restaged := differing(c.start, c.index)
	for _, name := range restaged {
		if c.start[name] != "" && !c.holds(name) {
			c.reached = append(c.reached, name)
		}
	}
	for _, name := range slices.Concat(c.files(), passing, restaged) {
		if obstacle := c.lacking(name); obstacle != "" {
			c.reached = append(c.reached, obstacle)
		}
	}
	return out, nil
}

// maxShownOutput bounds each end of what a step prints.
const maxShownOutput = 1 << 20

// lacking is what the original has in the way of a file at name and the copy has not, or "".
func (c *partialCopy) lacking(name string) string {
	if c.holds(name) {
		return ""
	}
	if obstacle := policy.Obstacle(c.original.Root, name); obstacle != "" && !c.holds(obstacle) {
		return obstacle
	}
	return ""
}

// files lists what the copy has now, but for folders.
func (c *partialCopy) files() (names []string) {
	_ = fs.WalkDir(os.DirFS(c.repo.Root), ".", func(name string, entry fs.DirEntry, _ error) error {
		switch {
		case entry == nil:
		case !entry.IsDir():
			names = append(names, name)
		case entry.Name() == ".git", c.wanted[wholeCheckout]:
			return fs.SkipDir
		}
		return nil
	})
	return names
}

func (c *partialCopy) ignoreRulesChanged() bool {
	rules := slices.DeleteFunc(c.files(), func(name string) bool { return path.Base(name) != ".gitignore" })
	for dir := range c.parents { // those that have gone
		rules = append(rules, path.Join(dir, ".gitignore"))
	}
	return slices.ContainsFunc(rules, func(name string) bool {
		was, _ := change.Read(c.original.Root, name)
		is, _ := change.Read(c.repo.Root, name)
		return (was == nil) != (is == nil) || was != nil && !bytes.Equal(was.Data, is.Data)
	})
}
