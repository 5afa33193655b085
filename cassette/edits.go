package cassette

import (
	"bytes"
	"io/fs"
	"maps"
	"slices"
	"unicode/utf8"

	"dshkit/core/change"
)

// netEdits sums up a series of edits: for each path, its first version and its last.
type netEdits map[string]change.Edit

func (n netEdits) add(edits []change.Edit) {
	for _, edit := range edits {
		if earlier, ok := n[edit.Path]; ok {
			edit.Before = earlier.Before
			if earlier.Omitted != "" {
				edit.Omitted = earlier.Omitted
			}
		}
		n[edit.Path] = edit
	}
}

// touched lists every path's edit, also of those that ended as they began.
func (n netEdits) touched() []change.Edit {
	var edits []change.Edit
	for _, path := range slices.Sorted(maps.Keys(n)) {
		edits = append(edits, n[path])
	}
	return edits
}

// changed lists the edits whose content is known and that made a difference.
func (n netEdits) changed() []change.Edit {
	return slices.DeleteFunc(n.touched(), func(edit change.Edit) bool {
		return edit.Omitted != "" || sameContent(edit.Before, edit.After) && (edit.After == nil || edit.Before.Mode == edit.After.Mode)
	})
}

// sameContent leaves permissions aside, which differ with each checkout's umask.
func sameContent(a, b *change.Version) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Mode.Type() == b.Mode.Type() && bytes.Equal(a.Data, b.Data)
}

func isLink(v *change.Version) bool { return v != nil && v.Mode&fs.ModeSymlink != 0 }

func isText(v *change.Version) bool {
	return v != nil && utf8.Valid(v.Data) && !change.IsBinary(v.Data)
}

// mapText returns the version with its text rewritten. Binary content stays as it is.
func mapText(v *change.Version, rewrite func(string) string) *change.Version {
	if !isText(v) {
		return v
	}
	return &change.Version{Mode: v.Mode, Data: []byte(rewrite(string(v.Data)))}
}

// mapEdit is mapText for both versions of an edit.
func mapEdit(edit change.Edit, rewrite func(string) string) change.Edit {
	edit.Before, edit.After = mapText(edit.Before, rewrite), mapText(edit.After, rewrite)
	return edit
}
