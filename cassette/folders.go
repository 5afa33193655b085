package cassette

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"unicode/utf8"

	"dshkit/core/agent"
	"dshkit/core/change"
	"dshkit/core/tree"
)

// Effects name files only, and none inside an ignored folder. So a cassette also lists the folders
// that a run made, such as build or node_modules: a command acts differently when one is there already.

// maxFolders bounds the search for them.
const maxFolders = 100_000

// walkFolders visits the folders of the workspace, and enters those that are not ignored if
// visit says so. It reports whether it came to the end.
func walkFolders(task agent.Task, visit func(name string, ignored bool) (enter bool)) bool {
	rules, count := tree.Open(task.Dir, task.Grant.Vars), 0
	_ = fs.WalkDir(os.DirFS(task.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || name == "." {
			return nil //nolint:nilerr // what cannot be listed is passed over
		}
		if count++; count > maxFolders {
			return fs.SkipAll
		}
		abs := filepath.Join(task.Dir, name)
		if tree.IsVCS(entry.Name()) || agent.IsBytecode(abs) || abs == task.Temp || abs == task.Grant.Home || !utf8.ValidString(name) {
			return fs.SkipDir
		}
		if ignored := rules.Ignored(name, true); !visit(name, ignored) || ignored {
			return fs.SkipDir
		}
		return nil
	})
	return count <= maxFolders
}

// noteFolders is called before each call that may write, and looks once.
func (r *recorder) noteFolders() {
	r.foldersNoted.Do(func() {
		found := map[string]bool{}
		note := func(name string, ignored bool) bool {
			found[name] = ignored
			return true
		}
		if r.task.Changes != nil && walkFolders(r.task, note) {
			r.foldersAtStart = found
		}
	})
}

// newFolders lists the folders that have been made since noteFolders.
func (r *recorder) newFolders() (made []string) {
	if r.foldersAtStart == nil {
		return nil
	}
	walkFolders(r.task, func(name string, _ bool) bool {
		wasIgnored, existed := r.foldersAtStart[name]
		if !existed {
			made = append(made, name)
		}
		return !wasIgnored
	})
	return made
}

// removeFolders removes those of the named folders that are ignored, or hold only ignored files.
func (c *workCopy) removeFolders(ctx context.Context, names []string) error {
	rules := tree.Open(c.task.Dir, c.task.Grant.Vars)
	for _, name := range names {
		abs := filepath.Join(c.task.Dir, filepath.FromSlash(name))
		if change.CheckPath(name) != nil || !isFolder(abs) || tree.Resolve(abs) != abs {
			continue
		}
		if !rules.Ignored(name, true) {
			if files, err := rules.Files(ctx, name); err != nil || len(files) > 0 {
				continue
			}
		}
		if err := change.RemoveCopy(abs); err != nil {
			return err
		}
	}
	return nil
}

// remadeFolders lists the folders that the runs made and that live commands will make again.
// One stays if a replayed call wrote a file there whose content is left out.
func (c *Cassette) remadeFolders(live Live) (names []string) {
	if !live.Shell() {
		return nil
	}
	for _, run := range c.Runs {
		needed := map[string]bool{}
		for recorded := range run.results {
			for _, edit := range recorded.edits {
				if edit.Omitted != "" && !live.matches(recorded.Name) {
					for dir := edit.Path; !needed[dir]; dir = path.Dir(dir) {
						needed[dir] = true
					}
				}
			}
		}
		for _, name := range run.end.Folders {
			if !needed[name] {
				names = append(names, name)
			}
		}
	}
	return names
}
