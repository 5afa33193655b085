package rebuild

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/tree"
)

// NotLogged is why a file that was overwritten or deleted has no diff.
const NotLogged change.Omission = "not-logged"

// A log has no modes, so both sides get the usual one.
const usualMode = 0o644

// ignoreRule tells the files whose content is not to be shown.
type ignoreRule func(file string) bool

// ignoredIn applies the workspace's rules. Away from it, they are taken to hide the usual files of secrets.
func ignoredIn(root string, vars core.Vars) ignoreRule {
	if _, err := os.Stat(root); err != nil || !filepath.IsAbs(root) {
		return func(file string) bool { return strings.HasPrefix(filepath.Base(file)+".", ".env.") }
	}
	rules := tree.Open(root, vars)
	return func(file string) bool { return rules.Ignored(file, false) }
}

// files gives the net change of each file that the turn wrote.
func (t *turn) files(ignored ignoreRule) []change.FileDetail {
	byPath := map[string][]*op{}
	for _, o := range t.ops {
		if o.kind < opCreate {
			continue
		}
		if o.from != o.path {
			byPath[o.path] = append(byPath[o.path], byPath[o.from]...)
			delete(byPath, o.from)
		}
		byPath[o.path] = append(byPath[o.path], o)
	}
	var files []change.FileDetail
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		if file, changed := t.file(byPath[path], ignored); changed {
			files = append(files, file)
		}
	}
	return files
}

func (t *turn) file(ops []*op, ignored ignoreRule) (file change.FileDetail, changed bool) {
	first, last := ops[0], ops[len(ops)-1]
	file.Path, file.Status = last.path, change.Modified
	switch {
	case first.kind == opCreate && last.kind == opDelete:
		return file, false
	case first.kind == opCreate:
		file.Status = change.Added
	case last.kind == opDelete:
		file.Path, file.Status = first.from, change.Deleted
	case first.from != last.path:
		file.Status, file.OldPath = change.Renamed, first.from
	}
	switch {
	case isAbs(file.Path) || strings.HasPrefix(file.Path, "../"):
		file.Omitted = change.Outside
	case slices.ContainsFunc(ops, func(o *op) bool { return ignored(o.from) || ignored(o.path) }):
		file.Omitted = change.Ignored
	case unbroken(ops):
		t.wholeDiff(&file, first.before, last.after)
		if file.Status == change.Modified && file.Before != nil && len(file.Hunks) == 0 && !file.Binary {
			return file, false
		}
		if slices.ContainsFunc(ops, func(o *op) bool { return o.fromDisk }) {
			t.notef("%s: line numbers come from the file as it is now, which agrees with the logged hunks.", file.Path)
		}
	default:
		t.callByCall(&file, ops)
	}
	return file, true
}

// unbroken reports whether each op is known to start from the text that the one before it left.
func unbroken(ops []*op) bool {
	text := ops[0].before
	for _, o := range ops {
		if !text.sameLines(o.before) {
			return false
		}
		text = o.after
	}
	return true
}

func (t *turn) wholeDiff(file *change.FileDetail, before, after *content) {
	old, updated := []byte(terminated(before.text)), []byte(terminated(after.text))
	if before.exact && after.exact {
		old, updated = before.bytes(), after.bytes()
		if file.Status != change.Added {
			file.Before = &change.Version{Mode: usualMode, Data: old}
		}
		if file.Status != change.Deleted {
			file.After = &change.Version{Mode: usualMode, Data: updated}
		}
	} else {
		t.notef("%s: the log has its lines, but not its line ends or final newline.", file.Path)
	}
	if file.Binary = change.IsBinary(old) || change.IsBinary(updated); !file.Binary {
		addHunks(file, change.Diff(old, updated))
	}
}

// callByCall lists the hunks of each op, for a file whose whole text is not known.
func (t *turn) callByCall(file *change.FileDetail, ops []*op) {
	for _, o := range ops {
		if o.hunks() == nil && o.kind != opPatch {
			t.notef("%s: what it held before it was overwritten or deleted is not in the log.", file.Path)
			file.Omitted = NotLogged
		}
		if o.all && o.logged == nil {
			t.notef("%s: a text was replaced everywhere, and the log does not say how often.", file.Path)
		}
		for _, h := range o.hunks() {
			addHunks(file, h.shown())
		}
	}
	if len(file.Hunks) > 0 {
		file.Omitted = ""
		t.notef("%s: its whole text is not known, so the hunks are those of each call, with no line numbers.", file.Path)
	}
}

func addHunks(file *change.FileDetail, hunks []change.Hunk) {
	for _, h := range hunks {
		// Without line numbers, only their order tells like hunks apart.
		name := fmt.Sprintf("%s\x00%d", file.Path, len(file.Hunks))
		file.Hunks = append(file.Hunks, change.NameHunks(name, []change.Hunk{h})...)
		h.Count(&file.File)
	}
}
