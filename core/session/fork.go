package session

import (
	"cmp"
	"path/filepath"
	"time"

	"dshkit/core"
)

// Forked is a new session that begins as another did.
type Forked struct {
	ID   string `json:"id"`
	Path string `json:"path"`
	Cwd  string `json:"cwd"`
	From string `json:"from"`
	Turn int    `json:"turn"` // the last one that it inherits
}

// Fork starts a session in dshkit's home with the conversation of the log at path as it stood after
// a turn. dir stands in if the log names no folder. The session is kept only if confirm succeeds.
func (h Homes) Fork(path string, turn int, dir string, confirm func(newLog string) error) (*Forked, error) {
	r, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	past, err := readConversationTo(r, turn)
	switch {
	case err != nil:
		return nil, err
	case past.Turn < turn:
		return nil, core.Errorf(core.NotFound, "session %s has %s, so no turn %d", r.Header.ID, core.Counted(past.Turn, "turn"), turn).
			WithHint("give --turn the last turn to keep, counted from 1")
	case past.turnOpen:
		if err := checkIdle(filepath.Dir(path)); err != nil {
			return nil, err
		}
	}
	cwd := cmp.Or(r.Header.Cwd, dir)
	fork, err := Options{Homes: h, Now: time.Now}.copyOf(r.Header.ID, past, cwd)
	if err != nil {
		return nil, err
	}
	if err := confirm(fork.log.path); err != nil {
		fork.log.discard()
		return nil, err
	}
	fork.log.close()
	return &Forked{ID: fork.id, Path: fork.log.path, Cwd: cwd, From: r.Header.ID, Turn: turn}, nil
}
