// Package change records what happens to the files of a workspace, with or
// without git, and moves files between recorded states or touches nothing.
package change

import "io/fs"

// Version is what stands at a path: a regular file or a symbolic link.
type Version struct {
	Mode fs.FileMode // permissions, and fs.ModeSymlink for a link
	Data []byte      // the content, or the link's target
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
	Ignored  Omission = "ignored"
	Outside  Omission = "outside"
	TooLarge Omission = "too-large"
)

// Change is the difference on disk between the start and the end of a run.
type Change struct {
	ID    string `json:"id"`
	State State  `json:"state"`
	Files []File `json:"files"`
}

// State says where a change stands.
type State string

// Applied is the state of a change that is on disk.
const Applied State = "applied"

// File sums up what happened to one path.
type File struct {
	Path    string `json:"path"`
	Status  Status `json:"status"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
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
