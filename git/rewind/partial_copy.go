package rewind

import (
	"bytes"
	"context"
	"io/fs"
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
	index   entries         // before the first step
	hidden  []string
	reached []string // what the steps wrote, or would have seen, that is in the original and not here
}

func newPartialCopy(ctx context.Context, original *gitexec.Repo, scratch string, wanted []string) (*partialCopy, error) {
	c := &partialCopy{original: original, wanted: map[string]bool{}, parents: map[string]bool{wholeCheckout: true}}
	for _, name := range wanted {
		c.wanted[path.Clean(name)] = true
		for dir := path.Dir(path.Clean(name)); !c.parents[dir]; dir = path.Dir(dir) {
			c.parents[dir] = true
		}
	}
	var err error
	if c.index, err = readEntries(ctx, original, indexOf(original)); err != nil {
		return nil, err
	}
	if err := c.copyFiles(ctx, scratch); err != nil {
		return nil, err
	}
	if err := c.configure(ctx); err != nil {
		return nil, err
	}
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
func (c *partialCopy) configure(ctx context.Context) error {
	identity, _ := on(c.original).list(ctx, "config", "--null", "--get-regexp", `^(user|author|committer)\.(name|email)$`) // it fails if there is none
	// A copy keeps the sizes and times of files, and nothing else that the index knows them by.
	for _, setting := range append(identity, "core.checkStat\nminimal", "core.trustCtime\nfalse") {
		key, value, _ := strings.Cut(setting, "\n")
		if _, err := on(c.repo).run(ctx, "config", "--local", "--replace-all", key, value); err != nil {
			return err
		}
	}
	// A submodule's copy has two values of this key, and git fails on those when it moves or removes one.
	for name, entry := range c.index {
		if !strings.HasPrefix(entry, gitlink) {
			continue
		}
		config := filepath.Join(c.repo.Root, name, ".git", "config")
		if _, err := os.Stat(config); err == nil {
			if _, err := on(c.repo).run(ctx, "config", "--file", config, "--replace-all", "core.worktree", ".."); err != nil {
				return err
			}
		}
	}
	return nil
}

// hideTheRest counts on expectedPaths to have asked for every entry that has a flag or a conflict.
func (c *partialCopy) hideTheRest(ctx context.Context) error {
	for name, entry := range c.index {
		if !c.holds(name) {
			c.hidden, c.index[name] = append(c.hidden, name), strings.TrimSuffix(entry, "0\n")+hiddenFlags+"\n"
		}
	}
	slices.Sort(c.hidden)
	_, err := on(c.repo).feed(ctx, terminated(c.hidden, "\x00"), "update-index", "-z", "--skip-worktree", "--stdin")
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
	for _, name := range append(c.files(), passing...) {
		if obstacle := c.lacking(name); obstacle != "" {
			c.reached = append(c.reached, obstacle)
		}
	}
	return out, err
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

// missed lists the paths that the steps needed and the copy lacked, given the index that they left.
func (c *partialCopy) missed(index entries) []string {
	changed := slices.DeleteFunc(slices.Clone(c.hidden), func(name string) bool { return index[name] == c.index[name] })
	return sortedSet(append(changed, c.reached...))
}
