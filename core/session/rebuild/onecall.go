package rebuild

import (
	"slices"

	"dshkit/core/change"
	"dshkit/core/session"
)

// CallChanges is what one call says that it did to files, in a session that ran in root.
// It reads no file, so the hunks have no line numbers.
func CallChanges(call session.Result, root string) (files []change.FileDetail) {
	if call.Call.Name == "read" {
		return nil
	}
	t := &turn{root: root}
	t.add(call)
	for _, o := range t.ops {
		if slices.Contains([]opKind{opUnseen, opGlimpse}, o.kind) {
			continue
		}
		file := change.FileDetail{File: change.File{Path: o.path, Status: change.Modified}}
		switch {
		case o.kind == opCreate:
			file.Status = change.Added
		case o.kind == opDelete:
			file.Status = change.Deleted
		case o.from != o.path:
			file.Status, file.OldPath = change.Renamed, o.from
		}
		t.callByCall(&file, []*op{o})
		files = append(files, file)
	}
	return files
}
