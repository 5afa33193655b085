package change

import (
	"crypto/sha256"
	"io/fs"
	"slices"
	"strings"
)

// Summarize sums up edits, one for each path, sorted by path. A deleted file and
// an added one with the same content count as a rename.
func Summarize(edits []Edit) []File {
	var s summary
	for _, edit := range edits {
		s.add(edit, edit.Omitted == "")
	}
	return s.files()
}

// summary takes one edit at a time and keeps none of its content.
type summary struct {
	all            []File
	added, deleted []identified
}

// identified is a file of a summary that may be one end of a rename.
type identified struct {
	index   int
	content contentID
}

type contentID struct {
	kind fs.FileMode
	hash [sha256.Size]byte
}

// add returns a way to get the edit's hunks without comparing it again.
func (s *summary) add(edit Edit, restorable bool) (hunks func() []Hunk) {
	before, after := edit.Before.data(), edit.After.data()
	file := File{Path: edit.Path, Status: Modified, Binary: IsBinary(before) || IsBinary(after), Restorable: restorable, Omitted: edit.Omitted}
	switch {
	case edit.Before == nil:
		file.Status, s.added = Added, s.identify(s.added, edit.After)
	case edit.After == nil:
		file.Status, s.deleted = Deleted, s.identify(s.deleted, edit.Before)
	}
	var old, updated []string
	if !file.Binary {
		old, updated = linesOf(edit.Before.Text()), linesOf(edit.After.Text())
	}
	found := replacements(old, updated)
	for _, r := range found {
		file.Added += r.newTo - r.newFrom
		file.Removed += r.oldTo - r.oldFrom
	}
	s.all = append(s.all, file)
	return func() []Hunk { return hunksOf(old, updated, found) }
}

func (s *summary) identify(list []identified, v *Version) []identified {
	if len(v.data()) == 0 { // empty files are all alike
		return list
	}
	return append(list, identified{len(s.all), contentID{v.Mode.Type(), sha256.Sum256(v.Data)}})
}

func (s *summary) files() []File {
	gone := map[contentID][]int{}
	for _, file := range s.deleted {
		gone[file.content] = append(gone[file.content], file.index)
	}
	for _, file := range s.added {
		if sources := gone[file.content]; len(sources) > 0 {
			from, to := &s.all[sources[0]], &s.all[file.index]
			to.Status, to.OldPath, to.Added = Renamed, from.Path, 0
			*from, gone[file.content] = File{}, sources[1:]
		}
	}
	files := slices.DeleteFunc(s.all, func(file File) bool { return file.Status == "" })
	slices.SortStableFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return files
}
