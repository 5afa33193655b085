package session

import (
	"time"

	"dshkit/core/llm"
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

// Request is one attempt to get a reply from a model.
type Request struct {
	Time     time.Time // when it began
	Model    string
	Provider string
	Usage    *llm.Usage // nil if the log does not say
}

// Skipped is a log of which nothing could be read.
type Skipped struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// Notes are what the user has said about a session. They live in dshkit's home.
type Notes struct {
	Title    string `json:"title,omitzero"`
	Pinned   bool   `json:"pinned,omitzero"`
	Archived bool   `json:"archived,omitzero"`
}
