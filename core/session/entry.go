package session

import (
	"cmp"
	"path/filepath"
	"time"

	"dshkit/core/redact"
)

// Source is the program in whose home a log lies.
type Source string

// The two homes.
const (
	FromDshkit Source = "dshkit"
	FromDsh    Source = "dsh"
)

// Entry is what the catalogue knows of one session.
type Entry struct {
	Path    string
	Source  Source    // empty for a log outside both homes
	Written time.Time // when the file last changed
	Size    int64
	Summary
	Notes Notes
}

// Skipped is a log of which nothing could be read.
type Skipped struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// Name is the title that the user gave, or else the log's own.
func (e Entry) Name(secrets *redact.Redactor) string { return e.Notes.titleOr(e.Title, secrets) }

// Updated is when the last thing happened in the session. Copying its log does not change that.
func (e Entry) Updated() time.Time {
	if e.LastTime == 0 {
		return e.Written
	}
	return *cmp.Or(TimeOf(max(e.LastTime, e.Header.CreatedAt)), &e.Written)
}

// TimeOf converts a time of a log. It gives nil for none, and for one that no calendar holds.
func TimeOf(milliseconds int64) *time.Time {
	const year9999 = 253_370_764_800_000
	if milliseconds <= 0 || milliseconds > year9999 {
		return nil
	}
	return new(time.UnixMilli(milliseconds))
}

// Status is how a session stands after its last turn.
type Status string

// The statuses.
const (
	Empty      Status = "empty"      // it has no turn of its own
	Running    Status = "running"    // a process holds its lock
	Unfinished Status = "unfinished" // the turn is open, or was stopped from outside
	Failed     Status = "failed"
	Completed  Status = "completed"
)

// Status looks at the session's lock if a turn is open.
func (e Entry) Status() Status {
	switch {
	case e.TurnOpen && checkIdle(filepath.Dir(e.Path)) != nil:
		return Running
	case e.TurnOpen, e.LastTurnEnd == endInterrupted, e.LastTurnEnd == "aborted":
		return Unfinished
	case e.LastTurnEnd == "":
		return Empty
	case e.LastTurnEnd == endCompleted, e.LastTurnEnd == "forked":
		return Completed
	default:
		return Failed
	}
}

// RanIn reports whether dir is the session's directory.
func (e Entry) RanIn(dir string) bool { return sameFolder(e.Header.Cwd, dir) }
