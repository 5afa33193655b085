package render

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"dshkit/core"
	"dshkit/core/change"
)

func isLink(v *change.Version) bool { return v != nil && v.Mode&fs.ModeSymlink != 0 }

func dataOf(v *change.Version) []byte {
	if v == nil {
		return nil
	}
	return v.Data
}

func letterOf(status change.Status) string { return strings.ToUpper(string(status[:1])) }

// title says which change this is and where it came from.
func title(d change.Detail) string {
	parts := []string{"Changes"}
	if d.ID != "" {
		parts = []string{"Change " + d.ID}
	}
	if d.State != "" {
		parts = append(parts, string(d.State))
	}
	if d.SessionID != nil {
		parts = append(parts, sessionName(*d.SessionID))
	}
	if d.Turn != nil {
		parts = append(parts, fmt.Sprint("turn ", *d.Turn))
	}
	if d.RunStatus != nil && d.Command != nil {
		parts = append(parts, "captured program "+*d.RunStatus)
	} else if d.RunStatus != nil {
		parts = append(parts, "run "+*d.RunStatus)
	}
	if d.Verify != nil && d.Verify.Passed != nil {
		parts = append(parts, map[bool]string{true: "check passed", false: "check failed"}[*d.Verify.Passed])
	}
	return core.OneLine(strings.Join(parts, " · "))
}

// sessionName shortens a long id to a start that commands take too.
func sessionName(id string) string {
	if strings.HasPrefix(id, "session-") {
		return fmt.Sprintf("%.16s", id)
	}
	return "session " + id
}

func totals(d change.Detail) (files string, added, removed int) {
	paths := map[string]bool{} // a session's turns may each list the same file
	for _, file := range d.Files {
		paths[file.Path], added, removed = true, added+file.Added, removed+file.Removed
	}
	return core.Counted(len(paths), "file") + " changed", added, removed
}

// facts lists what happened to a file that its lines do not show.
func facts(file change.FileDetail) []string {
	var found []string
	if file.OldPath != "" {
		found = append(found, "from "+core.OneLine(file.OldPath))
	}
	if kind := kindOf(file); kind != "" {
		found = append(found, kind)
	}
	if file.Shared {
		found = append(found, "shared with another run")
	}
	if file.Omitted != "" {
		return append(found, omission(file.Omitted)+", content not shown")
	}
	switch before, after := len(dataOf(file.Before)), len(dataOf(file.After)); {
	case file.Binary && file.Status == change.Modified:
		found = append(found, fmt.Sprintf("binary, %d → %s", before, core.Counted(after, "byte")))
	case file.Binary:
		found = append(found, "binary, "+core.Counted(max(before, after), "byte"))
	case (file.Before == nil) != (file.After == nil) && before+after == 0 && len(file.Hunks) == 0 && !file.Folder:
		found = append(found, "empty")
	}
	return found
}

func kindOf(file change.FileDetail) string {
	switch before, after := file.Before, file.After; {
	case file.Folder:
		return "folder"
	case before != nil && isLink(after) && !isLink(before):
		return "file → link"
	case after != nil && isLink(before) && !isLink(after):
		return "link → file"
	case isLink(before) || isLink(after):
		return "link"
	case before != nil && after != nil && before.Mode != after.Mode:
		return "mode " + octal(before.Mode) + " → " + octal(after.Mode)
	case before == nil && after != nil && after.Mode&0o100 != 0:
		return "executable"
	}
	return ""
}

func octal(mode fs.FileMode) string {
	bits := uint32(mode.Perm())
	for i, special := range []fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if mode&special != 0 {
			bits |= 0o1000 << i
		}
	}
	return fmt.Sprintf("%03o", bits)
}

func omission(reason change.Omission) string {
	if reason == change.Outside {
		return "outside the workspace"
	}
	return strings.ReplaceAll(string(reason), "-", " ")
}

// Remarks lists what a reader must know besides the files: the notes, and what was not covered.
func Remarks(d change.Detail) []string {
	var remarks []string
	for _, note := range d.Notes {
		remarks = append(remarks, core.OneLine(note))
	}
	paths := map[change.Omission][]string{}
	var reasons []change.Omission
	for _, gap := range d.NotCovered {
		if !slices.Contains(reasons, gap.Reason) {
			reasons = append(reasons, gap.Reason)
		}
		paths[gap.Reason] = append(paths[gap.Reason], core.OneLine(gap.Path))
	}
	for _, reason := range reasons {
		remarks = append(remarks, fmt.Sprintf("not covered (%s): %s", omission(reason), strings.Join(paths[reason], ", ")))
	}
	return remarks
}
