package change

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"dshkit/core"
)

// Detail is a change with its content.
type Detail struct {
	ID        string    `json:"id"`
	State     State     `json:"state"`
	SessionID *string   `json:"sessionId"`
	Turn      *int      `json:"turn"`
	RunStatus *string   `json:"runStatus"`
	Verify    *Verify   `json:"verify"`
	Dir       string    `json:"dir"`
	Time      time.Time `json:"time"`
	Command   []string  `json:"command,omitempty"` // the program whose change was captured
	Undoes    []string  `json:"undoes,omitempty"`  // the changes that this one took back

	Files      []FileDetail `json:"files"`
	NotCovered []Gap        `json:"notCovered"`
	Notes      []string     `json:"notes"` // what a reader must know, such as that HEAD has moved
}

// Verify is the outcome of a check on a run's work. A run without one has null.
type Verify struct {
	Command  string `json:"command"`
	Passed   *bool  `json:"passed"`   // nil if it was not run on the final files
	Runs     int    `json:"runs"`     // with the first, before the model's work
	ExitCode *int   `json:"exitCode"` // of the last run, if that ended by itself
	Output   string `json:"output"`   // of the last run
}

// FileDetail is a file with its content, unless that is Omitted. Hunks may stand without the versions.
type FileDetail struct {
	File
	Hunks         []NamedHunk `json:"hunks"`
	Before, After *Version    `json:"-"` // of a renamed file, Before is what stood at OldPath
}

// NamedHunk is a hunk that a Selection can name.
type NamedHunk struct {
	ID string `json:"id"`
	Hunk
}

// NameHunks gives the hunks of one file their ids. An id depends on the new
// side's position alone, so it stays the same when other hunks are accepted.
func NameHunks(path string, hunks []Hunk) []NamedHunk {
	named, buffer := make([]NamedHunk, len(hunks)), []byte(nil)
	for i, hunk := range hunks {
		hash, piece := sha256.New(), fmt.Appendf(buffer[:0], "%s\x00%d\x00", path, hunk.NewStart)
		for j, line := range hunk.Lines {
			if piece = append(piece, line...); len(piece) > 4096 || j == len(hunk.Lines)-1 {
				hash.Write(piece)
				piece = piece[:0]
			}
			piece = append(piece, '\n')
		}
		buffer = piece
		named[i] = NamedHunk{ID: hex.EncodeToString(hash.Sum(nil)[:5]), Hunk: hunk}
	}
	return named
}

// Describe is Summarize with the content.
func Describe(edits []Edit) []FileDetail {
	var s summary
	byPath := make(map[string]FileDetail, len(edits))
	for _, edit := range edits {
		file := FileDetail{Before: edit.Before, After: edit.After}
		hunks := s.add(edit, edit.Omitted == "")
		file.Hunks = NameHunks(edit.Path, hunks())
		byPath[edit.Path] = file
	}
	var files []FileDetail
	for _, summed := range s.files() {
		file := byPath[summed.Path]
		if file.File = summed; summed.Status == Renamed {
			file.Before, file.Hunks = byPath[summed.OldPath].Before, nil
		}
		files = append(files, file)
	}
	return files
}

// Selection names a part of a change. An empty one is all of it.
type Selection struct {
	Files []string // as the change names them; a folder stands for all that is in it
	Hunks []string
	Force bool // an undo also takes files that may hold another run's work
}

// IsAll reports whether the selection is empty.
func (s Selection) IsAll() bool { return len(s.Files)+len(s.Hunks) == 0 }

func (s Selection) takesWhole(file File) bool {
	return s.IsAll() || slices.ContainsFunc(s.Files, file.isIn)
}

func (f File) isIn(path string) bool {
	return isAtOrBelow(f.Path, path) || f.OldPath != "" && isAtOrBelow(f.OldPath, path)
}

func isAtOrBelow(path, folder string) bool {
	rest, ok := strings.CutPrefix(path, folder)
	return folder == "." || ok && (rest == "" || rest[0] == '/')
}

// Select narrows the change. A name that matches nothing is core.NotFound. Of a
// file with only some hunks selected, After is Before with those hunks alone.
func (d Detail) Select(selection Selection) (Detail, error) {
	if err := selection.check(d.Files); err != nil {
		return Detail{}, err
	}
	all := d.Files
	d.Files = nil
	for _, file := range all {
		if selection.takesWhole(file.File) {
			d.Files = append(d.Files, file)
		} else if hunks := hunksNamed(file.Hunks, selection.Hunks); len(hunks) > 0 {
			d.Files = append(d.Files, file.with(hunks))
		}
	}
	return d, nil
}

func (s Selection) check(files []FileDetail) error {
	for _, path := range s.Files {
		if !slices.ContainsFunc(files, func(file FileDetail) bool { return file.isIn(path) }) {
			return core.Errorf(core.NotFound, "the change has no file %s", path).WithHint("`dshkit review --stat` lists its files")
		}
	}
	for _, id := range s.Hunks {
		if !slices.ContainsFunc(files, func(file FileDetail) bool { return len(hunksNamed(file.Hunks, []string{id})) > 0 }) {
			return core.Errorf(core.NotFound, "the change has no hunk %s", id).WithHint("`dshkit review` shows the id of each hunk")
		}
	}
	return nil
}

func hunksNamed(hunks []NamedHunk, ids []string) []NamedHunk {
	return slices.DeleteFunc(slices.Clone(hunks), func(hunk NamedHunk) bool { return !slices.Contains(ids, hunk.ID) })
}

// with keeps some of a file's hunks, and renumbers them to fit each other.
func (f FileDetail) with(hunks []NamedHunk) FileDetail {
	if len(hunks) == len(f.Hunks) {
		return f
	}
	if f.Before != nil && f.After != nil {
		f.After = &Version{Mode: f.After.Mode, Data: splice(f.Before.Data, stretches(hunks, false))}
	}
	f.Added, f.Removed = 0, 0
	for i := range hunks {
		hunk := &hunks[i].Hunk
		if above := hunk.OldStart - min(hunk.OldLines, 1); hunk.Numbered() {
			hunk.place(above, above+f.Added-f.Removed)
		}
		hunk.Count(&f.File)
	}
	f.Hunks = hunks
	return f
}
