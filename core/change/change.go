// Package change records what happens to the files of a workspace, with or
// without git, and moves files between recorded states or touches nothing.
//
// Start with Tracker, which follows one run and stores its Change in a Store. A
// Stored change is shown as a Detail, and is undone or accepted through a plan
// (plan.go), which is checked against the disk (apply.go) and carried out under
// a journal. Copy makes the private copies of held and gated runs.
package change

import (
	"bytes"
	"io/fs"
	"unsafe"
)

// Version is what stands at a path: a regular file or a symbolic link.
type Version struct {
	Mode fs.FileMode // permissions, and fs.ModeSymlink for a link
	Data []byte      // the content, or the link's target

	Large *largeContent `json:",omitzero"` // in place of Data, and only inside this package
}

func (v *Version) isLink() bool { return v.Mode&fs.ModeSymlink != 0 }

func (v *Version) data() []byte {
	if v == nil {
		return nil
	}
	return v.Data
}

// Text is the content as a string. It is no copy, so Data must not be changed while it is in use.
func (v *Version) Text() string { return unsafe.String(unsafe.SliceData(v.data()), len(v.data())) }

// sameContent compares type and content. Permissions vary with the umask of a checkout.
func (v *Version) sameContent(other *Version) bool {
	if v == nil || other == nil {
		return v == other
	}
	return v.isLink() == other.isLink() && bytes.Equal(v.Data, other.Data) && v.Large.same(other.Large)
}

// Edit takes one path from one version to another. Nil is "nothing there".
type Edit struct {
	Path          string // slash-separated and relative to the workspace; absolute if Outside
	Before, After *Version
	Omitted       Omission // if set, the versions carry no Data
}

// Omission says why an edit's content is not given.
type Omission string

// The reasons for leaving content out.
const (
	Ignored    Omission = "ignored"
	Outside    Omission = "outside"
	TooLarge   Omission = "too-large"
	TooMany    Omission = "too-many-files"
	Unreadable Omission = "unreadable"
)

// Change is the difference on disk between the start and the end of a run.
type Change struct {
	ID    string `json:"id"`
	State State  `json:"state"`
	Files []File `json:"files"`

	NotCovered     []Gap `json:"notCovered"`
	NotCoveredMore int   `json:"notCoveredMore,omitzero"` // how many more there are than NotCovered lists

	Notes []string `json:"notes,omitempty"` // what a reader must know
}

// Gap is a folder whose changes were not seen, or a file whose content was not saved.
type Gap struct {
	Path   string   `json:"path"`
	Reason Omission `json:"reason"`
}

// State says where a change stands.
type State string

// The states of a change.
const (
	Applied  State = "applied"  // on disk, or at least some of it
	Held     State = "held"     // made in a private copy, and waiting for a decision
	Rejected State = "rejected" // held, and then dropped
	Undone   State = "undone"   // applied, and then all taken back
)

// File sums up what happened to one path.
type File struct {
	Path    string `json:"path"`
	Status  Status `json:"status"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`

	Binary     bool     `json:"binary"`
	Restorable bool     `json:"restorable"`        // both versions are saved, and it lies in the workspace
	OldPath    string   `json:"oldPath,omitempty"` // of a renamed file
	Folder     bool     `json:"folder,omitzero"`
	Omitted    Omission `json:"omitted,omitempty"` // if set, lines were not counted
	Shared     bool     `json:"shared,omitzero"`   // it may hold the work of a run that was there at the same time
}

// Status says what happened to a file.
type Status string

// The statuses of a file.
const (
	Added    Status = "added"
	Modified Status = "modified"
	Deleted  Status = "deleted"
	Renamed  Status = "renamed"
)
